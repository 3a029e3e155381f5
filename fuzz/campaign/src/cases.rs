//! Case files that a user names. The header gives the kind, so cargo-fuzz artifacts need no suffix.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use layerfuzz_core::text::ParseError;
use layerfuzz_core::{CampaignKind, Case, text};
use layerfuzz_mpi::Plan;
use layerfuzz_triage::Fuzzer;
use walkdir::WalkDir;

use crate::cli::Targets;
use crate::{float, terminal};

pub struct CaseFile {
    pub path: PathBuf,
    pub kind: CampaignKind,
    pub text: String,
}

impl CaseFile {
    pub fn read(path: &Path) -> Result<Self> {
        let text = text::read(path)?;
        let named = text::kind(&text).or(path.extension().and_then(|suffix| suffix.to_str()));
        let kind = match named {
            Some(Plan::EXTENSION) => {
                text.parse::<Plan>().map(|_| CampaignKind::Mpi).map_err(Into::into)
            }
            Some(float::EXTENSION) => float::validate(&text).map(|()| CampaignKind::Float),
            _ => bail!(
                "{} is not a case: its first line must be `{}` or `{}`",
                path.display(),
                text::header(Plan::EXTENSION, 1),
                text::header(float::EXTENSION, 1),
            ),
        };
        let kind = kind.with_context(|| path.display().to_string())?;
        Ok(Self { path: path.to_owned(), kind, text })
    }
}

/// Whether a value after a flag is a case or a folder of cases.
pub fn is_operand(value: &str) -> bool {
    let path = Path::new(value);
    let is_case = has_case_suffix(path) || has_case_header(path);
    !value.contains('=') && (is_case || (path.is_dir() && which::which(path).is_err()))
}

/// Reads every case among a command's operands, before any is run.
pub fn collect(mut paths: Vec<PathBuf>, targets: &mut Targets) -> Result<Vec<CaseFile>> {
    paths.extend(targets.take_operands(is_operand).into_iter().map(PathBuf::from));
    ensure!(!paths.is_empty(), "name at least one case, or a folder of cases");
    let mut cases = Vec::new();
    for path in &paths {
        if !path.is_dir() {
            cases.push(CaseFile::read(path)?);
            continue;
        }
        for entry in WalkDir::new(path).sort_by_file_name() {
            let path = entry?.into_path();
            if has_case_suffix(&path) {
                cases.push(CaseFile::read(&path)?);
            } else if has_case_header(&path) {
                // The `case_text` fuzz target leaves invalid cases among its artifacts.
                match CaseFile::read(&path) {
                    Err(error) if error.is::<ParseError>() => {
                        terminal::note(format_args!("skipped {error:#}"))
                    }
                    case => cases.push(case?),
                }
            }
        }
    }
    ensure!(!cases.is_empty(), "there is no case in {}", paths[0].display());
    Ok(cases)
}

/// The likely typos in the cases of this fuzzer's campaign, each with its file.
pub fn typos<'a>(
    fuzzer: &dyn Fuzzer,
    cases: impl IntoIterator<Item = &'a CaseFile>,
) -> Result<Vec<String>> {
    let typo = |case: &CaseFile| {
        Ok(fuzzer.typo_in(&case.text)?.map(|typo| format!("{}: {typo}", case.path.display())))
    };
    cases.into_iter().filter(|case| case.kind == fuzzer.kind()).map(typo).flatten_ok().collect()
}

fn has_case_suffix(path: &Path) -> bool {
    let suffix = path.extension().and_then(|suffix| suffix.to_str());
    !path.is_dir() && matches!(suffix, Some(Plan::EXTENSION | float::EXTENSION))
}

fn has_case_header(path: &Path) -> bool {
    let is_case =
        |text: String| matches!(text::kind(&text), Some(Plan::EXTENSION | float::EXTENSION));
    path.is_file() && text::read(path).is_ok_and(is_case)
}
