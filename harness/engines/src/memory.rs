//! The limit on a module's linear memory, which every engine enforces.

/// The most linear memory that a module may have.
const MAX_MEMORY: usize = 512 << 20;

/// Limits a module to [`MAX_MEMORY`]. If a growth within that limit fails, the machine is out of
/// memory and the module is not at fault.
#[derive(Default)]
pub(crate) struct MemoryLimit {
    last_growth_was_allowed: bool,
    pub machine_ran_out: bool,
}

impl MemoryLimit {
    pub fn allows(&mut self, bytes: usize, declared_maximum: Option<usize>) -> bool {
        self.last_growth_was_allowed =
            bytes <= declared_maximum.unwrap_or(MAX_MEMORY).min(MAX_MEMORY);
        self.last_growth_was_allowed
    }

    pub fn note_failure(&mut self) {
        self.machine_ran_out |= self.last_growth_was_allowed;
    }
}
