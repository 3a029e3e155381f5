//! The search policy: which targets run next, and on which programs.
//!
//! Groups of targets take turns by stride scheduling, so one seed gives one sequence of jobs for as
//! long as nothing fails. The clock only decides when a timed run that has named targets gives a turn
//! to the others.
//!
//! Each group goes through its rota. Its first programs about anything are a survey of all operations
//! and constructs.

use std::collections::HashSet;

use itertools::Itertools;
use layerfuzz_core::{Avoid, CoverageKey, CoverageTable, TargetId};

use super::enumeration::Enumeration;
use super::groups::{JobKind, TargetGroup, group_targets};
use super::job::{Job, JobResult, Programs, Work};
use crate::features::{self, FloatTrigger};
use crate::generate::Theme;
use crate::language::{Profile, Program};
use crate::run::FloatTarget;

/// The size of a smoke job, which reruns the first programs to give a target a quick verdict.
/// A tool that the user named starts with one, and any that has had no job ends with one.
const SMOKE_PROGRAMS: u64 = 4;
/// One job in this many ignores the known triggers, in case one hides another fault.
const RECHECK_PERIOD: u64 = 50;
/// A job takes one program from the stored corpus for this many new ones.
const NEW_FOR_EACH_STORED: usize = 4;
/// A group that has failed waits this many turns, since triage takes the time of several jobs.
const TURNS_AFTER_FAILURE: f64 = 2.0;
/// A job reports one failure, so a survey that fails is repeated, up to this many in all.
const MAX_SURVEYS: u64 = 4;
/// Targets that were not named get a job only while they have had less of the time than this. One
/// job or triage more still leaves the named ones 80%.
const SHARE_OF_UNNAMED: f64 = 0.08;
const UNNAMED_JOB_DIVISOR: u64 = 4;
/// A program about one loop or one call is this many times quicker than one about anything.
const THEMED_FOR_EACH_PROGRAM: u64 = 3;

/// With `--only`, a program takes this many times longer to generate, since most drafts are dropped.
const SLOWDOWN_WITH_ONLY: u64 = 10;

/// What `--only` and `--skip` name.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Selection {
    pub only: Profile,
    pub skip: Profile,
}

/// What the targets that were named, and the others, have used.
#[derive(Default)]
struct Usage {
    named: f64,
    unnamed: f64,
}

impl Usage {
    fn add(&mut self, is_named: bool, amount: f64) {
        *(if is_named { &mut self.named } else { &mut self.unnamed }) += amount;
    }

    /// Whether the others stay within their share if they use `next` more.
    fn has_room_for(&self, next: f64) -> bool {
        self.unnamed + next <= SHARE_OF_UNNAMED * (self.named + self.unnamed + next)
    }
}

pub struct Scheduler {
    seed: u64,
    selection: Selection,
    groups: Vec<ScheduledGroup>,
    jobs: Usage,
    seconds: Usage,
    running_unnamed: usize,
    next_number: u64,
    /// What the programs in the corpus reach.
    covered: HashSet<CoverageKey>,
    /// The stored programs that have not been run yet.
    stored: Vec<Program>,
}

struct ScheduledGroup {
    group: TargetGroup,
    /// The group with the lowest goes next, and each of its jobs adds a stride.
    due: f64,
    jobs: u64,
    surveys: u64,
    /// The count of `turns` from which the next survey is due, if one is.
    next_survey: Option<u64>,
    /// How many jobs it has had, other than smoke jobs.
    turns: usize,
    enumeration: Enumeration,
}

impl ScheduledGroup {
    fn new(group: TargetGroup, enumeration: Enumeration) -> Self {
        // Multiples of the golden ratio spread the first turns evenly over the tools.
        // Pairs of compilers go early too, since their jobs are short and their faults common.
        let is_pair = group.rota == [JobKind::Programs(Theme::Calls)];
        let offset = if group.starts_with_smoke() || group.requested && is_pair {
            0.0
        } else {
            (group.targets[0] as f64 * 0.618).fract()
        };
        let first_general =
            group.rota.iter().position(|it| *it == JobKind::Programs(Theme::Anything));
        let next_survey = first_general.map(|turn| turn as u64);
        Self {
            due: offset / group.weight,
            group,
            jobs: 0,
            surveys: 0,
            next_survey,
            turns: 0,
            enumeration,
        }
    }

