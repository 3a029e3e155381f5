//! Turns one operation into a transfer, with the steps that make what it works on.

use itertools::Itertools;

use super::blocks::{self, Flow};
use super::log::{ANY_SOURCE, Block, PROC_NULL, Side};
use super::matching::Operation;
use super::posts::{Group, Post, Resource, Trace};
use super::rules::operator;
use super::set_up::SetUp;
use crate::calls::{
    Call, Direction, FilePointer, Form, Pattern, Primitive, SendMode, Variety, Views, WindowKind,
};
use crate::model::{
    Access, Datatype, FileAccess, Flag, Options, Order, Partitions, Placement, Shape, Transfer,
};

/// A displacement in a window or a file is kept modulo this, which keeps its alignment.
const PAGE: u64 = 4096;
/// The longest list of datatypes that a step takes.
const MOST_DATATYPES: usize = 16;

/// How closely a step follows the data of its call.
#[derive(Clone, Copy, PartialEq)]
pub enum Fidelity {
    Exact,
    /// The same bytes, as one predefined type, and at most this many in a block.
    Plain {
        most_bytes: u64,
    },
}

pub struct Draft {
    pub set_up: SetUp,
    pub transfer: Transfer,
}

/// Gives the blocks of one operation their datatypes and counts in a plan.
struct Describer {
    fidelity: Fidelity,
    element: Primitive,
    /// The buffers are `MPI_BOTTOM`.
    has_addresses: bool,
}

impl Describer {
    fn new<'a>(fidelity: Fidelity, sides: impl Iterator<Item = &'a Side> + Clone) -> Self {
        let types = sides.clone().flat_map(|side| &side.types).filter(|it| it.size > 0);
        let element = types.map(|it| it.element()).all_equal_value().ok().flatten();
        let has_addresses = sides
            .clone()
            .any(|side| side.is_null && side.block(0).is_some_and(|it| it.bytes() > 0));
        Self { fidelity, element: element.unwrap_or(Primitive::BYTE), has_addresses }
    }

    fn describe(&self, block: Block<'_>) -> Option<(Datatype, u64)> {
        let Fidelity::Plain { most_bytes } = self.fidelity else {
            let relative = self.has_addresses.then(|| block.datatype.relative()).flatten();
            let (datatype, units) = relative.or_else(|| block.datatype.exact().cloned())?;
            return Some((datatype, block.count.checked_mul(units)?));
        };
        let plain = Datatype::Primitive(self.element);
        let size = Shape::of(&plain).ok()?.size;
        Some((plain, block.bytes().min(most_bytes) / size))
    }
}

/// Mostly one. A message whose two ends differ in their form gives one for each.
pub fn drafts(trace: &Trace<'_>, operation: &Operation, fidelity: Fidelity) -> Option<Vec<Draft>> {
    let posts = operation.posts().into_iter().map(|it| &trace.posts[it]).collect_vec();
    let first = posts[0];
    let sides = posts.iter().flat_map(|post| {
        let view = if let Resource::File { view: Some(view), .. } = &post.resource {
            view.target.as_ref()
        } else {
            None
        };
        let filetype = view.filter(|it| it.types.iter().any(|it| it.name.is_empty()));
        [&post.event.send, &post.event.recv, &post.event.target]
            .into_iter()
            .flatten()
            .chain(filetype)
    });
    let describer = &Describer::new(fidelity, sides.clone());
    let group = trace.groups.get(first.group);
    let mut transfer = Transfer { form: first.form, ..Transfer::new(first.call) };
    if let Some(name) = &first.event.op {
        transfer.op = Some(operator(name)?);
    }
    let is_empty_and_null = |side: &Side| side.is_null && side.counts.iter().all(|it| *it == 0);
    let flags = [
        (Flag::InPlace, posts.iter().any(|it| it.event.in_place)),
        (Flag::Nulls, posts.iter().any(|it| it.event.has_nulls)),
        (Flag::Status, posts.last()?.event.has_status),
        (Flag::LargeCount, posts.iter().any(|it| it.function.has_large_counts())),
        (Flag::Bottom, describer.has_addresses && fidelity == Fidelity::Exact),
        (Flag::NullBuffers, sides.clone().any(is_empty_and_null)),
    ];
    transfer.flags.extend(flags.into_iter().filter(|it| it.1).map(|it| it.0));
    let mut set_up = group.map_or(Some(SetUp::default()), |it| SetUp::of(it, first.call))?;
    let mut transfers = match *operation {
        Operation::Message { send, recv, .. } => {
            let [send, recv] = [send, recv].map(|post| post.map(|it| &trace.posts[it]));
            messages(describer, group?, send, recv, transfer)?
        }
        _ if first.call.is_on_file() => {
            vec![on_file(describer, group?, &posts, transfer, &mut set_up)?]
        }
        _ if first.call.is_one_sided() => {
            vec![on_window(describer, group?, first, transfer, &mut set_up)?]
        }
        Operation::Collective(_) => vec![collective(describer, group?, &posts, transfer)?],
        Operation::Alone(_) => {
            let (datatype, count) = describer.describe(blocks::sent(first)?)?;
            set_up = SetUp::default();
            vec![Transfer { counts: vec![count], ..transfer.of_type(datatype) }]
        }
    };
    transfers.iter_mut().for_each(|it| it.comm = set_up.last());
    Some(transfers.into_iter().map(|transfer| Draft { set_up: set_up.clone(), transfer }).collect())
}

