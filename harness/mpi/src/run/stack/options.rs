//! What the user can choose about the MPI campaign.

use std::net::IpAddr;
use std::path::{Path, PathBuf};

use crate::model::{Selection, Settings};
use crate::sibling::Sibling;
use crate::sibling::pvm::Pvm;
use crate::sibling::shmem::OpenShmem;

#[derive(Clone, Debug)]
pub struct MpiOptions {
    pub seed: u64,
    /// Stacks, by their compiler wrappers. Empty for all that are found.
    pub wrappers: Vec<PathBuf>,
    /// OpenSHMEM libraries, by their compiler wrappers.
    pub shmem: Vec<PathBuf>,
    pub pvm: bool,
    /// If a sibling is named, no MPI is looked for.
    pub named_only: bool,
    pub ranks: usize,
    /// The most bytes in one message.
    pub max_bytes: u64,
    /// Whether some epochs may have more ranks than `ranks`, and some messages pass 2 GiB.
    pub may_widen: bool,
    pub may_be_huge: bool,
    pub selection: Selection,
    /// The folder in which to make the folders for MPI's files.
    pub files: Option<PathBuf>,
    /// Forced in every launch, as by a plan's `set`.
    pub settings: Settings,
    /// For the ranks only.
    pub env: Vec<(String, String)>,
    /// A command with `{ranks}` in it, in place of the stack's own launcher.
    pub launcher: Option<String>,
    /// The address at which ranks on other hosts reach this machine.
    pub listen: Option<IpAddr>,
    /// Nothing is forced, preloaded or isolated.
    pub as_installed: bool,
    /// Plans are generated with no regard to what earlier ones reached.
    pub blind: bool,
    /// The names of planted faults.
    pub plants: Vec<String>,
}

impl Default for MpiOptions {
    fn default() -> Self {
        Self {
            seed: 0,
            wrappers: Vec::new(),
            shmem: Vec::new(),
            pvm: false,
            named_only: false,
            ranks: 5,
            max_bytes: 64 << 20,
            may_widen: false,
            may_be_huge: false,
            selection: Selection::default(),
            files: None,
            settings: Settings::new(),
            env: Vec::new(),
            launcher: None,
            listen: None,
            as_installed: false,
            blind: false,
            plants: Vec::new(),
        }
    }
}

impl MpiOptions {
    /// The siblings that were asked for, each with the compiler that builds its programs.
    pub(crate) fn siblings(&self) -> Vec<(&'static dyn Sibling, &Path)> {
        let shmem = self.shmem.iter().map(|path| (&OpenShmem as &dyn Sibling, path.as_path()));
        shmem.chain(self.pvm.then_some((&Pvm as &dyn Sibling, Path::new("cc")))).collect()
    }

    /// Whether we choose what carries the messages, and keep them on this machine.
    pub(crate) fn picks_transport(&self) -> bool {
        !self.as_installed && self.listen.is_none()
    }

    /// The most bytes of buffers that one plan may need on one rank.
    pub(crate) fn rank_budget(&self) -> u64 {
        self.max_bytes.saturating_mul(3).max(16 << 20)
    }

    /// The most bytes of buffers that a rank keeps between plans, so that addresses get reused.
    pub(crate) fn kept_bytes(&self) -> u64 {
        self.rank_budget().min(32 << 20)
    }
}
