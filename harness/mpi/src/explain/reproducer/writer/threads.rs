//! Writes the functions that threads run, and the loops that start and join them.

use layerfuzz_rank::script::{Handle, ThreadGroup};

use super::Writer;
use crate::explain::reproducer::code::wrap::BREAK;
use crate::explain::reproducer::code::{NAME, Statement};
use crate::explain::reproducer::names::handle_names;
use crate::model::MAX_THREADS;

/// The variable that numbers the threads of one function.
pub(super) const THREAD: &str = "thread";

/// The function that a group of threads runs.
#[derive(Default)]
pub struct ThreadFunction {
    pub name: String,
    pub start: Vec<String>,
    /// Each rank's statements.
    pub bodies: Vec<(usize, Vec<Statement>)>,
}

impl Writer<'_> {
    pub(super) fn threads(&mut self, groups: &[ThreadGroup]) -> Option<Vec<Statement>> {
        let (at, datatypes) = (self.at, std::mem::take(&mut self.datatypes));
        let (mut starts, mut joins) = (Vec::new(), Vec::new());
        self.is_in_thread = true;
        for ThreadGroup { given, own, script } in groups {
            self.buffers.enter_thread();
            let body: Option<Vec<_>> = script.iter().map(|it| self.statements(it)).collect();
            self.buffers.leave_thread();
            let comm =
                format!("{} = {}[{THREAD}];", self.handle(*own, ""), self.thread_comms(given[0]));
            let number = self.threads.len() + 1;
            let function = self.threads.entry((at.step, *own)).or_insert_with(|| ThreadFunction {
                name: if number == 1 { "work".to_owned() } else { format!("work{number}") },
                start: vec![format!("long {THREAD} = (long)argument;"), comm],
                bodies: Vec::new(),
            });
            function.bodies.push((at.rank, body?.concat()));
            let (name, count) = (function.name.clone(), given.len());
            let ids =
                self.definitions.local("threads", &name, "pthread_t", &format!("{NAME}[{count}]"));
            let each = format!("for (long i = 0; i < {count}; i++){BREAK}");
            starts.push(format!("{each}pthread_create(&{ids}[i], NULL, {name}, (void *)i);"));
            joins.push(format!("{each}pthread_join({ids}[i], NULL);"));
        }
        (self.at, self.datatypes, self.is_in_thread) = (at, datatypes, false);
        Some(starts.into_iter().chain(joins).map(Statement::new).collect())
    }

    /// The array that holds the communicators of one group of threads. All threads share it.
    pub(super) fn thread_comms(&mut self, Handle(kind, index): Handle) -> String {
        let (c_type, stem) = handle_names(kind);
        let name = format!("{stem}{}", index / MAX_THREADS);
        self.definitions.declare(format!("static {c_type} {name}[{MAX_THREADS}];"));
        name
    }
}
