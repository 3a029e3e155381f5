//! The library's control variables, read through the MPI tool interface.

use std::ffi::c_int;
use std::mem::zeroed;

use mpi::ffi;
use mpi::raw::AsRaw;
use mpi::traits::Equivalence;

use crate::protocol::Variable;
use crate::worker::foreign::text_until_zero;

/// Others are of no use to the driver, and reading some of them crashes some libraries.
const PREFIXES: [&str; 9] =
    ["coll_", "btl_", "pml_", "smsc_", "osc_", "io_", "fcoll_", "sharedfp_", "MPIR_CVAR_"];

pub fn list() -> Vec<Variable> {
    let (mut provided, mut count) = (0, 0);
    // SAFETY: both pointers can be written. Level 0 is MPI_THREAD_SINGLE.
    unsafe {
        ffi::MPI_T_init_thread(0, &mut provided);
        ffi::MPI_T_cvar_get_num(&mut count);
    }
    (0..count).filter_map(read).collect()
}

fn read(index: c_int) -> Option<Variable> {
    let (mut name, mut description) = ([0_u8; 256], vec![0_u8; 8192]);
    let (mut verbosity, mut binding, mut scope) = (0, 0, 0);
    // SAFETY: each text goes with its length, and handles may be zero until they are written.
    let (status, datatype, choices) = unsafe {
        let (mut datatype, mut choices) = (zeroed(), zeroed());
        let status = ffi::MPI_T_cvar_get_info(
            index,
            name.as_mut_ptr().cast(),
            &mut (name.len() as c_int),
            &mut verbosity,
            &mut datatype,
            &mut choices,
            description.as_mut_ptr().cast(),
            &mut (description.len() as c_int),
            &mut binding,
            &mut scope,
        );
        (status, datatype, choices)
    };
    let name = text_until_zero(&name);
    (status == 0 && PREFIXES.iter().any(|prefix| name.starts_with(prefix))).then(|| Variable {
        name,
        description: text_until_zero(&description),
        value: integer_value(index, datatype),
        choices: choice_names(choices),
    })
}

fn integer_value(index: c_int, datatype: ffi::MPI_Datatype) -> Option<i64> {
    let (mut count, mut size, mut words) = (0, 0, [0_i64; 2]);
    // SAFETY: the value is read only if it is one number, which `words` can hold.
    unsafe {
        ffi::MPI_Type_size(datatype, &mut size);
        let mut handle = zeroed();
        let is_number = size >= 4 && datatype != f64::equivalent_datatype().as_raw();
        if !is_number
            || ffi::MPI_T_cvar_handle_alloc(index, std::ptr::null_mut(), &mut handle, &mut count)
                != 0
            || count != 1
        {
            return None;
        }
        ffi::MPI_T_cvar_read(handle, words.as_mut_ptr().cast());
    }
    Some(if size == 4 { i64::from(words[0] as i32) } else { words[0] })
}

fn choice_names(choices: ffi::MPI_T_enum) -> Vec<(i32, String)> {
    if choices.is_null() {
        return Vec::new();
    }
    let (mut count, mut text) = (0, [0_u8; 256]);
    // SAFETY: `choices` came from the library, and `text` goes with its length.
    unsafe {
        ffi::MPI_T_enum_get_info(choices, &mut count, text.as_mut_ptr().cast(), &mut 256);
        let name = |index| {
            let mut value = 0;
            ffi::MPI_T_enum_get_item(
                choices,
                index,
                &mut value,
                text.as_mut_ptr().cast(),
                &mut 256,
            );
            (value, text_until_zero(&text))
        };
        (0..count).map(name).collect()
    }
}
