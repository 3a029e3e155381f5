//! The step that makes a window.

use std::fmt::{self, Formatter};

use itertools::{Itertools, chain};
use layerfuzz_core::Layer;
use layerfuzz_rank::script::{Arg, Buffer, Instruction, Memory, Script};
use strum::IntoEnumIterator;

use crate::area::communicators::{Create, check_hints, draw_hints, draw_parent, resource_is_due};
use crate::area::{
    Alternatives, Area, Aspect, Complexity, Fields, Proposal, Resources, StepData, smaller_numbers,
    write_field,
};
use crate::calls::{Capability, Choice, Constructor, Hint, WindowKind};
use crate::model::features::{Features, Property, Tag};
use crate::model::{CommId, Resolved, Scope, Structure, Window, require};
use crate::random::Breadth::{Basic, Common};
use crate::random::{Focus, Switch};
use crate::script::{
    ADDRESS, INDEX, RankScript, call, check, communicator, constant, int, window, with_hints,
};

const MAX_BYTES: u64 = 1 << 32;
const MAX_UNIT: u64 = 1024;
const MAX_REPEAT: u32 = 200;
/// The largest window that is proposed.
const MOST_BYTES: u64 = 8 << 20;
const UNITS: Switch = Switch::data("units", 45, Basic);
const SKEWED: Switch = Switch::data("skewed windows", 25, Common);
const EMPTY: Switch = Switch::data("empty windows", 20, Common);

impl StepData for Create<Window> {
    fn words() -> Vec<String> {
        vec![Constructor::Window.to_string()]
    }

    fn parse(_: &str, fields: &mut Fields<'_>) -> Result<Self, String> {
        let (plain, units) = (Window::default(), fields.list("unit")?);
        let window = Window {
            kind: fields.choice("kind")?.unwrap_or(plain.kind),
            bytes: fields.optional("bytes")?.unwrap_or(plain.bytes),
            units: if units.is_empty() { plain.units } else { units },
            skew: fields.optional("skew")?.unwrap_or(plain.skew),
            empty: fields.optional("empty")?,
            hints: fields.choices("hints")?,
        };
        Self::parse_fields(window, fields)
    }

    fn resources(&self) -> Resources {
        self.parent_and_own()
    }

    fn rename(&mut self, old: CommId, new: CommId) {
        self.replace(old, new);
    }
}

impl fmt::Display for Create<Window> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (own, plain) = (&self.method, Window::default());
        self.write(f, Constructor::Window, |f| {
            write_field(f, "kind", &[own.kind], &[plain.kind])?;
            write_field(f, "bytes", &[own.bytes], &[plain.bytes])?;
            write_field(f, "unit", &own.units, &plain.units)?;
            write_field(f, "skew", &[own.skew], &[plain.skew])?;
            write_field(f, "empty", own.empty.as_slice(), &[])?;
            write_field(f, "hints", &own.hints, &[])
        })
    }
}

pub struct Windows;

impl Area for Windows {
    type Step = Create<Window>;

    fn propose(&self, proposal: &mut Proposal<'_, '_, '_>) -> Option<Self::Step> {
        let (parent, size) =
            resource_is_due(proposal, Focus::OneSided).then(|| draw_parent(proposal))?;
        let hints = draw_hints(proposal, Hint::is_for_windows);
        let (random, swarm) = (&mut *proposal.random, proposal.swarm);
        let most = swarm.most_bytes.saturating_mul(4).clamp(1024, MOST_BYTES);
        let length = if swarm.has(UNITS) { random.pick([1, 1, 2]) } else { 0 };
        let units = (0..length).map(|_| random.pick([2, 3, 4, 4, 8, 8, 12, 16])).dedup();
        let window = Window {
            units: units.pad_using(1, |_| 1).collect(),
            bytes: random.magnitude(most / 4, most).next_multiple_of(16),
            skew: if swarm.has(SKEWED) { random.pick([1, 4, 4, 8, 8, 24]) } else { 0 },
            empty: (size > 1 && swarm.has(EMPTY)).then(|| random.below(size)),
            hints,
            ..Window::default()
        };
        let window = of_kind(&window, random.pick(WindowKind::iter()));
        Some(Create::propose(proposal, parent, window))
    }

