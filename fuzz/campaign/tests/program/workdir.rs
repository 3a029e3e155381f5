//! Runs the program in a scratch folder, and checks its output.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, MutexGuard};

use layerfuzz_core::process::{self, Ending, Limits};
use serde_json::Value;
use tempfile::TempDir;

/// A scratch folder to run in. Only one is in use at a time, since a compile beside MPI ranks slows
/// them greatly.
pub struct Workdir {
    pub folder: TempDir,
    _turn: MutexGuard<'static, ()>,
}

pub struct Output {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Workdir {
    pub fn new() -> Self {
        static TURN: Mutex<()> = Mutex::new(());
        let turn = TURN.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        Self { folder: TempDir::with_prefix("layerfuzz é ").unwrap(), _turn: turn }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        std::fs::write(self.path(name), text).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    /// `ok.plan` and `ok.program`, which every healthy target passes.
    pub fn write_cases(&self) {
        self.write("ok.plan", "layerfuzz plan 1\nranks 2\nallreduce count=1000");
        self.write("ok.program", "layerfuzz program 1\nprint(@input(1.5) + 2.0)");
    }

    /// `line` is split as a shell would.
    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_layerfuzz"));
        command.args(shlex::split(line).unwrap()).current_dir(&self.folder);
        command
    }

    /// With no MPI, C compiler or other tool to be found.
    pub fn bare_command(&self, line: &str) -> Command {
        let mut command = self.command(line);
        command.env("PATH", self.path("nothing"));
        command
    }

    pub fn run(&self, line: &str) -> Output {
        Output::from(self.command(line))
    }

    pub fn run_bare(&self, line: &str) -> Output {
        Output::from(self.bare_command(line))
    }

    /// `$0` is the program.
    pub fn run_script(&self, script: &str) -> Output {
        let mut command = Command::new("bash");
        command.args(["-c", script, env!("CARGO_BIN_EXE_layerfuzz")]).current_dir(&self.folder);
        Output::from(command)
    }

    /// Runs `script` under `unshare` with these flags. `$0` is the program, and `$@` the arguments.
    pub fn run_unshared(&self, flags: &str, script: &str, arguments: &[String]) -> Output {
        let mut command = Command::new("unshare");
        command.args(flags.split(' ')).args(["sh", "-c", script, env!("CARGO_BIN_EXE_layerfuzz")]);
        command.args(arguments).current_dir(&self.folder);
        Output::from(command)
    }

    pub fn report(&self, folder: &str) -> Value {
        serde_json::from_slice(&std::fs::read(self.path(folder).join("report.json")).unwrap())
            .unwrap()
    }

    #[track_caller]
    pub fn expect_no_finding(&self) {
        if self.path("layerfuzz-out/report.json").exists() {
            assert_eq!(self.findings("layerfuzz-out"), [Value::Null; 0]);
        }
    }

    pub fn findings(&self, folder: &str) -> Vec<Value> {
        self.report(folder)["findings"].as_array().unwrap().clone()
    }
}

impl From<Command> for Output {
    fn from(mut command: Command) -> Self {
        let finished = process::run(&mut command, Limits::seconds(1800)).unwrap();
        let (stdout, stderr) = (finished.stdout_text(), finished.stderr_text());
        let Ending::Exited(status) = finished.ending else {
            panic!("{:?}\n{stderr}", finished.ending)
        };
        Self { status, stdout, stderr }
    }
}

impl Output {
    /// Checks the status, and that the output holds each of `texts`.
    #[track_caller]
    pub fn expect(self, status: i32, texts: &[&str]) -> Self {
        let output = format!("{}{}", self.stdout, self.stderr);
        assert_eq!(self.status, status, "{output}");
        for text in texts {
            assert!(output.contains(text), "no `{text}` in:\n{output}");
        }
        self
    }
}

/// A path under `corpora/`, quoted for [`Workdir::command`].
pub fn corpora(path: &str) -> String {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../corpora").join(path);
    shlex::try_quote(path.to_str().unwrap()).unwrap().into_owned()
}
