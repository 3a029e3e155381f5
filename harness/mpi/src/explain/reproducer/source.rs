//! Assembles a reproducer's source.

use itertools::{Itertools, chain};
use layerfuzz_core::text::printable;
use layerfuzz_core::{Failure, shell};
use layerfuzz_rank::script::{Instruction, Script};

use super::checks::Checks;
use super::code::{Statement, merge, wrap};
use super::exact::ExactBuffers;
use super::plain::PlainBuffers;
use super::writer::{Buffers, ThreadFunction, Writer};
use crate::area::communicators::{Create, Method};
use crate::case::{Plan, Step};
use crate::model::settings::THREADS;
use crate::run::stack::Stack;
use crate::sibling::Api;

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
    ("stdlib.h", &["alloc(", " NULL", "(NULL", "exit(1)"]),
    ("string.h", &["memset(", "memcmp(", "memcpy("]),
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
pub fn program(api: Api, plan: &Plan, checks: &Checks, style: Style) -> Option<String> {
    if api.lacks_for(plan).is_some() {
        return None;
    }
    let (resolved, frame) = (plan.resolve(), api.sibling().map(|it| it.frame(plan)));
    let scripts = api.scripts(plan.ranks, &plan.steps, &resolved);
    let mut buffers: Box<dyn Buffers> = match style {
        Style::Plain => Box::new(PlainBuffers::new(api, plan, &resolved, checks)?),
        Style::Exact | Style::Mapped => {
            Box::new(ExactBuffers::new(plan, &scripts, checks, style == Style::Mapped))
        }
    };
    let mut writer = Writer::new(frame.as_ref(), plan, &scripts, checks, &mut *buffers);
    let steps = steps(plan, &scripts, &mut writer)?;

    let threads = thread_functions(&mut writer);
    let is_used = |usage: &str| steps.iter().any(|step| step.contains(usage));
    let (mut start, end, pieces) = match &frame {
        Some(frame) => {
            let pieces = frame.pieces.iter().filter(|it| is_used(it.usage));
            let set_up = pieces.clone().map(|it| it.set_up.clone()).filter(|it| !it.is_empty());
            let start = chain!(frame.start.clone(), writer.definitions.allocations(), set_up);
            (
                start.collect(),
                frame.end.join("\n"),
                pieces.map(|it| it.definition.clone()).collect(),
            )
        }
        None => frame_of_mpi(plan, is_used("tell_left("), writer.definitions.allocations()),
    };
    let watchdog = || format!("alarm({}); /* ends a hang */", watchdog_seconds(plan));
    start.extend(checks.watchdog.then(watchdog));

    let start = [writer.definitions.locals(), start].concat().join("\n");
    let main = [start].into_iter().chain(steps).chain([end]).join("\n\n");

    let mut functions = [writer.definitions.functions(), &threads].concat();
    let mut helpers = writer.buffers.helpers();
    helpers.push(("load(", include_str!("load.c").trim().to_owned()));
    helpers.push(("swap_bytes(", include_str!("swap_bytes.c").trim().to_owned()));
    helpers.extend(frame.is_none().then(|| ("be_late(", include_str!("late.c").trim().to_owned())));
    for (usage, piece) in helpers.into_iter().rev() {
        if functions.iter().chain([&main]).any(|text| text.contains(usage)) {
            functions.insert(0, piece);
        }
    }
    functions.splice(..0, pieces);
    let (globals, status) = match functions.iter().any(|text| text.contains("errors++")) {
        true => ("static int rank, errors;", "errors != 0"),
        false => ("static int rank;", "0"),
    };
    let main = format!("{main}\nreturn {status};");
    let main = main.lines().map(|line| format!("    {line}").trim_end().to_owned()).join("\n");
    let parameters = if main.contains("&argc") { "int argc, char **argv" } else { "void" };
    functions.push(format!("int main({parameters}) {{\n{main}\n}}"));
    let code = functions.join("\n\n");
    let variables = [writer.definitions.variables(&code), vec![globals.to_owned()]].concat();
    let text = format!("{}\n\n{code}", variables.join("\n"));
    let text = format!("{}\n\n{text}", preamble(api, &writer, &text));
    Some(text.lines().flat_map(wrap::code).join("\n") + "\n")
}

/// The lines that start MPI, those that end it, and the functions that they need.
fn frame_of_mpi(
    plan: &Plan,
    has_notes: bool,
    allocations: Vec<String>,
) -> (Vec<String>, String, Vec<String>) {
    let mut start = allocations;
    match plan.launch_settings().contains_key(THREADS) {
        true => start.extend(INIT_THREAD.map(String::from)),
        false => start.push("MPI_Init(&argc, &argv);".to_owned()),
    }
    start.push("MPI_Comm_rank(MPI_COMM_WORLD, &rank);".to_owned());
    start.extend(has_notes.then(|| "MPI_Comm_dup(MPI_COMM_WORLD, &notes);".to_owned()));
    let wait = "while (note_count) MPI_Wait(&noted[--note_count], MPI_STATUS_IGNORE);\n";
    let end = format!("{}MPI_Finalize();", if has_notes { wait } else { "" });
    (start, end, Vec::from_iter(has_notes.then(|| include_str!("barrier.c").trim().to_owned())))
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

pub fn opening_comment(failure: &Failure, stack: &Stack, commands: &[String]) -> String {
    const INDENT: &str = "   ";
    let columns = wrap::COLUMNS - INDENT.len() - " */".len();
    // A library's words and a user's paths must not end the comment.
    let harmless =
        |text: &str| printable(text).replace("*/", "* /").replace("/*", "/ *").replace('\n', " ");
    let summary = shell::hide_home(&failure.summary);
    let (library, target) = (stack.api().name(), &stack.name);
    let summary = harmless(&format!("Exits 0 where {library} is right. On {target}: {summary}"));
    let commands = commands.iter().flat_map(|it| wrap::command(&harmless(it), columns));
    let mut lines = wrap::prose(&summary, columns).into_iter().chain(commands);
    format!("/* {}\n*/\n", lines.join(&format!("\n{INDENT}")))
}

fn preamble(api: Api, writer: &Writer<'_>, text: &str) -> String {
    let used = HEADERS.iter().filter(|(_, words)| words.iter().any(|word| text.contains(word)));
    let used = used.map(|row| row.0).chain(api.description().map(|it| it.header)).sorted();
    let mut lines = used.map(|header| format!("#include <{header}>")).collect_vec();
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
