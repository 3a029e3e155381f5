//! Says in one line what fails, and when.

use itertools::Itertools;
use layerfuzz_core::{Failure, Symptom};
use layerfuzz_rank::protocol::FILE_SIZE;

use super::circumstances::{circumstances, forced_in_words};
use crate::calls::{Call, Class};
use crate::case::{Plan, Step};
use crate::model::features::{Amount, Clause, Features, Property, Tag, Trigger, tags_of};
use crate::model::{Flag, Transfer};
use crate::run::pool::HEAP_SITE;
use crate::sibling::Api;

/// `culprit` is the index of the step at fault, with its features.
pub fn title(
    api: Api,
    plan: &Plan,
    culprit: Option<(usize, Features)>,
    failure: &Failure,
    trigger: &Trigger,
) -> String {
    let index = culprit.as_ref().map_or(0, |(index, _)| *index);
    let (step, features) = culprit.map(|(index, it)| (&plan.steps[index], it)).unzip();
    let own = features.unwrap_or_default().tags;
    let in_order = |clause| tags_of(clause).sorted_by_cached_key(|tag| tag.to_string());
    let tags = trigger.0.iter().flat_map(in_order).collect_vec();
    let has = |tag: &Tag| own.contains(tag) && tags.contains(&tag);

    let mut words = vec![
        step.and_then(|it| failing_function(api, it)).unwrap_or_else(|| "The plan".to_owned()),
    ];
    if let Some(transfer) = step.and_then(Step::transfer)
        && let Some(op) =
            transfer.op.filter(|op| (op.is_predefined() || op.is_one_sided()) && has(&Tag::Op(*op)))
        // A sibling's function may be named after its operator.
        && (api == Api::Mpi || transfer.call == Call::Reduce)
    {
        let mut ops = tags.iter().filter_map(|tag| {
            if let Tag::Op(op) = tag { Some(api.operator_name(*op)) } else { None }
        });
        match transfer.call.class() {
            Class::Local => words = vec![ops.join(" or ")],
            _ => words.push(format!("with {}", api.operator_name(op))),
        }
    }
    let own_first = tags.iter().copied().sorted_by_key(|tag| !own.contains(tag));
    words.extend(types(api, own_first, has(&Property::MixedSignature.into())));
    let letters =
        tags.iter().filter_map(|tag| if let Tag::Topology(it) = tag { Some(it) } else { None });
    words.extend(letters.clone().next().map(|_| format!("in topology {}", letters.format(", "))));
    words.extend(circumstances(has).filter_map(|it| it.phrase_for(api)).map(str::to_owned));
    words.push(match (step.and_then(|step| step.resources().makes), failure.symptom) {
        (_, Symptom::WrongResult) if !failure.site.is_empty() => wrong_number(&failure.site),
        (Some(_), Symptom::WrongResult) => "gives a wrong rank or size".to_owned(),
        _ => verb(failure).to_owned(),
    });
    let is_later = failure.step.is_some_and(|step| step > index);
    words.extend(
        call_around_access(plan, failure).filter(|_| !is_later).map(|it| format!("in {it}")),
    );
    words.extend(trigger.0.iter().filter_map(bound));
    words.extend(other_call(api, plan, index, failure));
    let forced = forced_in_words(&plan.settings).map(|(words, _)| words).join(", ");
    words.extend((!forced.is_empty()).then(|| format!("({forced})")));
    join(&words)
}

/// The other call that the failure of the step at `index` needs.
fn other_call(api: Api, plan: &Plan, index: usize, failure: &Failure) -> Option<String> {
    let is_done = |step: &&Step| step.transfer().is_some_and(|it| !it.has(Flag::Pending));
    let later = failure.step.filter(|step| *step > index).and_then(|step| plan.steps.get(step));
    if let Some(later) = later.filter(is_done) {
        let function = call_around_access(plan, failure).map(str::to_owned).or(api.function(later));
        return Some(format!("in a later {}", function?));
    }
    let earlier = plan.steps[..index].iter().rfind(is_done)?;
    Some(match earlier.transfer()?.call.is_message() {
        true => "after another message".to_owned(),
        false => format!("after {}", api.function(earlier)?),
    })
}

/// The call that returned the error or hung, if it only prepares or ends an access to a window or a
/// file, as a lock or a seek does.
fn call_around_access<'a>(plan: &Plan, failure: &'a Failure) -> Option<&'a str> {
    let step = plan.steps.get(failure.step?)?;
    let mut words = failure.summary.split(|it: char| !it.is_alphanumeric() && it != '_');
    let function = words.find(|word| word.starts_with("MPI_"))?;
    let is_around = step.transfer()?.call.has_target()
        && matches!(failure.symptom, Symptom::Error | Symptom::Hang)
        && ["MPI_Win_", "MPI_File_"].iter().any(|prefix| function.starts_with(prefix))
        && step.function()? != function;
    is_around.then_some(function)
}

