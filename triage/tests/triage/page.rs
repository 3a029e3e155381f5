//! The page in a real browser.

use std::fs;

use layerfuzz_core::{CoverageTable, Symptom, Tally};
use layerfuzz_triage::{KnownFile, Report, render};
use tempfile::{TempDir, tempdir};

use crate::browser::Browser;
use crate::fake::*;
use crate::reports::{reported, with_causes};

/// With an accepted finding, and a failure that was not triaged.
fn with_all_kinds() -> (TempDir, Report) {
    let (folder, _) = reported();
    let fake = Fake::new(3, &[bug('z', 1)]);
    let known = KnownFile::read(&folder.path().join("known.toml")).unwrap();
    let report = session(fake, folder.path(), &known, |session| {
        session.limit_time(std::time::Duration::ZERO);
        session.submit(layerfuzz_core::CampaignKind::Mpi, &calls("z9").to_string(), "in").unwrap();
    });
    assert!(!report.untriaged.is_empty() && report.findings.iter().any(|it| it.accepted.is_some()));
    (folder, report)
}

fn empty() -> (TempDir, Report) {
    let folder = tempdir().unwrap();
    let report = run_in(Fake::new(1, &[]), folder.path());
    (folder, report)
}

fn findings(browser: &mut Browser) -> Vec<String> {
    browser.visible(".finding", "id")
}

fn notice(browser: &mut Browser) -> String {
    browser.visible("#notice", "textContent").concat()
}

#[test]
fn causes_lead_in_order_with_their_reasons_and_markup_stays_text() {
    let (folder, report) = with_causes();
    let browser = &mut Browser::open(folder.path(), "");
    assert_eq!(
        browser.visible(".card", "id")[..2],
        Vec::from_iter(report.causes.iter().map(|it| it.id.clone()))
    );
    let headers = browser.visible(".cause header", "innerText");
    assert!(
        headers[0].starts_with("1. c fails") && headers[0].contains("pack_loop (src/pack.c:42)")
    );
    assert!(
        headers[1].contains("Why low") && headers[1].contains("forced settings; crashes"),
        "{headers:?}"
    );
    assert_eq!(
        browser.eval("[document.title, document.scripts.length]"),
        serde_json::json!(["layerfuzz: 2 open causes", 1])
    );
}

#[test]
fn the_address_follows_the_view_and_each_cause_has_a_link() {
    let (folder, report) = with_causes();
    let [c, b, a] = &report.findings[..] else { panic!("{:?}", minimal_cases(&report)) };
    let browser = &mut Browser::open(folder.path(), "");
    browser.click("[name=defaults]");
    [c, b].iter().for_each(|it| browser.click(&format!("[id='{}'] > summary", it.id)));
    browser.reload();
    assert_eq!(findings(browser), [&*c.id, &b.id]);
    assert_eq!(browser.visible(".finding[open]", "id"), [&*c.id, &b.id]);

    browser.click(&format!(".cause header a[href='#{}']", c.cause));
    browser.wait_until(&format!("location.hash == '#{}'", c.cause));
    // A link shows its cause, whatever the filters say.
    browser.visit(
        &folder.path().join("report.html"),
        &format!("?priority=high&symptom=hang#{}", a.cause),
    );
    assert_eq!(findings(browser), [&*c.id, &a.id]);
}

#[test]
fn going_back_gives_the_same_view() {
    let (folder, report) = with_all_kinds();
    let browser = &mut Browser::open(folder.path(), "");
    browser.search("transport");
    let filtered = findings(browser);
    assert_eq!(filtered.len(), 1);

    browser.click(".cause:not([hidden]) header a[href^='#issue']");
    browser.wait_until("document.querySelector('[id^=issue-][open]') != null");
    browser.eval("history.back()");
    browser.wait_until("location.hash == '' && !document.querySelector('.finding[open]')");
    assert_eq!(findings(browser), filtered);

    browser.visit(&folder.path().join(report.findings[0].reproducer.clone().unwrap()), "");
    browser.go_back(2);
    assert_eq!(
        (findings(browser), browser.visible("[name=text]", "value")),
        (filtered, vec!["transport".to_owned()])
    );
}

#[test]
fn the_counts_of_the_table_match_the_list() {
    let (folder, _) = with_causes();
    let browser = &mut Browser::open(folder.path(), "");
    assert_eq!(browser.visible(".matrix button", "textContent"), ["2"]);
    browser.click("[name=defaults]");
    assert_eq!(browser.visible(".matrix button", "textContent"), ["1"]);
    browser.click(".matrix button");
    assert_eq!(browser.eval("location.search"), "?layer=collective&code=one-1.0&defaults=on");
    assert_eq!(browser.visible(".cause", "id").len(), 1);
}

#[test]
fn never_reached_is_true_and_names_idle_targets_and_what_is_not_covered() {
    let (folder, mut report) = with_all_kinds();
    let row = |name: &str, count: Option<u64>| {
        (name.to_owned(), count.map(|it| ("small".to_owned(), it)).into_iter().collect())
    };
    let rows = [
        ("a, plain", None),
        ("q, plain", None),
        ("q, way=ring", None),
        ("r, plain", None),
        ("r, way=tree", Some(4)),
        ("s, way=tree", None),
    ];
    let rows = rows.map(|(name, count)| row(name, count)).into();
    report.coverage = vec![CoverageTable { target: "one-1.0".into(), title: "Calls".into(), rows }];
    report
        .runs
        .iter_mut()
        .filter(|it| it.target == "two-2.0")
        .for_each(|it| it.tally = Tally::default());
    render::write_all(folder.path(), &report).unwrap();

    let browser = &mut Browser::open(folder.path(), "#unreached");
    browser.click("#unreached summary");
    let items = browser.visible("#unreached li", "innerText");
    assert_eq!(items[..4], ["two-2.0", "q", "s", "way: ring"]);
    assert!(
        items[4].contains("GPU buffers") && items[5].contains("float campaign did not run"),
        "{items:?}"
    );
}

