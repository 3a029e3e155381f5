//! Assembles a reproducer's source.

use itertools::Itertools;
use layerfuzz_core::text::printable;
use layerfuzz_core::{Failure, Symptom, shell};
use layerfuzz_rank::script::Instruction;

use super::helpers;
use super::merge::{Statement, merge};
use super::statements::{Writer, handle_names};
use crate::case::{self, Plan, Step};

#[derive(Clone, Copy, PartialEq)]
pub enum Detail {
    /// Checks only for the symptom that was seen.
    Lean,
    /// Checks all that the worker does, in buffers like the worker's.
    Full,
}

/// Long enough for a healthy library whose ranks spin on too few cores. Our own run of a reproducer
/// waits this long, and a user's, on a machine that we do not know, ten times as long.
pub fn watchdog_seconds(plan: &Plan) -> u64 {
    let rounds = |step: &Step| match step {
        Step::Create(create) => create.repeat,
        Step::Grid(create) => create.repeat,
        Step::Transfer(transfer) => transfer.repeat * (1 + u32::from(transfer.late.is_some())),
        _ => 1,
    };
    plan.ranks.div_ceil(2) as u64
        + plan.steps.iter().map(|step| u64::from(rounds(step))).sum::<u64>() / 8
}

pub fn write(
    plan: &Plan,
    failure: &Failure,
    detail: Detail,
    target: &str,
    commands: &[String],
) -> String {
    let scripts = case::scripts(plan.ranks, &plan.steps, &plan.resolve());
    let mut writer = Writer::new(scripts.iter().flatten(), failure.symptom, detail);
    // Each rank's statements, by the step during which it comes to them.
    let mut by_step: Vec<Vec<Vec<Statement>>> =
        vec![vec![Vec::new(); plan.ranks]; plan.steps.len() + 1];
    for (rank, script) in scripts.iter().enumerate() {
        writer.begin_rank();
        let mut current = 0;
        for instruction in script {
            if let Instruction::Step(step) = instruction {
                current = current.max(*step as usize);
            }
            by_step[current][rank].extend(writer.statements(instruction));
        }
    }

    let handles = writer.handles.iter().map(|(kind, count)| {
        format!("{} {}[{count}];", handle_names(*kind).0, handle_names(*kind).1)
    });
    let buffers = writer.slots.keys().map(|slot| format!("*buf{slot}")).join(", ");
    let mut main = vec![
        (!buffers.is_empty())
            .then(|| format!("char {buffers};"))
            .into_iter()
            .chain(handles)
            .join(" "),
    ];
    main.extend(
        ["MPI_Init(&argc, &argv);", "MPI_Comm_rank(MPI_COMM_WORLD, &rank);"].map(String::from),
    );
    if writer.checks_barriers {
        main.push("MPI_Comm_dup(MPI_COMM_WORLD, &notes);".to_owned());
    }
    if failure.symptom == Symptom::Hang || detail == Detail::Full {
        let seconds = 10 * watchdog_seconds(plan);
        main.push(format!("alarm(argc > 1 ? atoi(argv[1]) : {seconds}); /* ends a hang */"));
    }
    main.extend(
        by_step
            .iter()
            .flat_map(|ranks| merge(ranks.iter().map(Vec::as_slice).enumerate().collect())),
    );
    if writer.checks_barriers {
        main.push(
            "while (note_count) MPI_Wait(&noted[--note_count], MPI_STATUS_IGNORE);".to_owned(),
        );
    }
    main.extend(["MPI_Finalize();", "return wrong != 0;"].map(String::from));
    let main =
        main.iter().filter(|line| !line.is_empty()).map(|line| format!("    {line}\n")).join("");

    let maps = writer
        .maps
        .iter()
        .enumerate()
        .map(|(index, map)| format!("static const long map{index}[] = {map};"));
    let operators = writer
        .operators
        .iter()
        .enumerate()
        .map(|(index, body)| format!("static void combine{index}{body}"));
    let declared = writer.prototypes.values().cloned().chain(maps).chain(operators);
    let mut text =
        declared.chain([format!("\nint main(int argc, char **argv) {{\n{main}}}\n")]).join("\n");
    for (name, piece) in
        helpers::pieces(detail, writer.has_maps, writer.has_rounds).into_iter().rev()
    {
        if text.contains(name) {
            text = format!("{piece}\n{text}");
        }
    }
    format!("{}\n{}\n{text}", header(failure, target, commands), preamble(&writer, &text))
}

fn header(failure: &Failure, target: &str, commands: &[String]) -> String {
    let lines =
        [format!("Exits 0 where MPI is right. On {target}:"), shell::hide_home(&failure.summary)];
    let lines = lines.into_iter().chain(commands.iter().map(|command| format!("  $ {command}")));
    // A library's words and a user's paths must not end the comment.
    format!(
        "/* {} */",
        lines
            .map(|line| printable(&line)
                .replace("*/", "* /")
                .replace("/*", "/ *")
                .replace('\n', " "))
            .join("\n * ")
    )
}

fn preamble(writer: &Writer, text: &str) -> String {
    let uses = |words: &[&str]| words.iter().any(|word| text.contains(word));
    let headers: [(&str, &[&str]); 6] = [
        ("mpi.h", &["MPI_"]),
        ("stdio.h", &["printf("]),
        ("stdlib.h", &["alloc(", "atoi(", "NULL"]),
        ("string.h", &["memset(", "memcpy(", "memcmp("]),
        ("sys/mman.h", &["mmap("]),
        ("unistd.h", &["alarm(", "usleep("]),
    ];
    let mut lines = headers
        .iter()
        .filter(|header| uses(header.1))
        .map(|header| format!("#include <{}>", header.0))
        .collect_vec();
    if !writer.persistent.is_empty() {
        lines.extend(
            ["#if defined(OPEN_MPI) && OMPI_MAJOR_VERSION < 5", "#include <mpi-ext.h>"]
                .map(String::from),
        );
        lines.extend(
            writer
                .persistent
                .iter()
                .map(|name| format!("#define {name} {}", name.replace("MPI_", "MPIX_"))),
        );
        lines.push("#endif".to_owned());
    }
    let globals = [("turn", "static long turn, shift;"), ("scratch", "static void *scratch;")];
    let globals = globals
        .iter()
        .filter(|global| if global.0 == "turn" { writer.has_rounds } else { uses(&[global.0]) });
    lines.push(format!(
        "\n{}",
        ["static int rank, wrong;"].into_iter().chain(globals.map(|global| global.1)).join(" ")
    ));
    lines.join("\n")
}
