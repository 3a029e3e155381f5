//! Chooses the typed arrays that hold a plan's buffers.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use itertools::Itertools;

use super::super::checks::Checks;
use super::super::code::Definitions;
use super::elements;
use super::type_map::TypeMap;
use crate::calls::{Capability, Direction, Primitive};
use crate::model::{Exchange, Memory, Resolved, Transfer, Window};
use crate::sibling::Api;

/// The longest signature that is written out, with a loop for each entry.
const MOST_ENTRIES: usize = 8;
/// Checked on each side of a buffer where the failure does not say which bytes were written.
const GUARD_BYTES: i64 = 64;

const WINDOW: &str = "window";

/// How one transfer uses its arrays.
pub struct Usage<'a> {
    pub transfer: &'a Transfer,
    pub exchange: &'a Exchange,
    /// The world ranks.
    pub members: &'a [usize],
    /// The type of the arrays' entries. Values of any other type are reached through a cast.
    pub entry: Primitive,
    /// By datatype, and then by entry of the signature.
    pub maps: Vec<Vec<TypeMap>>,
    /// For each slot that a rank uses.
    pub buffers: BTreeMap<u8, Buffer>,
}

#[derive(Clone, Copy)]
pub struct Buffer {
    pub array: usize,
    /// The index of the address that the call is given.
    pub origin: i64,
}

#[derive(PartialEq)]
pub struct Array {
    stem: &'static str,
    pub entry: Primitive,
    pub length: u64,
    /// MPI allocates it.
    is_pointer: bool,
}

/// Steps share an array if they share a slot and a type, and so they keep sharing an address.
#[derive(PartialEq, Eq, Hash)]
struct Identity {
    slot: u8,
    entry: Primitive,
    /// How many fresh addresses the slot has had.
    generation: usize,
}

#[derive(Default)]
pub struct Arrays {
    arrays: IndexMap<Identity, Array>,
    generations: BTreeMap<u8, usize>,
    /// No rank uses two slots, as in a broadcast, so all can call theirs `buf`.
    has_one_slot: bool,
}

impl Arrays {
    pub fn new(api: Api, resolved: &[Resolved]) -> Self {
        let mut slots = BTreeMap::new();
        let passes_unused =
            api.description().is_some_and(|it| it.capabilities.contains(&Capability::Windows));
        let has_one_slot = !passes_unused
            && resolved.iter().all(|step| {
                let parts = step.exchange.iter().flat_map(|exchange| &exchange.parts);
                step.comm.members.iter().zip(parts).all(|(rank, part)| {
                    part[..2]
                        .iter()
                        .flatten()
                        .all(|it| *slots.entry(*rank).or_insert(it.slot) == it.slot)
                })
            });
        Self { has_one_slot, ..Self::default() }
    }

    pub fn get(&self, array: usize) -> &Array {
        &self.arrays[array]
    }

    pub fn longest(&self) -> u64 {
        self.arrays.values().map(|array| array.length).max().unwrap_or(0)
    }

    pub fn name(&self, array: usize, definitions: &mut Definitions) -> String {
        let Array { stem, entry, length, is_pointer } = self.arrays[array];
        let mut c_type = elements::c_type(entry, definitions);
        if is_pointer {
            return definitions.pointer(stem, array, &c_type);
        }
        // Values of other types may lie in it.
        if c_type == "char" {
            c_type.insert_str(0, "_Alignas(16) ");
        }
        definitions.array(stem, array, &c_type, [length, elements::size(entry) as u64])
    }

