//! A fake campaign. A case is a list of calls, each a letter with an amount, such as `r100`.

use std::cell::Cell;
use std::fmt;
use std::path::Path;
use std::rc::Rc;
use std::str::FromStr;
use std::time::{Duration, Instant};

use anyhow::Result;
use itertools::Itertools;
use layerfuzz_core::text::{self, ParseError};
use layerfuzz_core::*;
use layerfuzz_triage::{Budget, Invocation, KnownFile, Limit, Observer, Report, Session, Store};

#[derive(Clone, Debug, PartialEq)]
pub struct Calls(pub Vec<(char, u64)>);

pub fn calls(list: &str) -> Calls {
    format!("layerfuzz calls 1\n{list}").parse().unwrap()
}

impl fmt::Display for Calls {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = self.0.iter().map(|(name, amount)| format!("{name}{amount}")).join(" ");
        writeln!(f, "layerfuzz calls 1\n{list}")
    }
}

impl FromStr for Calls {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let words = text::body(text, "calls", 1)?.flat_map(|(_, line)| line.split_whitespace());
        Ok(Self(
            words.map(|word| (word.as_bytes()[0].into(), word[1..].parse().unwrap())).collect(),
        ))
    }
}

impl Case for Calls {
    const CAMPAIGN: CampaignKind = CampaignKind::Mpi;
    const EXTENSION: &'static str = "calls";
    const SHRINK_PASSES: usize = 2;

    fn size(&self) -> usize {
        self.0.len()
    }

    fn shrinks<'a>(&'a self, pass: usize, _: &'a Failure) -> Box<dyn Iterator<Item = Self> + 'a> {
        let halvings = |from: u64| (0..64).map(move |n| from >> n).take_while(|&half| half > 0);
        let length = self.0.len();
        let drops = halvings(length as u64).flat_map(move |width| {
            (0..length).step_by(width as usize).map(move |at| {
                Self([&self.0[..at], &self.0[(at + width as usize).min(length)..]].concat())
            })
        });
        let lowerings = (0..length).flat_map(move |at| {
            halvings(self.0[at].1).map(move |less| {
                let mut lower = self.clone();
                lower.0[at].1 -= less;
                lower
            })
        });
        if pass == 0 { Box::new(drops) } else { Box::new(lowerings) }
    }

    fn suspect_features(&self, failure: &Failure) -> Vec<Features> {
        Vec::from_iter(failure.step.and_then(|step| self.0.get(step)).map(features))
    }

    fn operations(&self) -> Vec<String> {
        self.0.iter().map(|call| call.0.to_string()).unique().collect()
    }

    fn after(&self, history: &[Self]) -> Option<Self> {
        Some(Self(history.iter().chain([self]).flat_map(|case| case.0.clone()).collect()))
    }

    fn timeline(&self) -> Vec<(String, Vec<usize>)> {
        self.0.iter().map(|(name, amount)| (format!("{name}{amount}"), vec![0, 1])).collect()
    }
}

fn features((name, amount): &(char, u64)) -> Features {
    Features { tags: [name.to_string()].into(), amounts: [("amount".to_owned(), *amount)].into() }
}

#[derive(Clone)]
pub struct Bug {
    pub call: char,
    pub amounts: std::ops::RangeInclusive<u64>,
    pub symptom: Symptom,
    pub layer: Layer,
    pub targets: Vec<TargetId>,
    /// Whether its targets share one faulty implementation.
    pub shared: bool,
    pub chance: f64,
    /// A call that the same processes must have made before.
    pub needs: Option<char>,
    /// It shows only while exploring, as noise from a loaded machine would.
    pub only_while_exploring: bool,
    pub default_settings: bool,
    /// How long a run that fails takes.
    pub delay: Duration,
    pub explanation: Explanation,
}

/// A deterministic crash on the first target.
pub fn bug(call: char, from: u64) -> Bug {
    Bug {
        call,
        amounts: from..=u64::MAX,
        symptom: Symptom::Crash,
        layer: Layer::Collective,
        targets: vec![0],
        shared: false,
        chance: 1.0,
        needs: None,
        only_while_exploring: false,
        delay: Duration::ZERO,
        default_settings: true,
        explanation: Explanation::default(),
    }
}

/// A bug with the given cause keys.
pub fn keyed(call: char, keys: &str) -> Bug {
    let cause_keys = keys.split_whitespace().map(String::from).collect();
    Bug { explanation: Explanation { cause_keys, ..Explanation::default() }, ..bug(call, 5) }
}

/// An explanation with every field, and markup in each text.
pub fn explained() -> Explanation {
    let place = |function: &str, file: Option<&str>| Location {
        function: function.into(),
        file: file.map(String::from),
        line: file.and(Some(42)),
        evidence: format!("runs only in the failing case {MARKUP}"),
    };
    let env = [("SINGLE_COPY".into(), "no thanks".into())].into();
    Explanation {
        locations: vec![place("pack_loop", Some("src/pack.c")), place(MARKUP, None)],
        locations_limit: Some(format!("Some symbols are missing {MARKUP}")),
        stack_traces: vec![StackTrace {
            title: format!("rank 1, at the crash {MARKUP}"),
            frames: vec!["memcpy".into(), MARKUP.into()],
        }],
        cause_keys: ["pack".into()].into(),
        needs: vec![Need { what: format!("plain ints {MARKUP}"), rarity: Rarity::Ordinary }],
        workarounds: vec![Workaround { env, flags: vec![MARKUP.into()] }],
        legality: Some(format!("Section 6.4 allows it {MARKUP}")),
        configuration: Some(format!("configured with --fast\n{MARKUP}")),
    }
}