    fn resolve(&self, create: &Self::Step, scope: &Scope) -> Result<Resolved, String> {
        let window @ Window { kind, bytes, units, skew, empty, hints } = &create.method;
        require!((1..=MAX_BYTES).contains(bytes), "a window has from 1 byte to 4 GiB");
        require!(
            units.iter().all(|it| (1..=MAX_UNIT).contains(it)),
            "a unit is from 1 to {MAX_UNIT}"
        );
        require!(*kind != WindowKind::Dynamic || *units == [1], "a dynamic window has no unit");
        require!(!kind.is_allocated_by_mpi() || *skew == 0, "MPI picks the base of this window");
        let keeps_alignment = *kind != WindowKind::Shared || bytes.is_multiple_of(16);
        require!(keeps_alignment, "a shared window's size is a multiple of 16, to align the next");
        check_hints(hints, Hint::is_for_windows)?;
        create.resolve_resource(scope, MAX_REPEAT, |parent| {
            require!(*empty < Some(parent.size()), "the communicator has {} ranks", parent.size());
            Ok(Structure::Window { parent: create.parent, window: window.clone() })
        })
    }

    fn function(&self, create: &Self::Step) -> Option<String> {
        Some(create.method.kind.function().to_owned())
    }

    fn needs(&self, create: &Self::Step) -> Vec<Capability> {
        let is_shared = create.method.kind == WindowKind::Shared;
        chain!([Capability::Windows], is_shared.then_some(Capability::OneNode)).collect()
    }

    fn lower(&self, create: &Self::Step, resolved: &Resolved, members: &mut [&mut RankScript]) {
        for (member, rank) in members.iter_mut().enumerate() {
            let [make, free] = calls(create, member, resolved.comm.size());
            create.lower(resolved, rank, make, free);
        }
    }

    fn features(&self, create: &Self::Step, _: &Resolved, features: &mut Features) {
        create.add_features(Constructor::Window, features);
        features.tags.extend(tags(&create.method));
    }

    fn complexity(&self, create: &Self::Step) -> Complexity {
        let Window { bytes, units, hints, .. } = &create.method;
        let unusual =
            tags(&create.method).filter(|it| !matches!(it, Tag::Choice(it) if it.is_plain()));
        let size = if *bytes == Window::default().bytes { 0 } else { *bytes };
        let complexity = create.complexity(unusual.count() + units.len() + hints.len());
        Complexity { other_numbers: size, ..complexity }
    }

    fn simpler(&self, create: &Self::Step, _: &Resolved, aspect: Aspect) -> Vec<Self::Step> {
        let (own, plain) = (&create.method, Window::default());
        if aspect == Aspect::Numbers {
            let sizes = chain!([plain.bytes], smaller_numbers(own.bytes / 16).map(|it| it * 16));
            return sizes.map(|bytes| create.with(Window { bytes, ..own.clone() })).collect();
        }
        create.simpler(aspect, || {
            let only_kind = Window { kind: own.kind, bytes: own.bytes, ..plain.clone() };
            let fewer_hints = own.hints.iter().map(|hint| Window {
                hints: own.hints.iter().copied().filter(|it| it != hint).collect(),
                ..own.clone()
            });
            let one_less = [
                of_kind(own, plain.kind),
                Window { units: plain.units.clone(), ..own.clone() },
                Window { units: own.units[..1].to_vec(), ..own.clone() },
                Window { skew: 0, ..own.clone() },
                Window { empty: None, ..own.clone() },
            ];
            chain!([of_kind(&only_kind, plain.kind), only_kind], one_less, fewer_hints).collect()
        })
    }

    fn remove_member(&self, create: &mut Self::Step, gone: usize, _: usize) {
        let kept = create.method.empty.filter(|empty| *empty != gone);
        create.method.empty = kept.map(|empty| empty - usize::from(empty > gone));
    }

