//! One sentence on why a plan is a legal program, with the sections of the standard.

use std::collections::BTreeSet;

use itertools::Itertools;

use crate::area::communicators::{Create, Method};
use crate::calls::{
    Call, Choice, Class, Completion, Constructor, Form, Op, SendMode, Synchronization, Views,
    Whence, WindowKind,
};
use crate::case::{Plan, Step};
use crate::model::features::{Property, Tag};
use crate::model::{Flag, Resolved, TypeConstructor};
use crate::sibling::Api;

/// The sections are numbered as in its PDF.
const STANDARD: &str = "MPI 4.1";
const BLACS_GUIDE: &str = "A User's Guide to the BLACS v1.1 (LAPACK Working Note 94)";
/// Besides the call itself.
const MOST_REASONS: usize = 3;

/// A section, and the calls that it defines.
const DEFINITIONS: [(&str, &[Tag]); 52] = {
    use {Call::*, Completion as By, Constructor as New};
    [
        ("3.2", &[Tag::Call(Send)]),
        ("3.2.7", &[Tag::Call(Sendrecv), Tag::Call(SendrecvReplace)]),
        ("3.7.3", &[Tag::Wait(By::Each), Tag::Wait(By::TestEach)]),
        ("3.7.5", &[Tag::Wait(By::All), Tag::Wait(By::Any), Tag::Wait(By::Some)]),
        ("3.7.5", &[Tag::Wait(By::TestAll), Tag::Wait(By::TestAny), Tag::Wait(By::TestSome)]),
        ("5.2", &[Tag::Call(Pack)]),
        ("6.3", &[Tag::Call(Barrier)]),
        ("6.4", &[Tag::Call(Bcast)]),
        ("6.5", &[Tag::Call(Gather), Tag::Call(Gatherv)]),
        ("6.6", &[Tag::Call(Scatter), Tag::Call(Scatterv)]),
        ("6.7", &[Tag::Call(Allgather), Tag::Call(Allgatherv)]),
        ("6.8", &[Tag::Call(Alltoall), Tag::Call(Alltoallv), Tag::Call(Alltoallw)]),
        ("6.9.1", &[Tag::Call(Reduce)]),
        ("6.9.6", &[Tag::Call(Allreduce)]),
        ("6.9.7", &[Tag::Call(ReduceLocal)]),
        ("6.10", &[Tag::Call(ReduceScatterBlock), Tag::Call(ReduceScatter)]),
        ("6.11", &[Tag::Call(Scan), Tag::Call(Exscan)]),
        ("7.4.2", &[Tag::Create(New::Dup), Tag::Create(New::Idup), Tag::Create(New::Split)]),
        ("7.4.2", &[Tag::Create(New::Create), Tag::Create(New::CreateGroup)]),
        ("7.4.2", &[Tag::Property(Property::Regroup)]),
        ("7.4.3", &[Tag::Property(Property::Free)]),
        ("7.6.2", &[Tag::Create(New::Inter), Tag::Create(New::Merge)]),
        ("8.5.1", &[Tag::Create(New::Cart)]),
        ("8.5.3", &[Tag::Create(New::Graph)]),
        ("8.5.4", &[Tag::Create(New::DistGraph)]),
        ("8.6.1", &[Tag::Call(NeighborAllgather), Tag::Call(NeighborAllgatherv)]),
        ("8.6.2", &[Tag::Call(NeighborAlltoall), Tag::Call(NeighborAlltoallv)]),
        ("8.6.2", &[Tag::Call(NeighborAlltoallw)]),
        ("11.2.2", &[Tag::Property(Property::Finalize)]),
        ("3.8.1", &[Tag::Flag(Flag::Probe)]),
        ("3.8.2", &[Tag::Flag(Flag::Matched)]),
        ("4.2", &[Tag::Call(Psend)]),
        ("5.3", &[Tag::Call(PackExternal)]),
        ("7.4.2", &[Tag::Create(New::SplitType), Tag::Create(New::Threads)]),
        ("8.5.7", &[Tag::Create(New::CartSub)]),
        ("11.3", &[Tag::Create(New::Session)]),
        ("12.2", &[Tag::Create(New::Window)]),
        ("12.3.1", &[Tag::Call(Put)]),
        ("12.3.2", &[Tag::Call(Get)]),
        ("12.3.4.1", &[Tag::Call(Accumulate)]),
        ("12.3.4.2", &[Tag::Call(GetAccumulate)]),
        ("12.3.4.3", &[Tag::Call(FetchAndOp)]),
        ("12.3.4.4", &[Tag::Call(CompareAndSwap)]),
        ("14.2.1", &[Tag::Create(New::File)]),
        ("14.4.2", &[Tag::Call(FileReadAt), Tag::Call(FileReadAtAll)]),
        ("14.4.2", &[Tag::Call(FileWriteAt), Tag::Call(FileWriteAtAll)]),
        ("14.4.3", &[Tag::Call(FileRead), Tag::Call(FileReadAll)]),
        ("14.4.3", &[Tag::Call(FileWrite), Tag::Call(FileWriteAll)]),
        ("14.4.4", &[Tag::Call(FileReadShared), Tag::Call(FileReadOrdered)]),
        ("14.4.4", &[Tag::Call(FileWriteShared), Tag::Call(FileWriteOrdered)]),
        ("14.4.5", &[Tag::Form(Form::Split)]),
        ("14.5.2", &[Tag::Flag(Flag::External32)]),
    ]
};

