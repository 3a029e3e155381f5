//! `make endurance`: a long run with a planted crash and a planted hang, and runs that are killed
//! at random moments.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use layerfuzz_core::process::Supervised;
use layerfuzz_triage::Report;
use tempfile::TempDir;

const FAULTS: [&str; 4] = ["--plant", "gather-in-place-crash", "--plant", "partial-barrier-hang"];
/// An environment variable that every process of a run inherits, so that leftover ones can be
/// found.
const TAG: &str = "LAYERFUZZ_ENDURANCE";
const PERIODS: u32 = 6;
/// How long ranks may take to notice that the driver is gone.
const EXIT_TIME: Duration = Duration::from_secs(5);

#[derive(Parser)]
enum Trial {
    /// Print the rate and the memory over one run
    Night {
        #[arg(value_parser = humantime::parse_duration, default_value = "1h")]
        time: Duration,
    },
    /// Send SIGKILL to runs, five to a folder, each within its first seven seconds
    Kills {
        #[arg(default_value_t = 100)]
        count: u64,
    },
}

fn main() -> Result<()> {
    let workdir = Workdir::new()?;
    ensure!(workdir.layerfuzz().arg("prepare").args(FAULTS).status()?.success(), "cannot prepare");
    match Trial::parse() {
        Trial::Night { time } => night(&workdir, time),
        Trial::Kills { count } => kills(&workdir, count),
    }
}

fn night(workdir: &Workdir, time: Duration) -> Result<()> {
    let shared_files = entries("/dev/shm".as_ref())?;
    let seconds = time.as_secs().to_string();
    let mut run =
        workdir.start(&["run", "mpi", "--seed", "1", "--time", &seconds, "--out", "out"])?;
    println!(
        "| Minute | Cases a second of exploring | Exploring | Findings | Driver | Largest rank |"
    );
    println!("|--:|--:|--:|--:|--:|--:|");
    let (started, mut before) = (Instant::now(), [0.0; 3]);
    for period in 1..=PERIODS {
        let (mut driver, mut rank) = (0, 0);
        while run.ending().is_none()
            && (period == PERIODS || started.elapsed() < time / PERIODS * period)
        {
            for process in workdir.processes()? {
                let (name, bytes) = (process.name(), process.private_bytes());
                driver = driver.max(if name == "layerfuzz" { bytes } else { 0 });
                rank = rank.max(if name.starts_with("layerfuzz-rank") { bytes } else { 0 });
            }
            sleep(Duration::from_millis(500));
        }
        let report = Report::read(&workdir.path("out"))?;
        let invocation = report.invocations.last().context("the run did not start")?;
        let cases = report.runs.iter().map(|run| run.tally.cases).sum::<u64>() as f64;
        let now = [cases, invocation.exploring_seconds, invocation.seconds];
        let [cases, exploring, seconds] = [0, 1, 2].map(|at| now[at] - before[at]);
        before = now;
        println!(
            "| {} | {:.0} | {:.0}% | {} | {} MB | {} MB |",
            (time / PERIODS * period).as_secs() / 60,
            cases / exploring,
            100.0 * exploring / seconds,
            report.findings.len(),
            driver / 1_000_000,
            rank / 1_000_000
        );
    }
    let status = run.child.wait()?;
    let mut left = entries("/dev/shm".as_ref())?;
    left.retain(|file| !shared_files.contains(file));
    left.extend(entries(&workdir.path("scratch"))?);
    let strays = workdir.processes()?.len();
    println!("\n{status}; {strays} processes and {} files left behind", left.len());
    ensure!(status.code() == Some(1) && strays == 0 && left.is_empty(), "left: {left:?}");
    Ok(())
}

fn kills(workdir: &Workdir, count: u64) -> Result<()> {
    let (mut random, mut announced) = (fastrand::Rng::with_seed(1), 0);
    for number in 0..count {
        let (seed, out) = (number.to_string(), format!("out-{}", number / 5));
        let mut arguments = vec!["run", "--time", "8s", "--seed", &seed, "--out", &out];
        arguments.extend(["--plant", "untyped-locals", "--embedded-only"]);
        let mut run = workdir.start(&arguments)?;
        sleep(Duration::from_millis(random.u64(..7000)));
        run.child.kill()?;
        run.child.wait()?;

        let killed = Instant::now();
        while !workdir.processes()?.is_empty() {
            ensure!(killed.elapsed() < EXIT_TIME, "kill {number} left processes behind");
            sleep(Duration::from_millis(20));
        }
        let said = fs::read_to_string(workdir.path("stdout"))?;
        let ids = Vec::from_iter(said.lines().filter_map(|it| it.strip_prefix("found ")?.get(..8)));
        if ids.is_empty() && !workdir.path(&out).join("report.json").exists() {
            continue;
        }
        let opened = workdir.layerfuzz().args(["report", &out]).output()?;
        ensure!(matches!(opened.status.code(), Some(0 | 1)), "kill {number}: {opened:?}");
        let report = Report::read(&workdir.path(&out))?;
        for id in &ids {
            let case = report.finding(id).map(|finding| workdir.path(&out).join(&finding.case));
            ensure!(case.is_some_and(|case| case.exists()), "kill {number} lost {id}");
        }
        announced += ids.len();
    }
    println!("{count} kills left no process, and lost none of {announced} announced findings");
    Ok(())
}

/// The folder in which the runs take place.
struct Workdir {
    folder: TempDir,
    program: PathBuf,
}

impl Workdir {
    fn new() -> Result<Self> {
        let folder = TempDir::new()?;
        fs::create_dir(folder.path().join("scratch"))?;
        Ok(Self { folder, program: std::env::current_exe()?.with_file_name("../layerfuzz") })
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn layerfuzz(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.current_dir(&self.folder).env(TAG, self.folder.path());
        command.env("TMPDIR", self.path("scratch"));
        command
    }

    fn start(&self, arguments: &[&str]) -> Result<Supervised> {
        let mut command = self.layerfuzz();
        command.args(arguments).args(FAULTS).stdout(File::create(self.path("stdout"))?);
        Supervised::spawn(command.stderr(File::create(self.path("stderr"))?), None)
    }

    fn processes(&self) -> Result<Vec<Process>> {
        let tag = format!("{TAG}={}", self.folder.path().display());
        let is_ours = |process: &Process| process.read("environ").split('\0').any(|it| it == tag);
        Ok(entries("/proc".as_ref())?.into_iter().map(Process).filter(is_ours).collect())
    }
}

/// A folder under `/proc`. Its files read as empty once the process is gone.
struct Process(PathBuf);

impl Process {
    fn read(&self, file: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.0.join(file)).unwrap_or_default()).into_owned()
    }

    fn name(&self) -> String {
        self.read("comm").trim().to_owned()
    }

    fn private_bytes(&self) -> u64 {
        let status = self.read("status");
        let line = status.lines().find_map(|line| line.strip_prefix("RssAnon:"));
        line.and_then(|it| it.trim_end_matches("kB").trim().parse::<u64>().ok()).unwrap_or(0) << 10
    }
}

fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect()
}