pub const MARKUP: &str = "</pre><script>document.title='owned'</script> ``` <b>&amp; ]]> \u{1b}[1m";

pub struct Fake {
    pub bugs: Vec<Bug>,
    pub targets: Vec<Target>,
    pub batch_size: usize,
    pub reproducer_fails: bool,
    /// Every case passes if it is given time.
    pub is_only_slow: bool,
    pub fresh_runs: Rc<Cell<usize>>,
    pub investigations: Rc<Cell<usize>>,
    /// Interrupted at the first warm run that fails.
    pub interrupts: Option<Budget>,
    /// Every case that ran warm.
    pub log: Vec<String>,
    random: fastrand::Rng,
    histories: [Vec<Calls>; 2],
    /// Calls that the other version fails too, each with its least amount.
    shared_failures: Vec<(char, u64)>,
}

impl Fake {
    pub fn new(seed: u64, bugs: &[Bug]) -> Self {
        let target = |name: &str| Target { name: name.to_owned(), requested: false };
        Self {
            bugs: bugs.to_vec(),
            targets: vec![target("one-1.0"), target("two-2.0")],
            batch_size: 1,
            reproducer_fails: true,
            is_only_slow: false,
            fresh_runs: Rc::default(),
            investigations: Rc::default(),
            interrupts: None,
            log: Vec::new(),
            random: fastrand::Rng::with_seed(seed),
            histories: Default::default(),
            shared_failures: Vec::new(),
        }
    }

    fn bug_at(&self, target: TargetId, (name, amount): &(char, u64)) -> Option<&Bug> {
        let fits = |bug: &&Bug| bug.call == *name && bug.amounts.contains(amount);
        self.bugs.iter().filter(fits).find(|bug| bug.targets.contains(&target))
    }

    fn execute(&mut self, target: TargetId, case: &Calls, exploring: bool) -> Verdict {
        for (step, call) in case.0.iter().enumerate() {
            let Some(bug) = self.bug_at(target, call).cloned() else { continue };
            let earlier = self.histories[target].iter().flat_map(|case| &case.0);
            let mut earlier = earlier.chain(&case.0[..step]);
            let primed = bug.needs.is_none_or(|needed| earlier.any(|call| call.0 == needed));
            if primed && self.random.f64() < bug.chance && (exploring || !bug.only_while_exploring)
            {
                std::thread::sleep(bug.delay);
                self.histories[target].clear();
                let failure = Failure::new(bug.symptom, call.0, MARKUP);
                let ranks = vec![RankState { rank: 1, step: Some(step), state: "stuck".into() }];
                return Failure { step: Some(step), output: MARKUP.into(), ranks, ..failure }
                    .into();
            }
        }
        self.histories[target].push(case.clone());
        Verdict::Pass
    }
}

impl Campaign for Fake {
    type Case = Calls;

    fn targets(&self) -> &[Target] {
        &self.targets
    }

    fn left_out(&self) -> Vec<String> {
        Vec::new()
    }

    fn steer_around(&mut self, _: TargetId, case: &Calls, _: &Failure) -> bool {
        self.shared_failures.extend(&case.0);
        true
    }

    /// A `y` comes only in a case without a `z`, so that a bug that needs both needs history.
    fn explore(&mut self, round: &Round<'_>) -> Result<Exploration<Calls>> {
        let last = if self.random.u8(..8) == 0 { 'y' } else { 'z' };
        let mut call =
            || (self.random.choice(['a', 'b', 'c', last]).unwrap(), self.random.u64(..999));
        let generated = Vec::from_iter((0..12).map(|_| call()));
        let mut suspects = Vec::new();
        for target in 0..2 {
            let avoid = Vec::from_iter(round.avoid.iter().filter(|avoid| avoid.target == target));
            let safe = |call: &&(char, u64)| {
                !avoid.iter().any(|a| a.trigger.matches(&features(call)))
                    && !self.shared_failures.iter().any(|it| it.0 == call.0 && it.1 <= call.1)
            };
            let case = Calls(generated.iter().filter(safe).copied().collect());
            let history = self.histories[target].clone();
            if let Verdict::Fail(failure) = self.execute(target, &case, true) {
                suspects.push(Suspect { target, case, failure: *failure, history });
            }
        }
        let tallies = vec![Tally { cases: 1, calls: 12, ..Tally::default() }; 2];
        Ok(Exploration { generated: 1, tallies, suspects, interesting: Vec::new() })
    }