    fn layers(&self, _: &Self::Step) -> Vec<Layer> {
        vec![Layer::OneSided]
    }

    fn alternatives(&self, create: &Self::Step) -> Option<Alternatives<Self::Step>> {
        let (own, tag) = (&create.method, |kind: WindowKind| Tag::Choice(kind.into()));
        let others = WindowKind::iter().filter(|kind| *kind != own.kind);
        let others = others.map(|kind| (tag(kind), create.with(of_kind(own, kind)))).collect();
        Some(Alternatives { own: tag(own.kind), others })
    }
}

/// Without what that kind cannot have.
fn of_kind(window: &Window, kind: WindowKind) -> Window {
    let skew = if kind.is_allocated_by_mpi() { 0 } else { window.skew };
    let units = if kind == WindowKind::Dynamic { vec![1] } else { window.units.clone() };
    Window { kind, skew, units, ..window.clone() }
}

pub fn tags(window: &Window) -> impl Iterator<Item = Tag> {
    let properties = [
        (Property::Unit, window.units != [1]),
        (Property::UnalignedWindow, window.skew != 0),
        (Property::EmptyWindow, window.empty.is_some()),
    ];
    let properties = properties.into_iter().filter(|(_, holds)| *holds).map(|it| it.0.into());
    let hints = window.hints.iter().map(|hint| Choice::from(*hint));
    chain!([window.kind.into()], hints).map(Tag::Choice).chain(properties)
}

/// Those that make it, and those that free it.
fn calls(create: &Create<Window>, member: usize, size: usize) -> [Script; 2] {
    let (own, slot, handle) = (&create.method, create.id.slot(), window(create.id));
    let (bytes, skew) = (own.bytes_of(member), u64::from(own.skew));
    let prepare =
        |memory| Instruction::Prepare(Buffer { slot, bytes: skew + bytes, skew: 0, memory });
    let base = Arg::Buffer { slot, offset: skew as i64 };
    let sizes = [Arg::Int(bytes as i64), Arg::Int(own.unit_of(member) as i64)];
    let (before, after) = match own.kind {
        WindowKind::Create => (chain!([base.clone()], sizes.clone()).collect(), None),
        WindowKind::Allocate | WindowKind::Shared => (sizes.to_vec(), Some(Arg::NewBuffer(slot))),
        WindowKind::Dynamic => (Vec::new(), None),
    };
    let mut make = with_hints(&own.hints, |info| {
        let args =
            chain!(before, [info, communicator(create.parent)], after, [Arg::Pointer(handle)]);
        call(own.kind.function(), args)
    });
    match own.kind.is_allocated_by_mpi() {
        true => make.push(prepare(Memory::Library)),
        false => make.insert(0, prepare(Memory::Reused)),
    }
    let win = Arg::Value(handle);
    make.push(call("MPI_Win_set_errhandler", [win.clone(), constant("MPI_ERRORS_RETURN")]));
    let mut free = vec![call("MPI_Win_free", [Arg::Pointer(handle)])];
    if own.kind == WindowKind::Dynamic && bytes > 0 {
        make.push(call("MPI_Win_attach", [win.clone(), base.clone(), sizes[0].clone()]));
        free.insert(0, call("MPI_Win_detach", [win.clone(), base]));
    }
    // Memory that need not be contiguous may be padded, and an empty part has no unit.
    let next = (member + 1) % size;
    if own.kind == WindowKind::Shared && own.hints.is_empty() && own.bytes_of(next) > 0 {
        let args = [win, int(next), Arg::Pointer(ADDRESS), Arg::Pointer(INDEX), Arg::Scratch(8)];
        for (result, value) in [(ADDRESS, own.bytes), (INDEX, own.unit_of(next))] {
            make.push(check(
                "MPI_Win_shared_query",
                args.clone(),
                result,
                [Arg::Int(value as i64)],
            ));
        }
    }
    [make, free]
}
