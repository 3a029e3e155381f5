//! Merging: the output folders of independent shards, joined with no duplicates.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::Result;
use layerfuzz_core::text;

use crate::report::SetAside;
use crate::store::write_atomically;
use crate::{Finding, Report, Store};

impl Store {
    /// Adds the `report` that was read from `folder`. Merging a folder again adds only what is new.
    pub fn merge(&mut self, folder: &Path, report: Report) -> Result<()> {
        let ids = BTreeSet::from_iter(report.invocations.iter().map(|theirs| theirs.id.clone()));
        let merged_before = self.report.invocations.iter().any(|ours| ids.contains(&ours.id));
        let add = if merged_before { u64::max } else { u64::saturating_add };

        self.report.invocations.retain(|ours| !ids.contains(&ours.id));
        self.report.invocations.extend(report.invocations);
        self.report.invocations.sort_by(|a, b| a.started.cmp(&b.started));
        self.report.runs.retain(|ours| !ids.contains(&ours.invocation));
        self.report.runs.extend(report.runs);
        self.report.add_coverage(report.coverage, add);

        let mut our_ids = BTreeMap::new();
        for finding in &report.findings {
            our_ids.insert(&finding.id, self.merge_finding(folder, finding.clone(), add)?);
        }
        for finding in &report.findings {
            for related in finding.related.iter().filter_map(|id| our_ids.get(id)) {
                self.report.relate(&our_ids[&finding.id], related);
            }
            self.report.relate_to_lookalikes(&our_ids[&finding.id]);
        }
        for known in report.known {
            if self.report.known.iter().all(|ours| ours.entry.id != known.entry.id) {
                self.report.known.push(known);
            }
        }
        self.report.mark_accepted();
        self.merge_corpus(folder)?;

        let copy = |theirs: Vec<SetAside>, ours: &mut Vec<SetAside>| -> Result<()> {
            for entry in theirs {
                if ours.iter().all(|old| old.case != entry.case) {
                    let case = text::read(&folder.join(&entry.case))?;
                    write_atomically(&self.folder.join(&entry.case), &case)?;
                    ours.push(entry);
                }
            }
            Ok(())
        };
        copy(report.unreproduced, &mut self.report.unreproduced)?;
        copy(report.untriaged, &mut self.report.untriaged)
    }

    /// Gives the id that the finding has here.
    fn merge_finding(
        &mut self,
        folder: &Path,
        mut finding: Finding,
        add: fn(u64, u64) -> u64,
    ) -> Result<String> {
        let source = finding.stand_alone.file.as_ref().map(|path| text::read(&folder.join(path)));
        let source = source.transpose()?;
        finding.related.clear();
        let is_taken = self.report.finding(&finding.id).is_some();
        let ours = self.report.findings.iter_mut().find(|ours| ours.is_same_fault(&finding));
        let id = match ours {
            Some(ours) => {
                ours.repeats = add(ours.repeats, finding.repeats);
                if finding.is_gone() || !finding.improves_on(ours) {
                    ours.absorb(&finding);
                    return Ok(ours.id.clone());
                }
                ours.id.clone()
            }
            None if is_taken => self.report.new_id(&finding),
            None => finding.id.clone(),
        };
        finding.rename(id.clone());
        self.put(finding, source.as_deref())?;
        Ok(id)
    }
}
