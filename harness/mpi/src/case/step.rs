//! A step of a plan. This is the one file that lists the areas.

use std::fmt;
use std::sync::LazyLock;

use layerfuzz_core::Layer;
use layerfuzz_core::text::suggestion;

use crate::area::communicators::{Create, Creations, Free, Frees, Method, Regroup, Regroups};
use crate::area::files::Opens;
use crate::area::one_sided::Windows;
use crate::area::requests::{End, Ends, Wait, Waits};
use crate::area::{Alternatives, Area, Aspect, Complexity, Fields, Proposal, Resources, StepData};
use crate::calls::{Capability, Constructor};
use crate::library::blacs::{Blacs, Grid, Grids};
use crate::library::{self, LIBRARIES, Library};
use crate::model::features::{Amount, Features, Property, add_properties};
use crate::model::{CommId, File, Resolved, Scope, Structure, Transfer, Window, require};
use crate::script::RankScript;

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    Transfer(Transfer),
    Create(Create<Method>),
    Grid(Create<Grid>),
    Window(Create<Window>),
    File(Create<File>),
    Regroup(Regroup),
    Free(Free),
    Wait(Wait),
    End(End),
}

/// Evaluates `$body` with the step's area, its data, and the variant that wraps such data.
#[rustfmt::skip]
macro_rules! with_area {
    ($step:expr, |$area:pat_param, $data:ident, $variant:pat_param| $body:expr) => {
        match $step {
            Step::Transfer($data) => {
                let ($area, $variant) = (library::of_transfer($data).1, Step::Transfer);
                $body
            }
            Step::Create($data) => { let ($area, $variant) = (Creations, Step::Create); $body }
            Step::Grid($data) => { let ($area, $variant) = (Grids, Step::Grid); $body }
            Step::Window($data) => { let ($area, $variant) = (Windows, Step::Window); $body }
            Step::File($data) => { let ($area, $variant) = (Opens, Step::File); $body }
            Step::Regroup($data) => { let ($area, $variant) = (Regroups, Step::Regroup); $body }
            Step::Free($data) => { let ($area, $variant) = (Frees, Step::Free); $body }
            Step::Wait($data) => { let ($area, $variant) = (Waits, Step::Wait); $body }
            Step::End($data) => { let ($area, $variant) = (Ends, Step::End); $body }
        }
    };
}

