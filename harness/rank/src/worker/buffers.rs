//! The buffers that calls work on, and the checks of their bytes.
//!
//! Between uses a buffer holds only its background. A check erases the data that it has compared,
//! so whatever else is left afterwards was written where it should not have been.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::io;

use super::runtime::{Linked, Runtime};
use crate::protocol::Difference;
use crate::script::{
    Buffer, Bytes, Check, GUARD_BYTES, Memory, Placement, SYMMETRIC_BYTES, SYMMETRIC_SLOTS,
    background,
};

const GUARD: usize = GUARD_BYTES as usize;
/// Unmapped on each side of a buffer, and a whole number of pages on every machine.
const FENCE: usize = 1 << 16;
/// A tile is repeated up to this length, so that long segments go at the speed of `memcpy`.
const LONG_TILE: usize = 1 << 14;
const SHOWN_BYTES: usize = 16;
/// How many addresses of old buffers stay taken, so that fresh ones are new to the library.
const RETIRED_MAPPINGS: usize = 512;

struct Mapping {
    base: *mut u8,
    capacity: usize,
}

impl Mapping {
    fn reserve(capacity: usize) -> io::Result<Self> {
        let start = map(std::ptr::null_mut(), capacity + 2 * FENCE, libc::PROT_NONE, 0)?;
        Ok(Self { base: start.wrapping_add(FENCE), capacity })
    }

    /// Puts new pages at the same address, through the calls that an MPI's memory hooks watch.
    fn replace_pages(&mut self, protection: i32) -> io::Result<()> {
        // SAFETY: this mapping owns the range, and no slice of it is alive.
        unsafe { libc::munmap(self.base.cast(), self.capacity) };
        map(self.base, self.capacity, protection, libc::MAP_FIXED_NOREPLACE).map(drop)
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: this mapping owns the range and its fences.
        unsafe { libc::munmap(self.base.wrapping_sub(FENCE).cast(), self.capacity + 2 * FENCE) };
    }
}

fn map(address: *mut u8, length: usize, protection: i32, flags: i32) -> io::Result<*mut u8> {
    let flags = flags | libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
    // SAFETY: no flag used here replaces an existing mapping.
    let start = unsafe { libc::mmap(address.cast(), length, protection, flags, -1, 0) };
    if start == libc::MAP_FAILED { Err(io::Error::last_os_error()) } else { Ok(start.cast()) }
}

#[derive(Default)]
struct Slot {
    mapping: Option<Mapping>,
    /// How many bytes from the base hold the background. Later ones were never touched.
    filled: usize,
    /// Where the current buffer starts, and where its second guard ends.
    start: usize,
    end: usize,
    /// Memory of the library's, which stands in for the mapping.
    borrowed: Option<*mut u8>,
}

pub struct Buffers {
    rank: usize,
    /// Grows to the highest slot that a script has used.
    slots: Vec<Slot>,
    retired: VecDeque<Mapping>,
    /// Where the library stores the address of what it allocates.
    pub allocated: *mut u8,
}

impl Buffers {
    pub fn new(rank: usize) -> Self {
        Self { rank, slots: Vec::new(), retired: VecDeque::new(), allocated: std::ptr::null_mut() }
    }

