//! The versions of a tool that `bisect` and `compare` are given.

use layerfuzz_core::CampaignKind;

use crate::cli::Targets;

pub struct Version {
    /// As the user typed it.
    pub name: String,
    pub kind: CampaignKind,
    /// Flags that name it alone.
    pub targets: Targets,
}

#[derive(Clone, Copy)]
enum Tool {
    Mpi,
    Shmem,
    C,
    Engine,
    Outside,
}

impl Tool {
    /// `kind` is the campaign, if that is known already.
    fn of(version: &str, kind: Option<CampaignKind>) -> Self {
        let is_described = version.split_once('=').is_some_and(|(name, _)| !name.contains(' '));
        let name = version.rsplit('/').next().unwrap_or(version);
        match kind {
            _ if ["oshcc", "shmemcc"].contains(&name) => Self::Shmem,
            Some(CampaignKind::Mpi) => Self::Mpi,
            _ if version.contains("{module}") => Self::Engine,
            None if layerfuzz_mpi::is_wrapper(version) && !is_described => Self::Mpi,
            _ if is_described || version.ends_with(".toml") => Self::Outside,
            _ => Self::C,
        }
    }

    fn list(self, targets: &mut Targets) -> &mut Vec<String> {
        match self {
            Self::Mpi => &mut targets.mpi,
            Self::Shmem => &mut targets.shmem,
            Self::C => &mut targets.cc,
            Self::Engine => &mut targets.engine,
            Self::Outside => &mut targets.compiler,
        }
    }

    fn kind(self) -> CampaignKind {
        if matches!(self, Self::Mpi | Self::Shmem) {
            CampaignKind::Mpi
        } else {
            CampaignKind::Float
        }
    }
}

/// The operands, and then the versions that flags name. With `kind`, only those of that campaign.
pub fn versions(
    kind: Option<CampaignKind>,
    operands: Vec<String>,
    mut flags: Targets,
) -> Vec<Version> {
    let mut named = Vec::from_iter(operands.into_iter().map(|it| (Tool::of(&it, kind), it)));
    for tool in [Tool::Mpi, Tool::Shmem, Tool::C, Tool::Engine, Tool::Outside] {
        let flagged = tool.list(&mut flags).drain(..).map(|it| (tool, it));
        named.extend(flagged.filter(|_| kind.is_none_or(|kind| kind == tool.kind())));
    }
    let alone = |(tool, name): (Tool, String)| {
        let mut targets = flags.clone();
        tool.list(&mut targets).push(name.clone());
        Version { name, kind: tool.kind(), targets }
    };
    named.into_iter().map(alone).collect()
}
