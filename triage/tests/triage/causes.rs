//! From findings to causes: grouping, ids, ranking and titles, on tables of findings.

use std::sync::LazyLock;

use itertools::Itertools;
use layerfuzz_core::Rarity::{Common, Ordinary, Rare, Uncommon};
use layerfuzz_core::{CampaignKind, Clause, Layer, Location, Need, Rarity, Symptom, Workaround};
use layerfuzz_triage::{Acceptance, Cause, Confidence, Finding, Priority, Report};

use crate::fake::*;

/// A crash with default settings. Findings that differ in nothing else are ordered by id.
fn finding(id: &str, keys: &str) -> Finding {
    static FOUND: LazyLock<Finding> =
        LazyLock::new(|| run(Fake::new(1, &[bug('a', 5)])).findings.remove(0));
    let explanation = keyed('a', keys).explanation;
    Finding { id: id.into(), title: id.into(), cause: String::new(), explanation, ..FOUND.clone() }
}

fn with(mut finding: Finding, change: impl FnOnce(&mut Finding)) -> Finding {
    change(&mut finding);
    finding
}

fn needing(id: &str, keys: &str, needs: &[Rarity]) -> Finding {
    let need = |(at, &rarity)| Need { what: format!("need {at}"), rarity };
    let needs = needs.iter().enumerate().map(need).collect();
    with(finding(id, keys), |it| it.explanation.needs = needs)
}

fn report(findings: impl IntoIterator<Item = Finding>) -> Report {
    let mut report = Report::default();
    report.findings.extend(findings);
    report.refresh();
    report
}

fn only_cause(findings: impl IntoIterator<Item = Finding>) -> Cause {
    report(findings).causes.into_iter().exactly_one().unwrap()
}

/// Such as `ab c`, for a cause of two findings and a cause of one.
fn groups(report: &Report) -> String {
    report.causes.iter().map(|cause| cause.findings.concat()).join(" ")
}

#[test]
fn findings_that_share_a_key_in_one_tool_are_one_cause() {
    let in_tool = |name: &str| with(finding("b", "x"), |it| it.implementation = name.into());
    let float = with(finding("b", "x"), |it| it.campaign = CampaignKind::Float);
    for (findings, expected) in [
        (vec![finding("a", "x"), finding("b", "y"), finding("c", "x")], "ac b"),
        (
            vec![finding("a", "x"), finding("b", "z"), finding("c", "y z"), finding("d", "x y")],
            "abcd",
        ),
        (vec![finding("a", ""), finding("b", "")], "a b"),
        (vec![finding("a", "x"), in_tool("one-1.1")], "ab"),
        (vec![finding("a", "x"), in_tool("two-1.0")], "a b"),
        (vec![finding("a", "x"), float], "a b"),
    ] {
        let report = report(findings);
        assert_eq!(groups(&report), expected);
        assert!(report.causes.iter().map(|cause| &cause.id).all_unique());
        for finding in &report.findings {
            assert!(report.cause(&finding.cause).unwrap().findings.contains(&finding.id));
        }
    }
}

#[test]
fn when_two_causes_unite_the_older_id_stays() {
    let at = |seconds, id, keys| with(finding(id, keys), |it| it.found.seconds = seconds);
    let mut report = report([at(2.0, "a", "x"), at(1.0, "b", "y")]);
    let older = report.finding("b").unwrap().cause.clone();
    report.findings.push(at(3.0, "c", "w x y"));
    report.refresh();
    assert_eq!((groups(&report), &report.causes[0].id), ("abc".into(), &older));
}

#[test]
fn a_cause_takes_no_id_that_is_in_use_or_malformed() {
    let natural = only_cause([finding("a", "x")]).id;
    assert_ne!(only_cause([finding(&natural, "x")]).id, natural);
    assert_eq!(only_cause([with(finding("a", "x"), |it| it.cause = "../<b>".into())]).id, natural);
    let holder = with(finding("b", "y"), |it| it.cause = natural.clone());
    let report = report([finding("a", "x"), holder]);
    assert_eq!(report.cause(&natural).unwrap().findings, ["b"]);
}

#[test]
fn the_lead_is_gravest_then_has_a_reproducer_then_is_surest_then_smallest() {
    let flaws: [fn(&mut Finding); 5] = [
        |it| it.no_longer_reproduces_on = it.attributed_on.clone(),
        |it| it.symptom = Symptom::Error,
        |it| it.reproducer = None,
        |it| it.confidence = Confidence::Likely,
        |it| it.size.minimized += 1,
    ];
    for (at, flaw) in flaws.iter().enumerate() {
        let lesser = with(finding("b", "x"), |it| flaws[at + 1..].iter().for_each(|flaw| flaw(it)));
        let cause = only_cause([with(finding("a", "x"), flaw), lesser]);
        assert_eq!((&*cause.title, &*cause.findings[0]), ("b", "b"), "flaw {at}");
    }
}

#[test]
fn the_layer_is_that_of_the_best_attributed_findings() {
    use Confidence::{Confirmed, Likely};
    use Layer::{Communicator, Request, Unknown};
    for (attributions, expected) in [
        (&[(Unknown, Confidence::Unknown), (Request, Likely)][..], Request),
        (&[(Request, Likely), (Request, Likely), (Communicator, Confirmed)], Communicator),
        (&[(Request, Likely), (Communicator, Likely), (Communicator, Likely)], Communicator),
        (&[(Request, Likely), (Communicator, Likely)], Request),
    ] {
        let findings = attributions.iter().zip(["a", "b", "c"]).map(|(&attribution, id)| {
            with(finding(id, "x"), |it| (it.layer, it.confidence) = attribution)
        });
        assert_eq!(only_cause(findings).layer, expected, "{attributions:?}");
    }
}

