//! The names of targets, which are a tool, its version and a configuration: `gcc-12.2.0 -O2`.

use itertools::Itertools;
use layerfuzz_core::{Target, TargetId};

/// Follows the old version's name in a comparison, if the new one has the same.
pub(crate) const OLD_MARK: &str = "+old";

/// Splits a name into the tool with its version, and the configuration.
pub fn tool_of(target: &str) -> (&str, &str) {
    target.split_once(' ').unwrap_or((target, ""))
}

/// Lists targets by tool. A tool with more than three configurations gets a count in place of the
/// list.
pub fn by_tool(targets: &[String]) -> String {
    let tools = targets.iter().map(|target| tool_of(target).0).unique();
    let gather = |tool| match Vec::from_iter(targets.iter().filter(|it| tool_of(it).0 == tool))[..]
    {
        ref few if few.len() <= 3 => few.iter().join(", "),
        ref many => format!("{} (+{} configurations)", many[0], many.len() - 1),
    };
    tools.map(gather).join("; ")
}

/// The target with this name, or else those that differ from it only in their version.
pub fn counterparts(name: &str, targets: &[Target]) -> Vec<TargetId> {
    if let Some(exact) = targets.iter().position(|target| target.name == name) {
        return vec![exact];
    }
    let tool = without_version(name);
    (0..targets.len()).filter(|&id| without_version(&targets[id].name) == tool).collect()
}

/// A name without its version, and without the path in brackets that tells two builds apart.
pub(crate) fn any_build_of(name: &str) -> String {
    let name = without_version(name);
    let is_a_path = |rest: &str| {
        rest.trim_start_matches('(').split(' ').next().is_some_and(|it| it.contains('/'))
    };
    name.split_once(' ')
        .filter(|(_, rest)| is_a_path(rest))
        .map_or(&*name, |(tool, _)| tool)
        .to_owned()
}

/// A name without the version that ends its first word: `gcc -O2` for `gcc-12.2.0 -O2`.
pub(crate) fn without_version(name: &str) -> String {
    let (tool, flags) = name.split_at(name.find(' ').unwrap_or(name.len()));
    let tool = tool.strip_suffix(OLD_MARK).unwrap_or(tool);
    let versioned = |(at, _): &(usize, &str)| tool[at + 1..].starts_with(char::is_numeric);
    let end = tool.match_indices('-').find(versioned).map_or(tool.len(), |(at, _)| at);
    format!("{}{flags}", &tool[..end])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_version_is_taken_from_a_name() {
        let names =
            ["openmpi-5.0.11", "gcc-12.2.0 -O2", "wasm-opt-108 v8-11", "mpich-4.1-rc1", "x"];
        let bare = ["openmpi", "gcc -O2", "wasm-opt v8-11", "mpich", "x"];
        assert_eq!(names.map(without_version), bare);
    }
}
