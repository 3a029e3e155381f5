//! A pool: ranks that were launched with some settings, and stay alive from case to case.

mod care;
mod door;
mod outcome;
mod watch;

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use layerfuzz_core::Verdict;
use layerfuzz_core::process::Supervised;
use layerfuzz_rank::board::Board;
use layerfuzz_rank::protocol::{self, Hello, Request};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::Signal;
use tempfile::TempDir;

pub use self::care::Care;
use self::door::{Door, Rank};
pub use self::outcome::{Ending, Outcome};
use self::watch::Watch;
use crate::lower::{self, Dialect};
use crate::model::Resolved;
use crate::plan::{Method, Plan, Settings, Step};
use crate::stack::{Launch, Stack};

const LAUNCH_TIME: Duration = Duration::from_secs(60);
const TICK: Duration = Duration::from_millis(10);
const GRACE_TICKS: u32 = 10;

pub struct Pool {
    // Dropped in this order: the ranks exit when their sockets close.
    ranks: Vec<Rank>,
    launcher: Supervised,
    size: usize,
    /// Closed once all ranks are in.
    door: Option<Door>,
    board: Arc<Board>,
    folder: TempDir,
    /// What must be removed by hand, where no namespace does it.
    leftovers: Option<Vec<PathBuf>>,
    pub settings: Settings,
    /// How many edges the library counts.
    pub edges: usize,
    cases: u32,
    has_blacs: bool,
}

pub struct Run {
    pub verdict: Verdict,
    /// The most MPI calls that one rank made.
    pub calls: u64,
    /// Every rank ran its script to the end, if perhaps with wrong data.
    pub is_complete: bool,
    /// Those that an instrumented library took, on any rank.
    pub edges: Vec<u32>,
}

impl Pool {
    /// Starts the launcher. The pool is of no use until it is [`Self::ready`].
    pub fn launch(stack: &Stack, size: usize, settings: &Settings) -> Result<Self> {
        // MPICH then says when a forced algorithm did not run.
        let telling =
            (!settings.is_empty()).then(|| ("MPIR_CVAR_COLLECTIVE_FALLBACK", "print".to_owned()));
        Self::launch_with(stack, size, settings, telling.into_iter().collect())
    }

    pub fn launch_with(
        stack: &Stack,
        size: usize,
        settings: &Settings,
        mut env: Vec<(&'static str, String)>,
    ) -> Result<Self> {
        let folder = tempfile::Builder::new()
            .prefix("layerfuzz-")
            .tempdir()
            .context("cannot make a scratch folder")?;
        let (door, way) = Door::open(folder.path(), stack.options.listen)?;
        let board = Board::create(&folder.path().join(protocol::BOARD));
        let board =
            board.with_context(|| format!("cannot write to {}", folder.path().display()))?;
        let output =
            File::options().append(true).create(true).open(folder.path().join(protocol::OUTPUT))?;
        env.push(way);
        let program = vec![stack.worker.clone().into()];
        let mut command = stack.command(Launch {
            ranks: size,
            settings,
            program,
            scratch: folder.path(),
            env,
        })?;
        command.envs(door.secret().map(|secret| (protocol::SECRET_VARIABLE, secret)));
        command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output);
        Ok(Self {
            size,
            door: Some(door),
            ranks: Vec::new(),
            launcher: Supervised::spawn(&mut command, None)?,
            board: Arc::new(board),
            folder,
            leftovers: (!stack.is_isolated()).then(Vec::new),
            settings: settings.clone(),
            edges: 0,
            cases: 0,
            has_blacs: false,
        })
    }

    /// Waits until all ranks have started MPI.
    pub fn ready(mut self, stack: &Stack) -> Result<Self> {
        if let Some(door) = self.door.take() {
            self.greet(stack, door)
                .map_err(|error| anyhow!("{error:#}\n{}", self.last_output()))?;
        }
        Ok(self)
    }

    pub fn is_unused(&self) -> bool {
        self.cases == 0
    }

