//! The functions that the recorder wraps, and what their arguments mean.
//!
//! A function has one letter for each argument, up to the last that matters:
//!
//! | Letters | Role |
//! |---|---|
//! | `b n v d t w` | the buffer, count, counts, displacements, datatype and datatypes to send |
//! | `B N V D T W` | the same, to receive |
//! | `x y z` | the count, datatype and displacement in a window or a view |
//! | `c h f` | a communicator, a window, a file |
//! | `O I` | an offset in a view, and a file that is read or written at the rank's own pointer |
//! | `C H F q` | where a new communicator, window, file or request goes |
//! | `L` | the parent of a communicator that is not ready when the call returns |
//! | `r p g P G` | the root, the destination and its tag, the source and its tag |
//! | `o u s l e a` | an operator, a unit, partitions, a lock type, a representation, a status |
//! | `k Q` | a number of requests, and the requests |
//! | `_` | one that is not read |

use std::collections::HashMap;
use std::sync::LazyLock;

use itertools::{Itertools, iproduct};
use regex::Regex;
use strum::IntoEnumIterator;

use crate::calls::{
    Call, Direction, FilePointer, Flush, Form, Parameter, Pattern, SendMode, Synchronization,
    WindowKind,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// A call of the table, or the receive for one.
    Transfer(Call, Form, SendMode),
    NewWindow(WindowKind),
    NewFile,
    View,
    Epoch(Synchronization),
    Flush(Flush),
    Start,
    Wait,
    Cancel,
    Init,
    Finalize,
    /// It makes, ends or frees something, which a plan does in its own way.
    Upkeep,
    /// No step stands for it.
    Unknown,
}

pub struct Function {
    pub name: String,
    pub role: Role,
    /// `None` if its calls are only counted.
    letters: Option<String>,
}

#[rustfmt::skip]
const OTHERS: [(&str, Role, &str); 42] = [
    ("Psend_init", Role::Transfer(Call::Psend, Form::Persistent, SendMode::Standard), "bsntpgc_q"),
    ("Precv_init", Role::Transfer(Call::Psend, Form::Persistent, SendMode::Standard), "BsNTPGc_q"),
    ("Unpack", Role::Transfer(Call::Pack, Form::Blocking, SendMode::Standard), "___bntc"),
    ("Unpack_external", Role::Transfer(Call::PackExternal, Form::Blocking, SendMode::Standard), "____bnt"),
    ("Win_create", Role::NewWindow(WindowKind::Create), "__u_cH"),
    ("Win_allocate", Role::NewWindow(WindowKind::Allocate), "_u_c_H"),
    ("Win_allocate_shared", Role::NewWindow(WindowKind::Shared), "_u_c_H"),
    ("Win_create_dynamic", Role::NewWindow(WindowKind::Dynamic), "_cH"),
    ("Win_fence", Role::Epoch(Synchronization::Fence), "_h"),
    ("Win_start", Role::Epoch(Synchronization::Pscw), "__h"),
    ("Win_lock", Role::Epoch(Synchronization::Lock), "l__h"),
    ("Win_lock_all", Role::Epoch(Synchronization::LockAll), "_h"),
    ("Win_flush", Role::Flush(Flush::Target), "_h"),
    ("Win_flush_all", Role::Flush(Flush::All), "h"),
    ("Win_flush_local", Role::Flush(Flush::Local), "_h"),
    ("Win_flush_local_all", Role::Flush(Flush::LocalAll), "h"),
    ("File_open", Role::NewFile, "c___F"),
    ("File_set_view", Role::View, "fz_ye"),
    ("Start", Role::Start, "Q"),
    ("Startall", Role::Start, "kQ"),
    ("Wait", Role::Wait, "Q"),
    ("Waitall", Role::Wait, "kQ"),
    ("Cancel", Role::Cancel, ""),
    ("Init", Role::Init, ""),
    ("Init_thread", Role::Init, ""),
    ("Finalize", Role::Finalize, ""),
    ("Comm_dup", Role::Upkeep, "_C"),
    ("Comm_dup_with_info", Role::Upkeep, "__C"),
    ("Comm_idup", Role::Upkeep, "LC"),
    ("Comm_idup_with_info", Role::Upkeep, "L_C"),
    ("Comm_split", Role::Upkeep, "___C"),
    ("Comm_split_type", Role::Upkeep, "____C"),
    ("Comm_create", Role::Upkeep, "__C"),
    ("Comm_create_group", Role::Upkeep, "___C"),
    ("Comm_create_from_group", Role::Upkeep, "____C"),
    ("Cart_create", Role::Upkeep, "_____C"),
    ("Cart_sub", Role::Upkeep, "__C"),
    ("Graph_create", Role::Upkeep, "_____C"),
    ("Dist_graph_create", Role::Upkeep, "________C"),
    ("Dist_graph_create_adjacent", Role::Upkeep, "_________C"),
    ("Intercomm_create", Role::Upkeep, "_____C"),
    ("Intercomm_merge", Role::Upkeep, "__C"),
];