    fn wait(&mut self, turns: f64) {
        self.due += turns / self.group.weight;
    }

    fn triggers_to_avoid(&self, known: &[Avoid]) -> Vec<FloatTrigger> {
        if self.jobs.is_multiple_of(RECHECK_PERIOD) {
            return Vec::new();
        }
        let own = known.iter().filter(|it| self.group.targets.contains(&it.target));
        own.filter_map(|it| FloatTrigger::from_text(&it.trigger)).unique().collect()
    }
}

impl Scheduler {
    pub fn new(seed: u64, targets: &[FloatTarget], selection: Selection) -> Self {
        let groups = group_targets(targets, selection.skip).into_iter().map(|group| {
            let enumeration = Enumeration::new(&targets[group.targets[0]].name, seed);
            ScheduledGroup::new(group, enumeration)
        });
        let (jobs, seconds, running_unnamed, next_number, covered, stored) = Default::default();
        Self {
            seed,
            selection,
            groups: groups.collect(),
            jobs,
            seconds,
            running_unnamed,
            next_number,
            covered,
            stored,
        }
    }

    /// Takes up the corpus and the enumeration of earlier runs.
    pub fn resume(&mut self, corpus: Vec<Program>, coverage: &[CoverageTable]) {
        self.covered.extend(corpus.iter().flat_map(features::coverage_keys));
        self.stored = corpus;
        self.groups.iter_mut().for_each(|it| it.enumeration.resume(coverage));
    }

    /// How far the enumeration has come. A run with a selection passes over much, and so adds nothing.
    pub fn coverage(&self) -> impl Iterator<Item = CoverageTable> {
        let groups = self.groups.iter().filter(|_| self.selection == Selection::default());
        groups.filter_map(|it| it.enumeration.coverage())
    }

    /// Counts time that went to a target outside its jobs, as in triage.
    pub fn charge(&mut self, target: TargetId, seconds: f64) {
        let is_named =
            self.groups.iter().any(|it| it.group.requested && it.group.targets.contains(&target));
        self.seconds.add(is_named, seconds);
    }

    /// The group whose turn it is. With no programs allowed, it is one that has had no job.
    fn next_group(&self, allowed: u64) -> Option<usize> {
        let is_timed = allowed > u32::MAX.into();
        let has_room = match is_timed {
            true => self.running_unnamed == 0 && self.seconds.has_room_for(0.5),
            false => self.jobs.has_room_for(1.0),
        };
        let groups = self.groups.iter().enumerate();
        let ready = groups.filter(|(_, it)| allowed > 0 || self.next_number > 0 && it.jobs == 0);
        let waits = |it: &ScheduledGroup| it.group.requested == has_room;
        ready
            .min_by(|(_, a), (_, b)| waits(a).cmp(&waits(b)).then(a.due.total_cmp(&b.due)))
            .map(|it| it.0)
    }

