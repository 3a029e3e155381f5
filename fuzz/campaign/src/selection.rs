//! Sorts the words of `--only` and `--skip` into those of each campaign.

use anyhow::{Result, bail};
use layerfuzz_core::CampaignKind;
use layerfuzz_core::text::suggestion;
use layerfuzz_mpi::Subject;

use crate::cli::Subjects;
use crate::float;

#[derive(Clone, Default)]
pub struct Selection {
    pub mpi: layerfuzz_mpi::Selection,
    pub float_only: Vec<String>,
    #[cfg_attr(not(feature = "float"), expect(dead_code))]
    pub float_skip: Vec<String>,
}

impl Selection {
    pub fn read(subjects: &Subjects) -> Result<Self> {
        let (only, float_only) = sorted("--only", &subjects.only)?;
        let (skip, float_skip) = sorted("--skip", &subjects.skip)?;
        Ok(Self { mpi: layerfuzz_mpi::Selection { only, skip }, float_only, float_skip })
    }

    /// Whether `--only` names a part of this campaign.
    pub fn narrows(&self, kind: CampaignKind) -> bool {
        match kind {
            CampaignKind::Mpi => !self.mpi.only.is_empty(),
            CampaignKind::Float => !self.float_only.is_empty(),
        }
    }
}

fn sorted<M: Default + Extend<Subject>>(flag: &str, words: &[String]) -> Result<(M, Vec<String>)> {
    let (mut mpi, mut floats, names) = (M::default(), Vec::new(), float::subjects());
    let plain = |word: &str| word.trim_start_matches('@').to_lowercase().replace('-', "_");
    for word in words.iter().map(|word| word.trim()) {
        match (word.parse(), names.iter().find(|name| plain(name) == plain(word))) {
            (Ok(subject), _) => mpi.extend([subject]),
            (_, Some(name)) => floats.push(name.to_string()),
            (Err(error), None) if error.contains("did you mean") => bail!("{flag}: {error}"),
            (Err(error), None) => {
                bail!(
                    "{flag}: {error}, nor a float operation or construct{}",
                    suggestion(word, &names)
                )
            }
        }
    }
    Ok((mpi, floats))
}
