//! Descriptions of outside compilers, and compilers that misbehave.

use layerfuzz_core::{Campaign, Start, Symptom, Verdict};
use layerfuzz_float::{FloatCampaign, FloatOptions};

use crate::{explore, program, run};

/// The manual's example, whose "compiler" is Node.
const DIALECT: &str = include_str!("../../examples/javascript-dialect.toml");
const DESCRIPTION: &str = include_str!("../../examples/javascript.toml");

fn load(description: &str, dialect: &str) -> anyhow::Result<FloatCampaign> {
    let folder = tempfile::TempDir::with_prefix("é b ").unwrap();
    std::fs::write(folder.path().join("javascript-dialect.toml"), dialect).unwrap();
    let file = folder.path().join("compiler.toml");
    std::fs::write(&file, description).unwrap();
    FloatCampaign::new(FloatOptions {
        compilers: vec![file.display().to_string()],
        ..FloatOptions::default()
    })
}

/// A backend that runs `script` for a program that has 7.5 in it, and Node for any other.
fn backend(name: &str, script: &str) -> String {
    let command = format!(
        r#"sh -c 'if grep -qF 7.5 "$0"; then {script}; else exec node "$0"; fi' {{source}}"#
    );
    format!("\n[[backend]]\nname = \"{name}\"\nemits = \"output\"\ncommand = '''{command} '''\n")
}

#[test]
fn a_new_language_needs_only_two_files_however_they_are_saved() {
    let saved = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let mut campaign = load(&saved(DESCRIPTION), &saved(DIALECT)).unwrap();
    let id = crate::target(&campaign, "node");
    let found = explore(&mut campaign, 2);
    assert!(found.suspects.iter().all(|it| it.target != id));
    assert_eq!((found.tallies[id].cases, found.tallies[id].inconclusive), (2, 0));
}

#[test]
fn each_way_for_a_compiler_to_misbehave_gets_its_verdict() {
    let backends = [
        ("declines", "echo SyntaxError: no >&2; exit 1"),
        ("wrong", "echo 7.25"),
        ("twice", "echo 7.5; echo 7.5"),
        ("dies", "kill -SEGV $$"),
        ("floods", "yes"),
    ];
    let description =
        DESCRIPTION.to_owned() + &backends.map(|(name, script)| backend(name, script)).concat();
    let (mut campaign, case) = (load(&description, DIALECT).unwrap(), program("print(7.5)"));
    assert_eq!(
        run(&mut campaign, "declines", &case),
        Verdict::Inconclusive("refused: SyntaxError: no".into())
    );
    for (name, symptom) in [
        ("wrong", Symptom::WrongResult),
        ("twice", Symptom::WrongResult),
        ("dies", Symptom::Crash),
        ("floods", Symptom::Hang),
    ] {
        assert_eq!(
            run(&mut campaign, name, &case).failure().map(|it| it.symptom),
            Some(symptom),
            "{name}"
        );
    }
}

#[test]
fn where_a_language_has_its_own_answer_the_odd_backend_fails() {
    let description =
        [DESCRIPTION, &backend("odd", "echo 7.5"), &backend("even", "echo NaN")].concat();
    let (mut campaign, case) =
        (load(&description, DIALECT).unwrap(), program("print(@min(nan, 7.5))"));
    assert_eq!(run(&mut campaign, "node even", &case), Verdict::Pass);
    let verdict = run(&mut campaign, "node odd", &case);
    assert_eq!(verdict.failure().unwrap().summary, "prints 7.5, not nan as on default and even");
}

#[test]
fn among_joined_programs_the_one_that_fails_is_found() {
    let description = DESCRIPTION.to_owned() + &backend("dies", "kill -SEGV $$");
    let mut campaign = load(&description, DIALECT).unwrap();
    let id = crate::target(&campaign, "dies");
    let cases = ["1.5", "2.5", "3.5", "4.5", "5.5", "7.5", "8.5", "17.5"]
        .map(|value| program(&format!("let x = {value} print(x)")));
    let failure = run(&mut campaign, "dies", &cases[5]).failure().unwrap().clone();
    let mut first = |cases| campaign.first_failing(id, cases, &failure, Start::Warm).unwrap();
    assert_eq!(first(&cases).map(|(index, _)| index), Some(5));
    assert_eq!(first(&cases[..5]), None);
}

#[test]
fn a_mistake_in_a_description_is_named() {
    for (description, dialect, expected) in [
        (
            DESCRIPTION.replace("format = 1", "format = 2"),
            DIALECT.into(),
            "reads `format = 1`, not 2",
        ),
        (DESCRIPTION.replace("emits", "emit"), DIALECT.into(), "unknown field `emit`"),
        (
            DESCRIPTION.replace("program = \"node\"", "program = \"nodule\""),
            DIALECT.into(),
            "cannot find the program `nodule`",
        ),
        (format!("{DESCRIPTION}without = [\"gotos\"]"), DIALECT.into(), "`gotos` in `without`"),
        (DESCRIPTION.into(), DIALECT.replace("\nnan =", "\n# "), "lacks the template `nan`"),
        (
            DESCRIPTION.into(),
            DIALECT.replace("\nsqrt =", "\nroot ="),
            "there is no operation `root`",
        ),
    ] {
        let error = format!("{:#}", load(&description, &dialect).err().unwrap());
        assert!(error.contains(expected), "{error}");
    }
}
