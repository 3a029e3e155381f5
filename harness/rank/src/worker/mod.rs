//! A rank: it starts the library, and then runs the driver's scripts for as long as its pool lives.

mod buffers;
mod connection;
mod embedded;
mod foreign;
mod handles;
mod headroom;
mod interpreter;
mod operators;
mod red_zones;
mod runtime;
mod serve;
mod signals;
mod stacks;
mod symbols;
mod tracer;

pub use self::serve::serve;
