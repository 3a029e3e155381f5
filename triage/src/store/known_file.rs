//! The TOML file of known findings, which users keep under version control.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use layerfuzz_core::text;
use serde::{Deserialize, Serialize};
use toml::de::{DeTable, DeValue};

use crate::files::write_atomically;
use crate::report::acceptance::Acceptance;
use crate::report::known::{Entry, Known};
use crate::report::schema::Report;

const FORMAT: u32 = 1;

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

    /// Appends the report's findings and causes with these ids, unless the file has them. Its
    /// comments stay. Says how many it added.
    pub fn add(
        path: &Path,
        report: &Report,
        ids: &[&str],
        acceptance: &Acceptance,
    ) -> Result<usize> {
        ensure!(!is_report(path), "{} must be a TOML file to be added to", path.display());
        acceptance.check()?;
        let (known, text) = match path.exists() {
            true => (Self::read(path)?, text::read(path)?),
            false => (Self::default(), format!("format = {FORMAT}\n")),
        };
        let mut old = HashSet::<_>::from_iter(known.entries.iter().map(|it| it.id.as_str()));
        let findings: HashMap<_, _> = report.findings.iter().map(|it| (&*it.id, it)).collect();
        let causes: HashMap<_, _> =
            report.listing().into_iter().map(|it| (&*it.cause.id, it)).collect();
        let entry = |id: &&str| match (findings.get(id), causes.get(id)) {
            (Some(finding), _) => Ok(Entry::new(finding, acceptance.clone())),
            (_, Some(cause)) => Ok(Entry::of_cause(cause, acceptance.clone())),
            (None, None) => bail!("the report has no cause or finding `{id}`"),
        };
        let new = ids.iter().filter(|id| old.insert(id)).map(entry).collect::<Result<Vec<_>>>()?;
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
        self.refresh();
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
