//! The keys by which findings are grouped into causes. Two that share a key have one cause.
//!
//! A key joins where the fault is to what kind of input it needs. The place alone would join two
//! bugs of one function, and the input alone the bugs of unrelated code.

use std::collections::BTreeSet;

use itertools::{Itertools, iproduct};
use layerfuzz_core::{Layer, MOST_LOCATIONS};

use super::rank::{DISPATCHER, Suspect, is_binding};
use super::spectrum::contrasts;
use super::{Evidence, Fault, access_keys, parting};
use crate::calls::{Op, Primitive};
use crate::model::features::{Property, Tag};
use crate::model::{Flag, settings};

use Property::*;
use Tag::{Flag as F, Property as P};

/// Features that one mistake mishandles alike.
struct Kind {
    name: &'static str,
    tags: &'static [Tag],
    /// Libraries copy this mistake from one call to the next.
    is_copied: bool,
}

const fn kind(name: &'static str, tags: &'static [Tag], is_copied: bool) -> Kind {
    Kind { name, tags, is_copied }
}

/// A plan has the kinds of the first row that it fits. Those of later rows come along with them:
/// a datatype with odd bounds needs a user operator in a reduction.
const KINDS: [&[Kind]; 4] = [
    &[kind("empty datatype", &[P(EmptyType)], true)],
    &[
        kind("bounds", &[P(OffsetData), P(NegativeOffset), P(LooseBound), P(Interleaved)], false),
        kind("unequal arguments", &[P(MixedSizes), F(Flag::Nulls)], true),
        kind("zero count", &[P(ZeroCount), P(IdleRank), P(NoData)], false),
        kind("root", &[P(RootOther)], false),
        kind("wildcard", &[F(Flag::AnySource), F(Flag::AnyTag)], false),
        kind("absolute addresses", &[F(Flag::Bottom)], false),
        kind("repeated data", &[F(Flag::Twice)], false),
        kind("cancel", &[F(Flag::Cancel)], false),
        kind("null peer", &[F(Flag::ProcNull)], false),
        kind("early free", &[F(Flag::FreeEarly), P(Free)], true),
        kind("repeated neighbour", &[P(RepeatedNeighbor)], true),
    ],
    &[
        kind("layout", &[P(Gaps), P(Unordered), P(MixedTypes), P(Padded), P(Trapezoid)], false),
        kind("displacements", &[P(Holes), P(Permuted), P(UnevenCounts)], false),
    ],
    &[
        kind("in place", &[F(Flag::InPlace)], false),
        kind("order of operands", &[Tag::Op(Op::UserCompose)], false),
    ],
];

const PLAIN: Kind = kind("plain", &[], false);

pub fn of(fault: &Fault<'_>, evidence: &Evidence, suspects: &[Suspect]) -> BTreeSet<String> {
    let Fault { plan, layer, .. } = *fault;
    let tags = plan.tags();
    let has = |it: &&Kind| it.tags.iter().any(|tag| tags.contains(tag));
    let mut rows = KINDS.iter().map(|row| row.iter().filter(has).collect_vec());
    let kinds = rows.find(|row| !row.is_empty()).unwrap_or(vec![&PLAIN]);
    let function = suspects.first().map(|it| it.location.function.as_str());
    let with_each_kind =
        |place: String| kinds.iter().map(move |it| format!("{place} | {}", it.name));
    // Experiments may blame either layer for an error in unpacking, but one line makes it.
    let origin = evidence
        .error_origin
        .iter()
        .filter_map(|it| Some(format!("error in {}:{}", it.function, it.line?)));
    let mut keys: BTreeSet<String> = match layer {
        Layer::OneSided | Layer::Transport
            if fault.api.sibling().is_some()
                && plan.transfers().any(|it| it.call.is_one_sided()) =>
        {
            access_keys::of_sibling(fault)
        }
        Layer::Collective | Layer::UpperLibrary | Layer::Unknown => {
            in_collective(fault, evidence, suspects, &kinds)
        }
        Layer::OneSided | Layer::FileIo | Layer::Partitioned => {
            access_keys::of(fault, evidence, function)
        }
        // A few large functions handle all datatypes, and a fault there depends on the elements.
        Layer::Datatype => match (function, unusual_element(&tags)) {
            (None, _) => BTreeSet::new(),
            (Some(function), _) if tags.contains(&P(MixedSignature)) => {
                [format!("{function} | mixed elements")].into()
            }
            (Some(function), None) => with_each_kind(function.to_owned()).collect(),
            (_, Some(it)) => {
                [format!("{layer} | {} | {:?} elements", fault.failure.symptom, it.class())].into()
            }
        },
        // A wrong communicator breaks whichever call uses it.
        Layer::Communicator => {
            let mut steps = plan.steps.iter().zip(plan.resolve());
            let last = steps.rfind(|(step, _)| step.resources().makes.is_some());
            let key = last.and_then(|(step, resolved)| {
                let parent =
                    if resolved.comm.topology().is_some() { "a topology" } else { "any parent" };
                Some(format!("{} | from {parent}", fault.api.function(step)?))
            });
            key.into_iter().collect()
        }
        // Which functions run in these depends on timing, so the likeliest varies between findings.
        Layer::PointToPoint | Layer::Transport => {
            let is_told_apart = kinds[0].name != PLAIN.name;
            let symptom = with_each_kind(format!("{layer} | {}", fault.failure.symptom));
            let diverging = contrasts(evidence).into_iter().filter(|(_, it)| it.passes == 0);
            let diverging = diverging.filter(|(_, it)| it.divergence.is_some()).map(|it| it.0);
            let functions = function.into_iter().chain(diverging.take(usize::from(is_told_apart)));
            let places = functions.flat_map(|it| with_each_kind(it.to_owned()));
            places.chain(symptom.filter(|_| is_told_apart)).collect()
        }
        _ => function.into_iter().map(str::to_owned).collect(),
    };
    keys.extend(origin.filter(|_| [Layer::Datatype, Layer::PointToPoint].contains(&layer)));
    keys
}

