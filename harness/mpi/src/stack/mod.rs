//! A stack: one installed MPI, with the worker built for it and all that was learned about it.

mod abilities;
mod environment;
mod launch;
mod tuning;
mod user_settings;
mod variables;
mod worker;
mod wrapper;

use std::path::PathBuf;
use std::process::Command;
use std::sync::{LazyLock, Mutex};

use anyhow::{Context, Result, bail};
use layerfuzz_core::Tally;
use layerfuzz_core::process::{self, Limits};
use layerfuzz_rank::protocol::Survey;
use regex::Regex;

pub use self::abilities::Abilities;
pub use self::environment::{QUICK_START, assignments};
pub use self::launch::{Launch, can_isolate};
pub use self::tuning::{DEVICE_COLLECTIVES, Knob, Tuning};
use self::user_settings::UserSettings;
use self::variables::{Unknown, Variables};
pub use self::worker::{build_embedded, build_faults, cache_folder};
pub use self::wrapper::Wrapper;
use crate::MpiOptions;
use crate::conditions::Conditions;
use crate::plan::{Settings, settings};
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
    pub user_settings: UserSettings,
    variables: Variables,
    /// Counts the launches since it was last taken.
    pub launches: Mutex<Tally>,
}

impl Stack {
    /// Builds what is not cached, and starts no rank. Some planted faults go in the first stack only.
    pub fn build(wrapper: Wrapper, options: &MpiOptions, is_first: bool) -> Result<Self> {
        let worker = worker::build(&wrapper)?;
        let sanitizer = wrapper::sanitizer_runtime(&worker);
        let mut ask = Command::new(&worker);
        ask.envs(environment::sanitizer_environment(sanitizer.as_deref()));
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
            user_settings: UserSettings::new(family, options),
            variables: Variables::default(),
            launches: Mutex::default(),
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
        // MPICH does not start under a mistyped value, and could then not be asked for the right one.
        let given = self.options.env.clone();
        self.options.env.retain(|(name, _)| settings::of_variable(name).is_none());
        let pool = Pool::launch_with(self, 1, &Settings::new(), env);
        self.options.env = given;
        let mut pool = pool?.ready(self).with_context(|| format!("cannot start {}", self.name))?;
        let survey: Survey = pool.ask(&Abilities::question())?.remove(0);
        (self.abilities, self.persistent_is_extension) = Abilities::of(&survey);
        self.abilities.blacs = self.blacs.is_some();
        self.edges = pool.edges;
        self.tuning = Tuning::new(self.family, &survey.variables, &self.library);
        if !self.can_swap_transport() {
            self.tuning.transports.clear();
        }
        self.variables = Variables::new(survey.variables);
        Ok(())
    }

    /// A mistyped name or value in `--env`.
    pub fn typo_in_env(&self) -> Option<String> {
        let typo = |(variable, value): &(String, String)| {
            let name = variable.strip_prefix(settings::OPEN_MPI_PREFIX).unwrap_or(variable);
            let is_listed = ["coll_", "btl_", "MPIR_CVAR_"].iter().any(|it| name.starts_with(it));
            let is_tuning = settings::of_variable(variable).is_some();
            // Other variables take lists, words for true and false, and more.
            let is_checked = is_listed
                && self.family.understands(name)
                && (is_tuning || !self.variables.has(name));
            let unknown =
                self.variables.check(name, value).err().filter(|it| is_checked && it.is_typo)?;
            Some(format!("--env {variable}: {} {}", self.name, unknown.message))
        };
        self.options.env.iter().find_map(typo)
    }

    /// The first of a plan's settings that this library should have, and does not.
    pub fn unknown_setting(&self, settings: &Settings) -> Option<Unknown> {
        let is_listed =
            |name: &str| self.family.understands(name) && settings::is_control_variable(name);
        let mut listed = settings.iter().filter(|(name, _)| is_listed(name));
        let unknown = listed.find_map(|(name, value)| self.variables.check(name, value).err())?;
        Some(Unknown { message: format!("{} {}", self.name, unknown.message), ..unknown })
    }

    /// The variable in `--env` that would undo a plan's setting.
    pub fn overriding_variable(&self, name: &str, value: &str) -> Option<&str> {
        let wanted = self.family.environment(&Settings::from([(name.into(), value.into())]));
        let mut given = self.options.env.iter();
        let undoes =
            |(name, value): &&(String, String)| wanted.get(name).is_some_and(|it| it != value);
        given.find(undoes).map(|(name, _)| name.as_str())
    }

    /// What the algorithms need that a plan with these settings runs under, the user's included.
    pub fn conditions(&self, settings: &Settings) -> Conditions {
        let all = self.user_settings.tuning.iter().chain(settings);
        let named = all
            .map(|(name, value)| (name.clone(), self.variables.value_name(name, value).to_owned()));
        Conditions::of(&named.collect())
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
