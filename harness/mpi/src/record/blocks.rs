//! The blocks of data in recorded calls, and the ranks between which each one moves.

use super::log::{Block, ROOT, Side};
use super::posts::{Group, Post};
use crate::calls::{Call, Direction, Pattern};

/// One rank's view of one block of a collective.
pub struct Flow<'a> {
    /// The members that it goes from and to. Where all ranks give one count, both are 0.
    pub pair: (usize, usize),
    pub seen_by: usize,
    pub direction: Direction,
    /// Its place in the call's arrays.
    pub index: usize,
    pub block: Block<'a>,
}

/// All partitions of a partitioned message count.
fn whole<'a>(post: &Post<'_>, side: &'a Side) -> Option<Block<'a>> {
    let block = side.block(0)?;
    Some(Block { count: block.count.checked_mul(post.event.partitions.unwrap_or(1))?, ..block })
}

pub fn sent<'a>(post: &'a Post<'_>) -> Option<Block<'a>> {
    whole(post, post.event.send.as_ref()?)
}

/// A call that replaces its buffer has only the one side.
pub fn received<'a>(post: &'a Post<'_>) -> Option<Block<'a>> {
    whole(post, post.event.recv.as_ref().or(post.event.send.as_ref())?)
}

/// The member that is the root, as any of these posts tells.
pub fn root(group: &Group, posts: &[&Post<'_>]) -> Option<usize> {
    posts.iter().find_map(|post| match post.event.root? {
        ROOT => Some(post.member),
        rank => group.peer(post.member, rank),
    })
}

/// `None` if a count is negative or missing.
pub fn flows<'a>(group: &Group, posts: &[&'a Post<'_>]) -> Option<Vec<Flow<'a>>> {
    let (mut flows, root) = (Vec::new(), root(group, posts));
    for post in posts {
        let Post { call, member, ref event, .. } = **post;
        for (direction, side) in [(Direction::Send, &event.send), (Direction::Recv, &event.recv)] {
            let Some(side) = side else { continue };
            let pair =
                |peer| if direction == Direction::Send { (member, peer) } else { (peer, member) };
            let pairs: Vec<Option<_>> = match (call.pattern(), direction) {
                _ if call == Call::ReduceScatter => {
                    let first = group.left.filter(|left| member >= *left).unwrap_or(0);
                    (first..first + side.counts.len()).map(|to| Some((to, to))).collect()
                }
                _ if call.reduces() || call == Call::Bcast => vec![Some((0, 0))],
                _ if call.is_neighborhood() => {
                    let own = group.descriptions[member].as_ref()?;
                    let ranks = if direction == Direction::Send {
                        own.destinations.as_ref()?
                    } else {
                        &own.sources
                    };
                    ranks.iter().map(|rank| group.peer(member, *rank).map(pair)).collect()
                }
                (Pattern::Gather, Direction::Send) | (Pattern::Scatter, Direction::Recv) => {
                    vec![root.map(pair)]
                }
                _ => group.peers(member).map(|peer| Some(pair(peer))).collect(),
            };
            for (index, pair) in pairs.into_iter().enumerate() {
                let block = side.block(index)?;
                flows.extend(pair.map(|pair| Flow {
                    pair,
                    seen_by: member,
                    direction,
                    index,
                    block,
                }));
            }
        }
    }
    Some(flows)
}
