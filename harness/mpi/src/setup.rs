//! Finding stacks, and telling the user what was found.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use itertools::Itertools;
use layerfuzz_rank::board::MAX_RANKS;

use crate::MpiOptions;
use crate::stack::{Stack, Wrapper, can_isolate};

pub(crate) const NO_MPI: &str = "MPI: no mpicc was found. Install one (on Debian: libopenmpi-dev openmpi-bin \
    libmpich-dev mpich libclang-dev), or name one with --mpi.";

/// The stacks that work, and a sentence on each that does not. One that was asked for must work.
pub(crate) fn stacks(options: &MpiOptions) -> Result<(Vec<Stack>, Vec<String>)> {
    if !(1..=MAX_RANKS).contains(&options.ranks) {
        bail!("--ranks is from 1 to {MAX_RANKS}, not {}", options.ranks);
    }
    if options.as_installed && !options.plants.is_empty() {
        bail!("--as-installed preloads nothing, so it cannot go with an MPI fault in --plant");
    }
    let (mut stacks, mut left_out) = (Vec::new(), Vec::new());
    let wrappers = match Wrapper::find(&options.wrappers) {
        Err(error) if options.wrappers.is_empty() => {
            return Ok((stacks, vec![format!("MPI: {error:#}")]));
        }
        found => found?,
    };
    left_out.extend(wrappers.is_empty().then(|| NO_MPI.to_owned()));
    let mut names = BTreeSet::new();
    for wrapper in wrappers {
        let surveyed = Stack::build(wrapper, options, stacks.is_empty()).and_then(|mut stack| {
            stack.survey()?;
            Ok(stack)
        });
        match surveyed {
            Ok(mut stack) => {
                if !names.insert(stack.name.clone()) {
                    stack.name = format!("{} {}", stack.name, stack.wrapper.path.display());
                }
                stacks.push(stack);
            }
            Err(error) if options.wrappers.is_empty() => left_out.push(format!("MPI: {error:#}")),
            Err(error) => return Err(error),
        }
    }
    if let Some(typo) = stacks.iter().find_map(Stack::typo_in_env) {
        bail!(typo);
    }
    Ok((stacks, left_out))
}

/// Builds the workers ahead of time, and starts no rank.
pub fn prepare(options: &MpiOptions) -> Result<Vec<String>> {
    let wrappers = Wrapper::find(&options.wrappers)?;
    if wrappers.is_empty() {
        bail!(NO_MPI);
    }
    let build = |(index, wrapper)| {
        let stack = Stack::build(wrapper, options, index == 0)?;
        Ok(format!("{}: the worker is {}", stack.name, stack.worker.display()))
    };
    wrappers.into_iter().enumerate().map(build).collect()
}

/// What was found and what is missing. An error is about something that the user asked for.
pub fn doctor(options: &MpiOptions) -> Result<Vec<String>> {
    let (stacks, mut lines) = stacks(options)?;
    for stack in &stacks {
        let tuning = &stack.tuning;
        let algorithms: usize = tuning.algorithms.iter().map(|knob| knob.values.len()).sum();
        lines.push(format!("{}: {}", stack.name, stack.wrapper.path.display()));
        lines.push(format!(
            "  can force {algorithms} algorithms, {} parameters, {} components; other transports: {}",
            tuning.parameters.len(),
            tuning.components.len(),
            if tuning.transports.is_empty() { "none".to_owned() } else { tuning.transports.iter().join(", ") },
        ));
        let lacks = stack
            .lacks()
            .into_iter()
            .chain((!tuning.simulates_nodes).then_some("simulated nodes"))
            .join(", ");
        lines.extend(
            (!lacks.is_empty()).then(|| format!("  left out, as this stack lacks them: {lacks}")),
        );
        lines.push(match &stack.blacs {
            Some(library) => format!("  BLACS: {}", library.display()),
            None => "  for BLACS, install its ScaLAPACK (on Debian: libscalapack-openmpi-dev, libscalapack-mpich-dev)".to_owned(),
        });
    }
    if !stacks.is_empty() && !can_isolate() {
        lines.push(
            "Ranks run without private namespaces, which need user namespaces, `unshare` and `ip` (on Debian: \
             util-linux, iproute2). Their messages still stay on this machine, but a launcher may listen on every address."
                .to_owned(),
        );
    }
    Ok(lines)
}
