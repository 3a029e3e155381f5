//! The two campaigns, set up from the command line.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use layerfuzz_core::CampaignKind;
use layerfuzz_float::{FloatCampaign, FloatOptions};
use layerfuzz_mpi::{MpiCampaign, MpiOptions};
use layerfuzz_triage::{Fuzzer, fuzzer};

use crate::cli::Targets;
use crate::terminal;

pub const BOTH: [CampaignKind; 2] = [CampaignKind::Mpi, CampaignKind::Float];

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
            ranks: self.ranks.map_or(defaults.ranks, usize::from),
            max_bytes: self.max_bytes.map_or(defaults.max_bytes, |size| size.as_u64()),
            env: self.env.iter().map(variable).collect::<Result<_>>()?,
            launcher: self.launcher.clone(),
            listen: self.listen,
            as_installed: self.as_installed,
            blind: self.blind,
            plants: self.plants(CampaignKind::Mpi),
        })
    }

    pub fn float_options(&self, seed: u64) -> FloatOptions {
        FloatOptions {
            seed,
            c_compilers: self.cc.clone(),
            run_with: self.run_with.clone(),
            compilers: self.compiler.clone(),
            plants: self.plants(CampaignKind::Float),
            embedded_only: self.embedded_only,
        }
    }

    pub fn plants(&self, kind: CampaignKind) -> Vec<String> {
        let ours = layerfuzz_faults::all().filter(|fault| fault.campaign == kind);
        ours.map(|fault| fault.name.to_owned()).filter(|name| self.plant.contains(name)).collect()
    }

    /// Whether any of the given flags needs this campaign. It is then an error if the campaign
    /// cannot start.
    pub fn require(&self, kind: CampaignKind) -> bool {
        let named = match kind {
            CampaignKind::Mpi => {
                let is_placed = self.launcher.is_some() || self.listen.is_some();
                self.mpi.len() + self.env.len() > 0 || is_placed || self.as_installed
            }
            CampaignKind::Float => self.cc.len() + self.compiler.len() > 0,
        };
        named || !self.plants(kind).is_empty()
    }

    /// Sets up a campaign. It is an error if it has no target.
    pub fn open(&self, kind: CampaignKind, seed: u64) -> Result<Box<dyn Fuzzer>> {
        let _spinner = terminal::Spinner::new(format!("setting up the {kind} campaign"));
        let fuzzer = match kind {
            CampaignKind::Mpi => fuzzer(MpiCampaign::new(self.mpi_options(seed)?)?),
            CampaignKind::Float => fuzzer(FloatCampaign::new(self.float_options(seed))?),
        };
        if fuzzer.targets().is_empty() {
            bail!("the {kind} campaign has no target. {}", fuzzer.left_out().join(" "));
        }
        Ok(fuzzer)
    }
}