fn messages(
    describer: &Describer,
    group: &Group,
    send: Option<&Post<'_>>,
    recv: Option<&Post<'_>>,
    plain: Transfer,
) -> Option<Vec<Transfer>> {
    let own = send.or(recv)?;
    let named = if send.is_some() { own.event.destination? } else { own.event.source? };
    // Where the log has only one end, or a rank has no peer, any other rank stands in.
    let stand_in = group.peers(own.member).find(|it| *it != own.member).unwrap_or(own.member);
    let peer = group.peer(own.member, named).unwrap_or(stand_in);
    let (root, to) = if send.is_some() { (own.member, peer) } else { (peer, own.member) };
    let (sent, room) = (send.and_then(blocks::sent), recv.and_then(blocks::received));
    let ((send_type, count), (recv_type, room)) =
        (describer.describe(sent.or(room)?)?, describer.describe(room.or(sent)?)?);
    let mut transfer = Transfer {
        root,
        counts: vec![count],
        send: vec![send_type],
        recv: vec![recv_type],
        ..plain
    };
    transfer.options = match (own.call, recv.unwrap_or(own).event.partitions) {
        (Call::Psend, received) => Options::Partitions(Partitions {
            to,
            sent: own.event.partitions?,
            received: received?,
            ..Default::default()
        }),
        _ => Options::Message { to, mode: send.map_or(SendMode::Standard, |it| it.mode) },
    };
    let flags = [
        (Flag::ProcNull, named == PROC_NULL),
        (Flag::Roomy, room > count),
        (Flag::AnySource, recv.is_some_and(|it| it.event.source == Some(ANY_SOURCE))),
        (Flag::AnyTag, recv.is_some_and(|it| it.event.recv_tag.is_none())),
    ];
    transfer.flags.extend(flags.into_iter().filter(|it| it.1).map(|it| it.0));
    let ends = send.into_iter().chain(recv).map(|post| match (post.call, post.form) {
        (Call::Send, Form::Blocking) if root == to => (Call::Send, Form::Nonblocking),
        other => other,
    });
    let in_form = |(call, form)| {
        let mut transfer = Transfer { call, form, ..transfer.clone() };
        if call.pattern() == Pattern::Swap {
            transfer.options = Options::Message { to, mode: SendMode::Standard };
        }
        transfer
    };
    Some(ends.dedup().map(in_form).collect())
}