type Parser = fn(&str, &mut Fields<'_>) -> Result<Step, String>;

/// Each word that can start a step, with the parser of its line.
static WORDS: LazyLock<Vec<(String, Parser)>> = LazyLock::new(|| {
    let kinds: [(Vec<String>, Parser); 9] = [
        (Transfer::words(), |word, fields| StepData::parse(word, fields).map(Step::Transfer)),
        (Create::<Method>::words(), |word, fields| StepData::parse(word, fields).map(Step::Create)),
        (Create::<Grid>::words(), |word, fields| StepData::parse(word, fields).map(Step::Grid)),
        (Create::<Window>::words(), |word, fields| StepData::parse(word, fields).map(Step::Window)),
        (Create::<File>::words(), |word, fields| StepData::parse(word, fields).map(Step::File)),
        (Regroup::words(), |word, fields| StepData::parse(word, fields).map(Step::Regroup)),
        (Free::words(), |word, fields| StepData::parse(word, fields).map(Step::Free)),
        (Wait::words(), |word, fields| StepData::parse(word, fields).map(Step::Wait)),
        (End::words(), |word, fields| StepData::parse(word, fields).map(Step::End)),
    ];
    let each_word =
        |(words, parser): (Vec<String>, Parser)| words.into_iter().map(move |it| (it, parser));
    kinds.into_iter().flat_map(each_word).collect()
});

impl Step {
    pub const RESET: Self = Self::End(End::Reset);
    pub const FINALIZE: Self = Self::End(End::Finalize);

    /// `other_words` are those that can start a line and are no step, for the error's suggestion.
    pub fn parse(word: &str, fields: &[&str], other_words: &[&str]) -> Result<Self, String> {
        let mut fields = Fields::new(fields)?;
        let Some((_, parser)) = WORDS.iter().find(|(known, _)| known == word) else {
            let known =
                WORDS.iter().map(|(known, _)| known.as_str()).chain(other_words.iter().copied());
            return Err(format!("unknown step `{word}`{}", suggestion(word, known)));
        };
        let step = parser(word, &mut fields)?;
        fields.finish(word).map(|()| step)
    }

    /// A step that makes, frees or completes something, if an area finds that one is due.
    pub fn propose_upkeep(proposal: &mut Proposal<'_, '_, '_>) -> Option<Self> {
        (Grids.propose(proposal).map(Self::Grid))
            .or_else(|| Creations.propose(proposal).map(Self::Create))
            .or_else(|| Windows.propose(proposal).map(Self::Window))
            .or_else(|| Opens.propose(proposal).map(Self::File))
            .or_else(|| Frees.propose(proposal).map(Self::Free))
            .or_else(|| Waits.propose(proposal).map(Self::Wait))
    }

    pub fn propose_transfer(proposal: &mut Proposal<'_, '_, '_>) -> Self {
        let mut areas = LIBRARIES.iter().flat_map(|library| library.areas());
        Self::Transfer(areas.find_map(|it| it.propose(proposal)).expect("every call has an area"))
    }

    /// The upper library that the step calls.
    pub fn upper_library(&self) -> Option<&'static dyn Library> {
        match self {
            Self::Transfer(it) => {
                Some(library::of_transfer(it).0).filter(|it| it.layer().is_some())
            }
            Self::Grid(_) => Some(&Blacs),
            _ => None,
        }
    }

    /// The step with MPI's own calls in place of an upper library's.
    pub fn in_plain_mpi(&self, resolved: &Resolved) -> Self {
        match self {
            Self::Transfer(it) => Self::Transfer(library::of_transfer(it).0.one_layer_down(it)),
            Self::Grid(grid) => Self::Create(grid.as_subset(resolved)),
            _ => self.clone(),
        }
    }

    pub fn transfer(&self) -> Option<&Transfer> {
        if let Self::Transfer(transfer) = self { Some(transfer) } else { None }
    }

    pub fn constructor(&self) -> Option<Constructor> {
        match self {
            Self::Create(create) => Some(create.method.constructor()),
            Self::Grid(_) => Some(Constructor::Grid),
            Self::Window(_) => Some(Constructor::Window),
            Self::File(_) => Some(Constructor::File),
            Self::Transfer(_) | Self::Regroup(_) | Self::Free(_) | Self::Wait(_) | Self::End(_) => {
                None
            }
        }
    }

    pub fn resources(&self) -> Resources {
        with_area!(self, |_, data, _| data.resources())
    }

    pub fn rename(&mut self, old: CommId, new: CommId) {
        with_area!(self, |_, data, _| data.rename(old, new))
    }

    pub fn resolve(&self, scope: &Scope) -> Result<Resolved, String> {
        require!(!scope.is_finalized, "nothing may follow `finalize`");
        with_area!(self, |area, data, _| area.resolve(data, scope))
    }

    pub fn function(&self) -> Option<String> {
        with_area!(self, |area, data, _| area.function(data))
    }

    pub fn needs(&self) -> Vec<Capability> {
        with_area!(self, |area, data, _| area.needs(data))
    }

    pub fn lower(&self, resolved: &Resolved, members: &mut [&mut RankScript]) {
        with_area!(self, |area, data, _| area.lower(data, resolved, members))
    }

    /// Without those that come from settings. `world` is the number of ranks.
    pub fn features(&self, resolved: &Resolved, world: usize) -> Features {
        let (comm, mut features) = (&resolved.comm, Features::default());
        features.amounts.insert(Amount::Ranks, comm.size() as u64);
        add_properties(
            &mut features,
            [
                (Property::Intra, !comm.is_inter()),
                (Property::Inter, comm.is_inter()),
                (Property::Subset, comm.size() < world),
                (Property::Reordered, !comm.members.is_sorted() && !comm.is_inter()),
                (Property::Regrouped, matches!(comm.structure, Structure::Changed { .. })),
                (Property::InstanceGaps, comm.has_instance_gaps()),
                (Property::Threads, comm.lineage.threads.is_some()),
                (Property::Session, comm.lineage.is_from_session),
            ],
        );
        with_area!(self, |area, data, _| area.features(data, resolved, &mut features));
        features
    }

    pub fn complexity(&self) -> Complexity {
        with_area!(self, |area, data, _| area.complexity(data))
    }

    pub fn simpler(&self, resolved: &Resolved, aspect: Aspect) -> Vec<Self> {
        with_area!(self, |area, data, variant| {
            area.simpler(data, resolved, aspect).into_iter().map(variant).collect()
        })
    }

    pub fn remove_member(&mut self, gone: usize, size: usize) {
        with_area!(self, |area, data, _| area.remove_member(data, gone, size))
    }

    pub fn layers(&self) -> Vec<Layer> {
        with_area!(self, |area, data, _| area.layers(data))
    }

    pub fn isolate(&self, layer: Layer, ranks: usize) -> Vec<Transfer> {
        with_area!(self, |area, data, _| area.isolate(data, layer, ranks))
    }

    pub fn alternatives(&self) -> Option<Alternatives<Self>> {
        with_area!(self, |area, data, variant| {
            let Alternatives { own, others } = area.alternatives(data)?;
            let others = others.into_iter().map(|(tag, other)| (tag, variant(other))).collect();
            Some(Alternatives { own, others })
        })
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        with_area!(self, |_, data, _| data.fmt(f))
    }
}