/// The sections that add a form to the calls of a class.
const FORMS: [(Form, Class, &str); 7] = [
    (Form::Nonblocking, Class::OneSided, "12.3.5"),
    (Form::Nonblocking, Class::Message, "3.7"),
    (Form::Persistent, Class::Message, "3.9"),
    (Form::Nonblocking, Class::Collective, "6.12"),
    (Form::Persistent, Class::Collective, "6.13"),
    (Form::Nonblocking, Class::Neighbor, "8.7"),
    (Form::Persistent, Class::Neighbor, "8.8"),
];

/// Why a step with `tag` is legal, if its call is of one of `classes`, or if there are none.
struct Reason {
    tag: Tag,
    classes: &'static [Class],
    words: &'static str,
}

const fn reason(tag: Tag, classes: &'static [Class], words: &'static str) -> Reason {
    Reason { tag, classes, words }
}

const fn property(property: Property, words: &'static str) -> Reason {
    reason(Tag::Property(property), &[], words)
}

const COLLECTIVE: &[Class] = &[Class::Collective, Class::Neighbor];

/// What a maintainer is likeliest to doubt comes first.
const REASONS: [Reason; 52] = [
    property(
        Property::Threads,
        "each thread makes its calls on its own communicators, under MPI_THREAD_MULTIPLE (§11.6)",
    ),
    property(
        Property::PastEnd,
        "a read may pass the end of the file, and its status then counts what was read (§14.4.1.4)",
    ),
    reason(
        Tag::Choice(Choice::Whence(Whence::End)),
        &[],
        "the end of a file is the first etype of the view that starts after its last byte (§14.1.1)",
    ),
    reason(
        Tag::Create(Constructor::CartSub),
        &[],
        "each rank gets a communicator, even if no dimension remains (§8.5.7)",
    ),
    reason(
        Tag::Flag(Flag::Bottom),
        &[],
        "a datatype of absolute addresses goes with MPI_BOTTOM (§2.5.6, §5.1.12)",
    ),
    reason(
        Tag::Flag(Flag::NullBuffers),
        &[],
        "a count of zero describes no data to access (§3.2.2)",
    ),
    reason(
        Tag::Flag(Flag::Twice),
        &[],
        "only a datatype that receives must not overlap itself (§5.1.11)",
    ),
    reason(
        Tag::Flag(Flag::ProcNull),
        &[],
        "MPI_PROC_NULL is a valid peer, and its status is defined (§3.10, §12.3)",
    ),
    reason(
        Tag::Flag(Flag::Cancel),
        &[],
        "no send matches the receive before it has been cancelled (§3.8.4)",
    ),
    reason(
        Tag::Flag(Flag::Roomy),
        &[],
        "a message may be shorter than the receive buffer (§3.2.4)",
    ),
    reason(
        Tag::Flag(Flag::EmptyGroups),
        &[],
        "the group of a post or a start may be empty (§12.5.2)",
    ),
    reason(Tag::Flag(Flag::Asserts), &[], "the assertions hold, and all ranks give them (§12.5.5)"),
    reason(
        Tag::Flag(Flag::Arrived),
        &[],
        "no partition can arrive before it is marked ready (§4.2.1, §4.2.2)",
    ),
    property(
        Property::UnequalPartitions,
        "the two sides may have different numbers of partitions (§4.2)",
    ),
    property(Property::UnalignedWindow, "a window may start at any address (§12.2.1)"),
    property(Property::EmptyWindow, "a rank may expose no memory (§12.2.1)"),
    reason(
        Tag::Choice(Choice::Views(Views::Overlapping)),
        &[],
        "the views of different ranks may overlap (§14.3)",
    ),
    reason(
        Tag::Property(Property::DerivedTarget),
        &[Class::File, Class::CollectiveFile],
        "the filetype's displacements ascend, and it tiles the file by its extent (§14.3)",
    ),
    reason(
        Tag::Property(Property::DerivedTarget),
        &[Class::OneSided],
        "the target datatype matches the origin's, and lies within the window (§12.3.1)",
    ),
    reason(
        Tag::Property(Property::Peers),
        &[Class::OneSided],
        "no place is updated twice, except by atomic calls with one operator (§12.7.1)",
    ),
    property(
        Property::EmptyType,
        "a datatype may be empty, and its signature then matches a count of zero (§5.1.2, \
         §5.1.11)",
    ),
    reason(
        Tag::Property(Property::MixedTypes),
        COLLECTIVE,
        "the datatypes may differ since their type signatures match (§6.1)",
    ),
    reason(
        Tag::Property(Property::MixedTypes),
        &[Class::Message, Class::Local],
        "the datatypes may differ since their type signatures match (§5.1.11)",
    ),
    reason(Tag::Flag(Flag::InPlace), &[], "MPI_IN_PLACE stands where this call allows it (§6.2.1)"),
    reason(
        Tag::Flag(Flag::Nulls),
        &[],
        "the null arguments are not significant on the ranks that pass them (§6.1)",
    ),
    reason(
        Tag::Flag(Flag::FreeEarly),
        &[],
        "a handle may be freed while an operation still uses its object (§2.5.1, §5.1.9)",
    ),
    reason(
        Tag::Flag(Flag::AnySource),
        &[],
        "each receive from MPI_ANY_SOURCE has a matching send, and any match is accepted (§3.2.4)",
    ),
    reason(
        Tag::Flag(Flag::AnyTag),
        &[],
        "the receive with MPI_ANY_TAG gets its source's messages in order (§3.2.4, §3.5)",
    ),
    reason(
        Tag::Mode(SendMode::Ready),
        &[],
        "the receive is posted before the ready send starts (§3.4)",
    ),
    reason(
        Tag::Mode(SendMode::Buffered),
        &[],
        "the attached buffer has room for the message (§3.6)",
    ),
    reason(
        Tag::Mode(SendMode::Synchronous),
        &[],
        "the synchronous send has a matching receive (§3.4)",
    ),
    reason(
        Tag::Property(Property::ToSelf),
        &[Class::OneSided],
        "the target may be the origin (§12.3)",
    ),
    reason(
        Tag::Property(Property::ToSelf),
        &[Class::Message, Class::Partitioned],
        "a process may send to itself (§3.2.4)",
    ),
    reason(
        Tag::Choice(Choice::Synchronization(Synchronization::Pscw)),
        &[],
        "each start is matched by a post of the ranks in its group (§12.5.2)",
    ),
    property(
        Property::Free,
        "operations that are pending on a freed communicator complete normally (§7.4.3)",
    ),
    property(
        Property::Interleaved,
        "elements may interleave, since no two entries overlap (§5.1.7, §5.1.11)",
    ),
    property(Property::NegativeOffset, "a datatype's displacements may be negative (§5.1)"),
    property(
        Property::OffsetData,
        "a datatype's data need not start at displacement zero (§5.1, §5.1.8)",
    ),
    property(Property::Unordered, "a type map need not be in the order of its addresses (§5.1)"),
    reason(
        Tag::TypeConstructor(TypeConstructor::Resized),
        &[],
        "a datatype may be given any bounds (§5.1.7)",
    ),
    reason(
        Tag::Property(Property::Inter),
        COLLECTIVE,
        "the call is defined on an inter-communicator (§6.2.2)",
    ),
    property(Property::Inter, "ranks on an inter-communicator name the remote group (§7.6)"),
    property(Property::RepeatedNeighbor, "a process may be a neighbor more than once (§8.6)"),
    property(Property::UserOp, "the user's operator is associative (§6.9.5)"),
    reason(Tag::Op(Op::Minloc), &[], "MPI_MINLOC is defined on this pair type (§6.9.4)"),
    reason(Tag::Op(Op::Maxloc), &[], "MPI_MAXLOC is defined on this pair type (§6.9.4)"),
    property(Property::ZeroCount, "a count may be zero (§3.2.2)"),
    property(Property::Permuted, "blocks may lie in any order, since none overlap (§6.5, §6.6)"),
    property(
        Property::Derived,
        "the derived datatype is committed and has no overlapping entries (§5.1.9, §5.1.11)",
    ),
    reason(
        Tag::Flag(Flag::LargeCount),
        &[],
        "the _c functions take counts of type MPI_Count (§2.5.8)",
    ),
    reason(
        Tag::Flag(Flag::Pending),
        COLLECTIVE,
        "all ranks start their collectives in the same order (§6.12, §6.14)",
    ),
    reason(Tag::Flag(Flag::Poll), &[], "repeated tests must complete a matched operation (§3.7.4)"),
];

