//! Starting a pool, and saying why one did not start.

use std::fs::File;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use bytesize::ByteSize;
use layerfuzz_core::environment::with_limits;
use layerfuzz_core::process::{self, Ending, Supervised};
use layerfuzz_core::{Stopwatch, scratch};
use layerfuzz_rank::board::Board;
use layerfuzz_rank::protocol::{self, Hello};
use layerfuzz_rank::shared_memory;
use rustix::event::{PollFd, PollFlags};

use super::listener::Listener;
use super::timeouts::LAUNCH_TIME;
use super::{Pool, ready};
use crate::model::Settings;
use crate::model::settings::{THREADS, TRANSPORT};
use crate::run::stack::{Launch, Stack};

/// How long the launcher gets to explain why a rank ended.
const EXPLANATION_TIME: Duration = Duration::from_millis(500);

/// On this machine, a launcher that is killed leaves its files in our scratch folder.
const LOCAL_EXIT: Duration = Duration::from_millis(200);

/// On other hosts, only the launcher's daemons can remove their files.
const REMOTE_EXIT: Duration = Duration::from_secs(3);

impl Pool {
    /// Starts the launcher. The pool is of no use until it is [`Self::ready`].
    pub fn launch(stack: &Stack, size: usize, settings: &Settings) -> Result<Self> {
        // MPICH then says when a forced algorithm did not run.
        let reports_fallback =
            (!settings.is_empty()).then(|| ("MPIR_CVAR_COLLECTIVE_FALLBACK", "print".to_owned()));
        Self::launch_with(stack, size, settings, reports_fallback.into_iter().collect())
    }

    pub fn launch_with(
        stack: &Stack,
        size: usize,
        settings: &Settings,
        mut env: Vec<(&'static str, String)>,
    ) -> Result<Self> {
        let folder = scratch::folder()?;
        let (listener, address) = Listener::open(folder.path(), stack.options.listen)?;
        let board =
            Board::create(&folder.path().join(protocol::BOARD)).with_context(scratch::advice)?;
        let output =
            File::options().append(true).create(true).open(folder.path().join(protocol::OUTPUT))?;
        env.extend(stack.yielding().into_iter().chain([address]));
        env.extend(
            settings.contains_key(THREADS).then(|| (protocol::THREADS_VARIABLE, "1".to_owned())),
        );
        env.push((protocol::RANKS_VARIABLE, size.to_string()));
        env.extend(settings.get(TRANSPORT).map(|it| (protocol::TRANSPORT_VARIABLE, it.clone())));
        let files = stack.options.files.as_deref().map(scratch::folder_in).transpose()?;
        // A launch's private /dev/shm needs no disk, and goes with it.
        let own =
            if stack.is_isolated() { Path::new(shared_memory::FOLDER) } else { folder.path() };
        let place = std::path::absolute(files.as_ref().map_or(own, |it| it.path()))?;
        env.push((protocol::FILES_VARIABLE, place.display().to_string()));
        let program = vec![stack.worker.display().to_string()];
        let launch = Launch { ranks: size, settings, program, scratch: folder.path(), env };
        let mut command = stack.command(launch)?;
        stack.speed_up_start(&mut command, settings);
        command.envs(listener.secret().map(|secret| (protocol::SECRET_VARIABLE, secret)));
        command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output.try_clone()?);
        Ok(Self {
            size,
            listener: Some(listener),
            ranks: Vec::new(),
            launcher: spawn_from_lasting_thread(command)?,
            board: Arc::new(board),
            output,
            folder,
            _files: files,
            leftovers: (!stack.is_isolated()).then(Vec::new),
            exit_timeout: if stack.options.listen.is_some() { REMOTE_EXIT } else { LOCAL_EXIT },
            settings: settings.clone(),
            edges: 0,
            cases: 0,
            names_sent: 0,
            loaded: Vec::new(),
            tracing: None,
            renews_world: false,
            renewals: 0,
        })
    }

