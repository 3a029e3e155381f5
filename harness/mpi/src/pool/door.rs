//! Where ranks connect: a socket in the pool's private folder, or a TCP port for other hosts.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{BufReader, ErrorKind, Read};
use std::net::{IpAddr, TcpListener, TcpStream};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixListener;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use layerfuzz_core::scratch;
use layerfuzz_rank::board::Board;
use layerfuzz_rank::mirror;
use layerfuzz_rank::protocol::{self, Purpose};
use rustix::net::sockopt::{self, Timeout};
use subtle::ConstantTimeEq;

use super::LAUNCH_TIME;

/// A rank gives the secret as soon as it connects, so it is not the one that is pushed out.
const MOST_STRANGERS: usize = 256;

pub struct Rank {
    pub stream: BufReader<File>,
    /// `None` on another host.
    pub pid: Option<i32>,
}

impl Rank {
    fn new(socket: OwnedFd, pid: Option<i32>) -> Result<Self> {
        for timeout in [Timeout::Recv, Timeout::Send] {
            sockopt::set_socket_timeout(&socket, timeout, Some(LAUNCH_TIME))?;
        }
        Ok(Self { stream: BufReader::new(socket.into()), pid })
    }
}

pub enum Door {
    Local(UnixListener),
    Network { listener: TcpListener, secret: String, strangers: VecDeque<TcpStream> },
}

impl Door {
    /// Also gives the variable that tells ranks the way.
    pub fn open(folder: &Path, listen: Option<IpAddr>) -> Result<(Self, (&'static str, String))> {
        let Some(address) = listen else {
            let listener = UnixListener::bind(folder.join(protocol::SOCKET))
                .context("cannot open the ranks' socket")
                .with_context(scratch::advice)?;
            listener.set_nonblocking(true)?;
            let way = (protocol::FOLDER_VARIABLE, folder.display().to_string());
            return Ok((Self::Local(listener), way));
        };
        let listener = TcpListener::bind((address, 0))
            .with_context(|| format!("cannot listen on {address}"))?;
        listener.set_nonblocking(true)?;
        let way = (protocol::ADDRESS_VARIABLE, listener.local_addr()?.to_string());
        let secret = format!("{:016x}{:016x}", getrandom::u64()?, getrandom::u64()?);
        Ok((Self::Network { listener, secret, strangers: VecDeque::new() }, way))
    }

    pub fn secret(&self) -> Option<&str> {
        match self {
            Self::Local(_) => None,
            Self::Network { secret, .. } => Some(secret),
        }
    }

    /// The ranks that have arrived since the last call. It never waits.
    pub fn admit(&mut self, board: &Arc<Board>, size: usize) -> Result<Vec<Rank>> {
        let (listener, secret, strangers) = match self {
            Self::Network { listener, secret, strangers } => (listener, secret, strangers),
            Self::Local(listener) => {
                let arrived = listener.incoming().map_while(Result::ok).map(|stream| {
                    let pid = sockopt::socket_peercred(&stream)?.pid.as_raw_pid();
                    Rank::new(stream.into(), Some(pid))
                });
                return arrived.collect();
            }
        };
        strangers.drain(..strangers.len().saturating_sub(MOST_STRANGERS));
        strangers.extend(listener.incoming().map_while(Result::ok).take(MOST_STRANGERS));
        let mut ranks = Vec::new();
        for mut stream in std::mem::take(strangers) {
            let mut greeting = vec![0; secret.len() + 1];
            stream.set_nonblocking(true)?;
            match stream.peek(&mut greeting).map_err(|error| error.kind()) {
                Ok(length) if length == greeting.len() => stream.read_exact(&mut greeting)?,
                Ok(1..) | Err(ErrorKind::WouldBlock) => {
                    strangers.push_back(stream);
                    continue;
                }
                Ok(0) | Err(_) => continue,
            }
            if !bool::from(greeting[..secret.len()].ct_eq(secret.as_bytes())) {
                continue;
            }
            stream.set_nonblocking(false)?;
            stream.set_nodelay(true)?;
            if greeting[secret.len()] == Purpose::Control as u8 {
                ranks.push(Rank::new(stream.into(), None)?);
            } else {
                let board = Arc::clone(board);
                let serve = move || mirror::serve(stream, &board.rows()[..size]);
                std::thread::Builder::new().spawn(serve).context("cannot start a thread")?;
            }
        }
        Ok(ranks)
    }
}

impl AsFd for Door {
    fn as_fd(&self) -> BorrowedFd<'_> {
        match self {
            Self::Local(listener) => listener.as_fd(),
            Self::Network { listener, .. } => listener.as_fd(),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::net::Ipv4Addr;

    use super::*;

    #[test]
    fn only_the_secret_opens_the_port_and_silence_blocks_nobody() {
        let (mut door, (_, address)) =
            Door::open(Path::new(""), Some(Ipv4Addr::LOCALHOST.into())).unwrap();
        let secret = door.secret().unwrap().to_owned();
        let knock = |words: &str| {
            let mut stream = TcpStream::connect(&address).unwrap();
            stream.write_all(words.as_bytes()).unwrap();
            stream
        };
        let _silent = knock("");
        let mut wrong = knock(&format!("{}\0", "x".repeat(secret.len())));
        let _rank = knock(&format!("{secret}\0hello"));
        let board = Arc::new(Board::private().unwrap());
        let mut admitted = Vec::new();
        while admitted.is_empty() {
            admitted = door.admit(&board, 1).unwrap();
        }
        let mut first_words = [0; 5];
        admitted[0].stream.read_exact(&mut first_words).unwrap();
        assert_eq!((admitted.len(), &first_words), (1, b"hello"));
        assert_eq!(wrong.read(&mut [0]).unwrap(), 0);
    }
}
