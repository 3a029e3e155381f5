//! The tuning that a plan forces. It takes effect when ranks are launched.
//!
//! Some MPI settings load libraries or name files, so a plan may set only what is allowed here.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::LazyLock;

use super::Transfer;
use crate::calls::{Call, Form};
use itertools::iproduct;
use layerfuzz_core::text::suggestion;
use regex::Regex;
use strum::{Display, EnumIter, EnumString, IntoEnumIterator};

pub type Settings = BTreeMap<String, String>;

/// Settings that mean the same on every stack. All others are a library's own variables.
pub const TRANSPORT: &str = "transport";
pub const NODES: &str = "nodes";
/// Its only value is [`MULTIPLE`]. A plan with threads has it without saying so.
pub const THREADS: &str = "threads";
pub const MULTIPLE: &str = "multiple";

/// Open MPI's frameworks for windows and files, each with the components that a plan may force.
pub const FRAMEWORKS: [(&str, &[&str]); 4] = [
    (OSC, &["sm", "rdma", "pt2pt", "ucx"]),
    (IO, &["ompio", "romio"]),
    ("fcoll", &["individual", "dynamic", "dynamic_gen2", "two_phase", "vulcan"]),
    ("sharedfp", &["sm", "lockedfile"]),
];
pub const OSC: &str = "osc";
pub const IO: &str = "io";
/// Open MPI's parameters for windows and files that a plan may set, with values that are legal.
pub const FRAMEWORK_PARAMETERS: [(&str, &[&str]); 9] = [
    ("osc_rdma_acc_use_amo", &["0"]),
    ("osc_rdma_buffer_size", &["4096"]),
    ("osc_rdma_locking_mode", &["on_demand"]),
    ("osc_pt2pt_buffer_size", &["1024"]),
    ("io_ompio_bytes_per_agg", &["1024", "8192"]),
    ("io_ompio_cycle_buffer_size", &["1024", "8192"]),
    ("io_ompio_num_aggregators", &["2", "3"]),
    ("io_ompio_grouping_option", &["1", "2", "3", "4", "6", "7"]),
    ("fcoll_vulcan_async_io", &["1", "2"]),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumIter, EnumString)]
#[strum(serialize_all = "kebab-case")]
pub enum Transport {
    /// Shared memory, without reading another process's memory directly.
    NoSingleCopy,
    Tcp,
    Ucx,
    /// PVM's route from task to task, past the daemon.
    Direct,
}

/// What makes one of Open MPI's parameters a variable of the environment.
pub const OPEN_MPI_PREFIX: &str = "OMPI_MCA_";
/// MPICH's own collectives run only when its device's are switched off.
pub const DEVICE_COLLECTIVES: &str = "MPIR_CVAR_DEVICE_COLLECTIVES";
pub const UCX_THRESHOLD: &str = "UCX_RNDV_THRESH";

/// How the names of each library's tuning values end.
const OPEN_MPI_ENDS: &str = "algorithm|priority|limit|size|segmentsize|segsize|fanout|radix|\
    requests|degree|barrier_before|barrier_after|crossover";
const MPICH_ENDS: &str = "ALGORITHM|COMPOSITION|KVAL|SIZE|TREE_TYPE|THROTTLE|TASKS|PER_CHILD|\
    PER_NBR|PHASE_RECV|PRE_POST|NUM_CELLS|THRESHOLD|MIN_PROCS";

static TUNING: LazyLock<Regex> = LazyLock::new(|| {
    let open_mpi = format!("(coll|btl)_[a-z0-9_]*_({OPEN_MPI_ENDS})|scoll_[a-z_]*_(alg|enable)");
    let mpich = format!("MPIR_CVAR_([A-Z0-9_]*_({MPICH_ENDS})|DEVICE_COLLECTIVES)");
    let others = FRAMEWORK_PARAMETERS.map(|(name, _)| name).join("|");
    Regex::new(&format!("^({open_mpi}|{mpich}|{others}|{UCX_THRESHOLD})$"))
        .expect("the pattern is fixed")
});

