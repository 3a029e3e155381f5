//! The judge: runs one input, and stops the fuzzer at a failure that is new and recurs.

use std::path::Path;

use anyhow::Result;
use layerfuzz_core::{Campaign, Case, Start, Suspect, TargetId, Verdict, digest};
use layerfuzz_triage::{Budget, Failing, KnownFile, Report, confirm};
use libfuzzer_sys::Corpus;

use crate::{Text, counters};

/// How many earlier cases are kept, for a failure that needs them.
const HISTORY: usize = 256;

pub struct Judge<K: Campaign> {
    /// Taken before a panic, which aborts and so would leave scratch files behind.
    campaign: Option<K>,
    known: Report,
    history: Vec<K::Case>,
}

impl<K: Campaign> Judge<K> {
    pub fn new(setup: fn() -> Result<K>) -> Self {
        let mut known = Report::default();
        if let Some(path) = std::env::var_os("LAYERFUZZ_KNOWN") {
            known.accept(&KnownFile::read(Path::new(&path)).unwrap_or_else(give_up));
        }
        Self { campaign: Some(setup().unwrap_or_else(give_up)), known, history: Vec::new() }
    }

    pub fn run(&mut self, input: &Text<'_>) -> Corpus {
        let Ok(case) = input.0.parse::<K::Case>() else { return Corpus::Reject };
        let corpus = self.judge(&case).unwrap_or_else(give_up);
        if self.history.len() == HISTORY {
            self.history.drain(..HISTORY / 2);
        }
        self.history.push(case);
        corpus
    }

    fn judge(&mut self, case: &K::Case) -> Result<Corpus> {
        let Some(campaign) = &mut self.campaign else { return Ok(Corpus::Reject) };
        let mut corpus = Corpus::Reject;
        for target in 0..campaign.targets().len() {
            let failure = match campaign.run(target, case, Start::Warm)? {
                Verdict::Fail(failure) => *failure,
                Verdict::Inconclusive(_) => continue,
                Verdict::Pass => {
                    corpus = Corpus::Keep;
                    continue;
                }
            };
            let name = campaign.targets()[target].name.clone();
            let history = std::mem::take(&mut self.history);
            let suspect = Suspect { target, case: case.clone(), failure, history };
            if self.known.recognise(&name, &(&suspect).into()).is_none() {
                match confirm(campaign, &suspect, &Budget::default())? {
                    Some(it) if self.known.recognise(&name, &it.failing).is_some() => {}
                    Some(it) => self.stop(target, case, &it.failing),
                    None => {
                        let path = save("unreproduced", case)?;
                        eprintln!("{name} failed once and not again: {path}");
                    }
                }
            }
            // Out of the corpus, it is not mutated into the same failure over and over.
            return Ok(Corpus::Reject);
        }
        counters::record(case);
        Ok(corpus)
    }

    fn stop(&mut self, target: TargetId, input: &K::Case, it: &Failing<K::Case>) -> ! {
        let name = self.campaign.take().map(|campaign| campaign.targets()[target].name.clone());
        let name = name.unwrap_or_default();
        let Failing { case, failure } = it;
        if case.size() != input.size() {
            let path = save("history", case).unwrap_or_else(give_up);
            eprintln!("The input fails only after other cases. Together they are in {path}");
        }
        // The first keeps `tmin` on this bug, and the second keeps bugs apart in ClusterFuzz.
        let signature = digest(format!("{name}\n{}\n{}", failure.symptom, failure.site));
        eprintln!("{input}\nDEDUP_TOKEN: {signature}\nASSERTION FAILED: FuzzerHash={signature}");
        panic!("{} on {name}: {}", failure.symptom, failure.summary);
    }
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
