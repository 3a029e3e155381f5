//! The command line. Scripts are written against it, so it can only grow.

use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use bytesize::ByteSize;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser, Subcommand, ValueHint};
use layerfuzz_core::CampaignKind;
use layerfuzz_core::text::suggestion;

use crate::selection::Selection;

const DEFAULT_OUT: &str = "layerfuzz-out";
/// The form of `emit` that is the language of an outside compiler.
pub const SOURCE_FORM: &str = "source";
const MPI: &str = "MPI targets";
const FLOAT: &str = "Float targets";

/// Finds bugs in MPI libraries, compilers and Wasm engines, minimizes them and names the layer at
/// fault
#[derive(Parser)]
#[command(name = "layerfuzz", version)]
#[command(after_help = "Exit status: 0 for no finding outside --known, 1 for findings, 2 for bad \
    usage, a broken set-up,\nor a target that was asked for and gave no conclusive verdict.")]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Fuzz the targets, and triage what fails
    Run(RunArgs),
    /// Minimize and attribute given cases or cargo-fuzz artifacts
    Triage(TriageArgs),
    /// Run cases or findings on each target, and show the verdicts
    Replay(ReplayArgs),
    /// Fuzz two versions of a tool, and list what got worse, what was fixed and what stayed
    Compare(CompareArgs),
    /// Record the calls of an MPI program, and replay them with checked data
    Record(RecordArgs),
    /// Write random cases, each with a program that checks its own results
    Generate(GenerateArgs),
    /// Show the causes and findings in an output folder, and write its reports again
    Report(ReportArgs),
    /// Add causes or findings to a file of known findings
    Accept(AcceptArgs),
    /// Join output folders, with no duplicates
    Merge(MergeArgs),
    /// Remove from a corpus the cases that reach nothing of their own
    Prune(PruneArgs),
    /// Name the first version that has a finding, and the first that is fixed
    Bisect(BisectArgs),
    /// Run an upper library's own tests on each stack, and name the suspect
    Suite(SuiteArgs),
    /// Measure how well planted faults are found and attributed
    Score(ScoreArgs),
    /// Build the rank workers now, for nodes that have no compiler
    Prepare(Targets),
    /// Show what was found, what is missing, and how to install it
    Doctor(Targets),
    /// Print what a program gives, the C or Wasm that our backends make of it, or its source for an
    /// outside compiler
    Emit {
        #[arg(value_parser = emit_form())]
        form: String,
        program: PathBuf,
        /// The outside compiler in whose language `source` is written
        #[arg(long, value_name = "COMPILER", required_if_eq("form", SOURCE_FORM))]
        compiler: Option<String>,
    },
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

impl Command {
    pub fn starts_processes(&self) -> bool {
        use Command::*;
        !matches!(
            self,
            Report(_) | Accept(_) | Merge(_) | Generate(_) | Emit { .. } | Completions { .. }
        )
    }
}

#[derive(Args)]
pub struct RunArgs {
    /// The campaign to run [default: both]
    #[arg(value_parser = campaign())]
    pub campaign: Option<CampaignKind>,
    /// How long to run after set-up, triage included, such as 90s or 8h
    #[arg(long, value_parser = duration, default_value = "60s")]
    pub time: Duration,
    /// Stop after this many cases of each campaign, however long they take
    #[arg(long, value_name = "N", conflicts_with = "time")]
    #[arg(value_parser = clap::value_parser!(u64).range(1..))]
    pub cases: Option<u64>,
    /// One seed gives one sequence of cases [default: a new one each time]
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
    #[command(flatten)]
    pub subjects: Subjects,
    #[command(flatten)]
    pub output: Output,
    #[command(flatten)]
    pub targets: Targets,
}

#[derive(Args)]
pub struct TriageArgs {
    /// Cases, cargo-fuzz artifacts, or folders of them
    #[arg(value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// Stop after this long [default: when all is done]
    #[arg(long, value_parser = duration)]
    pub time: Option<Duration>,
    #[command(flatten)]
    pub output: Output,
    #[command(flatten)]
    pub targets: Targets,
}

