//! What a step counts as having reached, on a library that is not instrumented.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, Hash};

use layerfuzz_core::CoverageKey;
use rustc_hash::FxBuildHasher;

use super::Step;
use crate::model::features::{Amount, Features, Tag};
use crate::model::settings::{self, Collective, IO, OSC, TRANSPORT};
use crate::model::{Resolved, Settings, Transfer};

/// The largest message in each class.
const SIZE_CLASSES: [(u64, &str); 6] = [
    (0, "0: empty"),
    (64, "1: to 64 B"),
    (4 << 10, "2: to 4 KiB"),
    (128 << 10, "3: to 128 KiB"),
    (2 << 20, "4: to 2 MiB"),
    (u64::MAX, "5: larger"),
];

pub fn size_class(bytes: u64) -> &'static str {
    SIZE_CLASSES.iter().find(|class| bytes <= class.0).map_or("", |class| class.1)
}

/// A quick hash. These keys are made for every step, and never stored.
pub fn key(reached: impl Hash) -> CoverageKey {
    FxBuildHasher.hash_one(reached)
}

/// A launch's settings, digested once for all of its steps.
#[derive(Clone, Default)]
pub struct Forced {
    transport: CoverageKey,
    components: CoverageKey,
    algorithms: BTreeMap<Collective, CoverageKey>,
    frameworks: BTreeMap<&'static str, CoverageKey>,
}

impl Forced {
    pub fn new(settings: &Settings) -> Self {
        let mut forced = Self { transport: key(settings.get(TRANSPORT)), ..Self::default() };
        let components = [IO, OSC].map(|name| Some((name, key(settings.get(name)?))));
        forced.frameworks.extend(components.into_iter().flatten());
        for (name, value) in settings {
            let digest = match settings::selects_algorithm_of(name) {
                Some(collective) => forced.algorithms.entry(collective).or_default(),
                None if settings::is_component(name) || settings::components_of(name).is_some() => {
                    &mut forced.components
                }
                None => continue,
            };
            *digest = key((*digest, name, value));
        }
        forced
    }

    /// Stands for the algorithms or the component that are forced on the transfer, if any are.
    pub fn algorithm(&self, transfer: &Transfer) -> Option<CoverageKey> {
        let component =
            settings::framework_of(transfer.call).and_then(|it| self.frameworks.get(it));
        component.or(self.algorithms.get(&Collective::of(transfer))).copied()
    }

    /// Stands for the call, with the component and the algorithms that are forced on it.
    pub fn code_path(&self, transfer: &Transfer) -> CoverageKey {
        key((transfer.call, transfer.form, self.components, self.algorithm(transfer)))
    }

    /// The call with each of its options, and its algorithm with its sizes and its transport.
    pub fn keys(&self, step: &Step, resolved: &Resolved, features: &Features) -> Vec<CoverageKey> {
        let ranks = features.amounts.get(&Amount::Ranks);
        let Step::Transfer(transfer) = step else { return vec![key((&features.tags, ranks))] };
        let (path, bytes) = (self.code_path(transfer), features.amounts[&Amount::Bytes]);
        let of_tag = |tag: &Tag| match tag {
            Tag::Type(_) => key((transfer.op, tag)),
            _ => key((transfer.call, transfer.form, tag)),
        };
        let paths = [
            key((path, size_class(bytes))),
            key((path, ranks, resolved.comm.kind())),
            key((self.transport, bytes.checked_ilog2())),
        ];
        features.tags.iter().map(of_tag).chain(paths).collect()
    }
}
