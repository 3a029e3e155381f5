//! Runs a batch of plans in a pool.
//!
//! The ranks get all of a batch at once, and go from plan to plan without the driver. They stop
//! after the first plan in which any of them has a problem.

use std::io::Write;
use std::ops::RangeInclusive;

use anyhow::{Result, anyhow};
use layerfuzz_core::process::{State, Status};
use layerfuzz_core::{Failure, Stopwatch, Symptom, Verdict};
use layerfuzz_rank::protocol::{self, Answer, Batch, Problem, ProblemKind, Request};
use rustix::event::{PollFd, PollFlags};

use super::hang::HangDetector;
use super::interference::Aftermath;
use super::listener::Connection;
use super::stacks::stack_traces;
use super::timeouts::HUGE_MESSAGE_TIME;
use super::{CallStack, Ending, Outcome, Pool, Purpose, ready};
use crate::case::{Lowered, Plan, Step, rank_memory};
use crate::model::settings::TRANSPORT;
use crate::model::{Exchange, Settings};
use crate::run::stack::Stack;
use crate::script::names;

/// How long the other ranks get to answer, once one has found a problem.
const GRACE_TICKS: u32 = 10;

pub struct BatchResult {
    /// The index of the last plan that ran. All before it passed.
    pub last: usize,
    /// Of that plan.
    pub verdict: Verdict,
    /// Every rank is done with that plan, if perhaps with wrong data or an error.
    pub is_complete: bool,
    /// Those that an instrumented library took, on any rank and in any plan.
    pub edges: Vec<u32>,
    pub stacks: Vec<CallStack>,
}

impl BatchResult {
    fn inconclusive(reason: String) -> Self {
        let verdict = Verdict::Inconclusive(reason);
        Self { last: 0, verdict, is_complete: false, edges: Vec::new(), stacks: Vec::new() }
    }
}

impl Pool {
    pub fn run_plan(
        &mut self,
        stack: &Stack,
        plan: &Plan,
        purpose: Purpose,
    ) -> Result<BatchResult> {
        let lowered = stack.api().lower(plan.ranks, plan.steps.clone(), plan.resolve());
        self.run(stack, &[&lowered], purpose)
    }

    pub fn finalize(&mut self, stack: &Stack) -> Result<Verdict> {
        let plan =
            Plan { ranks: self.size, settings: Settings::new(), steps: vec![Step::FINALIZE] };
        Ok(self.run_plan(stack, &plan, Purpose::Confirming)?.verdict)
    }

    /// `plans` must not be empty.
    pub fn run(
        &mut self,
        stack: &Stack,
        plans: &[&Lowered],
        purpose: Purpose,
    ) -> Result<BatchResult> {
        if let Some(reason) = self.load_libraries(stack, plans)? {
            return Ok(BatchResult::inconclusive(reason));
        }
        let printed_before = self.output.metadata()?.len() as usize;
        let cases = self.send(stack, plans, purpose);
        let Some(mut endings) = self.await_answers(stack, plans, &cases, purpose)? else {
            return Ok(BatchResult::inconclusive("a message past 2 GiB took too long".to_owned()));
        };
        let case = self.last_case(&endings, &cases);
        let statuses = &self.board.statuses()[..self.size];
        // In the middle of a batch, a rank that has no problem does not answer before all finish.
        for (ending, status) in endings.iter_mut().zip(statuses).filter(|_| case < *cases.end()) {
            if matches!(ending, Ending::Running) && status.finished.get() >= case.into() {
                *ending = Ending::Answered(Answer { case, problem: None });
            }
        }
        let last = (case - cases.start()) as usize;
        let outcome = Outcome { plan: plans[last], statuses, endings };
        let mut verdict = outcome.verdict(|| self.last_output());
        let stacks = match &mut verdict {
            Verdict::Fail(failure) if purpose != Purpose::Shrinking => {
                self.add_stacks(failure, stack, printed_before)
            }
            _ => Vec::new(),
        };
        let excuse = |failure| self.interference(&outcome, printed_before, failure);
        Ok(BatchResult {
            last,
            // After an error, a sibling's groups and memory stay as the script left them.
            is_complete: outcome.is_complete()
                && (stack.api().sibling().is_none()
                    || !outcome.endings.iter().any(Ending::stops_early)),
            edges: self.board.take_edges(self.edges),
            verdict: verdict.failure().and_then(excuse).map_or(verdict, Verdict::Inconclusive),
            stacks,
        })
    }

