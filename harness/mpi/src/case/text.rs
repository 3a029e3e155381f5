//! Plans as text. After the header, each line is the ranks, a setting or a step.

use std::fmt;
use std::str::FromStr;
use std::sync::LazyLock;

use layerfuzz_core::text::{self, ParseError};
use regex::Regex;

use super::plan::MAX_STEPS;
use super::{Plan, Step};
use crate::area::parse_value;
use crate::model::{Settings, settings};

const FORMAT_VERSION: u32 = 1;

/// Spaces that people put inside a field.
static LOOSE_SPACES: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\s*([=,>(\[])\s*|\s+([)\]])").expect("the pattern is fixed"));

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}\nranks {}", text::header("plan", FORMAT_VERSION), self.ranks)?;
        self.settings.iter().try_for_each(|(name, value)| writeln!(f, "set {name}={value}"))?;
        self.steps.iter().try_for_each(|step| writeln!(f, "{step}"))
    }
}

impl FromStr for Plan {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let mut plan = Self { ranks: 0, settings: Settings::new(), steps: Vec::new() };
        let (mut step_lines, mut ranks_line) = (Vec::new(), 1);
        for (number, line) in text::body(text, "plan", FORMAT_VERSION)? {
            let line = LOOSE_SPACES.replace_all(line, "$1$2");
            read_line(&mut plan, &line).map_err(|message| ParseError::new(number, message))?;
            step_lines.resize(plan.steps.len(), number);
            if line.starts_with("ranks") {
                ranks_line = number;
            }
        }
        plan.validate().map_err(|broken| {
            ParseError::new(broken.step.map_or(ranks_line, |step| step_lines[step]), broken.rule)
        })?;
        Ok(plan)
    }
}

fn read_line(plan: &mut Plan, line: &str) -> Result<(), String> {
    match Vec::from_iter(line.split_whitespace())[..] {
        ["ranks", _] if plan.ranks != 0 => return Err("`ranks` is given twice".to_owned()),
        ["ranks", ranks] => plan.ranks = parse_value("ranks", ranks)?,
        ["ranks", ..] => return Err("expected `ranks N`".to_owned()),
        ["set", ref words @ ..] => {
            let setting = <[&str; 1]>::try_from(words).ok().and_then(|[word]| word.split_once('='));
            let (name, value) = setting.ok_or("expected `set NAME=VALUE`")?;
            settings::check(name, value)?;
            if plan.settings.insert(name.to_owned(), value.to_owned()).is_some() {
                return Err(format!("`{name}` is set twice"));
            }
        }
        _ if plan.steps.len() == MAX_STEPS => {
            return Err(format!("the plan is longer than the limit of {MAX_STEPS} steps"));
        }
        [word, ref fields @ ..] => plan.steps.push(Step::parse(word, fields, &["ranks", "set"])?),
        [] => {}
    }
    Ok(())
}
