//! Merging: the output folders of independent shards, joined with no duplicates.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result};
use layerfuzz_core::{Recording, text};

use super::folder::Store;
use crate::files::{Durability, write_file};
use crate::report::comparison::Comparison;
use crate::report::finding::Finding;
use crate::report::index::{Index, Key, entries};
use crate::report::schema::{Report, SetAside};

/// One case can fail in hundreds of builds, and links between all of them would help nobody.
const MAX_LOOKALIKES: usize = 20;

/// Combines two counts: their sum, or their maximum if the folder was merged before.
type Add = fn(u64, u64) -> u64;

impl Store {
    /// Adds the `report` that was read from `folder`. Merging a folder again adds only what is new.
    pub fn merge(&mut self, folder: &Path, mut report: Report) -> Result<()> {
        self.merge_comparison(folder, &mut report)?;
        self.merge_recordings(folder, std::mem::take(&mut report.recordings))?;
        let ids = BTreeSet::from_iter(report.invocations.iter().map(|theirs| theirs.id.clone()));
        let merged_before = self.report.invocations.iter().any(|ours| ids.contains(&ours.id));
        let add = if merged_before { u64::max } else { u64::saturating_add };

        self.report.invocations.retain(|ours| !ids.contains(&ours.id));
        self.report.invocations.extend(report.invocations);
        self.report.invocations.sort_by(|a, b| a.started.cmp(&b.started));
        self.report.runs.retain(|ours| !ids.contains(&ours.invocation));
        self.report.runs.extend(report.runs);
        self.report.add_coverage(report.coverage, add);

        self.merge_findings(folder, report.findings, add)?;
        let mut ours =
            HashSet::<_>::from_iter(self.report.known.iter().map(|it| it.entry.id.clone()));
        self.report
            .known
            .extend(report.known.into_iter().filter(|it| ours.insert(it.entry.id.clone())));
        self.report.refresh();
        self.merge_corpus(folder)?;
        self.merge_set_aside(folder, report.unreproduced, |report| &mut report.unreproduced)?;
        self.merge_set_aside(folder, report.untriaged, |report| &mut report.untriaged)?;
        // One flush for all the files, before the report that names them is saved.
        let flushed = File::open(&self.folder).and_then(|ours| Ok(rustix::fs::syncfs(ours)?));
        flushed.with_context(|| format!("cannot write to {}", self.folder.display()))
    }

    /// Shards of one comparison stay a comparison. Anything else becomes a plain report.
    fn merge_comparison(&mut self, folder: &Path, report: &mut Report) -> Result<()> {
        if self.report.invocations.is_empty() {
            let emptied = |it: &Comparison| Comparison { on_both: Vec::new(), ..it.clone() };
            self.report.comparison = report.comparison.as_ref().map(emptied);
        }
        let versions =
            |it: &Report| it.comparison.as_ref().map(|it| (it.old.clone(), it.new.clone()));
        if versions(&self.report) != versions(report) {
            self.report.end_comparison();
            report.end_comparison();
        }
        for theirs in report.comparison.iter().flat_map(|it| &it.on_both) {
            let mut ours = self.report.comparison.iter().flat_map(|it| &it.on_both);
            let is_new = !ours.any(|it| (&it.place, it.symptom) == (&theirs.place, theirs.symptom));
            if is_new && self.copy_case(folder, &theirs.case)? {
                self.report.comparison.iter_mut().for_each(|it| it.on_both.push(theirs.clone()));
            }
        }
        Ok(())
    }

    fn merge_recordings(&mut self, folder: &Path, recordings: Vec<Recording>) -> Result<()> {
        for recording in recordings {
            recording.cases.iter().try_for_each(|case| self.copy_case(folder, case).map(drop))?;
            self.report.add_recording(recording);
        }
        Ok(())
    }

    /// Says whether the file was there.
    fn copy_case(&mut self, folder: &Path, case: &str) -> Result<bool> {
        let path = folder.join(case);
        match path.exists() {
            true => write_file(&self.folder.join(case), &text::read(&path)?, Durability::Process)?,
            false => self.note_missing(&path),
        }
        Ok(path.exists())
    }

    fn merge_findings(&mut self, folder: &Path, findings: Vec<Finding>, add: Add) -> Result<()> {
        let mut catalog = Catalog::default();
        self.report.findings.iter().enumerate().for_each(|(at, ours)| catalog.add(ours, at));
        let (mut positions, mut links) = (HashMap::new(), Vec::new());
        for mut finding in findings {
            let (their_id, related) = (finding.id.clone(), std::mem::take(&mut finding.related));
            let at = self.merge_finding(folder, finding, &catalog, add)?;
            catalog.add(&self.report.findings[at], at);
            positions.insert(their_id, at);
            links.push((at, related));
        }
        for (at, related) in links {
            let lookalikes = catalog.lookalikes(&self.report.findings, at);
            for other in
                related.iter().filter_map(|id| positions.get(id).copied()).chain(lookalikes)
            {
                self.report.relate_positions(at, other);
            }
        }
        Ok(())
    }

