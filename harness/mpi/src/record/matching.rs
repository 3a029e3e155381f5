//! Finds the posts that belong together: a send and its receive, or the parts of a collective.

use std::collections::{BTreeMap, HashMap, VecDeque};

use itertools::Itertools;

use super::log::ANY_SOURCE;
use super::posts::{Post, Resource, Trace};
use crate::calls::{Call, Class};

/// Each number is an index into the posts.
pub enum Operation {
    /// By member. A rank that crashed or hung earlier has none.
    Collective(Vec<Option<usize>>),
    Message {
        send: Option<usize>,
        recv: Option<usize>,
        /// No wildcard could have matched the receiver's messages in another way.
        is_certain: bool,
    },
    /// It needs no call of another rank.
    Alone(usize),
}

impl Operation {
    pub fn posts(&self) -> Vec<usize> {
        match self {
            Self::Collective(posts) => posts.iter().copied().flatten().collect(),
            Self::Message { send, recv, .. } => send.iter().chain(recv).copied().collect(),
            Self::Alone(post) => vec![*post],
        }
    }
}

/// The messages to one rank on one communicator.
#[derive(Default)]
struct Inbox {
    sends: Vec<usize>,
    receives: Vec<usize>,
}

/// In the order in which they began.
pub fn operations(trace: &Trace<'_>) -> Vec<Operation> {
    let (mut operations, mut inboxes) = (Vec::new(), BTreeMap::<_, Inbox>::new());
    let (mut begun, mut collectives) = (HashMap::<_, usize>::new(), BTreeMap::new());
    for (index, post) in trace.posts.iter().enumerate() {
        let Post { group, member, call, ref event, .. } = *post;
        match call.class() {
            Class::Collective | Class::Neighbor | Class::CollectiveFile => {
                let file =
                    if let Resource::File { number, .. } = post.resource { number } else { 0 };
                let number = begun.entry((group, file, member)).or_default();
                let empty = || vec![None; trace.groups[group].members.len()];
                collectives.entry((group, file, *number)).or_insert_with(empty)[member] =
                    Some(index);
                *number += 1;
            }
            Class::Message | Class::Partitioned => {
                let (peer, space) =
                    (|rank| trace.groups[group].peer(member, rank), call == Call::Psend);
                match event.destination.map(peer) {
                    Some(Some(to)) => {
                        inboxes.entry((group, to, space)).or_default().sends.push(index)
                    }
                    Some(None) => operations.push(half(Some(index), None, false)),
                    None => {}
                }
                match event.source {
                    Some(from) if from == ANY_SOURCE || peer(from).is_some() => {
                        inboxes.entry((group, member, space)).or_default().receives.push(index);
                    }
                    Some(_) => operations.push(half(None, Some(index), false)),
                    None => {}
                }
            }
            Class::Local | Class::OneSided | Class::File => {
                operations.push(Operation::Alone(index))
            }
        }
    }
    operations.extend(collectives.into_values().map(Operation::Collective));
    operations.extend(inboxes.values().flat_map(|inbox| inbox.messages(trace)));
    operations.sort_by_cached_key(|it| {
        it.posts().iter().map(|post| trace.posts[*post].nanoseconds).min()
    });
    operations
}

fn half(send: Option<usize>, recv: Option<usize>, is_certain: bool) -> Operation {
    Operation::Message { send, recv, is_certain }
}

impl Inbox {
    /// Each receive takes the earliest send that fits its source and its tag.
    fn messages(&self, trace: &Trace<'_>) -> Vec<Operation> {
        let post = |index: &usize| &trace.posts[*index];
        let is_certain = self.receives.iter().all(|it| post(it).event.source != Some(ANY_SOURCE));
        // A send waits in four queues, one for each way to use wildcards.
        let mut queues = HashMap::<_, VecDeque<usize>>::new();
        for index in self.sends.iter().sorted_by_key(|it| post(it).nanoseconds) {
            let Post { member, ref event, .. } = *post(index);
            for key in itertools::iproduct!([Some(member), None], [event.send_tag, None]) {
                queues.entry(key).or_default().push_back(*index);
            }
        }
        let (mut messages, mut taken) = (Vec::new(), std::collections::HashSet::new());
        for index in &self.receives {
            let Post { group, member, ref event, .. } = *post(index);
            let source = event.source.and_then(|rank| trace.groups[group].peer(member, rank));
            let queue = queues.entry((source, event.recv_tag)).or_default();
            let send = std::iter::from_fn(|| queue.pop_front()).find(|send| taken.insert(*send));
            messages.push(half(send, Some(*index), is_certain));
        }
        let unreceived = self.sends.iter().filter(|send| !taken.contains(*send));
        messages.extend(unreceived.map(|send| half(Some(*send), None, is_certain)));
        messages
    }
}
