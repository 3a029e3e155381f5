//! A library's version and configuration, as its own tools print them.

use std::process::Command;

use itertools::Itertools;
use layerfuzz_core::process::{self, Limits};
use layerfuzz_core::shell;
use layerfuzz_core::text::printable;

use super::{Family, Stack};
use crate::model::Settings;

/// The ends of the labels of those lines that a maintainer asks for.
const OMPI_INFO_LABELS: [&str; 9] = [
    "Package",
    "Open MPI",
    "Open MPI repo revision",
    "Configured architecture",
    "Configure command line",
    "C compiler",
    "C compiler version",
    "Thread support",
    "Internal debug support",
];
const MPICHVERSION_LABELS: [&str; 5] = ["Version", "Release date", "Device", "configure", "CC"];
/// Of what `MPI_Get_library_version` gives.
const MOST_LINES: usize = 12;

impl Stack {
    pub fn configuration(&self) -> String {
        let ask = || {
            let own = || self.library.lines().take(MOST_LINES).join("\n");
            shell::hide_home(&self.ask_tool().unwrap_or_else(own))
        };
        self.configuration.get_or_init(ask).clone()
    }

    fn ask_tool(&self) -> Option<String> {
        let (tool, labels) = match self.family {
            Family::OpenMpi => ("ompi_info", &OMPI_INFO_LABELS[..]),
            Family::Mpich | Family::Other => ("mpichversion", &MPICHVERSION_LABELS[..]),
            Family::Sibling(_) => return None,
        };
        let mut command = Command::new(self.wrapper.path.with_file_name(tool));
        self.speed_up_start(&mut command, &Settings::new());
        let output = process::run(&mut command, Limits::seconds(30)).ok()?.stdout_text();
        // A folder that several libraries share may hold the tool of another.
        let version = self.name.split(['-', ' ']).nth(1)?;
        let lines = wanted_lines(&output, labels);
        lines.contains(version).then(|| format!("$ {tool}\n{lines}"))
    }
}

fn wanted_lines(output: &str, labels: &[&str]) -> String {
    let is_wanted = |line: &&str| {
        let label = line.split_once(':').map_or("", |(label, _)| label.trim());
        labels.iter().any(|it| label == *it || label.ends_with(&format!(" {it}")))
    };
    let tidy = |line: &str| printable(&line.split_whitespace().join(" ")).to_string();
    output.lines().filter(is_wanted).map(tidy).join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_lines_that_a_maintainer_asks_for_are_kept() {
        let open_mpi = "   Open MPI: 5.0.11\n Configure host: mine\n C compiler: gcc\n \
            C++ compiler: g++\n MCA btl: self (MCA v2.1.0)";
        assert_eq!(wanted_lines(open_mpi, &OMPI_INFO_LABELS), "Open MPI: 5.0.11\nC compiler: gcc");
        let mpich = "MPICH Version:  \t4.0.2\nMPICH CC: \tgcc -O2\nMPICH F77: \tgfortran";
        assert_eq!(
            wanted_lines(mpich, &MPICHVERSION_LABELS),
            "MPICH Version: 4.0.2\nMPICH CC: gcc -O2"
        );
    }
}