/// Why the ranks' calls fit together, which is said if nothing is unusual.
const MATCHING: [(Class, &str); 8] = [
    (
        Class::Partitioned,
        "both sides describe the same data, and every partition is marked ready (§4.2.1)",
    ),
    (Class::OneSided, "the access lies in an epoch, and conflicts with no other (§12.7)"),
    (Class::File, "no access conflicts with another (§14.6.1)"),
    (Class::CollectiveFile, "all ranks make it, and no access conflicts with another (§14.6.1)"),
    (Class::Collective, "all ranks make it with matching arguments (§6.1)"),
    (Class::Neighbor, "all ranks make it with matching arguments (§8.6)"),
    (Class::Message, "each send has a matching receive, and none relies on buffering (§3.5)"),
    (Class::Local, "its buffers are large enough and do not overlap (§2.3)"),
];

/// `culprit_step` is the one that fails. Without it, the last that makes a call is taken.
pub fn sentence(api: Api, plan: &Plan, culprit_step: Option<usize>) -> String {
    let resolved = plan.resolve();
    let tags = |index: usize| -> BTreeSet<Tag> {
        plan.features(&plan.steps[index], &resolved[index]).tags.iter().cloned().collect()
    };
    let calls = culprit_step.into_iter().chain((0..plan.steps.len()).rev());
    let mut calls = calls.filter_map(|index| Some((index, api.function(plan.steps.get(index)?)?)));
    let first = calls.next();
    if let Some(sibling) = api.sibling() {
        return sibling.legality(plan, first.as_ref().map_or("its start", |it| &it.1));
    }
    let Some((culprit, function)) = first else {
        return format!("The program only starts and ends MPI, as {STANDARD} §11.2 defines.");
    };
    let step = &plan.steps[culprit];
    if step.upper_library().is_some() {
        return format!(
            "The program is legal under {BLACS_GUIDE}: the processes of the scope call {function} \
             or its counterpart with matching arguments, and only the leading dimensions of their \
             matrices may differ."
        );
    }
    let class = |step: &Step| step.transfer().map(|transfer| transfer.call.class());
    let steps = [culprit].into_iter().chain(0..plan.steps.len());
    let reasons = steps.flat_map(|index| {
        let (tags, class) = (tags(index), class(&plan.steps[index]));
        let applies = move |reason: &Reason| {
            let is_of_class = class.is_some_and(|class| reason.classes.contains(&class));
            tags.contains(&reason.tag) && (reason.classes.is_empty() || is_of_class)
        };
        REASONS.into_iter().filter(applies).map(|reason| reason.words)
    });
    let mut reasons = reasons.unique().take(MOST_REASONS).collect_vec();
    if reasons.is_empty() {
        let class = class(step).or_else(|| plan.steps.iter().find_map(class));
        let class = class.unwrap_or(Class::Collective);
        reasons.extend(MATCHING.iter().filter(|row| row.0 == class).map(|row| row.1));
    }
    let last = reasons.pop().unwrap_or_default();
    let middle = reasons.iter().map(|reason| format!("; {reason}")).join("");
    let pause = if reasons.is_empty() { ',' } else { ';' };
    let sections = sections(step, &tags(culprit)).iter().map(|it| format!("§{it}")).join(" and ");
    format!(
        "The program is legal under {STANDARD}: {function} is called as defined in {sections}\
         {middle}{pause} and {last}.{}",
        other_readings(plan).map(|it| format!(" The standard can also be read {it}.")).join("")
    )
}

