//! Tests of the crate's design: every row of the tables works, and modules import one way.

use std::collections::BTreeSet;
use std::path::Path;

use layerfuzz_core::Entropy;
use layerfuzz_rank::script::{Instruction, MAX_ARGUMENTS};
use strum::IntoEnumIterator;

use crate::calls::{Call, Form};
use crate::case::{self, Plan};
use crate::generate::{self, ENTROPY_BYTES, Profile};
use crate::script::names;
use crate::sibling::Api;
use crate::sibling::pvm::Pvm;
use crate::sibling::shmem::OpenShmem;

/// The plainest plan that makes this call, on a communicator that suits it.
fn plan_of(call: Call, form: Form) -> Plan {
    let (comm, data) = match form {
        Form::Blacs if call.has_data() => {
            ("grid rows=1 members=0,1", "comm=1 type=matrix(1,1,1,general,int)")
        }
        Form::Blacs => ("grid rows=1 members=0,1", "comm=1"),
        _ if call.is_one_sided() => ("window", "window=1 sync=lock"),
        _ if call.is_on_file() => ("file", "file=1"),
        _ => ("cart dims=2 periodic=false", "comm=1"),
    };
    let counts = vec!["1"; call.count_slots(2)].join(",");
    let to = if call.has_receiver() { "to=1" } else { "" };
    let step = format!("{call} form={form} {to} count={counts} {data}");
    format!("layerfuzz plan 1\nranks 2\n{comm} new=1\n{step}").parse().unwrap()
}

#[test]
fn every_call_in_every_form_is_read_printed_and_lowered_to_its_function() {
    for (call, form) in Call::iter().flat_map(|call| call.forms().iter().map(move |it| (call, *it)))
    {
        let plan = plan_of(call, form);
        assert_eq!(plan.to_string().parse::<Plan>().unwrap(), plan);
        let scripts = case::scripts(plan.ranks, &plan.steps, &plan.resolve());
        let calls = Vec::from_iter(scripts[0].iter().filter_map(|instruction| match instruction {
            Instruction::Call(call) => Some((names::text(call.function), call.args.len())),
            _ => None,
        }));
        let function = plan.steps[1].function().unwrap();
        assert!(calls.iter().any(|(name, _)| *name == function), "{plan}{calls:?}");
        assert!(calls.iter().all(|(_, arguments)| *arguments <= MAX_ARGUMENTS), "{plan}{calls:?}");
    }
}

#[test]
fn a_module_imports_only_those_before_it() {
    const ORDER: [&str; 14] = [
        "calls",
        "model",
        "script",
        "random",
        "area",
        "library",
        "case",
        "sibling",
        "generate",
        "run",
        "record",
        "search",
        "explain",
        "benchmark",
    ];
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    for (position, module) in ORDER.into_iter().enumerate() {
        let files = walkdir::WalkDir::new(source.join(module)).into_iter().map(Result::unwrap);
        for file in files.filter(|file| file.file_type().is_file()) {
            let text = std::fs::read_to_string(file.path()).unwrap();
            let imported = text.split("crate::").skip(1);
            for name in imported.filter_map(|it| it.split(|c: char| !c.is_alphabetic()).next()) {
                assert!(ORDER[..=position].contains(&name), "{:?} imports `{name}`", file.path());
            }
        }
    }
}

#[test]
fn a_siblings_plans_use_all_its_calls_and_flags_are_read_back_and_also_run_on_mpi() {
    for api in [Api::Sibling(&Pvm), Api::Sibling(&OpenShmem)] {
        let (mut calls, mut flags) = (BTreeSet::new(), BTreeSet::new());
        for seed in 0..400 {
            let profile = Profile { api, ranks: 1 + seed as usize % 6, ..Profile::default() };
            let plan = generate::plan(&mut Entropy::new(seed).draw(ENTROPY_BYTES), &profile, &[]);
            assert_eq!(plan.to_string().parse::<Plan>().unwrap(), plan);
            assert_eq!(api.lacks_for(&plan), None, "{plan}");
            for api in [api, Api::Mpi] {
                let scripts = api.scripts(plan.ranks, &plan.steps, &plan.resolve());
                let has_room = |instruction: &Instruction| match instruction {
                    Instruction::Call(call) => call.args.len() <= MAX_ARGUMENTS,
                    _ => true,
                };
                assert!(scripts.iter().flatten().all(has_room), "{plan}");
            }
            calls.extend(plan.transfers().map(|transfer| transfer.call));
            flags.extend(plan.transfers().flat_map(|transfer| transfer.flags.clone()));
        }
        let library = api.description().unwrap();
        assert_eq!(calls, library.calls.iter().copied().collect());
        assert!(library.flags.iter().all(|flag| flags.contains(flag)), "{flags:?}");
    }
}