pub fn check(name: &str, value: &str) -> Result<(), String> {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "_-".contains(letter);
    let (fits, hint) = match name {
        TRANSPORT => (value.parse::<Transport>().is_ok(), suggestion(value, Transport::iter())),
        NODES => (value.parse::<u8>().is_ok_and(|nodes| nodes >= 2), String::new()),
        THREADS => (value == MULTIPLE, format!("; it takes `{MULTIPLE}`")),
        _ if let Some(components) = components_of(name) => {
            (components.contains(&value), format!("; it takes {}", components.join(", ")))
        }
        _ if TUNING.is_match(name) => {
            (!value.is_empty() && value.chars().all(is_plain), String::new())
        }
        _ => {
            let hint = name_suggestion(name);
            return Err(format!("`{name}` is not a tuning value that a plan may set{hint}"));
        }
    };
    fits.then_some(()).ok_or_else(|| format!("`{value}` is not a value for `{name}`{hint}"))
}

/// Reads the words `NAME=VALUE` of a command line.
pub fn parse_settings(words: &[String]) -> Result<Settings, String> {
    let mut settings = Settings::new();
    for word in words {
        let (name, value) = word.split_once('=').ok_or(format!("`{word}` is not NAME=VALUE"))?;
        let (name, value) = (name.trim(), value.trim());
        check(name, value)?;
        if settings.insert(name.to_owned(), value.to_owned()).is_some_and(|old| old != value) {
            return Err(format!("`{name}` is set twice"));
        }
    }
    // MPICH would otherwise run its device's code, and never the algorithm that was asked for.
    let is_above_the_device = |name: &String| {
        name.starts_with("MPIR_CVAR_") && name.ends_with("_ALGORITHM") && !name.contains("_POSIX_")
    };
    if settings.keys().any(is_above_the_device) {
        settings.entry(DEVICE_COLLECTIVES.to_owned()).or_insert("none".to_owned());
    }
    Ok(settings)
}

pub fn components_of(framework: &str) -> Option<&'static [&'static str]> {
    FRAMEWORKS.iter().find(|row| row.0 == framework).map(|row| row.1)
}

/// The setting that picks the component for a call on a window or a file.
pub fn framework_of(call: Call) -> Option<&'static str> {
    call.has_target().then(|| if call.is_on_file() { IO } else { OSC })
}

/// Whether a setting picks the algorithm or the component that runs this transfer.
pub fn picks_code_of(name: &str, transfer: &Transfer) -> bool {
    framework_of(transfer.call) == Some(name)
        || selects_algorithm_of(name) == Some(Collective::of(transfer))
}

/// Whether a setting only stands in for where the ranks run, which no user has to force.
pub fn is_placement(name: &str) -> bool {
    [NODES, TRANSPORT].contains(&name)
}

/// Whether a setting forces or tunes Open MPI's code for windows.
pub fn is_for_windows(name: &str) -> bool {
    name.split('_').next() == Some(OSC)
}

/// Whether a setting forces or tunes Open MPI's code for files.
pub fn is_for_files(name: &str) -> bool {
    !is_for_windows(name) && name.split('_').next().and_then(components_of).is_some()
}

/// No library has listed its settings yet, so only a name's prefix and suffix can be corrected.
fn name_suggestion(typed: &str) -> String {
    let name = typed.strip_prefix(OPEN_MPI_PREFIX).unwrap_or(typed);
    let words = Vec::from_iter(name.split('_'));
    let mut corrected = Vec::from_iter(
        [TRANSPORT, NODES, THREADS, UCX_THRESHOLD, DEVICE_COLLECTIVES].map(String::from),
    );
    corrected.extend(FRAMEWORKS.iter().chain(&FRAMEWORK_PARAMETERS).map(|row| row.0.to_owned()));
    let starts = [("coll", OPEN_MPI_ENDS), ("btl", OPEN_MPI_ENDS), ("MPIR_CVAR", MPICH_ENDS)];
    for (start, end) in
        starts.iter().flat_map(|(start, ends)| ends.split('|').map(move |end| (start, end)))
    {
        let [skipped, dropped] = [start, end].map(|part| part.split('_').count());
        let middle =
            words.get(skipped..words.len().saturating_sub(dropped)).unwrap_or_default().join("_");
        let middle =
            if *start == "MPIR_CVAR" { middle.to_uppercase() } else { middle.to_lowercase() };
        corrected.push(format!("{start}_{middle}_{end}"));
    }
    suggestion(name, corrected)
}

