//! One rank of a real MPI inside this process, for fuzzers that may start no other.
//!
//! A crash or a hang of the library is then one of the fuzzer, which reports it itself.

use std::ffi::c_void;
use std::marker::PhantomData;
use std::path::{Path, PathBuf};

use super::pool::{Ending, Outcome};
use super::setup;
use super::stack::{self, Family, MpiOptions, Wrapper};
use crate::calls::Capability;
use crate::case::{Plan, rank_memory};
use crate::generate::{self, Profile};
use crate::model::Selection;
use crate::random::Focus;
use crate::script::names;
use crate::sibling::Api;
use anyhow::{Context, Result};
use arbitrary::Unstructured;
use layerfuzz_core::Verdict;
use layerfuzz_rank::board::Board;
use layerfuzz_rank::protocol::{self, Batch, Embedded, Request, Survey};
use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_NOW};

/// A lone rank gets no threads, no scratch folder and no choice of components.
const IN_PROCESS: [Capability; 2] = [Capability::PersistentCollectives, Capability::LargeCounts];

/// MPI may be called only from the thread that started it, so this cannot be sent to another:
///
/// ```compile_fail
/// fn send(_: impl Send) {}
/// let _ = |mpi: layerfuzz_mpi::LocalMpi| send(mpi);
/// ```
pub struct LocalMpi {
    /// Such as `openmpi-4.1.4`.
    pub name: String,
    entry: Embedded,
    capabilities: Vec<Capability>,
    /// It stays empty. Only a rank that gives no answer is looked up on the board.
    board: Board,
    cases: u32,
    names_sent: usize,
    stays_on_its_thread: PhantomData<*const ()>,
}

impl LocalMpi {
    /// Builds what [`Self::load`] takes, for the first of the stacks: planted faults, then the
    /// rank.
    pub fn build(options: &MpiOptions) -> Result<Vec<PathBuf>> {
        let wrapper = Wrapper::find(&options.wrappers)?.into_iter().next();
        let wrapper = wrapper.context(setup::NO_MPI)?;
        let faults = stack::build_faults(&wrapper, &options.plants, true)?;
        Ok([faults, vec![stack::build_embedded(&wrapper)?]].concat())
    }

    /// Starts MPI, which a process can do once.
    ///
    /// # Safety
    ///
    /// No other thread may be using the environment, and `libraries` must come from
    /// [`Self::build`].
    pub unsafe fn load(libraries: &[PathBuf]) -> Result<Self> {
        let mut env = Family::OpenMpi.local_environment();
        env.extend(stack::QUICK_START.map(|(name, value)| (name.to_owned(), value.to_owned())));
        env.insert("OMPI_MCA_oob_tcp_if_include".into(), "lo".into());
        // A lone Open MPI process would otherwise fork a daemon.
        env.insert("OMPI_MCA_ess_singleton_isolated".into(), "1".into());
        for (name, value) in env {
            // SAFETY: the caller's promise.
            unsafe { std::env::set_var(name, value) };
        }
        let open = |path: &Path| {
            // SAFETY: the caller's promise. A library stays loaded for good.
            let library = unsafe { Library::open(Some(path), RTLD_NOW | RTLD_GLOBAL) };
            library.map(std::mem::forget).with_context(|| format!("cannot load {}", path.display()))
        };
        libraries.iter().try_for_each(|path| open(path))?;
        // SAFETY: the rank's library defines this function with this type.
        let entry = unsafe { *Library::this().get::<Embedded>(protocol::EMBEDDED.as_bytes())? };
        let survey: Survey = ask(entry, &stack::survey_request())?;
        Ok(Self {
            name: stack::identify(&survey.library).1,
            entry,
            capabilities: stack::capabilities_in(&survey)
                .into_iter()
                .filter(|it| IN_PROCESS.contains(it))
                .collect(),
            board: Board::private()?,
            cases: 0,
            names_sent: 0,
            stays_on_its_thread: PhantomData,
        })
    }

    fn profile() -> Profile {
        let capabilities = IN_PROCESS.to_vec();
        let foci = Focus::available(&Selection::default(), &capabilities);
        Profile { ranks: 1, capabilities, other_foci: foci.clone(), foci, ..Profile::default() }
    }

    pub fn generate(bytes: &mut Unstructured<'_>) -> Plan {
        generate::plan(bytes, &Self::profile(), &[])
    }

    pub fn run(&mut self, plan: &Plan) -> Result<Verdict> {
        let (resolved, budget) = (plan.resolve(), Self::profile().rank_budget);
        if plan.ranks > 1 || !plan.settings.is_empty() || plan.finalizes() {
            return Ok(Verdict::Inconclusive("the plan needs a launch of its own".to_owned()));
        }
        if let Some(lacking) = plan.needs().find(|it| !self.capabilities.contains(it)) {
            return Ok(Verdict::Inconclusive(format!("{} has no {lacking}", self.name)));
        }
        if rank_memory(&resolved) > budget {
            return Ok(Verdict::Inconclusive("the plan needs too much memory".to_owned()));
        }
        // A logical time holds 24 bits of the case's number, and a lone rank needs no order across
        // cases.
        self.cases = self.cases % (1 << 23) + 1;
        let lowered = &Api::Mpi.lower(1, plan.steps.clone(), resolved);
        let batch = Batch {
            first_case: self.cases,
            new_names: names::after(self.names_sent),
            scripts: lowered.scripts.clone(),
            delay_micros: 0,
            keep_bytes: budget,
            allocation_frames: 0,
            renews_world: false,
            is_traced: false,
        };
        self.names_sent += batch.new_names.len();
        let endings = vec![Ending::Answered(ask(self.entry, &Request::Run(batch))?)];
        let outcome = Outcome { plan: lowered, statuses: &self.board.statuses()[..1], endings };
        Ok(outcome.verdict(String::new))
    }
}

fn ask<T: protocol::Message>(entry: Embedded, request: &Request) -> Result<T> {
    unsafe extern "C" fn keep(answer: *mut c_void, bytes: *const u8, length: usize) {
        // SAFETY: `ask` passed its vector, and the rank passes bytes that it holds.
        unsafe { (*answer.cast::<Vec<u8>>()).extend(std::slice::from_raw_parts(bytes, length)) };
    }
    let (mut sent, mut answer) = (Vec::new(), Vec::<u8>::new());
    protocol::send(&mut sent, request)?;
    // SAFETY: the bytes and the vector outlive the call. `LocalMpi` is not `Send`.
    unsafe { entry(sent.as_ptr(), sent.len(), keep, (&raw mut answer).cast()) };
    Ok(protocol::receive(&mut &answer[..])?)
}
