//! Runs one input, and stops the fuzzer at a failure that is new and recurs.

use std::cell::LazyCell;
use std::path::Path;

use anyhow::Result;
use layerfuzz_core::{Case, Failure, Suspect, Symptom, Trigger, Verdict, digest};
use layerfuzz_triage::{Failing, KnownFile, Report};
use libfuzzer_sys::Corpus;

use crate::counters;
use crate::executor::Executor;
use crate::input::Text;

/// How many earlier cases are kept, for a failure that needs them.
const HISTORY: usize = 256;

pub struct Harness<E: Executor> {
    /// Dropped before the panic that reports a failure. A panic aborts, which would leave scratch
    /// files behind.
    executor: Option<E>,
    /// Each target's name, and the known triggers whose cases are not run on it.
    targets: Vec<(String, Vec<Trigger>)>,
    known: Report,
    history: Vec<E::Case>,
}

impl<E: Executor> Harness<E> {
    pub fn new(setup: fn() -> Result<E>) -> Self {
        let mut known = Report::default();
        if let Some(path) = std::env::var_os("LAYERFUZZ_KNOWN") {
            known.accept(&KnownFile::read(Path::new(&path)).unwrap_or_else(exit_with_error));
        }
        let executor = setup().unwrap_or_else(exit_with_error);
        let with_triggers = |name: String| {
            let triggers = known.triggers(E::Case::CAMPAIGN, &name);
            (name, triggers)
        };
        let targets = executor.names().into_iter().map(with_triggers).collect();
        Self { executor: Some(executor), targets, known, history: Vec::new() }
    }

    pub fn executor(&self) -> Option<&E> {
        self.executor.as_ref()
    }

    pub fn run(&mut self, input: &Text<'_>) -> Corpus {
        let Ok(case) = input.0.parse::<E::Case>() else { return Corpus::Reject };
        let corpus = self.check(&case).unwrap_or_else(exit_with_error);
        if self.history.len() == HISTORY {
            self.history.drain(..HISTORY / 2);
        }
        self.history.push(case);
        corpus
    }

    fn check(&mut self, case: &E::Case) -> Result<Corpus> {
        let Some(executor) = &mut self.executor else { return Ok(Corpus::Reject) };
        // A failure with no step selects the features of the whole case.
        let places = LazyCell::new(|| case.suspect_features(&Failure::new(Symptom::Crash, "", "")));
        let (mut corpus, mut coverage) = (Corpus::Reject, case.coverage_keys());
        for (target, (name, triggers)) in self.targets.iter().enumerate() {
            if triggers.iter().any(|trigger| places.iter().any(|place| trigger.matches(place))) {
                continue;
            }
            let failure = match executor.run(target, case)? {
                (Verdict::Fail(it), _) if it.symptom == Symptom::Hang && !E::REPORTS_HANGS => {
                    continue;
                }
                (Verdict::Fail(failure), _) => *failure,
                (Verdict::Inconclusive(_), _) => continue,
                (Verdict::Pass, edges) => {
                    corpus = Corpus::Keep;
                    coverage.extend(edges);
                    continue;
                }
            };
            let history = std::mem::take(&mut self.history);
            match executor.confirm(&Suspect { target, case: case.clone(), failure, history })? {
                Some(failing) if self.known.recognise(name, &failing).is_some() => {}
                Some(failing) => {
                    self.executor = None;
                    stop(name, case, &failing)
                }
                None => {
                    eprintln!("{name} failed once and not again: {}", save("unreproduced", case)?)
                }
            }
            // Rejected, so that its mutants do not hit the same failure again and again.
            return Ok(Corpus::Reject);
        }
        counters::record(coverage);
        Ok(corpus)
    }
}

fn stop<C: Case>(target: &str, input: &C, Failing { case, failure }: &Failing<C>) -> ! {
    if case.size() != input.size() {
        let path = save("history", case).unwrap_or_else(exit_with_error);
        eprintln!("The input fails only after other cases. Together they are in {path}");
    }
    // DEDUP_TOKEN keeps `cargo fuzz tmin` on this bug. FuzzerHash keeps bugs apart in ClusterFuzz.
    let signature = digest(format!("{target}\n{}\n{}", failure.symptom, case.bucket(failure)));
    eprintln!("{input}\nDEDUP_TOKEN: {signature}\nASSERTION FAILED: FuzzerHash={signature}");
    panic!("{} on {target}: {}", failure.symptom, failure.summary);
}

/// Writes a case among libFuzzer's artifacts, and gives its path.
fn save(kind: &str, case: &impl Case) -> Result<String> {
    let prefix =
        std::env::args().find_map(|it| Some(it.strip_prefix("-artifact_prefix=")?.to_owned()));
    let text = case.to_string();
    let path = format!("{}{kind}-{}", prefix.unwrap_or_default(), digest(&text));
    std::fs::write(&path, text)?;
    Ok(path)
}

fn exit_with_error<T>(error: anyhow::Error) -> T {
    eprintln!("error: {error:#}");
    std::process::exit(2)
}
