//! A stack: one installed MPI, with the worker built for it and all that was learned about it.

mod abilities;
mod launch;
mod tuning;
mod worker;
mod wrapper;

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use anyhow::{Context, Result, bail};
use layerfuzz_core::process::{self, Limits};
use layerfuzz_rank::protocol::Survey;
use regex::Regex;

pub use self::abilities::Abilities;
pub use self::launch::{Launch, can_isolate};
pub use self::tuning::{DEVICE_COLLECTIVES, Knob, Tuning};
pub use self::worker::{build_embedded, build_faults, cache_folder};
pub use self::wrapper::Wrapper;
use crate::MpiOptions;
use crate::plan::Settings;
use crate::pool::Pool;

/// Which settings and launcher options a library understands.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Family {
    OpenMpi,
    Mpich,
    Other,
}

pub struct Stack {
    /// Such as `openmpi-4.1.4`.
    pub name: String,
    pub family: Family,
    /// What the library calls itself, in full.
    pub library: String,
    pub wrapper: Wrapper,
    pub worker: PathBuf,
    pub options: MpiOptions,
    /// The planted faults.
    pub preloads: Vec<PathBuf>,
    /// The runtime that must come first in every rank, if the library was built with a sanitizer.
    pub sanitizer: Option<PathBuf>,
    /// How many edges the library counts. Zero unless it is instrumented.
    pub edges: usize,
    pub blacs: Option<PathBuf>,
    pub abilities: Abilities,
    pub persistent_is_extension: bool,
    pub tuning: Tuning,
}

impl Stack {
    /// Builds what is not cached, and starts no rank. Some planted faults go in the first stack only.
    pub fn build(wrapper: Wrapper, options: &MpiOptions, is_first: bool) -> Result<Self> {
        let worker = worker::build(&wrapper)?;
        let sanitizer = wrapper::sanitizer_runtime(&worker);
        let mut ask = Command::new(&worker);
        ask.envs(launch::sanitizer_environment(sanitizer.as_deref()));
        let asked = process::run(&mut ask, Limits::seconds(60))?;
        if !asked.succeeded() {
            bail!(
                "the worker for {} does not start: {}",
                wrapper.path.display(),
                asked.stderr_text()
            );
        }
        let library = asked.stdout_text().trim().to_owned();
        let (family, name) = identify(&library);
        Ok(Self {
            blacs: wrapper.blacs(product(&name), &worker),
            preloads: worker::build_faults(&wrapper, &options.plants, is_first)?,
            sanitizer,
            edges: 0,
            name,
            family,
            library,
            wrapper,
            worker,
            options: options.clone(),
            abilities: Abilities::default(),
            persistent_is_extension: false,
            tuning: Tuning::default(),
        })
    }

    /// Starts one rank, to ask the library what it has.
    pub fn survey(&mut self) -> Result<()> {
        // Open MPI lists the variables of only those components that it may pick. Naming one that
        // it was built without is an error, so UCX is let in by not ruling it out.
        let wider = [
            ("OMPI_MCA_pml", "^cm"),
            ("OMPI_MCA_btl", "self,vader,tcp"),
            ("OMPI_MCA_btl_tcp_if_include", "lo"),
        ];
        let env = wider
            .iter()
            .filter(|_| self.options.picks_transport())
            .map(|(name, value)| (*name, value.to_string()))
            .collect();
        let mut pool = Pool::launch_with(self, 1, &Settings::new(), env)?
            .ready(self)
            .with_context(|| format!("cannot start {}", self.name))?;
        let survey: Survey = pool.ask(&Abilities::question())?.remove(0);
        (self.abilities, self.persistent_is_extension) = Abilities::of(&survey);
        self.abilities.blacs = self.blacs.is_some();
        self.edges = pool.edges;
        self.tuning = Tuning::new(self.family, &survey.variables, &self.library);
        if !self.can_swap_transport() {
            self.tuning.transports.clear();
        }
        Ok(())
    }

    /// Whether running a plan tells more than reading it. gcov is told where to write by this variable.
    pub fn is_instrumented(&self) -> bool {
        self.edges > 0 || self.options.env.iter().any(|(name, _)| name == "GCOV_PREFIX")
    }

    pub fn can_swap_transport(&self) -> bool {
        self.options.picks_transport() && self.family != Family::Other
    }

    /// The name without its version, such as `openmpi`.
    pub fn product(&self) -> &str {
        product(&self.name)
    }

    /// Makes other programs give up the CPU when idle, as the worker does.
    pub fn preload_yield(&mut self) -> Result<()> {
        if !self.options.as_installed {
            self.preloads.push(worker::build_preload(&self.wrapper, layerfuzz_rank::YIELD_SOURCE)?);
        }
        Ok(())
    }

    /// The settings that this library takes notice of.
    pub fn own_settings(&self, settings: &Settings) -> Settings {
        let mut own = settings.clone();
        own.retain(|name, _| self.family.understands(name));
        own
    }

    pub fn lacks(&self) -> Vec<&'static str> {
        self.abilities.named().into_iter().filter(|(_, has)| !has).map(|(name, _)| name).collect()
    }
}

fn product(name: &str) -> &str {
    name.split('-').next().unwrap_or(name)
}

pub fn identify(library: &str) -> (Family, String) {
    static NAMED: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^(.*?)(?:\s+[Vv]ersion\s*:)?\s+v?(\d+(?:\.\w+)+)")
            .expect("the pattern is fixed")
    });
    let [product, version] =
        NAMED.captures(library).map_or(["mpi", "unknown"], |found| found.extract().1);
    let product =
        String::from_iter(product.chars().filter(char::is_ascii_alphanumeric)).to_lowercase();
    let family = match product.as_str() {
        "openmpi" => Family::OpenMpi,
        "mpich" => Family::Mpich,
        _ => Family::Other,
    };
    (family, format!("{product}-{version}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn libraries_are_named_by_product_and_version() {
        let open_mpi = "Open MPI v4.1.4, package: Debian OpenMPI, ident: 4.1.4";
        assert_eq!(identify(open_mpi), (Family::OpenMpi, "openmpi-4.1.4".into()));
        assert_eq!(
            identify("MPICH Version:\t4.0.2\nMPICH Release"),
            (Family::Mpich, "mpich-4.0.2".into())
        );
        assert_eq!(
            identify("MVAPICH2 Version      :\t2.3.7"),
            (Family::Other, "mvapich2-2.3.7".into())
        );
    }
}
