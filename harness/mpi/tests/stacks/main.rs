//! Plans on the real MPI libraries of this machine. Without two of them, these tests fail.

mod blacs;
mod places;
mod reproducers;
mod search;
mod stored;
mod triggers;
mod verdicts;

use std::path::Path;
use std::process::Command;
use std::sync::{Mutex, MutexGuard};

use layerfuzz_core::Campaign;
use layerfuzz_mpi::{MpiCampaign, MpiOptions, Plan};

/// Pools that share the cores slow each other down.
fn alone() -> MutexGuard<'static, ()> {
    static CORES: Mutex<()> = Mutex::new(());
    CORES.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
}

fn options(plants: &[&str]) -> MpiOptions {
    MpiOptions { plants: plants.iter().map(ToString::to_string).collect(), ..MpiOptions::default() }
}

fn campaign(options: MpiOptions) -> MpiCampaign {
    let campaign = MpiCampaign::new(options).unwrap();
    assert!(campaign.targets().len() >= 2, "two MPIs are needed: {:?}", campaign.left_out());
    campaign
}

fn plan(text: &str) -> Plan {
    format!("layerfuzz plan 1\n{text}").parse().unwrap()
}

/// Options for one stack, with `preloads/NAME.c` built into `folder` and preloaded.
fn preloading(name: &str, wrapper: &str, flags: &[&str], folder: &Path) -> MpiOptions {
    let source = format!("{}/tests/stacks/preloads/{name}.c", env!("CARGO_MANIFEST_DIR"));
    let library = folder.join("preload.so").display().to_string();
    let mut build = Command::new(wrapper);
    build.args(flags).args(["-shared", "-fPIC", &source, "-o", &library]);
    assert!(build.envs([("OMPI_CC", "cc"), ("MPICH_CC", "cc")]).status().unwrap().success());
    let env = vec![("LD_PRELOAD".to_owned(), library)];
    MpiOptions { wrappers: vec![wrapper.into()], env, ..MpiOptions::default() }
}
