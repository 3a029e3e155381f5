//! Follows each rank's handles through its log, and gives its calls in terms that all ranks share.

use std::collections::HashMap;
use std::rc::Rc;

use itertools::Itertools;

use super::functions::{Function, Role};
use super::log::{Event, Line};
use crate::calls::{Call, Flush, Form, SendMode, Synchronization, WindowKind};

/// A communicator, as all of its members see it.
pub struct Group {
    /// World ranks. Of an inter-communicator, those of one group and then those of the other.
    pub members: Vec<usize>,
    /// How many are in the first group of an inter-communicator.
    pub left: Option<usize>,
    /// For each member, the line in which it met the communicator.
    pub descriptions: Vec<Option<Rc<Event>>>,
}

/// One rank's part in a transfer.
#[derive(Clone)]
pub struct Post<'a> {
    pub function: &'a Function,
    pub call: Call,
    pub form: Form,
    pub mode: SendMode,
    pub event: Rc<Event>,
    pub nanoseconds: u64,
    /// An index into the groups, and the rank's place among that group's members.
    pub group: usize,
    pub member: usize,
    pub resource: Resource,
    /// The index of the rank's action that starts it.
    pub action: usize,
    /// Whether it counts as a call of its function. A second start of a persistent request does not.
    pub is_call: bool,
    /// How often a persistent collective was started.
    pub starts: u64,
}

#[derive(Clone, Default)]
pub enum Resource {
    #[default]
    None,
    Window {
        kind: WindowKind,
        unit: u64,
        sync: Synchronization,
        flush: Flush,
    },
    File {
        /// Counts the files that were opened on its communicator.
        number: usize,
        view: Option<Rc<Event>>,
    },
}

/// A call of one rank, with the posts that must complete before it returns.
pub struct Action<'a> {
    pub function: &'a Function,
    pub awaits: Vec<usize>,
}

/// The calls of all ranks.
#[derive(Default)]
pub struct Trace<'a> {
    pub groups: Vec<Group>,
    /// Those of each rank are in its own order.
    pub posts: Vec<Post<'a>>,
    /// By world rank.
    pub actions: Vec<Vec<Action<'a>>>,
    /// By members, `left`, and how many equal communicators came before.
    group_ids: HashMap<(Vec<usize>, Option<usize>, usize), usize>,
}

/// What the handles of one rank stand for.
#[derive(Default)]
struct Handles<'a> {
    /// The group, and the rank's place in it.
    comms: HashMap<u32, (usize, usize)>,
    equal_comms: HashMap<(Vec<usize>, Option<usize>), usize>,
    files_opened: HashMap<usize, usize>,
    resources: HashMap<i64, ((usize, usize), Resource)>,
    /// For each window, the accesses since its last flush or epoch.
    unflushed: HashMap<i64, Vec<usize>>,
    /// Libraries give one handle to all requests that are complete from the start.
    requests: HashMap<i64, Vec<usize>>,
    persistent: HashMap<i64, Persistent<'a>>,
}

enum Persistent<'a> {
    /// Its ranks meet when it is made, at this post.
    MatchedOnce(usize),
    /// Each start is a message.
    Message(Post<'a>),
}

impl<'a> Trace<'a> {
    /// Adds the next world rank.
    pub fn add_rank(&mut self, lines: &[Line], functions: &HashMap<&str, &'a Function>) {
        let mut handles = Handles::default();
        self.actions.push(Vec::new());
        for line in lines {
            if !line.event.members.is_empty() {
                self.add_communicator(&mut handles, &line.event);
            } else if let Some(function) = functions.get(line.event.function.as_str()) {
                let awaits = self.follow(&mut handles, line, function).unwrap_or_default();
                let actions = self.actions.last_mut().expect("one was added");
                actions.push(Action { function, awaits });
            }
        }
    }

    /// Ranks make communicators with the same members in the same order, which tells them apart.
    fn add_communicator(&mut self, handles: &mut Handles<'a>, event: &Rc<Event>) -> Option<()> {
        let mut sides = [&event.members, &event.remote];
        sides.sort_by_key(|side| side.first().copied().unwrap_or(i64::MAX));
        let left = Some(sides[0].len()).filter(|_| !event.remote.is_empty());
        let members = sides.into_iter().flatten().map(|rank| usize::try_from(*rank).ok());
        let members: Vec<_> = members.collect::<Option<_>>()?;
        let member = members.iter().position(|rank| rank + 1 == self.actions.len())?;
        let earlier = handles.equal_comms.entry((members.clone(), left)).or_default();
        // The world is met at its first use, which may come before or after a copy is made.
        let is_predefined = event.function.is_empty();
        *earlier += usize::from(!is_predefined);
        let key = (members.clone(), left, if is_predefined { 0 } else { *earlier });
        let group = *self.group_ids.entry(key).or_insert(self.groups.len());
        if group == self.groups.len() {
            self.groups.push(Group { descriptions: vec![None; members.len()], members, left });
        }
        self.groups[group].descriptions[member] = Some(Rc::clone(event));
        handles.comms.insert(event.comm?, (group, member));
        Some(())
    }

