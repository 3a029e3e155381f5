//! Draws the settings of a launch.

use itertools::Itertools;

use crate::case::Conditions;
use crate::model::Settings;
use crate::model::settings::{DEVICE_COLLECTIVES, NODES, TRANSPORT};
use crate::random::Choices;
use crate::run::stack::Tuning;

/// The priority that puts a component before all others.
const PREFERRED: &str = "100";

/// It forces many things at once, since a launch costs much.
/// `use_count` says how much a value has been tried, and the least used ones mostly win.
pub fn draw_settings(
    tuning: &Tuning,
    random: &mut Choices<'_, '_>,
    ranks: usize,
    algorithm_percent: usize,
    use_count: impl Fn(&str, &str) -> u64,
) -> Settings {
    let mut settings = Settings::new();
    if !tuning.transports.is_empty() && random.percent(25) {
        settings.insert(TRANSPORT.to_owned(), random.pick(&tuning.transports).to_string());
    }
    if tuning.simulates_nodes && ranks > 2 && random.percent(30) {
        settings.insert(NODES.to_owned(), random.between(2, 3).to_string());
    }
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
