//! Finding stacks, and telling the user what was found.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::pool::Pool;
use super::stack::{MpiOptions, Stack, Wrapper, can_isolate, survey_request};
use crate::library::{LIBRARIES, Start};
use crate::model::{Settings, settings};
use crate::sibling::Api;
use anyhow::{Context, Result, bail};
use itertools::Itertools;
use layerfuzz_core::scratch;
use layerfuzz_faults::mpi::FAULTS;
use layerfuzz_rank::board::MAX_RANKS;

pub(crate) const NO_MPI: &str = "MPI: no mpicc was found. Install one (on Debian: libopenmpi-dev \
    openmpi-bin libmpich-dev mpich libclang-dev), or name one with --mpi.";
const SIBLINGS: &str = "PVM and OpenSHMEM are tested only if --pvm and --shmem OSHCC name them.";
const NO_NAMESPACES: &str = "Ranks run without private namespaces, which need user namespaces, \
    `unshare` and `ip` (on Debian: util-linux, iproute2). Their messages still stay on this \
    machine, but a launcher may listen on every address.";

/// The stacks that work, and a sentence on each that does not. One that was asked for must work.
pub(crate) fn stacks(options: &MpiOptions) -> Result<(Vec<Stack>, Vec<String>)> {
    if !(1..=MAX_RANKS).contains(&options.ranks) {
        bail!("--ranks is from 1 to {MAX_RANKS}, not {}", options.ranks);
    }
    if options.as_installed && !options.plants.is_empty() {
        bail!("--as-installed preloads nothing, so it cannot go with an MPI fault in --plant");
    }
    if let Some(folder) = &options.files {
        scratch::folder_in(folder).with_context(|| format!("--files {}", folder.display()))?;
    }
    let (wrappers, no_mpi) = wrappers(options)?;
    let (mut stacks, mut left_out) = (Vec::<Stack>::new(), Vec::from_iter(no_mpi));
    let mut names = BTreeSet::new();
    for wrapper in wrappers {
        let is_first = stacks.iter().all(|stack| stack.api() != wrapper.api);
        let is_named = wrapper.api != Api::Mpi || !options.wrappers.is_empty();
        match Stack::build(wrapper, options, is_first).and_then(survey) {
            Ok(mut stack) => {
                if !names.insert(stack.name.clone()) {
                    stack.name = format!("{} {}", stack.name, stack.wrapper.path.display());
                }
                stacks.push(stack);
            }
            Err(error) if !is_named => left_out.push(format!("MPI: {error:#}")),
            Err(error) => return Err(error),
        }
    }
    if let Some(typo) = stacks.iter().find_map(Stack::typo_in_env) {
        bail!(typo);
    }
    let is_planted = |name: &&String| {
        let fault = FAULTS.iter().find(|it| it.fault.name == *name);
        stacks
            .iter()
            .any(|stack| fault.is_some_and(|it| it.source_for(stack.api().name()).is_some()))
    };
    if let Some(name) = options.plants.iter().find(|name| !stacks.is_empty() && !is_planted(name)) {
        bail!(
            "the fault {name} cannot be planted in {}",
            stacks.iter().map(|it| &it.name).join(" or ")
        );
    }
    left_out.extend(keep_forcible(&mut stacks, options)?);
    Ok((stacks, left_out))
}

/// Those of the MPIs, and then those of the siblings. Also says why, if no MPI was found.
fn wrappers(options: &MpiOptions) -> Result<(Vec<Wrapper>, Option<String>)> {
    let siblings = options.siblings();
    if let Some((sibling, _)) = siblings.first().filter(|_| options.listen.is_some()) {
        bail!(
            "{} runs on this machine only, so it cannot go with --listen",
            sibling.description().name
        );
    }
    let wants_no_mpi = options.named_only && options.wrappers.is_empty() && !siblings.is_empty();
    let found = (!wants_no_mpi).then(|| Wrapper::find(&options.wrappers));
    let (mut wrappers, no_mpi) = match found {
        None => (Vec::new(), None),
        Some(Ok(found)) if found.is_empty() => (found, Some(NO_MPI.to_owned())),
        Some(Ok(found)) => (found, None),
        Some(Err(error)) if options.wrappers.is_empty() => {
            (Vec::new(), Some(format!("MPI: {error:#}")))
        }
        Some(Err(error)) => return Err(error),
    };
    for (sibling, compiler) in siblings {
        wrappers.push(Wrapper::open(compiler, Api::Sibling(sibling))?);
    }
    Ok((wrappers.into_iter().unique_by(|it| it.words.clone()).collect(), no_mpi))
}

