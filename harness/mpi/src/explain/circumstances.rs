//! The features that are worth a word in a report, and how seldom an application has each.

use itertools::Itertools;
use layerfuzz_core::Need;
use layerfuzz_core::Rarity::{self, Common, Ordinary, Rare, Uncommon};

use crate::calls::{
    Before, Call, Choice, Etype, Flush, Form, Hint, Op, Primitive, Ready, SendMode,
    Synchronization, Views, Whence, WindowKind,
};
use crate::case::Plan;
use crate::model::features::Property::*;
use crate::model::features::{Amount, Clause, Tag, Trigger};
use crate::model::settings::{self, DEVICE_COLLECTIVES, NODES, THREADS, TRANSPORT, Transport};
use crate::model::{Flag, Settings};
use crate::sibling::Api;

use Tag::{Choice as C, Flag as F, Property as P};

pub struct Circumstance {
    pub tag: Tag,
    /// Follows the name of a call.
    pub phrase: &'static str,
    pub rarity: Rarity,
    /// The tags that say more, and so replace it.
    stronger: &'static [Tag],
}

impl Circumstance {
    /// `None` if it is not worth a word for this library.
    pub fn phrase_for(&self, api: Api) -> Option<&'static str> {
        Some(api.phrase(&self.tag).unwrap_or(self.phrase)).filter(|phrase| !phrase.is_empty())
    }
}

const fn row(
    tag: Tag,
    phrase: &'static str,
    rarity: Rarity,
    stronger: &'static [Tag],
) -> Circumstance {
    Circumstance { tag, phrase, rarity, stronger }
}

const fn outstanding(form: Form, is_message: bool) -> Tag {
    Tag::Outstanding { form, is_message }
}

const fn hint(hint: Hint) -> Tag {
    C(Choice::Hint(hint))
}

const OUTSTANDING: &[Tag] = &[
    Tag::Outstanding { form: Form::Persistent, is_message: false },
    Tag::Outstanding { form: Form::Nonblocking, is_message: false },
    Tag::Outstanding { form: Form::Persistent, is_message: true },
    Tag::Outstanding { form: Form::Nonblocking, is_message: true },
];