#[test]
fn the_page_alone_has_the_issue_and_the_reproducer_to_copy() {
    let ((folder, report), alone) = (with_all_kinds(), tempdir().unwrap());
    fs::copy(folder.path().join("report.html"), alone.path().join("report.html")).unwrap();
    let finding = &report.findings[0];
    let browser = &mut Browser::open(alone.path(), &format!("#{}", finding.id));
    let dead = "[...document.links].filter(it => !document.getElementById(it.hash.slice(1))).map(it => it.href)";
    assert_eq!(browser.eval(dead), serde_json::json!([]));

    browser
        .eval("document.querySelectorAll('.finding[open] details').forEach(it => it.open = true)");
    for (what, file) in [("issue", "issue.md"), ("reproducer", "repro.c")] {
        let find = format!(
            "[...document.querySelectorAll('.finding[open] .copy')].find(it => it.textContent == 'Copy the {what}')"
        );
        browser.eval(&format!("{find}.id = 'copy-{what}'"));
        browser.click(&format!("#copy-{what}"));
        browser
            .wait_until(&format!("document.getElementById('copy-{what}').textContent == 'Copied'"));
        let text = fs::read_to_string(folder.path().join(finding.path(file))).unwrap();
        assert_eq!(
            browser.eval("navigator.clipboard.readText()"),
            layerfuzz_core::text::printable(&text)
        );
    }
}

#[test]
fn an_address_gives_what_it_asks_for_or_a_notice() {
    let (folder, _) = with_causes();
    let (browser, page) =
        (&mut Browser::open(folder.path(), ""), folder.path().join("report.html"));
    for (tail, shown, said) in [
        ("?layer=transport", 0, "has the layer \"transport\""),
        ("?defaults=off", 3, ""),
        ("?defaults=on", 2, ""),
        ("?defaults=maybe", 3, "takes on or off"),
        ("?colour=red", 3, "no filter called \"colour\""),
        ("#0badc0de", 3, "no cause or finding \"0badc0de\""),
    ] {
        browser.visit(&page, tail);
        let (count, notice) = (findings(browser).len(), notice(browser));
        assert!(
            count == shown && notice.contains(said) && notice.is_empty() == said.is_empty(),
            "{tail}: {count}, {notice}"
        );
    }
    let (folder, _) = empty();
    browser.visit(&folder.path().join("report.html"), "?layer=transport#0badc0de");
    assert!(notice(browser).contains("no findings") && notice(browser).contains("0badc0de"));
}

#[test]
fn a_search_finds_what_matches_every_word() {
    let folder = tempdir().unwrap();
    let bugs =
        [Bug { symptom: Symptom::Hang, ..bug('a', 50) }, Bug { targets: vec![1], ..bug('b', 70) }];
    let report = run_in(Fake::new(1, &bugs), folder.path());
    let browser = &mut Browser::open(folder.path(), "");
    let [a, b] = ["a", "b"]
        .map(|call| report.findings.iter().find(|it| it.operations == [call]).unwrap().id.clone());
    // The first finding passes on the second target, which is no reason to show it.
    for (words, expected) in [("two-2.0", vec![b]), ("HANGS  a50", vec![a]), ("hangs b70", vec![])]
    {
        browser.search(words);
        assert_eq!(findings(browser), expected, "{words}");
    }
    assert_eq!(browser.visible("#none", "id").len(), 1);
}

#[test]
fn all_of_it_is_readable_on_a_phone_and_with_a_long_error() {
    const CUT_OFF: &str = "[...document.querySelectorAll('body *')].filter(it => it.checkVisibility() \
        && (it.getBoundingClientRect().right > innerWidth || it.clientWidth && it.scrollWidth > it.clientWidth + 1))\
        .filter(it => !it.closest('svg, select')).map(it => it.outerHTML.slice(0, 80))";
    let long = "x".repeat(3000);
    for (folder, mut report) in [with_all_kinds(), with_causes(), empty()] {
        for finding in &mut report.findings {
            (finding.evidence[0].experiment, finding.failure.output) = (long.clone(), long.clone());
            finding.timeline[0].ranks = (0..32).collect();
        }
        report.untriaged.iter_mut().for_each(|it| it.failure.summary = long.clone());
        report.runs[0].tally.failed_launch_reason = Some(long.clone());
        report.invocations[0].command = long.clone();
        render::write_all(folder.path(), &report).unwrap();
        let browser = &mut Browser::open(folder.path(), "");
        browser.eval("document.querySelectorAll('details').forEach(it => it.open = true)");
        for width in [390, 800, 1280] {
            browser.set_width(width);
            assert_eq!(browser.eval(CUT_OFF), serde_json::json!([]), "at {width} px");
        }
    }
}

#[test]
fn the_tab_key_starts_at_the_filters_and_nothing_needs_a_hover() {
    let (folder, mut report) = with_all_kinds();
    report.findings[0].passes_on = (0..5).map(|level| format!("cc-1.0 -O{level}")).collect();
    render::write_all(folder.path(), &report).unwrap();
    let browser = &mut Browser::open(folder.path(), "");
    for name in ["text", "priority", "layer", "code", "target", "symptom", "status", "defaults"] {
        browser.press_tab();
        assert_eq!(browser.eval("document.activeElement.name"), name);
    }
    assert_eq!(browser.eval("document.querySelectorAll('[title], svg title').length"), 0);
    browser.click(".finding > summary");
    browser.click(".finding dd summary");
    assert_eq!(browser.visible(".finding dd li", "textContent"), report.findings[0].passes_on);
}
