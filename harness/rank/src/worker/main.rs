//! The program that an MPI's launcher starts as each rank. It stays alive across cases.

mod buffers;
mod foreign;
mod machine;
mod operators;
mod signals;
mod variables;

use std::io::{self, BufReader};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::Duration;

use layerfuzz_rank::board::{Board, Row};
use layerfuzz_rank::protocol::{self, Hello, Request, Survey};
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, Source};

use crate::machine::Machine;

fn main() -> io::Result<()> {
    let library = mpi::environment::library_version().map_err(io::Error::other)?;
    let Some(folder) = std::env::var_os(protocol::FOLDER_VARIABLE).map(PathBuf::from) else {
        println!("{library}");
        return Ok(());
    };
    signals::redirect_output(&folder.join(protocol::OUTPUT))?;
    let mut socket = UnixStream::connect(folder.join(protocol::SOCKET))?;
    let board: &'static Board = Box::leak(Box::new(Board::open(&folder.join(protocol::BOARD))?));
    signals::exit_when_closed(socket.try_clone()?);

    // Only a script finalizes, so that a failure there is seen like any other.
    let universe = std::mem::ManuallyDrop::new(mpi::initialize().expect("MPI starts only once"));
    let world = universe.world();
    let (rank, size) = (world.rank() as usize, world.size() as usize);
    let rows = &board.rows()[..size];
    signals::record_crashes(&rows[rank]);
    let mut machine = Machine::new(rank, rows);
    protocol::send(&mut socket, &Hello { rank, size, library, shared_files: shared_files()? })?;

    let mut requests = BufReader::with_capacity(1 << 16, socket.try_clone()?);
    loop {
        match protocol::receive(&mut requests)? {
            Request::Run { case, script, keep_bytes } => {
                let answer = machine.run(case, &script, keep_bytes);
                protocol::send(&mut socket, &answer)?;
                if foreign::is_finalized() {
                    return Ok(());
                }
                progress_until_all_finish(&world, rows, case);
            }
            Request::Load(path) => protocol::send(&mut socket, &foreign::load(&path))?,
            Request::Survey { mut functions } => {
                functions.retain(|name| foreign::function(name).is_some());
                protocol::send(&mut socket, &Survey { functions, variables: variables::list() })?;
            }
        }
    }
}

/// A peer's transfer may still need this rank's library to act, and would look hung without it.
fn progress_until_all_finish(world: &SimpleCommunicator, rows: &[Row], case: u32) {
    const EAGER_TRIES: u32 = 200;
    let mut tries = 0;
    while rows.iter().any(|row| row.finished.get() < u64::from(case)) {
        world.any_process().immediate_probe();
        if tries < EAGER_TRIES {
            tries += 1;
            std::thread::yield_now();
        } else {
            std::thread::sleep(Duration::from_micros(50));
        }
    }
}

fn shared_files() -> io::Result<Vec<PathBuf>> {
    let maps = std::fs::read_to_string("/proc/self/maps")?;
    let paths = maps.lines().filter_map(|line| line.find("/dev/shm/").map(|at| &line[at..]));
    Ok(paths.map(Path::new).filter(|path| path.exists()).map(Path::to_path_buf).collect())
}