    /// Returns the finding's position in this report.
    fn merge_finding(
        &mut self,
        folder: &Path,
        mut finding: Finding,
        catalog: &Catalog,
        add: Add,
    ) -> Result<usize> {
        let same = catalog.same_fault(&self.report.findings, &finding);
        let id = match same.map(|at| (at, &mut self.report.findings[at])) {
            Some((at, ours)) => {
                ours.repeats = add(ours.repeats, finding.repeats);
                if finding.is_gone() || !finding.improves_on(ours) {
                    ours.absorb(&finding);
                    return Ok(at);
                }
                finding.inherit_from(ours);
                ours.id.clone()
            }
            None if catalog.ids.contains(&finding.id) => {
                finding.new_id(|id| catalog.ids.contains(id))
            }
            None => finding.id.clone(),
        };
        self.fetch_stand_alone(folder, &mut finding)?;
        finding.rename(id);
        self.write_files(&finding, Durability::Process)?;
        let findings = &mut self.report.findings;
        let at = same.unwrap_or(findings.len());
        findings.splice(at..(at + 1).min(findings.len()), [finding]);
        Ok(at)
    }

    /// Reads the stand-alone program from its file, which the user may have edited or deleted.
    fn fetch_stand_alone(&mut self, folder: &Path, finding: &mut Finding) -> Result<()> {
        let Some(path) = finding.stand_alone.file.as_ref().map(|file| folder.join(file)) else {
            return Ok(());
        };
        if path.exists() {
            finding.stand_alone.source = Some(text::read(&path)?);
        } else if finding.stand_alone.source.is_none() {
            self.note_missing(&path);
            (finding.reproducer, finding.stand_alone.file) = (None, None);
            finding.stand_alone.error = Some("its file was deleted".to_owned());
        }
        Ok(())
    }

    fn merge_set_aside(
        &mut self,
        folder: &Path,
        theirs: Vec<SetAside>,
        list: fn(&mut Report) -> &mut Vec<SetAside>,
    ) -> Result<()> {
        let mut ours =
            HashSet::<_>::from_iter(list(&mut self.report).iter().map(|it| it.case.clone()));
        for entry in theirs.into_iter().filter(|entry| ours.insert(entry.case.clone())) {
            if self.copy_case(folder, &entry.case)? {
                list(&mut self.report).push(entry);
            }
        }
        Ok(())
    }

    fn note_missing(&mut self, path: &Path) {
        self.report
            .notices
            .insert(format!("{} is missing, and cannot be restored", path.display()));
    }
}

/// An index of the destination's findings, by their positions in its report.
#[derive(Default)]
struct Catalog {
    index: Index,
    ids: HashSet<String>,
}

impl Catalog {
    fn add(&mut self, finding: &Finding, at: usize) {
        self.ids.insert(finding.id.clone());
        code_keys(finding).for_each(|key| self.index.add(key, at));
        finding.signatures.iter().for_each(|signature| self.index.add_signature(signature, at));
    }

    /// Findings of one fault share both their code and a signature, so only the shorter of the two
    /// candidate lists is searched.
    fn same_fault(&self, ours: &[Finding], finding: &Finding) -> Option<usize> {
        let by_code = Vec::from_iter(code_keys(finding).map(|key| self.index.get(key)));
        let by_signature = finding.signatures.iter().map(|signature| {
            Some(
                [self.index.covering(signature), self.index.covered_by(&signature.trigger)?]
                    .concat(),
            )
        });
        let by_signature = by_signature.collect::<Option<Vec<_>>>().map(|lists| lists.concat());
        let length = |lists: &Vec<&[usize]>| lists.iter().map(|list| list.len()).sum::<usize>();
        let shorter = by_signature.into_iter().chain([by_code]).min_by_key(length)?;
        entries(shorter).into_iter().find(|&at| ours[at].is_same_fault(finding))
    }

    fn lookalikes(&self, ours: &[Finding], at: usize) -> Vec<usize> {
        let lists = ours[at].signatures.iter().flat_map(|signature| self.index.covering(signature));
        let alike = lists.flatten().copied().filter(|&other| ours[at].looks_like(&ours[other]));
        alike.take(MAX_LOOKALIKES).collect()
    }
}

fn code_keys(finding: &Finding) -> impl Iterator<Item = Key<'_>> {
    finding.attributed_on.iter().chain([&finding.implementation]).map(|name| Key::Code(name))
}
