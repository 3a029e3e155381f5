//! The facts about a sibling that the rest of the campaign reads.

use crate::calls::{Call, Capability, Form};
use crate::model::Flag;
use crate::model::features::Tag;
use crate::model::settings::Transport;

pub struct Description {
    pub name: &'static str,

    /// What a plan may use. The sibling's own check narrows it.
    pub calls: &'static [Call],
    pub forms: &'static [Form],
    pub flags: &'static [Flag],
    pub capabilities: &'static [Capability],
    /// What a report says that it lacks, in words that follow "has no".
    pub lacks: &'static [&'static str],
    /// See [`super::Api::phrase`].
    pub phrases: &'static [(Tag, &'static str)],

    /// The settings that a plan may force, each with its values.
    pub tunables: &'static [(&'static str, &'static [&'static str])],
    pub transports: &'static [Transport],
    /// What carries its data if no transport is forced.
    pub usual_transport: &'static str,
    /// Set for the ranks, unless the user's own installation is tested.
    pub local_environment: &'static [(&'static str, &'static str)],
    pub runs_on_ucx: bool,
    /// Its ranks sleep while they wait, and its daemon wakes them.
    pub has_daemon: bool,
    /// How the names of its own files start.
    pub files: &'static [&'static str],

    /// The worker's C file. See `worker/runtime/sibling.rs` in the crate `rank`.
    pub worker_source: &'static str,
    pub header: &'static str,
    /// The variable that tells its compiler wrapper which compiler to run. `None` if it has no
    /// wrapper, and programs are linked with `libraries`.
    pub compiler_variable: Option<&'static str>,
    pub libraries: &'static [&'static str],
    /// What to install, in words that follow "for NAME,".
    pub advice: &'static str,
}

/// What a reproducer has around the plan's calls. All of it is C.
pub struct Frame {
    /// Starts the library, and sets `rank`.
    pub start: Vec<String>,
    pub end: Vec<String>,
    pub pieces: Vec<Piece>,
    /// A function of the start that returns once the library is up, and the last one of the end.
    pub first_call: &'static str,
    pub last_call: &'static str,
    /// A function like `calloc` that all arrays must come from.
    pub allocator: Option<&'static str>,
}

/// Part of a reproducer only if the rest has the text `usage` in it.
pub struct Piece {
    pub usage: &'static str,
    pub definition: String,
    /// Follows the start of the library.
    pub set_up: String,
}