    fn greet(&mut self, stack: &Stack, mut door: Door) -> Result<()> {
        let size = self.size;
        let deadline = Instant::now() + LAUNCH_TIME;
        let mut greeted = Vec::new();
        while greeted.len() < size {
            if let Some(ending) = self.launcher.ending() {
                bail!("the launcher ended before the ranks were up: {ending:?}");
            }
            if Instant::now() > deadline {
                bail!("the ranks were not up after {} s", LAUNCH_TIME.as_secs());
            }
            let mut waiting = vec![PollFd::new(&door, PollFlags::IN)];
            waiting.extend(
                self.ranks.iter().map(|rank| PollFd::new(rank.stream.get_ref(), PollFlags::IN)),
            );
            match ready(&mut waiting)?.first() {
                None | Some(0) => self.ranks.extend(door.admit(&self.board, size)?),
                Some(index) => {
                    let mut rank = self.ranks.swap_remove(index - 1);
                    let hello: Hello =
                        protocol::receive(&mut rank.stream).context("a rank ended in MPI_Init")?;
                    if hello.size != size {
                        bail!(
                            "{size} ranks were asked for, but one sees {}: is the launcher this MPI's own?",
                            hello.size
                        );
                    }
                    if hello.library.trim() != stack.library {
                        bail!(
                            "the ranks loaded another library than {}: {}",
                            stack.name,
                            hello.library
                        );
                    }
                    if let Some((files, _)) = self.leftovers.as_mut().zip(rank.pid) {
                        files.extend(hello.shared_files);
                    }
                    self.edges = hello.edges;
                    greeted.push((hello.rank, rank));
                }
            }
        }
        greeted.sort_by_key(|(number, _)| *number);
        self.ranks = greeted.into_iter().map(|(_, rank)| rank).collect();
        Ok(())
    }

    pub fn size(&self) -> usize {
        self.size
    }

    /// Puts one question to every rank.
    pub fn ask<T: protocol::Message>(&mut self, request: &Request) -> Result<Vec<T>> {
        self.ranks
            .iter_mut()
            .try_for_each(|rank| protocol::send(rank.stream.get_mut(), request))?;
        let answers = self.ranks.iter_mut().map(|rank| protocol::receive(&mut rank.stream));
        answers
            .collect::<Result<_, _>>()
            .map_err(|error| anyhow!("a rank gave no answer: {error}\n{}", self.last_output()))
    }

    pub fn run(
        &mut self,
        stack: &Stack,
        plan: &Plan,
        resolved: &[Resolved],
        care: Care,
    ) -> Result<Run> {
        let is_grid = |step: &Step| matches!(step, Step::Create(create) if matches!(create.method, Method::Grid { .. }));
        if let Some(blacs) =
            stack.blacs.as_ref().filter(|_| !self.has_blacs && plan.steps.iter().any(is_grid))
        {
            let loaded: Vec<Result<(), String>> = match self.ask(&Request::Load(blacs.clone())) {
                Ok(loaded) => loaded,
                Err(error) => {
                    return Ok(Run {
                        verdict: Verdict::Inconclusive(format!("{error:#}")),
                        calls: 0,
                        is_complete: false,
                        edges: Vec::new(),
                    });
                }
            };
            loaded.into_iter().try_for_each(|loaded| {
                loaded.map_err(|error| anyhow!("cannot load BLACS: {error}"))
            })?;
            self.has_blacs = true;
        }
        let delay_micros = care.lateness(plan, stack.options.listen.is_some());
        let dialect =
            Dialect { persistent_is_extension: stack.persistent_is_extension, delay_micros };
        self.cases += 1;
        let mut scripts = Vec::new();
        for (rank, script) in self.ranks.iter_mut().zip(lower::scripts(plan, resolved, dialect)) {
            let request =
                Request::Run { case: self.cases, script, keep_bytes: stack.options.kept_bytes() };
            // A rank that has died shows below, as a closed socket.
            let _ = protocol::send(rank.stream.get_mut(), &request);
            if let Request::Run { script, .. } = request {
                scripts.push(script);
            }
        }
        let endings = self.await_answers(Watch::new(plan, resolved, care))?;
        let rows = &self.board.rows()[..self.size()];
        let outcome = Outcome { plan, scripts: &scripts, rows, endings };
        Ok(Run {
            calls: outcome.calls(),
            is_complete: outcome.is_complete(),
            edges: self.board.take_edges(self.edges),
            verdict: outcome.verdict(|| self.last_output()),
        })
    }