fn collective(
    describer: &Describer,
    group: &Group,
    posts: &[&Post<'_>],
    mut transfer: Transfer,
) -> Option<Transfer> {
    let (call, size) = (transfer.call, group.members.len());
    transfer.root = if call.has_root() { blocks::root(group, posts)? } else { 0 };
    if !call.has_data() {
        return Some(transfer);
    }
    let flows = blocks::flows(group, posts)?;
    let described: Vec<_> =
        flows.iter().map(|flow| describer.describe(flow.block)).collect::<Option<_>>()?;
    transfer.counts = vec![0; call.count_slots(size)];
    for (Flow { pair: (from, to), .. }, (_, count)) in flows.iter().zip(&described) {
        let slot = match call.pattern() {
            _ if call.variety() == Variety::Uniform => 0,
            Pattern::Alltoall => from * size + to,
            Pattern::Scatter => *to,
            _ => *from,
        };
        transfer.counts[slot] = transfer.counts[slot].max(*count);
    }
    let in_turn = |wanted: &dyn Fn(&Flow<'_>) -> bool| {
        let own = flows.iter().zip(&described).filter(|(flow, _)| wanted(flow));
        // In a w call, the type of an empty block does not matter.
        let has_types = call.variety() == Variety::Types;
        let own = own.filter(|(flow, _)| !has_types || flow.block.count > 0);
        let turn = |flow: &Flow<'_>| flow.seen_by + if has_types { flow.index } else { 0 };
        shortest_list(&own.map(|(flow, (datatype, _))| (turn(flow), datatype)).collect_vec())
    };
    // A broadcast logs its one buffer as a send on every rank.
    let sends = |flow: &Flow<'_>| {
        flow.direction == Direction::Send && (call != Call::Bcast || flow.seen_by == transfer.root)
    };
    let (send, recv) = (in_turn(&sends)?, in_turn(&|flow| !sends(flow))?);
    let any = Vec::from_iter(described.first().map(|it| it.0.clone()));
    let pick = |lists: [&Vec<Datatype>; 3]| lists.into_iter().find(|it| !it.is_empty()).cloned();
    (transfer.send, transfer.recv) = (pick([&send, &recv, &any])?, pick([&recv, &send, &any])?);
    let sides = posts.iter().flat_map(|post| [&post.event.send, &post.event.recv]).flatten();
    if let Some(unusual) =
        sides.map(|it| placement(it, call)).find(|it| *it != Placement::default())
    {
        transfer.options = Options::Displacements(unusual);
    }
    Some(transfer)
}

/// The shortest list that gives each turn its datatype, when it is gone through again and again.
fn shortest_list(wanted: &[(usize, &Datatype)]) -> Option<Vec<Datatype>> {
    let Some((_, any)) = wanted.first() else { return Some(Vec::new()) };
    (1..=MOST_DATATYPES).find_map(|length| {
        let mut list = vec![None; length];
        let fits = wanted.iter().all(|(turn, it)| list[turn % length].get_or_insert(*it) == it);
        fits.then(|| list.into_iter().map(|it| it.unwrap_or(any).clone()).collect())
    })
}

/// A plan cannot give each displacement, only their order and whether they leave room.
fn placement(side: &Side, call: Call) -> Placement {
    let blocks =
        side.displacements.iter().zip(&side.counts).filter(|(_, count)| **count > 0).collect_vec();
    let order = match () {
        () if blocks.is_sorted() => Order::Ascending,
        () if blocks.iter().rev().is_sorted() => Order::Descending,
        () => Order::Riffled,
    };
    let has_holes = call.variety() == Variety::Counts
        && blocks
            .iter()
            .sorted()
            .tuple_windows()
            .any(|((at, count), (next, _))| at.saturating_add(**count) < **next);
    Placement { order, hole: has_holes.into() }
}

