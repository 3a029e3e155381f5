//! A rank: it starts MPI, and then runs the driver's scripts for as long as its pool lives.

mod buffers;
mod embedded;
mod foreign;
mod headroom;
mod link;
mod machine;
mod operators;
mod signals;
mod variables;

use std::io::{self, BufReader};
use std::os::fd::AsRawFd;
use std::time::Duration;

use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, Source};

use self::link::{Link, Peers};
use self::machine::Machine;
use crate::protocol::{self, Hello, Request, Survey};

/// With no driver to connect to, it only prints the library's name.
pub fn serve() -> io::Result<()> {
    let served = serve_requests();
    signals::finish();
    served
}

fn serve_requests() -> io::Result<()> {
    let library = mpi::environment::library_version().map_err(io::Error::other)?;
    let Some(link) = Link::open()? else {
        println!("{library}");
        return Ok(());
    };
    let mut socket = link.control.try_clone()?;
    signals::exit_when_closed(socket.try_clone()?)?;

    // Only a script finalizes, so that a failure there is seen like any other.
    let universe = std::mem::ManuallyDrop::new(mpi::initialize().expect("MPI starts only once"));
    let world = universe.world();
    let (rank, size) = (world.rank() as usize, world.size() as usize);
    let peers = link.join(rank, size)?;
    signals::record_deaths(peers, socket.as_raw_fd());
    let mut machine = Machine::new(peers);
    let (shared_files, edges) = (crate::shared_memory::files_of("self"), foreign::take_edges(None));
    protocol::send(&mut socket, &Hello { rank, size, library, shared_files, edges })?;

    let mut requests = BufReader::with_capacity(1 << 16, socket.try_clone()?);
    loop {
        match protocol::receive(&mut requests)? {
            Request::Run { case, script, keep_bytes } => {
                let answer = machine.run(case, &script, keep_bytes);
                foreign::take_edges(Some(peers.board));
                protocol::send(&mut socket, &answer)?;
                if foreign::is_finalized() {
                    return Ok(());
                }
                progress_until_all_finish(&world, peers, case);
            }
            Request::Load(path) => protocol::send(&mut socket, &foreign::load(&path))?,
            Request::Survey { functions } => protocol::send(&mut socket, &survey(functions))?,
        }
    }
}

fn survey(mut functions: Vec<String>) -> Survey {
    functions.retain(|name| foreign::function(name).is_some());
    let library = mpi::environment::library_version().unwrap_or_default();
    Survey { library, functions, variables: variables::list() }
}

/// A peer's transfer may still need this rank's library to act, and would look hung without it.
fn progress_until_all_finish(world: &SimpleCommunicator, peers: &Peers, case: u32) {
    const EAGER_TRIES: u32 = 200;
    let mut tries = 0;
    while peers.rows().iter().any(|row| row.finished.get() < u64::from(case)) {
        world.any_process().immediate_probe();
        if tries < EAGER_TRIES {
            tries += 1;
            std::thread::yield_now();
        } else {
            std::thread::sleep(Duration::from_micros(50));
        }
    }
}
