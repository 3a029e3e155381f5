//! Two versions of a tool as one campaign, in which each target has a counterpart.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use itertools::Itertools;
use layerfuzz_core::{
    Campaign, Counterpart, CoverageTable, Explanation, Exploration, Failure, Investigation,
    KnownFault, Layer, Reproducer, Round, StackLayer, Start, Suspect, Tally, Target, TargetId,
    Trigger, Verdict,
};

use crate::target_names::{OLD_MARK, tool_of};

/// The new version explores this many times as long, since only it can show what got worse.
const WEIGHT_OF_THE_NEW: u32 = 2;

pub struct Versions<K> {
    /// The new one comes first, here and among the targets.
    sides: [Side<K>; 2],
    targets: Vec<Target>,
    counterparts: Vec<Option<Counterpart>>,
}

struct Side<K> {
    campaign: K,
    first_target: TargetId,
    /// The tool with its version, as its campaign calls it.
    tool: String,
    /// Both tools have one name, so this one's gets a mark.
    is_marked: bool,
    explored: Duration,
}

impl<K: Campaign> Side<K> {
    fn new(campaign: K, first_target: TargetId) -> Self {
        let tool = campaign.targets().first().map_or("", |it| tool_of(&it.name).0).to_owned();
        Self { campaign, first_target, tool, is_marked: false, explored: Duration::ZERO }
    }

    fn name(&self, own: &str) -> String {
        let mark = |word| if self.is_marked && word == self.tool { OLD_MARK } else { "" };
        own.split(' ').map(|word| format!("{word}{}", mark(word))).join(" ")
    }

    fn rename_layers(&self, mut stack: Vec<StackLayer>) -> Vec<StackLayer> {
        stack.iter_mut().for_each(|it| it.implementation = self.name(&it.implementation));
        stack
    }
}

impl<K: Campaign> Versions<K> {
    /// The first target of each campaign must be of the tool that is compared.
    pub fn new(old: K, new: K) -> Result<Self> {
        let count = new.targets().len();
        let mut sides = [Side::new(new, 0), Side::new(old, count)];
        sides[1].is_marked = sides[0].tool == sides[1].tool;
        let (mut targets, mut counterparts) = (Vec::new(), Vec::new());
        for (own, other) in [(&sides[0], &sides[1]), (&sides[1], &sides[0])] {
            for (id, Target { name, requested }) in own.campaign.targets().iter().enumerate() {
                let is_same = |it: &TargetId| {
                    other.campaign.configuration(*it) == own.campaign.configuration(id)
                };
                let same = (0..other.campaign.targets().len()).find(is_same);
                let is_newer = other.first_target == 0;
                counterparts
                    .push(same.map(|it| Counterpart { target: other.first_target + it, is_newer }));
                targets
                    .push(Target { name: own.name(name), requested: *requested && same.is_some() });
            }
        }
        let [new, old] = sides.each_ref().map(|it| &it.tool);
        ensure!(
            counterparts.iter().any(Option::is_some),
            "{old} and {new} have no configuration in common"
        );
        Ok(Self { sides, targets, counterparts })
    }

    /// Of the old tool and of the new one.
    pub fn names(&self) -> [String; 2] {
        [1, 0].map(|at| self.sides[at].name(&self.sides[at].tool))
    }

    /// The index of a target's side, and its id there.
    fn place(&self, target: TargetId) -> (usize, TargetId) {
        let side = usize::from(target >= self.sides[1].first_target);
        (side, target - self.sides[side].first_target)
    }

    fn on(&mut self, target: TargetId) -> (&mut Side<K>, TargetId) {
        let (side, own) = self.place(target);
        (&mut self.sides[side], own)
    }

    /// The suspects under our ids. One on a target that has no counterpart says nothing.
    fn adopt(&self, side: usize, suspects: Vec<Suspect<K::Case>>) -> Vec<Suspect<K::Case>> {
        let first = self.sides[side].first_target;
        let all = suspects.into_iter().map(|it| Suspect { target: first + it.target, ..it });
        all.filter(|it| self.counterparts[it.target].is_some()).collect()
    }
}

impl<K: Campaign> Campaign for Versions<K> {
    type Case = K::Case;

    fn targets(&self) -> &[Target] {
        &self.targets
    }

    fn stack(&self, target: TargetId) -> Vec<StackLayer> {
        let (side, own) = self.place(target);
        self.sides[side].rename_layers(self.sides[side].campaign.stack(own))
    }

    fn left_out(&self) -> Vec<String> {
        let alone = self.targets.iter().zip(&self.counterparts).filter(|(_, it)| it.is_none());
        let alone =
            alone.map(|(it, _)| format!("{} has no counterpart in the other version.", it.name));
        self.sides.iter().flat_map(|it| it.campaign.left_out()).unique().chain(alone).collect()
    }

    fn with_forced_settings(&self, case: K::Case) -> K::Case {
        self.sides[0].campaign.with_forced_settings(case)
    }

