//! The resources that the steps so far have left behind, and what one more step does to them.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{CommId, Communicator, Exchange, Lineage, Structure, WORLD};
use crate::calls::{Call, Form};

#[derive(Clone)]
pub struct Scope {
    pub comms: BTreeMap<CommId, Arc<Communicator>>,
    pub pending: Vec<Pending>,
    pub is_finalized: bool,
}

/// A transfer whose requests are outstanding.
#[derive(Clone, Copy)]
pub struct Pending {
    pub call: Call,
    pub form: Form,
    pub comm: CommId,
    pub buffers: [u8; 2],
}

/// A step with all that follows from the steps before it.
pub struct Resolved {
    /// The communicator that the step uses, frees, or makes another from. Else the world.
    pub comm: Arc<Communicator>,
    pub exchange: Option<Exchange>,
    /// The transfers that a `wait` completes, or that still use a communicator as it is freed.
    pub pending: Vec<Pending>,
    pub effect: Effect,
}

/// How a step changes the scope.
pub enum Effect {
    None,
    Create(CommId, Arc<Communicator>),
    Free(CommId),
    LeavePending(Pending),
    CompletePending,
    Reset,
    Finalize,
}

impl Resolved {
    pub fn created(&self) -> Option<&Communicator> {
        match &self.effect {
            Effect::Create(_, created) => Some(created),
            _ => None,
        }
    }
}

impl Scope {
    pub fn new(ranks: usize) -> Self {
        let (members, lineage) = ((0..ranks).collect(), Lineage::default());
        let world = Communicator { members, structure: Structure::Plain, lineage };
        Self { comms: [(WORLD, Arc::new(world))].into(), pending: Vec::new(), is_finalized: false }
    }

    /// A step on this communicator that does nothing yet.
    pub fn step_on(&self, id: CommId) -> Result<Resolved, String> {
        let comm = self.comms.get(&id).ok_or_else(|| format!("there is no communicator {id}"))?;
        let comm = Arc::clone(comm);
        Ok(Resolved { comm, exchange: None, pending: Vec::new(), effect: Effect::None })
    }

    pub fn unused_id(&self) -> CommId {
        let unused = (1..u8::MAX).map(CommId).find(|id| !self.comms.contains_key(id));
        unused.unwrap_or(CommId(u8::MAX))
    }

    /// Three buffers that no pending transfer uses, which is enough to vary their roles.
    pub fn free_slots(&self) -> [u8; 3] {
        let mut free = (0..=u8::MAX).filter(|slot| !self.is_busy(*slot));
        std::array::from_fn(|_| free.next().expect("few transfers may be pending"))
    }

    pub fn is_busy(&self, slot: u8) -> bool {
        self.pending.iter().any(|pending| pending.buffers.contains(&slot))
            || slot.checked_sub(CommId::RESOURCES_END).is_some_and(|id| {
                self.comms.get(&CommId(id)).is_some_and(|it| it.parent().is_some())
            })
    }

    pub fn commit(&mut self, resolved: &Resolved) {
        match &resolved.effect {
            Effect::None => {}
            Effect::Create(id, created) => drop(self.comms.insert(*id, Arc::clone(created))),
            Effect::Free(id) => drop(self.comms.remove(id)),
            Effect::LeavePending(pending) => self.pending.push(*pending),
            Effect::CompletePending => self.pending.clear(),
            Effect::Reset => *self = Self::new(resolved.comm.size()),
            Effect::Finalize => self.is_finalized = true,
        }
    }
}

/// The most bytes that each buffer holds on any rank.
#[derive(Clone, Default)]
pub struct SlotSizes(Vec<u64>);

impl SlotSizes {
    pub fn grow(&mut self, resolved: &Resolved) {
        let window = match &resolved.effect {
            Effect::Create(id, created) => created.window().map(|it| (id.slot(), it.bytes)),
            _ => None,
        };
        let sides = resolved.exchange.iter().flat_map(Exchange::sides);
        for (slot, bytes) in sides.map(|side| (side.slot, side.bytes())).chain(window) {
            let slot = usize::from(slot);
            self.0.resize(self.0.len().max(slot + 1), 0);
            self.0[slot] = self.0[slot].max(bytes);
        }
    }

    pub fn total(&self) -> u64 {
        self.0.iter().sum()
    }
}
