//! Engines, emulators and pairs of compilers that a user names, through the program. Each fault is
//! put into a real tool by a script around it.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

/// Runs a WASI module on Node. `patch` may change the module's `bytes` first.
fn node_engine(patch: &str) -> String {
    format!(
        "#!/usr/bin/env node
         const bytes = require('fs').readFileSync(process.argv[2]); {patch}
         const wasi = new (require('wasi').WASI)({{ version: 'preview1' }});
         const imports = {{ wasi_snapshot_preview1: wasi.wasiImport }};
         wasi.start(new WebAssembly.Instance(new WebAssembly.Module(bytes), imports));"
    )
}

struct Folder(tempfile::TempDir);

impl Folder {
    fn with_script(script: &str) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        std::fs::write(folder.0.path().join("tool"), script).unwrap();
        std::fs::set_permissions(folder.0.path().join("tool"), PermissionsExt::from_mode(0o755))
            .unwrap();
        folder
    }

    fn run(&self, words: &[&str]) -> (Option<i32>, String) {
        let output = Command::new(env!("CARGO_BIN_EXE_layerfuzz"))
            .args(words)
            .current_dir(&self.0)
            .output()
            .unwrap();
        (output.status.code(), String::from_utf8_lossy(&output.stderr).into_owned())
    }

    fn report(&self) -> Value {
        let path = self.0.path().join(Path::new("layerfuzz-out/report.json"));
        serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
    }

    /// The one finding that triage makes of a program.
    fn finding(&self, body: &str, targets: &[&str]) -> Value {
        std::fs::write(self.0.path().join("case.program"), format!("layerfuzz program 2\n{body}"))
            .unwrap();
        let (status, errors) = self.run(&[&["triage", "case.program"], targets].concat());
        assert_eq!(status, Some(1), "{errors}");
        let findings = self.report()["findings"].as_array().unwrap().clone();
        assert_eq!(findings.len(), 1, "{findings:#?}");
        assert!(findings[0]["reproducer"].is_string(), "{:#}", findings[0]);
        findings[0].clone()
    }
}

#[test]
fn an_engine_with_a_command_line_is_blamed_under_its_own_name() {
    // `f64.sqrt` after a `global.get` or an `f64.load` becomes `f64.ceil`.
    let patch = "bytes.forEach((byte, at) => {
        if (byte == 0x9f && (bytes[at - 2] == 0x23 || bytes[at - 3] == 0x2b)) bytes[at] = 0x9b; });";
    let folder = Folder::with_script(&node_engine(patch));
    let finding = folder.finding("print(@sqrt(@input(2.0)))", &["--engine", "./tool {module}"]);
    assert_eq!([&finding["layer"], &finding["implementation"]], ["wasm-engine", "tool"]);
    assert_eq!(finding["targets_agree_against_model"], false);
    let path = folder.0.path().join("layerfuzz-out").join(finding["reproducer"].as_str().unwrap());
    let reproducer = std::fs::read_to_string(path).unwrap();
    assert!(reproducer.contains("(f64.sqrt (global.get") && !reproducer.contains("$alloc"));
}

#[test]
fn engines_are_named_without_folders_unless_two_would_share_a_name() {
    let folder = Folder::with_script(&node_engine(""));
    let copy = folder.0.path().join("patched");
    std::fs::create_dir(&copy).unwrap();
    std::fs::copy(folder.0.path().join("tool"), copy.join("tool")).unwrap();
    let mut arguments = vec!["run", "--named-only", "--cases", "4"];
    for line in ["./tool {module}", "./tool {module} --fast", "patched/tool {module}"] {
        arguments.extend(["--engine", line]);
    }
    let (status, errors) = folder.run(&arguments);
    assert_eq!(status, Some(0), "{errors}");
    let report = folder.report();
    let names = report["runs"].as_array().unwrap().iter().map(|it| it["target"].as_str().unwrap());
    let mut names = Vec::from_iter(names.filter_map(|it| it.strip_suffix(" unboxed")));
    names.sort_unstable();
    assert_eq!(names, ["tool (patched/tool {module}) wasi", "tool wasi", "tool wasi --fast"]);
}

