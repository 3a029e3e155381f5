//! Experiments below the collective: on the messages, and on what carries them.

use anyhow::Result;
use layerfuzz_core::{Evidence, Inference, Investigation, Layer, Outcome};

use super::{Lab, reopen, variants};
use crate::model::Shape;
use crate::plan::settings::{TRANSPORT, Transport};
use crate::plan::{Datatype, Plan, Transfer};

/// Below every stack on Linux.
pub const SINGLE_COPY: &str = "single-copy transfer between processes";

impl Lab<'_> {
    /// Whether unrelated libraries all fail, and need the one layer that they share. The plain
    /// messages have then more likely missed what the transport gets wrong than cleared it.
    pub(super) fn points_to_single_copy(&mut self, found: &Investigation) -> Result<bool> {
        let is_shared = self.fails_on_unrelated_libraries(found);
        if !is_shared || !self.depends_on_size() || self.plan.settings.contains_key(TRANSPORT) {
            return Ok(false);
        }
        let swapped = Vec::from_iter(self.other_transports().into_iter().take(1).map(|it| it.1));
        Ok(self.outcome(&swapped)? == Outcome::Passes)
    }

    /// For a failure that needs no collective: is it in the messages, or in what carries them?
    pub(super) fn swap_transports(&mut self, found: &mut Investigation) -> Result<Layer> {
        // A predefined type with no gaps is as flat as an int.
        let is_flat = |datatype: &Datatype| {
            datatype.primitive().is_some()
                && Shape::of(datatype).is_ok_and(|it| it.layout.is_dense())
        };
        if !self.plan.transfers().flat_map(Transfer::datatypes).all(is_flat) {
            let inferences = [Inference::Suggests(Layer::Datatype), Inference::Nothing];
            if self.experiment(
                found,
                "the same bytes as plain ints",
                &variants::flattened(self.plan),
                inferences,
            )? == Outcome::Passes
            {
                // Messages are packed piece by piece, which one MPI_Pack does not try.
                reopen(found, Layer::Datatype);
                self.try_pieces(found, self.plan)?;
            }
        }
        let mut passed = Vec::new();
        for (name, plan) in self.other_transports() {
            let inferences = [Inference::Suggests(Layer::Transport), Inference::Nothing];
            passed.push(self.experiment(found, &name, &[plan], inferences)?);
        }
        let last = found.evidence.len().saturating_sub(1);
        if !passed.is_empty() && passed.iter().all(|outcome| *outcome == Outcome::Fails) {
            found.evidence[last].inference = Inference::Clears(vec![Layer::Transport]);
        }
        if !passed.contains(&Outcome::Passes) {
            return Ok(Layer::PointToPoint);
        }
        let needs_single_copy =
            !self.plan.settings.contains_key(TRANSPORT) && passed[0] == Outcome::Passes;
        let forced = self.plan.settings.get(TRANSPORT).map_or("shared memory", String::as_str);
        let is_shared = self.fails_on_unrelated_libraries(found);
        let tier = found.stack.last_mut().expect("the transport is the lowest tier");
        tier.component = if needs_single_copy { SINGLE_COPY } else { forced }.to_owned();
        // Stacks share no point-to-point code, so what fails in all of them is what they do share.
        if needs_single_copy && is_shared {
            tier.implementation = SINGLE_COPY.to_owned();
            found.evidence.push(Evidence {
                experiment: "every stack with single copy, which is all that they share".to_owned(),
                outcome: Outcome::Fails,
                inference: Inference::Clears(vec![Layer::PointToPoint]),
            });
        }
        Ok(Layer::Transport)
    }

    pub(super) fn other_transports(&self) -> Vec<(String, Plan)> {
        let choices = [
            (Some(Transport::NoSingleCopy), "without single copy"),
            (Some(Transport::Tcp), "over TCP"),
            (None, "over shared memory"),
        ];
        let current = self.plan.settings.get(TRANSPORT).and_then(|name| name.parse().ok());
        let others = choices
            .into_iter()
            .filter(|choice| choice.0 != current && self.stack().can_swap_transport())
            .take(2);
        let swap = |(transport, words): (Option<Transport>, &str)| {
            (
                format!("the same plan {words}"),
                variants::setting(self.plan, TRANSPORT, transport.map(|own| own.to_string())),
            )
        };
        others.map(swap).collect()
    }
}
