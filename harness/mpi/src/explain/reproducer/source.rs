//! Assembles a reproducer's source.

use itertools::Itertools;
use layerfuzz_core::text::printable;
use layerfuzz_core::{Failure, shell};
use layerfuzz_rank::script::{Instruction, Script};

use super::checks::Checks;
use super::code::{Statement, merge, wrap};
use super::exact::ExactBuffers;
use super::plain::PlainBuffers;
use super::writer::{Buffers, ThreadFunction, Writer};
use crate::area::communicators::{Create, Method};
use crate::case::{self, Plan, Step};
use crate::model::settings::THREADS;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Style {
    /// Typed arrays, with values that follow a formula.
    Plain,
    /// The bytes that the worker used.
    Exact,
    /// The same, in pages like the worker's.
    Mapped,
}

/// A header, and the words that need it.
const HEADERS: [(&str, &[&str]); 13] = [
    ("complex.h", &[" complex"]),
    ("fenv.h", &["fesetround("]),
    ("math.h", &["fabs(", "INFINITY"]),
    ("mpi.h", &["MPI_"]),
    ("pthread.h", &["pthread_"]),
    ("stdbool.h", &["bool "]),
    ("stdint.h", &["8_t ", "16_t ", "32_t ", "64_t "]),
    ("stdio.h", &["printf(", "remove("]),
    ("stdlib.h", &["alloc(", " NULL", "(NULL"]),
    ("string.h", &["memset(", "memcmp("]),
    ("sys/mman.h", &["mmap("]),
    ("unistd.h", &["alarm(", "usleep("]),
    ("wchar.h", &["wchar_t"]),
];

/// Constants that stand for an array, and the false warning that some `mpi.h` gives for each.
const FALSE_WARNINGS: [(&str, &str); 2] =
    [("MPI_STATUSES_IGNORE", "-Wstringop-overflow"), ("MPI_UNWEIGHTED", "-Wstringop-overread")];

const INIT_THREAD: [&str; 3] = [
    "int provided;",
    "MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);",
    "if (provided < MPI_THREAD_MULTIPLE) return MPI_Finalize();",
];

/// Long enough for a healthy library on a machine that we do not know, whose ranks may spin on too
/// few cores.
pub fn watchdog_seconds(plan: &Plan) -> u64 {
    let rounds = |step: &Step| match step {
        Step::Create(create) => create.repeat,
        Step::Grid(create) => create.repeat,
        Step::Window(create) => create.repeat,
        Step::Transfer(transfer) => transfer.repeat * (1 + u32::from(transfer.late.is_some())),
        _ => 1,
    };
    let rounds: u64 = plan.steps.iter().map(|step| u64::from(rounds(step))).sum();
    let threads = plan.steps.iter().map(|step| match step {
        Step::Create(Create { method: Method::Threads { count, rounds }, .. }) => count * rounds,
        _ => 1,
    });
    let rounds = rounds * u64::from(threads.max().unwrap_or(1));
    10 * (plan.ranks.div_ceil(2) as u64 + rounds / 8)
}

/// The program without its opening comment. `None` if the plan cannot be said in this style.
pub fn program(plan: &Plan, checks: &Checks, style: Style) -> Option<String> {
    let resolved = plan.resolve();
    let scripts = case::scripts(plan.ranks, &plan.steps, &resolved);
    let mut buffers: Box<dyn Buffers> = match style {
        Style::Plain => Box::new(PlainBuffers::new(plan, &resolved, checks)?),
        Style::Exact | Style::Mapped => {
            Box::new(ExactBuffers::new(plan, &scripts, checks, style == Style::Mapped))
        }
    };
    let mut writer = Writer::new(plan, &scripts, checks, &mut *buffers);
    let steps = steps(plan, &scripts, &mut writer)?;
    let has_notes = steps.iter().any(|step| step.contains("tell_left("));

    let threads = thread_functions(&mut writer);
    let mut start = match plan.launch_settings().contains_key(THREADS) {
        true => INIT_THREAD.map(String::from).to_vec(),
        false => vec!["MPI_Init(&argc, &argv);".to_owned()],
    };
    start.push("MPI_Comm_rank(MPI_COMM_WORLD, &rank);".to_owned());
    start.extend(has_notes.then(|| "MPI_Comm_dup(MPI_COMM_WORLD, &notes);".to_owned()));
    let watchdog = || format!("alarm({}); /* ends a hang */", watchdog_seconds(plan));
    start.extend(checks.watchdog.then(watchdog));
    let wait = "while (note_count) MPI_Wait(&noted[--note_count], MPI_STATUS_IGNORE);\n";
    let end = format!("{}MPI_Finalize();", if has_notes { wait } else { "" });
    let start = [writer.definitions.locals(), start].concat().join("\n");
    let main = [start].into_iter().chain(steps).chain([end]).join("\n\n");

    let mut functions = [writer.definitions.functions(), &threads].concat();
    let mut helpers = writer.buffers.helpers();
    helpers.push(("notes", include_str!("barrier.c").trim().to_owned()));
    helpers.push(("load(", include_str!("load.c").trim().to_owned()));
    helpers.push(("swap_bytes(", include_str!("swap_bytes.c").trim().to_owned()));
    helpers.push(("be_late(", include_str!("late.c").trim().to_owned()));
    for (usage, piece) in helpers.into_iter().rev() {
        if functions.iter().chain([&main]).any(|text| text.contains(usage)) {
            functions.insert(0, piece);
        }
    }
    let (globals, status) = match functions.iter().any(|text| text.contains("errors++")) {
        true => ("static int rank, errors;", "errors != 0"),
        false => ("static int rank;", "0"),
    };
    let main = format!("{main}\nreturn {status};");
    let main = main.lines().map(|line| format!("    {line}").trim_end().to_owned()).join("\n");
    functions.push(format!("int main(int argc, char **argv) {{\n{main}\n}}"));
    let code = functions.join("\n\n");
    let variables = [writer.definitions.variables(&code), vec![globals.to_owned()]].concat();
    let text = format!("{}\n\n{code}", variables.join("\n"));
    let text = format!("{}\n\n{text}", preamble(&writer, &text));
    Some(text.lines().flat_map(wrap::code).join("\n") + "\n")
}

