//! The float campaign's part of `layerfuzz doctor`.

use anyhow::Result;
use itertools::Itertools;

use crate::language::{Profile, Type};
use crate::run::c::CCompiler;
use crate::run::{FloatOptions, FloatTarget, Testbed, Toolchain, parallel};

/// What was found, what is missing, and how to install it, and how outside compilers do on the smoke
/// programs. It fails only if a tool that the user named does not work at all.
pub fn doctor(options: &FloatOptions) -> Result<Vec<String>> {
    let testbed = Testbed::discover(options)?;
    let engines = testbed.engines.iter().map(|engine| engine.name()).join(", ");
    let mut lines = vec![format!("Wasm engines: {engines}")];
    lines.extend(testbed.targets.iter().filter_map(describe).unique());
    lines.extend(testbed.left_out.iter().cloned());
    let backends = Vec::from_iter(testbed.targets.iter().filter_map(FloatTarget::outside));
    let oversights = backends.iter().flat_map(|backend| {
        let notes = backend.dialect.oversights().into_iter();
        notes.map(|note| format!("In the dialect of {}, {note}.", backend.compiler.name))
    });
    lines.extend(oversights.unique());
    for report in parallel::map(backends, |backend| backend.smoke_report(&testbed.faults)) {
        lines.extend(report?);
    }
    Ok(lines)
}

fn describe(target: &FloatTarget) -> Option<String> {
    let detail =
        |lead: &str, list: String| if list.is_empty() { list } else { format!(", {lead} {list}") };
    match &target.toolchain {
        Toolchain::Interpreter => None,
        Toolchain::Wasm(toolchain) => {
            let optimizer = toolchain.optimizer.as_ref()?;
            Some(format!("Wasm optimizer: {} {}", optimizer.name, optimizer.passes))
        }
        Toolchain::C(build) => {
            let CCompiler { name, cpu_flags, emulator, profile, .. } = &*build.compiler;
            let types = [Type::F16, Type::F80, Type::F128, Type::I128];
            Some(format!(
                "C compiler: {name}{}{}{}",
                detail("with and without", cpu_flags.join(" ")),
                detail("on", emulator.iter().map(|it| &it.name).join("")),
                detail("given", types.iter().filter(|it| profile.has_type(it)).join(" ")),
            ))
        }
        Toolchain::Outside(_) => {
            let lacking = target.profile.lacks(Profile::format_1()).join(", ");
            Some(format!("Outside compiler: {}{}", target.name, detail("without", lacking)))
        }
    }
}
