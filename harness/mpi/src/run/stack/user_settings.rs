//! What the user has set for the ranks, through `--env` or in the shell that started us.

use super::Family;
use super::environment::Environment;
use crate::model::{Settings, settings};
use crate::run::stack::MpiOptions;

/// The shell's variables that change how a library moves or combines data.
const INHERITED: [&str; 13] = [
    "OMPI_MCA_coll",
    "OMPI_MCA_scoll",
    "OMPI_MCA_btl",
    "OMPI_MCA_pml",
    "OMPI_MCA_op_",
    "OMPI_MCA_smsc",
    "OMPI_MCA_osc",
    "OMPI_MCA_io",
    "OMPI_MCA_fcoll",
    "OMPI_MCA_sharedfp",
    "MPIR_CVAR_",
    "UCX_",
    "FI_",
];
/// Variables that say which code to load or how to watch it, and tune nothing.
const NOT_TUNING: [&str; 4] = ["LD_", "PATH", "GCOV_", "ASAN_"];

#[derive(Default)]
pub struct UserSettings {
    /// They reach the ranks anyway, and are named so that a printed command has them too.
    pub inherited: Environment,
    /// Those that a plan could set, under a plan's names.
    pub tuning: Settings,
    /// Whether a failure under them says nothing about the library's defaults.
    pub are_forced: bool,
}

impl UserSettings {
    pub fn new(family: Family, options: &MpiOptions) -> Self {
        let is_read = |name: &str| match family {
            Family::OpenMpi => !name.starts_with("MPIR_"),
            Family::Mpich => !name.starts_with("OMPI_"),
            Family::Other => true,
            Family::Sibling(api) => {
                api.description().is_some_and(|it| it.runs_on_ucx) && !name.starts_with("MPIR_")
            }
        };
        let starts_with_any =
            |name: &str, starts: &[&str]| starts.iter().any(|it| name.starts_with(it));
        let shell = std::env::vars_os()
            .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        let inherited = Environment::from_iter(
            shell.filter(|(name, _)| starts_with_any(name, &INHERITED) && is_read(name)),
        );
        let given = options.env.iter().filter(|(name, _)| is_read(name));
        let all = inherited.clone().into_iter().chain(given.clone().cloned());
        let tuning =
            Settings::from_iter(all.filter_map(|(name, value)| {
                Some((settings::of_variable(&name)?.to_owned(), value))
            }));
        // With --as-installed, the shell's variables are the site's own defaults.
        let are_forced = given.clone().any(|(name, _)| !starts_with_any(name, &NOT_TUNING))
            || (!tuning.is_empty() && !options.as_installed);
        Self { inherited, tuning, are_forced }
    }
}
