//! The variables in which scripts keep their handles, statuses and numbers.

use std::ffi::c_int;

use super::runtime::{Linked, Runtime};
use crate::script::{Handle, HandleKind, MAX_HANDLES, StatusField};

/// An array for each kind of handle. They never move, since the library may keep an address.
pub struct Handles([*mut u8; HandleKind::ALL.len()]);

/// A place in one of the arrays.
#[derive(Clone, Copy)]
pub struct Variable {
    kind: HandleKind,
    address: *mut u8,
}

impl Handles {
    pub fn new() -> Self {
        let array = |kind| {
            let words = (MAX_HANDLES * Linked::handle_bytes(kind)).div_ceil(8);
            Vec::leak(vec![0_u64; words]).as_mut_ptr().cast()
        };
        Self(HandleKind::ALL.map(array))
    }

    /// `None` past the end of the array.
    pub fn get(&self, Handle(kind, index): Handle) -> Option<Variable> {
        let address =
            self.0[kind as usize].wrapping_add(index as usize * Linked::handle_bytes(kind));
        ((index as usize) < MAX_HANDLES).then_some(Variable { kind, address })
    }
}

impl Variable {
    pub fn address(self) -> isize {
        self.address as isize
    }

    pub fn value(self) -> isize {
        // SAFETY: `Handles::get` gives only addresses inside the array of this kind.
        unsafe { read_handle(self.kind, self.address) }
    }

    /// `self` must be a status.
    pub fn field(self, field: StatusField) -> c_int {
        assert_eq!(self.kind, HandleKind::Status);
        // SAFETY: as in `value`, and a status has an int at this offset.
        unsafe { self.address.add(Linked::field_offset(field)).cast::<c_int>().read() }
    }

    pub fn copy_from(self, other: Self) {
        let bytes = Linked::handle_bytes(self.kind).min(Linked::handle_bytes(other.kind));
        // SAFETY: as in `value`, for both.
        unsafe { self.address.copy_from(other.address, bytes) };
    }

    pub fn clear(self) {
        // SAFETY: as in `value`.
        unsafe { self.address.write_bytes(0, Linked::handle_bytes(self.kind)) };
    }

    /// `self` must be a pointer.
    pub fn set_pointer(self, address: isize) {
        assert_eq!(self.kind, HandleKind::Pointer);
        // SAFETY: as in `value`.
        unsafe { self.address.cast::<isize>().write(address) };
    }

    pub fn set_int(self, value: c_int) {
        // SAFETY: as in `value`. Every handle is at least as wide and as aligned as an int.
        unsafe { self.address.cast::<c_int>().write(value) };
    }
}

/// # Safety
///
/// `address` must point to a handle of this kind.
pub unsafe fn read_handle(kind: HandleKind, address: *const u8) -> isize {
    // SAFETY: the caller's promise.
    unsafe {
        match Linked::handle_bytes(kind) {
            4 => address.cast::<i32>().read() as isize,
            _ => address.cast::<isize>().read(),
        }
    }
}
