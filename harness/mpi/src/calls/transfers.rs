//! The calls that move or combine data, and the barrier: one row for each.

use strum::{Display, EnumIter, EnumString, IntoEnumIterator};

use super::Form;

/// Makes [`Call`] with a variant for each row. In a plan, a call is its name in snake case.
macro_rules! calls {
    ($($name:ident: $class:ident, $pattern:ident, $forms:ident, $parameters:expr;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(Display, EnumIter, EnumString)]
        #[strum(serialize_all = "snake_case")]
        pub enum Call {
            $($name,)*
        }

        impl Call {
            fn row(self) -> &'static Row {
                use {Direction::*, FilePointer::*, Parameter::*};
                match self {
                    $(Self::$name => &Row {
                        class: Class::$class,
                        pattern: Pattern::$pattern,
                        forms: $forms,
                        parameters: &$parameters,
                    },)*
                }
            }
        }
    };
}

calls! {
    // Name:            class,      result,        forms,   parameters of the blocking form
    Barrier:            Collective, Barrier,       ALL,     [Comm];
    Bcast:              Collective, Bcast,         ALL,     [OneBuffer, Root, Comm];
    Gather:             Collective, Gather,        MOVES,   [Block(Send), Block(Recv), Root, Comm];
    Gatherv:            Collective, Gather,        MOVES,   [Block(Send), Blocks(Recv), Root, Comm];
    Scatter:            Collective, Scatter,       MOVES,   [Block(Send), Block(Recv), Root, Comm];
    Scatterv:           Collective, Scatter,       MOVES,   [Blocks(Send), Block(Recv), Root, Comm];
    Allgather:          Collective, Allgather,     MOVES,   [Block(Send), Block(Recv), Comm];
    Allgatherv:         Collective, Allgather,     MOVES,   [Block(Send), Blocks(Recv), Comm];
    Alltoall:           Collective, Alltoall,      MOVES,   [Block(Send), Block(Recv), Comm];
    Alltoallv:          Collective, Alltoall,      MOVES,   [Blocks(Send), Blocks(Recv), Comm];
    Alltoallw:          Collective, Alltoall,      MOVES,   [Typed(Send), Typed(Recv), Comm];
    Reduce:             Collective, Reduce,        MATRIX,  [Operands, Root, Comm];
    Allreduce:          Collective, Allreduce,     MATRIX,  [Operands, Comm];
    ReduceScatterBlock: Collective, ReduceScatter, REQUEST, [Operands, Comm];
    ReduceScatter:      Collective, ReduceScatter, REQUEST, [OperandsWithCounts, Comm];
    Scan:               Collective, Scan,          REQUEST, [Operands, Comm];
    Exscan:             Collective, Exscan,        REQUEST, [Operands, Comm];
    NeighborAllgather:  Neighbor,   Allgather,     MOVES,   [Block(Send), Block(Recv), Comm];
    NeighborAllgatherv: Neighbor,   Allgather,     MOVES,   [Block(Send), Blocks(Recv), Comm];
    NeighborAlltoall:   Neighbor,   Alltoall,      MOVES,   [Block(Send), Block(Recv), Comm];
    NeighborAlltoallv:  Neighbor,   Alltoall,      MOVES,   [Blocks(Send), Blocks(Recv), Comm];
    NeighborAlltoallw:  Neighbor,   Alltoall,      MOVES,   [Typed(Send), Typed(Recv), Comm];
    Send:               Message,    Send,          MATRIX,  [Block(Send), Destination, Comm];
    SendrecvReplace:    Message,    Swap,          STARTED,
        [OneBuffer, Destination, Source, Comm, Status];
    ReduceLocal:        Local,      ReduceLocal,   BLOCKING, [Operands];
    Pack:               Local,      Pack,          BLOCKING, [Block(Send), Packed, Comm];
    PackExternal:       Local,      Pack,          BLOCKING, [Representation, Block(Send), Packed];
    Sendrecv:           Message,    Swap,          STARTED,
        [Block(Send), Destination, Block(Recv), Source, Comm, Status];
    Psend:              Partitioned, Partitions,   PERSISTENT, [Block(Send), Destination, Comm];
    Put:                OneSided,   Put,           STARTED, [Block(Send), TargetBlock, Window];
    Get:                OneSided,   Get,           STARTED, [Block(Recv), TargetBlock, Window];
    Accumulate:         OneSided,   Accumulate,    STARTED,
        [Block(Send), TargetBlock, Operator, Window];
    GetAccumulate:      OneSided,   Fetch,         STARTED,
        [Block(Send), Block(Recv), TargetBlock, Operator, Window];
    FetchAndOp:         OneSided,   Fetch,         BLOCKING,
        [Element(Send), Element(Recv), TargetElement, Operator, Window];
    CompareAndSwap:     OneSided,   Fetch,         BLOCKING,
        [Element(Send), Compared, Element(Recv), TargetElement, Window];
    FileReadAt:         File,       Read,          STARTED, [File(Explicit), OwnBlock(Recv)];
    FileRead:           File,       Read,          STARTED, [File(Individual), OwnBlock(Recv)];
    FileReadShared:     File,       Read,          STARTED, [File(Shared), OwnBlock(Recv)];
    FileReadAtAll:      CollectiveFile, Read,      ANY_FILE, [File(Explicit), OwnBlock(Recv)];
    FileReadAll:        CollectiveFile, Read,      ANY_FILE, [File(Individual), OwnBlock(Recv)];
    FileReadOrdered:    CollectiveFile, Read,      SPLIT,   [File(Shared), OwnBlock(Recv)];
    FileWriteAt:        File,       Write,         STARTED, [File(Explicit), OwnBlock(Send)];
    FileWrite:          File,       Write,         STARTED, [File(Individual), OwnBlock(Send)];
    FileWriteShared:    File,       Write,         STARTED, [File(Shared), OwnBlock(Send)];
    FileWriteAtAll:     CollectiveFile, Write,     ANY_FILE, [File(Explicit), OwnBlock(Send)];
    FileWriteAll:       CollectiveFile, Write,     ANY_FILE, [File(Individual), OwnBlock(Send)];
    FileWriteOrdered:   CollectiveFile, Write,     SPLIT,   [File(Shared), OwnBlock(Send)];
}

