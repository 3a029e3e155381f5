//! Makes one verdict of what the ranks answered, and of where the silent ones stood.

use super::HEAP_SITE;
use crate::calls::{Constructor, Form, SendMode};
use crate::case::{Lowered, Step};
use crate::model::{Flag, Transfer};
use crate::script::names;
use itertools::Itertools;
use layerfuzz_core::environment::with_limits;
use layerfuzz_core::{Failure, Mismatch, RankState, Symptom, Verdict};
use layerfuzz_rank::board::{Death, RankStatus};
use layerfuzz_rank::protocol::{self, Answer, Difference, Problem, ProblemKind};
use layerfuzz_rank::script::{self, Check};

pub enum Ending {
    Running,
    Answered(Answer),
    /// After an abort, the launcher kills all ranks.
    Died {
        is_first: bool,
    },
}

impl Ending {
    pub fn problem(&self) -> Option<&Problem> {
        match self {
            Self::Answered(answer) => answer.problem.as_ref(),
            Self::Running | Self::Died { .. } => None,
        }
    }

    pub fn stops_early(&self) -> bool {
        let kind = self.problem().map(|problem| &problem.kind);
        use ProblemKind::{Bytes, HeapOverrun, LeftEarly, WrongNumber};
        let runs_on = matches!(
            kind,
            None | Some(
                Bytes { .. }
                    | HeapOverrun { .. }
                    | LeftEarly { .. }
                    | WrongNumber { is_vital: false, .. }
            )
        );
        matches!(self, Self::Died { .. }) || !runs_on
    }
}

pub struct Outcome<'a> {
    pub plan: &'a Lowered,
    pub statuses: &'a [RankStatus],
    pub endings: Vec<Ending>,
}

/// Of two things that went wrong in one step, the earlier here is more often the cause.
const PRECEDENCE: [Symptom; 6] = [
    Symptom::Crash,
    Symptom::Error,
    Symptom::WrongResult,
    Symptom::Overwrite,
    Symptom::EarlyBarrier,
    Symptom::Hang,
];

/// What went wrong on one rank.
struct RankFailure {
    rank: usize,
    step: usize,
    symptom: Symptom,
    /// Follows "rank 1".
    words: String,
    mismatch: Option<Mismatch>,
}

impl RankFailure {
    fn is_heap_overrun(&self) -> bool {
        self.symptom == Symptom::Overwrite && self.mismatch.is_none()
    }
}

