//! The variables that ranks and launchers are started with.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;

use itertools::Itertools;
use layerfuzz_rank::protocol::YIELD_VARIABLE;
use layerfuzz_rank::shared_memory;

use super::{Family, Stack};
use crate::model::Settings;
use crate::model::settings::{
    self, IO, NODES, OPEN_MPI_PREFIX, OSC, THREADS, TRANSPORT, Transport,
};
use crate::sibling::Api;

pub type Environment = BTreeMap<String, String>;

pub(super) const MMAP_HOOKS: &str = "UCX_MEM_MMAP_HOOK_MODE";

/// These leave out work that a launch on one machine does not need.
pub const QUICK_START: [(&str, &str); 8] = [
    // Looking for devices is a third of the time that a launch takes.
    ("HWLOC_COMPONENTS", "-x86,-linuxio"),
    ("HWLOC_PLUGINS_PATH", "/dev/null"),
    ("UCX_MODULES", "^ib,rdmacm"),
    // Newer UCX spins for a third of a second to patch `mmap`, which only RDMA needs.
    (MMAP_HOOKS, "none"),
    ("PMIX_MCA_gds", "hash"),
    // No plan uses these, and they take long to load.
    ("OMPI_MCA_mtl", "^ofi,psm,psm2"),
    // Pools that are alive at once would all be bound to the first cores.
    ("OMPI_MCA_hwloc_base_binding_policy", "none"),
    ("PRTE_MCA_hwloc_default_binding_policy", "none"),
];

