//! Faults in MPI stacks: C libraries that are built with a stack's wrapper and preloaded.

use layerfuzz_core::{CampaignKind, Layer};

use crate::fault::Fault;

#[derive(Clone, Copy, Debug)]
pub struct MpiFault {
    pub fault: Fault,
    /// Whether it is preloaded into every stack. Otherwise only the first stack gets it, and the
    /// others stay correct for comparison.
    pub every_stack: bool,
    /// Built with `mpicc -O1 -shared -fPIC`, beside [`HEADER`] as `fault.h`.
    pub source: &'static str,
}

impl MpiFault {
    /// Such a fault can be told from a library's own only by a second library on UCX.
    pub fn is_in_ucx(&self) -> bool {
        self.fault.name.starts_with("ucx-")
    }

    /// `library` is `MPI`, or one of its siblings. `None` if the fault cannot be planted in it.
    pub fn source_for(&self, library: &str) -> Option<&'static str> {
        let is_meant = |row: &&(&str, &str, &str)| (row.0, row.1) == (self.fault.name, library);
        if library == "MPI" {
            Some(self.source)
        } else {
            IN_SIBLINGS.iter().find(is_meant).map(|row| row.2)
        }
    }
}

/// A fault's name, a sibling of MPI, and the source of the same fault in it.
const IN_SIBLINGS: [(&str, &str, &str); 5] = [
    ("partial-barrier-hang", "PVM", include_str!("../c/pvm/partial-barrier-hang.c")),
    ("stale-buffer", "PVM", include_str!("../c/pvm/stale-buffer.c")),
    ("partial-barrier-hang", "OpenSHMEM", include_str!("../c/shmem/partial-barrier-hang.c")),
    ("stale-buffer", "OpenSHMEM", include_str!("../c/shmem/stale-buffer.c")),
    ("ucx-put-tail", "OpenSHMEM", include_str!("../c/ucx-put-tail.c")),
];

/// The C header that every fault includes.
pub const HEADER: &str = include_str!("../c/fault.h");

/// The source of a fault is `c/NAME.c`. Transport faults go into every stack, since the stacks
/// share the kernel's transport. So do faults in partitions, which the first stack may lack.
macro_rules! faults {
    ($($name:literal in $layer:ident: $description:literal,)*) => {
        &[$(MpiFault {
            fault: Fault {
                name: $name,
                campaign: CampaignKind::Mpi,
                layer: Layer::$layer,
                description: $description,
            },
            every_stack: matches!(Layer::$layer, Layer::Transport | Layer::Partitioned),
            source: include_str!(concat!("../c/", $name, ".c")),
        }),*]
    };
}

pub const FAULTS: &[MpiFault] = faults! {
    "blacs-sum-padding" in UpperLibrary:
        "BLACS's sum ignores a padded leading dimension",
    "blacs-unit-diagonal" in UpperLibrary:
        "BLACS's trapezoidal send overwrites a unit diagonal",
    "partial-barrier-hang" in Collective:
        "a barrier on a proper subset waits for everyone",
    "barrier-no-release" in Collective:
        "ranks leave a barrier early where its size is no power of two",
    "gather-overrun" in Collective:
        "a gather clears up to 7 bytes past a buffer that is not whole words",
    "gather-in-place-crash" in Collective:
        "a gather in place crashes on blocks of 1 KiB or more",
    "scan-leak" in Collective:
        "every scan after a process's 300th fails",
    "flaky-alltoall" in Collective:
        "one all-to-all in four misses its last byte on rank 0",
    "split-ignores-key" in Communicator:
        "a split of three or more ranks keeps their old order",
    "split-not-reentrant" in Communicator:
        "a split crashes when two threads make one at once",
    "put-odd-displacement" in OneSided:
        "a put rounds an odd displacement down",
    "fetch-not-atomic" in OneSided:
        "two origins of MPI_Fetch_and_op can fetch the same value",
    "view-aligned-down" in FileIo:
        "a view's displacement is rounded down to a multiple of 4",
    "write-all-keeps-pointer" in FileIo:
        "MPI_File_write_all does not move the file pointer",
    "ready-list-short" in Partitioned:
        "MPI_Pready_list leaves out the last of three or more partitions",
    "narrow-xor" in ReductionOp:
        "MPI_BXOR clears the upper half of 64-bit integers",
    "bitwise-logical-and" in ReductionOp:
        "MPI_LAND works bit by bit on integers of up to 16 bits",
    "vector-lost-gap" in Datatype:
        "a vector of three or more blocks loses its first gap",
    "indexed-sorted-blocks" in Datatype:
        "an indexed type sorts its blocks by displacement",
    "send-odd-element" in PointToPoint:
        "a send of 4 KiB or more loses the last element of an odd count",
    "empty-ssend-lost" in PointToPoint:
        "an empty synchronous send never arrives",
    "wildcard-first-byte" in PointToPoint:
        "a receive of over 1 KiB from any source spoils its first byte",
    "probe-loses-source" in PointToPoint:
        "a probe for any source always names rank 0",
    "stale-buffer" in Transport:
        "a large transfer from a reused address delivers some old bytes",
    "single-copy-tail" in Transport:
        "a large transfer loses the bytes after its last whole word",
    "ucx-put-tail" in Transport:
        "a large put of UCX loses its last byte",
};

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    fn every_fault_compiles_without_warnings_on_each_library() {
        let of_mpi = Vec::from_iter(FAULTS.iter().map(|it| format!("{}.c", it.fault.name)));
        let of_sibling = |folder| {
            Vec::from(["partial-barrier-hang", "stale-buffer"].map(|it| format!("{folder}/{it}.c")))
        };
        let table = [
            ("mpicc.openmpi", of_mpi.clone()),
            ("mpicc.mpich", of_mpi),
            ("oshcc", of_sibling("shmem")),
            ("cc", of_sibling("pvm")),
        ];
        for (wrapper, files) in table {
            let output = Command::new(wrapper)
                .current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/c"))
                .args(["-fsyntax-only", "-Wall", "-Wextra", "-Werror", "-I."])
                .args(files)
                .output()
                .unwrap_or_else(|error| panic!("cannot run {wrapper}: {error}"));
            let diagnostics = String::from_utf8_lossy(&output.stderr);
            assert!(output.status.success(), "{wrapper}: {diagnostics}");
        }
    }
}