fn thread_functions(writer: &mut Writer<'_>) -> Vec<String> {
    let text = |ThreadFunction { name, start, bodies }| {
        let bodies = bodies.iter().map(|(rank, body): &(usize, Vec<Statement>)| (*rank, &body[..]));
        let lines = [
            start,
            merge(bodies.collect(), &mut writer.definitions),
            vec!["return NULL;".to_owned()],
        ];
        let lines = lines.concat().iter().map(|line| format!("    {line}\n")).join("");
        format!("static void *{name}(void *argument) {{\n{lines}}}")
    };
    std::mem::take(&mut writer.threads).into_values().map(text).collect()
}

/// The lines of each step that has any.
fn steps(plan: &Plan, scripts: &[Script], writer: &mut Writer<'_>) -> Option<Vec<String>> {
    // Each rank's statements, by the step during which it comes to them.
    let mut by_step: Vec<Vec<Vec<Statement>>> =
        vec![vec![Vec::new(); plan.ranks]; plan.steps.len() + 1];
    for (rank, script) in scripts.iter().enumerate() {
        writer.begin_rank(rank);
        let mut current = 0;
        for instruction in script {
            if let Instruction::Step(step) = instruction {
                current = current.max(*step as usize);
            }
            by_step[current][rank].extend(writer.statements(instruction)?);
        }
    }
    let lines = |ranks: &Vec<Vec<Statement>>| {
        let ranks = ranks.iter().map(Vec::as_slice).enumerate().collect();
        merge(ranks, &mut writer.definitions).join("\n")
    };
    Some(by_step.iter().map(lines).filter(|lines| !lines.is_empty()).collect())
}

pub fn opening_comment(failure: &Failure, target: &str, commands: &[String]) -> String {
    const INDENT: &str = "   ";
    let columns = wrap::COLUMNS - INDENT.len() - " */".len();
    // A library's words and a user's paths must not end the comment.
    let harmless =
        |text: &str| printable(text).replace("*/", "* /").replace("/*", "/ *").replace('\n', " ");
    let summary = shell::hide_home(&failure.summary);
    let summary = harmless(&format!("Exits 0 where MPI is right. On {target}: {summary}"));
    let commands = commands.iter().flat_map(|it| wrap::command(&harmless(it), columns));
    let mut lines = wrap::prose(&summary, columns).into_iter().chain(commands);
    format!("/* {}\n*/\n", lines.join(&format!("\n{INDENT}")))
}

fn preamble(writer: &Writer<'_>, text: &str) -> String {
    let used = HEADERS.iter().filter(|(_, words)| words.iter().any(|word| text.contains(word)));
    let mut lines = used.map(|(header, _)| format!("#include <{header}>")).collect_vec();
    if !writer.persistent.is_empty() {
        lines.push("#if defined(OPEN_MPI) && OMPI_MAJOR_VERSION < 5".to_owned());
        lines.push("#include <mpi-ext.h>".to_owned());
        let extension = |name: &&str| format!("#define {name} {}", name.replace("MPI_", "MPIX_"));
        lines.extend(writer.persistent.iter().map(extension));
        lines.push("#endif".to_owned());
    }
    for (constant, warning) in FALSE_WARNINGS.iter().filter(|row| text.contains(row.0)) {
        lines.push(format!("#if __GNUC__ >= 11 /* It takes {constant} for an empty array. */"));
        lines.push(format!("#pragma GCC diagnostic ignored \"{warning}\"\n#endif"));
    }
    lines.join("\n")
}