    pub fn prepare(&mut self, buffer: Buffer) -> io::Result<()> {
        let index = usize::from(buffer.slot);
        self.slots.resize_with(self.slots.len().max(index + 1), Slot::default);
        let slot = &mut self.slots[index];
        slot.borrowed = (buffer.memory == Memory::Library).then_some(self.allocated);
        if slot.borrowed.is_some() {
            (slot.start, slot.end) = (0, buffer.bytes as usize);
            let background = background(self.rank, buffer.slot);
            self.guarded(buffer.slot).0.fill(background);
            return Ok(());
        }
        slot.start = GUARD + buffer.skew as usize;
        slot.end = slot.start + buffer.bytes as usize + GUARD;
        let end = slot.end;
        if buffer.memory == Memory::Symmetric {
            let fits = buffer.slot < SYMMETRIC_SLOTS && end as u64 <= SYMMETRIC_BYTES;
            let all = Linked::symmetric_memory().filter(|_| fits);
            let all = all.ok_or(io::ErrorKind::OutOfMemory)?;
            slot.borrowed = Some(all.wrapping_add(index * SYMMETRIC_BYTES as usize));
            let background = background(self.rank, buffer.slot);
            self.guarded(buffer.slot).0.fill(background);
            return Ok(());
        }
        let outgrown = |old: &mut Mapping| buffer.memory == Memory::Fresh || old.capacity < end;
        if let Some(mut old) = slot.mapping.take_if(outgrown) {
            old.replace_pages(libc::PROT_NONE)?;
            self.retired.push_front(old);
            self.retired.truncate(RETIRED_MAPPINGS);
        }
        if slot.mapping.is_none() || buffer.memory == Memory::Remapped {
            // Room to grow keeps the address the same from call to call.
            let reserve = || Mapping::reserve(end.max(1 << 22).next_power_of_two());
            let mut mapping = slot.mapping.take().map_or_else(reserve, Ok)?;
            mapping.replace_pages(libc::PROT_READ | libc::PROT_WRITE)?;
            (slot.mapping, slot.filled) = (Some(mapping), 0);
        }
        let filled = slot.filled.min(end);
        slot.filled = slot.filled.max(end);
        let background = background(self.rank, buffer.slot);
        self.guarded(buffer.slot).0[filled..].fill(background);
        Ok(())
    }

    /// Gives memory back, from the largest buffer down, until at most `keep` bytes are held.
    pub fn trim(&mut self, keep: u64) {
        while self.slots.iter().map(|slot| slot.filled as u64).sum::<u64>() > keep {
            let largest = self.slots.iter_mut().max_by_key(|slot| slot.filled);
            *largest.expect("there are slots") = Slot::default();
        }
    }

    pub fn address(&self, slot: u8, offset: i64) -> *mut u8 {
        let slot = &self.slots[usize::from(slot)];
        let base = slot.borrowed.or(slot.mapping.as_ref().map(|mapping| mapping.base));
        let base = base.expect("scripts prepare buffers before use");
        base.wrapping_add(slot.start).wrapping_offset(offset as isize)
    }

    /// A buffer with its guards, and where in that the buffer starts.
    fn guarded(&mut self, slot: u8) -> (&mut [u8], i64) {
        let Slot { start, end, .. } = self.slots[usize::from(slot)];
        if end == 0 {
            return (&mut [], 0);
        }
        let base = self.address(slot, -(start as i64));
        // SAFETY: `prepare` mapped these bytes, and scripts touch no buffer that MPI is using.
        (unsafe { std::slice::from_raw_parts_mut(base, end) }, start as i64)
    }

    pub fn bytes(&mut self, slot: u8, offset: i64, length: u64) -> &mut [u8] {
        let (bytes, start) = self.guarded(slot);
        &mut bytes[(start + offset) as usize..][..length as usize]
    }

    pub fn put(&mut self, placement: &Placement, shift: usize) {
        self.for_each_piece(placement, shift, |_, bytes, tile| bytes.copy_from_slice(tile));
    }

    pub fn expect(
        &mut self,
        placement: &Placement,
        check: Check,
        shift: usize,
    ) -> Option<Difference> {
        let background = background(self.rank, placement.slot);
        let mut difference = None;
        self.for_each_piece(placement, shift, |offset, actual, expected| {
            if let Check::Truth(width) = check {
                for value in actual.chunks_exact_mut(usize::from(width)) {
                    let truth = value.iter().any(|byte| *byte != 0);
                    value.fill(0);
                    value[0] = u8::from(truth);
                }
            }
            if check != Check::Unspecified && actual != expected {
                note_difference(&mut difference, offset, actual, expected);
            }
            actual.fill(background);
        });
        let (bytes, start) = self.guarded(placement.slot);
        let layout = &placement.layout;
        if !layout.padding.is_empty() {
            for segment in layout.spread(&layout.padding, placement.count) {
                let at = (start + placement.offset + segment.offset) as usize;
                bytes[at..][..segment.length as usize].fill(background);
            }
        }
        difference
    }

