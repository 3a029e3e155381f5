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
use layerfuzz_rank::protocol::{self, Channel};
use rustix::net::sockopt::{self, Timeout};
use subtle::ConstantTimeEq;

use super::timeouts::LAUNCH_TIME;

/// The most connections that may wait without having sent the secret. Beyond that the oldest are
/// closed, and a rank is not among those, since it sends the secret at once.
const MOST_UNVERIFIED: usize = 256;

pub struct Connection {
    pub stream: BufReader<File>,
    /// `None` on another host.
    pub pid: Option<i32>,
}

impl Connection {
    fn new(socket: OwnedFd, pid: Option<i32>) -> Result<Self> {
        for timeout in [Timeout::Recv, Timeout::Send] {
            sockopt::set_socket_timeout(&socket, timeout, Some(LAUNCH_TIME))?;
        }
        Ok(Self { stream: BufReader::new(socket.into()), pid })
    }
}

pub enum Listener {
    Local(UnixListener),
    Network { listener: TcpListener, secret: String, unverified: VecDeque<TcpStream> },
}

impl Listener {
    /// Also gives the environment variable that tells ranks where to connect.
    pub fn open(folder: &Path, listen: Option<IpAddr>) -> Result<(Self, (&'static str, String))> {
        let Some(address) = listen else {
            let listener = UnixListener::bind(folder.join(protocol::SOCKET))
                .context("cannot open the ranks' socket")
                .with_context(scratch::advice)?;
            listener.set_nonblocking(true)?;
            let variable = (protocol::FOLDER_VARIABLE, folder.display().to_string());
            return Ok((Self::Local(listener), variable));
        };
        let listener = TcpListener::bind((address, 0))
            .with_context(|| format!("cannot listen on {address}"))?;
        listener.set_nonblocking(true)?;
        let variable = (protocol::ADDRESS_VARIABLE, listener.local_addr()?.to_string());
        let secret = format!("{:016x}{:016x}", getrandom::u64()?, getrandom::u64()?);
        Ok((Self::Network { listener, secret, unverified: VecDeque::new() }, variable))
    }

    pub fn secret(&self) -> Option<&str> {
        match self {
            Self::Local(_) => None,
            Self::Network { secret, .. } => Some(secret),
        }
    }

    /// The ranks that have arrived since the last call. It never waits.
    pub fn accept(&mut self, board: &Arc<Board>, size: usize) -> Result<Vec<Connection>> {
        let (listener, secret, unverified) = match self {
            Self::Network { listener, secret, unverified } => (listener, secret, unverified),
            Self::Local(listener) => {
                let arrived = listener.incoming().map_while(Result::ok).map(|stream| {
                    let pid = sockopt::socket_peercred(&stream)?.pid.as_raw_pid();
                    Connection::new(stream.into(), Some(pid))
                });
                return arrived.collect();
            }
        };
        unverified.drain(..unverified.len().saturating_sub(MOST_UNVERIFIED));
        unverified.extend(listener.incoming().map_while(Result::ok).take(MOST_UNVERIFIED));
        let mut ranks = Vec::new();
        for mut stream in std::mem::take(unverified) {
            let mut greeting = vec![0; secret.len() + 1];
            stream.set_nonblocking(true)?;
            match stream.peek(&mut greeting).map_err(|error| error.kind()) {
                Ok(length) if length == greeting.len() => stream.read_exact(&mut greeting)?,
                Ok(1..) | Err(ErrorKind::WouldBlock) => {
                    unverified.push_back(stream);
                    continue;
                }
                Ok(0) | Err(_) => continue,
            }
            if !bool::from(greeting[..secret.len()].ct_eq(secret.as_bytes())) {
                continue;
            }
            stream.set_nonblocking(false)?;
            stream.set_nodelay(true)?;
            if greeting[secret.len()] == Channel::Control as u8 {
                ranks.push(Connection::new(stream.into(), None)?);
            } else {
                let board = Arc::clone(board);
                let serve = move || mirror::serve(stream, &board.statuses()[..size]);
                std::thread::Builder::new().spawn(serve).context("cannot start a thread")?;
            }
        }
        Ok(ranks)
    }
}

impl AsFd for Listener {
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
        let (mut listener, (_, address)) =
            Listener::open(Path::new(""), Some(Ipv4Addr::LOCALHOST.into())).unwrap();
        let secret = listener.secret().unwrap().to_owned();
        let connect = |words: &str| {
            let mut stream = TcpStream::connect(&address).unwrap();
            stream.write_all(words.as_bytes()).unwrap();
            stream
        };
        let _silent = connect("");
        let mut wrong = connect(&format!("{}\0", "x".repeat(secret.len())));
        let _rank = connect(&format!("{secret}\0hello"));
        let board = Arc::new(Board::private().unwrap());
        let mut accepted = Vec::new();
        while accepted.is_empty() {
            accepted = listener.accept(&board, 1).unwrap();
        }
        let mut greeting = [0; 5];
        accepted[0].stream.read_exact(&mut greeting).unwrap();
        assert_eq!((accepted.len(), &greeting), (1, b"hello"));
        assert_eq!(wrong.read(&mut [0]).unwrap(), 0);
    }
}
