//! Reads and writes. A step gives the file new contents and a new view, so it needs no other.

mod access;
mod open;

use itertools::Itertools;
use layerfuzz_core::Layer;
use strum::IntoEnumIterator;

pub use self::open::Opens;
use super::Proposal;
use super::transfer::{Calls, Participant, TransferArea, draw_form, draw_numbers};
use crate::calls::{Before, Capability, Etype, FilePointer, Pattern, Views, Whence};
use crate::model::features::Features;
use crate::model::{Communicator, FileAccess, Options, Shape, Transfer, require};
use crate::random::Breadth::{Basic, Common};
use crate::random::Switch;

const DISPLACEMENTS: Switch = Switch::data("displaced views", 35, Basic);
const SKIPS: Switch = Switch::data("offsets in views", 45, Basic);
const SHORT_FILES: Switch = Switch::data("short files", 25, Basic);
const ETYPES: Switch = Switch::data("etypes", 30, Common);
const SEEKS: Switch = Switch::data("seeks", 40, Basic);
const CONTENTS: Switch = Switch::data("earlier contents", 50, Basic);

pub struct Files;

impl TransferArea for Files {
    fn propose_call(&self, proposal: &mut Proposal<'_, '_, '_>) -> Option<Transfer> {
        let pointer = proposal.call.file_pointer()?;
        let mut transfer = draw_form(proposal);
        draw_numbers(proposal, &mut transfer, 1);
        transfer.pieces = transfer.pieces.min(3);
        let (random, swarm) = (&mut *proposal.random, proposal.swarm);
        let is_read = transfer.call.pattern() == Pattern::Read;
        let mut access = FileAccess::default();
        if swarm.has(ETYPES) {
            access.etype = random.pick(Etype::iter());
        }
        let counts_values = access.etype != Etype::Filetype;
        let mut number = |is_on: bool, most| {
            if is_on && random.percent(70) { random.magnitude(1, most) } else { 0 }
        };
        access.at = number(swarm.has(DISPLACEMENTS), 5000);
        access.skip = number(swarm.has(SKIPS) && counts_values, 40);
        access.missing = number(swarm.has(SHORT_FILES) && counts_values && is_read, 8);
        if pointer != FilePointer::Shared {
            access.views =
                random.pick(Views::iter().filter(|it| is_read || *it != Views::Overlapping));
        }
        if swarm.has(SEEKS) && pointer != FilePointer::Explicit && counts_values {
            access.seek = random.pick(Whence::iter());
        }
        if swarm.has(CONTENTS) && !is_read {
            access.before = random.pick(Before::iter().chain([Before::Data]));
        }
        Some(Transfer { options: Options::File(access), ..transfer })
    }

    fn check(&self, transfer: &Transfer, _: &Communicator) -> Result<(), String> {
        let FileAccess { missing, etype, views, seek, before, .. } = transfer.file_access();
        let (is_read, pointer) =
            (transfer.call.pattern() == Pattern::Read, transfer.call.file_pointer());
        require!(is_read || missing == 0, "only a read takes `missing`");
        require!(!is_read || before == Before::Empty, "only a write takes `before`");
        require!(is_read || views != Views::Overlapping, "the views of a write must not overlap");
        require!(
            pointer != Some(FilePointer::Explicit) || seek == Whence::Set,
            "this call has no pointer"
        );
        let has_one_view = views == Views::Separate && transfer.target.len() == 1;
        require!(
            pointer != Some(FilePointer::Shared) || has_one_view,
            "with the shared pointer, all ranks have one view"
        );
        if etype == Etype::Filetype {
            let filetype = transfer.target.iter().exactly_one();
            let shape = Shape::of(filetype.map_err(|_| "all ranks must have the same etype")?)?;
            let is_plain =
                (shape.lower, shape.span[0], missing) == (0, 0, 0) && seek != Whence::End;
            require!(
                is_plain,
                "a derived etype starts at 0, and does not meet the end of the file"
            );
            for datatype in &transfer.send {
                let holds_etypes = Shape::of(datatype)?.units.is_multiple_of(shape.units);
                require!(holds_etypes, "`{datatype}` is no whole number of etypes");
            }
        }
        Ok(())
    }

    fn capability(&self, _: &Transfer) -> Option<Capability> {
        Some(Capability::Files)
    }

    fn calls(&self, participant: &mut Participant<'_>) -> Calls {
        access::calls(participant)
    }

    fn add_features(&self, _: &Transfer, comm: &Communicator, features: &mut Features) {
        features.tags.extend(comm.file().into_iter().flat_map(open::tags));
    }

    fn own_layers(&self, _: &Transfer) -> &'static [Layer] {
        &[Layer::FileIo]
    }
}