    pub fn expect_in_any_order(
        &mut self,
        placements: &[Placement],
        shift: usize,
    ) -> Option<Difference> {
        let mut tiles = Vec::from_iter(placements.iter().map(|it| it.tile.clone()));
        let differences = placements.iter().filter_map(|placement| {
            let with = |tile: &Bytes| Placement { tile: tile.clone(), ..placement.clone() };
            let held = tiles.iter().position(|tile| self.holds(&with(tile), shift));
            self.expect(&with(&tiles.remove(held.unwrap_or(0))), Check::Received, shift)
        });
        Vec::from_iter(differences).into_iter().next()
    }

    fn holds(&mut self, placement: &Placement, shift: usize) -> bool {
        let mut holds = true;
        self.for_each_piece(placement, shift, |_, actual, expected| holds &= actual == expected);
        holds
    }

    pub fn expect_untouched(&mut self, slot: u8) -> Option<Difference> {
        let background = background(self.rank, slot);
        let (bytes, start) = self.guarded(slot);
        // All bytes are equal if each equals the next, which one `memcmp` tells.
        if bytes.is_empty() || bytes[0] == background && bytes[1..] == bytes[..bytes.len() - 1] {
            return None;
        }
        let expected = [background; 4096];
        let mut difference = None;
        for (offset, actual) in (-start..).step_by(4096).zip(bytes.chunks_mut(4096)) {
            let expected = &expected[..actual.len()];
            if actual != expected {
                note_difference(&mut difference, offset, actual, expected);
                actual.copy_from_slice(expected);
            }
        }
        difference
    }

    /// Visits the placement's bytes in pieces: their offset, the bytes, and their part of the tile.
    fn for_each_piece(
        &mut self,
        placement: &Placement,
        shift: usize,
        mut visit: impl FnMut(i64, &mut [u8], &[u8]),
    ) {
        let layout = &placement.layout;
        let mut left = placement.bytes as usize;
        let tile = match left.min(LONG_TILE).checked_div(placement.tile.len()) {
            None => return,
            Some(0..4) => Cow::Borrowed(&placement.tile[..]),
            Some(copies) => Cow::Owned(placement.tile.repeat(copies)),
        };
        let mut position = shift % placement.tile.len();
        let (bytes, start) = self.guarded(placement.slot);
        for segment in layout.spread(&layout.segments, placement.count) {
            if left == 0 {
                break;
            }
            let mut offset = placement.offset + segment.offset;
            let length = left.min(segment.length as usize);
            left -= length;
            let mut rest = &mut bytes[(start + offset) as usize..][..length];
            while !rest.is_empty() {
                let piece;
                (piece, rest) = rest.split_at_mut(rest.len().min(tile.len() - position));
                visit(offset, piece, &tile[position..][..piece.len()]);
                offset += piece.len() as i64;
                position += piece.len();
                if position == tile.len() {
                    position = 0;
                }
            }
        }
    }
}

fn note_difference(found: &mut Option<Difference>, offset: i64, actual: &[u8], expected: &[u8]) {
    let differs = |(actual, expected): (&u8, &u8)| actual != expected;
    let first = actual.iter().zip(expected).position(differs).unwrap_or(0);
    let last = actual.iter().zip(expected).rposition(differs).unwrap_or(0);
    // Starting on a word keeps whole values together for the reader.
    let first = first - ((offset + first as i64).rem_euclid(8) as usize).min(first);
    let shown = first..actual.len().min(first + SHOWN_BYTES);
    let difference = found.get_or_insert_with(|| Difference {
        range: offset + first as i64..offset,
        expected: expected[shown.clone()].to_vec(),
        actual: actual[shown].to_vec(),
    });
    difference.range.end = difference.range.end.max(offset + last as i64 + 1);
}