    /// Gives the plan that does it, and its verdict.
    pub fn finalize(&mut self, stack: &Stack) -> Result<(Plan, Verdict)> {
        let plan =
            Plan { ranks: self.size, settings: self.settings.clone(), steps: vec![Step::Finalize] };
        let verdict = self.run(stack, &plan, &plan.resolve(), Care::Confirming)?.verdict;
        Ok((plan, verdict))
    }

    /// Lets finalized ranks exit by themselves, which is when profiling builds write their counts.
    pub fn await_exit(&self, patience: Duration) {
        let deadline = Instant::now() + patience;
        while self.launcher.ending().is_none() && Instant::now() < deadline {
            std::thread::sleep(Duration::from_micros(500));
        }
    }

    fn await_answers(&mut self, mut watch: Watch<'_>) -> Result<Vec<Ending>> {
        let mut endings = Vec::from_iter(self.ranks.iter().map(|_| Ending::Running));
        let (mut is_doomed, mut idle_ticks) = (false, 0);
        loop {
            let running = Vec::from_iter(
                (0..self.size()).filter(|rank| matches!(endings[*rank], Ending::Running)),
            );
            if running.is_empty() {
                return Ok(endings);
            }
            let sockets = running
                .iter()
                .map(|rank| PollFd::new(self.ranks[*rank].stream.get_ref(), PollFlags::IN));
            let answered = ready(&mut Vec::from_iter(sockets))?;
            if answered.is_empty() {
                // Wrong data is a verdict already, so ranks that got stuck over it need no proof.
                let is_decided = endings.iter().any(|ending| ending.problem().is_some());
                idle_ticks += 1;
                is_doomed |= is_decided && idle_ticks > GRACE_TICKS;
                let pids = Vec::from_iter(self.ranks.iter().map(|rank| rank.pid));
                if is_doomed || watch.is_stuck(&self.board.rows()[..self.size()], &pids, self.cases)
                {
                    return Ok(endings);
                }
            }
            for rank in answered.into_iter().map(|index| running[index]) {
                endings[rank] = match protocol::receive(&mut self.ranks[rank].stream) {
                    Ok(answer) => Ending::Answered(answer),
                    // Nonsense, too, means that the library has wrecked the rank's memory.
                    Err(_) => Ending::Died { is_first: !is_doomed },
                };
                // The others would wait for this rank for ever, so they get one more tick.
                is_doomed |= endings[rank].stops_early();
            }
        }
    }

    pub fn output(&self) -> String {
        String::from_utf8_lossy(
            &fs::read(self.folder.path().join(protocol::OUTPUT)).unwrap_or_default(),
        )
        .into_owned()
    }

    fn last_output(&self) -> String {
        const MOST_LINES: usize = 60;
        let output = self.output();
        let is_noise = |line: &&str| {
            line.ends_with("cannot be applied.") || line.starts_with("User set collective")
        };
        let lines = Vec::from_iter(output.lines().filter(|line| !is_noise(line)));
        // A sanitizer's report starts with what matters most.
        let report = lines.iter().position(|line| line.contains("ERROR: AddressSanitizer"));
        let first = report.unwrap_or(lines.len().saturating_sub(MOST_LINES));
        lines[first..lines.len().min(first + MOST_LINES)].join("\n")
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        let Some(leftovers) = self.leftovers.take() else {
            // That is the first process in the namespaces, and all others go with it.
            self.launcher.kill_children();
            return self.await_exit(Duration::from_millis(200));
        };
        self.ranks.clear();
        // A launcher that is asked can take its daemons and files with it.
        self.launcher.signal(Signal::TERM);
        self.await_exit(Duration::from_millis(200));
        for file in leftovers {
            let _ = fs::remove_file(file);
        }
    }
}

/// The entries that can be read, after at most one tick.
fn ready(entries: &mut [PollFd<'_>]) -> Result<Vec<usize>> {
    match poll(entries, Some(&Timespec::try_from(TICK)?)) {
        Ok(_) | Err(rustix::io::Errno::INTR) => {}
        Err(error) => return Err(error.into()),
    }
    Ok((0..entries.len()).filter(|index| !entries[*index].revents().is_empty()).collect())
}
