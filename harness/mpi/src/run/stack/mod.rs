//! A stack: one installed library, with the worker built for it and all that was learned about it.

mod capabilities;
mod configuration;
mod environment;
mod launch;
pub mod memory;
mod obstacles;
mod options;
mod tuning;
mod user_settings;
mod variables;
mod worker;
mod wrapper;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{LazyLock, Mutex, OnceLock};

use anyhow::{Result, bail};
use itertools::Itertools;
use layerfuzz_core::Tally;
use layerfuzz_core::process::{self, Limits};
use layerfuzz_rank::protocol::Survey;
use regex::Regex;

pub use self::capabilities::{capabilities_in, survey_request};
pub use self::environment::{Environment, QUICK_START, assignments};
pub use self::launch::{Launch, can_isolate};
pub use self::options::MpiOptions;
pub use self::tuning::{Tunable, Tuning};
use self::user_settings::UserSettings;
use self::variables::Variables;
pub use self::worker::{build_embedded, build_faults, build_preload, cache_folder};
pub use self::wrapper::{Linkage, Wrapper};
use crate::calls::Capability;
use crate::case::{Conditions, Step};
use crate::generate::Profile;
use crate::library::{self, LIBRARIES, Start};
use crate::model::Settings;
use crate::model::settings::{THREADS, is_algorithm};
use crate::random::{Focus, Stage};
use crate::sibling::Api;

/// Which settings and launcher options a library understands.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Family {
    OpenMpi,
    Mpich,
    Other,
    /// It is no MPI.
    Sibling(Api),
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
    /// The files of the upper libraries that were built for it, by their names.
    pub upper_libraries: BTreeMap<&'static str, PathBuf>,
    pub capabilities: Vec<Capability>,
    /// All that can be forced, and the part of it that the search draws from.
    pub tuning: Tuning,
    pub searched_tuning: Tuning,
    pub user_settings: UserSettings,
    variables: Variables,
    configuration: OnceLock<String>,
    /// Counts the launches since it was last taken.
    pub launches: Mutex<Tally>,
}