struct Row {
    class: Class,
    pattern: Pattern,
    forms: &'static [Form],
    parameters: &'static [Parameter],
}

const BLOCKING: &[Form] = &[Form::Blocking];
const PERSISTENT: &[Form] = &[Form::Persistent];
/// Also with a request that is used once.
const STARTED: &[Form] = &[Form::Blocking, Form::Nonblocking];
const SPLIT: &[Form] = &[Form::Blocking, Form::Split];
const ANY_FILE: &[Form] = &[Form::Blocking, Form::Nonblocking, Form::Split];
/// Also with both kinds of request.
const REQUEST: &[Form] = &[Form::Blocking, Form::Nonblocking, Form::Persistent];
/// It only moves data, which messages can do as well.
const MOVES: &[Form] = &[Form::Blocking, Form::Nonblocking, Form::Persistent, Form::Messages];
/// BLACS has it for matrices.
const MATRIX: &[Form] = &[Form::Blocking, Form::Nonblocking, Form::Persistent, Form::Blacs];
const ALL: &[Form] =
    &[Form::Blocking, Form::Nonblocking, Form::Persistent, Form::Messages, Form::Blacs];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Collective,
    /// A collective among the neighbours of a topology.
    Neighbor,
    /// Point to point.
    Message,
    /// It involves no other rank.
    Local,
    Partitioned,
    OneSided,
    File,
    CollectiveFile,
}

/// The result of a call: who gets what from whom. The model works each out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
    /// Two ranks exchange one block each.
    Swap,
    ReduceLocal,
    /// `MPI_Pack` with the send type, then `MPI_Unpack` with the receive type.
    Pack,
    /// One rank sends a block in partitions to each of some others.
    Partitions,
    Put,
    Get,
    Accumulate,
    /// An accumulate that also gives the old value.
    Fetch,
    Read,
    Write,
}

/// Arguments that go together, in the order of the C binding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parameter {
    /// A buffer, a count and a datatype.
    Block(Direction),
    /// A buffer, counts, displacements and a datatype.
    Blocks(Direction),
    /// A buffer, counts, displacements in bytes, and datatypes.
    Typed(Direction),
    /// A buffer, a count and a datatype that serve for sending and for receiving.
    OneBuffer,
    /// Two buffers, a count, a datatype and an operator.
    Operands,
    /// The same, with a count for each rank.
    OperandsWithCounts,
    /// A buffer of packed bytes, its size, and the position in it.
    Packed,
    Root,
    /// A rank and a tag.
    Destination,
    /// A rank and a tag, each of which may be a wildcard.
    Source,
    Comm,
    Status,
    /// The name `external32`.
    Representation,
    /// A buffer of one predefined element.
    Element(Direction),
    /// The buffer that a compare-and-swap compares with.
    Compared,
    /// A rank, a displacement, a count and a datatype.
    TargetBlock,
    /// A predefined datatype, a rank and a displacement.
    TargetElement,
    Operator,
    Window,
    /// A file, and an offset if it is explicit.
    File(FilePointer),
    /// As `Block`, with a count that each rank chooses.
    OwnBlock(Direction),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FilePointer {
    Explicit,
    Individual,
    Shared,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Send,
    Recv,
    /// The memory of a window, or the image of a file.
    Target,
}

impl Direction {
    /// Those of a call's own buffers.
    pub const BOTH: [Self; 2] = [Self::Send, Self::Recv];
    pub const ALL: [Self; 3] = [Self::Send, Self::Recv, Self::Target];
}

