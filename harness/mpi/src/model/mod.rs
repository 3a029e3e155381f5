//! The model of MPI's semantics: which plans are legal, and what each rank must end up with.
//!
//! `docs/mpi-model.md` lists what it leaves unchecked.

mod communicator;
mod data;
mod exchange;
mod roles;
mod rules;
mod shape;
mod values;

use std::collections::BTreeMap;
use std::rc::Rc;

use layerfuzz_rank::board::MAX_RANKS;

pub use self::communicator::{Communicator, Structure};
pub use self::data::Data;
pub use self::exchange::{Block, Content, Exchange, RECV, SEND, Side};
pub use self::rules::{BLACS_TOPOLOGIES, allows};
pub use self::shape::{Shape, common_multiple};
use crate::plan::{Call, CommId, Flag, Form, Method, Plan, Step, Transfer, WORLD};

pub const MAX_STEPS: usize = 100_000;
pub const MAX_REPEAT: u32 = 100_000;
const MAX_PENDING: usize = 16;

/// Returns the broken rule from the enclosing function unless the condition holds.
macro_rules! require {
    ($condition:expr, $($rule:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err(format!($($rule)+));
        }
    };
}
pub(crate) use require;

#[derive(Debug)]
pub struct Broken {
    pub step: Option<usize>,
    pub rule: String,
}

/// A step with all that follows from the steps before it.
pub struct Resolved {
    /// The communicator that the step uses, frees, or makes another from. Else the world.
    pub comm: Rc<Communicator>,
    pub created: Option<Rc<Communicator>>,
    pub exchange: Option<Exchange>,
    /// The transfers that a `wait` completes, or that still use a communicator as it is freed.
    pub pending: Vec<Pending>,
}

#[derive(Clone, Copy)]
pub struct Pending {
    pub call: Call,
    pub form: Form,
    comm: CommId,
    buffers: [u8; 2],
}

/// States the rules: a plan is valid if this accepts it.
pub fn validate(plan: &Plan) -> Result<Vec<Resolved>, Broken> {
    if !(1..=MAX_RANKS).contains(&plan.ranks) || plan.steps.len() > MAX_STEPS {
        let rule =
            format!("a plan needs `ranks N`, from 1 to {MAX_RANKS}, and at most {MAX_STEPS} steps");
        return Err(Broken { step: None, rule });
    }
    let mut scope = Scope::new(plan.ranks);
    let admit =
        |(index, step)| scope.admit(step).map_err(|rule| Broken { step: Some(index), rule });
    plan.steps.iter().enumerate().map(admit).collect()
}

/// The bytes of buffers that one rank holds at most while it runs these steps.
pub fn rank_memory(plan: &Plan, resolved: &[Resolved]) -> u64 {
    let mut slots = SlotSizes::default();
    plan.steps.iter().zip(resolved).for_each(|(step, resolved)| slots.grow(step, resolved));
    slots.total()
}

#[derive(Clone, Default)]
pub struct SlotSizes(BTreeMap<u8, u64>);

impl SlotSizes {
    pub fn grow(&mut self, step: &Step, resolved: &Resolved) {
        let (Step::Transfer(transfer), Some(exchange)) = (step, &resolved.exchange) else { return };
        for side in exchange.parts.iter().flat_map(|part| part.iter().zip(transfer.buffers)) {
            let size = self.0.entry(side.1).or_default();
            *size = side.0.as_ref().map_or(0, Side::bytes).max(*size);
        }
    }

    pub fn total(&self) -> u64 {
        self.0.values().sum()
    }
}

/// What the steps so far have left behind.
#[derive(Clone)]
pub struct Scope {
    pub comms: BTreeMap<CommId, Rc<Communicator>>,
    pub pending: Vec<Pending>,
    finalized: bool,
}

impl Scope {
    pub fn new(ranks: usize) -> Self {
        let world = Communicator { members: (0..ranks).collect(), structure: Structure::Plain };
        Self { comms: [(WORLD, Rc::new(world))].into(), pending: Vec::new(), finalized: false }
    }

    /// Three buffers that no pending transfer uses, which is enough to vary their roles.
    pub fn free_slots(&self) -> Vec<u8> {
        (0..=u8::MAX).filter(|slot| !self.is_busy(*slot)).take(3).collect()
    }

    fn is_busy(&self, slot: u8) -> bool {
        self.pending.iter().any(|pending| pending.buffers.contains(&slot))
    }

    pub fn admit(&mut self, step: &Step) -> Result<Resolved, String> {
        let resolved = self.resolve(step)?;
        self.commit(step, &resolved);
        Ok(resolved)
    }

    pub fn resolve(&self, step: &Step) -> Result<Resolved, String> {
        require!(!self.finalized, "nothing may follow `finalize`");
        let id = match step {
            Step::Create(create) => create.parent,
            Step::Free(id) => *id,
            Step::Transfer(transfer) => transfer.comm,
            Step::Wait(_) | Step::Reset | Step::Finalize => WORLD,
        };
        let comm = self.comms.get(&id).ok_or_else(|| format!("there is no communicator {id}"))?;
        let mut resolved =
            Resolved { comm: Rc::clone(comm), created: None, exchange: None, pending: Vec::new() };
        match step {
            Step::Create(create) => {
                require!(!self.comms.contains_key(&create.id), "communicator {} exists", create.id);
                let is_scope = matches!(create.method, Method::Row { .. } | Method::Column { .. });
                let most = if is_scope { 1 } else { MAX_REPEAT };
                require!((1..=most).contains(&create.repeat), "`repeat` is from 1 to {most} here");
                resolved.created = Some(Rc::new(comm.derive(create)?));
            }
            Step::Free(_) => {
                require!(id != WORLD, "the world cannot be freed");
                let has_scopes =
                    self.comms.iter().any(|(other, comm)| *other != id && comm.grid() == Some(id));
                require!(!has_scopes, "a grid is freed after its rows and columns");
                resolved.pending.extend(self.pending.iter().filter(|pending| pending.comm == id));
            }
            Step::Transfer(transfer) => {
                let is_busy = transfer.buffers.iter().any(|slot| self.is_busy(*slot));
                require!(!is_busy, "a pending transfer still uses one of these buffers");
                let is_full = transfer.has(Flag::Pending) && self.pending.len() == MAX_PENDING;
                require!(!is_full, "at most {MAX_PENDING} transfers may be pending");
                rules::check(transfer, comm)?;
                resolved.exchange = Some(Exchange::new(transfer, comm)?);
            }
            Step::Wait(_) => resolved.pending.clone_from(&self.pending),
            Step::Reset | Step::Finalize => {}
        }
        Ok(resolved)
    }

    pub fn commit(&mut self, step: &Step, resolved: &Resolved) {
        match step {
            Step::Create(create) => {
                self.comms.extend(resolved.created.iter().map(|comm| (create.id, Rc::clone(comm))));
            }
            Step::Free(id) => drop(self.comms.remove(id)),
            Step::Transfer(transfer) => {
                let Transfer { call, form, comm, buffers, .. } = *transfer;
                self.pending.extend(transfer.has(Flag::Pending).then_some(Pending {
                    call,
                    form,
                    comm,
                    buffers,
                }));
            }
            Step::Wait(_) => self.pending.clear(),
            Step::Reset => *self = Self::new(resolved.comm.size()),
            Step::Finalize => self.finalized = true,
        }
    }
}