/// Whether a library lists this setting of a plan through the MPI tool interface.
pub fn is_control_variable(name: &str) -> bool {
    ![TRANSPORT, NODES, THREADS, UCX_THRESHOLD].contains(&name) && components_of(name).is_none()
}

/// A plan's name for a variable of the environment, if a plan could set it.
pub fn of_variable(variable: &str) -> Option<&str> {
    let name = variable.strip_prefix(OPEN_MPI_PREFIX);
    let name = name.or(variable.starts_with(char::is_uppercase).then_some(variable));
    name.filter(|name| TUNING.is_match(name))
}

/// A collective as settings tell them apart. The forms with a request share their algorithms.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Collective {
    pub call: Call,
    pub has_request: bool,
}

impl Collective {
    pub fn of(transfer: &Transfer) -> Self {
        Self { call: transfer.call, has_request: transfer.form.has_request() }
    }

    pub fn form(self) -> Form {
        if self.has_request { Form::Nonblocking } else { Form::Blocking }
    }
}

/// As in the names of settings: `bcast` or `ibcast`.
impl fmt::Display for Collective {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", if self.has_request { "i" } else { "" }, self.call)
    }
}

/// The collective that a setting tunes.
pub fn collective(name: &str) -> Option<Collective> {
    static WORDS: LazyLock<Vec<(String, Collective)>> = LazyLock::new(|| {
        let calls = Call::iter().filter(|call| call.is_collective());
        let all = iproduct!(calls, [false, true]);
        let all = all.map(|(call, has_request)| Collective { call, has_request });
        all.map(|collective| (format!("_{collective}_"), collective)).collect()
    });
    let name = name.to_ascii_lowercase() + "_";
    // The first word counts. Where `reduce` and `reduce_scatter` both fit, the longer one does.
    let fitting = WORDS.iter().filter(|(word, _)| name.contains(word));
    fitting.min_by_key(|(word, _)| (name.find(word), Reverse(word.len()))).map(|found| found.1)
}

/// The collective whose algorithm a setting selects.
pub fn selects_algorithm_of(name: &str) -> Option<Collective> {
    is_algorithm(name).then(|| collective(name))?
}

pub fn is_component(name: &str) -> bool {
    name.starts_with("coll_") && name.ends_with("_priority")
}

pub fn is_algorithm(name: &str) -> bool {
    ["_algorithm", "_ALGORITHM", "_COMPOSITION"].iter().any(|suffix| name.ends_with(suffix))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn settings_that_load_code_or_name_files_are_refused() {
        assert_eq!(check("coll_tuned_bcast_algorithm", "binomial"), Ok(()));
        for name in ["LD_PRELOAD", "mca_base_component_path", "coll_tuned_dynamic_rules_filename"] {
            assert!(check(name, "x").is_err(), "{name}");
        }
        assert!(check("MPIR_CVAR_BCAST_INTRA_ALGORITHM", "/tmp/x.so").is_err());
    }

    #[test]
    fn a_variable_names_its_collective() {
        let tuned = |name| collective(name).map(|it| (it.call, it.has_request));
        let block = Some((Call::ReduceScatterBlock, false));
        assert_eq!(tuned("coll_tuned_reduce_scatter_block_algorithm"), block);
        assert_eq!(tuned("MPIR_CVAR_IBCAST_SCATTERV_KVAL"), Some((Call::Bcast, true)));
        let neighbor = Some((Call::NeighborAlltoallv, true));
        assert_eq!(tuned("MPIR_CVAR_INEIGHBOR_ALLTOALLV_INTRA_ALGORITHM"), neighbor);
        assert_eq!(tuned("btl_tcp_eager_limit"), None);
    }
}