/// A step that sends also receives, and wildcards belong to that side.
fn failing_function(api: Api, step: &Step) -> Option<String> {
    let is_about_receiving = |it: &&Transfer| {
        it.has_wildcard()
            || [Flag::Probe, Flag::Cancel, Flag::Roomy].iter().any(|flag| it.has(*flag))
            || (it.has(Flag::ProcNull) && it.has(Flag::Status))
    };
    match step.transfer().filter(is_about_receiving) {
        Some(Transfer { call: Call::Send, form, .. }) if api == Api::Mpi => {
            Some(form.function("recv"))
        }
        _ => api.function(step),
    }
}

fn types<'a>(api: Api, tags: impl Iterator<Item = &'a Tag>, are_mixed: bool) -> Option<String> {
    let types = tags
        .filter_map(|tag| if let Tag::Type(it) = tag { Some(api.type_name(*it)) } else { None });
    match &types.collect_vec()[..] {
        [] => None,
        [_, _, _, ..] if are_mixed => Some("on a mix of types".to_owned()),
        [first, _, _, more @ ..] => Some(format!("on {first} and {} other types", more.len() + 2)),
        few => Some(format!("on {}", few.join(" or "))),
    }
}

fn bound(clause: &Clause) -> Option<String> {
    match clause {
        Clause::AtLeast(Amount::Bytes, least) => Some(format!("from {least} bytes")),
        Clause::AtLeast(Amount::Count, least) => Some(format!("from a count of {least}")),
        Clause::AtLeast(Amount::Repeat, least) => Some(format!("when called {least} times")),
        Clause::AtLeast(Amount::Ranks, least @ 3..) => Some(format!("on {least} ranks")),
        Clause::AtMost(Amount::Ranks, 1) => Some("on one rank".to_owned()),
        _ => None,
    }
}

/// "with A with B" reads better as "with A and B".
fn join(words: &[String]) -> String {
    let starts_with = |word: &String| word.starts_with("with ");
    let mut joined = words.iter().enumerate().map(|(at, word)| {
        match at > 0 && starts_with(&words[at - 1]) && starts_with(word) {
            true => word.replacen("with", "and", 1),
            false => word.clone(),
        }
    });
    joined.join(" ")
}

/// `features` are those of the last step that makes a communicator.
pub fn of_wrong_communicator(plan: &Plan, features: &Features, failure: &Failure) -> String {
    let constructor = plan.steps.iter().rfind(|step| step.resources().makes.is_some());
    let user = plan.steps.iter().rfind(|step| step.transfer().is_some());
    let [constructor, user] =
        [constructor, user].map(|it| it.and_then(Step::function).unwrap_or_default());
    let phrases =
        circumstances(|tag| features.tags.contains(tag)).map(|it| format!(" {}", it.phrase));
    format!(
        "{constructor}{} makes a communicator on which {user} {}",
        phrases.format(""),
        verb(failure)
    )
}

pub fn of_long_plan(api: Api, plan: &Plan, failure: &Failure) -> String {
    let function = failure.step.and_then(|step| api.function(&plan.steps[step]));
    format!(
        "{} {} in a sequence of {} steps",
        function.as_deref().unwrap_or(api.name()),
        verb(failure),
        plan.steps.len()
    )
}

/// `site` is the function or the field that gave the number.
fn wrong_number(site: &str) -> String {
    match site {
        FILE_SIZE => "leaves a file of the wrong size".to_owned(),
        "MPI_Get_count" | "MPI_Get_elements" => "gives a wrong count in its status".to_owned(),
        "MPI_SOURCE" | "MPI_TAG" => format!("gives a wrong {site} in its status"),
        _ => format!("gets a wrong answer from {site}"),
    }
}

fn verb(failure: &Failure) -> &'static str {
    match failure.symptom {
        _ if failure.site == HEAP_SITE => "overruns a heap block",
        Symptom::WrongResult | Symptom::InvalidOutput => "gives wrong data",
        Symptom::Overwrite => "writes where it must not",
        Symptom::EarlyBarrier => "lets a rank leave early",
        Symptom::Hang => "hangs",
        Symptom::Crash => "crashes",
        Symptom::Error => "returns an error",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_title_names_the_call_around_an_access_that_failed() {
        let text = "layerfuzz plan 1\nranks 1\nfile new=1\nfile_write file=1 count=1\n";
        let plan: Plan = text.parse().unwrap();
        let title_for = |function: &str| {
            let summary = format!("At step 2, rank 0 got an error from {function}: MPI_ERR_ARG.");
            let failure = Failure { step: Some(1), ..Failure::new(Symptom::Error, "", summary) };
            title(Api::Mpi, &plan, Some((1, Features::default())), &failure, &Trigger::default())
        };
        assert_eq!(title_for("MPI_File_seek"), "MPI_File_write returns an error in MPI_File_seek");
        assert_eq!(title_for("MPI_File_write"), "MPI_File_write returns an error");
    }
}
