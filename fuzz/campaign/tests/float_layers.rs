//! A fault in each float layer gets that layer, through the program. The LLVM one also covers the
//! adapter for outside compilers, with our own backends behind it.

use std::process::Command;

use serde_json::Value;

/// Each fault with its layer, and a program that meets it.
const CASES: [(&str, &str, &str); 8] = [
    ("min-is-minimum", "front-end", "print(@min(1.0, nan))"),
    ("round-to-even", "interpreter", "print(@round(0.5))"),
    ("single-sqrt", "c-backend", "print(@sqrt(2.0))"),
    ("ceil-as-trunc", "c-compiler", "print(@ceil(0.5_f32))"),
    ("unordered-greater", "llvm-backend", "print(@input(nan) > 1.0)"),
    ("untyped-locals", "wasm-backend", "fun f(x: f64) = x * 2.0 print(f(1.25))"),
    ("folded-nearest", "wasm-optimizer", "print(@nearest(0.75))"),
    ("demote-traps", "wasm-engine", "print(@to_f32(1.0))"),
];

#[test]
fn a_fault_in_each_layer_is_one_small_finding_in_that_layer() {
    for (fault, layer, body) in CASES {
        let folder = tempfile::tempdir().unwrap();
        let case = format!("layerfuzz program 1\n{body}");
        std::fs::write(folder.path().join("case.program"), case).unwrap();
        let output = Command::new(env!("CARGO_BIN_EXE_layerfuzz"))
            .args(["triage", "case.program", "--out", "out", "--plant", fault, "--cc", "gcc -O0"])
            .current_dir(&folder)
            .output()
            .unwrap();
        assert_eq!(output.status.code(), Some(1), "{fault}: {output:?}");
        let report = std::fs::read(folder.path().join("out/report.json")).unwrap();
        let report: Value = serde_json::from_slice(&report).unwrap();
        let findings = report["findings"].as_array().unwrap();
        assert_eq!(Vec::from_iter(findings.iter().map(|it| &it["layer"])), [layer], "{fault}");
        assert!(findings[0]["size"]["minimized"].as_u64().unwrap() <= 4, "{fault}");
    }
}