/// The rarities are our judgement of how applications use MPI.
#[rustfmt::skip]
const CIRCUMSTANCES: &[Circumstance] = &[
    row(outstanding(Form::Persistent, false), "with a persistent collective outstanding",
        Common, &[]),
    row(outstanding(Form::Nonblocking, false), "with a non-blocking collective outstanding",
        Common, &[]),
    row(outstanding(Form::Persistent, true), "with a persistent message outstanding",
        Ordinary, &[]),
    row(outstanding(Form::Nonblocking, true), "with a message outstanding", Ordinary, &[]),
    row(F(Flag::InPlace), "in place", Common, &[]),
    row(P(RootOther), "to a non-zero root", Ordinary, &[]),
    row(P(ToSelf), "to itself", Common, &[]),
    row(P(Inter), "on an inter-communicator", Uncommon, &[]),
    row(P(Subset), "on a subset of the ranks", Ordinary, &[P(Inter)]),
    row(P(Reordered), "on reordered ranks", Common, &[]),
    row(P(Cartesian), "on a Cartesian topology", Common, &[P(RepeatedNeighbor)]),
    row(P(RepeatedNeighbor), "on a periodic dimension of size 1 or 2", Common, &[]),
    row(P(Graph), "on a graph topology", Common, &[]),
    row(Tag::Op(Op::UserCompose), "with a non-commutative operator", Uncommon, &[]),
    row(P(UserOp), "with a user operator", Common, &[Tag::Op(Op::UserCompose)]),
    row(P(NoData), "with no data", Common, &[P(EmptyType)]),
    row(P(IdleRank), "with no data on one rank", Common, &[P(EmptyType)]),
    row(P(ZeroCount), "with a zero count", Common, &[P(NoData), P(EmptyType), P(IdleRank)]),
    row(P(UnevenCounts), "with uneven counts", Ordinary, &[]),
    row(P(EmptyType), "with an empty datatype", Rare, &[]),
    row(P(Interleaved), "with interleaved elements", Uncommon, &[]),
    row(P(NegativeOffset), "with data below the buffer's address", Rare, &[]),
    row(P(OffsetData), "with a non-zero true lower bound", Uncommon, &[P(NegativeOffset)]),
    row(P(LooseBound), "with a lower bound away from the data", Uncommon, &[]),
    row(P(Unordered), "with a type map out of order", Common, &[P(NegativeOffset)]),
    row(P(Gaps), "with gaps in the datatype", Common, &[P(Interleaved), P(Padded), P(Trapezoid)]),
    row(P(MixedSizes), "with datatypes of different sizes", Uncommon, &[P(EmptyType)]),
    row(P(MixedTypes), "with different datatypes", Common, &[P(MixedSizes)]),
    row(P(Derived), "with a derived datatype", Common, &[
        P(MixedTypes), P(Gaps), P(OffsetData), P(LooseBound), P(Unordered), P(EmptyType),
        Tag::Form(Form::Blacs),
    ]),
    row(P(Padded), "with a padded leading dimension", Ordinary, &[]),
    row(P(UnitDiagonal), "with a unit diagonal", Common, &[]),
    row(P(Permuted), "with permuted displacements", Common, &[]),
    row(P(Holes), "with holes between blocks", Common, &[]),
    row(F(Flag::Nulls), "with null insignificant arguments", Common, &[]),
    row(F(Flag::FreeEarly), "with handles freed while it is outstanding", Uncommon, &[]),
    row(F(Flag::Pending), "while other calls run", Ordinary, OUTSTANDING),
    row(F(Flag::Poll), "when polled", Ordinary, &[]),
    row(F(Flag::LargeCount), "in its large-count form", Common, &[]),
    row(F(Flag::AnySource), "from any source", Ordinary, &[]),
    row(F(Flag::AnyTag), "with any tag", Ordinary, &[]),
    row(P(Unaligned), "on unaligned buffers", Uncommon, &[]),
    row(P(Remapped), "on a remapped buffer", Ordinary, &[]),
    row(F(Flag::Bottom), "with MPI_BOTTOM", Uncommon, &[]),
    row(F(Flag::NullBuffers), "with null buffers", Common, &[]),
    row(F(Flag::Twice), "with a send type that repeats data", Rare, &[]),
    row(F(Flag::LargeTypes), "with large-count constructors", Uncommon, &[]),
    row(F(Flag::ManyTypes), "with hundreds of live datatypes", Uncommon, &[]),
    row(F(Flag::RoundUp), "when rounding up", Rare, &[]),
    row(F(Flag::RoundDown), "when rounding down", Rare, &[]),

    row(F(Flag::Raw), "with PvmDataRaw", Ordinary, &[]),
    row(F(Flag::DataInPlace), "with PvmDataInPlace", Common, &[]),
    row(P(Regrouped), "on a group that has changed", Common, &[P(InstanceGaps)]),
    row(P(InstanceGaps), "on a group with gaps in its instance numbers", Uncommon, &[]),
    row(P(Threads), "in several threads", Common, &[]),
    row(P(Session), "in a session", Uncommon, &[]),
    row(P(Reorder), "with reordering", Common, &[]),
    row(P(AtOnce), "with several under way", Uncommon, &[]),
    row(P(Peers), "with several peers", Ordinary, &[F(Flag::Ring)]),
    row(P(Pieces), "called several times", Ordinary, &[]),
    row(F(Flag::Probe), "after a probe", Ordinary, &[F(Flag::Matched)]),
    row(F(Flag::Matched), "after a matched probe", Common, &[]),
    row(F(Flag::PolledProbe), "that is polled", Ordinary, &[]),
    row(F(Flag::Cancel), "after a cancelled receive", Uncommon, &[]),
    row(F(Flag::ProcNull), "with MPI_PROC_NULL", Common, &[]),
    row(F(Flag::Roomy), "with a larger receive buffer", Ordinary, &[]),

    row(P(Partitions), "in several partitions", Ordinary, &[P(UnequalPartitions)]),
    row(P(UnequalPartitions), "with unequal partitions", Common, &[]),
    row(F(Flag::Arrived), "with MPI_Parrived", Ordinary, &[]),
    row(C(Choice::Ready(Ready::Each)), "with MPI_Pready", Ordinary, &[]),
    row(C(Choice::Ready(Ready::Backwards)), "with partitions made ready backwards", Ordinary, &[]),
    row(C(Choice::Ready(Ready::List)), "with MPI_Pready_list", Common, &[]),

    row(C(Choice::WindowKind(WindowKind::Create)), "on a created window", Ordinary, &[]),
    row(C(Choice::WindowKind(WindowKind::Shared)), "on a shared window", Common, &[]),
    row(C(Choice::WindowKind(WindowKind::Dynamic)), "on a dynamic window", Common, &[]),
    row(P(Unit), "with a displacement unit above 1", Ordinary, &[]),
    row(P(UnalignedWindow), "with an unaligned base", Common, &[]),
    row(P(EmptyWindow), "with no memory on one rank", Common, &[]),
    row(C(Choice::Synchronization(Synchronization::Pscw)), "between post and wait", Common, &[]),
    row(C(Choice::Synchronization(Synchronization::Lock)), "under a lock", Ordinary, &[]),
    row(C(Choice::Synchronization(Synchronization::LockShared)), "under a shared lock",
        Ordinary, &[]),
    row(C(Choice::Synchronization(Synchronization::LockAll)), "under MPI_Win_lock_all",
        Ordinary, &[]),
    row(C(Choice::Flush(Flush::Target)), "with MPI_Win_flush", Ordinary, &[]),
    row(C(Choice::Flush(Flush::All)), "with MPI_Win_flush_all", Ordinary, &[]),
    row(C(Choice::Flush(Flush::Local)), "with MPI_Win_flush_local", Common, &[]),
    row(C(Choice::Flush(Flush::LocalAll)), "with MPI_Win_flush_local_all", Common, &[]),
    row(C(Choice::Beside(Call::Put)), "beside MPI_Put", Common, &[]),
    row(C(Choice::Beside(Call::Get)), "beside MPI_Get", Common, &[]),
    row(C(Choice::Beside(Call::Accumulate)), "beside MPI_Accumulate", Common, &[]),
    row(C(Choice::Beside(Call::GetAccumulate)), "beside MPI_Get_accumulate", Common, &[]),
    row(C(Choice::Beside(Call::FetchAndOp)), "beside MPI_Fetch_and_op", Common, &[]),
    row(F(Flag::Ring), "with several targets", Ordinary, &[]),
    row(F(Flag::Asserts), "with assertions", Common, &[]),
    row(F(Flag::EmptyGroups), "with empty groups", Uncommon, &[]),

    row(P(DerivedTarget), "with a derived target type or filetype", Common,
        &[P(TargetGaps), P(TargetOffset), P(MixedTargets)]),
    row(P(TargetGaps), "with gaps in the target type or filetype", Common, &[]),
    row(P(TargetOffset), "with a target type or filetype that starts away from 0", Uncommon, &[]),
    row(P(MixedTargets), "with different filetypes", Common, &[]),
    row(P(Displaced), "at a displacement", Ordinary, &[]),
    row(P(Skipping), "at an offset", Ordinary, &[]),
    row(P(PartialFiletype), "on part of a filetype", Common, &[]),
    row(P(PastEnd), "past the end of the file", Common, &[]),
    row(C(Choice::Views(Views::Interleaved)), "through interleaved views", Ordinary, &[]),
    row(C(Choice::Views(Views::Overlapping)), "through overlapping views", Common, &[]),
    row(C(Choice::Etype(Etype::Byte)), "with MPI_BYTE as etype", Ordinary, &[]),
    row(C(Choice::Etype(Etype::Filetype)), "with a derived etype", Uncommon, &[]),
    row(C(Choice::Whence(Whence::Current)), "after MPI_SEEK_CUR", Common, &[]),
    row(C(Choice::Whence(Whence::End)), "after MPI_SEEK_END", Common, &[]),
    row(C(Choice::Before(Before::Data)), "into a file with data", Ordinary, &[]),
    row(C(Choice::Before(Before::SetSize)), "after MPI_File_set_size", Common, &[]),
    row(C(Choice::Before(Before::Preallocate)), "after MPI_File_preallocate", Uncommon, &[]),
    row(F(Flag::External32), "in external32", Uncommon, &[]),
    row(P(AtomicMode), "in atomic mode", Uncommon, &[]),
    row(hint(Hint::NoncontiguousMemory), "with alloc_shared_noncontig", Common, &[]),
    row(hint(Hint::SameOperator), "with accumulate_ops=same_op", Uncommon, &[]),
    row(hint(Hint::SmallCollectiveBuffer), "with more data than cb_buffer_size", Common, &[]),
    row(hint(Hint::SmallSieveBuffer), "with more data than the sieving buffer", Common, &[]),
    row(hint(Hint::TwoAggregators), "with two aggregators", Common, &[]),
    row(hint(Hint::CollectiveBuffering), "with collective buffering on", Common, &[]),
    row(hint(Hint::NoCollectiveBuffering), "with collective buffering off", Common, &[]),
    row(hint(Hint::Sieving), "with data sieving on", Common, &[]),
    row(hint(Hint::NoSieving), "with data sieving off", Common, &[]),
];

