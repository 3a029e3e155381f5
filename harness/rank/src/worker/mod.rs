//! A rank: it starts the library, and then runs the driver's scripts for as long as its pool lives.

mod buffers;
mod connection;
mod embedded;
mod foreign;
mod handles;
mod headroom;
mod interpreter;
mod operators;
mod runtime;
mod serve;
mod signals;
mod symbols;

pub use self::serve::serve;
