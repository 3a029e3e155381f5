//! Runs scripts on threads of their own.

use std::sync::Arc;
use std::thread::{self, JoinHandle};

use super::{Interpreter, Position, Stop};
use crate::board::RankStatus;
use crate::script::{self, ThreadGroup};
use crate::worker::runtime::{Linked, Runtime};

/// An interpreter on its way to a thread or back.
struct Handover(Interpreter);

// SAFETY: its pointers lead to its own buffers and handles, which nothing else uses. With
// MPI_THREAD_MULTIPLE, any thread may use the library's objects.
unsafe impl Send for Handover {}

struct Running {
    thread: JoinHandle<(Handover, Result<(), Stop>)>,
    /// Not on the board, which has one place for each rank.
    status: &'static RankStatus,
}

impl Interpreter {
    /// A thread that stops leaves the others running, since they may wait for it for ever.
    pub(super) fn run_threads(&mut self, groups: &[ThreadGroup]) -> Result<(), Stop> {
        if !Linked::allows_threads() {
            return Err(Stop::Unable("this library has no MPI_THREAD_MULTIPLE".to_owned()));
        }
        let mut running = Vec::new();
        for group in groups {
            for number in 0..group.given.len() {
                running.push(self.start_thread(group, number)?);
            }
            self.position.call += script::calls(&group.script).len() as u64;
        }
        let mut begun = 0;
        while !running.is_empty() {
            self.show_threads(&running, &mut begun);
            for done in running.extract_if(.., |it| it.thread.is_finished()) {
                let (Handover(mut other), result) = done.thread.join().expect("panics abort");
                if let Err(stop) = &result {
                    other.note(stop.clone());
                }
                self.problem = self.problem.take().or(other.problem.take());
                result?;
                other.scratch.clear();
                self.idle_threads.push(other);
            }
            // The driver tells a hang by the turns that this thread has had.
            thread::yield_now();
        }
        self.status.step.set(self.position.step.into());
        self.status.call.set(0);
        Ok(())
    }

    fn start_thread(&mut self, group: &ThreadGroup, number: usize) -> Result<Running, Stop> {
        let new = || Self { status: Box::leak(Box::default()), ..Self::new(self.peers) };
        let mut other = self.idle_threads.pop().unwrap_or_else(new);
        other.variable(group.own)?.copy_from(self.variable(group.given[number])?);
        other.symbols = self.symbols.clone();
        other.position = Position { round: 0, shift: 0, ..self.position };
        (other.delay, other.allocation_frames) = (self.delay, self.allocation_frames);
        other.thread = number as u32;
        other.status.step.set(self.position.step.into());
        let (status, script, other) = (other.status, Arc::clone(&group.script), Handover(other));
        let run = move || {
            let mut other = other;
            let result = other.0.execute(&script);
            (other, result)
        };
        let unable = |error| Stop::Unable(format!("cannot start a thread: {error}"));
        Ok(Running { thread: thread::Builder::new().spawn(run).map_err(unable)?, status })
    }

    /// Shows on the board whether any thread gets anywhere, and where the first one stands.
    fn show_threads(&self, running: &[Running], begun: &mut u64) {
        let now = running.iter().map(|it| it.status.instructions.get()).sum();
        if std::mem::replace(begun, now) != now {
            self.status.instructions.set(self.status.instructions.get() + 1);
        }
        self.status.step.set(running[0].status.step.get());
        self.status.call.set(running[0].status.call.get());
    }
}