    /// The next job, with at most `allowed` new programs. With none allowed, it gives a smoke job
    /// for each group that has had no job, and then `None`.
    pub fn next_job(&mut self, allowed: u64, known: &[Avoid]) -> Option<Job> {
        let (next, index, only) =
            (self.next_number, self.next_group(allowed)?, self.selection.only);
        let chosen = &mut self.groups[index];
        let TargetGroup { batch, survey_size, sweep_size, profile, rota, requested, .. } =
            chosen.group;
        // A job of another tool must not be long enough to take the named ones' share.
        let divisor = if requested || self.jobs.named == 0.0 { 1 } else { UNNAMED_JOB_DIVISOR };
        let (batch, sweep_size) = (batch.div_ceil(divisor), sweep_size / divisor);
        let is_smoke = chosen.jobs == 0 && (chosen.group.starts_with_smoke() || allowed == 0);
        let is_survey_due = chosen.next_survey.is_some_and(|from| chosen.turns as u64 >= from);
        let has_survey =
            is_survey_due && only == Profile::NONE && !is_smoke && allowed >= survey_size;
        let kind = if is_smoke || has_survey {
            JobKind::Programs(Theme::Anything)
        } else {
            rota[chosen.turns % rota.len()]
        };
        chosen.turns += usize::from(!is_smoke);
        let formulas = match kind {
            JobKind::Sweep => {
                chosen.enumeration.next(allowed.min(sweep_size) as usize, profile, only)
            }
            JobKind::Programs(_) => Vec::new(),
        };
        let theme = if let JobKind::Programs(theme) = kind { theme } else { Theme::Anything };
        let numbers = if is_smoke {
            0..next.saturating_add(allowed).min(SMOKE_PROGRAMS).min(batch)
        } else if has_survey {
            (chosen.surveys, chosen.next_survey) = (chosen.surveys + 1, None);
            next..next + allowed.min(batch.max(survey_size))
        } else if !formulas.is_empty() {
            next..next + formulas.len() as u64
        } else {
            let count = match theme {
                Theme::Anything if only == Profile::NONE => batch,
                Theme::Anything => batch.div_ceil(SLOWDOWN_WITH_ONLY),
                Theme::Loops | Theme::Calls => batch * THEMED_FOR_EACH_PROGRAM,
            };
            next..next + allowed.min(count)
        };
        chosen.jobs += 1;
        // A smoke job only moves its group behind the others that have yet to have theirs.
        chosen.wait(if is_smoke { 0.01 } else { 1.0 });
        let new_programs = numbers.end.saturating_sub(next);
        self.next_number += new_programs;
        self.jobs.add(requested, 1.0);
        self.running_unnamed += usize::from(!requested);
        let work = if formulas.is_empty() {
            let is_general = theme == Theme::Anything;
            let stored = if is_general { new_programs as usize / NEW_FOR_EACH_STORED } else { 0 };
            let stored = self.stored.drain(..stored.min(self.stored.len())).collect();
            let size = if is_general { chosen.group.program_size } else { 1 };
            Work::Programs(Programs { theme, has_survey, size, stored })
        } else {
            Work::Sweep(formulas)
        };
        Some(Job {
            group: index,
            targets: chosen.group.targets.clone(),
            seed: self.seed,
            numbers,
            new_programs,
            work,
            profile,
            only,
            avoid: chosen.triggers_to_avoid(known),
        })
    }

    /// Learns from a finished job. Gives its sample, if that should join the corpus.
    pub fn record(&mut self, job: &Job, result: &JobResult) -> Option<Program> {
        let group = &mut self.groups[job.group];
        self.running_unnamed -= usize::from(!group.group.requested);
        self.seconds
            .add(group.group.requested, result.tallies.iter().map(|(_, it)| it.seconds).sum());
        // A sweep hands all its failures to triage at once, and the next one has other functions.
        if !result.suspects.is_empty() && matches!(job.work, Work::Programs(_)) {
            // The backends of an outside compiler are what the run is for, faulty ones included.
            if !group.group.is_outside {
                group.wait(TURNS_AFTER_FAILURE);
            }
            if job.has_survey() && group.surveys < MAX_SURVEYS {
                // One random job comes first, so that a failing survey cannot hold the group up.
                group.next_survey = Some(group.turns as u64 + 1);
            }
        }
        let (program, keys) = result.sample.as_ref()?;
        let before = self.covered.len();
        self.covered.extend(keys);
        (self.covered.len() > before).then(|| program.clone())
    }
}

#[cfg(test)]
mod tests {
    use layerfuzz_core::{Clause, Failure, Suspect, Symptom, Trigger};

    use super::*;
    use crate::run::Testbed;

    fn jobs(scheduler: &mut Scheduler, count: usize, known: &[Avoid]) -> Vec<Job> {
        (0..count).map(|_| scheduler.next_job(u32::MAX.into(), known).unwrap()).collect()
    }

    fn failed() -> JobResult {
        let (case, failure) = (Program::default(), Failure::new(Symptom::Crash, "", ""));
        let suspects = vec![Suspect { target: 0, case, failure, history: Vec::new() }];
        JobResult { suspects, ..JobResult::default() }
    }

    #[test]
    fn every_target_soon_has_a_job_and_no_two_jobs_share_a_program() {
        let targets = Testbed::fixture(&[]).targets;
        let jobs = jobs(&mut Scheduler::new(1, &targets, Selection::default()), 150, &[]);
        assert_eq!(jobs.iter().flat_map(|job| &job.targets).unique().count(), targets.len());
        assert!(jobs.iter().tuple_windows().all(|(a, b)| a.numbers.end == b.numbers.start));
    }