fn on_window(
    describer: &Describer,
    group: &Group,
    post: &Post<'_>,
    mut transfer: Transfer,
    set_up: &mut SetUp,
) -> Option<Transfer> {
    let (event, Resource::Window { kind, unit, sync, flush }) = (&post.event, &post.resource)
    else {
        return None;
    };
    let in_window = event.target.as_ref()?.block(0)?;
    let [send, recv] =
        [[&event.send, &event.recv], [&event.recv, &event.send]].map(|[own, other]| {
            let block =
                own.as_ref().or(other.as_ref()).map_or(Some(in_window), |side| side.block(0));
            describer.describe(block?)
        });
    let ((send, _), (recv, _), (target, count)) = (send?, recv?, describer.describe(in_window)?);
    let is_dynamic = *kind == WindowKind::Dynamic;
    let at = if is_dynamic {
        0
    } else {
        u64::try_from(event.displacement).ok()?.wrapping_mul(*unit) % PAGE
    };
    let shape = Shape::of(&target).ok()?;
    let span = shape.span[1].unsigned_abs() + shape.span[0].unsigned_abs() + unit;
    let bytes =
        count.checked_div(shape.units).unwrap_or(0).checked_mul(shape.extent().unsigned_abs())?;
    set_up.add_window(*kind, (PAGE + 2 * span + bytes).checked_next_power_of_two()?, *unit);
    let to = group.peer(post.member, event.destination?);
    transfer.flags.extend(to.is_none().then_some(Flag::ProcNull));
    let flush = if sync.is_passive() { *flush } else { Default::default() };
    let access = Access { to: to.unwrap_or(0), at, sync: *sync, flush, beside: None };
    Some(Transfer {
        root: post.member,
        options: Options::Access(access),
        counts: vec![count],
        send: vec![send],
        recv: vec![recv],
        target: vec![target],
        ..transfer
    })
}

/// In a plan every rank takes part, so all make the call that one rank made on its own.
fn on_file(
    describer: &Describer,
    group: &Group,
    posts: &[&Post<'_>],
    mut transfer: Transfer,
    set_up: &mut SetUp,
) -> Option<Transfer> {
    let (mut buffers, mut filetypes, mut displacements) = (Vec::new(), Vec::new(), Vec::new());
    transfer.counts.clear();
    for member in 0..group.members.len() {
        let post = posts.iter().find(|it| it.member == member).unwrap_or(&posts[0]);
        let Resource::File { view, .. } = &post.resource else { return None };
        let (datatype, count) = describer.describe(blocks::received(post)?)?;
        let filetype = view.as_ref().and_then(|it| it.target.as_ref()?.block(0));
        // A view of a predefined type is no more than a run of bytes.
        match filetype.filter(|it| it.datatype.name.is_empty()) {
            _ if count == 0 => {}
            Some(filetype) => filetypes.push((member, describer.describe(filetype)?.0)),
            None => filetypes.push((member, Datatype::Primitive(describer.element))),
        }
        transfer.flags.extend(view.iter().filter(|it| it.is_external32).map(|_| Flag::External32));
        displacements.push(view.as_ref().map_or(0, |it| it.displacement));
        buffers.extend((count > 0 || posts.len() == 1).then_some((member, datatype)));
        transfer.counts.push(count);
    }
    let element = vec![Datatype::Primitive(describer.element)];
    let [buffers, filetypes] = [buffers, filetypes].map(|all| {
        let list = shortest_list(&all.iter().map(|(member, it)| (*member, it)).collect_vec())?;
        Some(if list.is_empty() { element.clone() } else { list })
    });
    let (buffers, call) = (buffers?, transfer.call);
    let shares_a_view = call.pattern() == Pattern::Read
        && call.file_pointer() != Some(FilePointer::Shared)
        && filetypes.as_ref()?.len() > 1
        && displacements.iter().all_equal();
    let views = if shares_a_view { Views::Overlapping } else { Views::Separate };
    let at = u64::try_from(displacements[0]).unwrap_or(0) % PAGE;
    let shortfall =
        |post: &&Post<'_>| blocks::received(post)?.bytes().checked_sub(post.event.bytes_left?);
    let missing = posts.iter().filter_map(shortfall).max().unwrap_or(0) / describer.element.width();
    let missing = missing.min(transfer.largest_count());
    set_up.add_file();
    let options = Options::File(FileAccess { at, views, missing, ..FileAccess::default() });
    Some(Transfer { options, send: buffers.clone(), recv: buffers, target: filetypes?, ..transfer })
}
