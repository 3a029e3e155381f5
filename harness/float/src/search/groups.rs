//! Groups of targets that are given the same programs, and the share of the jobs that each gets.

use layerfuzz_core::TargetId;

use crate::backend::wasm::Floats;
use crate::generate::{Config, survey_size};
use crate::language::Profile;
use crate::run::c::Family;
use crate::run::wasm::EngineKind;
use crate::run::{FloatTarget, Toolchain};

/// A little more than the usual size of a program for an outside compiler.
const OUTSIDE_PROGRAM_NODES: u64 = 375;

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
    /// How many jobs it gets, relative to the other groups.
    pub weight: f64,
}

/// The jobs are first shared between these, and then evenly between the groups of each.
#[derive(Clone, Copy, PartialEq)]
enum Category {
    InProcess,
    WasmTools,
    C,
    Outside,
}

/// Targets with the same key can share one batch of programs, and one module.
#[derive(PartialEq)]
enum GroupKey {
    Wasm { floats: Floats, is_optimized: bool, kind: Option<EngineKind>, profile: Profile },
    Alone(TargetId),
}

pub fn group_targets(targets: &[FloatTarget]) -> Vec<TargetGroup> {
    let mut members = Vec::<(GroupKey, Vec<TargetId>)>::new();
    for (id, target) in targets.iter().enumerate() {
        let key = key(id, target);
        match members.iter_mut().find(|(known, _)| *known == key) {
            Some((_, ids)) => ids.push(id),
            None => members.push((key, vec![id])),
        }
    }
    let categories = Vec::from_iter(members.iter().map(|(_, ids)| category(&targets[ids[0]])));
    let groups = members.into_iter().map(|(_, ids)| {
        let first = &targets[ids[0]];
        let peers = categories.iter().filter(|other| **other == category(first)).count();
        TargetGroup {
            targets: ids,
            requested: first.requested,
            is_outside: first.outside().is_some(),
            batch: batch(first),
            // An outside compiler takes about as long for a long program as for a short one.
            program_size: if first.outside().is_some() { 20 } else { Config::DEFAULT.groups },
            survey_size: survey_size(first.profile),
            weight: share(first) / peers as f64,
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
            GroupKey::Wasm { floats: Floats::Boxed, is_optimized: false, kind, profile }
        }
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
        Toolchain::C(_) => Category::C,
        Toolchain::Outside(_) => Category::Outside,
    }
}

/// The share of the target's whole category.
fn share(target: &FloatTarget) -> f64 {
    match &target.toolchain {
        Toolchain::Outside(_) => 150.0,
        Toolchain::C(build) => {
            let share = if target.requested { 30.0 } else { 6.0 };
            // A compiler with one level would otherwise get a tenth of another's time.
            if build.flags.is_empty() { 3.0 * share } else { share }
        }
        Toolchain::Interpreter | Toolchain::Wasm(_) => 2.0,
    }
}

fn batch(target: &FloatTarget) -> u64 {
    match &target.toolchain {
        Toolchain::Interpreter => 1000,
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