    #[test]
    fn once_the_programs_run_out_each_waiting_target_reruns_the_first() {
        let targets = Testbed::fixture(&[]).targets;
        let mut scheduler = Scheduler::new(1, &targets, Selection::default());
        let mut reached = scheduler.next_job(2, &[]).unwrap().targets;
        while let Some(job) = scheduler.next_job(0, &[]) {
            assert_eq!((job.numbers, job.new_programs), (0..2, 0));
            reached.extend(job.targets);
        }
        assert!(reached.into_iter().sorted().eq(0..targets.len()));
    }

    #[test]
    fn named_targets_go_first_and_get_most_jobs() {
        let targets = Testbed::fixture(&[]).with_outside_compiler().targets;
        let jobs = jobs(&mut Scheduler::new(1, &targets, Selection::default()), 1000, &[]);
        let is_named = |job: &&Job| targets[job.targets[0]].requested;
        assert_eq!(jobs[..4].iter().filter(is_named).count(), 4);
        assert!(jobs.iter().filter(is_named).count() > 900);
    }

    #[test]
    fn a_trigger_is_avoided_on_its_own_target_except_in_a_recheck() {
        let testbed = Testbed::fixture(&[]);
        let target = testbed.target_named("gcc -O2");
        let known = [Avoid { target, trigger: Trigger(vec![Clause::tag("op=div")]) }];
        let jobs =
            jobs(&mut Scheduler::new(1, &testbed.targets, Selection::default()), 3000, &known);
        let (own, others): (Vec<_>, Vec<_>) = jobs.iter().partition(|job| job.targets == [target]);
        assert!(others.iter().all(|job| job.avoid.is_empty()));
        assert_eq!(Vec::from_iter(own[..100].iter().positions(|it| it.avoid.is_empty())), [49, 99]);
    }

    #[test]
    fn a_group_starts_with_a_survey_and_repeats_it_a_few_times_while_it_fails() {
        let testbed = Testbed::fixture(&[]);
        let surveys = |result: JobResult| {
            let mut scheduler = Scheduler::new(1, &testbed.targets[..1], Selection::default());
            let has_survey = |_: &usize| {
                let job = jobs(&mut scheduler, 1, &[]).remove(0);
                scheduler.record(&job, &result);
                job.has_survey()
            };
            Vec::from_iter((0..20).filter(has_survey))
        };
        assert_eq!(surveys(JobResult::default()), [0]);
        assert_eq!(surveys(failed()), [0, 2, 4, 6]);
        assert!(
            !Scheduler::new(1, &testbed.targets, Selection::default())
                .next_job(10, &[])
                .unwrap()
                .has_survey()
        );
    }

    #[test]
    fn a_group_that_fails_gets_fewer_jobs() {
        let testbed = Testbed::fixture(&[]);
        let [failing, healthy] =
            ["cranelift boxed", "wasmi boxed"].map(|name| testbed.target_named(name));
        let (mut scheduler, mut ran) =
            (Scheduler::new(1, &testbed.targets, Selection::default()), Vec::new());
        for _ in 0..1000 {
            let job = jobs(&mut scheduler, 1, &[]).remove(0);
            scheduler.record(
                &job,
                &if job.targets.contains(&failing) { failed() } else { JobResult::default() },
            );
            ran.extend(job.targets);
        }
        let counts = ran.into_iter().counts();
        assert!(2 * counts[&failing] < counts[&healthy], "{counts:?}");
    }

    #[test]
    fn only_a_sample_that_reaches_something_new_joins_the_corpus() {
        let mut scheduler = Scheduler::new(1, &Testbed::fixture(&[]).targets, Selection::default());
        let job = jobs(&mut scheduler, 1, &[]).remove(0);
        let joins = [vec![1, 2], vec![2], vec![2, 3]].map(|keys| {
            let sample = Some((Program::default(), keys));
            scheduler.record(&job, &JobResult { sample, ..JobResult::default() }).is_some()
        });
        assert_eq!(joins, [true, false, true]);
    }
}