/// Open MPI's launcher refuses root without these.
pub(super) const RUN_AS_ROOT: [(&str, &str); 2] =
    [("OMPI_ALLOW_RUN_AS_ROOT", "1"), ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1")];

/// A container's `/dev/shm` is smaller than this, and holds UCX's buffers for only three launches.
const ROOMY_SHARED_MEMORY: u64 = 512 << 20;

fn environment<const N: usize>(pairs: [(&str, &str); N]) -> Environment {
    pairs.into_iter().map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
}

/// The words that put `env` before a command.
pub fn assignments(env: &Environment) -> Vec<String> {
    let words = env.iter().map(|(name, value)| format!("{name}={value}"));
    (!env.is_empty()).then(|| "env".to_owned()).into_iter().chain(words).collect()
}

/// A report then ends the rank with a signal. Leaks are not looked for.
pub fn sanitizer_environment(runtime: Option<&Path>) -> Environment {
    let of = |runtime: &Path| {
        let options = "abort_on_error=1:detect_leaks=0:print_legend=0";
        environment([("LD_PRELOAD", &runtime.to_string_lossy()), ("ASAN_OPTIONS", options)])
    };
    runtime.map(of).unwrap_or_default()
}

impl Stack {
    /// All that is set for the ranks. A later source wins: the shell, our own choices, the plan,
    /// `extra`, and `--env`.
    pub fn rank_environment(&self, settings: &Settings, extra: &[(&str, String)]) -> Environment {
        let mut env = self.user_settings.inherited.clone();
        if self.options.picks_transport() {
            env.extend(self.family.local_environment());
        }
        if self.family == Family::OpenMpi && !self.options.as_installed {
            env.extend(environment([("OMPI_MCA_mpi_yield_when_idle", "1")]));
        }
        env.extend(self.family.environment(settings));
        if self.options.picks_transport() && self.has_small_shared_memory() {
            // System V segments are the same memory, but do not count against `/dev/shm`.
            env.entry("UCX_TLS".to_owned()).and_modify(|transports| {
                *transports = transports.replace(",sm", ",sysv,cma").replace(",posix", ",sysv");
            });
        }
        env.extend(extra.iter().map(|(name, value)| (name.to_string(), value.clone())));
        env.extend(self.user_environment());
        env
    }

    /// For the worker, and for programs that [`Self::preload_yield`] has prepared.
    pub fn yielding(&self) -> Option<(&'static str, String)> {
        (!self.options.as_installed).then(|| (YIELD_VARIABLE, "1".to_owned()))
    }

    fn has_small_shared_memory(&self) -> bool {
        static IS_SMALL: LazyLock<bool> = LazyLock::new(|| {
            let free = layerfuzz_core::scratch::free_bytes(Path::new(shared_memory::FOLDER));
            free.is_some_and(|free| free < ROOMY_SHARED_MEMORY)
        });
        *IS_SMALL && !self.is_isolated()
    }

    /// What the user set for the ranks, with a sanitizer and the planted faults added to any
    /// preloads.
    fn user_environment(&self) -> Environment {
        let mut env = Environment::from_iter(self.options.env.iter().cloned());
        let mut sanitizer = sanitizer_environment(self.sanitizer.as_deref());
        let planted = self.preloads.iter().map(|path| path.display().to_string());
        let given = [&mut sanitizer, &mut env].map(|env| env.remove("LD_PRELOAD"));
        let preloads = given.into_iter().flatten().chain(planted).join(":");
        let mut env = Environment::from_iter(sanitizer.into_iter().chain(env));
        env.extend((!preloads.is_empty()).then(|| ("LD_PRELOAD".to_owned(), preloads)));
        env
    }

    pub(super) fn launcher_environment(&self) -> Environment {
        let mut env = self.loopback_environment();
        if rustix::process::geteuid().is_root() && self.family.may_use_open_mpis_launcher() {
            env.extend(environment(RUN_AS_ROOT));
        }
        env
    }

    /// What keeps the launcher's own traffic on loopback.
    fn loopback_environment(&self) -> Environment {
        let open_mpi = environment([("OMPI_MCA_oob_tcp_if_include", "lo")]);
        let hydra = environment([("HYDRA_IFACE", "lo"), ("HYDRA_LAUNCHER", "fork")]);
        match self.family {
            _ if !self.options.picks_transport() => Environment::new(),
            Family::OpenMpi => open_mpi,
            Family::Sibling(_) if self.family.may_use_open_mpis_launcher() => open_mpi,
            Family::Sibling(_) => Environment::new(),
            Family::Mpich => hydra,
            Family::Other => open_mpi.into_iter().chain(hydra).collect(),
        }
    }
}

impl Family {
    pub fn api(self) -> Api {
        if let Self::Sibling(api) = self { api } else { Api::Mpi }
    }

    fn may_use_open_mpis_launcher(self) -> bool {
        self != Self::Mpich && self.api().description().is_none_or(|it| !it.has_daemon)
    }

    pub fn understands(self, setting: &str) -> bool {
        if let Some(sibling) = self.api().description() {
            return setting == TRANSPORT || sibling.tunables.iter().any(|row| row.0 == setting);
        }
        let is_for_a_framework =
            settings::is_for_windows(setting) || settings::is_for_files(setting);
        match self {
            _ if setting == THREADS => true,
            _ if setting.starts_with("scoll_") => false,
            Self::OpenMpi => setting != NODES && !setting.starts_with("MPIR_"),
            Self::Mpich => {
                !is_for_a_framework && !setting.starts_with("coll_") && !setting.starts_with("btl_")
            }
            Self::Other | Self::Sibling(_) => false,
        }
    }

    /// A transport that only other libraries have is no concern of this one.
    pub fn takes(self, name: &str, value: &str) -> bool {
        let has = |transport| match self.api().description() {
            Some(sibling) => sibling.transports.contains(&transport),
            None => transport != Transport::Direct,
        };
        self.understands(name) && (name != TRANSPORT || value.parse().is_ok_and(has))
    }

    /// Those of `settings` that this family takes notice of.
    pub fn own_settings(self, settings: &Settings) -> Settings {
        let mut own = settings.clone();
        own.retain(|name, value| self.takes(name, value));
        own
    }

    /// The variables that bring a plan's settings about.
    pub fn environment(self, settings: &Settings) -> Environment {
        let settings = self.own_settings(settings);
        if let Some(sibling) = self.api().sibling() {
            return sibling.environment(&settings).into_iter().collect();
        }
        let mut env = Environment::new();
        for (name, value) in &settings {
            env.extend(match name.as_str() {
                TRANSPORT => {
                    value.parse().map(|transport| self.transport(transport)).unwrap_or_default()
                }
                NODES => environment([("MPIR_CVAR_NUM_CLIQUES", value)]),
                // A program asks for it in its first call.
                THREADS => Environment::new(),
                // The name of ROMIO's component has its version in it.
                IO if value == "romio" => environment([("OMPI_MCA_io", "^ompio")]),
                OSC if value == "ucx" => environment([
                    ("OMPI_MCA_osc", "ucx"),
                    ("OMPI_MCA_opal_common_ucx_tls", "any"),
                    ("OMPI_MCA_opal_common_ucx_devices", "any"),
                ]),
                "coll_ucc_priority" => environment([
                    ("OMPI_MCA_coll_ucc_priority", value),
                    ("OMPI_MCA_coll_ucc_enable", "1"),
                ]),
                _ if name.starts_with(char::is_uppercase) => environment([(name, value)]),
                _ => environment([(&format!("{OPEN_MPI_PREFIX}{name}"), value)]),
            });
            if name.starts_with("coll_tuned_") {
                env.extend(environment([("OMPI_MCA_coll_tuned_use_dynamic_rules", "1")]));
            }
        }
        env
    }

    fn transport(self, transport: Transport) -> Environment {
        match (self, transport) {
            (Self::OpenMpi, Transport::NoSingleCopy) => environment([
                ("OMPI_MCA_btl_vader_single_copy_mechanism", "none"),
                ("OMPI_MCA_smsc", "^cma,knem,xpmem"),
            ]),
            (Self::OpenMpi, Transport::Tcp) => environment([
                ("OMPI_MCA_pml", "ob1"),
                ("OMPI_MCA_btl", "self,tcp"),
                ("OMPI_MCA_btl_tcp_if_include", "lo"),
            ]),
            (Self::OpenMpi, Transport::Ucx) => environment([
                ("OMPI_MCA_pml", "ucx"),
                ("OMPI_MCA_pml_ucx_tls", "any"),
                ("OMPI_MCA_pml_ucx_devices", "any"),
            ]),
            (_, Transport::NoSingleCopy) => {
                environment([("UCX_TLS", "self,posix"), ("MPIR_CVAR_CH4_CMA_ENABLE", "0")])
            }
            (_, Transport::Tcp) => environment([
                ("MPIR_CVAR_NOLOCAL", "1"),
                ("UCX_TLS", "self,tcp"),
                ("UCX_NET_DEVICES", "lo"),
            ]),
            (_, Transport::Ucx) => environment([("MPIR_CVAR_NOLOCAL", "1")]),
            (_, Transport::Direct) => Environment::new(),
        }
    }

    /// Keeps messages on shared memory, and libfabric's on loopback.
    pub fn local_environment(self) -> Environment {
        if let Some(sibling) = self.api().description() {
            let pairs = sibling.local_environment.iter();
            return pairs.map(|(name, value)| (name.to_string(), value.to_string())).collect();
        }
        let mut env =
            environment([("UCX_TLS", "self,sm"), ("FI_PROVIDER", "tcp"), ("FI_TCP_IFACE", "lo")]);
        if self == Self::OpenMpi {
            env.extend(environment([("OMPI_MCA_pml", "ob1"), ("OMPI_MCA_btl", "self,vader")]));
            // Open MPI picks this component only on a network with RDMA, and it is slow to load.
            env.extend(environment([("OMPI_MCA_osc", "^ucx")]));
        }
        env
    }
}