    /// Makes room for a step's buffers. `None` if its datatypes are too large to write out.
    pub fn add<'a>(
        &mut self,
        step: usize,
        transfer: &'a Transfer,
        resolved: &'a Resolved,
        checks: &Checks,
    ) -> Option<Usage<'a>> {
        let exchange = resolved.exchange.as_ref().filter(|it| it.unit.len() <= MOST_ENTRIES)?;
        let maps: Option<Vec<_>> =
            exchange.datatypes.iter().map(|it| TypeMap::all(&it.1)).collect();
        let maps = maps?;
        let alignment = exchange.unit.iter().map(|it| it.alignment()).max().unwrap_or(1);
        let skew = i64::from(transfer.skew) * alignment as i64;
        let checks_overwrites = checks.overwrites && checks.covers_step(step);
        let entry = entry_type(exchange, &maps, skew, checks_overwrites);
        let size = elements::size(entry) as u64;

        let mut buffers = BTreeMap::new();
        for (direction, slot) in Direction::BOTH.into_iter().zip(transfer.buffers) {
            let sides = (0..exchange.parts.len()).filter_map(|it| exchange.side(it, direction));
            let reach = sides.map(|side| {
                let end = side.bytes() as i64;
                let [low, high] = match &checks.place {
                    _ if !checks_overwrites => [0, end],
                    Some(place) if place.direction != direction => [0, end],
                    Some(place) => [place.bytes.start.min(0), place.bytes.end.max(end)],
                    None => [-GUARD_BYTES, end + GUARD_BYTES],
                };
                [side.below - low, high - side.below]
            });
            let Some([below, above]) = reach.reduce(|a, b| [a[0].max(b[0]), a[1].max(b[1])]) else {
                continue;
            };
            let origin = (below as u64).div_ceil(size) + skew as u64 / size;
            let array = self.reserve(transfer, direction, slot, entry);
            let length = &mut self.arrays[array].length;
            *length = (origin + (above as u64).div_ceil(size)).max(*length);
            buffers.insert(slot, Buffer { array, origin: origin as i64 });
        }
        let slot = transfer.call.has_target().then(|| transfer.comm.slot());
        if let Some((slot, window)) = slot.zip(resolved.comm.window()) {
            buffers
                .insert(slot, Buffer { array: self.add_window(slot, window, entry)?, origin: 0 });
        } else if let Some(slot) = slot {
            let bytes = exchange.side(0, Direction::Target)?.bytes();
            let array = self.reserve(transfer, Direction::Target, slot, entry);
            let length = &mut self.arrays[array].length;
            *length = bytes.div_ceil(size).max(*length);
            buffers.insert(slot, Buffer { array, origin: 0 });
        }
        Some(Usage { transfer, exchange, members: &resolved.comm.members, entry, maps, buffers })
    }

    /// The array of the window in this slot, if an access has given it a type.
    pub fn window(&self, slot: u8) -> Option<usize> {
        self.arrays
            .iter()
            .position(|(identity, array)| identity.slot == slot && array.stem == WINDOW)
    }

    /// `None` if the window in this slot already has another type or size.
    pub fn add_window(&mut self, slot: u8, window: &Window, entry: Primitive) -> Option<usize> {
        let length = (u64::from(window.skew) + window.bytes).div_ceil(elements::size(entry) as u64);
        let array =
            Array { stem: WINDOW, entry, length, is_pointer: window.kind.is_allocated_by_mpi() };
        match self.window(slot) {
            Some(index) => (self.arrays[index] == array).then_some(index),
            None => Some(
                self.arrays.insert_full(Identity { slot, entry, generation: usize::MAX }, array).0,
            ),
        }
    }

    fn reserve(
        &mut self,
        transfer: &Transfer,
        side: Direction,
        slot: u8,
        entry: Primitive,
    ) -> usize {
        let generation = self.generations.entry(slot).or_default();
        *generation += usize::from(transfer.memory == Memory::Fresh);
        let (stem, slot) = match side {
            Direction::Target => ("contents", slot),
            _ if self.has_one_slot => ("buf", 0),
            Direction::Send => ("sendbuf", slot),
            Direction::Recv => ("recvbuf", slot),
        };
        let found = self.arrays.entry(Identity { slot, entry, generation: *generation });
        let index = found.index();
        found.or_insert(Array { stem, entry, length: 1, is_pointer: false });
        index
    }
}

/// The data's own type if all values lie a whole number of them apart. Else a smaller one.
fn entry_type(
    exchange: &Exchange,
    maps: &[Vec<TypeMap>],
    skew: i64,
    checks_overwrites: bool,
) -> Primitive {
    let own =
        exchange.unit.iter().copied().at_most_one().ok().map(|it| it.unwrap_or(Primitive::INT));
    // The check for overwrites erases values that it reaches through a cast byte by byte.
    let half = own.and_then(elements::real_part).filter(|_| !checks_overwrites);
    let fits = |entry: &Primitive| {
        let size = elements::size(*entry);
        maps.iter().flatten().all(|map| map.is_aligned_to(size))
            && exchange.blocks().map(|it| it.offset).chain([skew]).all(|it| it % size == 0)
    };
    let bytes = Primitive::named("char").expect("it is in the table");
    own.into_iter().chain(half).find(fits).unwrap_or(bytes)
}