    fn run(&mut self, target: TargetId, case: &Calls, start: Start) -> Result<Verdict> {
        if start == Start::Patient && self.is_only_slow {
            return Ok(Verdict::Pass);
        }
        if start != Start::Warm {
            self.histories[target].clear();
            self.fresh_runs.update(|runs| runs + 1);
            return Ok(self.execute(target, case, false));
        }
        self.log.push(case.to_string());
        let verdict = self.execute(target, case, false);
        self.interrupts.iter().filter(|_| verdict.failure().is_some()).for_each(Budget::interrupt);
        Ok(verdict)
    }

    /// The second target stands for a second configuration.
    fn configuration(&self, target: TargetId) -> String {
        target.to_string()
    }

    fn fuzz_trigger(
        &mut self,
        target: TargetId,
        case: &Calls,
        fault: &KnownFault<'_>,
    ) -> Result<Option<(Calls, Failure)>> {
        let calls =
            case.0.last().into_iter().flat_map(|(name, _)| (0..999).map(|amount| (*name, amount)));
        let variants = calls
            .filter(|call| fault.trigger.matches(&features(call)))
            .map(|call| Calls(vec![call]));
        let mut failing = variants.filter_map(|it| {
            Some((it.clone(), self.execute(target, &it, false).failure()?.clone()))
        });
        Ok(failing.next())
    }

    fn batch_size(&self, _: TargetId) -> usize {
        self.batch_size
    }

    fn investigate(
        &mut self,
        target: TargetId,
        case: &Calls,
        failure: &Failure,
        _: usize,
        _: Instant,
    ) -> Result<Investigation> {
        self.investigations.update(|count| count + 1);
        let call = case.0[failure.step.unwrap()];
        let bug = self.bug_at(target, &call).unwrap();
        let (fails_on, passes_on) = (0..2).partition(|&id| self.bug_at(id, &call).is_some());
        let names = |ids: Vec<usize>| ids.iter().map(|&id| self.targets[id].name.clone()).collect();
        let implementation = if bug.shared { "kernel" } else { &self.targets[target].name };
        let level = |layer| StackLayer {
            layer,
            implementation: implementation.into(),
            component: "".into(),
        };
        Ok(Investigation {
            operations: Vec::new(),
            shared_case: None,
            explanation: bug.explanation.clone(),
            title: format!("{} fails from {} {MARKUP}", call.0, call.1),
            stack: [Layer::Collective, Layer::ReductionOp, Layer::Transport].map(level).into(),
            evidence: vec![Evidence {
                experiment: MARKUP.into(),
                outcome: Outcome::Fails,
                inference: Inference::Shows(bug.layer),
            }],
            trigger: Trigger(vec![
                Clause::tag(call.0),
                Clause::AtLeast("amount".into(), call.1),
                Clause::AtMost("amount".into(), (*bug.amounts.end()).min(999)),
            ]),
            fails_on: names(fails_on),
            passes_on: names(passes_on),
            default_settings: bug.default_settings,
            targets_agree_against_model: false,
        })
    }

    fn reproducer(
        &mut self,
        target: TargetId,
        case: &Calls,
        _: &Failure,
        _: Layer,
        _: &[String],
    ) -> Result<Reproducer> {
        let outcome = if self.reproducer_fails { Outcome::Fails } else { Outcome::Passes };
        Ok(Reproducer {
            output: None,
            file_name: "repro.c".into(),
            source: format!("/* {case} {MARKUP} */"),
            commands: vec!["cc repro.c".into()],
            ranks: Some(2),
            env: Default::default(),
            checked: vec![(self.targets[target].name.clone(), outcome)],
        })
    }

    fn coverage(&self) -> Vec<CoverageTable> {
        let rows = [("a".into(), [("small".into(), 1000)].into()), ("q".into(), [].into())].into();
        vec![CoverageTable { target: String::new(), title: "Calls".into(), rows }]
    }
}

pub struct Silent;

impl Observer for Silent {}

/// Opens `folder` with `known`, and lets `work` drive a session of the campaign.
pub fn session(
    fake: Fake,
    folder: &Path,
    known: &KnownFile,
    work: impl FnOnce(&mut Session),
) -> Report {
    let mut store = Store::open(folder).unwrap();
    store.report.accept(known);
    let budget = fake.interrupts.clone().unwrap_or_default();
    let (fuzzers, mut observer) = (vec![layerfuzz_triage::fuzzer(fake)], Silent);
    let mut session = Session::start(store, fuzzers, Invocation::default(), budget, &mut observer);
    work(&mut session);
    session.finish().unwrap()
}

pub fn run_known(fake: Fake, folder: &Path, known: &KnownFile) -> Report {
    session(fake, folder, known, |session| session.run(Limit::Cases(60)).unwrap())
}

pub fn run_in(fake: Fake, folder: &Path) -> Report {
    run_known(fake, folder, &KnownFile::default())
}

pub fn run(fake: Fake) -> Report {
    run_in(fake, tempfile::tempdir().unwrap().path())
}

/// The calls of each finding's minimal case, sorted.
pub fn minimal_cases(report: &Report) -> Vec<&str> {
    report.findings.iter().filter_map(|finding| finding.case_text.lines().nth(1)).sorted().collect()
}
