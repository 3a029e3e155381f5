//! What the user can choose about the MPI campaign.

use std::path::PathBuf;

#[derive(Clone, Debug)]
pub struct MpiOptions {
    pub seed: u64,
    /// Stacks, by their compiler wrappers. Empty for all that are found.
    pub wrappers: Vec<PathBuf>,
    pub ranks: usize,
    /// The most bytes in one message.
    pub max_bytes: u64,
    /// For the ranks only.
    pub env: Vec<(String, String)>,
    /// A command with `{ranks}` in it, in place of the stack's own launcher.
    pub launcher: Option<String>,
    /// Nothing is forced, preloaded or isolated.
    pub as_installed: bool,
    /// The names of planted faults.
    pub plants: Vec<String>,
}

impl Default for MpiOptions {
    fn default() -> Self {
        Self {
            seed: 0,
            wrappers: Vec::new(),
            ranks: 5,
            max_bytes: 64 << 20,
            env: Vec::new(),
            launcher: None,
            as_installed: false,
            plants: Vec::new(),
        }
    }
}

impl MpiOptions {
    /// The most bytes of buffers that one plan may need on one rank.
    pub(crate) fn rank_budget(&self) -> u64 {
        self.max_bytes.saturating_mul(3).max(16 << 20)
    }

    /// The most bytes of buffers that a rank keeps between plans, so that addresses get reused.
    pub(crate) fn kept_bytes(&self) -> u64 {
        self.rank_budget().min(32 << 20)
    }
}