/// The types that most applications keep to.
const EVERYDAY_TYPES: [Primitive; 4] =
    [Primitive::INT, Primitive::DOUBLE, Primitive::FLOAT, Primitive::BYTE];

/// Those that hold, without the ones that another replaces.
pub fn circumstances(holds: impl Fn(&Tag) -> bool) -> impl Iterator<Item = &'static Circumstance> {
    CIRCUMSTANCES.iter().filter(move |it| holds(&it.tag) && !it.stronger.iter().any(&holds))
}

/// What an application must do to meet the failure of a minimal plan.
pub fn needs(api: Api, plan: &Plan, forced: &Settings, trigger: &Trigger) -> Vec<Need> {
    let mut tags = plan.tags();
    // Shrinking ends on one rank wherever it can, and the trigger says whether that is needed.
    if plan.ranks == 1 && !trigger.0.contains(&Clause::tag(ToSelf)) {
        tags.remove(&P(ToSelf));
    }
    let need = |what: &str, rarity| Need { what: what.to_owned(), rarity };
    let of_row =
        |it: &Circumstance| Some(need(it.phrase_for(api)?.trim_start_matches("with "), it.rarity));
    let mut needs = circumstances(|tag| tags.contains(tag)).filter_map(of_row).collect_vec();
    let is_pair = |tag: &Tag| matches!(tag, Tag::Type(it) if it.is_pair());
    let is_moved_pair = tags.iter().any(is_pair) && plan.transfers().all(|it| it.op.is_none());
    needs.extend(tags.iter().filter_map(|tag| match tag {
        Tag::Type(it) if is_moved_pair && it.is_pair() => {
            Some(need("a pair type outside a reduction", Uncommon))
        }
        Tag::Type(Primitive::INT) if !tags.contains(&P(Derived)) => {
            Some(need("plain ints", Ordinary))
        }
        Tag::Type(it) if EVERYDAY_TYPES.contains(it) => None,
        Tag::Type(it) => Some(need(&api.type_name(*it), Common)),
        Tag::Mode(mode @ (SendMode::Buffered | SendMode::Ready)) => {
            Some(need(&format!("a {mode} send"), Common))
        }
        Tag::Form(Form::Persistent)
            if !tags.contains(&Tag::Call(Call::Psend))
                && !tags.contains(&outstanding(Form::Persistent, false)) =>
        {
            Some(need("a persistent request", Common))
        }
        P(Free) => Some(need("a communicator freed early", Uncommon)),
        _ => None,
    }));
    needs.extend(
        trigger
            .0
            .contains(&Clause::AtMost(Amount::Ranks, 1))
            .then(|| need("a single rank", Common)),
    );
    needs.extend(super::is_long(plan).then(|| need("a long sequence of calls", Uncommon)));
    needs.extend(forced_in_words(forced).map(|(what, rarity)| need(&what, rarity)));
    needs.extend(
        forced.keys().all(|it| settings::is_placement(it)).then(|| need("nothing tuned", Ordinary)),
    );
    needs.into_iter().unique_by(|it| it.what.clone()).collect()
}

