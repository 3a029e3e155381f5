//! Windows and files. A plan numbers them with its communicators, since each has a group too.

use super::CommId;
use crate::calls::{Hint, WindowKind};

#[derive(Clone, Debug, PartialEq)]
pub struct Window {
    pub kind: WindowKind,
    /// On each rank.
    pub bytes: u64,
    /// The displacement units, which ranks take in turn.
    pub units: Vec<u64>,
    /// How many bytes the base lies past an aligned address.
    pub skew: u8,
    /// A rank whose window has no bytes.
    pub empty: Option<usize>,
    pub hints: Vec<Hint>,
}

impl Default for Window {
    fn default() -> Self {
        let (kind, hints) = Default::default();
        Self { kind, bytes: 256, units: vec![1], skew: 0, empty: None, hints }
    }
}

impl Window {
    pub fn unit_of(&self, member: usize) -> u64 {
        self.units[member % self.units.len()]
    }

    pub fn bytes_of(&self, member: usize) -> u64 {
        if self.empty == Some(member) { 0 } else { self.bytes }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct File {
    pub hints: Vec<Hint>,
    /// In atomic mode.
    pub is_atomic: bool,
}

impl CommId {
    /// A window or a file has a lower number than this.
    pub const RESOURCES_END: u8 = 128;

    /// The buffer that holds a window's memory, or a file's image.
    pub fn slot(self) -> u8 {
        Self::RESOURCES_END + self.0
    }
}
