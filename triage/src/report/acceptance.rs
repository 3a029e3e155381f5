//! A user's reasons for accepting a finding.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Acceptance {
    pub note: Option<String>,
    /// A URL.
    pub ticket: Option<String>,
}

impl Acceptance {
    /// The report page links to the ticket, so a URL such as `javascript:` must be refused.
    pub(crate) fn check(&self) -> Result<()> {
        let Some(ticket) = &self.ticket else { return Ok(()) };
        ensure!(
            ticket.starts_with("https://") || ticket.starts_with("http://"),
            "the ticket `{ticket}` is not an http or https URL; other text can go in the note"
        );
        Ok(())
    }
}
