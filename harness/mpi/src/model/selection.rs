//! The areas and calls that `--only` and `--skip` choose.

use std::str::FromStr;

use itertools::Itertools;
use layerfuzz_core::text::suggestion;
use strum::{Display, EnumIter, IntoEnumIterator};

use super::{Communicator, Transfer, WORLD};
use crate::calls::{Call, Class, Constructor, Form, Pattern, SendMode};

#[derive(Clone, Copy, Debug, PartialEq, Display, EnumIter)]
#[strum(serialize_all = "kebab-case")]
pub enum AreaName {
    Collectives,
    Datatypes,
    PointToPoint,
    OneSided,
    Io,
    Partitioned,
    Threads,
    Sessions,
    Blacs,
}

/// One word of `--only` or `--skip`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Subject {
    Area(AreaName),
    /// In all its forms.
    Call(Call),
    Constructor(Constructor),
}

#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// Empty for everything.
    pub only: Vec<Subject>,
    pub skip: Vec<Subject>,
}

impl FromStr for Subject {
    type Err = String;

    fn from_str(typed: &str) -> Result<Self, String> {
        let plain = |name: &str| name.to_lowercase().replace('-', "_").replace("mpi_", "");
        let mut names =
            Self::all().flat_map(|it| it.names().into_iter().map(move |name| (it, name)));
        names.find(|(_, name)| plain(name) == plain(typed)).map(|(it, _)| it).ok_or_else(|| {
            let hint = suggestion(&plain(typed), Self::all().map(|it| it.names().swap_remove(0)));
            format!("`{typed}` is no MPI call, and none of {}{hint}", AreaName::iter().join(", "))
        })
    }
}

impl Subject {
    fn all() -> impl Iterator<Item = Self> {
        let constructors = Constructor::iter().filter(|it| it.makes_communicator());
        (AreaName::iter().map(Self::Area))
            .chain(Call::iter().map(Self::Call))
            .chain(constructors.map(Self::Constructor))
    }

    /// Its word in a plan comes first.
    fn names(self) -> Vec<String> {
        match self {
            Self::Area(area) => vec![area.to_string()],
            Self::Constructor(it) => vec![it.to_string(), it.function().to_owned()],
            Self::Call(call) => {
                let forms = call.forms().iter().filter(|form| form.is_direct());
                let mut names = vec![call.to_string()];
                names.extend(forms.clone().map(|form| call.function(*form)));
                let verbs = SendMode::iter().map(SendMode::verb).chain(["recv"]);
                let messages = verbs.cartesian_product(forms).filter(|_| call == Call::Send);
                names.extend(messages.map(|(verb, form)| form.function(verb)));
                names
            }
        }
    }
}

impl Selection {
    /// Whether a transfer with these subjects is wanted.
    pub fn wants(&self, subjects: &[Subject]) -> bool {
        (self.only.is_empty() || subjects.iter().any(|it| self.only.contains(it)))
            && !subjects.iter().any(|it| self.skip.contains(it))
    }

    pub fn wants_call(&self, call: Call) -> bool {
        self.wants(&[Subject::Call(call), Subject::Area(area_of(call))])
    }

    /// Whether `--only` names calls, and no area.
    pub fn names_only_calls(&self) -> bool {
        !self.only.is_empty() && self.only.iter().all(|it| matches!(it, Subject::Call(_)))
    }

    /// Whether the ways to make a communicator are tested for their own sake.
    pub fn wants_communicators(&self) -> bool {
        self.wants(&[Subject::Area(AreaName::Sessions)]) || self.constructors().next().is_some()
    }

    /// `is_made` says that the communicator is not the world.
    pub fn admits_call(&self, call: Call, comm: &Communicator, is_made: bool) -> bool {
        let area = if comm.grid().is_some() { AreaName::Blacs } else { area_of(call) };
        let mut subjects = vec![Subject::Call(call), Subject::Area(area)];
        subjects.extend(comm.lineage.threads.map(|_| Subject::Area(AreaName::Threads)));
        // A communicator is tested by using it.
        let tests_communicator =
            is_made && comm.is_mpi_communicator() && self.wants_communicators();
        self.wants(&subjects) || (tests_communicator && !subjects.iter().any(|it| self.skips(*it)))
    }

    /// For a step that is a transfer, makes something, or does neither.
    pub fn admits_step(
        &self,
        transfer: Option<&Transfer>,
        constructor: Option<Constructor>,
        comm: &Communicator,
    ) -> bool {
        transfer.is_none_or(|it| self.admits(it, comm))
            && constructor.is_none_or(|it| self.admits_constructor(it))
    }

    pub fn admits(&self, transfer: &Transfer, comm: &Communicator) -> bool {
        let is_derived =
            transfer.form != Form::Blacs && transfer.datatypes().any(|it| it.primitive().is_none());
        self.admits_call(transfer.call, comm, transfer.comm != WORLD)
            && !(is_derived && self.skips(Subject::Area(AreaName::Datatypes)))
    }

    pub fn admits_constructor(&self, constructor: Constructor) -> bool {
        use Constructor::{Cart, CartSub, DistGraph, Dup, Graph, Inter, Merge, Split};
        let wants_any =
            |class: fn(Call) -> bool| Call::iter().any(|it| class(it) && self.wants_call(it));
        let is_wanted = match constructor {
            Constructor::Window => wants_any(Call::is_one_sided),
            Constructor::File => wants_any(Call::is_on_file),
            Constructor::Threads => self.wants(&[Subject::Area(AreaName::Threads)]),
            Constructor::Session => self.wants_communicators() && self.is_named(constructor),
            _ if constructor.makes_grid() => Call::iter().any(|call| {
                call.has_form(Form::Blacs)
                    && self.wants(&[Subject::Call(call), Subject::Area(AreaName::Blacs)])
            }),
            // For calls alone, one way to make each kind of communicator is enough. The others
            // would only add bugs of their own.
            Cart | Graph | DistGraph if self.names_only_calls() => {
                wants_any(|it| it.class() == Class::Neighbor)
            }
            _ if self.names_only_calls() => matches!(constructor, Dup | Split | Inter),
            // These start from what only one other constructor makes.
            Cart if self.is_named(CartSub) => true,
            Inter if self.is_named(Merge) => true,
            _ => self.is_named(constructor),
        };
        is_wanted && !self.skips(Subject::Constructor(constructor))
    }

    /// Every constructor counts as named if none is.
    fn is_named(&self, constructor: Constructor) -> bool {
        self.constructors().next().is_none() || self.constructors().contains(&constructor)
    }

    fn constructors(&self) -> impl Iterator<Item = Constructor> {
        self.only
            .iter()
            .filter_map(|it| if let Subject::Constructor(it) = it { Some(*it) } else { None })
    }

    fn skips(&self, subject: Subject) -> bool {
        self.skip.contains(&subject)
    }
}

fn area_of(call: Call) -> AreaName {
    match call.class() {
        Class::Local if call.pattern() == Pattern::Pack => AreaName::Datatypes,
        Class::Collective | Class::Neighbor | Class::Local => AreaName::Collectives,
        Class::Message => AreaName::PointToPoint,
        Class::Partitioned => AreaName::Partitioned,
        Class::OneSided => AreaName::OneSided,
        Class::File | Class::CollectiveFile => AreaName::Io,
    }
}