#[derive(Args)]
pub struct ReplayArgs {
    /// Cases, folders of them, or ids of findings and causes. Where a finding's case passes, other
    /// cases of its trigger are tried too
    #[arg(value_name = "CASE")]
    pub paths: Vec<PathBuf>,
    /// The output folder that holds the findings
    #[arg(long, value_name = "DIR", default_value = DEFAULT_OUT, value_hint = ValueHint::DirPath)]
    pub out: PathBuf,
    /// Show what the ranks print, or what a compiler prints when it fails
    #[arg(long)]
    pub show_output: bool,
    /// Run each rank under `gdb`, `valgrind`, or a command such as 'xterm -e gdb'
    #[arg(long, value_name = "TOOL")]
    pub under: Option<String>,
    #[command(flatten)]
    pub targets: Targets,
}

#[derive(Args)]
#[command(override_usage = "layerfuzz compare [OPTIONS] <OLD> <NEW>")]
#[command(after_help = "Exit status: 1 only if something got worse. --plant goes into NEW alone.")]
pub struct CompareArgs {
    /// The old version and the new one: MPI wrappers, C compilers, or what --engine or --compiler
    /// takes. They can also be given through --mpi, --cc, --engine or --compiler
    #[arg(value_name = "VERSION")]
    pub versions: Vec<String>,
    /// How long to run after set-up, triage included
    #[arg(long, value_parser = duration, default_value = "60s")]
    pub time: Duration,
    /// One seed gives one sequence of cases [default: a new one each time]
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
    /// Output folders of earlier runs. Their findings are judged too, and their corpora are used
    #[arg(long, value_name = "DIR", num_args = 1.., value_hint = ValueHint::DirPath)]
    pub from: Vec<String>,
    #[command(flatten)]
    pub subjects: Subjects,
    #[command(flatten)]
    pub output: Output,
    #[command(flatten)]
    pub targets: Targets,
}

#[derive(Args)]
pub struct RecordArgs {
    /// The program and its arguments, without mpiexec; {mpi} becomes the library's name. It gets 4
    /// ranks unless --ranks says otherwise
    #[arg(value_name = "COMMAND", last = true, required = true)]
    pub command: Vec<String>,
    /// The program is ended after this long
    #[arg(long, value_parser = duration, default_value = "10m")]
    pub time: Duration,
    #[command(flatten)]
    pub output: Output,
    #[command(flatten)]
    pub targets: Targets,
}

#[derive(Args)]
pub struct GenerateArgs {
    #[arg(value_parser = campaign())]
    pub campaign: CampaignKind,
    /// How many to write
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..=1_000_000))]
    pub cases: u64,
    /// One seed gives one sequence of cases [default: a new one each time]
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
    /// The folder to write them to
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    pub out: PathBuf,
}

#[derive(Args)]
pub struct ReportArgs {
    #[arg(value_name = "DIR", default_value = DEFAULT_OUT, value_hint = ValueHint::DirPath)]
    pub folder: PathBuf,
    /// Findings that you have accepted [default: those of the latest run]
    #[arg(long, value_name = "FILE")]
    pub known: Option<PathBuf>,
}

#[derive(Args)]
pub struct AcceptArgs {
    /// Ids of causes or findings. A cause is accepted with all its findings, later ones too
    #[arg(value_name = "ID", required_unless_present = "all")]
    pub ids: Vec<String>,
    /// Accept every finding in the output folder
    #[arg(long, conflicts_with = "ids")]
    pub all: bool,
    /// The TOML file to add to
    #[arg(long, value_name = "FILE")]
    pub known: PathBuf,
    /// Why they are accepted
    #[arg(long, value_name = "TEXT")]
    pub note: Option<String>,
    /// Where they are tracked
    #[arg(long, value_name = "URL")]
    pub ticket: Option<String>,
    /// The output folder that holds them
    #[arg(long, value_name = "DIR", default_value = DEFAULT_OUT, value_hint = ValueHint::DirPath)]
    pub out: PathBuf,
}

