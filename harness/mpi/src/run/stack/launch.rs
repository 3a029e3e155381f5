//! The command that starts ranks, and keeps their traffic on this machine.

use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use anyhow::{Context, Result};
use layerfuzz_core::process::{self, Limits};
use layerfuzz_core::scratch;
use layerfuzz_rank::shared_memory;

use super::environment::{Environment, MMAP_HOOKS, QUICK_START, RUN_AS_ROOT, assignments};
use super::{Family, Stack};
use crate::model::Settings;
use crate::model::settings::OSC;
use crate::sibling::Sibling;

/// Private namespaces, with only loopback and a `/dev/shm` of their own. All that is in them goes
/// when the first process does.
#[rustfmt::skip]
const ISOLATE: [&str; 11] = [
    "unshare", "--map-root-user", "--net", "--mount", "--pid", "--kill-child", "--mount-proc",
    "sh", "-c", SET_UP_NAMESPACES, "sh",
];
const SET_UP_NAMESPACES: &str = concat!(
    r#"PATH="$PATH:/usr/sbin:/sbin" ip link set lo up && "#,
    r#"mount -t tmpfs tmpfs /dev/shm && exec "$@""#,
);

/// What the libraries keep in `/dev/shm` for each rank, with some room to grow.
const SHARED_BYTES_PER_RANK: u64 = 6 << 20;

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

/// How to start one program on some ranks.
pub struct Launch<'a> {
    pub ranks: usize,
    pub settings: &'a Settings,
    pub program: Vec<String>,
    /// A folder for whatever the launcher leaves behind.
    pub scratch: &'a Path,
    pub env: Vec<(&'static str, String)>,
}

impl Stack {
    pub fn is_isolated(&self) -> bool {
        self.is_placed_by_us() && can_isolate()
    }

    /// Whether the ranks are all on this machine, and no launcher or site has bound them to cores.
    pub fn is_placed_by_us(&self) -> bool {
        self.options.picks_transport() && self.options.launcher.is_none()
    }

    /// The free bytes in `/dev/shm`, if they may be too few for this many more ranks.
    pub fn shared_memory_shortage(&self, ranks: usize) -> Option<u64> {
        let free = scratch::free_bytes(Path::new(shared_memory::FOLDER))?;
        (free < ranks as u64 * SHARED_BYTES_PER_RANK && !self.is_isolated()).then_some(free)
    }

    /// The command as a user would type it. Reports print these words, and [`Self::command`] runs
    /// them.
    pub fn command_words(
        &self,
        ranks: usize,
        for_ranks: &Environment,
        program: &[String],
    ) -> Result<Vec<String>> {
        // Through `env`, the second set reaches the ranks whatever the launcher passes on.
        Ok([
            assignments(&self.launcher_environment()),
            self.launcher_words(ranks)?,
            assignments(for_ranks),
            program.to_vec(),
        ]
        .concat())
    }

    fn launcher_words(&self, ranks: usize) -> Result<Vec<String>> {
        // A daemon of our own serves only the tasks that its shell starts.
        let has_daemon = self.api().description().is_some_and(|it| it.has_daemon);
        if let Some(template) = self.options.launcher.as_ref().filter(|_| !has_daemon) {
            let words = shlex::split(&template.replace("{ranks}", &ranks.to_string()))
                .filter(|words| !words.is_empty());
            return words.with_context(|| format!("cannot read the launcher command `{template}`"));
        }
        if let Some(sibling) = self.api().sibling() {
            return sibling.launcher(&self.wrapper.path, ranks);
        }
        let mut words = vec![self.wrapper.launcher()?.display().to_string()];
        words.extend((self.family == Family::OpenMpi).then(|| "--oversubscribe".to_owned()));
        words.extend(["-n".to_owned(), ranks.to_string()]);
        Ok(words)
    }

    /// What is added to [`Self::command_words`] here only decides where the launcher keeps its
    /// files, and that it may start.
    pub fn command(&self, launch: Launch<'_>) -> Result<Command> {
        let for_ranks = self.rank_environment(launch.settings, &launch.env);
        self.command_of(
            self.command_words(launch.ranks, &for_ranks, &launch.program)?,
            launch.scratch,
        )
    }

    /// As [`Self::command`], for a user's program on a sibling.
    pub fn command_for_program(
        &self,
        sibling: &dyn Sibling,
        launch: Launch<'_>,
    ) -> Result<Command> {
        if self.options.launcher.is_some() && !sibling.description().has_daemon {
            return self.command(launch);
        }
        let words = [
            assignments(&self.launcher_environment()),
            sibling.launcher_of_program(&self.wrapper.path, launch.ranks, &launch.program[0])?,
            assignments(&self.rank_environment(launch.settings, &launch.env)),
            launch.program,
        ];
        self.command_of(words.concat(), launch.scratch)
    }

    fn command_of(&self, words: Vec<String>, scratch: &Path) -> Result<Command> {
        let isolation = ISOLATE.iter().filter(|_| self.is_isolated()).map(ToString::to_string);
        let mut words = isolation.chain(words);
        let mut command = Command::new(words.next().context("a command is empty")?);
        command.args(words);
        // Other hosts do not have this folder.
        command.envs(self.options.listen.is_none().then_some(("TMPDIR", scratch)));
        // The path of a daemon's socket must be short, and this folder goes with the namespaces.
        if self.api().sibling().is_some() && self.is_isolated() {
            command.env("TMPDIR", shared_memory::FOLDER);
        }
        // Unless this is set, MPICH 5's launcher writes a file to /tmp, and leaves it when killed.
        if self.family == Family::Mpich && std::env::var_os("HWLOC_XMLFILE").is_none() {
            command.env("HWLOC_XMLFILE", "");
        }
        // Several pools are alive at once, though only one runs.
        command.env("SLURM_OVERLAP", "1");
        // In its namespaces, every user is root.
        command.envs(RUN_AS_ROOT);
        // Open MPI's launcher would wait a second between asking ranks to end and killing them.
        command.env("OMPI_MCA_odls_base_sigkill_timeout", "0");
        command.envs(self.sanitizer.as_ref().map(|_| ("ASAN_OPTIONS", "detect_leaks=0")));
        Ok(command)
    }

    /// For pools only. A reproducer is checked without it, and so needs none of it.
    pub fn speed_up_start(&self, command: &mut Command, settings: &Settings) {
        // UCX registers a window's memory, and can deadlock there without its hooks.
        let needs_hooks = settings.get(OSC).is_some_and(|it| it == "ucx");
        if self.options.picks_transport() {
            command.envs(QUICK_START.into_iter().filter(|it| !needs_hooks || it.0 != MMAP_HOOKS));
        }
    }
}