    /// Waits until all ranks have started the library.
    pub fn ready(mut self, stack: &Stack) -> Result<Self> {
        let Some(listener) = self.listener.take() else { return Ok(self) };
        let Err(error) = self.greet(stack, listener) else { return Ok(self) };
        process::ensure_not_cancelled()?;
        let shortage = stack.shared_memory_shortage(self.size);
        let room = shortage.map(|free| format!("; /dev/shm has only {} free", ByteSize(free)));
        self.await_exit(EXPLANATION_TIME);
        let reason = with_limits(&format!("{error:#}{}", room.unwrap_or_default()));
        Err(anyhow!("{}", format!("{reason}\n{}", self.last_output()).trim_end()))
    }

    fn greet(&mut self, stack: &Stack, mut listener: Listener) -> Result<()> {
        let (size, mut stopwatch) = (self.size, Stopwatch::start());
        // The first of `self.ranks` have greeted, and these are their numbers.
        let mut numbers = Vec::new();
        while numbers.len() < size {
            if let Some(ending) = self.launcher.ending() {
                bail!("the launcher {} before the ranks were up", in_words(ending));
            }
            ensure!(
                stopwatch.elapsed() < LAUNCH_TIME,
                "the ranks were not up after {} s",
                LAUNCH_TIME.as_secs()
            );
            let silent = self.ranks[numbers.len()..].iter();
            let mut waiting = vec![PollFd::new(&listener, PollFlags::IN)];
            waiting.extend(silent.map(|rank| PollFd::new(rank.stream.get_ref(), PollFlags::IN)));
            match ready(&mut waiting)?.first() {
                None | Some(0) => self.ranks.extend(listener.accept(&self.board, size)?),
                Some(index) => {
                    self.ranks.swap(numbers.len(), numbers.len() + index - 1);
                    numbers.push(self.receive_hello(stack, numbers.len())?);
                }
            }
        }
        let mut numbered = Vec::from_iter(numbers.into_iter().zip(self.ranks.drain(..)));
        numbered.sort_by_key(|(number, _)| *number);
        self.ranks = numbered.into_iter().map(|(_, rank)| rank).collect();
        Ok(())
    }

    /// Gives the rank's number in the world.
    fn receive_hello(&mut self, stack: &Stack, index: usize) -> Result<usize> {
        let rank = &mut self.ranks[index];
        let start =
            if stack.api().sibling().is_some() { "its library's start" } else { "MPI_Init" };
        let hello = protocol::receive::<Hello>(&mut rank.stream).ok();
        let hello = hello.with_context(|| format!("a rank ended in {start}"))?;
        if let Some((files, _)) = self.leftovers.as_mut().zip(rank.pid) {
            files.extend(hello.shared_files);
        }
        ensure!(
            hello.size == self.size,
            "{} ranks were asked for, but one sees {}: is the launcher this MPI's own?",
            self.size,
            hello.size
        );
        ensure!(
            hello.library.trim() == stack.library,
            "the ranks loaded another library than {}: {}",
            stack.name,
            hello.library
        );
        self.edges = hello.edges;
        Ok(hello.rank)
    }
}

/// The kernel kills a supervised child when the thread that started it ends, and a pool outlives
/// the threads of a round. The child also inherits this thread's cores, which are all of them.
fn spawn_from_lasting_thread(command: Command) -> Result<Supervised> {
    type Order = (Command, Sender<Result<Supervised>>);
    static ORDERS: LazyLock<std::io::Result<Sender<Order>>> = LazyLock::new(|| {
        let (orders, received) = channel::<Order>();
        let serve = move || {
            for (mut command, reply) in received {
                let _ = reply.send(Supervised::spawn(&mut command, None));
            }
        };
        std::thread::Builder::new().spawn(serve).map(|_| orders)
    });
    let orders = ORDERS.as_ref().map_err(|error| anyhow!("cannot start a thread: {error}"))?;
    let (reply, spawned) = channel();
    orders.send((command, reply)).expect("the thread never ends");
    spawned.recv()?
}

fn in_words(ending: Ending) -> String {
    match ending {
        Ending::Exited(status) => format!("exited with status {status}"),
        Ending::Signalled(signal) => format!("died of signal {signal}"),
        Ending::TimedOut | Ending::Flooded => "met a limit".to_owned(),
    }
}