/// The ways in which a maintainer could fairly dispute the plan.
fn other_readings(plan: &Plan) -> impl Iterator<Item = &'static str> {
    let steps = plan.steps.iter().zip(plan.resolve());
    let of_step = |(step, resolved): (&Step, Resolved)| {
        let (transfer, exchange) = step.transfer().zip(resolved.exchange.as_ref())?;
        let has_two_buffers = exchange.parts.iter().any(|it| it[0].is_some() && it[1].is_some());
        let is_aliased =
            has_two_buffers && (transfer.has(Flag::Bottom) || transfer.has(Flag::NullBuffers));
        let is_created = resolved.comm.window().is_some_and(|it| it.kind == WindowKind::Create);
        let has_gaps = exchange.datatypes.iter().any(|(_, shape)| !shape.layout.is_dense());
        let readings = [
            (
                is_aliased,
                "to forbid equal pointers as the two buffers, though no memory is shared (§2.3)",
            ),
            (
                transfer.has(Flag::NullBuffers),
                "to need a valid address at any count, as it does not mention null (§3.2.2)",
            ),
            (
                is_created && transfer.access().sync.is_passive(),
                "to let a library refuse locks on memory that MPI did not allocate (§12.5.3)",
            ),
            (
                transfer.call == Call::Psend && has_gaps,
                "to forbid gaps in partitions, which it calls contiguous (§4.2.3)",
            ),
            (
                transfer.call.is_on_file() && transfer.has(Flag::FreeEarly),
                "to let the datatype be freed only once the access is complete (§14.6.7)",
            ),
        ];
        Some(readings.into_iter().filter(|(applies, _)| *applies).map(|(_, words)| words))
    };
    let keeps_no_dimension = |step: &Step| match step {
        Step::Create(Create { method: Method::CartSub { remain, .. }, .. }) => {
            !remain.contains(&true)
        }
        _ => false,
    };
    let of_topology = (plan.steps.iter().any(keeps_no_dimension))
        .then_some("to give a topology of no dimensions to one rank only (§8.5.7)");
    steps.filter_map(of_step).flatten().chain(of_topology).unique()
}

