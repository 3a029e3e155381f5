//! `generate`: writes random cases, for users who have a test harness of their own.

use std::fs;

use anyhow::{Context, Result};
use layerfuzz_cases::Plan;
use layerfuzz_core::CampaignKind;

use crate::campaigns::ensure_built_in;
use crate::cli::GenerateArgs;
use crate::float;
use crate::status::Status;
use crate::terminal::{counted, say};

pub fn generate(GenerateArgs { campaign, cases, seed, out }: GenerateArgs) -> Result<Status> {
    ensure_built_in(campaign)?;
    fs::create_dir_all(&out)
        .with_context(|| format!("cannot make the folder {}", out.display()))?;
    let seed = seed.unwrap_or_else(|| fastrand::u32(..).into());
    let mut seeds = fastrand::Rng::with_seed(seed);
    for number in 1..=cases {
        let files = match campaign {
            CampaignKind::Mpi => plan(seeds.u64(..))?,
            CampaignKind::Float => float::generated(seeds.u64(..))?,
        };
        // The name has the campaign and the seed, so another run adds to the folder.
        for (extension, text) in files {
            let path = out.join(format!("{campaign}-{seed}-{number:06}.{extension}"));
            fs::write(&path, text).with_context(|| format!("cannot write {}", path.display()))?;
        }
    }
    say(format_args!(
        "wrote {} of seed {seed} to {}",
        counted(cases as usize, "case"),
        out.display()
    ));
    Ok(Status::Clean)
}

fn plan(seed: u64) -> Result<Vec<(&'static str, String)>> {
    let plan = Plan::from_seed(seed);
    let c = format!("/* Run it on {} ranks. */\n{}", plan.ranks(), plan.to_c()?);
    Ok(vec![("plan", plan.to_string()), ("c", c)])
}