/// Each setting, as words that can follow a sentence.
pub fn forced_in_words(forced: &Settings) -> impl Iterator<Item = (String, Rarity)> {
    let has_algorithm = forced.keys().any(|name| settings::is_algorithm(name));
    let told =
        forced.iter().filter(move |(name, _)| !(*name == DEVICE_COLLECTIVES && has_algorithm));
    told.map(|(name, value)| {
        match (name.as_str(), value.parse(), settings::selects_algorithm_of(name)) {
            (NODES, ..) => ("on several nodes".to_owned(), Ordinary),
            (THREADS, ..) => ("under MPI_THREAD_MULTIPLE".to_owned(), Common),
            _ if settings::components_of(name).is_some() => (format!("{name}={value}"), Uncommon),
            (TRANSPORT, Ok(Transport::Tcp), _) => ("over TCP".to_owned(), Ordinary),
            (TRANSPORT, Ok(Transport::Ucx), _) => ("over UCX".to_owned(), Ordinary),
            (TRANSPORT, Ok(Transport::Direct), _) => ("by a direct route".to_owned(), Ordinary),
            // Containers often forbid it.
            (TRANSPORT, ..) => ("without single copy".to_owned(), Common),
            (.., Some(collective)) => (format!("{collective} algorithm {value}"), Rare),
            _ => (format!("{}={value}", name.trim_start_matches("MPIR_CVAR_")), Rare),
        }
    })
}