#[derive(Args)]
pub struct MergeArgs {
    /// Output folders of other runs
    #[arg(value_name = "DIR", required = true, value_hint = ValueHint::DirPath)]
    pub folders: Vec<PathBuf>,
    #[command(flatten)]
    pub output: Output,
}

#[derive(Args)]
pub struct PruneArgs {
    #[arg(value_name = "DIR", default_value = DEFAULT_OUT, value_hint = ValueHint::DirPath)]
    pub folder: PathBuf,
    #[command(flatten)]
    pub targets: Targets,
}

#[derive(Args)]
pub struct BisectArgs {
    /// The id of a cause or a finding, or the path of a finding's folder or of a case
    pub finding: String,
    /// Versions, oldest first: MPI wrappers, C compilers, or what --engine or --compiler takes. They
    /// can also be given through --mpi, --cc, --engine or --compiler
    #[arg(value_name = "VERSION")]
    pub versions: Vec<String>,
    /// The output folder that holds the finding
    #[arg(long, value_name = "DIR", default_value = DEFAULT_OUT, value_hint = ValueHint::DirPath)]
    pub out: PathBuf,
    #[command(flatten)]
    pub targets: Targets,
}

#[derive(Args)]
pub struct SuiteArgs {
    /// The test program, run as the ranks, or once on PVM; {mpi} becomes the library's name
    /// [default: the BLACS tester]
    #[arg(value_name = "COMMAND", last = true)]
    pub command: Vec<String>,
    /// Builds the program for each stack; {mpicc} becomes its compiler wrapper
    #[arg(long, value_name = "COMMAND", requires = "command")]
    pub build: Option<String>,
    /// A run that takes longer counts as a hang
    #[arg(long, value_parser = duration, default_value = "10m")]
    pub time: Duration,
    #[command(flatten)]
    pub output: Output,
    #[command(flatten)]
    pub targets: Targets,
}

#[derive(Args)]
pub struct ScoreArgs {
    /// Planted faults, or `mpi` or `float` for all of a campaign's [default: all]
    #[arg(value_name = "FAULT")]
    pub faults: Vec<String>,
    /// The most time for each fault
    #[arg(long, value_parser = duration, default_value = "60s")]
    pub time: Duration,
    /// The seed of each run
    #[arg(long, value_name = "N", default_value_t = 1)]
    pub seed: u64,
    /// The targets' real bugs, so that they are steered around from the start
    #[arg(long, value_name = "FILE")]
    pub known: Option<PathBuf>,
    /// Keep each fault's output folder under this one
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    pub out: Option<PathBuf>,
    #[command(flatten)]
    pub subjects: Subjects,
    #[command(flatten)]
    pub targets: Targets,
}

#[derive(Args)]
pub struct Output {
    /// The output folder; a later run adds to it
    #[arg(long, value_name = "DIR", default_value = DEFAULT_OUT, value_hint = ValueHint::DirPath)]
    pub out: PathBuf,
    /// Findings that you have accepted: a file from `layerfuzz accept`, or a report.json
    #[arg(long, value_name = "FILE")]
    pub known: Option<PathBuf>,
}

#[derive(Args)]
pub struct Subjects {
    /// Fuzz only these MPI calls, such as allreduce or MPI_Put, and these areas: collectives,
    /// datatypes, point-to-point, one-sided, io, partitioned, threads, sessions, blacs. Or only these
    /// float operations and constructs, such as sqrt, f16, vectors, memory, loops or calls
    #[arg(long, value_name = "WHAT", num_args = 1.., value_delimiter = ',')]
    pub only: Vec<String>,
    /// Leave out these MPI calls and areas, and these float operations and constructs
    #[arg(long, value_name = "WHAT", num_args = 1.., value_delimiter = ',')]
    pub skip: Vec<String>,
}

