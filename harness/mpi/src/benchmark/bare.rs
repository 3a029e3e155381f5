//! The calls of some basic plans as a C program that fills nothing and checks nothing.

use crate::case::{self, Plan};
use crate::explain::reproducer::handle_names;
use crate::model::Settings;
use crate::run::stack::{Launch, Stack};
use crate::script::names;
use anyhow::{Context, Result};
use itertools::Itertools;
use layerfuzz_core::process::{self, Limits};
use layerfuzz_rank::script::{Arg, Handle, HandleKind, Instruction};

/// Runs all of `plans` in a status, `laps` times.
pub fn laps_a_second(stack: &mut Stack, plans: &[Plan], laps: u64) -> Result<f64> {
    let folder = layerfuzz_core::scratch::folder_for_programs()?;
    std::fs::write(folder.path().join("bare.c"), source(plans, laps))?;
    stack.wrapper.compile(folder.path(), &["-w", "bare.c", "-o", "bare"].map(String::from))?;
    stack.preload_yield()?;
    let launch = Launch {
        ranks: plans[0].ranks,
        settings: &Settings::new(),
        program: vec![folder.path().join("bare").display().to_string()],
        scratch: folder.path(),
        env: stack.yielding().into_iter().collect(),
    };
    let mut command = stack.command(launch)?;
    stack.speed_up_start(&mut command, &Settings::new());
    let finished = process::run(&mut command, Limits::seconds(600))?;
    let seconds = finished.stdout_text().lines().find_map(|line| line.parse::<f64>().ok());
    Ok(laps as f64
        / seconds.with_context(|| format!("the C loop failed: {}", finished.stderr_text()))?)
}

fn source(plans: &[Plan], laps: u64) -> String {
    let scripts =
        plans.iter().map(|it| case::scripts(it.ranks, &it.steps, &it.resolve())).collect_vec();
    let of_rank = |rank: usize| {
        let body = scripts.iter().map(|scripts| statements(&scripts[rank])).join("");
        format!("if (rank == {rank}) {{\n{body}}}\n")
    };
    let body = (0..plans[0].ranks).map(of_rank).join("");
    let handles = HandleKind::ALL.map(handle_names).map(|(of, name)| format!("{of} {name}[4096];"));
    let template = include_str!("bare.c").replace("LAPS", &laps.to_string());
    template.replace("HANDLES", &handles.join("\n")).replace("PLANS", &body)
}

fn statements(script: &[Instruction]) -> String {
    let statement = |instruction: &Instruction| match instruction {
        Instruction::Call(call) => {
            format!(
                "{}({});\n",
                names::text(call.function),
                call.args.iter().map(expression).join(", ")
            )
        }
        Instruction::Zero(handle) => format!("{} = 0;\n", expression(&Arg::Value(*handle))),
        Instruction::Repeat { times, body, .. } => {
            format!("for (int round = 0; round < {times}; round++) {{\n{}}}\n", statements(body))
        }
        _ => String::new(),
    };
    script.iter().map(statement).collect()
}

fn expression(arg: &Arg) -> String {
    let handle = |Handle(kind, index): &Handle| format!("{}[{index}]", handle_names(*kind).1);
    let array = |of: &str, values: String| format!("({of}[]){{{values}}}");
    match arg {
        Arg::Int(value) => value.to_string(),
        Arg::Constant(name) => names::text(*name).to_owned(),
        Arg::Letter(letter) => format!("\"{}\"", char::from(*letter)),
        Arg::Buffer { slot, offset } => format!("buffer[{slot}] + {offset}"),
        Arg::Scratch(_) | Arg::LastScratch => "(void *)scratch".to_owned(),
        Arg::Ints(values) => array("int", values.iter().join(", ")),
        Arg::Addresses(values) => array("MPI_Aint", values.iter().join(", ")),
        Arg::Counts(values) => array("MPI_Count", values.iter().join(", ")),
        Arg::Datatypes(values) => array("MPI_Datatype", values.iter().map(expression).join(", ")),
        Arg::Value(it) => handle(it),
        Arg::Pointer(it) => format!("&{}", handle(it)),
        other => unreachable!("basic plans have no {other:?}"),
    }
}
