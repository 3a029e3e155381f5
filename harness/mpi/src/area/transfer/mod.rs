//! What the areas that move data share. Their steps are all [`Transfer`]s, and each such area only
//! adds its own rules and calls.

mod arguments;
mod convert;
mod data;
mod features;
mod flags;
mod isolate;
mod lower;
mod propose;
mod rules;
mod shrink;
mod text;
mod vary;

use layerfuzz_core::Layer;

pub use self::arguments::address;
pub use self::convert::{least_count, recast, round_counts, without_unfit_flags};
pub use self::data::choose_counts;
pub use self::features::data_properties;
pub use self::isolate::{as_messages, unit_bytes};
pub use self::lower::{Calls, Participant, lower};
pub use self::propose::{choose_options, draw_call, draw_form, draw_memory, draw_numbers};
pub use self::shrink::with_counts_up_to;
pub use self::vary::varied;
use super::{Alternatives, Area, Aspect, Complexity, Proposal};
use crate::calls::{Capability, Primitive};
use crate::model::features::Features;
use crate::model::{Communicator, Datatype, Flag, Resolved, Scope, Transfer};
use crate::script::RankScript;

pub trait TransferArea: Sync {
    /// A transfer with its call, form, root and options, if the proposal is for this area.
    fn propose_call(&self, proposal: &mut Proposal<'_, '_, '_>) -> Option<Transfer>;

    /// Gives the transfer its operator, datatypes and counts, for blocks of about `bytes`.
    fn propose_data(
        &self,
        proposal: &mut Proposal<'_, '_, '_>,
        transfer: &mut Transfer,
        bytes: u64,
    ) {
        data::choose(proposal, transfer, bytes);
    }

    /// The rules besides those that hold for every transfer.
    fn check(&self, _transfer: &Transfer, _comm: &Communicator) -> Result<(), String> {
        Ok(())
    }

    fn function_name(&self, transfer: &Transfer) -> String {
        transfer.call.function(transfer.form)
    }

    fn capability(&self, _transfer: &Transfer) -> Option<Capability> {
        None
    }

    fn calls(&self, participant: &mut Participant<'_>) -> Calls;

    fn add_features(&self, _transfer: &Transfer, _comm: &Communicator, _features: &mut Features) {}

    /// Besides the layers of its operator and its datatypes.
    fn own_layers(&self, transfer: &Transfer) -> &'static [Layer];

    fn other_options(&self, _transfer: &Transfer) -> Option<Alternatives<Transfer>> {
        None
    }
}

impl<T: TransferArea> Area for T {
    type Step = Transfer;

    fn propose(&self, proposal: &mut Proposal<'_, '_, '_>) -> Option<Transfer> {
        let mut transfer = self.propose_call(proposal)?;
        choose_options(proposal, &mut transfer);
        if transfer.call.has_data() {
            let bytes = data::draw_bytes(proposal);
            self.propose_data(proposal, &mut transfer, bytes);
            data::mark_large_counts(&mut transfer);
        }
        Some(transfer)
    }

    fn resolve(&self, transfer: &Transfer, scope: &Scope) -> Result<Resolved, String> {
        rules::resolve(transfer, scope, |comm| self.check(transfer, comm))
    }

    fn function(&self, transfer: &Transfer) -> Option<String> {
        Some(self.function_name(transfer))
    }

    fn needs(&self, transfer: &Transfer) -> Vec<Capability> {
        let is_large = transfer.has(Flag::LargeCount) || transfer.has(Flag::LargeTypes);
        let has_fortran = transfer.primitives().any(Primitive::is_fortran);
        let others = [
            is_large.then_some(Capability::LargeCounts),
            has_fortran.then_some(Capability::FortranTypes),
        ];
        others.into_iter().chain([self.capability(transfer)]).flatten().collect()
    }

    fn lower(&self, transfer: &Transfer, resolved: &Resolved, members: &mut [&mut RankScript]) {
        lower(transfer, resolved, members, |participant| self.calls(participant));
    }

    fn features(&self, transfer: &Transfer, resolved: &Resolved, features: &mut Features) {
        features::add(transfer, resolved, features);
        self.add_features(transfer, &resolved.comm, features);
    }

    fn complexity(&self, transfer: &Transfer) -> Complexity {
        shrink::complexity(transfer)
    }

    fn simpler(&self, transfer: &Transfer, resolved: &Resolved, aspect: Aspect) -> Vec<Transfer> {
        shrink::simpler(transfer, resolved, aspect)
    }

    fn remove_member(&self, transfer: &mut Transfer, gone: usize, size: usize) {
        shrink::remove_member(transfer, gone, size);
    }

    fn layers(&self, transfer: &Transfer) -> Vec<Layer> {
        let mut layers = self.own_layers(transfer).to_vec();
        layers.extend(transfer.op.filter(|op| !op.is_one_sided()).map(|_| Layer::ReductionOp));
        let has_other_types = transfer.datatypes().any(|datatype| *datatype != Datatype::INT);
        layers.extend(has_other_types.then_some(Layer::Datatype));
        layers
    }

    fn isolate(&self, transfer: &Transfer, layer: Layer, ranks: usize) -> Vec<Transfer> {
        isolate::in_layer(transfer, layer, ranks)
    }

    fn alternatives(&self, transfer: &Transfer) -> Option<Alternatives<Transfer>> {
        self.other_options(transfer)
    }
}
