//! The step that opens a new file.

use std::fmt::{self, Formatter};

use itertools::chain;
use layerfuzz_core::Layer;
use layerfuzz_rank::script::{Arg, FileId, Returns};

use crate::area::communicators::{Create, check_hints, draw_hints, draw_parent, resource_is_due};
use crate::area::{Area, Aspect, Complexity, Fields, Proposal, Resources, StepData, write_field};
use crate::calls::{Capability, Constructor, Hint};
use crate::model::features::{Features, Property, Tag};
use crate::model::{CommId, File, Resolved, Scope, Structure};
use crate::random::{Breadth, Focus, Switch};
use crate::script::{
    RankScript, barrier, call, communicator, constant, file, int, returning, with_hints,
};

const ATOMIC_MODE: Switch = Switch::data("atomic mode", 15, Breadth::Common);
const MODE: &str = "MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE";

fn is_for_files(hint: Hint) -> bool {
    !hint.is_for_windows()
}

impl StepData for Create<File> {
    fn words() -> Vec<String> {
        vec![Constructor::File.to_string()]
    }

    fn parse(_: &str, fields: &mut Fields<'_>) -> Result<Self, String> {
        let file = File { hints: fields.choices("hints")?, is_atomic: fields.flag("atomic") };
        Self::parse_fields(file, fields)
    }

    fn resources(&self) -> Resources {
        self.parent_and_own()
    }

    fn rename(&mut self, old: CommId, new: CommId) {
        self.replace(old, new);
    }
}

impl fmt::Display for Create<File> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.write(f, Constructor::File, |f| {
            write_field(f, "hints", &self.method.hints, &[])?;
            f.write_str(if self.method.is_atomic { " atomic" } else { "" })
        })
    }
}

pub struct Opens;

impl Area for Opens {
    type Step = Create<File>;

    fn propose(&self, proposal: &mut Proposal<'_, '_, '_>) -> Option<Self::Step> {
        let (parent, _) = resource_is_due(proposal, Focus::Files).then(|| draw_parent(proposal))?;
        let (hints, is_atomic) =
            (draw_hints(proposal, is_for_files), proposal.swarm.has(ATOMIC_MODE));
        Some(Create { repeat: 1, ..Create::propose(proposal, parent, File { hints, is_atomic }) })
    }

    fn resolve(&self, create: &Self::Step, scope: &Scope) -> Result<Resolved, String> {
        check_hints(&create.method.hints, is_for_files)?;
        let file = create.method.clone();
        create.resolve_resource(scope, 1, |_| Ok(Structure::File { parent: create.parent, file }))
    }

    fn function(&self, _: &Self::Step) -> Option<String> {
        Some(Constructor::File.function().to_owned())
    }

    fn needs(&self, _: &Self::Step) -> Vec<Capability> {
        vec![Capability::Files]
    }

    fn lower(&self, create: &Self::Step, resolved: &Resolved, members: &mut [&mut RankScript]) {
        let (handle, created) = (file(create.id), resolved.created().expect("the step opens one"));
        for (member, rank) in members.iter_mut().enumerate() {
            // Each step has a name of its own, since closing an earlier file deletes it.
            let id = FileId(rank.step + 1);
            rank.files.insert(create.id, (id, false));
            // A run that has crashed leaves its file behind.
            let remove =
                (member == 0).then(|| returning(Returns::Nothing, "remove", [Arg::Path(id)]));
            let handler = [constant("MPI_FILE_NULL"), constant("MPI_ERRORS_RETURN")];
            let open = with_hints(&create.method.hints, |info| {
                let args = [communicator(create.parent), Arg::Path(id), constant(MODE), info];
                call(Constructor::File.function(), chain!(args, [Arg::Pointer(handle)]))
            });
            let atomic = create
                .method
                .is_atomic
                .then(|| call("MPI_File_set_atomicity", [Arg::Value(handle), int(1)]));
            let make = chain!(
                remove,
                barrier(created),
                [call("MPI_File_set_errhandler", handler)],
                open,
                atomic
            );
            let close = vec![call("MPI_File_close", [Arg::Pointer(handle)])];
            create.lower(resolved, rank, make.collect(), close);
        }
    }

    fn features(&self, create: &Self::Step, _: &Resolved, features: &mut Features) {
        create.add_features(Constructor::File, features);
        features.tags.extend(tags(&create.method));
    }

    fn complexity(&self, create: &Self::Step) -> Complexity {
        create.complexity(tags(&create.method).count())
    }

    fn simpler(&self, create: &Self::Step, _: &Resolved, aspect: Aspect) -> Vec<Self::Step> {
        let File { hints, is_atomic } = create.method.clone();
        let only = hints.iter().map(|hint| File { hints: vec![*hint], is_atomic: false });
        let without = hints.iter().map(|hint| File {
            hints: hints.iter().copied().filter(|it| it != hint).collect(),
            is_atomic,
        });
        let not_atomic = File { hints: hints.clone(), is_atomic: false };
        create.simpler(aspect, || chain!([File::default()], only, [not_atomic], without).collect())
    }

    fn layers(&self, _: &Self::Step) -> Vec<Layer> {
        vec![Layer::FileIo]
    }
}

pub fn tags(file: &File) -> impl Iterator<Item = Tag> {
    let hints = file.hints.iter().map(|hint| Tag::Choice((*hint).into()));
    hints.chain(file.is_atomic.then_some(Property::AtomicMode.into()))
}
