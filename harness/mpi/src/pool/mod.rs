//! A pool: ranks that were launched with some settings, and stay alive from case to case.

mod care;
mod door;
mod interference;
mod outcome;
mod start;
mod watch;

use std::fs::{self, File};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use layerfuzz_core::process::{self, State, Status, Supervised};
use layerfuzz_core::scratch::TempDir;
use layerfuzz_core::{Failure, Verdict};
use layerfuzz_rank::board::Board;
use layerfuzz_rank::protocol::{self, Request};
use layerfuzz_rank::shared_memory;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::Signal;

pub use self::care::Care;
use self::door::{Door, Rank};
use self::interference::Aftermath;
pub use self::outcome::{Ending, Outcome};
use self::watch::Watch;
use crate::lower::{self, Dialect};
use crate::model::{self, Resolved};
use crate::plan::{Method, Plan, Settings, Step};
use crate::stack::Stack;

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
    /// What the ranks and the launcher print.
    output: File,
    folder: TempDir,
    /// What must be removed by hand, where no namespace does it.
    leftovers: Option<Vec<PathBuf>>,
    /// How long the launcher gets to clean up, once it is asked to end.
    exit_patience: Duration,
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
    pub fn is_unused(&self) -> bool {
        self.cases == 0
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
            .map_err(|_| anyhow!("a rank gave no answer\n{}", self.last_output()))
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
        let printed_before = self.output.metadata()?.len() as usize;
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
        let verdict = outcome.verdict(|| self.last_output());
        let excuse = |failure| self.interference(&outcome, resolved, printed_before, failure);
        Ok(Run {
            calls: outcome.calls(),
            is_complete: outcome.is_complete(),
            edges: self.board.take_edges(self.edges),
            verdict: verdict.failure().and_then(excuse).map_or(verdict, Verdict::Inconclusive),
        })
    }

    fn interference(
        &self,
        outcome: &Outcome<'_>,
        resolved: &[Resolved],
        printed_before: usize,
        failure: &Failure,
    ) -> Option<String> {
        let finalizes = outcome.plan.steps.last() == Some(&Step::Finalize);
        let state = |(rank, ending): (&Rank, &Ending)| match (ending, rank.pid) {
            (Ending::Answered(_), _) if finalizes => State::Alive,
            // A killed rank's peers can fail before its socket closes.
            (_, Some(pid)) => Status::of(pid).map_or(State::Dead, |status| status.state),
            (Ending::Died { .. }, None) => State::Dead,
            (_, None) => State::Alive,
        };
        let output = self.output();
        let aftermath = Aftermath {
            rows: outcome.rows,
            states: self.ranks.iter().zip(&outcome.endings).map(state).collect(),
            launcher_has_ended: !finalizes && self.launcher.ending().is_some(),
            output: output.get(printed_before..).unwrap_or(&output),
            rank_memory: model::rank_memory(outcome.plan, resolved),
        };
        aftermath.interference(failure)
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
        let Some(mut leftovers) = self.leftovers.take() else {
            // That is the first process in the namespaces, and all others go with it.
            self.launcher.kill_children();
            return self.await_exit(self.exit_patience);
        };
        leftovers
            .extend(self.ranks.iter().flat_map(|rank| rank.pid).flat_map(shared_memory::files_of));
        self.ranks.clear();
        // A launcher that is asked can take its daemons and files with it.
        self.launcher.signal(Signal::TERM);
        self.await_exit(self.exit_patience);
        for file in leftovers {
            let _ = fs::remove_file(file);
        }
    }
}

/// The entries that can be read, after at most one tick.
fn ready(entries: &mut [PollFd<'_>]) -> Result<Vec<usize>> {
    process::ensure_not_cancelled()?;
    match poll(entries, Some(&Timespec::try_from(TICK)?)) {
        Ok(_) | Err(rustix::io::Errno::INTR) => {}
        Err(error) => return Err(error.into()),
    }
    Ok((0..entries.len()).filter(|index| !entries[*index].revents().is_empty()).collect())
}
