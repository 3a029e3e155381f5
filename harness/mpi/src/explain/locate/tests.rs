//! Ranking and grouping on made-up traces.

use layerfuzz_core::{Failure, Layer, Symptom};

use super::{Evidence, Fault, Place, Run, cause_keys, rank};
use crate::case::Plan;

/// A run is written as its ranks, separated by `|`. Each word is a function with eight blocks, and
/// `f#2` is one more block of `f`.
fn evidence(failing: &str, passing: &[&str]) -> Evidence {
    let mut names = Vec::<String>::new();
    let mut run = |text: &str| {
        let rank = |words: &str| {
            let blocks = words.split_whitespace().flat_map(|word| match word.contains('#') {
                true => vec![word.to_owned()],
                false => (0..8).map(|block| format!("{word}#.{block}")).collect(),
            });
            let mut number = |name: String| {
                names.extend((!names.contains(&name)).then(|| name.clone()));
                names.iter().position(|it| *it == name).unwrap()
            };
            blocks.map(|name| (number(name), 1)).collect()
        };
        Run(text.split('|').map(rank).collect())
    };
    let (failing, passing) = (run(failing), passing.iter().map(|text| run(text)).collect());
    let blocks = names.iter().map(|name| place(name.split('#').next().unwrap())).collect();
    Evidence { blocks, failing, passing, ..Evidence::default() }
}

fn place(function: &str) -> Place {
    Place { function: function.to_owned(), file: None, line: None }
}

/// The likeliest function and the cause keys.
fn explained(steps: &str, layer: Layer, evidence: &Evidence) -> (String, Vec<String>) {
    let plan: &Plan = &format!("layerfuzz plan 1\nranks 2\n{steps}").parse().unwrap();
    let failure = &Failure::new(Symptom::WrongResult, "", "");
    let fault = Fault {
        plan,
        failure,
        layer,
        forced: plan.settings.clone(),
        api: crate::sibling::Api::Mpi,
    };
    let suspects = rank::suspects(&fault, evidence);
    let keys = cause_keys::of(&fault, evidence, &suspects);
    (suspects[0].location.function.clone(), keys.into_iter().collect())
}

#[test]
fn each_kind_of_evidence_leads_to_its_function() {
    let likeliest = |layer, evidence: &Evidence| explained("bcast root=1", layer, evidence).0;
    let passing = ["PMPI_Bcast bcast_tree send", "PMPI_Gather send"];
    let mut same_code = evidence("PMPI_Bcast bcast_tree send", &passing);
    assert_eq!(likeliest(Layer::Collective, &same_code), "bcast_tree");
    same_code.allocation = ["checked_malloc", "stage", "bcast_tree"].map(place).into();
    assert_eq!(likeliest(Layer::Collective, &same_code), "stage");

    let error = evidence("wait status status#1 MPIR_Err_create_code format", &["wait status"]);
    assert_eq!(likeliest(Layer::Request, &error), "status");

    let parted = "PMPI_Bcast | PMPI_Bcast bcast_tree";
    let together = "PMPI_Bcast bcast_tree | PMPI_Bcast bcast_tree";
    assert_eq!(likeliest(Layer::Collective, &evidence(parted, &[together])), "PMPI_Bcast");
    assert_eq!(likeliest(Layer::Collective, &evidence(parted, &[parted])), "bcast_tree");
}

#[test]
fn one_cause_needs_one_place_and_one_kind_of_input() {
    let is_one_cause = |findings: [(&str, &str); 2]| {
        let [a, b] = findings.map(|(steps, trace)| {
            explained(steps, Layer::Collective, &evidence(trace, &["send"])).1
        });
        a.iter().any(|key| b.contains(key))
    };
    let (offset, empty) = ("type=indexed([1],[1],int)", "count=0 recv=contiguous(0,int)");
    let tree = ("bcast root=1", "bcast_tree");
    assert!(is_one_cause([tree, ("bcast root=1 count=3 type=double_int", "bcast_tree")]));
    assert!(!is_one_cause([tree, ("bcast root=1", "bcast_chain")]));
    assert!(!is_one_cause([tree, (&format!("bcast {offset}"), "bcast_tree")]));

    let in_two_calls = |data: &str| {
        is_one_cause([
            (&format!("bcast {data}"), "PMPI_Bcast | PMPI_Bcast bcast_tree"),
            (&format!("scatter {data}"), "PMPI_Scatter | PMPI_Scatter scatter_linear"),
        ])
    };
    assert!(in_two_calls(empty));
    assert!(!in_two_calls("root=1"));
}
