//! The judge: runs one input, and stops the fuzzer at a failure that is new and recurs.

use std::cell::LazyCell;
use std::path::Path;

use anyhow::Result;
use layerfuzz_core::{Case, Failure, Suspect, Symptom, Trigger, Verdict, digest};
use layerfuzz_triage::{Failing, KnownFile, Report};
use libfuzzer_sys::Corpus;

use crate::{Subject, Text, counters};

/// How many earlier cases are kept, for a failure that needs them.
const HISTORY: usize = 256;

pub struct Judge<S: Subject> {
    /// Taken before a panic, which aborts and so would leave scratch files behind.
    subject: Option<S>,
    /// Each target's name, and the known triggers that it is spared.
    targets: Vec<(String, Vec<Trigger>)>,
    known: Report,
    history: Vec<S::Case>,
}

impl<S: Subject> Judge<S> {
    pub fn new(setup: fn() -> Result<S>) -> Self {
        let mut known = Report::default();
        if let Some(path) = std::env::var_os("LAYERFUZZ_KNOWN") {
            known.accept(&KnownFile::read(Path::new(&path)).unwrap_or_else(give_up));
        }
        let subject = setup().unwrap_or_else(give_up);
        let with_triggers = |name: String| {
            let triggers = known.triggers(S::Case::CAMPAIGN, &name);
            (name, triggers)
        };
        let targets = subject.names().into_iter().map(with_triggers).collect();
        Self { subject: Some(subject), targets, known, history: Vec::new() }
    }

    pub fn subject(&self) -> Option<&S> {
        self.subject.as_ref()
    }

    pub fn run(&mut self, input: &Text<'_>) -> Corpus {
        let Ok(case) = input.0.parse::<S::Case>() else { return Corpus::Reject };
        let corpus = self.judge(&case).unwrap_or_else(give_up);
        if self.history.len() == HISTORY {
            self.history.drain(..HISTORY / 2);
        }
        self.history.push(case);
        corpus
    }

    fn judge(&mut self, case: &S::Case) -> Result<Corpus> {
        let Some(subject) = &mut self.subject else { return Ok(Corpus::Reject) };
        // A failure at no step in particular makes every place a suspect.
        let places = LazyCell::new(|| case.suspect_features(&Failure::new(Symptom::Crash, "", "")));
        let (mut corpus, mut marks) = (Corpus::Reject, case.coverage_keys());
        for (target, (name, triggers)) in self.targets.iter().enumerate() {
            if triggers.iter().any(|trigger| places.iter().any(|place| trigger.matches(place))) {
                continue;
            }
            let failure = match subject.run(target, case)? {
                (Verdict::Fail(it), _) if it.symptom == Symptom::Hang && !S::TELLS_HANGS => {
                    continue;
                }
                (Verdict::Fail(failure), _) => *failure,
                (Verdict::Inconclusive(_), _) => continue,
                (Verdict::Pass, edges) => {
                    corpus = Corpus::Keep;
                    marks.extend(edges);
                    continue;
                }
            };
            let history = std::mem::take(&mut self.history);
            match subject.confirm(&Suspect { target, case: case.clone(), failure, history })? {
                Some(failing) if self.known.recognise(name, &failing).is_some() => {}
                Some(failing) => {
                    self.subject = None;
                    stop(name, case, &failing)
                }
                None => {
                    eprintln!("{name} failed once and not again: {}", save("unreproduced", case)?)
                }
            }
            // Out of the corpus, it is not mutated into the same failure over and over.
            return Ok(Corpus::Reject);
        }
        counters::record(marks);
        Ok(corpus)
    }
}

fn stop<C: Case>(target: &str, input: &C, Failing { case, failure }: &Failing<C>) -> ! {
    if case.size() != input.size() {
        let path = save("history", case).unwrap_or_else(give_up);
        eprintln!("The input fails only after other cases. Together they are in {path}");
    }
    // The first keeps `tmin` on this bug, and the second keeps bugs apart in ClusterFuzz.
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

fn give_up<T>(error: anyhow::Error) -> T {
    eprintln!("error: {error:#}");
    std::process::exit(2)
}
