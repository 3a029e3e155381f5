//! Mutation and crossover that turn valid cases into valid cases.
//!
//! A mutant is a new case, a shrink step, two cases run in a row, the executor's own variation, or
//! a splice: a line, a bracketed phrase or a word copied from another case. A splice is kept only
//! if the result parses and is valid.

use std::ops::Range;

use fastrand::Rng;
use layerfuzz_core::{Case, Entropy, Failure, Symptom};

use crate::executor::Executor;

const TRIES: usize = 200;
/// The random bytes behind one case. Fewer give a shorter one.
const MAX_ENTROPY: usize = 2048;
/// A shrink step is picked among the first this many of a pass.
const SHRINKS_SEEN: usize = 48;

/// Replaces the case in `data[..size]` by a mutant of at most `most` bytes, and gives its size.
pub fn mutate<E: Executor>(
    executor: Option<&E>,
    data: &mut [u8],
    size: usize,
    most: usize,
    seed: u32,
) -> usize {
    let random = &mut Rng::with_seed(seed.into());
    let parent = parse::<E::Case>(&data[..size]);
    let generate = generate::<E>;
    let mut donor = None;
    // `most < size` means that `tmin` wants a smaller case. Otherwise new cases are favoured,
    // because half of libFuzzer's calls are crossovers, which add nothing new.
    let choice = if most < size { 0 } else { random.u8(..10) };
    let mut mutant = || match (&parent, choice) {
        (Some(parent), 0) => shrink(parent, random),
        (Some(parent), 1) => splice(parent, parent, random),
        (Some(parent), 2) => parent.after(&[generate(random)?]).or_else(|| generate(random)),
        (Some(parent), 3..7) => {
            let mut entropy = Entropy::new(random.u64(..));
            executor.and_then(|it| it.vary(parent, &mut entropy.draw(MAX_ENTROPY))).or_else(|| {
                splice(parent, donor.get_or_insert_with(|| generate(random)).as_ref()?, random)
            })
        }
        _ => generate(random),
    };
    write(&mut mutant, &mut data[..most]).unwrap_or(size.min(most))
}

pub fn cross_over<C: Case>(one: &[u8], other: &[u8], out: &mut [u8], seed: u32) -> usize {
    let random = &mut Rng::with_seed(seed.into());
    let Some((one, other)) = parse::<C>(one).zip(parse::<C>(other)) else { return 0 };
    let mut child = || match random.u8(..8) {
        0 => one.after(std::slice::from_ref(&other)),
        _ => splice(&one, &other, random),
    };
    write(&mut child, out).unwrap_or(0)
}

fn parse<C: Case>(bytes: &[u8]) -> Option<C> {
    str::from_utf8(bytes).ok()?.parse().ok()
}

/// Writes the first case that fits.
fn write<C: Case>(next: &mut dyn FnMut() -> Option<C>, out: &mut [u8]) -> Option<usize> {
    let mut texts = (0..TRIES).filter_map(|_| Some(next()?.to_string()));
    let text = texts.find(|text| text.len() <= out.len())?;
    out[..text.len()].copy_from_slice(text.as_bytes());
    Some(text.len())
}

fn generate<E: Executor>(random: &mut Rng) -> Option<E::Case> {
    let length = MAX_ENTROPY >> random.u8(..5);
    E::generate(&mut Entropy::new(random.u64(..)).draw(length))
}

fn shrink<C: Case>(case: &C, random: &mut Rng) -> Option<C> {
    let failure = Failure::new(Symptom::WrongResult, "", "");
    let shrinks = case.shrinks(random.usize(..C::SHRINK_PASSES), &failure);
    shrinks.take(random.usize(1..=SHRINKS_SEEN)).last()
}

fn splice<C: Case>(case: &C, donor: &C, random: &mut Rng) -> Option<C> {
    let (mut text, donor) = (case.to_string(), donor.to_string());
    let spans = [lines, phrases, words, words][random.usize(..4)];
    let mut place = random.choice(spans(&text))?;
    // Spans that follow the same two characters most likely have the same syntactic role.
    let lead = |text: &str, span: &Range<usize>| {
        text.as_bytes()[span.start.saturating_sub(2)..span.start].to_vec()
    };
    let mut candidates = spans(&donor);
    if random.bool() {
        candidates.retain(|replacement| lead(&donor, replacement) == lead(&text, &place));
    }
    let replacement = &donor[random.choice(candidates)?];
    if replacement.ends_with('\n') && random.bool() {
        place.end = place.start;
    }
    if text[place.clone()] == *replacement {
        return None;
    }
    text.replace_range(place, replacement);
    text.parse().ok()
}

fn lines(text: &str) -> Vec<Range<usize>> {
    let ends = Vec::from_iter(text.match_indices('\n').map(|(at, _)| at + 1));
    ends.windows(2).map(|pair| pair[0]..pair[1]).collect()
}

fn phrases(text: &str) -> Vec<Range<usize>> {
    let (mut open, mut phrases) = (Vec::new(), Vec::new());
    for (at, character) in text.char_indices() {
        match character {
            '(' | '[' | '{' => open.push(at),
            ')' | ']' | '}' => phrases.extend(open.pop().map(|start| start..at + 1)),
            _ => {}
        }
    }
    phrases
}

fn words(text: &str) -> Vec<Range<usize>> {
    let mut start = 0;
    let gaps = text.match_indices(|character| " \n()[]{},=".contains(character));
    let spans = gaps.map(|(at, _)| std::mem::replace(&mut start, at + 1)..at);
    spans.filter(|span| !span.is_empty()).collect()
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    /// Walks from an empty input, as a fuzzer with no corpus does.
    fn mutants_are_valid_and_varied<E: Executor<Case = C>, C: Case>() {
        let (mut data, mut size) = ([0; 4096], 0);
        let mut seen = HashSet::new();
        for seed in 0..200 {
            let parent = data[..size].to_vec();
            size = mutate::<E>(None, &mut data, size, 4096, seed);
            assert!(parse::<C>(&data[..size]).is_some(), "seed {seed}");
            seen.insert(data[..size].to_vec());

            let mut child = [0; 4096];
            let length = cross_over::<C>(&data[..size], &parent, &mut child, seed);
            assert!(length == 0 || parse::<C>(&child[..length]).is_some(), "seed {seed}");
        }
        assert!(seen.len() > 120, "{} distinct mutants", seen.len());
    }

    #[test]
    fn plans_mutate() {
        mutants_are_valid_and_varied::<layerfuzz_mpi::MpiCampaign, _>();
        mutants_are_valid_and_varied::<layerfuzz_mpi::LocalMpi, _>();
    }

    #[test]
    fn programs_mutate() {
        mutants_are_valid_and_varied::<layerfuzz_float::FloatCampaign, _>();
    }
}
