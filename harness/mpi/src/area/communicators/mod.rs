//! Steps that make and free communicators: any subset in any order, topologies, and two groups.

mod create;
mod free;
mod lower;
mod method;
mod propose;
mod regroup;
mod resource;
mod rules;
mod shrink;

pub use self::create::Create;
pub use self::free::{Free, Frees};
pub use self::method::Method;
pub use self::propose::{creation_percent, draw_divisor, draw_subset};
pub use self::regroup::{Regroup, Regroups};
pub use self::resource::{check_hints, draw_hints, draw_parent, resource_is_due};
pub use self::shrink::{list_complexity, remove_from_list};
use super::{Area, Aspect, Complexity, Proposal};
use crate::calls::Capability;
use crate::model::features::{Features, Property, Tag, add_properties};
use crate::model::{MAX_REPEAT, Resolved, Scope};
use crate::script::RankScript;

pub struct Creations;

impl Area for Creations {
    type Step = Create<Method>;

    fn propose(&self, proposal: &mut Proposal<'_, '_, '_>) -> Option<Self::Step> {
        propose::propose(proposal)
    }

    fn resolve(&self, create: &Self::Step, scope: &Scope) -> Result<Resolved, String> {
        let is_once = matches!(create.method, Method::Threads { .. } | Method::Session { .. });
        create.resolve(scope, if is_once { 1 } else { MAX_REPEAT }, |parent| {
            rules::derive(parent, create)
        })
    }

    fn function(&self, create: &Self::Step) -> Option<String> {
        Some(create.method.function().to_owned())
    }

    fn needs(&self, create: &Self::Step) -> Vec<Capability> {
        Vec::from_iter(match create.method {
            Method::Session { .. } => Some(Capability::Sessions),
            Method::Threads { .. } => Some(Capability::Threads),
            Method::SplitType { .. } => Some(Capability::OneNode),
            _ => None,
        })
    }

    fn lower(&self, create: &Self::Step, resolved: &Resolved, members: &mut [&mut RankScript]) {
        for (member, rank) in members.iter_mut().enumerate() {
            lower::lower(create, resolved, rank, member);
        }
    }

    fn features(&self, create: &Self::Step, resolved: &Resolved, features: &mut Features) {
        features.tags.extend(resolved.comm.topology().map(Tag::Property));
        add_properties(
            features,
            [
                (Property::Reorder, matches!(create.method, Method::Reordered(_))),
                (Property::AtOnce, matches!(create.method, Method::Idups { .. })),
            ],
        );
        create.add_features(create.method.constructor(), features);
    }

    fn complexity(&self, create: &Self::Step) -> Complexity {
        create.complexity(shrink::complexity(&create.method))
    }

    fn simpler(&self, create: &Self::Step, _: &Resolved, aspect: Aspect) -> Vec<Self::Step> {
        create.simpler(aspect, || shrink::simpler(&create.method))
    }

    fn remove_member(&self, create: &mut Self::Step, gone: usize, size: usize) {
        shrink::remove_member(&mut create.method, gone, size);
    }
}