impl Subjects {
    /// As [`Targets::take_operands`].
    pub fn take_operands(&mut self, is_operand: impl Fn(&str) -> bool) -> Vec<String> {
        take_strays([&mut self.only, &mut self.skip], is_operand)
    }
}

#[derive(Args, Clone)]
pub struct Targets {
    /// From [`Subjects`], in the commands that have them.
    #[arg(skip)]
    pub selection: Selection,
    /// Add a planted fault; `layerfuzz doctor` lists them
    #[arg(long, value_name = "FAULT", value_parser = fault)]
    pub plant: Vec<String>,
    /// Stacks, by compiler wrapper [default: all that are found]
    #[arg(long, value_name = "MPICC", num_args = 1.., help_heading = MPI)]
    pub mpi: Vec<String>,
    /// OpenSHMEM libraries from Open MPI, by compiler wrapper. They run the same plans
    #[arg(long, value_name = "OSHCC", num_args = 1.., help_heading = MPI)]
    pub shmem: Vec<String>,
    /// The installed PVM 3, with a private daemon. It runs the same plans
    #[arg(long, help_heading = MPI)]
    pub pvm: bool,
    /// How many ranks to start [default: 5, and 8 to 32 now and then]
    #[arg(long, value_name = "N", help_heading = MPI)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..))]
    pub ranks: Option<u16>,
    /// The largest message, such as 4KiB [default: 64MiB, and over 2 GiB now and then]
    #[arg(long, value_name = "SIZE", help_heading = MPI)]
    pub max_bytes: Option<ByteSize>,
    /// Where MPI's file calls make their files, to test that file system [default: memory]
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath, help_heading = MPI)]
    pub files: Option<PathBuf>,
    /// Force a setting, as a plan's `set` does, such as coll_tuned_allreduce_algorithm=ring
    #[arg(long, value_name = "NAME=VALUE", num_args = 1.., help_heading = MPI)]
    pub set: Vec<String>,
    /// Set for the ranks only; an LD_PRELOAD here is added to ours
    #[arg(long, value_name = "NAME=VALUE", num_args = 1.., help_heading = MPI)]
    pub env: Vec<String>,
    /// What starts the ranks, such as 'srun -n {ranks}' [default: the stack's own]
    #[arg(long, value_name = "COMMAND", help_heading = MPI)]
    pub launcher: Option<String>,
    /// Let ranks on other hosts connect to this address of this machine
    #[arg(long, value_name = "ADDRESS", value_parser = own_address, help_heading = MPI)]
    pub listen: Option<IpAddr>,
    /// Generate plans with no regard to what earlier ones reached
    #[arg(long, help_heading = MPI)]
    pub blind: bool,
    /// Use the site's own fabric and tuning: nothing is forced, preloaded or isolated
    #[arg(long, help_heading = MPI)]
    pub as_installed: bool,
    /// C compilers [default: gcc, clang, tcc and cross compilers where found]
    #[arg(long, value_name = "COMMAND", num_args = 1.., help_heading = FLOAT)]
    pub cc: Vec<String>,
    /// What runs the programs that --cc builds, such as an emulator [default: qemu-user, for a
    /// cross compiler]
    #[arg(long, value_name = "COMMAND", requires = "cc", help_heading = FLOAT)]
    pub run_with: Option<String>,
    /// An outside compiler: mere=PATH, rustc=PATH, go=PATH, or a description in FILE.toml
    #[arg(long, value_name = "COMPILER", help_heading = FLOAT)]
    pub compiler: Vec<String>,
    /// A Wasm engine, by a command that runs a WASI module, such as 'wasmer run {module}'
    #[arg(long, value_name = "COMMAND", help_heading = FLOAT)]
    pub engine: Vec<String>,
    /// Only the targets that this command line names
    #[arg(long)]
    pub named_only: bool,
    /// Only the interpreter and the embedded Wasm engines, which start no process
    #[arg(long, conflicts_with_all = ["cc", "compiler", "engine", "named_only"], help_heading = FLOAT)]
    pub embedded_only: bool,
}

