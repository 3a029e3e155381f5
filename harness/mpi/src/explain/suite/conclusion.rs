//! The two methods of Xiong and Zhang, "Study and Practice of Testing Approaches of Communication
//! Libraries for Parallel Computing". Each gives a suspect, and no proof.

use itertools::Itertools;
use layerfuzz_core::Outcome;

use super::SuiteRun;

/// `confirmed` names the stacks that also fail the program's calls in a plan.
pub fn conclude(runs: &[SuiteRun], confirmed: &[String]) -> String {
    let mut sentences = vec![of_outcomes(runs)];
    let differing = runs.iter().filter(|run| run.differing_line.is_some());
    if let Some(names) =
        Some(differing.map(|run| &run.stack).join(" and ")).filter(|it| !it.is_empty())
    {
        sentences.retain(|_| runs.iter().any(|run| run.outcome == Outcome::Fails));
        sentences.push(format!("The outputs differ on {names}, though the exit status is 0."));
    }
    let recordings = runs.iter().filter_map(|run| Some(&run.recorded.as_ref()?.recording));
    let illegal = recordings.clone().flat_map(|it| &it.illegal).next();
    sentences.extend(illegal.map(|rule| format!("Suspect the program itself too. {rule}")));
    if !confirmed.is_empty() {
        let names = confirmed.join(" and ");
        sentences.push(format!(
            "Calls of the program fail on {names} in a plan too, where they are legal."
        ));
    } else if illegal.is_none() && recordings.count() > 0 {
        sentences.push(
            "Its recorded calls pass with checked data, so the fault is in the program, in their \
             order or timing, or in a call that was not recorded."
                .to_owned(),
        );
    }
    sentences.join("\n")
}

fn of_outcomes(runs: &[SuiteRun]) -> String {
    let with = |outcome| runs.iter().filter(|run| run.outcome == outcome).collect_vec();
    let (failing, passing) = (with(Outcome::Fails), with(Outcome::Passes));
    let names = |runs: &[&SuiteRun]| runs.iter().map(|run| &run.stack).join(" and ");
    let (fails, passes) = (names(&failing), names(&passing));
    let needs_single_copy =
        failing.iter().all(|run| run.without_single_copy == Some(Outcome::Passes));
    let suspect = match (failing.len(), passing.len()) {
        (0, 0) => return "No stack gave a verdict.".to_owned(),
        (0, _) => return format!("The tests pass on {passes}."),
        (1, 0) => format!(
            "The tests fail on {fails}. With no second stack, the upper library is as \
             suspect as the stack."
        ),
        (_, 0) => format!(
            "The tests fail on {fails}. Suspect what they share: a layer below them, or the \
             upper library."
        ),
        _ => format!(
            "The tests pass on {passes} and fail on {fails}. Suspect {fails}, or a layer that \
             only it uses."
        ),
    };
    let hint = if needs_single_copy {
        " They pass without single copy, which points to the transport."
    } else {
        ""
    };
    format!("{suspect}{hint}")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn conclusion(outcomes: &[Outcome], without_single_copy: Outcome) -> String {
        let run = |(stack, outcome): (char, &Outcome)| SuiteRun {
            stack: stack.to_string(),
            is_named: false,
            outcome: *outcome,
            remark: String::new(),
            without_single_copy: Some(without_single_copy),
            cannot_start: false,
            differing_line: None,
            recorded: None,
        };
        conclude(&('a'..).zip(outcomes).map(run).collect_vec(), &[])
    }

    #[test]
    fn one_failing_sibling_is_blamed_and_two_blame_what_they_share() {
        use Outcome::*;
        assert!(conclusion(&[Passes, Fails], Fails).contains("Suspect b,"));
        assert!(conclusion(&[Fails, Fails], Fails).contains("Suspect what they share"));
        assert!(conclusion(&[Fails, Fails], Passes).contains("points to the transport"));
        assert!(conclusion(&[Fails, Inconclusive], Fails).contains("no second stack"));
        assert_eq!(conclusion(&[Passes, Passes], Fails), "The tests pass on a and b.");
    }
}
