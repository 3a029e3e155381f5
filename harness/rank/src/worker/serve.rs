//! Answers the driver's requests.

use std::io::{self, BufReader, Write};
use std::os::fd::AsRawFd;
use std::time::Duration;

use super::connection::{Connection, Peers};
use super::interpreter::Interpreter;
use super::runtime::{Linked, Runtime};
use super::{foreign, signals, tracer};
use crate::protocol::{self, Answer, Batch, Hello, Request, Survey};
use crate::shared_memory;

/// With no driver to connect to, it only prints the library's name.
pub fn serve() -> io::Result<()> {
    let served = serve_requests();
    signals::finish();
    served
}

fn serve_requests() -> io::Result<()> {
    let library = Linked::version()?;
    let Some(connection) = Connection::open()? else {
        println!("{library}");
        return Ok(());
    };
    let mut socket = connection.control.try_clone()?;
    signals::exit_when_closed(socket.try_clone()?)?;

    let (rank, size) = Linked::start();
    let peers = connection.join(rank, size)?;
    signals::record_deaths(peers, socket.as_raw_fd());
    let mut server = Server::new(peers);
    let (shared_files, edges) = (shared_memory::files_of("self"), foreign::take_edges(None));
    protocol::send(&mut socket, &Hello { rank, size, library, shared_files, edges })?;

    let mut requests = BufReader::new(socket.try_clone()?);
    while !Linked::is_finalized() {
        server.answer(protocol::receive(&mut requests)?, &mut socket)?;
    }
    Ok(())
}

pub struct Server {
    peers: &'static Peers,
    interpreter: Interpreter,
}

impl Server {
    pub fn new(peers: &'static Peers) -> Self {
        Self { peers, interpreter: Interpreter::new(peers) }
    }

    pub fn answer(&mut self, request: Request, driver: &mut impl Write) -> io::Result<()> {
        match request {
            Request::Run(batch) => self.run(batch, driver),
            Request::Load(path) => protocol::send(driver, &foreign::load(&path)),
            Request::Trace(breakpoints) => {
                let started = tracer::start(breakpoints, self.peers.rank, self.peers.own());
                protocol::send(driver, &started.map_err(|error| error.to_string()))
            }
            Request::Survey { mut names } => {
                names.retain(|name| Linked::function(name).is_some() || Linked::has_datatype(name));
                let library = Linked::version().unwrap_or_default();
                protocol::send(driver, &Survey { library, names, variables: Linked::variables() })
            }
        }
    }

    /// No rank starts a case before all have finished the last, so a failure belongs to one case.
    fn run(&mut self, mut batch: Batch, driver: &mut impl Write) -> io::Result<()> {
        self.interpreter.begin(&mut batch);
        if batch.is_traced {
            tracer::restart();
        }
        let end = batch.first_case + batch.scripts.len() as u32;
        for (case, script) in (batch.first_case..).zip(&batch.scripts) {
            let problem = self.interpreter.run(case, &protocol::decode(script)?);
            foreign::take_edges(Some(self.peers.board));
            // The answer goes out before the wait, since the other ranks may never finish.
            if problem.is_some() || case + 1 == end {
                protocol::send(driver, &Answer { case, problem })?;
                self.await_peers(case);
                break;
            }
            if self.await_peers(case) {
                return protocol::send(driver, &Answer { case, problem: None });
            }
        }
        Ok(())
    }

    /// Waits until all ranks have finished the case, and says whether any had a problem in it.
    /// A peer's transfer may still need this rank's library to act, and would look hung without it.
    fn await_peers(&self, case: u32) -> bool {
        const YIELDS_BEFORE_SLEEPING: u32 = 200;
        let (case, mut yields) = (u64::from(case), 0);
        while !Linked::is_finalized() {
            let statuses = self.peers.statuses();
            if statuses.iter().all(|status| status.finished.get() >= case) {
                return statuses.iter().any(|status| status.failed.get() == case);
            }
            Linked::make_progress();
            if yields < YIELDS_BEFORE_SLEEPING {
                yields += 1;
                std::thread::yield_now();
            } else {
                std::thread::sleep(Duration::from_micros(50));
            }
        }
        false
    }
}