    fn is_selected(&self, case: &K::Case) -> bool {
        self.sides[0].campaign.is_selected(case)
    }

    fn counterpart(&self, target: TargetId) -> Option<Counterpart> {
        self.counterparts[target]
    }

    fn steer_around(&mut self, target: TargetId, case: &K::Case, failure: &Failure) -> bool {
        let (side, own) = self.on(target);
        side.campaign.steer_around(own, case, failure)
    }

    fn explore(&mut self, round: &Round<'_>) -> Result<Exploration<K::Case>> {
        let side = usize::from(self.sides[0].explored > self.sides[1].explored * WEIGHT_OF_THE_NEW);
        let mut avoid = round.avoid.to_vec();
        avoid.retain(|it| self.place(it.target).0 == side);
        avoid.iter_mut().for_each(|it| it.target = self.place(it.target).1);
        let (started, own) = (Instant::now(), &mut self.sides[side]);
        let found = own.campaign.explore(&Round { avoid: &avoid, ..*round })?;
        own.explored += started.elapsed();
        let mut tallies = vec![Tally::default(); self.targets.len()];
        tallies[own.first_target..].iter_mut().zip(found.tallies).for_each(|(ours, it)| *ours = it);
        Ok(Exploration { tallies, suspects: self.adopt(side, found.suspects), ..found })
    }

    fn resume(&mut self, corpus: Vec<K::Case>, _: &[CoverageTable]) {
        self.sides.iter_mut().for_each(|it| it.campaign.resume(corpus.clone(), &[]));
    }

    fn run(&mut self, target: TargetId, case: &K::Case, start: Start) -> Result<Verdict> {
        let (side, own) = self.on(target);
        side.campaign.run(own, case, start)
    }

    fn fuzz_trigger(
        &mut self,
        target: TargetId,
        case: &K::Case,
        fault: &KnownFault<'_>,
    ) -> Result<Option<(K::Case, Failure)>> {
        let (side, own) = self.on(target);
        side.campaign.fuzz_trigger(own, case, fault)
    }

    fn first_failing(
        &mut self,
        target: TargetId,
        candidates: &[K::Case],
        failure: &Failure,
        start: Start,
    ) -> Result<Option<(usize, Failure)>> {
        let (side, own) = self.on(target);
        side.campaign.first_failing(own, candidates, failure, start)
    }

    fn batch_size(&self, target: TargetId) -> usize {
        let (side, own) = self.place(target);
        self.sides[side].campaign.batch_size(own)
    }

    fn investigate(
        &mut self,
        target: TargetId,
        case: &K::Case,
        failure: &Failure,
        repeats: usize,
        deadline: Instant,
    ) -> Result<Investigation> {
        let (side, own) = self.on(target);
        let mut found = side.campaign.investigate(own, case, failure, repeats, deadline)?;
        found.fails_on.iter_mut().chain(&mut found.passes_on).for_each(|it| *it = side.name(it));
        Ok(Investigation { stack: side.rename_layers(found.stack), ..found })
    }

    fn locate(
        &mut self,
        target: TargetId,
        case: &K::Case,
        failure: &Failure,
        culprit: Layer,
        repeats: usize,
        explanation: &mut Explanation,
    ) -> Result<()> {
        let (side, own) = self.on(target);
        side.campaign.locate(own, case, failure, culprit, repeats, explanation)
    }

    fn reproducer(
        &mut self,
        target: TargetId,
        case: &K::Case,
        failure: &Failure,
        culprit: Layer,
        passes_on: &[String],
    ) -> Result<Reproducer> {
        let (side, own) = self.on(target);
        let passes_on = Vec::from_iter(passes_on.iter().map(|it| it.replace(OLD_MARK, "")));
        let mut made = side.campaign.reproducer(own, case, failure, culprit, &passes_on)?;
        made.checked.iter_mut().for_each(|(name, _)| *name = side.name(name));
        Ok(made)
    }

    fn note_triggers(&mut self, suspect: &Suspect<K::Case>, triggers: &[Trigger]) {
        let (side, target) = self.on(suspect.target);
        let (case, failure) = (suspect.case.clone(), suspect.failure.clone());
        side.campaign
            .note_triggers(&Suspect { target, case, failure, history: Vec::new() }, triggers);
    }

    fn coverage(&self) -> Vec<CoverageTable> {
        let tables = self.sides.iter().flat_map(|side| {
            side.campaign
                .coverage()
                .into_iter()
                .map(|it| CoverageTable { target: side.name(&it.target), ..it })
        });
        tables.collect()
    }

    fn suspend(&mut self) -> Result<Vec<Suspect<K::Case>>> {
        let [of_new, of_old] = [0, 1].map(|side| {
            let suspects = self.sides[side].campaign.suspend()?;
            anyhow::Ok(self.adopt(side, suspects))
        });
        Ok(of_new?.into_iter().chain(of_old?).collect())
    }
}