/// What may differ from block to block. Each allows all that the one before it does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Variety {
    Uniform,
    Counts,
    Types,
}

impl Parameter {
    fn variety(self) -> Variety {
        match self {
            Self::Typed(_) => Variety::Types,
            Self::Blocks(_) | Self::OperandsWithCounts | Self::OwnBlock(_) => Variety::Counts,
            Self::Block(_) | Self::OneBuffer | Self::Operands | Self::Packed => Variety::Uniform,
            Self::Root | Self::Destination | Self::Source | Self::Comm | Self::Status => {
                Variety::Uniform
            }
            Self::Representation | Self::Element(_) | Self::Compared => Variety::Uniform,
            Self::TargetBlock | Self::TargetElement | Self::Operator => Variety::Uniform,
            Self::Window | Self::File(_) => Variety::Uniform,
        }
    }
}

impl Call {
    pub fn class(self) -> Class {
        self.row().class
    }

    pub fn pattern(self) -> Pattern {
        self.row().pattern
    }

    pub fn forms(self) -> &'static [Form] {
        self.row().forms
    }

    pub fn parameters(self) -> &'static [Parameter] {
        self.row().parameters
    }

    pub fn takes(self, parameter: Parameter) -> bool {
        self.parameters().contains(&parameter)
    }

    pub fn has_form(self, form: Form) -> bool {
        self.forms().contains(&form)
    }

    pub fn variety(self) -> Variety {
        self.parameters().iter().fold(Variety::Uniform, |most, it| most.max(it.variety()))
    }

    /// The calls that differ from this one only in their variety or their pointer, itself included.
    pub fn family(self) -> impl Iterator<Item = Self> {
        let kind = |call: Self| (call.pattern(), Some(call.class()).filter(|_| !call.is_on_file()));
        let mut family = Vec::from_iter(Self::iter().filter(|other| kind(*other) == kind(self)));
        family.sort_by_key(|call| call.variety());
        family.into_iter()
    }

    pub fn is_collective(self) -> bool {
        matches!(self.class(), Class::Collective | Class::Neighbor)
    }

    pub fn is_neighborhood(self) -> bool {
        self.class() == Class::Neighbor
    }

    pub fn is_message(self) -> bool {
        self.class() == Class::Message
    }

    pub fn is_one_sided(self) -> bool {
        self.class() == Class::OneSided
    }

    pub fn is_on_file(self) -> bool {
        self.file_pointer().is_some()
    }

    pub fn file_pointer(self) -> Option<FilePointer> {
        self.parameters().iter().find_map(|parameter| match parameter {
            Parameter::File(pointer) => Some(*pointer),
            _ => None,
        })
    }

    /// Whether it has a datatype in a window or in a file, besides those of its buffers.
    pub fn has_target(self) -> bool {
        self.is_one_sided() || self.is_on_file()
    }

    pub fn has_data(self) -> bool {
        self.pattern() != Pattern::Barrier
    }

    pub fn reduces(self) -> bool {
        self.takes(Parameter::Operands)
            || self.takes(Parameter::OperandsWithCounts)
            || matches!(self.pattern(), Pattern::Accumulate | Pattern::Fetch)
    }

    /// The sender of a message counts as its root, and so does the origin of an access.
    pub fn has_root(self) -> bool {
        self.takes(Parameter::Root) || self.has_receiver()
    }

    pub fn has_receiver(self) -> bool {
        matches!(self.class(), Class::Message | Class::Partitioned | Class::OneSided)
    }

    /// Whether this side takes arrays of counts and displacements.
    pub fn has_arrays(self, side: Direction) -> bool {
        self.takes(Parameter::Blocks(side)) || self.takes(Parameter::Typed(side))
    }

    pub fn has_displacements(self) -> bool {
        Direction::BOTH.into_iter().any(|side| self.has_arrays(side))
    }

    pub fn can_be_in_place(self) -> bool {
        self.class() == Class::Collective && self.has_data() && !self.takes(Parameter::OneBuffer)
    }

    /// How many counts a transfer gives, on a communicator of this size.
    pub fn count_slots(self, size: usize) -> usize {
        match self.variety() {
            Variety::Uniform => 1,
            Variety::Counts | Variety::Types if self.pattern() == Pattern::Alltoall => size * size,
            Variety::Counts | Variety::Types => size,
        }
    }

    /// The name in the standard, such as `MPI_Iallreduce`.
    pub fn function(self, form: Form) -> String {
        let verb = self.to_string();
        match (form, verb.strip_prefix("file_")) {
            (Form::Nonblocking, Some(verb)) => format!("MPI_File_i{verb}"),
            (Form::Nonblocking, _) if self.is_one_sided() => format!("MPI_R{verb}"),
            _ => form.function(&verb),
        }
    }
}
