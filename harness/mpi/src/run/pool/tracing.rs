//! Has the ranks record which basic blocks of the library they enter.

use std::borrow::Cow;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use indexmap::IndexSet;
use itertools::Itertools;
use layerfuzz_rank::protocol::{Breakpoints, Request};
use layerfuzz_rank::script;
use layerfuzz_rank::trace::TraceFile;

use super::Pool;
use crate::run::code::{Address, Binary};
use crate::run::stack::Stack;

/// How the names of an MPI's own files start.
const MPI_FILES: [&str; 4] = ["libmpi", "libopen-pal", "libmca_common", "mca_"];

/// For each rank, the blocks in the order in which it first entered them.
pub type Trace = Vec<Vec<Visit>>;

#[derive(Clone, Copy)]
pub struct Visit {
    pub block: Address,
    /// The number of the script's call that the rank was in, from 1. Zero between calls.
    pub call: u32,
}

pub struct Tracing {
    /// The offsets of the breakpoints, in the order in which the ranks number them.
    blocks: Vec<(&'static Binary, Cow<'static, [u32]>)>,
    files: Vec<TraceFile>,
}

impl Pool {
    /// Sets breakpoints on these blocks, or else on all, unless the pool has some already. An error
    /// says why it cannot be traced.
    pub fn start_tracing(&mut self, stack: &Stack, only: Option<&IndexSet<Address>>) -> Result<()> {
        if self.tracing.is_some() {
            return Ok(());
        }
        ensure!(cfg!(target_arch = "x86_64"), "only x86-64 code can be traced");
        let pid = self.ranks[0].pid.context("ranks on other hosts cannot be traced")?;
        let maps = fs::read_to_string(format!("/proc/{pid}/maps"))?;
        let mapped = maps.lines().filter_map(|line| Some(Path::new(&line[line.find('/')?..])));
        let blocks = mapped.unique().filter(|it| stack.owns(it)).map(Binary::of).map(|binary| {
            let own = |blocks: &IndexSet<Address>| {
                let own = blocks.iter().filter(|it| std::ptr::eq(it.binary, binary));
                Cow::Owned(own.map(|it| it.offset).sorted().collect())
            };
            (binary, only.map_or_else(|| Cow::Borrowed(binary.blocks()), own))
        });
        let blocks = blocks.collect_vec();
        let breakpoints = blocks.iter().map(|(binary, offsets)| Breakpoints {
            library: binary.path.clone(),
            offsets: script::bytes(offsets.iter().flat_map(|it| it.to_le_bytes()).collect()),
        });
        let request = Request::Trace(breakpoints.collect());
        let files = (0..self.size).map(|rank| TraceFile::create(self.folder.path(), rank));
        let files = files.collect::<Result<_, _>>()?;
        let answers = self.ask::<Result<(), String>>(&request)?;
        let started = answers.into_iter().collect::<Result<(), _>>();
        started.map_err(|error| anyhow!("breakpoints cannot be set: {error}"))?;
        self.tracing = Some(Tracing { blocks, files });
        Ok(())
    }

    /// Of the latest batch that was run for tracing.
    pub fn trace(&self) -> Trace {
        self.tracing.as_ref().map(Tracing::read).unwrap_or_default()
    }
}

impl Tracing {
    fn read(&self) -> Trace {
        let of_rank = |file: &TraceFile| {
            let entries = file.entries();
            entries
                .filter_map(|it| Some(Visit { block: self.block(it.block)?, call: it.call }))
                .collect()
        };
        self.files.iter().map(of_rank).collect()
    }

    fn block(&self, number: u32) -> Option<Address> {
        let mut index = number as usize;
        self.blocks.iter().find_map(|(binary, offsets)| {
            let offset = offsets.get(index).copied();
            index = index.saturating_sub(offsets.len());
            Some(Address { binary, offset: offset? })
        })
    }
}

impl Stack {
    /// Whether a file that the ranks load is under test: the library, or one on top of it.
    pub fn owns(&self, file: &Path) -> bool {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        // The launcher's plug-ins have such names too.
        let starts = self.api().description().map_or(&MPI_FILES[..], |it| it.files);
        let is_own = starts.iter().any(|start| name.starts_with(start))
            && !file.iter().any(|part| part == "pmix");
        let preloads = self.options.env.iter().filter(|(name, _)| name == "LD_PRELOAD");
        let preloads = preloads.flat_map(|(_, files)| files.split([':', ' '])).map(Path::new);
        let ours = self.upper_libraries.values().chain(&self.preloads).map(PathBuf::as_path);
        is_own || ours.chain(preloads).any(|it| it.canonicalize().is_ok_and(|it| it == file))
    }
}
