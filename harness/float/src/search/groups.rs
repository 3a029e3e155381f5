//! Groups of targets that are given the same programs, and the share of the jobs that each gets.

use layerfuzz_core::TargetId;

use crate::backend::wasm::Floats;
use crate::generate::{Config, Theme, survey_size};
use crate::language::{Construct, Profile};
use crate::run::c::Family;
use crate::run::wasm::EngineKind;
use crate::run::{FloatTarget, Toolchain};

/// A little more than the usual size of a program for an outside compiler.
const OUTSIDE_PROGRAM_NODES: u64 = 375;

/// What [`importance`] adds up to, over the targets of one tool.
const PARTS_OF_A_TOOL: f64 = 32.0;

pub struct TargetGroup {
    pub targets: Vec<TargetId>,
    /// The user named its tool.
    pub requested: bool,
    /// It is a backend of an outside compiler.
    pub is_outside: bool,
    /// Programs in one job, chosen so that every job takes a few tenths of a second.
    pub batch: u64,
    /// Groups of definitions in one program.
    pub program_size: usize,
    /// Programs in a survey of what these targets accept.
    pub survey_size: u64,
    /// How many jobs it gets, relative to the other groups that are named, or are not.
    pub weight: f64,
    /// What all of its targets accept.
    pub profile: Profile,
    /// The kinds of its jobs, which it goes through again and again.
    pub rota: &'static [JobKind],
    /// Functions in one sweep.
    pub sweep_size: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum JobKind {
    Programs(Theme),
    Sweep,
}

/// The jobs are first shared between these, and then between the groups of each.
#[derive(Clone, Copy, PartialEq)]
enum Category {
    InProcess,
    WasmTools,
    C,
    OtherMachines,
    Pairs,
    Outside,
}

/// Targets with the same key can share one batch of programs, and one module.
#[derive(PartialEq)]
enum GroupKey {
    Wasm { floats: Floats, is_optimized: bool, kind: Option<EngineKind>, profile: Profile },
    Alone(TargetId),
}

/// Generated programs use nothing from `skip`.
pub fn group_targets(targets: &[FloatTarget], skip: Profile) -> Vec<TargetGroup> {
    let mut members = Vec::<(GroupKey, Vec<TargetId>)>::new();
    for (id, target) in targets.iter().enumerate() {
        let key = key(id, target);
        match members.iter_mut().find(|(known, _)| *known == key) {
            Some((_, ids)) => ids.push(id),
            None => members.push((key, vec![id])),
        }
    }
    let firsts = Vec::from_iter(members.iter().map(|(_, ids)| &targets[ids[0]]));
    let groups = members.into_iter().map(|(_, ids)| {
        let first = &targets[ids[0]];
        let is_peer = |other: &&&FloatTarget| {
            (category(other), other.requested) == (category(first), first.requested)
        };
        let peers = Vec::from_iter(firsts.iter().copied().filter(|it| is_peer(&it)));
        // Each named tool gets as much as any other. Those that were found share their category.
        let parts = match category(first) {
            Category::Pairs => PARTS_OF_A_TOOL * peers.len() as f64,
            _ if first.requested => PARTS_OF_A_TOOL,
            _ => peers.into_iter().map(importance).sum(),
        };
        let share = if first.requested { 1.0 } else { category(first).share() };
        let profile =
            ids.iter().fold(skip.complement(), |all, id| all.intersection(targets[*id].profile));
        TargetGroup {
            targets: ids,
            requested: first.requested,
            is_outside: first.outside().is_some(),
            batch: batch(first),
            // An outside compiler takes about as long for a long program as for a short one.
            program_size: if first.outside().is_some() { 20 } else { Config::DEFAULT.groups },
            survey_size: survey_size(profile),
            weight: share * importance(first) / parts,
            profile,
            rota: rota(first),
            sweep_size: sweep_size(first),
        }
    });
    groups.collect()
}

fn key(id: TargetId, target: &FloatTarget) -> GroupKey {
    let profile = target.profile;
    match &target.toolchain {
        // It is as quick as an interpreting engine, and saves generating programs for it alone.
        Toolchain::Interpreter => {
            let kind = Some(EngineKind::EmbeddedInterpreter);
            GroupKey::Wasm {
                floats: Floats::Boxed,
                is_optimized: false,
                kind,
                profile: Profile::WASM,
            }
        }
        Toolchain::Wasm(wasm) if wasm.engine.kind() > EngineKind::Subprocess => GroupKey::Alone(id),
        Toolchain::Wasm(wasm) => {
            // Once a job has to start a process, the speed of an embedded engine hardly matters.
            let kind = (!wasm.starts_a_process()).then(|| wasm.engine.kind());
            let is_optimized = wasm.optimizer.is_some();
            GroupKey::Wasm { floats: wasm.floats, is_optimized, kind, profile }
        }
        Toolchain::C(_) | Toolchain::Outside(_) => GroupKey::Alone(id),
    }
}

fn category(target: &FloatTarget) -> Category {
    match &target.toolchain {
        Toolchain::Wasm(wasm) if wasm.starts_a_process() => Category::WasmTools,
        Toolchain::Interpreter | Toolchain::Wasm(_) => Category::InProcess,
        Toolchain::C(_) if target.is_pair() => Category::Pairs,
        Toolchain::C(build) if build.compiler.emulator.is_some() => Category::OtherMachines,
        Toolchain::C(_) => Category::C,
        Toolchain::Outside(_) => Category::Outside,
    }
}

impl TargetGroup {
    /// Whether it is the main target of a tool that the user named.
    pub fn starts_with_smoke(&self) -> bool {
        self.requested && self.weight > 1.0 / 3.0
    }
}

impl Category {
    fn share(self) -> f64 {
        match self {
            Self::C => 6.0,
            Self::InProcess | Self::WasmTools | Self::OtherMachines | Self::Outside => 3.0,
            Self::Pairs => 2.0,
        }
    }
}

/// Its part among the targets of its tool.
fn importance(target: &FloatTarget) -> f64 {
    match &target.toolchain {
        Toolchain::C(_) if target.is_pair() => 16.0,
        // It has no optimizer, so it has few faults to find.
        Toolchain::C(build) if build.compiler.family == Family::Tcc && !target.requested => 4.0,
        Toolchain::C(build) => build.importance().into(),
        Toolchain::Wasm(wasm) if wasm.engine.kind() == EngineKind::Translator => 3.0,
        Toolchain::Wasm(wasm) if wasm.floats == Floats::Unboxed => 26.0,
        Toolchain::Interpreter | Toolchain::Wasm(_) => 6.0,
        Toolchain::Outside(_) => PARTS_OF_A_TOOL,
    }
}

fn rota(target: &FloatTarget) -> &'static [JobKind] {
    use JobKind::Sweep;
    const ANY: JobKind = JobKind::Programs(Theme::Anything);
    const LOOPS: JobKind = JobKind::Programs(Theme::Loops);
    const CALLS: JobKind = JobKind::Programs(Theme::Calls);
    match &target.toolchain {
        Toolchain::C(_) if target.is_pair() => &[CALLS],
        Toolchain::C(build) if build.compiler.family == Family::Tcc || build.flags == ["-O0"] => {
            &[ANY, Sweep, CALLS, Sweep, ANY, Sweep, LOOPS]
        }
        // A vector unit matters most to loops. A job of those takes a third of the time of a sweep.
        Toolchain::C(build) if !build.is_plain() => {
            &[LOOPS, Sweep, LOOPS, LOOPS, Sweep, LOOPS, ANY, Sweep, LOOPS, CALLS, Sweep]
        }
        Toolchain::C(_) => {
            &[Sweep, Sweep, LOOPS, Sweep, ANY, Sweep, Sweep, LOOPS, Sweep, CALLS, Sweep]
        }
        Toolchain::Wasm(wasm)
            if wasm.floats == Floats::Unboxed && target.profile.has(Construct::Externs) =>
        {
            &[ANY, Sweep, Sweep, LOOPS, Sweep, Sweep, CALLS, Sweep]
        }
        Toolchain::Interpreter | Toolchain::Wasm(_) | Toolchain::Outside(_) => &[ANY],
    }
}

pub fn sweep_size(target: &FloatTarget) -> u64 {
    match &target.toolchain {
        // Several engines run each of its modules.
        Toolchain::Wasm(wasm) if wasm.engine.kind() != EngineKind::Wasi => 1000,
        Toolchain::C(build) if build.importance() == 1 => 400,
        _ => 2000,
    }
}

fn batch(target: &FloatTarget) -> u64 {
    match &target.toolchain {
        Toolchain::Interpreter => 1000,
        Toolchain::Wasm(wasm) if wasm.engine.kind() == EngineKind::Wasi => 80,
        Toolchain::Wasm(wasm) if wasm.starts_a_process() => 25,
        Toolchain::Wasm(wasm) if wasm.engine.kind() == EngineKind::EmbeddedInterpreter => 1000,
        Toolchain::Wasm(_) => 20,
        Toolchain::C(build) if build.compiler.family == Family::Tcc => 400,
        Toolchain::C(build) if build.flags.iter().any(|flag| flag == "-O0") => 80,
        Toolchain::C(_) => 40,
        Toolchain::Outside(backend) => {
            (backend.compiler.dialect.max_nodes_together() as u64 / OUTSIDE_PROGRAM_NODES).max(2)
        }
    }
}