impl Outcome<'_> {
    /// Whether every rank has answered, and has left nothing under way in the library.
    pub fn is_complete(&self) -> bool {
        // An error ends a script before it completes its requests or detaches its buffer.
        let is_over_on_return = |it: &Transfer| {
            let changes_the_process =
                [Flag::RoundUp, Flag::RoundDown].into_iter().any(|flag| it.has(flag));
            it.form == Form::Blocking && it.mode() == SendMode::Standard && !changes_the_process
        };
        let is_plain = |it: Constructor| {
            !matches!(
                it,
                Constructor::Window
                    | Constructor::File
                    | Constructor::Threads
                    | Constructor::Session
            )
        };
        let may_stop_early = self.plan.steps.iter().all(|step| {
            step.transfer().is_none_or(is_over_on_return) && step.constructor().is_none_or(is_plain)
        });
        self.endings.iter().all(|ending| match ending.problem().map(|problem| &problem.kind) {
            Some(ProblemKind::Error { .. }) => may_stop_early,
            _ => matches!(ending, Ending::Answered(_)) && !ending.stops_early(),
        })
    }

    pub fn verdict(&self, output: impl FnOnce() -> String) -> Verdict {
        let failures = (0..self.endings.len()).filter_map(|rank| self.failure(rank)).collect_vec();
        for problem in self.endings.iter().filter_map(Ending::problem) {
            if let ProblemKind::Unable(reason) = &problem.kind {
                return Verdict::Inconclusive(with_limits(reason));
            }
        }
        let precedence = |failure: &&RankFailure| {
            (
                failure.symptom == Symptom::Hang,
                failure.step,
                !failure.is_heap_overrun(),
                PRECEDENCE.iter().position(|known| *known == failure.symptom),
            )
        };
        let Some(first) = failures.iter().min_by_key(precedence) else { return Verdict::Pass };
        // The summary has room only for the start of an error's text.
        let error = match self.endings[first.rank].problem().map(|problem| &problem.kind) {
            Some(ProblemKind::Error { message, .. }) if message.contains('\n') => message.as_str(),
            _ => "",
        };
        // The call is no site: damage can surface in another, and shrinking changes it.
        let site = match self.endings[first.rank].problem().map(|problem| &problem.kind) {
            _ if first.is_heap_overrun() => HEAP_SITE,
            Some(ProblemKind::WrongNumber { function, is_vital: false, .. }) => function,
            _ => "",
        };
        let output = format!("{}\n{error}", output()).trim_matches('\n').to_owned();
        let alike = failures
            .iter()
            .filter(|other| (other.step, other.symptom) == (first.step, first.symptom))
            .filter(|other| other.is_heap_overrun() == first.is_heap_overrun())
            .collect_vec();
        let step = self.plan.steps.get(first.step);
        let place = step.map_or("the end of the plan".to_owned(), |step| {
            format!("step {} (`{step}`)", first.step + 1)
        });
        let others = match alike.iter().skip(1).map(|other| other.rank).join(", ") {
            ranks if ranks.is_empty() => ranks,
            ranks => format!(" (likewise: {ranks})"),
        };
        let report = output.lines().find_map(|line| line.split_once("ERROR: AddressSanitizer: "));
        let report = report.and_then(|(_, what)| what.split(' ').next());
        let report = report.map_or(String::new(), |what| format!(" AddressSanitizer: {what}."));
        Verdict::from(Failure {
            step: step.map(|_| first.step),
            mismatches: alike.iter().filter_map(|failure| failure.mismatch.clone()).collect(),
            ranks: (0..self.endings.len()).map(|rank| self.state(rank, &failures)).collect(),
            output,
            ..Failure::new(
                first.symptom,
                site,
                format!("At {place}, rank {} {}{others}.{report}", first.rank, first.words),
            )
        })
    }

    fn failure(&self, rank: usize) -> Option<RankFailure> {
        let status = &self.statuses[rank];
        let inside = || {
            let script = protocol::decode(&self.plan.scripts[rank]).expect("we encoded it");
            let index = status.call.get().checked_sub(1);
            let call =
                index.and_then(|index| Some(script::calls(&script).get(index as usize)?.function));
            call.map_or(String::new(), |name| format!(" in {}", names::text(name)))
        };
        let here = |symptom, words| {
            Some(RankFailure {
                rank,
                step: status.step.get() as usize,
                symptom,
                words,
                mismatch: None,
            })
        };
        let signal = signal_hook::low_level::signal_name(status.signal.get() as i32);
        let is_recorded = self.statuses.iter().any(|status| status.death().is_some());
        let has_exited = match self.endings[rank] {
            Ending::Died { is_first: true } if !is_recorded => true,
            _ => status.death() == Some(Death::Exit),
        };
        match (&self.endings[rank], signal) {
            (_, Some(signal)) => {
                here(Symptom::Crash, format!("was killed by {signal}{}", inside()))
            }
            _ if has_exited => {
                here(Symptom::Crash, format!("was ended by the library{}", inside()))
            }
            (Ending::Running | Ending::Died { .. }, _) => {
                here(Symptom::Hang, format!("is stuck{}", inside()))
            }
            (Ending::Answered(answer), _) => self.describe(rank, answer.problem.as_ref()?),
        }
    }

    fn describe(&self, rank: usize, problem: &Problem) -> Option<RankFailure> {
        let step = problem.step as usize;
        let (symptom, mut words, mismatch) = match &problem.kind {
            ProblemKind::Unable(_) => return None,
            ProblemKind::HeapOverrun { block_bytes, offset } => (
                Symptom::Overwrite,
                format!("wrote at offset {offset} of a heap block of {block_bytes} bytes"),
                None,
            ),
            ProblemKind::LeftEarly { absent } => (
                Symptom::EarlyBarrier,
                format!("left the barrier before rank {absent} had entered"),
                None,
            ),
            ProblemKind::WrongNumber { function, legal, actual, .. } => {
                let (expected, actual) = (legal.iter().join(" or "), actual.to_string());
                let is_call =
                    function.contains(char::is_lowercase) && function != protocol::FILE_SIZE;
                let words = format!(
                    "got {actual} {} {function}, not {expected}",
                    if is_call { "from" } else { "as" }
                );
                let place = format!("rank {rank}, {function}");
                let mismatch = Mismatch { place, expected, actual, remark: String::new() };
                (Symptom::WrongResult, words, Some(mismatch))
            }
            ProblemKind::Error { function, message } => {
                let message = message.split_whitespace().take(40).join(" ");
                (Symptom::Error, format!("got an error from {function}: {message}"), None)
            }
            ProblemKind::Bytes { check, slot, difference } => {
                let transfer = self.plan.steps.get(step).and_then(Step::transfer);
                let buffer = match transfer {
                    Some(it) if it.buffers[0] == *slot => "send buffer",
                    Some(it) if it.buffers[1] != *slot && it.call.is_on_file() => "file",
                    Some(it) if it.buffers[1] != *slot => "window",
                    _ => "receive buffer",
                };
                let (symptom, words) = match check {
                    None => (
                        Symptom::Overwrite,
                        format!("had bytes outside the data of its {buffer} overwritten"),
                    ),
                    Some(Check::Unchanged) => {
                        (Symptom::Overwrite, format!("had its {buffer} changed"))
                    }
                    Some(_) if !buffer.ends_with("buffer") => {
                        (Symptom::WrongResult, format!("found wrong data in its {buffer}"))
                    }
                    Some(_) => (Symptom::WrongResult, "received wrong data".to_owned()),
                };
                (symptom, words, Some(mismatch(rank, buffer, difference)))
            }
        };
        if problem.round > 0 {
            words += &format!(" in round {}", problem.round + 1);
        }
        Some(RankFailure { rank, step, symptom, words, mismatch })
    }

    fn state(&self, rank: usize, failures: &[RankFailure]) -> RankState {
        match failures.iter().find(|failure| failure.rank == rank) {
            Some(failure) => {
                let step = Some(failure.step.min(self.plan.steps.len().saturating_sub(1)));
                RankState { rank, step, state: failure.words.clone() }
            }
            None => RankState { rank, step: None, state: "finished".to_owned() },
        }
    }
}

fn mismatch(rank: usize, buffer: &str, difference: &Difference) -> Mismatch {
    let hex = |bytes: &[u8]| bytes.iter().map(|byte| format!("{byte:02x}")).join(" ");
    Mismatch {
        place: format!("rank {rank}, {buffer}, bytes {:?}", difference.range),
        expected: hex(&difference.expected),
        actual: hex(&difference.actual),
        remark: String::new(),
    }
}
