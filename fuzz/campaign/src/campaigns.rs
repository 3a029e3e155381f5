//! The two campaigns, set up from the command line.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail};
use layerfuzz_core::CampaignKind;
use layerfuzz_mpi::{MpiCampaign, MpiOptions, Suite, parse_settings};
use layerfuzz_triage::{Fuzzer, fuzzer};

use crate::cli::Targets;
use crate::{float, terminal};

pub const BOTH: [CampaignKind; 2] = [CampaignKind::Mpi, CampaignKind::Float];

/// An error that says how to get the campaign, if this build leaves it out.
pub fn ensure_built_in(kind: CampaignKind) -> Result<()> {
    match kind {
        CampaignKind::Mpi => Ok(()),
        CampaignKind::Float => float::ensure_built_in(),
    }
}

impl Targets {
    pub fn mpi_options(&self, seed: u64) -> Result<MpiOptions> {
        let variable = |text: &String| {
            let pair = text.split_once('=').filter(|(name, _)| !name.is_empty());
            let (name, value) =
                pair.with_context(|| format!("--env `{text}` is not NAME=VALUE"))?;
            Ok((name.to_owned(), value.to_owned()))
        };
        let defaults = MpiOptions::default();
        Ok(MpiOptions {
            seed,
            wrappers: self.mpi.iter().map(PathBuf::from).collect(),
            shmem: self.shmem.iter().map(PathBuf::from).collect(),
            pvm: self.pvm,
            named_only: self.named_only,
            ranks: self.ranks.map_or(defaults.ranks, usize::from),
            max_bytes: self.max_bytes.map_or(defaults.max_bytes, |size| size.as_u64()),
            may_widen: self.ranks.is_none(),
            may_be_huge: self.max_bytes.is_none(),
            selection: self.selection.mpi.clone(),
            files: self.files.clone(),
            settings: parse_settings(&self.set).map_err(|error| anyhow!("--set: {error}"))?,
            env: self.env.iter().map(variable).collect::<Result<_>>()?,
            launcher: self.launcher.clone(),
            listen: self.listen,
            as_installed: self.as_installed,
            blind: self.blind,
            plants: self.plants(CampaignKind::Mpi),
        })
    }

    /// For a user's own program.
    pub fn program_options(&self) -> Result<MpiOptions> {
        Ok(MpiOptions {
            ranks: self.ranks.map_or(Suite::RANKS, usize::from),
            ..self.mpi_options(0)?
        })
    }

    /// Sets up a campaign. It is an error if it has no target.
    pub fn open(&self, kind: CampaignKind, seed: u64) -> Result<Box<dyn Fuzzer>> {
        let _spinner = terminal::Spinner::new(format!("setting up the {kind} campaign"));
        let fuzzer = match kind {
            CampaignKind::Mpi => fuzzer(MpiCampaign::new(self.mpi_options(seed)?)?),
            CampaignKind::Float => float::open(self, seed)?,
        };
        if fuzzer.targets().is_empty() {
            bail!("the {kind} campaign has no target. {}", fuzzer.left_out().join(" "));
        }
        Ok(fuzzer)
    }
}
