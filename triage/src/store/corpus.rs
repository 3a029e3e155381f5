//! The corpus: the cases that each reached something new, one file each under `corpus/CAMPAIGN`.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use itertools::Itertools;
use layerfuzz_core::{Campaign, CampaignKind, Case, digest, text};

use super::folder::Store;
use crate::files::{Durability, write_file};

const FOLDER: &str = "corpus";

/// How many cases a corpus had, and how many are left.
pub struct Pruned {
    pub before: usize,
    pub after: usize,
}

/// The files of one campaign's corpus, in the order of their names.
pub fn corpus_files(folder: &Path, kind: CampaignKind) -> Result<Vec<PathBuf>> {
    let folder = folder.join(FOLDER).join(kind.to_string());
    if !folder.exists() {
        return Ok(Vec::new());
    }
    let entries =
        fs::read_dir(&folder).with_context(|| format!("cannot read {}", folder.display()))?;
    let paths: Vec<_> = entries.map_ok(|entry| entry.path()).try_collect()?;
    // A kill during a write leaves a hidden temporary file, and a power cut can leave an empty one.
    let is_whole = |path: &PathBuf| {
        path.file_name().is_some_and(|name| !name.as_encoded_bytes().starts_with(b"."))
            && path.metadata().is_ok_and(|file| file.is_file() && file.len() > 0)
    };
    Ok(paths.into_iter().filter(is_whole).sorted().collect())
}

fn read<C: Case>(path: &Path) -> Result<C> {
    text::read(path)?.parse().with_context(|| path.display().to_string())
}

impl Store {
    pub(crate) fn corpus<C: Case>(&self) -> Result<Vec<C>> {
        corpus_files(&self.folder, C::CAMPAIGN)?.iter().map(|path| read(path)).collect()
    }

    pub(crate) fn add_to_corpus<C: Case>(&self, case: &C) -> Result<()> {
        let text = case.to_string();
        let name = format!("{FOLDER}/{}/{}.{}", C::CAMPAIGN, digest(&text), C::EXTENSION);
        write_file(&self.folder.join(name), &text, Durability::Process)
    }

    pub(crate) fn merge_corpus(&self, folder: &Path) -> Result<()> {
        for kind in [CampaignKind::Mpi, CampaignKind::Float] {
            for path in corpus_files(folder, kind)? {
                let ours = self.folder.join(path.strip_prefix(folder)?);
                if !ours.exists() {
                    write_file(&ours, &text::read(&path)?, Durability::Process)?;
                }
            }
        }
        Ok(())
    }

    /// Removes each case that adds no coverage to the ones that are kept.
    pub(crate) fn prune<K: Campaign>(&self, campaign: &mut K) -> Result<Pruned> {
        let paths = corpus_files(&self.folder, K::Case::CAMPAIGN)?;
        let cases: Vec<K::Case> = paths.iter().map(|path| read(path)).try_collect()?;
        let coverage = campaign.measure(&cases)?;
        let (mut seen, mut after) = (HashSet::new(), 0);
        // Cases with the most coverage go first, since they make the most others redundant.
        let covered = coverage.into_iter().map(HashSet::<_>::from_iter).zip(&paths);
        for (coverage, path) in covered.sorted_by_key(|(coverage, _)| usize::MAX - coverage.len()) {
            if coverage.is_subset(&seen) {
                fs::remove_file(path)
                    .with_context(|| format!("cannot remove {}", path.display()))?;
            } else {
                seen.extend(coverage);
                after += 1;
            }
        }
        Ok(Pruned { before: paths.len(), after })
    }
}
