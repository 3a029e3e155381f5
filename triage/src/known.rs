//! Known findings: those that a user has accepted, kept in a file beside their own code.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use layerfuzz_core::{CampaignKind, Layer, text};
use serde::{Deserialize, Serialize};
use toml::de::{DeTable, DeValue};

use crate::finding::Signature;
use crate::group::without_version;
use crate::index::{Index, Key, entries};
use crate::store::write_atomically;
use crate::{Finding, Report};

const FORMAT: u32 = 1;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Acceptance {
    pub note: Option<String>,
    /// A URL.
    pub ticket: Option<String>,
}

/// An entry with only an id accepts that finding. The rest recognises it under any id.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub id: String,
    #[serde(default)]
    pub title: String,
    #[serde(flatten)]
    pub acceptance: Acceptance,
    pub campaign: Option<CampaignKind>,
    pub layer: Option<Layer>,
    #[serde(default)]
    pub implementation: String,
    #[serde(default)]
    pub targets: Vec<String>,
    /// How many runs must pass before it no longer reproduces.
    pub tries: Option<usize>,
    pub case_text: Option<String>,
    #[serde(default)]
    pub signatures: Vec<Signature>,
}

/// An entry, and what the latest run saw of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Known {
    #[serde(flatten)]
    pub entry: Entry,
    pub reproduces_on: Vec<String>,
    pub no_longer_reproduces_on: Vec<String>,
    /// The targets on which there was no time to run its case.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unchecked_on: Vec<String>,
    pub repeats: u64,
}

#[derive(Clone, Debug, Default)]
pub struct KnownFile {
    entries: Vec<Entry>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Stored {
    format: Option<u32>,
    #[serde(default)]
    finding: Vec<Entry>,
}

impl KnownFile {
    /// Reads a TOML file. A `report.json` or its folder stands for all the findings in it.
    pub fn read(path: &Path) -> Result<Self> {
        if is_report(path) {
            let entry = |finding| Entry::new(finding, Acceptance::default());
            return Ok(Self { entries: Report::read(path)?.findings.iter().map(entry).collect() });
        }
        Self::parse(&text::read(path)?)
            .with_context(|| format!("{} is not a file of known findings", path.display()))
    }

    fn parse(text: &str) -> Result<Self> {
        let format =
            toml::from_str::<toml::Table>(text)?.get("format").and_then(|v| v.as_integer());
        ensure!(
            format.is_none_or(|format| format == i64::from(FORMAT)),
            "this layerfuzz reads only format {FORMAT}"
        );
        let entries = toml::from_str::<Stored>(text)?.finding;
        for entry in &entries {
            entry.acceptance.check().with_context(|| format!("finding {}", entry.id))?;
        }
        Ok(Self { entries })
    }

    /// Appends the findings that the file lacks, so that its comments stay. Says how many it added.
    pub fn add(path: &Path, findings: &[&Finding], acceptance: &Acceptance) -> Result<usize> {
        ensure!(!is_report(path), "{} must be a TOML file to be added to", path.display());
        acceptance.check()?;
        let (known, text) = match path.exists() {
            true => (Self::read(path)?, text::read(path)?),
            false => (Self::default(), format!("format = {FORMAT}\n")),
        };
        let old = HashSet::<_>::from_iter(known.entries.iter().map(|entry| &entry.id));
        let new = findings.iter().filter(|new| !old.contains(&new.id));
        let new = Vec::from_iter(new.map(|finding| Entry::new(finding, acceptance.clone())));
        let added = new.len();
        if added > 0 {
            write_atomically(path, &with_entries(text, new)?)?;
        }
        Ok(added)
    }
}

/// TOML does not let `[[finding]]` follow `finding = [...]`, so such a list is continued as it is.
fn with_entries(mut text: String, new: Vec<Entry>) -> Result<String> {
    let table = DeTable::parse(&text)?.into_inner();
    let list =
        table.get_key_value("finding").filter(|(_, list)| !text[list.span()].starts_with("[["));
    let list = list.map(|(key, list)| match list.get_ref() {
        DeValue::Array(entries) => {
            (key.span().start..list.span().end, entries.last().map(|it| it.span().end))
        }
        _ => (list.span(), None),
    });
    match list {
        Some((_, Some(end_of_last))) => {
            let inline =
                new.iter().map(|entry| Ok(format!(",\n{}", toml::Value::try_from(entry)?)));
            text.insert_str(end_of_last, &inline.collect::<Result<String>>()?);
            return Ok(text);
        }
        Some((empty_list, None)) => text.replace_range(empty_list, ""),
        None => {}
    }
    Ok(format!("{text}\n{}", toml::to_string(&Stored { format: None, finding: new })?))
}

fn is_report(path: &Path) -> bool {
    path.is_dir() || path.extension().is_some_and(|extension| extension == "json")
}

impl Acceptance {
    /// The ticket becomes a link, and a link must not run anything.
    pub(crate) fn check(&self) -> Result<()> {
        let Some(ticket) = &self.ticket else { return Ok(()) };
        ensure!(
            ticket.starts_with("https://") || ticket.starts_with("http://"),
            "the ticket `{ticket}` is not an http or https URL; other text can go in the note"
        );
        Ok(())
    }
}

impl Entry {
    fn new(finding: &Finding, acceptance: Acceptance) -> Self {
        let brief = |signature: &Signature| Signature {
            places: Vec::new(),
            case_text: String::new(),
            ..signature.clone()
        };
        Self {
            id: finding.id.clone(),
            title: finding.title.clone(),
            acceptance,
            campaign: Some(finding.campaign),
            layer: Some(finding.layer),
            implementation: finding.implementation.clone(),
            targets: finding.attributed_on.clone(),
            tries: finding.reproduces.is_flaky().then(|| finding.reproduces.repeats()),
            case_text: Some(finding.case_text.clone()),
            signatures: finding.signatures.iter().map(brief).collect(),
        }
    }

