//! MPI as the worker's runtime.

use std::ffi::c_int;
use std::io;

use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, Source};
use mpi::{Threading, ffi};

use super::{LibraryError, Runtime, mpi_variables};
use crate::protocol::{THREADS_VARIABLE, Variable};
use crate::script::{HandleKind, MAX_ARGUMENTS, StatusField};
use crate::worker::foreign::{self, Function};
use crate::worker::handles::read_handle;

/// The classes of error that say what the library or the machine lacks.
const REFUSALS: [&str; 6] = [
    "MPI_ERR_NO_MEM",
    "MPI_ERR_NO_SPACE",
    "MPI_ERR_QUOTA",
    "MPI_ERR_RMA_SHARED",
    "MPI_ERR_UNSUPPORTED_DATAREP",
    "MPI_ERR_UNSUPPORTED_OPERATION",
];

pub struct Mpi;

impl Runtime for Mpi {
    fn version() -> io::Result<String> {
        mpi::environment::library_version().map_err(io::Error::other)
    }

    fn start() -> (usize, usize) {
        let wants_threads = std::env::var_os(THREADS_VARIABLE).is_some();
        let level = if wants_threads { Threading::Multiple } else { Threading::Single };
        // Dropping it would finalize.
        std::mem::forget(mpi::initialize_with_threading(level).expect("MPI starts only once"));
        let set_handler = Self::function("MPI_Comm_set_errhandler").expect("every MPI has it");
        for comm in ["MPI_COMM_WORLD", "MPI_COMM_SELF"] {
            let mut arguments = [0; MAX_ARGUMENTS];
            for (argument, name) in arguments.iter_mut().zip([comm, "MPI_ERRORS_RETURN"]) {
                *argument = foreign::constant(name).expect("constants.c lists it");
            }
            // SAFETY: the function takes a communicator and an error handler.
            unsafe { foreign::call(set_handler, arguments) };
        }
        let world = SimpleCommunicator::world();
        (world.rank() as usize, world.size() as usize)
    }

    fn make_progress() {
        SimpleCommunicator::world().any_process().immediate_probe();
    }

    fn copy_world() -> Option<(&'static str, isize)> {
        const WORLD: &str = "MPI_COMM_WORLD";
        let (mut copy, mut arguments) = (0_u64, [0; MAX_ARGUMENTS]);
        (arguments[0], arguments[1]) = (foreign::constant(WORLD)?, &raw mut copy as isize);
        // SAFETY: the function takes a communicator and the place for another, which `copy` fits.
        unsafe {
            let code = foreign::call(Self::function("MPI_Comm_dup")?, arguments) as c_int;
            (code == 0).then(|| (WORLD, read_handle(HandleKind::Comm, (&raw const copy).cast())))
        }
    }

    fn is_finalized() -> bool {
        let mut flag = 0;
        // SAFETY: this may be called at any time.
        unsafe { ffi::MPI_Finalized(&mut flag) };
        flag != 0
    }

    /// Before MPI 4, persistent collectives were an extension with the prefix `MPIX_`.
    fn function(name: &str) -> Option<Function> {
        foreign::function(name).or_else(|| foreign::function(&name.replacen("MPI_", "MPIX_", 1)))
    }

    fn has_datatype(name: &str) -> bool {
        let null = foreign::constant("MPI_DATATYPE_NULL");
        let datatype = foreign::constant(name).filter(|it| Some(*it) != null);
        datatype.zip(Self::function("MPI_Type_size")).is_some_and(|(datatype, type_size)| {
            let (mut size, mut arguments): (c_int, _) = (0, [0; MAX_ARGUMENTS]);
            (arguments[0], arguments[1]) = (datatype, &raw mut size as isize);
            // SAFETY: the function takes a datatype and the place for an int.
            unsafe { foreign::call(type_size, arguments) as c_int == 0 && size > 0 }
        })
    }

    fn allows_threads() -> bool {
        mpi::environment::threading_support() == Threading::Multiple
    }

    fn field_offset(field: StatusField) -> usize {
        match field {
            StatusField::Source => std::mem::offset_of!(ffi::MPI_Status, MPI_SOURCE),
            StatusField::Tag => std::mem::offset_of!(ffi::MPI_Status, MPI_TAG),
        }
    }

    fn error(code: c_int) -> Option<LibraryError> {
        if code == 0 {
            return None;
        }
        let (mut class, mut length, mut text) = (0, 0, [0_u8; 8192]);
        // SAFETY: `text` is longer than any library's MPI_MAX_ERROR_STRING.
        unsafe {
            ffi::MPI_Error_class(code, &mut class);
            ffi::MPI_Error_string(code, text.as_mut_ptr().cast(), &mut length);
        }
        let refusals = REFUSALS.map(foreign::constant);
        Some(LibraryError {
            message: foreign::text_until_zero(&text),
            is_refusal: refusals.contains(&Some(class as isize)),
        })
    }

    /// Handles are ints in some libraries, and pointers in others.
    fn handle_bytes(kind: HandleKind) -> usize {
        match kind {
            // Libraries before MPI 4 have no type for a session.
            HandleKind::Comm | HandleKind::ThreadComm | HandleKind::Session => {
                size_of::<ffi::MPI_Comm>()
            }
            HandleKind::Window => size_of::<ffi::MPI_Win>(),
            HandleKind::File => size_of::<ffi::MPI_File>(),
            HandleKind::Info => size_of::<ffi::MPI_Info>(),
            HandleKind::Message => size_of::<ffi::MPI_Message>(),
            HandleKind::Status => size_of::<ffi::MPI_Status>(),
            HandleKind::Address | HandleKind::Offset | HandleKind::Pointer => size_of::<i64>(),
            HandleKind::Group => size_of::<ffi::MPI_Group>(),
            HandleKind::Datatype => size_of::<ffi::MPI_Datatype>(),
            HandleKind::Op => size_of::<ffi::MPI_Op>(),
            HandleKind::Request => size_of::<ffi::MPI_Request>(),
            HandleKind::Int => size_of::<c_int>(),
        }
    }

    fn variables() -> Vec<Variable> {
        mpi_variables::list()
    }
}
