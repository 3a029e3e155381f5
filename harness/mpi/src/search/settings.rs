//! Draws the settings of a launch.

use itertools::Itertools;

use crate::case::Conditions;
use crate::model::Settings;
use crate::model::settings::{self, DEVICE_COLLECTIVES, IO, NODES, OSC, TRANSPORT};
use crate::random::{Choices, Focus};
use crate::run::stack::{Tunable, Tuning};

/// The priority that puts a component before all others.
const PREFERRED: &str = "100";

fn draw_placement(
    tuning: &Tuning,
    random: &mut Choices<'_, '_>,
    ranks: usize,
    transport_percent: usize,
) -> Settings {
    let mut settings = Settings::new();
    if !tuning.transports.is_empty() && random.percent(transport_percent) {
        settings.insert(TRANSPORT.to_owned(), random.pick(&tuning.transports).to_string());
    }
    if tuning.simulates_nodes && ranks > 2 && random.percent(30) {
        settings.insert(NODES.to_owned(), random.between(2, 3).to_string());
    }
    settings
}

/// A sibling has few settings, so each is often forced. With no others, its transport always is.
pub fn draw_for_sibling(tuning: &Tuning, random: &mut Choices<'_, '_>) -> Settings {
    let mut settings =
        draw_placement(tuning, random, 0, if tuning.parameters.is_empty() { 100 } else { 15 });
    for Tunable { name, values } in random.some(60, &tuning.parameters) {
        settings.insert(name.clone(), random.pick(values).clone());
    }
    settings
}

/// For any focus but collectives. Their algorithms stay as they are.
pub fn draw_for_focus(
    tuning: &Tuning,
    random: &mut Choices<'_, '_>,
    ranks: usize,
    focus: Focus,
    use_count: impl Fn(&str, &str) -> u64,
) -> Settings {
    let is_own = |it: &&Tunable| match focus {
        Focus::OneSided => settings::is_for_windows(&it.name),
        Focus::Files => settings::is_for_files(&it.name),
        _ => false,
    };
    let has_components = tuning.frameworks.iter().any(|it| is_own(&it));
    let mut settings = draw_placement(tuning, random, ranks, if has_components { 15 } else { 70 });
    for Tunable { name, values } in tuning.frameworks.iter().filter(is_own) {
        let is_under_romio = settings.get(IO).is_some_and(|it| it == "romio");
        if !is_under_romio && random.percent(if name == OSC { 90 } else { 55 }) {
            let least_used = values.iter().min_set_by_key(|value| use_count(name, value));
            settings.insert(name.clone(), random.pick(least_used).clone());
        }
    }
    let percent = random.pick([0, 0, 25]);
    let of_messages = tuning
        .parameters
        .iter()
        .filter(|it| it.name.ends_with("eager_limit") || it.name == settings::UCX_THRESHOLD);
    let parameters = tuning
        .framework_parameters
        .iter()
        .filter(is_own)
        .chain(of_messages.filter(|_| !has_components));
    for Tunable { name, values } in random.some(percent, parameters) {
        settings.insert(name.clone(), random.pick(values).clone());
    }
    settings
}

/// It forces many things at once, since a launch costs much.
/// `use_count` says how much a value has been tried, and the least used ones mostly win.
pub fn draw_settings(
    tuning: &Tuning,
    random: &mut Choices<'_, '_>,
    ranks: usize,
    algorithm_percent: usize,
    use_count: impl Fn(&str, &str) -> u64,
) -> Settings {
    let mut settings = draw_placement(tuning, random, ranks, 25);
    if !tuning.components.is_empty() && random.percent(25) {
        let least_used = tuning.components.iter().min_set_by_key(|name| use_count(name, PREFERRED));
        settings.insert(random.pick(least_used).clone(), PREFERRED.to_owned());
    }
    if tuning.has_device_collectives && random.percent(75) {
        settings.insert(DEVICE_COLLECTIVES.to_owned(), "none".to_owned());
    }
    let share_of_parameters = random.pick([0, 15, 50]);
    let mut tunables = random.some(algorithm_percent, &tuning.algorithms);
    tunables.extend(random.some(share_of_parameters, &tuning.parameters));
    // With no segment size, a segmented algorithm falls back to a plain one.
    if random.percent(25) {
        tunables.extend(tuning.parameters.iter().filter(|tunable| tunable.is_segment_size()));
    }
    for tunable in tunables {
        // A value that cannot be used would stay the least used, and keep the others out.
        let is_allowed = |value: &&String| {
            let setting = Settings::from([(tunable.name.clone(), (*value).clone())]);
            Conditions::of(&setting).broken_by_launch(ranks).is_none()
        };
        let mut values = Vec::from_iter(tunable.values.iter().filter(is_allowed));
        if random.percent(85) {
            values = values.into_iter().min_set_by_key(|value| use_count(&tunable.name, value));
        }
        if !values.is_empty() {
            settings.insert(tunable.name.clone(), random.pick(values).clone());
        }
    }
    settings
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::run::stack::Tunable;

    #[test]
    fn an_algorithm_that_cannot_run_gives_its_turn_to_another() {
        let name = "coll_tuned_alltoall_algorithm".to_owned();
        let values = vec!["two_proc".into(), "pairwise".into()];
        let tuning = Tuning {
            algorithms: vec![Tunable { name: name.clone(), values }],
            ..Tuning::default()
        };
        let mut entropy = layerfuzz_core::Entropy::new(1);
        let forced = (0..100).filter_map(|_| {
            let use_count = |_: &str, value: &str| u64::from(value == "pairwise");
            draw_settings(&tuning, &mut Choices(&mut entropy.draw(64)), 5, 85, use_count)
                .remove(&name)
        });
        let forced = forced.collect_vec();
        assert!(forced.len() > 70 && forced.iter().all(|it| it == "pairwise"), "{forced:?}");
    }
}