impl Targets {
    /// The planted faults that belong to this campaign.
    pub fn plants(&self, kind: CampaignKind) -> Vec<String> {
        let ours = layerfuzz_faults::all().filter(|fault| fault.campaign == kind);
        ours.map(|fault| fault.name.to_owned()).filter(|name| self.plant.contains(name)).collect()
    }

    /// Whether any of the given flags needs this campaign. It is then an error if the campaign
    /// cannot start.
    pub fn require(&self, kind: CampaignKind) -> bool {
        let named = match kind {
            CampaignKind::Mpi => {
                let is_placed = self.launcher.is_some() || self.listen.is_some();
                self.mpi.len() + self.shmem.len() + self.env.len() + self.set.len() > 0
                    || self.pvm
                    || is_placed
                    || self.as_installed
                    || self.files.is_some()
            }
            CampaignKind::Float => self.cc.len() + self.compiler.len() + self.engine.len() > 0,
        };
        named || !self.plants(kind).is_empty()
    }

    /// Clap gives a flag with several values all the operands that follow it too. This removes and
    /// returns them.
    pub fn take_operands(&mut self, is_operand: impl Fn(&str) -> bool) -> Vec<String> {
        let Self { mpi, shmem, env, set, cc, .. } = self;
        take_strays([mpi, shmem, env, set, cc], is_operand)
    }
}

pub fn take_strays<const N: usize>(
    lists: [&mut Vec<String>; N],
    is_operand: impl Fn(&str) -> bool,
) -> Vec<String> {
    let strays = |list: &mut Vec<String>| {
        Vec::from_iter(list.extract_if(list.len().min(1).., |value| is_operand(value)))
    };
    lists.into_iter().flat_map(strays).collect()
}

fn campaign() -> impl TypedValueParser<Value = CampaignKind> {
    PossibleValuesParser::new(["mpi", "float"]).try_map(|name| name.parse::<CampaignKind>())
}

#[cfg(feature = "float")]
fn emit_form() -> PossibleValuesParser {
    let own = <layerfuzz_float::Emit as strum::VariantNames>::VARIANTS;
    PossibleValuesParser::new(own.iter().copied().chain([SOURCE_FORM]))
}

/// Accepts any form, so that the command can say what this build lacks.
#[cfg(not(feature = "float"))]
fn emit_form() -> clap::builder::StringValueParser {
    clap::builder::StringValueParser::new()
}

/// A bare number counts seconds.
fn duration(text: &str) -> Result<Duration, humantime::DurationError> {
    text.parse().map(Duration::from_secs).or_else(|_| humantime::parse_duration(text))
}

fn own_address(text: &str) -> Result<IpAddr, String> {
    match text.parse::<IpAddr>().map_err(|error| error.to_string())? {
        address if address.is_unspecified() => Err("name the one that other hosts reach".into()),
        address => Ok(address),
    }
}

pub fn fault(name: &str) -> Result<String, String> {
    match layerfuzz_faults::all().any(|fault| fault.name == name) {
        true => Ok(name.to_owned()),
        false => {
            let hint = suggestion(name, layerfuzz_faults::all().map(|fault| fault.name));
            Err(format!(
                "no planted fault is called `{name}` (`layerfuzz doctor` lists them){hint}"
            ))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_operand_may_follow_a_flag_with_several_values() {
        let line = "layerfuzz run --mpi one two --cc gcc --cc tcc mpi".split(' ');
        let Command::Run(mut args) = Cli::parse_from(line).command else { unreachable!() };
        assert_eq!(args.targets.take_operands(|value| value == "mpi"), ["mpi"]);
        assert_eq!([args.targets.mpi, args.targets.cc], [["one", "two"], ["gcc", "tcc"]]);
    }
}
