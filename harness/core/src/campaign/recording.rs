//! What was learned from recording one run of a user's program, as `report.json` stores it.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Recording {
    pub command: String,
    pub target: String,
    /// How the program ended, such as `exit status 0`.
    pub ending: String,
    pub seconds: f64,
    /// The calls of all ranks that became a step with their own counts and datatypes.
    pub captured: u64,
    /// Those that became a step with plainer or less data.
    pub simplified: u64,
    /// The commonest comes first.
    pub not_recorded: Vec<NotRecorded>,
    /// One sentence for each rule of the standard that the program breaks.
    pub illegal: Vec<String>,
    /// Paths in the output folder.
    pub cases: Vec<String>,
    /// The ids of the causes and known entries whose triggers its calls match on this target.
    pub can_meet: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NotRecorded {
    pub function: String,
    pub calls: u64,
    pub reason: String,
}

impl Recording {
    pub fn calls(&self) -> u64 {
        let lost = self.not_recorded.iter().map(|it| it.calls);
        lost.chain([self.captured, self.simplified]).fold(0, u64::saturating_add)
    }

    /// One sentence with the counts.
    pub fn share(&self) -> String {
        let (calls, Self { captured, simplified, .. }) = (self.calls(), self);
        // Rounded down, so that only all calls make 100%.
        let percent = |part: u64| (1000.0 * part as f64 / calls.max(1) as f64).floor() / 10.0;
        format!(
            "{captured} of {calls} calls were captured as they were made ({}%), and {simplified} \
             with plainer data ({}%)",
            percent(*captured),
            percent(*simplified)
        )
    }
}
