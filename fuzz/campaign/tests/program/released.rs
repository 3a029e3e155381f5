//! What users stored with a released version opens whole. Each folder in `released/` was made by
//! the commit that it is named after, and is never changed.

use serde_json::{Value, json};

use crate::workdir::Workdir;

const RELEASES: [&str; 1] = ["630090d"];

/// A workdir with a copy of one release's `out` and `known.toml`.
fn stored_by(release: &str) -> Workdir {
    let workdir = Workdir::new();
    let folder = format!("{}/tests/released/{release}/.", env!("CARGO_MANIFEST_DIR"));
    workdir.run_script(&format!("cp -R {} .", shlex::try_quote(&folder).unwrap())).expect(0, &[]);
    workdir
}

/// Sorts a report's findings by id, since their ranking differs between releases.
fn by_id(mut report: Value) -> Value {
    report["findings"].as_array_mut().unwrap().sort_by_key(|finding| finding["id"].to_string());
    report
}

/// Checks that `new` has every field of `old`, with its value.
#[track_caller]
fn assert_holds(new: &Value, old: &Value, place: &str) {
    match old {
        Value::Object(fields) => {
            fields
                .iter()
                .for_each(|(name, old)| assert_holds(&new[name], old, &format!("{place}.{name}")));
        }
        Value::Array(items) => {
            assert_eq!(new.as_array().map(Vec::len), Some(items.len()), "{place}");
            items.iter().enumerate().for_each(|(at, old)| assert_holds(&new[at], old, place));
        }
        // JSON can round the last bit of a time.
        Value::Number(number) if number.is_f64() => {
            assert!((new.as_f64().unwrap() - number.as_f64().unwrap()).abs() < 1e-9, "{place}");
        }
        _ => assert_eq!(new, old, "{place}"),
    }
}

#[test]
fn an_output_folder_is_reported_and_merged_with_nothing_lost() {
    for release in RELEASES {
        let workdir = stored_by(release);
        let old = by_id(workdir.report("out"));
        workdir.run_script("cp -R out before").expect(0, &[]);
        workdir.run_bare("report out").expect(1, &["5 findings"]);
        workdir.run_bare("merge out --out merged").expect(1, &["5 findings"]);
        let new = by_id(workdir.report("merged"));
        assert_holds(&new, &old, release);
        for finding in new["findings"].as_array().unwrap() {
            let mut causes = new["causes"].as_array().unwrap().iter();
            let cause = causes.find(|cause| cause["id"] == finding["cause"]).unwrap();
            assert_eq!(cause["findings"], json!([finding["id"]]));
        }
        workdir
            .run_script(
                "diff -r before/corpus merged/corpus && diff -r before/untriaged merged/untriaged",
            )
            .expect(0, &[]);
        for finding in workdir.findings("before") {
            for path in
                [&finding["case"], &finding["reproducer"]].into_iter().flat_map(Value::as_str)
            {
                assert_eq!(
                    workdir.read(&format!("merged/{path}")),
                    workdir.read(&format!("before/{path}"))
                );
            }
            let issue = |folder, name| {
                workdir
                    .read(&format!("{folder}/findings/{}/{name}", finding["id"].as_str().unwrap()))
            };
            let kept = issue("before", "issue.md");
            assert!(issue("out", "issue.md") == kept || issue("out", "issue.old.md") == kept);
        }
    }
}

#[test]
fn a_known_file_still_accepts_its_findings_and_takes_more() {
    for release in RELEASES {
        let workdir = stored_by(release);
        workdir.run_bare("report out --known known.toml").expect(0, &["besides 5 known"]);
        let before = workdir.read("known.toml");
        workdir
            .run_bare("run float --plant round-to-even --cases 2000 --seed 1 --out new")
            .expect(1, &[]);
        workdir.run_bare("accept --all --out new --known known.toml").expect(0, &[]);
        assert!(workdir.read("known.toml").starts_with(&before));
        workdir.run_bare("merge out new --out all --known known.toml").expect(0, &[]);
    }
}

#[test]
fn the_cases_replay_and_a_run_goes_on_in_the_folder() {
    for release in RELEASES {
        let workdir = stored_by(release);
        let output = workdir.run("replay out/corpus --embedded-only");
        assert!(output.status < 2 && output.stdout.contains("pass"), "{}", output.stderr);
        let ids = |workdir: &Workdir| {
            Vec::from_iter(workdir.findings("out").iter().map(|it| it["id"].clone()))
        };
        let before = ids(&workdir);
        assert!(workdir.run_bare("run float --cases 20 --seed 1 --out out").status < 2);
        assert!(before.iter().all(|id| ids(&workdir).contains(id)));
    }
}

#[test]
fn a_deleted_finding_is_restored_as_far_as_the_report_can() {
    for release in RELEASES {
        let workdir = stored_by(release);
        let finding = workdir.findings("out").remove(0);
        let id = finding["id"].as_str().unwrap();
        std::fs::remove_dir_all(workdir.path(&format!("out/findings/{id}"))).unwrap();
        workdir.run_bare("merge out --out merged").expect(1, &["5 findings", "cannot be restored"]);
        assert_eq!(
            workdir.read(&format!("merged/{}", finding["case"].as_str().unwrap())),
            finding["case_text"]
        );
        assert!(
            workdir.read(&format!("merged/findings/{id}/issue.md")).contains("layerfuzz replay")
        );
    }
}
