//! Child processes under limits on time, memory and output, which never outlive us.

mod status;

use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{self, Pid, Resource, Rlimit, Signal, WaitId, WaitIdOptions};

pub use self::status::{State, Status, is_asleep, with_descendants};
use super::stopwatch::Stopwatch;

/// How often the CPU time of a child is read once it is past its time limit.
const CPU_POLL: Duration = Duration::from_millis(200);

static CANCELLED: AtomicBool = AtomicBool::new(false);

/// Makes every wait for a child return an error. As that error propagates, the child processes and
/// scratch files are dropped.
pub fn cancel() {
    CANCELLED.store(true, Ordering::Relaxed);
}

pub fn ensure_not_cancelled() -> Result<()> {
    ensure!(!CANCELLED.load(Ordering::Relaxed), "interrupted");
    Ok(())
}

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub time: Duration,
    /// Writable memory, in bytes. Address space that is only reserved does not count.
    pub memory: Option<u64>,
    /// Bytes on stdout and stderr together.
    pub output: usize,
}

impl Limits {
    pub const fn seconds(seconds: u64) -> Self {
        Self { time: Duration::from_secs(seconds), memory: None, output: 16 << 20 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Exited(i32),
    Signalled(i32),
    TimedOut,
    /// It wrote more than [`Limits::output`].
    Flooded,
}

#[derive(Clone, Debug)]
pub struct Finished {
    pub ending: Ending,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

impl Finished {
    pub fn succeeded(&self) -> bool {
        self.ending == Ending::Exited(0)
    }

    pub fn stdout_text(&self) -> String {
        String::from_utf8_lossy(&self.stdout).into_owned()
    }

    pub fn stderr_text(&self) -> String {
        String::from_utf8_lossy(&self.stderr).into_owned()
    }
}

/// A child in a process group of its own. Dropping it kills the group. The child also dies with
/// the thread that started it.
pub struct Supervised {
    pub child: Child,
}

impl Supervised {
    pub fn spawn(command: &mut Command, memory: Option<u64>) -> Result<Self> {
        let limit = |bytes: u64| Rlimit { current: Some(bytes), maximum: Some(bytes) };
        let ours = process::getrlimit(Resource::Data).current;
        let memory = memory.filter(|&bytes| ours.is_none_or(|ours| bytes < ours));
        // SAFETY: the closure only makes system calls, which is allowed between fork and exec.
        unsafe {
            command.pre_exec(move || {
                process::set_parent_process_death_signal(Some(Signal::KILL))?;
                process::setrlimit(Resource::Core, limit(0))?;
                if let Some(bytes) = memory {
                    process::setrlimit(Resource::Data, limit(bytes))?;
                }
                Ok(())
            });
        }
        let child = command.process_group(0).spawn();
        let child =
            child.with_context(|| format!("cannot run {}", command.get_program().display()));
        Ok(Self { child: child? })
    }

    /// How the child ended, if it has. It stays unreaped, so that its id cannot be reused before
    /// the group is killed.
    pub fn ending(&self) -> Option<Ending> {
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        let status = process::waitid(WaitId::Pid(Pid::from_child(&self.child)), options).ok()??;
        let signalled = status.terminating_signal().map(Ending::Signalled);
        signalled.or(status.exit_status().map(Ending::Exited))
    }

    /// Kills the child's own children while it is alive to reap them. In a container, init may not
    /// reap orphans.
    pub fn kill_children(&self) {
        let list = std::fs::read_to_string(format!("/proc/{0}/task/{0}/children", self.child.id()));
        for pid in list.unwrap_or_default().split_whitespace().filter_map(|pid| pid.parse().ok()) {
            let _ = Pid::from_raw(pid).map(|pid| process::kill_process(pid, Signal::KILL));
        }
    }

    /// Signals the whole group, which may already be gone.
    pub fn signal(&self, signal: Signal) {
        let _ = process::kill_process_group(Pid::from_child(&self.child), signal);
    }
}

impl Drop for Supervised {
    fn drop(&mut self) {
        self.signal(Signal::KILL);
        let _ = self.child.wait();
    }
}

/// Runs a command to its end or to a limit, with no input. `Err` means that it could not start.
pub fn run(command: &mut Command, limits: Limits) -> Result<Finished> {
    run_with_grace(command, limits, Duration::ZERO)
}

/// Like [`run`], but a child that has not spent its time on the CPU gets up to `grace` more. It may
/// be waiting for a core, for an emulator or for another host.
pub fn run_with_grace(command: &mut Command, limits: Limits, grace: Duration) -> Result<Finished> {
    supervise(command, limits, grace, &mut || false)
}

/// Like [`run`], but the child also times out once `is_stuck` says so. That is asked many times a
/// second.
pub fn run_until_stuck(
    command: &mut Command,
    limits: Limits,
    is_stuck: &mut dyn FnMut() -> bool,
) -> Result<Finished> {
    supervise(command, limits, Duration::ZERO, is_stuck)
}

fn supervise(
    command: &mut Command,
    limits: Limits,
    grace: Duration,
    is_stuck: &mut dyn FnMut() -> bool,
) -> Result<Finished> {
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut supervised = Supervised::spawn(command, limits.memory)?;
    let (mut stopwatch, mut next_check) = (Stopwatch::start(), limits.time);
    let mut streams = [
        Stream::new(supervised.child.stdout.take().map(OwnedFd::from)),
        Stream::new(supervised.child.stderr.take().map(OwnedFd::from)),
    ];
    let ending = loop {
        ensure_not_cancelled()?;
        // Checked before reading, so that output written just before the exit is not missed.
        let ended = supervised.ending();
        let timeout = if ended.is_some() { Duration::ZERO } else { Duration::from_millis(20) };
        let got_output = read_ready(&mut streams, timeout)?;
        if streams.iter().map(|stream| stream.bytes.len()).sum::<usize>() > limits.output {
            break Ending::Flooded;
        }
        match ended {
            Some(ending) if !got_output => break ending,
            None if is_stuck() => break Ending::TimedOut,
            _ if stopwatch.elapsed() > next_check => {
                let group = Status::of_group(supervised.child.id());
                let cpu_time: Duration = group.iter().map(|member| member.cpu_time).sum();
                if cpu_time >= limits.time || next_check - limits.time >= grace {
                    break match group.iter().any(|member| member.state == State::Stopped) {
                        true => Ending::Signalled(Signal::STOP.as_raw()),
                        false => Ending::TimedOut,
                    };
                }
                next_check += CPU_POLL;
            }
            _ => {}
        }
    };
    let [stdout, stderr] = streams.map(|stream| stream.bytes);
    Ok(Finished { ending, stdout, stderr })
}

struct Stream {
    pipe: Option<io::PipeReader>,
    bytes: Vec<u8>,
}

impl Stream {
    fn new(pipe: Option<OwnedFd>) -> Self {
        Self { pipe: pipe.map(io::PipeReader::from), bytes: Vec::new() }
    }
}

/// Reads what has arrived, and says whether any stream was ready.
fn read_ready(streams: &mut [Stream], timeout: Duration) -> Result<bool> {
    let pipes = streams.iter().filter_map(|stream| stream.pipe.as_ref());
    let mut polled = Vec::from_iter(pipes.map(|pipe| PollFd::new(pipe, PollFlags::IN)));
    // With both pipes closed, the child is almost always just about to exit.
    let timeout = if polled.is_empty() { timeout / 100 } else { timeout };
    match poll(&mut polled, Some(&Timespec::try_from(timeout)?)) {
        Err(rustix::io::Errno::INTR) => return Ok(true),
        result => result?,
    };
    let ready = Vec::from_iter(polled.iter().map(|fd| !fd.revents().is_empty()));
    let open = streams.iter_mut().filter(|stream| stream.pipe.is_some());
    for (stream, _) in open.zip(&ready).filter(|(_, ready)| **ready) {
        let mut chunk = [0; 1 << 16];
        match stream.pipe.as_mut().map_or(Ok(0), |pipe| pipe.read(&mut chunk))? {
            0 => stream.pipe = None,
            length => stream.bytes.extend_from_slice(&chunk[..length]),
        }
    }
    Ok(ready.contains(&true))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shell(script: &str, limits: Limits) -> Finished {
        run(Command::new("sh").args(["-c", script]), limits).unwrap()
    }

    #[test]
    fn output_and_status_come_back() {
        let finished = shell("echo out; echo err >&2; exit 3", Limits::seconds(60));
        assert_eq!(finished.ending, Ending::Exited(3));
        assert_eq!((&*finished.stdout_text(), &*finished.stderr_text()), ("out\n", "err\n"));
        assert_eq!(shell("kill -SEGV $$", Limits::seconds(60)).ending, Ending::Signalled(11));
    }

    #[test]
    fn limits_end_the_child() {
        let brief = Limits { time: Duration::from_millis(50), ..Limits::seconds(0) };
        assert_eq!(shell("sleep 600", brief).ending, Ending::TimedOut);
        let quiet = Limits { output: 1000, ..Limits::seconds(60) };
        assert_eq!(shell("yes", quiet).ending, Ending::Flooded);
    }

    #[test]
    fn a_child_that_waits_gets_grace_and_a_stopped_one_is_not_hung() {
        let brief = Limits { time: Duration::from_millis(300), ..Limits::seconds(0) };
        let ending = |script, grace| {
            let mut command = Command::new("sh");
            let grace = Duration::from_secs(grace);
            run_with_grace(command.args(["-c", script]), brief, grace).unwrap().ending
        };
        assert_eq!(ending("sleep 1", 600), Ending::Exited(0));
        assert_eq!(ending("while :; do :; done", 600), Ending::TimedOut);
        assert_eq!(ending("kill -STOP $$", 2), Ending::Signalled(Signal::STOP.as_raw()));
    }

    #[test]
    fn a_missing_tool_is_named() {
        let error = run(&mut Command::new("no-such-tool"), Limits::seconds(1)).unwrap_err();
        assert_eq!(error.to_string(), "cannot run no-such-tool");
    }
}