    fn add_stacks(&self, failure: &mut Failure, stack: &Stack, since: usize) -> Vec<CallStack> {
        if failure.symptom == Symptom::Hang {
            self.sample_stacks();
        }
        let output = self.output();
        let stacks = CallStack::all_in(output.get(since..).unwrap_or(&output), &stack.worker);
        let finished = failure.ranks.iter().filter(|it| it.step.is_none()).map(|it| it.rank);
        failure.stack_traces = stack_traces(&stacks, &Vec::from_iter(finished));
        failure.stack_digest = stacks.first().and_then(|it| it.digest(stack));
        stacks
    }

    /// Says why, if the ranks did not answer.
    pub fn load_libraries(&mut self, stack: &Stack, plans: &[&Lowered]) -> Result<Option<String>> {
        if self.loaded.len() == stack.upper_libraries.len() {
            return Ok(None);
        }
        for file in plans.iter().flat_map(|plan| stack.libraries_for(&plan.steps)) {
            if self.loaded.contains(file) {
                continue;
            }
            let answers = match self.ask::<Result<(), String>>(&Request::Load(file.clone())) {
                Ok(answers) => answers,
                Err(error) => return Ok(Some(format!("{error:#}"))),
            };
            if let Some(error) = answers.into_iter().find_map(Result::err) {
                return Err(anyhow!("cannot load {}: {error}", file.display()));
            }
            self.loaded.push(file.clone());
        }
        Ok(None)
    }

    /// Gives the numbers of the cases.
    fn send(&mut self, stack: &Stack, plans: &[&Lowered], purpose: Purpose) -> RangeInclusive<u32> {
        let (first_case, new_names) = (self.cases + 1, names::after(self.names_sent));
        self.cases += plans.len() as u32;
        self.names_sent += new_names.len();
        let delay_micros = purpose.delay_micros(&plans[0].steps, stack.options.listen.is_some());
        let renews_world = std::mem::take(&mut self.renews_world);
        // A rank that has its batch spins and takes the core, so all are ready before one is sent.
        let messages = Vec::from_iter((0..self.size).map(|rank| {
            let batch = Batch {
                first_case,
                new_names: new_names.clone(),
                scripts: plans.iter().map(|plan| plan.scripts[rank].clone()).collect(),
                delay_micros,
                keep_bytes: stack.options.kept_bytes(),
                // A sanitizer has red zones of its own.
                allocation_frames: purpose.allocation_frames()
                    * u8::from(stack.sanitizer.is_none()),
                renews_world,
                is_traced: purpose == Purpose::Tracing,
            };
            let mut message = Vec::new();
            protocol::send(&mut message, &Request::Run(batch)).map(|()| message)
        }));
        for (connection, message) in self.ranks.iter_mut().zip(messages) {
            // A rank that has died shows later, as a closed socket.
            let _ = message.and_then(|message| connection.stream.get_mut().write_all(&message));
        }
        first_case..=self.cases
    }

