//! A rank's connection to its driver: a socket and a shared board on one machine, or TCP and a
//! mirrored board across hosts.

use std::ffi::c_int;
use std::fs::File;
use std::io::{self, Write};
use std::net::TcpStream;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;

use crate::board::{Board, CpuUsage, RankStatus};
use crate::mirror;
use crate::protocol::{self, Channel};

/// How often a rank on another host tells where it stands.
const HEARTBEAT: Duration = Duration::from_millis(25);

pub struct Connection {
    pub control: File,
    board: Board,
    mirror: Option<TcpStream>,
}

impl Connection {
    /// `None` if no driver started this process.
    pub fn open() -> io::Result<Option<Self>> {
        let unreachable = |error: io::Error| {
            let hint = "ranks on other hosts need --listen with an address that they can reach";
            io::Error::other(format!("cannot reach layerfuzz ({error}); {hint}"))
        };
        if let Ok(address) = std::env::var(protocol::ADDRESS_VARIABLE) {
            return Self::over_network(&address).map(Some).map_err(unreachable);
        }
        let Some(folder) = std::env::var_os(protocol::FOLDER_VARIABLE).map(PathBuf::from) else {
            return Ok(None);
        };
        let socket = UnixStream::connect(folder.join(protocol::SOCKET)).map_err(unreachable)?;
        redirect_output(&folder.join(protocol::OUTPUT))?;
        let board = Board::open(&folder.join(protocol::BOARD))?;
        Ok(Some(Self { control: OwnedFd::from(socket).into(), board, mirror: None }))
    }

    fn over_network(address: &str) -> io::Result<Self> {
        let secret = std::env::var(protocol::SECRET_VARIABLE).map_err(|_| {
            io::Error::other(format!("the launcher must pass on {}", protocol::SECRET_VARIABLE))
        })?;
        let connect = |channel: Channel| {
            let mut stream = TcpStream::connect(address)?;
            stream.set_nodelay(true)?;
            stream.write_all(&[secret.as_bytes(), &[channel as u8]].concat())?;
            io::Result::Ok(stream)
        };
        let control = OwnedFd::from(connect(Channel::Control)?).into();
        Ok(Self { control, board: Board::private()?, mirror: Some(connect(Channel::Board)?) })
    }

    pub fn join(self, rank: usize, size: usize) -> io::Result<&'static Peers> {
        let peers = Peers::new(self.board, self.mirror, rank, size);
        if peers.mirror.is_some() {
            peers.statuses();
            std::thread::Builder::new().spawn(|| peers.send_heartbeats())?;
        }
        Ok(peers)
    }
}

/// Where all ranks stand, as one of them sees it.
pub struct Peers {
    pub board: &'static Board,
    pub rank: usize,
    size: usize,
    mirror: Option<Mutex<TcpStream>>,
}

impl Peers {
    pub fn new(board: Board, mirror: Option<TcpStream>, rank: usize, size: usize) -> &'static Self {
        let board = Box::leak(Box::new(board));
        Box::leak(Box::new(Self { board, rank, size, mirror: mirror.map(Mutex::new) }))
    }

    pub fn own(&self) -> &'static RankStatus {
        &self.board.statuses()[self.rank]
    }

    /// Everyone's statuses as they are now. From now on, all others see this rank's too.
    pub fn statuses(&self) -> &'static [RankStatus] {
        let statuses = &self.board.statuses()[..self.size];
        if let Some(stream) = &self.mirror {
            let mut stream = stream.lock().expect("panics abort");
            if mirror::exchange(&mut *stream, self.rank, statuses).is_err() {
                exit_now(1);
            }
        }
        statuses
    }

    /// Gives a dying rank's status the time to reach the driver. It is safe in a signal handler.
    pub fn await_heartbeat(&self) {
        if self.mirror.is_some() {
            std::thread::sleep(HEARTBEAT * 6);
        }
    }

    fn send_heartbeats(&self) {
        loop {
            // After a crash the heap may be locked, and reading the usage allocates.
            if self.own().death().is_none() {
                self.own().set_usage(CpuUsage::of("self"));
            }
            self.statuses();
            std::thread::sleep(HEARTBEAT);
        }
    }
}

/// A crash's message would otherwise be lost in the launcher, which is killed with the ranks.
fn redirect_output(path: &Path) -> io::Result<()> {
    let file = File::options().append(true).create(true).open(path)?;
    for stream in [libc::STDOUT_FILENO, libc::STDERR_FILENO] {
        // SAFETY: both descriptors are open.
        unsafe { libc::dup2(file.as_raw_fd(), stream) };
    }
    unsafe extern "C" {
        static stdout: *mut libc::FILE;
    }
    // Ranks are killed in the end, so what a library has printed must not wait in a buffer.
    // SAFETY: nothing has used the stream yet, and the C library provides the buffer.
    unsafe { libc::setvbuf(stdout, std::ptr::null_mut(), libc::_IOLBF, 0) };
    Ok(())
}

pub fn exit_now(status: c_int) -> ! {
    loop {
        // SAFETY: this runs no code that could block, and none of our hooks.
        unsafe { libc::syscall(libc::SYS_exit_group, status) };
    }
}