    /// An accepted bug stays accepted in another version of the same tool.
    fn accepts(&self, finding: &Finding) -> bool {
        let same_code = self.layer == Some(finding.layer)
            && without_version(&self.implementation) == without_version(&finding.implementation);
        let same_target = finding.attributed_on.iter().all(|target| self.targets.contains(target));
        let recognised = itertools::iproduct!(&self.signatures, &finding.signatures)
            .any(|(ours, theirs)| ours.recognises(theirs.symptom, &theirs.places));
        let same_case =
            self.case_text.as_ref().is_some_and(|text| text.lines().eq(finding.case_text.lines()));
        (same_code || same_target) && (recognised || same_case)
    }
}

impl Known {
    pub(crate) fn stands_on(&self, target: &String) -> bool {
        (self.entry.targets.contains(target) || self.reproduces_on.contains(target))
            && !self.no_longer_reproduces_on.contains(target)
    }
}

impl Report {
    /// Accepts what `file` lists, and nothing else.
    pub fn accept(&mut self, file: &KnownFile) {
        let unchecked = |entry: &Entry| Known {
            entry: entry.clone(),
            reproduces_on: Vec::new(),
            no_longer_reproduces_on: Vec::new(),
            unchecked_on: Vec::new(),
            repeats: 0,
        };
        self.known = file.entries.iter().map(unchecked).collect();
        self.mark_accepted();
    }

    pub(crate) fn mark_accepted(&mut self) {
        let known = Vec::from_iter(self.known.iter().map(|known| &known.entry));
        let by_id = HashMap::<_, _>::from_iter(known.iter().rev().map(|entry| (&entry.id, *entry)));
        let mut index = Index::default();
        for (at, entry) in known.iter().enumerate() {
            entry.signatures.iter().for_each(|signature| index.add_signature(signature, at));
            entry.case_text.iter().for_each(|text| index.add(Key::Case(text), at));
        }
        for finding in &mut self.findings {
            let recognising = || {
                let mut lists =
                    Vec::from_iter(finding.signatures.iter().flat_map(|it| index.covering(it)));
                lists.push(index.get(Key::Case(&finding.case_text)));
                entries(lists).into_iter().map(|at| known[at]).find(|entry| entry.accepts(finding))
            };
            let entry = by_id.get(&finding.id).copied().or_else(recognising);
            finding.accepted = entry.map(|entry| entry.acceptance.clone());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_is_enough() {
        let file = KnownFile::parse("# ours\r\n[[finding]]\r\nid='3f9a1c07'\r\nnote = 'é'\r\n");
        assert_eq!(file.unwrap().entries[0].acceptance.note.as_deref(), Some("é"));
    }

    #[test]
    fn a_bad_file_names_its_fault() {
        let error = |text| format!("{:#}", KnownFile::parse(text).unwrap_err());
        assert!(error("format = 2\nnew = 1").contains("only format 1"));
        assert!(error("\n[[findings]]\nid = 'a'").contains("line 2"));
        assert!(error("[[finding]]\nnote = 'a'").contains("missing field `id`"));
        assert!(error("[[finding]]\nid = 'a'\nticket = 'javascript:x'").contains("not an http"));
    }
}
