//! Names the library code that a step likely runs, so that failures in it can be counted together.

use std::collections::BTreeSet;

use itertools::chain;

use super::{Step, input_kind};
use crate::model::Settings;
use crate::model::features::Tag;
use crate::model::settings::{self, Collective, IO, OSC};

pub fn facets(step: &Step, tags: &BTreeSet<Tag>, settings: &Settings) -> Vec<String> {
    // Dozens of functions share the code that moves data to a window or a file.
    let access = step.transfer().filter(|it| it.call.has_target());
    let access = access.and_then(|it| Some(input_kind::handler_parts(input_kind::of(tags)?, it)));
    let code = access.unwrap_or_else(|| Vec::from_iter(step.function()));
    let own = step.transfer().map(Collective::of);
    let is_own =
        |(name, _): &(&String, _)| own.is_some() && settings::selects_algorithm_of(name) == own;
    let algorithms = settings.iter().filter(is_own).map(|(_, value)| value.clone());
    let on_target = step.transfer().is_none_or(|it| it.call.has_target());
    let components = [OSC, IO].into_iter().filter_map(|it| settings.get(it)).filter(|_| on_target);
    chain!(code, algorithms, components.cloned()).collect()
}