    /// Gives the posts that the call waits for.
    fn follow(
        &mut self,
        handles: &mut Handles<'a>,
        line: &Line,
        function: &'a Function,
    ) -> Option<Vec<usize>> {
        let event = &line.event;
        let place = event.comm.and_then(|comm| handles.comms.get(&comm).copied());
        let resource = handles.resources.get_mut(&event.resource).map(|it| &mut it.1);
        match (function.role, resource) {
            (Role::Transfer(call, form, mode), _) => {
                return self.post(handles, line, function, (call, form, mode));
            }
            (Role::Start, _) => {
                for request in &event.requests {
                    self.start(handles, line, *request);
                }
            }
            (Role::Wait, _) => {
                let waited =
                    event.requests.iter().counts().into_iter().filter_map(|(request, times)| {
                        handles.requests.remove(request).filter(|posts| posts.len() <= times)
                    });
                return Some(waited.flatten().sorted().collect());
            }
            (Role::NewWindow(kind), _) => {
                let (unit, sync, flush) =
                    (event.unit.unwrap_or(1), Default::default(), Flush::None);
                handles
                    .resources
                    .insert(line.handle, (place?, Resource::Window { kind, unit, sync, flush }));
            }
            (Role::NewFile, _) => {
                let number = handles.files_opened.entry(place?.0).or_default();
                *number += 1;
                let file = Resource::File { number: *number, view: None };
                handles.resources.insert(line.handle, (place?, file));
            }
            (Role::View, Some(Resource::File { view, .. })) => *view = Some(Rc::clone(event)),
            (Role::Epoch(opened), Some(Resource::Window { sync, .. })) => {
                *sync = if event.is_shared_lock { Synchronization::LockShared } else { opened };
                handles.unflushed.remove(&event.resource);
            }
            (Role::Flush(by), _) => {
                for post in handles.unflushed.remove(&event.resource)? {
                    if let Resource::Window { flush, .. } = &mut self.posts[post].resource {
                        *flush = by;
                    }
                }
            }
            _ => {}
        }
        None
    }

    fn post(
        &mut self,
        handles: &mut Handles<'a>,
        Line { nanoseconds, handle, event }: &Line,
        function: &'a Function,
        (call, form, mode): (Call, Form, SendMode),
    ) -> Option<Vec<usize>> {
        let ((group, member), resource) = match event.comm {
            _ if call.has_target() => handles.resources.get(&event.resource)?.clone(),
            // A local call needs no communicator.
            None => ((0, 0), Resource::None),
            Some(comm) => (*handles.comms.get(&comm)?, Resource::None),
        };
        let (index, event, nanoseconds) = (self.posts.len(), Rc::clone(event), *nanoseconds);
        if call.is_one_sided() {
            handles.unflushed.entry(event.resource).or_default().push(index);
        }
        let (action, is_call, starts) = (self.actions.last()?.len(), true, 0);
        let post = Post {
            function,
            call,
            form,
            mode,
            event,
            nanoseconds,
            group,
            member,
            resource,
            action,
            is_call,
            starts,
        };
        match form {
            Form::Persistent if call.is_message() => {
                handles.persistent.insert(*handle, Persistent::Message(post));
                return None;
            }
            Form::Persistent => {
                drop(handles.persistent.insert(*handle, Persistent::MatchedOnce(index)))
            }
            Form::Nonblocking => handles.requests.entry(*handle).or_default().push(index),
            _ => {}
        }
        self.posts.push(post);
        (form == Form::Blocking).then(|| vec![index])
    }

    fn start(&mut self, handles: &mut Handles<'a>, line: &Line, request: i64) -> Option<()> {
        match handles.persistent.get_mut(&request)? {
            Persistent::MatchedOnce(post) => self.posts[*post].starts += 1,
            Persistent::Message(post) => {
                let (action, nanoseconds) = (self.actions.last()?.len(), line.nanoseconds);
                handles.requests.insert(request, vec![self.posts.len()]);
                self.posts.push(Post { action, nanoseconds, ..post.clone() });
                post.is_call = false;
            }
        }
        Some(())
    }

    pub fn world_rank(&self, post: &Post<'_>) -> usize {
        self.groups[post.group].members[post.member]
    }
}

impl Group {
    /// The members that `member` exchanges data with: all, or the other group.
    pub fn peers(&self, member: usize) -> std::ops::Range<usize> {
        match self.left {
            Some(left) if member < left => left..self.members.len(),
            Some(left) => 0..left,
            None => 0..self.members.len(),
        }
    }

    /// The member that `member` means by this rank. `None` for a special or a wrong one.
    pub fn peer(&self, member: usize, rank: i64) -> Option<usize> {
        self.peers(member).nth(rank.try_into().ok()?)
    }
}
