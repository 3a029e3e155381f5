//! Traces an ordinary build of a library, with a breakpoint at the start of each basic block.
//!
//! A breakpoint is removed when it is hit, so a loop costs one signal. Only x86-64 is supported.

use std::ffi::{CString, c_void};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use crate::board::RankStatus;
use crate::protocol::{Breakpoints, FOLDER_VARIABLE};
use crate::trace::{Entry, TraceFile};

const INT3: u8 = 0xcc;

struct Tracer {
    libraries: Vec<Library>,
    file: TraceFile,
    status: &'static RankStatus,
}

struct Library {
    base: usize,
    /// Sorted.
    offsets: Vec<u32>,
    /// The byte that each breakpoint has replaced.
    originals: Vec<u8>,
    /// The number of its first block among those of all libraries.
    first_block: u32,
}

static TRACER: OnceLock<Tracer> = OnceLock::new();

pub fn start(all: Vec<Breakpoints>, rank: usize, status: &'static RankStatus) -> io::Result<()> {
    let folder = std::env::var_os(FOLDER_VARIABLE).ok_or(io::ErrorKind::Unsupported)?;
    let file = TraceFile::open(&PathBuf::from(folder), rank)?;
    let (mut libraries, mut first_block) = (Vec::new(), 0);
    for Breakpoints { library, offsets } in all {
        let offsets = offsets.as_chunks().0.iter().map(|bytes| u32::from_le_bytes(*bytes));
        let offsets = Vec::from_iter(offsets);
        let count = offsets.len() as u32;
        // Ranks load their components as they need them, so this one may lack a library.
        if let Some(base) = load_address(&library).filter(|_| count > 0) {
            libraries.push(Library::make_writable(base, offsets, first_block)?);
        }
        first_block += count;
    }
    for library in &TRACER.get_or_init(|| Tracer { libraries, file, status }).libraries {
        (0..library.offsets.len()).for_each(|index| library.write(index, INT3));
    }
    Ok(())
}

/// Puts back the breakpoints that were hit, and empties the trace.
pub fn restart() {
    let Some(tracer) = TRACER.get() else { return };
    for Entry { block, .. } in tracer.file.entries() {
        if let Some(library) = tracer.libraries.iter().rfind(|it| it.first_block <= block) {
            library.write((block - library.first_block) as usize, INT3);
        }
    }
    tracer.file.clear();
}

/// For the handler of SIGTRAP, which has stopped the thread before `address`. If the cause is one
/// of our breakpoints, this records and removes it, and gives the address to go on from.
pub fn hit(address: usize) -> Option<usize> {
    let (tracer, start) = (TRACER.get()?, address - 1);
    let (library, index) = tracer.libraries.iter().find_map(|library| {
        let offset = u32::try_from(start.checked_sub(library.base)?).ok()?;
        Some((library, library.offsets.binary_search(&offset).ok()?))
    })?;
    let original = Some(library.originals[index]).filter(|byte| *byte != INT3)?;
    library.write(index, original);
    let call = tracer.status.call.get() as u32;
    tracer.file.push(Entry { block: library.first_block + index as u32, call });
    Some(start)
}

impl Library {
    fn make_writable(base: usize, offsets: Vec<u32>, first_block: u32) -> io::Result<Self> {
        const PAGE: usize = 4096;
        let start = (base + offsets[0] as usize) / PAGE * PAGE;
        let length = base + offsets[offsets.len() - 1] as usize + 1 - start;
        let protection = libc::PROT_READ | libc::PROT_WRITE | libc::PROT_EXEC;
        // SAFETY: this only adds a permission.
        if unsafe { libc::mprotect(start as *mut c_void, length, protection) } != 0 {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: `mprotect` has found the range to be mapped.
        let read = |offset: &u32| unsafe { ((base + *offset as usize) as *const u8).read() };
        Ok(Self { base, originals: offsets.iter().map(read).collect(), offsets, first_block })
    }

    fn write(&self, index: usize, byte: u8) {
        let Some(offset) = self.offsets.get(index) else { return };
        // SAFETY: the address is writable and starts an instruction. On x86-64 its first byte may
        // be swapped with INT3 while other threads run.
        unsafe { ((self.base + *offset as usize) as *mut u8).write_volatile(byte) };
    }
}

/// `None` if the library is not loaded. Otherwise it stays loaded from now on.
fn load_address(library: &Path) -> Option<usize> {
    let path = CString::new(library.as_os_str().as_bytes()).ok()?;
    let mut link_map: *const usize = std::ptr::null();
    // SAFETY: the path ends in a zero, and a link map starts with the load address.
    unsafe {
        let handle = libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD).as_mut()?;
        libc::dlinfo(handle, libc::RTLD_DI_LINKMAP, (&raw mut link_map).cast());
        link_map.as_ref().copied()
    }
}
