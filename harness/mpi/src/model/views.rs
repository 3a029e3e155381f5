//! Where the values of a read or a write lie in the file.
//!
//! A buffer holds an *image* of the file. Before a read, the first rank writes it to the file.
//! After a write, that rank loads the file into it past MPI, and checks it.

use itertools::Itertools;

use super::patterns::{Payload, Role};
use super::shape::bounded;
use super::{Block, Content, Datatype, Exchange, FileAccess, Shape, Side, Transfer, require};
use crate::calls::{Before, Etype, FilePointer, Pattern, Primitive, Views};

const MAX_FILE_BYTES: u64 = 16 << 20;
/// A file that is not empty before a write is longer than the write needs, by this many values.
const TAIL: u64 = 3;

pub struct FileLayout {
    pub element: Primitive,
    /// One for each member.
    pub views: Vec<View>,
    /// The file's size before the access, and after it.
    pub bytes_before: u64,
    pub bytes: u64,
    /// Where the file starts in the image, so that its values are aligned there.
    pub start: u64,
}

pub struct View {
    pub displacement: u64,
    pub etype: Datatype,
    pub filetype: Datatype,
    shape: Shape,
    /// The bytes of one value, and of the data in one etype.
    value_bytes: u64,
    etype_bytes: u64,
    /// For each of the member's calls.
    pub pieces: Vec<Piece>,
}

/// It counts in values of the view.
#[derive(Clone, Copy)]
pub struct Piece {
    pub first: u64,
    pub wanted: u64,
    /// Fewer than those wanted, where a read meets the end of the file.
    pub moved: u64,
}

impl View {
    /// The byte of the file at which this value of the view starts.
    pub fn position(&self, value: u64) -> u64 {
        let Shape { units, layout, .. } = &self.shape;
        let mut rest = value % units * self.value_bytes;
        let inside = layout.segments.iter().find_map(|segment| {
            let found = (rest < segment.length).then(|| segment.offset as u64 + rest);
            rest = rest.saturating_sub(segment.length);
            found
        });
        self.displacement + value / units * layout.extent as u64 + inside.expect("it has values")
    }

    /// How many of the view's values lie in a file of this size.
    pub fn values_within(&self, bytes: u64) -> u64 {
        let mut range = 0..bytes / self.value_bytes + 1;
        while !range.is_empty() {
            let middle = range.start.midpoint(range.end);
            let is_inside = self.position(middle) < bytes;
            range = if is_inside { middle + 1..range.end } else { range.start..middle };
        }
        range.start
    }

    pub fn values_in_filetype(&self) -> u64 {
        self.shape.units
    }

    pub fn in_etypes(&self, values: u64) -> i64 {
        (values * self.value_bytes / self.etype_bytes) as i64
    }

    /// The byte after the last that its pieces ask for.
    fn end(&self) -> u64 {
        let last = self.pieces.iter().rfind(|piece| piece.wanted > 0);
        let end = |it: &Piece| self.position(it.first + it.wanted - 1) + self.value_bytes;
        last.map_or(self.displacement, end)
    }
}