/// Calls that a plan makes on its own, around those that move data.
const UPKEEP: &str = "^(Wait(any|some)|Comm_free|Win_(free|post|complete|wait|unlock.*|attach|detach)\
    |File_(close|seek.*|.*_end)|Pready.*|Buffer_(at|de)tach|Abort)$";

/// Calls that only ask, poll or describe. They are not wrapped.
const LOCAL: &str = "^(Type_|Group_|Info_|Op_|Status_|T_|Test|Get_(address|count|elements|library|\
    processor|version|hw)|Add_|Aint_|Attr_|Keyval_|Err|Request_|Grequest_|Session_|Is_|Query_|\
    Cart(dim|_coords|_get|_map|_rank|_shift)|Graph(dims|_get|_map|_neigh)|Dist_graph_neigh|Topo_|\
    Dims_|Initialized|Finalized|Pcontrol|Address|Iprobe|Improbe|Parrived|Alloc_mem|Free_mem|\
    Register_|Remove_|Abi_|Win_(test|sync|shared_query)|Pack.*_size|\
    Comm_(rank|size|group|compare|remote|test))|_(get|set)_(attr|name|info|errhandler)|_get_|\
    _delete_attr|_keyval|_errhandler|2[cf]|_(to|from)int";

static LOGGED: LazyLock<HashMap<String, (Role, String)>> = LazyLock::new(|| {
    let calls = Call::iter().flat_map(|call| call.forms().iter().map(move |form| (call, *form)));
    let calls = calls.filter(|(_, form)| form.is_direct());
    let of_table = calls.map(|(call, form)| {
        (call.function(form), Role::Transfer(call, form, SendMode::Standard), letters(call, form))
    });
    let forms = [Form::Blocking, Form::Nonblocking, Form::Persistent];
    let sends = iproduct!(SendMode::iter(), forms).map(|(mode, form)| {
        (
            form.function(mode.verb()),
            Role::Transfer(Call::Send, form, mode),
            letters(Call::Send, form),
        )
    });
    let receives = forms.map(|form| {
        let letters = if form.has_request() { "BNTPGcq" } else { "BNTPGca" };
        let role = Role::Transfer(Call::Send, form, SendMode::Standard);
        (form.function("recv"), role, letters.to_owned())
    });
    let others =
        OTHERS.map(|(name, role, letters)| (format!("MPI_{name}"), role, letters.to_owned()));
    let all = of_table.chain(sends).chain(receives).chain(others);
    all.map(|(name, role, letters)| (name["MPI_".len()..].to_owned(), (role, letters))).collect()
});

fn letters(call: Call, form: Form) -> String {
    let of_parameter = |parameter: &Parameter| {
        let (letters, direction) = match *parameter {
            Parameter::Block(side) | Parameter::OwnBlock(side) => ("bnt", side),
            Parameter::Blocks(side) => ("bvdt", side),
            Parameter::Typed(side) => ("bvdw", side),
            Parameter::Element(side) => ("b", side),
            Parameter::OneBuffer => ("bnt", Direction::Send),
            Parameter::Operands => ("bBnto", Direction::Send),
            Parameter::OperandsWithCounts => ("bBvto", Direction::Send),
            Parameter::Packed => ("___", Direction::Send),
            Parameter::Root => ("r", Direction::Send),
            Parameter::Destination => ("pg", Direction::Send),
            Parameter::Source => ("pg", Direction::Recv),
            Parameter::Comm => ("c", Direction::Send),
            Parameter::Status => (if form.has_request() { "" } else { "a" }, Direction::Send),
            Parameter::Representation | Parameter::Compared => ("_", Direction::Send),
            Parameter::TargetBlock => ("pzxy", Direction::Send),
            Parameter::TargetElement => ("ypz", Direction::Send),
            Parameter::Operator => ("o", Direction::Send),
            Parameter::Window => ("h", Direction::Send),
            Parameter::File(FilePointer::Explicit) => ("fO", Direction::Send),
            Parameter::File(FilePointer::Individual) => ("I", Direction::Send),
            Parameter::File(FilePointer::Shared) => ("f", Direction::Send),
        };
        if direction == Direction::Recv { letters.to_uppercase() } else { letters.to_owned() }
    };
    let request = match form {
        Form::Persistent if call.is_collective() => "_q",
        _ if form.has_request() => "q",
        _ => "",
    };
    call.parameters().iter().map(of_parameter).chain([request.to_owned()]).collect()
}

