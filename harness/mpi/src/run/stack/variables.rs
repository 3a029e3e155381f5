//! The control variables that a library lists, to tell a setting that it has from a mistyped one.

use std::collections::BTreeMap;

use layerfuzz_core::text::nearest;
use layerfuzz_rank::protocol::Variable;

use super::tuning::algorithm_names;

/// Open MPI ignores an unknown name or value, so a plan with one would pass without a word.
#[derive(Debug, PartialEq)]
pub struct Unknown {
    pub message: String,
    /// It is close to something that the library has. Otherwise it may be from another version.
    pub is_typo: bool,
}

#[derive(Default)]
pub struct Variables(BTreeMap<String, Variable>);

impl Variables {
    pub fn new(variables: Vec<Variable>) -> Self {
        Self(variables.into_iter().map(|variable| (variable.name.clone(), variable)).collect())
    }

    fn get(&self, name: &str) -> Option<&Variable> {
        // Open MPI 5 renamed this component, and still takes the old name.
        self.0.get(name).or_else(|| self.0.get(&name.replace("btl_vader_", "btl_sm_")))
    }

    pub fn has(&self, name: &str) -> bool {
        self.get(name).is_some()
    }

    /// Open MPI also takes an algorithm by its number.
    pub fn value_name<'a>(&'a self, name: &str, value: &'a str) -> &'a str {
        let mut choices = self.get(name).into_iter().flat_map(|variable| &variable.choices);
        choices.find(|(number, _)| value.parse() == Ok(*number)).map_or(value, |(_, name)| name)
    }

    /// The message follows the library's name.
    pub fn check(&self, name: &str, value: &str) -> Result<(), Unknown> {
        let unknown = |what: String, near: Option<String>, otherwise: String| Unknown {
            is_typo: near.is_some(),
            message: what + &near.map_or(otherwise, |near| format!("; did you mean `{near}`?")),
        };
        let Some(variable) = self.get(name) else {
            let near = nearest(name, self.0.keys());
            return Err(unknown(format!("has no setting `{name}`"), near, String::new()));
        };
        let what = format!("has no value `{value}` for `{name}`");
        let names = match &variable.choices[..] {
            [] => algorithm_names(variable),
            choices => choices.iter().map(|(_, name)| name.clone()).collect(),
        };
        // MPICH lists values only in the description, each followed by a dash.
        let is_described = variable.description.match_indices(value).any(|(at, _)| {
            variable.description[at + value.len()..].trim_start_matches(' ').starts_with("- ")
        });
        let is_named = names.iter().any(|it| it.eq_ignore_ascii_case(self.value_name(name, value)));
        let is_number =
            value.trim_end_matches(['k', 'K', 'm', 'M', 'g', 'G']).parse::<i64>().is_ok();
        match names.is_empty() {
            _ if is_named || is_described => Ok(()),
            true if is_number || variable.value.is_none() => Ok(()),
            true => Err(Unknown { message: format!("{what}; it takes a number"), is_typo: true }),
            false if is_number && variable.choices.is_empty() => Ok(()),
            false => {
                Err(unknown(what, nearest(value, &names), format!("; it has {}", names.join(", "))))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slip_is_told_from_a_setting_of_another_version() {
        let named =
            |name: &str| Variable { name: name.into(), value: Some(0), ..Variable::default() };
        let choices = vec![(0, "ignore".into()), (2, "chain".into())];
        let variables = Variables::new(vec![
            Variable { choices, ..named("coll_tuned_bcast_algorithm") },
            named("btl_sm_eager_limit"),
        ]);
        let is_typo = |name, value| variables.check(name, value).err().map(|it| it.is_typo);
        for (name, value, expected) in [
            ("coll_tuned_bcast_algorithm", "chain", None),
            ("coll_tuned_bcast_algorithm", "2", None),
            ("btl_vader_eager_limit", "4k", None),
            ("coll_tuned_bcast_algorithm", "chian", Some(true)),
            ("coll_tuned_bcats_algorithm", "chain", Some(true)),
            ("btl_sm_eager_limit", "big", Some(true)),
            ("coll_tuned_bcast_algorithm", "sparbit", Some(false)),
            ("coll_han_priority", "100", Some(false)),
        ] {
            assert_eq!(is_typo(name, value), expected, "{name}={value}");
        }
    }
}