impl FileLayout {
    pub fn new(transfer: &Transfer, exchange: &Exchange) -> Result<Self, String> {
        let FileAccess { at, skip, missing, views: sharing, before, .. } = transfer.file_access();
        let (element, value_bytes) = element_of(exchange)?;
        let numbers = [at, skip, missing].into_iter().chain(transfer.counts.iter().copied());
        let limit = MAX_FILE_BYTES >> 20;
        require!(numbers.max() <= Some(MAX_FILE_BYTES), "a file is limited to {limit} MiB");
        let shapes = transfer.target.iter().map(|it| &exchange.datatypes[exchange.index_of(it)].1);
        let widest = shapes.map(|shape| shape.extent().max(shape.span[1])).max().unwrap_or(0);
        let mut views: Vec<View> = Vec::new();
        for member in 0..transfer.counts.len() {
            let mut filetype = transfer.target[member % transfer.target.len()].clone();
            let displacement = match sharing {
                _ if transfer.call.file_pointer() == Some(FilePointer::Shared) => at,
                Views::Separate => views.last().map_or(at, View::end),
                Views::Overlapping => at,
                Views::Interleaved => {
                    filetype = filetype.resized(0, widest * transfer.counts.len() as i64);
                    at + member as u64 * widest as u64
                }
            };
            let view = view(transfer, member, element, filetype, displacement)?;
            require!(view.end() <= MAX_FILE_BYTES, "a file is limited to {limit} MiB");
            views.push(view);
        }
        let used = views.iter().filter(|view| view.pieces.iter().any(|it| it.wanted > 0));
        let end = used.map(View::end).max();
        let (bytes_before, bytes) = match (transfer.call.pattern(), before) {
            (Pattern::Read, _) => {
                let values = ((end.unwrap_or(at) - at) / value_bytes).checked_sub(missing);
                let bytes =
                    at + values.ok_or("`missing` is more than the file holds")? * value_bytes;
                (bytes, bytes)
            }
            (_, Before::Empty) => (0, end.unwrap_or(0)),
            _ => [end.unwrap_or(at) + TAIL * value_bytes; 2].into(),
        };
        for view in &mut views {
            let within = view.values_within(bytes);
            let cut = |it: &mut Piece| it.moved = it.wanted.min(within.saturating_sub(it.first));
            view.pieces.iter_mut().for_each(cut);
        }
        Ok(Self {
            element,
            views,
            bytes_before,
            bytes,
            start: at.next_multiple_of(value_bytes) - at,
        })
    }

    pub fn is_short(&self) -> bool {
        self.views.iter().flat_map(|view| &view.pieces).any(|piece| piece.moved < piece.wanted)
    }

    /// Whether a call starts or ends inside a filetype.
    pub fn cuts_filetypes(&self) -> bool {
        self.views.iter().any(|view| {
            let mut ends = view.pieces.iter().flat_map(|piece| [piece.first, piece.wanted]);
            ends.any(|values| !values.is_multiple_of(view.shape.units))
        })
    }

    pub fn role(&self, transfer: &Transfer, member: usize) -> Role {
        let is_read = transfer.call.pattern() == Pattern::Read;
        let payload = |(block, piece): (usize, &Piece)| {
            let (sent, stored) =
                (Content::Sent { member, block }, Content::Stored { member, block });
            let (before, after) =
                if is_read { (Content::Background, stored) } else { (sent, sent) };
            Payload { units: piece.wanted, before, after }
        };
        let payloads = Some(self.views[member].pieces.iter().enumerate().map(payload).collect());
        let (sends, receives) = if is_read { (None, payloads) } else { (payloads, None) };
        Role { sends, receives, input: None }
    }

    /// A reader's blocks only say where its pieces lie. The first rank has all writers' blocks.
    /// The last block is the whole file.
    pub fn image(
        &self,
        transfer: &Transfer,
        exchange: &mut Exchange,
        member: usize,
    ) -> Result<Option<Side>, String> {
        let is_read = transfer.call.pattern() == Pattern::Read;
        if !is_read && member > 0 {
            return Ok(None);
        }
        let mut side = Side { slot: transfer.comm.slot(), ..Side::default() };
        for (owner, view) in self.views.iter().enumerate().filter(|it| !is_read || it.0 == member) {
            for (block, &Piece { first, moved, .. }) in view.pieces.iter().enumerate() {
                let Shape { units, .. } = view.shape;
                let shape = view.shape.starting_at(first % units * view.value_bytes);
                let offset = bounded(i128::from(first / units) * i128::from(shape.extent()))?;
                exchange.datatypes.push((view.filetype.clone(), shape));
                let written = Content::Sent { member: owner, block };
                side.blocks.push(Block {
                    datatype: exchange.datatypes.len() - 1,
                    count: moved.div_ceil(units),
                    units: moved,
                    displacement: 0,
                    offset: offset + (self.start + view.displacement) as i64,
                    before: Content::Background,
                    after: if is_read { Content::Background } else { written },
                });
            }
        }
        let plain = Datatype::Primitive(self.element);
        let shape = Shape::of(&plain)?;
        let units = (self.start + self.bytes).div_ceil(shape.size);
        side.above = (units * shape.size) as i64;
        exchange.datatypes.push((plain, shape));
        let (before, after) = match transfer.file_access().before {
            _ if is_read => (Content::FILE, Content::Unspecified),
            Before::Data => (Content::Background, Content::Background),
            // The standard leaves open what a file holds where it was never written.
            _ => (Content::Background, Content::Unspecified),
        };
        let datatype = exchange.datatypes.len() - 1;
        let (count, displacement, offset) = (units, 0, 0);
        side.blocks.push(Block { datatype, count, units, displacement, offset, before, after });
        Ok(Some(side))
    }
}