fn sections(step: &Step, tags: &BTreeSet<Tag>) -> Vec<&'static str> {
    let kind = step.transfer().map(|transfer| (transfer.form, transfer.call.class()));
    // The data of a collective, moved by nonblocking messages.
    if kind.is_some_and(|(form, _)| form == Form::Messages) {
        return vec!["3.7"];
    }
    let own = DEFINITIONS.iter().filter(|row| row.1.iter().any(|tag| tags.contains(tag)));
    let form = FORMS.iter().filter(|row| kind == Some((row.0, row.1)));
    own.map(|row| row.0).chain(form.map(|row| row.2)).collect()
}

#[cfg(test)]
mod tests {
    use strum::IntoEnumIterator;

    use super::*;

    #[test]
    fn every_call_of_mpi_has_one_section() {
        let constructors = Constructor::iter().filter(|it| !it.makes_grid()).map(Tag::Create);
        let completions = Completion::iter().map(Tag::Wait);
        for tag in Call::iter().map(Tag::Call).chain(constructors).chain(completions) {
            assert_eq!(DEFINITIONS.iter().filter(|row| row.1.contains(&tag)).count(), 1, "{tag}");
        }
    }

    #[test]
    fn the_sentence_names_the_call_and_what_is_unusual() {
        let table: [(&str, Option<usize>, &[&str]); 6] = [
            ("allreduce", Some(0), &["MPI_Allreduce", "§6.9.6,", "matching arguments"]),
            ("gather count=0 recv=contiguous(0,int)", None, &["§6.5", "be empty", "signatures"]),
            ("send to=1\nsend to=1 any-source", Some(1), &["§3.2,", "MPI_ANY_SOURCE"]),
            ("allgather form=nonblocking in-place nulls", Some(0), &["§6.7 and §6.12", "null"]),
            (
                "bcast form=persistent pending\nwait by=test-all",
                Some(1),
                &["MPI_Testall", "§3.7.5"],
            ),
            ("grid new=1 members=0,1 rows=1\nbarrier form=blacs comm=1", Some(1), &["BLACS"]),
        ];
        for (steps, culprit, words) in table {
            let plan: Plan = format!("layerfuzz plan 1\nranks 2\n{steps}").parse().unwrap();
            let sentence = sentence(Api::Mpi, &plan, culprit);
            assert!(words.iter().all(|word| sentence.contains(word)), "{sentence}");
            assert!(sentence.ends_with('.') && !sentence.contains(". "), "{sentence}");
        }
    }

    #[test]
    fn a_sub_grid_of_no_dimensions_is_open_to_another_reading() {
        let readings = |remain| {
            let steps =
                format!("cart new=1 dims=2 periodic=false\ncart-sub new=2 from=1 remain={remain}");
            other_readings(&format!("layerfuzz plan 1\nranks 2\n{steps}").parse().unwrap()).count()
        };
        assert_eq!([false, true].map(readings), [1, 0]);
    }
}
