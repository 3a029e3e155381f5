//! The user operators. MPI gives a callback only the datatype, so layouts are looked up by that.

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::sync::{Arc, Mutex};

use super::handles::read_handle;
use crate::script::{HandleKind, Layout, combine};

static LAYOUTS: Mutex<BTreeMap<isize, Arc<Layout>>> = Mutex::new(BTreeMap::new());

type Callback = unsafe extern "C" fn(*const u8, *mut u8, *const c_int, *const u8);

/// The address of a callback for `MPI_Op_create`, which from now on knows `datatype`.
pub fn callback(commutative: bool, datatype: isize, layout: &Arc<Layout>) -> isize {
    LAYOUTS.lock().expect("panics abort").insert(datatype, Arc::clone(layout));
    let callback: Callback = if commutative { apply::<true> } else { apply::<false> };
    callback as usize as isize
}

pub fn forget_datatypes() {
    LAYOUTS.lock().expect("panics abort").clear();
}

unsafe extern "C" fn apply<const COMMUTATIVE: bool>(
    left: *const u8,
    right: *mut u8,
    count: *const c_int,
    datatype: *const u8,
) {
    // SAFETY: MPI passes the addresses of a count and of a datatype.
    let (count, datatype) = unsafe { (count.read(), read_handle(HandleKind::Datatype, datatype)) };
    let layout = LAYOUTS.lock().expect("panics abort").get(&datatype).cloned();
    let layout = layout.expect("MPI called a user operator with a datatype that it was not given");
    for segment in layout.spread(&layout.segments, count.max(0) as u64) {
        for at in (segment.offset..segment.offset + segment.length as i64).map(|at| at as isize) {
            let (left, right) = (left.wrapping_offset(at), right.wrapping_offset(at));
            // SAFETY: MPI promises `count` elements in each buffer. If it is wrong, the crash is
            // what we are looking for.
            unsafe { right.write(combine(COMMUTATIVE, left.read(), right.read())) };
        }
    }
}