impl Function {
    /// The functions to wrap, out of those that this preprocessed `mpi.h` declares.
    pub fn all_in(header: &str) -> Vec<Self> {
        let pattern = |text| Regex::new(text).expect("the pattern is fixed");
        let (declared, upkeep, local) =
            (pattern(r"\bint\s+P(MPIX?)_([A-Z]\w*)\s*\("), pattern(UPKEEP), pattern(LOCAL));
        let function = |[prefix, name]: [&str; 2]| {
            let plain = name.strip_suffix("_c").unwrap_or(name);
            let (role, letters) = match LOGGED.get(plain) {
                Some((role, letters)) => (*role, Some(letters.clone())),
                // Extensions may take arguments that do not fit a word.
                None if prefix != "MPI" || local.is_match(plain) => return None,
                None if upkeep.is_match(plain) => (Role::Upkeep, None),
                None => (Role::Unknown, None),
            };
            Some(Self { name: format!("{prefix}_{name}"), role, letters })
        };
        let names = declared.captures_iter(header).map(|found| found.extract().1);
        names.unique().filter_map(function).collect()
    }

    pub fn has_large_counts(&self) -> bool {
        self.name.ends_with("_c")
    }

    /// Its line in the recorder's source.
    pub fn wrapper(&self, number: usize) -> String {
        let kind = match self.role {
            Role::Init => 'i',
            Role::Finalize => 'e',
            // A disk can take any time, so a rank that waits for one does not count as stuck.
            _ if self.name.contains("_File_") => 'd',
            Role::Transfer(call, ..) if call.is_neighborhood() => 'n',
            Role::Transfer(call, ..) if call.pattern() == Pattern::Gather => 'g',
            Role::Transfer(call, ..) if call.pattern() == Pattern::Scatter => 's',
            _ => '-',
        };
        let letters = self.letters.as_ref().map_or("NULL".to_owned(), |it| format!("{it:?}"));
        let is_large =
            self.has_large_counts() || matches!(self.role, Role::Transfer(Call::Psend, ..));
        format!("WRAP({number}, {:?}, '{kind}', {letters}, {})\n", self.name, u8::from(is_large))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn functions_get_their_letters_from_the_table_of_calls() {
        let names = "PMPI_Igatherv PMPIX_Bcast_init PMPI_Ssend_init PMPI_Get_accumulate_c \
            PMPI_File_iread_at PMPI_Comm_rank PMPI_Win_unlock PMPI_Comm_spawn PMPIX_Query_cuda";
        let header = String::from_iter(names.split(' ').map(|name| format!("int {name}(void);")));
        let found = Function::all_in(&header);
        let rows = found.iter().map(|it| (it.name.as_str(), it.letters.as_deref()));
        itertools::assert_equal(
            rows,
            [
                ("MPI_Igatherv", Some("bntBVDTrcq")),
                ("MPIX_Bcast_init", Some("bntrc_q")),
                ("MPI_Ssend_init", Some("bntpgcq")),
                ("MPI_Get_accumulate_c", Some("bntBNTpzxyoh")),
                ("MPI_File_iread_at", Some("fOBNTq")),
                ("MPI_Win_unlock", None),
                ("MPI_Comm_spawn", None),
            ],
        );
        assert_eq!([found[5].role, found[6].role], [Role::Upkeep, Role::Unknown]);
    }
}
