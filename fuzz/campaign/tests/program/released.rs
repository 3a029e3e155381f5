//! What users stored with a released version opens whole. Each folder in `released/` was made by
//! the commit that it is named after, and is never changed.

use serde_json::Value;

use crate::Bench;

const RELEASES: [&str; 1] = ["630090d"];

/// A bench with a copy of one release's `out` and `known.toml`.
fn stored_by(release: &str) -> Bench {
    let bench = Bench::new();
    let folder = format!("{}/tests/released/{release}/.", env!("CARGO_MANIFEST_DIR"));
    bench.run_script(&format!("cp -R {} .", shlex::try_quote(&folder).unwrap())).expect(0, &[]);
    bench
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
        let bench = stored_by(release);
        let old = bench.report("out");
        bench.run_script("cp -R out before").expect(0, &[]);
        bench.run_bare("report out").expect(1, &["5 findings"]);
        bench.run_bare("merge out --out merged").expect(1, &["5 findings"]);
        assert_holds(&bench.report("merged"), &old, release);
        bench
            .run_script(
                "diff -r before/corpus merged/corpus && diff -r before/untriaged merged/untriaged",
            )
            .expect(0, &[]);
        for finding in bench.findings("before") {
            for path in
                [&finding["case"], &finding["reproducer"]].into_iter().flat_map(Value::as_str)
            {
                assert_eq!(
                    bench.read(&format!("merged/{path}")),
                    bench.read(&format!("before/{path}"))
                );
            }
            let issue = |folder, name| {
                bench.read(&format!("{folder}/findings/{}/{name}", finding["id"].as_str().unwrap()))
            };
            let kept = issue("before", "issue.md");
            assert!(issue("out", "issue.md") == kept || issue("out", "issue.old.md") == kept);
        }
    }
}

#[test]
fn a_known_file_still_accepts_its_findings_and_takes_more() {
    for release in RELEASES {
        let bench = stored_by(release);
        bench.run_bare("report out --known known.toml").expect(0, &["besides 5 known"]);
        let before = bench.read("known.toml");
        bench
            .run_bare("run float --plant round-to-even --cases 2000 --seed 1 --out new")
            .expect(1, &[]);
        bench.run_bare("accept --all --out new --known known.toml").expect(0, &[]);
        assert!(bench.read("known.toml").starts_with(&before));
        bench.run_bare("merge out new --out all --known known.toml").expect(0, &[]);
    }
}

#[test]
fn the_cases_replay_and_a_run_goes_on_in_the_folder() {
    for release in RELEASES {
        let bench = stored_by(release);
        let ran = bench.run("replay out/corpus --embedded-only");
        assert!(ran.status < 2 && ran.stdout.contains("pass"), "{}", ran.stderr);
        let ids =
            |bench: &Bench| Vec::from_iter(bench.findings("out").iter().map(|it| it["id"].clone()));
        let before = ids(&bench);
        assert!(bench.run_bare("run float --cases 20 --seed 1 --out out").status < 2);
        assert!(before.iter().all(|id| ids(&bench).contains(id)));
    }
}

#[test]
fn a_deleted_finding_is_restored_as_far_as_the_report_can() {
    for release in RELEASES {
        let bench = stored_by(release);
        let finding = bench.findings("out").remove(0);
        let id = finding["id"].as_str().unwrap();
        std::fs::remove_dir_all(bench.path(&format!("out/findings/{id}"))).unwrap();
        bench.run_bare("merge out --out merged").expect(1, &["5 findings", "cannot be restored"]);
        assert_eq!(
            bench.read(&format!("merged/{}", finding["case"].as_str().unwrap())),
            finding["case_text"]
        );
        assert!(bench.read(&format!("merged/findings/{id}/issue.md")).contains("layerfuzz replay"));
    }
}