#[test]
fn first_locations_come_before_second_ones() {
    let place = |name: char| Location {
        function: name.into(),
        file: None,
        line: None,
        evidence: String::new(),
    };
    for (lists, expected) in
        [(["fgh", "", ""], "fgh"), (["fgh", "ig", "f"], "fig"), (["fg", "hg", "ij"], "fhi")]
    {
        let findings = lists.iter().zip(["a", "b", "c"]).map(|(list, id)| {
            with(finding(id, "x"), |it| it.explanation.locations.extend(list.chars().map(place)))
        });
        assert_eq!(only_cause(findings).locations.iter().map(|it| &it.function).join(""), expected);
    }
}

#[test]
fn a_workaround_must_help_every_finding() {
    let setting =
        |name: char| Workaround { env: [(name.into(), "1".into())].into(), flags: Vec::new() };
    for (lists, expected) in [(["pqr", "rq"], Some('q')), (["p", "q"], None), (["p", ""], None)] {
        let findings = lists.iter().zip(["a", "b"]).map(|(list, id)| {
            with(finding(id, "x"), |it| {
                it.explanation.workarounds.extend(list.chars().map(setting))
            })
        });
        assert_eq!(only_cause(findings).workaround, expected.map(setting));
    }
}

#[test]
fn rarer_needs_give_a_lower_priority_whatever_the_symptom() {
    for (needs, expected) in [
        (&[Ordinary; 5][..], Priority::High),
        (&[Common; 3], Priority::High),
        (&[Common; 5], Priority::Medium),
        (&[Uncommon], Priority::Medium),
        (&[Uncommon; 2], Priority::Medium),
        (&[Uncommon; 3], Priority::Low),
        (&[Rare], Priority::Low),
    ] {
        for symptom in [Symptom::WrongResult, Symptom::Error] {
            let cause = only_cause([with(needing("a", "", needs), |it| it.symptom = symptom)]);
            assert_eq!(cause.priority, expected, "{needs:?} {symptom}");
        }
    }
}

#[test]
fn causes_are_ordered_by_cost_and_say_why() {
    let plain = |id, symptom| with(needing(id, "", &[Ordinary; 2]), |it| it.symptom = symptom);
    let report = report([
        with(finding("a", ""), |it| it.default_settings = false),
        finding("b", ""),
        with(plain("c", Symptom::Hang), |it| it.reproduces.runs = 40),
        plain("d", Symptom::Error),
        plain("e", Symptom::Hang),
        plain("f", Symptom::WrongResult),
    ]);
    let lines = report.causes.iter().map(|it| format!("{} {}: {}", it.title, it.priority, it.why));
    let expected = [
        "f high: need 0; need 1; silently gives wrong data",
        "e high: need 0; need 1; hangs",
        "d high: need 0; need 1; returns an error",
        "c high: need 0; need 1; hangs in 3 of 40 runs",
        "b high: default settings; crashes",
        "a low: forced settings; crashes",
    ];
    assert_eq!(lines.collect_vec(), expected);
}

#[test]
fn a_closed_cause_keeps_its_priority_and_is_listed_last() {
    let fixed = |it: &mut Finding| it.no_longer_reproduces_on = it.attributed_on.clone();
    let report = report([
        with(needing("a", "", &[Ordinary]), fixed),
        needing("b", "x", &[Rare]),
        needing("c", "", &[Uncommon]),
        needing("d", "x", &[Common]),
        // No known entry accepts it any longer.
        with(needing("e", "", &[Rare]), |it| it.accepted = Some(Acceptance::default())),
    ]);
    assert_eq!((groups(&report), report.open_causes()), ("db a c e".into(), 3));
    assert_eq!(report.findings.iter().map(|it| &it.id).join(""), "dbcea");
    assert_eq!(report.listing().iter().map(|it| &it.cause.title).join(""), "dcea");
}

#[test]
fn equal_titles_get_what_tells_them_apart_once() {
    let changes: [(fn(&mut Finding), _); 5] = [
        (|it| it.implementation = "two-2.0".into(), ["t (one-1.0)", "t (two-2.0)"]),
        (|it| it.signatures[0].trigger.0.push(Clause::tag("gaps")), ["t", "t (gaps)"]),
        (|it| it.explanation.locations = explained().locations, ["t", "t (in pack_loop)"]),
        (|it| it.symptom = Symptom::Error, ["t (crash)", "t (error)"]),
        (|_| {}, ["t (a)", "t (b)"]),
    ];
    for (change, expected) in changes {
        let titled = |id| with(finding(id, ""), |it| it.title = "t".into());
        let mut report = report([titled("a"), with(titled("b"), change)]);
        report.refresh();
        assert_eq!(report.findings.iter().map(|it| &it.title).collect_vec(), expected);
        assert_eq!(report.causes.iter().map(|it| &it.title).collect_vec(), expected);
        report.findings.pop();
        report.refresh();
        assert_eq!((&*report.findings[0].title, &report.findings[0].plain_title), ("t", &None));
    }
}
