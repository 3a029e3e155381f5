//! Reads plans from text. Each line is a word, then `name=value` fields and flags in any order.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::str::FromStr;
use std::sync::LazyLock;

use layerfuzz_core::text::{self, ParseError, suggestion};
use regex::Regex;
use strum::IntoEnumIterator;

use super::print::MEMORY_NAMES;
use super::term::parse_datatypes;
use super::{
    Call, Completion, Create, Datatype, FORMAT_VERSION, Flag, Method, Plan, Settings, Step,
    Transfer, WORLD, settings,
};
use crate::model::{self, MAX_STEPS};

/// Spaces that people put inside a field.
static LOOSE_SPACES: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\s*([=,>(\[])\s*|\s+([)\]])").expect("the pattern is fixed"));

/// The words that start a line, besides the calls.
const OTHER_WORDS: &str = "ranks set free wait reset finalize dup idup split create create-group \
    cart graph dist-graph inter merge grid row column";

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
        model::validate(&plan).map_err(|broken| {
            ParseError::new(broken.step.map_or(ranks_line, |step| step_lines[step]), broken.rule)
        })?;
        Ok(plan)
    }
}

fn read_line(plan: &mut Plan, line: &str) -> Result<(), String> {
    match Vec::from_iter(line.split_whitespace())[..] {
        ["ranks", _] if plan.ranks != 0 => return Err("`ranks` is given twice".to_owned()),
        ["ranks", ranks] => plan.ranks = value("ranks", ranks)?,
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
        [word, ref rest @ ..] => {
            let mut fields = Fields::new(rest)?;
            plan.steps.push(step(word, &mut fields)?);
            if let Some(name) = fields.unread.keys().next() {
                let hint = suggestion(name, &fields.asked_for);
                return Err(format!("`{word}` has no field or flag `{name}`{hint}"));
            }
        }
        [] => {}
    }
    Ok(())
}

fn step(word: &str, fields: &mut Fields<'_>) -> Result<Step, String> {
    let method = match word {
        "free" => return Ok(Step::Free(fields.required("comm")?)),
        "wait" => return Ok(Step::Wait(fields.choice("by")?.unwrap_or(Completion::All))),
        "reset" => return Ok(Step::Reset),
        "finalize" => return Ok(Step::Finalize),
        "dup" => Method::Dup,
        "idup" => Method::Idup,
        "split" => Method::Split { members: fields.list("members")?, rest: fields.flag("rest") },
        "create" => Method::Create { members: fields.list("members")? },
        "create-group" => Method::CreateGroup { members: fields.list("members")? },
        "cart" => Method::Cart { dims: fields.list("dims")?, periodic: fields.list("periodic")? },
        "graph" => Method::Graph { edges: fields.edges()? },
        "dist-graph" => Method::DistGraph { edges: fields.edges()? },
        "inter" => {
            Method::Inter { members: fields.list("members")?, left: fields.required("left")? }
        }
        "merge" => Method::Merge { swap: fields.flag("swap") },
        "grid" => Method::Grid { members: fields.list("members")?, rows: fields.required("rows")? },
        "row" => Method::Row { index: fields.required("index")? },
        "column" => Method::Column { index: fields.required("index")? },
        _ => {
            let call = word.parse().map_err(|_| {
                let calls = Call::iter().map(|call| call.to_string());
                let known = calls.chain(OTHER_WORDS.split_whitespace().map(String::from));
                format!("unknown step `{word}`{}", suggestion(word, known))
            })?;
            return transfer(call, fields).map(Step::Transfer);
        }
    };
    Ok(Step::Create(Create {
        id: fields.required("new")?,
        parent: fields.optional("from")?.unwrap_or(WORLD),
        method,
        repeat: fields.optional("repeat")?.unwrap_or(1),
    }))
}