#[test]
fn a_healthy_engine_gets_every_case_and_the_enumeration_goes_on_from_run_to_run() {
    let folder = Folder::with_script(&node_engine(""));
    let enumerated = |seed| {
        let (status, errors) = folder.run(&[
            "run",
            "--engine",
            "./tool {module}",
            "--named-only",
            "--cases",
            "1500",
            "--seed",
            seed,
        ]);
        assert_eq!(status, Some(0), "{errors}");
        let report = folder.report();
        assert!(
            report["runs"]
                .as_array()
                .unwrap()
                .iter()
                .all(|it| it["target"].as_str().unwrap().starts_with("tool "))
        );
        let tables = report["coverage"].as_array().unwrap().iter();
        let tables =
            tables.filter(|it| it["title"].as_str().unwrap().starts_with("Expressions enumerated"));
        let levels = tables.flat_map(|it| it["rows"].as_object().unwrap().values());
        levels.map(|it| it["done"].as_u64().unwrap()).sum::<u64>()
    };
    let first = enumerated("1");
    assert!(first > 1000 && enumerated("2") > first + 1000);
}

#[test]
fn a_command_that_is_no_engine_is_refused() {
    let folder = Folder::with_script("#!/bin/sh\necho hello");
    for (line, cause) in [
        ("./tool", "must have {module}"),
        ("./tool {module}", "nothing else"),
        ("false {module}", "cannot run a module"),
    ] {
        let (status, errors) = folder.run(&["run", "float", "--engine", line]);
        assert!(status == Some(2) && errors.contains(line) && errors.contains(cause), "{errors}");
    }
}

#[cfg(target_arch = "x86_64")]
const CROSS: &str = "clang --target=aarch64-linux-gnu -O1";

#[test]
#[cfg(target_arch = "x86_64")]
fn an_emulator_is_told_from_the_cross_compiler() {
    let body = "print(@sqrt(@input(4.0)) + 1.5)";
    let emulator = "#!/bin/sh\nqemu-aarch64 -L /usr/aarch64-linux-gnu \"$@\" | sed s/^4000000000000000/4000000000000001/";
    let folder = Folder::with_script(emulator);
    std::fs::write(
        folder.0.path().join("case.program"),
        "layerfuzz program 1\nprint(@sqrt(@input(4.0)))",
    )
    .unwrap();
    assert_eq!(
        folder.run(&["triage", "case.program", "--cc", CROSS, "--run-with", "./tool"]).0,
        Some(1)
    );
    assert_eq!(folder.report()["findings"][0]["layer"], "emulator");

    let compiler = format!(
        "#!/bin/sh\nsed -i 's/return sqrt(/return -sqrt(/; s/(sqrt(/(-sqrt(/' ./*.c 2>/dev/null\nexec {CROSS} \"$@\""
    );
    assert_eq!(
        Folder::with_script(&compiler).finding(body, &["--cc", "./tool -O1"])["layer"],
        "c-compiler"
    );
}

#[test]
#[cfg(target_arch = "x86_64")]
fn two_compilers_that_return_a_record_differently_are_found() {
    let folder = Folder::with_script("");
    let compilers = ["--cc", "gcc -O1 -fpcc-struct-return", "clang -O1"];
    let (status, errors) = folder.run(
        &[
            &["run", "float", "--only", "calls", "--named-only", "--cases", "300", "--seed", "1"],
            &compilers[..],
        ]
        .concat(),
    );
    assert_eq!(status, Some(1), "{errors}");
    let report = folder.report();
    let disputes =
        |it: &&Value| it["title"].as_str().unwrap().starts_with("Caller and callee disagree");
    let finding = report["findings"].as_array().unwrap().iter().find(disputes).unwrap();
    assert_eq!(finding["layer"], "c-compiler");
    assert!(
        finding["reproducer"].is_string() && finding["size"]["minimized"].as_u64().unwrap() < 20,
        "{finding:#}"
    );
}
