//! The float campaign through its public interface, on real compilers and engines.

mod dialects;
mod language;
mod mere;
mod outside;
mod targets;
mod wide;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use layerfuzz_core::{Campaign, Exploration, Round, Start, TargetId, Verdict, text};
use layerfuzz_float::{FloatCampaign, Program};

fn program(body: &str) -> Program {
    format!("layerfuzz program 1\n{body}").parse().unwrap_or_else(|error| panic!("{body}: {error}"))
}

fn corpus() -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../../corpora/float")
}

fn stored(name: &str) -> Program {
    text::read(&corpus().join(name).with_extension("program")).unwrap().parse().unwrap()
}

/// The first target whose name has all of `words`.
fn target(campaign: &FloatCampaign, words: &str) -> TargetId {
    let fits = |name: &str| words.split(' ').all(|word| name.contains(word));
    let found = campaign.targets().iter().position(|target| fits(&target.name));
    found.unwrap_or_else(|| panic!("no target `{words}`: {:?}", campaign.left_out()))
}

fn run(campaign: &mut FloatCampaign, words: &str, case: &Program) -> Verdict {
    campaign.run(target(campaign, words), case, Start::Fresh).unwrap()
}

fn far_off() -> Instant {
    Instant::now() + Duration::from_secs(600)
}

fn explore(campaign: &mut FloatCampaign, cases: u64) -> Exploration<Program> {
    campaign.explore(&Round { deadline: far_off(), cases, avoid: &[] }).unwrap()
}
