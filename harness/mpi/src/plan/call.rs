//! The calls that a transfer can make, and the operators that a reduction can use.

use strum::{Display, EnumIter, EnumString, IntoEnumIterator};

use super::{Class, Form, Primitive};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, EnumIter, EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Call {
    Barrier,
    Bcast,
    Gather,
    Gatherv,
    Scatter,
    Scatterv,
    Allgather,
    Allgatherv,
    Alltoall,
    Alltoallv,
    Alltoallw,
    Reduce,
    Allreduce,
    ReduceScatterBlock,
    ReduceScatter,
    Scan,
    Exscan,
    NeighborAllgather,
    NeighborAllgatherv,
    NeighborAlltoall,
    NeighborAlltoallv,
    NeighborAlltoallw,
    /// One point-to-point message.
    Send,
    ReduceLocal,
    /// `MPI_Pack` with the send type, then `MPI_Unpack` with the receive type.
    Pack,
}

/// Who gets what from whom.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display)]
#[strum(serialize_all = "snake_case")]
pub enum Pattern {
    Barrier,
    Bcast,
    Gather,
    Scatter,
    Allgather,
    Alltoall,
    Reduce,
    Allreduce,
    ReduceScatter,
    Scan,
    Exscan,
    Send,
    ReduceLocal,
    Pack,
}

/// What may differ from block to block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Variety {
    Uniform,
    Counts,
    Types,
}

impl Call {
    pub fn pattern(self) -> Pattern {
        use Call::*;
        match self {
            Barrier => Pattern::Barrier,
            Bcast => Pattern::Bcast,
            Gather | Gatherv => Pattern::Gather,
            Scatter | Scatterv => Pattern::Scatter,
            Allgather | Allgatherv | NeighborAllgather | NeighborAllgatherv => Pattern::Allgather,
            Alltoall | Alltoallv | Alltoallw => Pattern::Alltoall,
            NeighborAlltoall | NeighborAlltoallv | NeighborAlltoallw => Pattern::Alltoall,
            Reduce => Pattern::Reduce,
            Allreduce => Pattern::Allreduce,
            ReduceScatterBlock | ReduceScatter => Pattern::ReduceScatter,
            Scan => Pattern::Scan,
            Exscan => Pattern::Exscan,
            Send => Pattern::Send,
            ReduceLocal => Pattern::ReduceLocal,
            Pack => Pattern::Pack,
        }
    }

    pub fn variety(self) -> Variety {
        use Call::*;
        match self {
            Gatherv | Scatterv | Allgatherv | Alltoallv | ReduceScatter => Variety::Counts,
            NeighborAllgatherv | NeighborAlltoallv => Variety::Counts,
            Alltoallw | NeighborAlltoallw => Variety::Types,
            _ => Variety::Uniform,
        }
    }

    /// The calls that differ from this one only in their variety, plainest first, itself included.
    pub fn family(self) -> impl Iterator<Item = Self> {
        let kind = |call: Self| (call.pattern(), call.is_neighborhood());
        Self::iter().filter(move |other| kind(*other) == kind(self))
    }

    pub fn is_neighborhood(self) -> bool {
        (Self::NeighborAllgather..=Self::NeighborAlltoallw).contains(&self)
    }

    pub fn is_collective(self) -> bool {
        self < Self::Send
    }

    pub fn is_local(self) -> bool {
        self > Self::Send
    }

    pub fn reduces(self) -> bool {
        (Self::Reduce..=Self::Exscan).contains(&self) || self == Self::ReduceLocal
    }

    pub fn has_root(self) -> bool {
        use Pattern::*;
        matches!(self.pattern(), Bcast | Gather | Scatter | Reduce | Send)
    }

    /// Whether the send side and the receive side take arrays of counts and displacements.
    pub fn has_arrays(self) -> [bool; 2] {
        match self.pattern() {
            _ if self.variety() == Variety::Uniform => [false, false],
            Pattern::Scatter => [true, false],
            Pattern::Gather | Pattern::Allgather => [false, true],
            Pattern::Alltoall => [true, true],
            _ => [false, false],
        }
    }

    pub fn can_be_in_place(self) -> bool {
        (Self::Gather..=Self::Exscan).contains(&self)
    }

    pub fn has_form(self, form: Form) -> bool {
        use Call::*;
        match form {
            Form::Blocking => true,
            Form::Nonblocking | Form::Persistent => !self.is_local(),
            Form::Messages => self.is_collective() && !self.reduces(),
            Form::Blacs => matches!(self, Barrier | Bcast | Reduce | Allreduce | Send),
        }
    }

    /// How many counts a transfer gives, on a communicator of this size.
    pub fn count_slots(self, size: usize) -> usize {
        match (self.variety(), self.pattern()) {
            (Variety::Uniform, _) => 1,
            (_, Pattern::Alltoall) => size * size,
            _ => size,
        }
    }

    /// The name in the standard, such as `MPI_Iallreduce`.
    pub fn function(self, form: Form) -> String {
        form.function(&self.to_string())
    }
}

impl Form {
    /// The function that does `verb`, given in lower case, in this form.
    pub fn function(self, verb: &str) -> String {
        let capitalized = verb[..1].to_uppercase() + &verb[1..];
        match self {
            Self::Nonblocking => format!("MPI_I{verb}"),
            Self::Persistent => format!("MPI_{capitalized}_init"),
            Self::Blocking | Self::Messages | Self::Blacs => format!("MPI_{capitalized}"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, EnumIter, EnumString)]
#[strum(serialize_all = "kebab-case")]
pub enum Op {
    Sum,
    Prod,
    Min,
    Max,
    Land,
    Lor,
    Lxor,
    Band,
    Bor,
    Bxor,
    Minloc,
    Maxloc,
    /// User operators: one that commutes, and one that does not.
    UserAdd,
    UserCompose,
    /// BLACS's combines, which compare magnitudes.
    AbsMin,
    AbsMax,
}

impl Op {
    pub fn is_predefined(self) -> bool {
        self <= Self::Maxloc
    }

    pub fn is_user(self) -> bool {
        matches!(self, Self::UserAdd | Self::UserCompose)
    }

    pub fn is_logical(self) -> bool {
        matches!(self, Self::Land | Self::Lor | Self::Lxor)
    }

    pub fn constant(self) -> String {
        format!("MPI_{}", self.to_string().to_uppercase())
    }

    /// The table of the MPI standard's section "Predefined Reduction Operations".
    pub fn applies_to(self, primitive: Primitive) -> bool {
        use Class::*;
        let class = primitive.class();
        match self {
            Self::Sum | Self::Prod => matches!(class, Signed | Unsigned | Address | Real | Complex),
            Self::Min | Self::Max => matches!(class, Signed | Unsigned | Address | Real),
            Self::Land | Self::Lor | Self::Lxor => matches!(class, Signed | Unsigned | Bool),
            Self::Band | Self::Bor | Self::Bxor => {
                matches!(class, Signed | Unsigned | Address | Byte)
            }
            Self::Minloc | Self::Maxloc => matches!(class, IntPair | RealPair),
            // They leave any bits behind, which a bool or a long double cannot hold.
            Self::UserAdd | Self::UserCompose => class != Bool && primitive.width() <= 8,
            Self::AbsMin | Self::AbsMax => primitive.blacs_letter().is_some(),
        }
    }
}
