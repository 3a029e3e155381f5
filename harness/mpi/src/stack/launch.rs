//! The command that starts ranks, and keeps their traffic on this machine.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use anyhow::{Context, Result};
use itertools::Itertools;
use layerfuzz_core::process::{self, Limits};
use layerfuzz_rank::protocol::YIELD_VARIABLE;

use super::{Family, Stack};
use crate::plan::Settings;
use crate::plan::settings::{NODES, TRANSPORT, Transport};

/// Private namespaces, with only loopback and a `/dev/shm` of their own. All that is in them goes
/// when the first process does.
#[rustfmt::skip]
const ISOLATE: [&str; 11] = [
    "unshare", "--map-root-user", "--net", "--mount", "--pid", "--kill-child", "--mount-proc",
    "sh", "-c", r#"PATH="$PATH:/usr/sbin:/sbin" ip link set lo up && mount -t tmpfs tmpfs /dev/shm && exec "$@""#, "sh",
];

const YIELDING: [(&str, &str); 2] = [(YIELD_VARIABLE, "1"), ("OMPI_MCA_mpi_yield_when_idle", "1")];

pub fn can_isolate() -> bool {
    static WORKS: LazyLock<bool> = LazyLock::new(|| {
        let tried = process::run(
            Command::new(ISOLATE[0]).args(&ISOLATE[1..]).arg("true"),
            Limits::seconds(30),
        );
        tried.is_ok_and(|tried| tried.succeeded())
    });
    *WORKS
}

type Environment = BTreeMap<String, String>;

fn environment<const N: usize>(pairs: [(&str, &str); N]) -> Environment {
    pairs.into_iter().map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
}

/// A report then ends the rank with a signal. Leaks are not looked for.
pub fn sanitizer_environment(runtime: Option<&Path>) -> Environment {
    let of = |runtime: &Path| {
        let options = "abort_on_error=1:detect_leaks=0:print_legend=0";
        environment([("LD_PRELOAD", &runtime.to_string_lossy()), ("ASAN_OPTIONS", options)])
    };
    runtime.map(of).unwrap_or_default()
}

/// How to start one program on some ranks.
pub struct Launch<'a> {
    pub ranks: usize,
    pub settings: &'a Settings,
    pub program: Vec<OsString>,
    /// A folder for whatever the launcher leaves behind.
    pub scratch: &'a Path,
    pub env: Vec<(&'static str, String)>,
}

impl Stack {
    pub fn is_isolated(&self) -> bool {
        self.options.picks_transport() && self.options.launcher.is_none() && can_isolate()
    }

    /// The launcher with its arguments, as a user would type it.
    pub fn launcher_words(&self, ranks: usize) -> Result<Vec<String>> {
        if let Some(template) = &self.options.launcher {
            let words = shlex::split(&template.replace("{ranks}", &ranks.to_string()))
                .filter(|words| !words.is_empty());
            return words.with_context(|| format!("cannot read the launcher command `{template}`"));
        }
        let mut words = vec![self.wrapper.launcher()?.display().to_string()];
        words.extend((self.family == Family::OpenMpi).then(|| "--oversubscribe".to_owned()));
        words.extend(["-n".to_owned(), ranks.to_string()]);
        Ok(words)
    }

    /// What the user set for the ranks, with a sanitizer and the planted faults added to any preloads.
    pub fn user_environment(&self) -> Environment {
        let mut env = Environment::from_iter(self.options.env.iter().cloned());
        let mut sanitizer = sanitizer_environment(self.sanitizer.as_deref());
        let planted = self.preloads.iter().map(|path| path.display().to_string());
        let given = [&mut sanitizer, &mut env].map(|env| env.remove("LD_PRELOAD"));
        let preloads = given.into_iter().flatten().chain(planted).join(":");
        let mut env = Environment::from_iter(sanitizer.into_iter().chain(env));
        env.extend((!preloads.is_empty()).then(|| ("LD_PRELOAD".to_owned(), preloads)));
        env
    }