fn in_collective(
    fault: &Fault<'_>,
    evidence: &Evidence,
    suspects: &[Suspect],
    kinds: &[&Kind],
) -> BTreeSet<String> {
    let mut functions =
        suspects.iter().take(MOST_LOCATIONS).map(|it| it.location.function.as_str());
    let Some(call) = &fault.name_parts().pop() else { return BTreeSet::new() };
    let is_for_the_call = |name: &str| name.to_lowercase().contains(call);
    let (parting, contrasts) = (parting::find(evidence, is_for_the_call), contrasts(evidence));
    let parting = parting.map(|block| evidence.blocks[block].function.as_str());
    // Several algorithms run the shared functions, the bindings and the dispatchers.
    let is_an_algorithm = |name: &str| {
        let is_long = contrasts.get(name).is_some_and(|it| it.blocks >= DISPATCHER);
        is_for_the_call(name) && is_long && !is_binding(name)
    };
    let function = functions.find(|it| Some(*it) == parting || is_an_algorithm(it));
    let algorithms = fault.forced.iter().filter(|(name, _)| settings::is_algorithm(name));
    let algorithms = algorithms.map(|(name, value)| format!("{name}={value}")).collect_vec();
    // A call that needs another collective's algorithm only leads there.
    let function = function.filter(|_| algorithms.iter().all(|it| is_for_the_call(it)));
    let calls = fault.plan.steps.iter().filter_map(|it| fault.api.function(it)).unique().join(", ");
    let fallback = (function.is_none() && algorithms.is_empty()).then_some(calls);
    let places = function.map(str::to_owned).into_iter().chain(algorithms).chain(fallback);
    let for_any_call =
        |place: &str| place.to_lowercase().replace(&format!("i{call}"), "*").replace(call, "*");
    let is_tiny = fault.plan.ranks <= 2 && fault.plan.transfers().all(|it| it.largest_count() <= 1);
    let keys = iproduct!(places, kinds).map(|(place, kind)| {
        // An algorithm that fails on any input is a name that the library does not handle.
        let is_copied =
            kind.is_copied || (kind.name == PLAIN.name && place.contains('=') && is_tiny);
        let is_exact = !is_copied || (function.is_none() && !place.contains('='));
        format!("{} | {}", if is_exact { place } else { for_any_call(&place) }, kind.name)
    });
    // An algorithm is written again for the other forms of its call, with the same mistakes.
    let algorithm =
        function.and_then(|it| Some(it.split_once("_intra_")?.1.trim_start_matches("sched_")));
    let pattern = fault.plan.transfers().last().map(|it| it.call.pattern());
    let unusual = kinds.iter().filter(|kind| kind.name != PLAIN.name);
    let in_any_form = iproduct!(pattern.zip(algorithm), unusual)
        .map(|((pattern, algorithm), kind)| format!("{pattern:?} by {algorithm} | {}", kind.name));
    keys.chain(in_any_form).collect()
}

/// `None` for the types at which shrinking ends when only their size matters.
fn unusual_element(tags: &BTreeSet<Tag>) -> Option<Primitive> {
    let mut types =
        tags.iter().filter_map(|it| if let Tag::Type(it) = it { Some(*it) } else { None });
    types.find(|it| ![Primitive::INT, Primitive::DOUBLE].contains(it))
}