    /// `None` if a search has given up on a huge message.
    fn await_answers(
        &mut self,
        stack: &Stack,
        plans: &[&Lowered],
        cases: &RangeInclusive<u32>,
        purpose: Purpose,
    ) -> Result<Option<Vec<Ending>>> {
        let exchanges = plans.iter().flat_map(|plan| &plan.resolved).flat_map(|it| &it.exchange);
        let is_huge = || exchanges.clone().any(Exchange::is_huge);
        let mut stopwatch = Stopwatch::start();
        let launcher = self.launcher.child.id() as i32;
        let forces_transport = self.settings.contains_key(TRANSPORT);
        let mut hangs = HangDetector::new(purpose, stack.api(), forces_transport, launcher);
        let pids = Vec::from_iter(self.ranks.iter().map(|rank| rank.pid));
        let mut endings = Vec::from_iter(self.ranks.iter().map(|_| Ending::Running));
        let (mut gives_up, mut ticks_since_problem) = (false, 0);
        loop {
            let is_running = |rank: &usize| matches!(endings[*rank], Ending::Running);
            let running = Vec::from_iter((0..self.size).filter(is_running));
            if running.is_empty() {
                return Ok(Some(endings));
            }
            if purpose == Purpose::Searching && stopwatch.elapsed() > HUGE_MESSAGE_TIME && is_huge()
            {
                return Ok(None);
            }
            let socket =
                |rank: &usize| PollFd::new(self.ranks[*rank].stream.get_ref(), PollFlags::IN);
            let answered = ready(&mut Vec::from_iter(running.iter().map(socket)))?;
            if answered.is_empty() {
                // Wrong data is a verdict already, so ranks that got stuck over it need no proof.
                ticks_since_problem += u32::from(endings.iter().any(|it| it.problem().is_some()));
                let case = self.current_case(cases);
                let plan = plans[(case - cases.start()) as usize];
                let statuses = &self.board.statuses()[..self.size];
                if gives_up
                    || ticks_since_problem > GRACE_TICKS
                    || hangs.is_stuck(plan, case, statuses, &pids)
                {
                    return Ok(Some(endings));
                }
            }
            for rank in answered.into_iter().map(|index| running[index]) {
                endings[rank] = match protocol::receive(&mut self.ranks[rank].stream) {
                    Ok(answer) => Ending::Answered(answer),
                    // An unreadable answer, too, means that the library has wrecked the rank.
                    Err(_) => Ending::Died { is_first: !gives_up },
                };
                // The others would wait for this rank for ever, so they get one more tick.
                gives_up |= endings[rank].stops_early();
            }
        }
    }

    /// The first case that some rank has not finished.
    fn current_case(&self, cases: &RangeInclusive<u32>) -> u32 {
        let finished = self.board.statuses()[..self.size].iter().map(|it| it.finished.get());
        (finished.min().unwrap_or(0) as u32 + 1).clamp(*cases.start(), *cases.end())
    }

    /// The first case in which a rank had a problem or died. Else the one that the ranks are in.
    fn last_case(&self, endings: &[Ending], cases: &RangeInclusive<u32>) -> u32 {
        let ranks = endings.iter().zip(self.board.statuses());
        let stops = ranks.filter_map(|(ending, status)| match ending {
            Ending::Answered(answer) => answer.problem.as_ref().map(|_| answer.case),
            Ending::Died { .. } => Some(status.started.get() as u32),
            Ending::Running => None,
        });
        stops.min().map_or(self.current_case(cases), |it| it.clamp(*cases.start(), *cases.end()))
    }

    fn interference(
        &self,
        outcome: &Outcome<'_>,
        printed_before: usize,
        failure: &Failure,
    ) -> Option<String> {
        // Open MPI gives this error if none of the components that the settings allow can make
        // the window, as pt2pt cannot under MPI_THREAD_MULTIPLE.
        let lacks_component = |problem: &Problem| {
            matches!(outcome.plan.steps.get(problem.step as usize), Some(Step::Window(_)))
                && matches!(&problem.kind, ProblemKind::Error { message, .. } if message.starts_with("MPI_ERR_WIN"))
        };
        if !self.settings.is_empty()
            && outcome.endings.iter().filter_map(Ending::problem).any(lacks_component)
        {
            return Some(
                "under these settings, the library has no component for this window".to_owned(),
            );
        }
        let finalizes = outcome.plan.finalizes();
        let state = |(rank, ending): (&Connection, &Ending)| match (ending, rank.pid) {
            (Ending::Answered(_), _) if finalizes => State::Alive,
            // A killed rank's peers can fail before its socket closes.
            (_, Some(pid)) => Status::of(pid).map_or(State::Dead, |status| status.state),
            (Ending::Died { .. }, None) => State::Dead,
            (_, None) => State::Alive,
        };
        let output = self.output();
        let aftermath = Aftermath {
            statuses: outcome.statuses,
            states: self.ranks.iter().zip(&outcome.endings).map(state).collect(),
            launcher_has_ended: !finalizes && self.launcher.ending().is_some(),
            output: output.get(printed_before..).unwrap_or(&output),
            rank_memory: rank_memory(&outcome.plan.resolved),
        };
        aftermath.interference(failure)
    }
}
