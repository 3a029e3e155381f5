//! Writes plans as text. A field that has its plainest value is left out.

use std::fmt::{self, Display, Formatter};

use itertools::Itertools;
use layerfuzz_core::text::header;

use super::{Create, FORMAT_VERSION, Memory, Method, Plan, Step, Transfer, WORLD};

pub const MEMORY_NAMES: [(Memory, &str); 3] =
    [(Memory::Reused, "reused"), (Memory::Remapped, "remapped"), (Memory::Fresh, "fresh")];

impl Display for Plan {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}\nranks {}", header("plan", FORMAT_VERSION), self.ranks)?;
        self.settings.iter().try_for_each(|(name, value)| writeln!(f, "set {name}={value}"))?;
        self.steps.iter().try_for_each(|step| writeln!(f, "{step}"))
    }
}

impl Display for Step {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Create(create) => create.fmt(f),
            Self::Free(comm) => write!(f, "free comm={comm}"),
            Self::Transfer(transfer) => transfer.fmt(f),
            Self::Wait(completion) => write!(f, "wait by={completion}"),
            Self::Reset => f.write_str("reset"),
            Self::Finalize => f.write_str("finalize"),
        }
    }
}

impl Display for Create {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{} new={}", self.method.name(), self.id)?;
        field(f, "from", &[self.parent], &[WORLD])?;
        match &self.method {
            Method::Dup | Method::Idup | Method::Merge { swap: false } => {}
            Method::Merge { swap: true } => f.write_str(" swap")?,
            Method::Split { members, rest } => {
                field(f, "members", members, &[])?;
                f.write_str(if *rest { " rest" } else { "" })?;
            }
            Method::Create { members } | Method::CreateGroup { members } => {
                field(f, "members", members, &[])?;
            }
            Method::Cart { dims, periodic } => {
                field(f, "dims", dims, &[])?;
                field(f, "periodic", periodic, &[])?;
            }
            Method::Graph { edges } | Method::DistGraph { edges } => {
                let edges = edges.iter().map(|(from, to)| format!("{from}>{to}")).collect_vec();
                field(f, "edges", &edges, &[])?;
            }
            Method::Inter { members, left } => {
                write!(f, " members={} left={left}", members.iter().format(","))?;
            }
            Method::Grid { members, rows } => {
                write!(f, " members={} rows={rows}", members.iter().format(","))?;
            }
            Method::Row { index } | Method::Column { index } => write!(f, " index={index}")?,
        }
        field(f, "repeat", &[self.repeat], &[1])
    }
}

impl Display for Transfer {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let plain = Self::new(self.call);
        let memory = |transfer: &Self| {
            MEMORY_NAMES
                .iter()
                .filter(|named| named.0 == transfer.memory)
                .map(|named| named.1)
                .collect_vec()
        };
        write!(f, "{}", self.call)?;
        field(f, "form", &[self.form], &[plain.form])?;
        field(f, "comm", &[self.comm], &[plain.comm])?;
        field(f, "root", &[self.root], &[plain.root])?;
        field(f, "to", &[self.to], &[plain.to])?;
        field(f, "op", self.op.as_slice(), plain.op.as_slice())?;
        field(f, "count", &self.counts, &plain.counts)?;
        if self.send == self.recv {
            field(f, "type", &self.send, &plain.send)?;
        } else {
            field(f, "send", &self.send, &plain.send)?;
            field(f, "recv", &self.recv, &plain.recv)?;
        }
        field(f, "order", &[self.order], &[plain.order])?;
        field(f, "hole", &[self.hole], &[plain.hole])?;
        field(f, "buffers", &self.buffers, &plain.buffers)?;
        field(f, "skew", &[self.skew], &[plain.skew])?;
        field(f, "memory", &memory(self), &memory(&plain))?;
        field(f, "seed", &[self.seed], &[plain.seed])?;
        field(f, "period", &[self.period], &[plain.period])?;
        field(f, "repeat", &[self.repeat], &[plain.repeat])?;
        field(f, "late", self.late.as_slice(), &[])?;
        field(f, "mode", &[self.mode], &[plain.mode])?;
        field(f, "topology", self.topology.as_slice(), &[])?;
        self.flags.iter().try_for_each(|flag| write!(f, " {flag}"))
    }
}

fn field<T: Display + PartialEq>(
    f: &mut Formatter<'_>,
    name: &str,
    values: &[T],
    plain: &[T],
) -> fmt::Result {
    if values == plain { Ok(()) } else { write!(f, " {name}={}", values.iter().format(",")) }
}
