//! Experiments below the collective: on the messages, and on what carries them.

use anyhow::Result;
use itertools::Itertools;
use layerfuzz_core::Inference::{Clears, Nothing, Suggests};
use layerfuzz_core::{Layer, Outcome};

use super::{Experiment, Investigator, variants};
use crate::case::Plan;
use crate::model::settings::{TRANSPORT, Transport};
use crate::model::{Datatype, Flag, Shape, Transfer};

/// Below every stack on Linux.
pub const SINGLE_COPY: &str = "single-copy transfer between processes";

impl Investigator<'_> {
    /// Whether unrelated libraries all fail, and need the one layer that they share. If plain
    /// messages then pass, they have more likely missed a fault in it than cleared it.
    pub(super) fn all_stacks_need_single_copy(&mut self) -> Result<bool> {
        let is_forced = self.plan.settings.contains_key(TRANSPORT);
        if is_forced || !self.fails_on_unrelated_libraries() || !self.has_large_message() {
            return Ok(false);
        }
        let without = self.other_transports().into_iter().take(1).map(|(_, plan)| plan);
        let needs_it = self.outcome(&without.collect_vec())? == Outcome::Passes;
        if needs_it {
            self.log.withdraw_clearing(Layer::Transport);
        }
        Ok(needs_it)
    }

    /// For a failure that needs no collective: is it in the messages, or in what carries them?
    pub(super) fn swap_transports(&mut self) -> Result<()> {
        self.try_without_wildcards()?;
        self.try_as_ints()?;
        let mut outcomes = Vec::new();
        for (experiment, plan) in self.other_transports() {
            outcomes.push(self.swap(experiment, plan, Layer::Transport)?);
        }
        let fails_on_all = outcomes.iter().all_equal_value() == Ok(&Outcome::Fails);
        if let Some(last) = self.log.0.last_mut().filter(|_| fails_on_all) {
            last.inference = Clears(vec![Layer::Transport]);
        }
        self.needs_its_transport = outcomes.contains(&Outcome::Passes);
        // The transport carries these bytes, and the datatype works on another transport. Between
        // the two, the protocol cuts a message into fragments.
        if self.needs_its_transport
            && self.log.has(Outcome::Passes, |it| *it == Experiment::AsInts)
            && !self.log.has_failed(&Experiment::LongerBufferedSendOverTcp)
        {
            self.log.withdraw_suggestions();
            self.log.add(
                Experiment::TypeOnItsTransport,
                Outcome::Fails,
                Suggests(Layer::PointToPoint),
            );
        }
        if !self.needs_its_transport {
            return Ok(());
        }
        let own = self.own_settings();
        let forced = own.get(TRANSPORT);
        let without = Experiment::OtherTransport(Some(Transport::NoSingleCopy));
        let needs_single_copy =
            forced.is_none() && self.log.has(Outcome::Passes, |it| *it == without);
        let usual = self.api().description().map_or("shared memory", |it| it.usual_transport);
        let unforced = if needs_single_copy { SINGLE_COPY } else { usual };
        self.set_component(Layer::Transport, forced.map_or(unforced, String::as_str).to_owned());
        // Stacks share no point-to-point code, so what fails in all of them is what they do share.
        if needs_single_copy && self.fails_on_unrelated_libraries() {
            let transport = self.found.stack.last_mut().expect("the transport is the lowest layer");
            transport.implementation = SINGLE_COPY.to_owned();
            let inference = Clears(vec![Layer::PointToPoint]);
            self.log.add(Experiment::EveryStackWithSingleCopy, Outcome::Fails, inference);
        }
        Ok(())
    }

    /// Matching is no work of the transport, even where only one transport's code for it is wrong.
    fn try_without_wildcards(&mut self) -> Result<()> {
        let is_wildcard = |flag: &Flag| matches!(flag, Flag::AnySource | Flag::AnyTag);
        let exact = self.plan.with_transfers(|it| it.flags.retain(|flag| !is_wildcard(flag)));
        if exact != *self.plan {
            let others =
                self.found.stack.iter().map(|it| it.layer).filter(|it| *it != Layer::PointToPoint);
            self.run(Experiment::WithoutWildcards, &[exact], Clears(others.collect()), Nothing)?;
        }
        Ok(())
    }

    fn try_as_ints(&mut self) -> Result<()> {
        // A predefined type with no gaps is sent just as ints are.
        let is_like_int = |datatype: &Datatype| {
            datatype.primitive().is_some()
                && Shape::of(datatype).is_ok_and(|it| it.layout.is_dense())
        };
        if self.plan.transfers().flat_map(Transfer::datatypes).all(is_like_int)
            || !self.has_layer(Layer::Datatype)
        {
            return Ok(());
        }
        let plans = variants::as_ints(self.plan);
        if self.run(Experiment::AsInts, &plans, Suggests(Layer::Datatype), Nothing)?
            == Outcome::Passes
        {
            // Messages are packed piece by piece, which one MPI_Pack does not try.
            self.log.withdraw_clearing(Layer::Datatype);
            self.try_unpacking(self.plan)?;
        }
        Ok(())
    }

    /// Two of them, if the transport may be swapped.
    pub(super) fn other_transports(&self) -> Vec<(Experiment, Plan)> {
        let current = self.own_settings().get(TRANSPORT).and_then(|name| name.parse().ok());
        let of_mpi = &[Transport::NoSingleCopy, Transport::Tcp][..];
        let all = self.api().description().map_or(of_mpi, |it| it.transports);
        let all = all.iter().copied().map(Some).chain([None]);
        let others = all.filter(|other| *other != current && self.info().can_swap_transport);
        let swap = |other: Option<Transport>| {
            let name = other.map(|transport| transport.to_string());
            (Experiment::OtherTransport(other), self.plan.with_setting(TRANSPORT, name.as_deref()))
        };
        others.take(2).map(swap).collect()
    }
}
