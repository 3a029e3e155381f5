//! The description of a planted fault, as `doctor` and `score` show it.

use layerfuzz_core::{CampaignKind, Layer};

#[derive(Clone, Copy, Debug)]
pub struct Fault {
    pub name: &'static str,
    pub campaign: CampaignKind,
    pub layer: Layer,
    pub description: &'static str,
}