/// With its size.
fn element_of(exchange: &Exchange) -> Result<(Primitive, u64), String> {
    let element = exchange.unit.iter().copied().exactly_one().ok().filter(|it| it.is_dense());
    let element = element.ok_or("a file holds values of one predefined type, without padding")?;
    Ok((element, Shape::of(&Datatype::Primitive(element))?.size))
}

fn view(
    transfer: &Transfer,
    member: usize,
    element: Primitive,
    filetype: Datatype,
    displacement: u64,
) -> Result<View, String> {
    let (FileAccess { etype, skip, .. }, counts) = (transfer.file_access(), &transfer.counts);
    let (shape, plain) = (Shape::of(&filetype)?, Datatype::Primitive(element));
    let value_bytes = Shape::of(&plain)?.size;
    check_filetype(&filetype)?;
    let byte = Datatype::Primitive(Primitive::BYTE);
    let (etype, etype_bytes, filetype) = match etype {
        Etype::Element => (plain, value_bytes, filetype),
        // A filetype must be built of its etype.
        Etype::Byte => (byte.clone(), 1, filetype.built_of(&byte.contiguous(value_bytes as i64))),
        Etype::Filetype => (filetype.clone(), shape.size, filetype),
    };
    let is_whole = |values: u64| (values * value_bytes).is_multiple_of(etype_bytes);
    require!(is_whole(skip) && is_whole(counts[member]), "a call moves whole etypes");
    // Through the shared pointer, the ranks take turns.
    let (before, round) = match transfer.call.file_pointer() {
        Some(FilePointer::Shared) => (counts[..member].iter().sum(), counts.iter().sum()),
        _ => (0, counts[member]),
    };
    let piece =
        |number| Piece { first: skip + number * round + before, wanted: counts[member], moved: 0 };
    let pieces = (0..transfer.pieces as u64).map(piece).collect();
    Ok(View { displacement, etype, filetype, shape, value_bytes, etype_bytes, pieces })
}

pub fn check_filetype(filetype: &Datatype) -> Result<(), String> {
    let shape = Shape::of(filetype)?;
    let segments = &shape.layout.segments;
    let ascends = segments.is_sorted_by_key(|segment| segment.offset)
        && shape.span[1] - shape.span[0] <= shape.extent();
    let has_data = !shape.is_empty() && shape.span[0] >= 0;
    require!(has_data && ascends, "the displacements of `{filetype}` must ascend from 0 or more");
    // Libraries differ on whether a filetype's bounds may lie inside its data.
    let is_inside =
        (0..=shape.span[0]).contains(&shape.lower) && shape.span[1] <= shape.lower + shape.extent();
    require!(is_inside, "the data of `{filetype}` must lie within its bounds, from 0 or more");
    // The bounds make a hole before the data, and one after it.
    let bounds = [shape.lower, shape.extent()];
    let mut places = segments.iter().map(|segment| segment.offset).chain(bounds);
    let has_whole_holes = places.all(|place| place % (shape.size / shape.units) as i64 == 0);
    require!(has_whole_holes, "the holes of `{filetype}` must be whole values");
    require!(shape.extent() as u64 <= MAX_FILE_BYTES, "`{filetype}` is larger than any file");
    Ok(())
}