impl Stack {
    /// Builds what is not cached, and starts no rank. Some planted faults go in the first stack
    /// only.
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
        let family = if wrapper.api == Api::Mpi { family } else { Family::Sibling(wrapper.api) };
        let upper_libraries =
            LIBRARIES.iter().filter(|_| wrapper.api == Api::Mpi).filter_map(|library| {
                let Start::Loaded { file_names, .. } = library.start() else { return None };
                Some((library.name(), wrapper.find_library(&file_names(product(&name)), &worker)?))
            });
        Ok(Self {
            upper_libraries: upper_libraries.collect(),
            preloads: worker::build_faults(&wrapper, &options.plants, is_first)?,
            sanitizer,
            edges: 0,
            user_settings: UserSettings::new(family, options),
            variables: Variables::default(),
            configuration: OnceLock::new(),
            launches: Mutex::default(),
            name,
            family,
            library,
            wrapper,
            worker,
            options: options.clone(),
            capabilities: Vec::new(),
            tuning: Tuning::default(),
            searched_tuning: Tuning::default(),
        })
    }

    pub fn api(&self) -> Api {
        self.wrapper.api
    }

    /// Whether the user has asked for it, and it was not merely found.
    pub fn is_named(&self) -> bool {
        self.api() != Api::Mpi || !self.options.wrappers.is_empty()
    }

    /// Whether its data goes through UCX if nothing is forced.
    pub fn runs_on_ucx(&self) -> bool {
        let is_mpich_on_ucx = self.family == Family::Mpich && self.library.contains("ch4:ucx");
        self.api().description().map_or(is_mpich_on_ucx, |it| it.runs_on_ucx)
    }

    /// Takes in what one rank has told of the library.
    pub fn apply_survey(&mut self, survey: Survey, edges: usize) {
        self.capabilities = match self.api().description() {
            Some(sibling) => sibling.capabilities.to_vec(),
            None => capabilities_in(&survey),
        };
        self.capabilities.extend(self.upper_libraries.keys().map(|name| Capability::Library(name)));
        // Open MPI has the functions even if it was built without the components.
        let has_no_io = self.family == Family::OpenMpi
            && !survey
                .variables
                .iter()
                .any(|it| it.name.starts_with("io_ompio") || it.name.starts_with("io_romio"));
        let spans_hosts = self.options.listen.is_some();
        self.capabilities.retain(|capability| match capability {
            Capability::OneNode => !spans_hosts,
            Capability::Files => !has_no_io && (!spans_hosts || self.options.files.is_some()),
            _ => true,
        });
        self.edges = edges;
        self.tuning = Tuning::new(self.family, &survey.variables, &self.library);
        if !self.can_swap_transport() {
            self.tuning.transports.clear();
        }
        self.variables = Variables::new(survey.variables);
        let forced = self.forced_settings();
        self.searched_tuning = self.tuning.clone();
        self.searched_tuning.narrow(&self.options.selection, &forced);
    }

    /// Those of `--set` that this library takes notice of.
    pub fn forced_settings(&self) -> Settings {
        self.family.own_settings(&self.options.settings)
    }

    /// What the algorithms need that a plan with these settings runs under, the user's included.
    pub fn conditions(&self, settings: &Settings) -> Conditions {
        let all = self.user_settings.tuning.iter().chain(settings);
        let named = all
            .map(|(name, value)| (name.clone(), self.variables.value_name(name, value).to_owned()));
        Conditions::of(&named.collect())
    }

    /// Whether the library counts what a plan runs in it. A gcov build is known by this variable.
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

    pub fn lacks(&self) -> Vec<String> {
        if let Some(sibling) = self.api().description() {
            return sibling.lacks.iter().map(ToString::to_string).collect();
        }
        let lacking = library::all_capabilities().filter(|it| !self.capabilities.contains(it));
        lacking.map(|capability| capability.to_string()).collect()
    }

    /// The files of the upper libraries that these steps call.
    pub fn libraries_for(&self, steps: &[Step]) -> impl Iterator<Item = &PathBuf> {
        let names = steps.iter().filter_map(Step::upper_library).map(|library| library.name());
        names.unique().filter_map(|name| self.upper_libraries.get(name))
    }

    /// Those that the user wants. A sibling has so few calls that they share one.
    pub fn foci(&self, capabilities: &[Capability]) -> Vec<Focus> {
        let selection = &self.options.selection;
        let Some(sibling) = self.api().description() else {
            return Focus::available(selection, capabilities);
        };
        let is_wanted = sibling.calls.iter().any(|call| selection.wants_call(*call));
        Vec::from_iter(is_wanted.then_some(Focus::Collectives))
    }

    /// All that this many ranks can run under these settings.
    pub fn profile(&self, ranks: usize, settings: Settings) -> Profile {
        let selection = self.options.selection.clone();
        let mut capabilities = self.capabilities.clone();
        capabilities.retain(|it| *it != Capability::Threads || settings.contains_key(THREADS));
        let mut foci = self.foci(&capabilities);
        foci.extend(foci.is_empty().then_some(Focus::Collectives));
        let is_aimed = |name: &String| !selection.only.is_empty() && is_algorithm(name);
        Profile {
            api: self.api(),
            ranks,
            aimed_at: self.forced_settings().into_keys().filter(is_aimed).collect(),
            conditions: self.conditions(&settings),
            capabilities,
            selection,
            other_foci: foci.clone(),
            foci,
            is_huge: false,
            max_bytes: self.options.max_bytes.min(Tuning::largest_message(&settings)),
            rank_budget: self.options.rank_budget(),
            thresholds: self.tuning.thresholds(&settings),
            settings,
            stage: Stage::ALL,
        }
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