/// Removes the stacks that were not named and cannot follow `--set`, and says why.
fn keep_forcible(stacks: &mut Vec<Stack>, options: &MpiOptions) -> Result<Vec<String>> {
    if options.settings.is_empty() || stacks.is_empty() {
        return Ok(Vec::new());
    }
    let is_read = |name, value| stacks.iter().any(|stack| stack.family.takes(name, value));
    if let Some((name, _)) = options.settings.iter().find(|(name, value)| !is_read(name, value)) {
        let names = stacks.iter().map(|stack| &stack.name).join(" or ");
        bail!("--set {name}: it is for another library than {names}");
    }
    let (named, mut reasons) = (stacks.iter().filter(|it| it.is_named()).count(), Vec::new());
    stacks.retain(|stack| {
        let reason = match stack.forced_settings().is_empty() && !stack.is_named() {
            true => Some(format!("{} has none of these settings", stack.name)),
            false => stack.obstacle_to_forcing(),
        };
        reason.map(|reason| reasons.push(format!("--set: {reason}"))).is_none()
    });
    if stacks.is_empty() || stacks.iter().filter(|it| it.is_named()).count() < named {
        bail!(reasons.join("\n"));
    }
    Ok(reasons)
}

/// Whether `command` is an MPI's compiler wrapper, and no plain C compiler.
pub fn is_wrapper(command: &str) -> bool {
    let path = PathBuf::from(command);
    let names_an_mpi = |wrapper: &Wrapper| wrapper.words.iter().any(|word| word.contains("mpi"));
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"mpi"))
        || Wrapper::find(&[path]).is_ok_and(|found| found.iter().any(names_an_mpi))
}

/// Builds the workers ahead of time, and starts no rank.
pub fn prepare(options: &MpiOptions) -> Result<Vec<String>> {
    let (wrappers, no_mpi) = wrappers(options)?;
    if wrappers.is_empty() {
        bail!(no_mpi.unwrap_or_default());
    }
    let build = |(index, wrapper): (usize, &Wrapper)| {
        let is_first = wrappers[..index].iter().all(|it| it.api != wrapper.api);
        let stack = Stack::build(wrapper.clone(), options, is_first)?;
        Ok(format!("{}: the worker is {}", stack.name, stack.worker.display()))
    };
    wrappers.iter().enumerate().map(build).collect()
}

/// What was found and what is missing. An error is about something that the user asked for.
pub fn doctor(options: &MpiOptions) -> Result<Vec<String>> {
    let (stacks, mut lines) = stacks(options)?;
    lines.extend(stacks.iter().flat_map(describe));
    lines.extend(options.siblings().is_empty().then(|| SIBLINGS.to_owned()));
    lines.extend((!stacks.is_empty() && !can_isolate()).then(|| NO_NAMESPACES.to_owned()));
    Ok(lines)
}

fn describe(stack: &Stack) -> Vec<String> {
    let tuning = &stack.tuning;
    let algorithms: usize = tuning.algorithms.iter().map(|tunable| tunable.values.len()).sum();
    let (parameters, components) = (tuning.parameters.len(), tuning.components.len());
    let transports = match &tuning.transports[..] {
        [] => "none".to_owned(),
        transports => transports.iter().join(", "),
    };
    let mut lines = vec![
        format!("{}: {}", stack.name, stack.wrapper.label()),
        format!(
            "  can force {algorithms} algorithms, {parameters} parameters, {components} \
             components; other transports: {transports}"
        ),
    ];
    lines.extend(
        tuning
            .frameworks
            .iter()
            .map(|it| format!("  can force {}: {}", it.name, it.values.join(", "))),
    );
    let mut lacks = stack.lacks();
    if stack.api() != Api::Mpi {
        lines.push(format!("  left out, as it has no {}", lacks.join(", no ")));
        return lines;
    }
    lacks.extend((!tuning.simulates_nodes).then(|| "simulated nodes".to_owned()));
    if !lacks.is_empty() {
        lines.push(format!("  left out, as this stack lacks them: {}", lacks.join(", ")));
    }
    for library in LIBRARIES {
        let (name, Start::Loaded { advice, .. }) = (library.name(), library.start()) else {
            continue;
        };
        lines.push(match stack.upper_libraries.get(name) {
            Some(file) => format!("  {name}: {}", file.display()),
            None => format!("  for {name}, {advice}"),
        });
    }
    lines
}

/// Starts one rank, to ask the library what it has.
fn survey(mut stack: Stack) -> Result<Stack> {
    // Open MPI lists the variables of only those components that it may pick. Naming one that
    // it was built without is an error, so UCX is let in by not ruling it out.
    let wider = [
        ("OMPI_MCA_pml", "^cm"),
        ("OMPI_MCA_osc", "^monitoring"),
        ("OMPI_MCA_btl", "self,vader,tcp"),
        ("OMPI_MCA_btl_tcp_if_include", "lo"),
    ];
    let env = wider
        .iter()
        .filter(|_| stack.options.picks_transport() && stack.api() == Api::Mpi)
        .map(|(name, value)| (*name, value.to_string()))
        .collect();
    // MPICH does not start under a mistyped value, and could then not be asked for the right one.
    let given = stack.options.env.clone();
    stack.options.env.retain(|(name, _)| settings::of_variable(name).is_none());
    let pool = Pool::launch_with(&stack, 1, &Settings::new(), env);
    stack.options.env = given;
    let mut pool = pool?.ready(&stack).with_context(|| format!("cannot start {}", stack.name))?;
    stack.apply_survey(pool.ask(&survey_request())?.remove(0), pool.edges);
    Ok(stack)
}