    pub fn command(&self, launch: Launch<'_>) -> Result<Command> {
        let mut words =
            Vec::from_iter(ISOLATE.iter().filter(|_| self.is_isolated()).map(OsString::from));
        words.extend(self.launcher_words(launch.ranks)?.into_iter().map(OsString::from));
        // Through `env`, these reach the ranks and nothing else, whatever the launcher passes on.
        let mut for_ranks = Environment::new();
        if !self.options.as_installed {
            for_ranks.extend(environment(YIELDING));
        }
        if self.options.picks_transport() {
            for_ranks.extend(self.family.local_environment());
        }
        for_ranks.extend(self.family.environment(launch.settings));
        for_ranks.extend(launch.env.into_iter().map(|(name, value)| (name.to_owned(), value)));
        for_ranks.extend(self.user_environment());
        words.push("env".into());
        words.extend(for_ranks.iter().map(|(name, value)| format!("{name}={value}").into()));
        words.extend(launch.program);

        let mut command = Command::new(&words[0]);
        command.args(&words[1..]);
        // Other hosts do not have this folder.
        command.envs(self.options.listen.is_none().then_some(("TMPDIR", launch.scratch)));
        // Several pools are alive at once, though only one runs.
        command.env("SLURM_OVERLAP", "1");
        command.envs(self.sanitizer.as_ref().map(|_| ("ASAN_OPTIONS", "detect_leaks=0")));
        command.env("OMPI_ALLOW_RUN_AS_ROOT", "1").env("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1");
        if self.options.picks_transport() {
            command.envs(self.family.launcher_environment());
        }
        Ok(command)
    }
}

impl Family {
    pub fn understands(self, setting: &str) -> bool {
        match self {
            Self::OpenMpi => setting != NODES && !setting.starts_with("MPIR_"),
            Self::Mpich => !setting.starts_with("coll_") && !setting.starts_with("btl_"),
            Self::Other => false,
        }
    }

    /// The variables that bring a plan's settings about.
    pub fn environment(self, settings: &Settings) -> Environment {
        let mut env = Environment::new();
        for (name, value) in settings.iter().filter(|(name, _)| self.understands(name)) {
            env.extend(match name.as_str() {
                TRANSPORT => {
                    value.parse().map(|transport| self.transport(transport)).unwrap_or_default()
                }
                NODES => environment([("MPIR_CVAR_NUM_CLIQUES", value)]),
                _ if name.starts_with(char::is_uppercase) => environment([(name, value)]),
                _ => environment([(&format!("OMPI_MCA_{name}"), value)]),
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
        }
    }

    /// Shared memory only, which is also what a library picks by itself on one machine.
    pub fn local_environment(self) -> Environment {
        let mut env =
            environment([("UCX_TLS", "self,sm"), ("FI_PROVIDER", "tcp"), ("FI_TCP_IFACE", "lo")]);
        if self == Self::OpenMpi {
            env.extend(environment([
                ("OMPI_MCA_pml", "ob1"),
                ("OMPI_MCA_btl", "self,vader"),
                // No plan uses these, and they take long to load.
                ("OMPI_MCA_osc", "^ucx"),
                ("OMPI_MCA_mtl", "^ofi,psm,psm2"),
            ]));
        }
        env
    }

    pub fn launcher_environment(self) -> Environment {
        environment([
            ("OMPI_MCA_oob_tcp_if_include", "lo"),
            ("OMPI_MCA_hwloc_base_binding_policy", "none"),
            ("PRTE_MCA_hwloc_default_binding_policy", "none"),
            ("OMPI_MCA_odls_base_sigkill_timeout", "0"),
            ("HYDRA_IFACE", "lo"),
            ("HYDRA_LAUNCHER", "fork"),
            // Looking for devices is a third of the time that a launch takes.
            ("HWLOC_COMPONENTS", "-x86,-linuxio"),
            ("HWLOC_PLUGINS_PATH", "/dev/null"),
            ("UCX_MODULES", "^ib,rdmacm"),
            // Newer UCX spins for a third of a second to patch `mmap`, which only RDMA needs.
            ("UCX_MEM_MMAP_HOOK_MODE", "none"),
            ("PMIX_MCA_gds", "hash"),
        ])
    }
}