fn transfer(call: Call, fields: &mut Fields<'_>) -> Result<Transfer, String> {
    let plain = Transfer::new(call);
    let both = fields.datatypes("type")?.unwrap_or(plain.send);
    let memory = fields.optional::<String>("memory")?.map(|name| {
        let named = MEMORY_NAMES.iter().find(|named| named.1 == name);
        named
            .map(|named| named.0)
            .ok_or_else(|| no_choice("memory", &name, MEMORY_NAMES.map(|it| it.1)))
    });
    let (counts, buffers) = (fields.list("count")?, fields.list("buffers")?);
    Ok(Transfer {
        call,
        form: fields.choice("form")?.unwrap_or(plain.form),
        comm: fields.optional("comm")?.unwrap_or(plain.comm),
        root: fields.optional("root")?.unwrap_or(plain.root),
        to: fields.optional("to")?.unwrap_or(plain.to),
        op: fields.choice("op")?.or(plain.op),
        counts: if counts.is_empty() { plain.counts } else { counts },
        send: fields.datatypes("send")?.unwrap_or_else(|| both.clone()),
        recv: fields.datatypes("recv")?.unwrap_or(both),
        order: fields.choice("order")?.unwrap_or(plain.order),
        hole: fields.optional("hole")?.unwrap_or(plain.hole),
        buffers: match buffers[..] {
            [] => plain.buffers,
            [send, recv] => [send, recv],
            _ => return Err("`buffers` takes two slots".to_owned()),
        },
        skew: fields.optional("skew")?.unwrap_or(plain.skew),
        memory: memory.transpose()?.unwrap_or(plain.memory),
        seed: fields.optional("seed")?.unwrap_or(plain.seed),
        period: fields.optional("period")?.unwrap_or(plain.period),
        repeat: fields.optional("repeat")?.unwrap_or(plain.repeat),
        late: fields.optional("late")?,
        mode: fields.choice("mode")?.unwrap_or(plain.mode),
        topology: fields.optional("topology")?,
        flags: Flag::iter().filter(|flag| fields.flag(&flag.to_string())).collect(),
    })
}

fn value<T: FromStr>(name: &str, text: &str) -> Result<T, String> {
    text.parse().map_err(|_| format!("`{text}` is not a value for `{name}`"))
}

fn no_choice(name: &str, text: &str, choices: impl IntoIterator<Item = impl Display>) -> String {
    format!("`{text}` is not a value for `{name}`{}", suggestion(text, choices))
}

struct Fields<'a> {
    /// A flag has no value.
    unread: BTreeMap<&'a str, Option<&'a str>>,
    /// The names that were looked for in vain, while some field was still unread.
    asked_for: Vec<String>,
}

impl<'a> Fields<'a> {
    fn new(words: &[&'a str]) -> Result<Self, String> {
        let mut fields = BTreeMap::new();
        for word in words {
            let (name, text) = word.split_once('=').map_or((*word, None), |(a, b)| (a, Some(b)));
            if fields.insert(name, text).is_some() {
                return Err(format!("`{name}` is given twice"));
            }
        }
        Ok(Self { unread: fields, asked_for: Vec::new() })
    }

    fn text(&mut self, name: &str) -> Result<Option<&'a str>, String> {
        self.note(name);
        self.unread
            .remove(name)
            .map(|text| text.ok_or_else(|| format!("`{name}` needs a value")))
            .transpose()
    }

    fn flag(&mut self, name: &str) -> bool {
        self.note(name);
        self.unread.get(name) == Some(&None) && self.unread.remove(name).is_some()
    }

    fn note(&mut self, name: &str) {
        if !self.unread.is_empty() && !self.unread.contains_key(name) {
            self.asked_for.push(name.to_owned());
        }
    }

    fn choice<T: FromStr + IntoEnumIterator + Display>(
        &mut self,
        name: &str,
    ) -> Result<Option<T>, String> {
        let parse = |text: &str| text.parse().map_err(|_| no_choice(name, text, T::iter()));
        self.text(name)?.map(parse).transpose()
    }

    fn optional<T: FromStr>(&mut self, name: &str) -> Result<Option<T>, String> {
        self.text(name)?.map(|text| value(name, text)).transpose()
    }

    fn required<T: FromStr>(&mut self, name: &str) -> Result<T, String> {
        self.optional(name)?.ok_or_else(|| format!("`{name}=` is missing"))
    }

    fn list<T: FromStr>(&mut self, name: &str) -> Result<Vec<T>, String> {
        let items = self.text(name)?.into_iter().flat_map(|text| text.split(','));
        items.map(|item| value(name, item)).collect()
    }

    fn edges(&mut self) -> Result<Vec<(usize, usize)>, String> {
        let edge = |text: &String| {
            let (from, to) = text.split_once('>').ok_or("an edge is written as in `0>1`")?;
            Ok((value("edges", from)?, value("edges", to)?))
        };
        self.list::<String>("edges")?.iter().map(edge).collect()
    }

    fn datatypes(&mut self, name: &str) -> Result<Option<Vec<Datatype>>, String> {
        self.text(name)?.map(parse_datatypes).transpose()
    }
}
