//! Compares what a target printed with the right answer, bit for bit, in all that is specified.

use layerfuzz_core::{Failure, Mismatch, Symptom, Verdict};

use crate::language::eval::{Output, Trace};
use crate::language::value::Unspecified;
use crate::language::{Program, Scalar, Type};

/// The site of a failure in which a printed value is wrong.
pub const WRONG_VALUE: &str = "value";

/// The remark on a value that is only rounded the wrong way.
pub const ONE_ULP: &str = "1 ULP apart";

#[derive(Clone)]
pub struct TestProgram {
    pub program: Program,
    pub trace: Trace,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Printed {
    Bits(u64),
    /// A number, or a float and then what its text lost.
    Text(String),
}

/// Why a run gave no output to judge.
#[derive(Debug)]
pub enum RunError {
    Failed(Box<Failure>),
    Refused(String),
    Inconclusive(String),
    /// Our own set-up is at fault.
    Broken(anyhow::Error),
}

pub type RunResult<T> = Result<T, RunError>;

/// How the reason for an inconclusive verdict starts when the target declined the program.
pub const REFUSED: &str = "refused: ";

impl RunError {
    pub fn verdict(self) -> anyhow::Result<Verdict> {
        match self {
            Self::Failed(failure) => Ok(Verdict::Fail(failure)),
            Self::Refused(reason) => Ok(Verdict::Inconclusive(format!("{REFUSED}{reason}"))),
            Self::Inconclusive(reason) => Ok(Verdict::Inconclusive(reason)),
            Self::Broken(error) => Err(error),
        }
    }
}

impl From<anyhow::Error> for RunError {
    fn from(error: anyhow::Error) -> Self {
        Self::Broken(error)
    }
}

impl From<Failure> for RunError {
    fn from(failure: Failure) -> Self {
        Self::Failed(Box::new(failure))
    }
}

pub fn cut_short() -> RunError {
    Failure::new(Symptom::Crash, "cut short", "the program stops before its end").into()
}

/// Reads the report of our own backends: a line for each program, with the bits of each value.
pub fn read_bits(report: &str) -> Vec<Vec<Printed>> {
    let word = |it: &str| {
        u64::from_str_radix(it, 16).map_or_else(|_| Printed::Text(it.into()), Printed::Bits)
    };
    report.lines().map(|line| line.split_whitespace().map(word).collect()).collect()
}

impl Printed {
    pub fn read_as(&self, ty: &Type) -> Option<Scalar> {
        let text = match self {
            Self::Bits(bits) => {
                return Some(Scalar::from_bits(ty, *bits)).filter(|it| it.bits() == *bits);
            }
            Self::Text(text) => text.trim(),
        };
        if !ty.is_float() {
            let whole = text.parse::<i64>().ok()?;
            return Some(Scalar::from_bits(ty, whole as u64)).filter(|it| it.integer() == whole);
        }
        let (shown, lost) = text.split_once(' ').unwrap_or((text, "0"));
        let (shown, lost) = (shown.parse::<f64>().ok()?, lost.parse::<f64>().ok()?);
        Some(Scalar::near(ty, if shown.is_finite() && lost != 0.0 { shown + lost } else { shown }))
    }

    fn describe(&self, ty: &Type) -> String {
        match (self.read_as(ty), self) {
            (Some(scalar), _) => scalar.to_string(),
            (None, Self::Bits(bits)) => format!("{bits:#x}"),
            (None, Self::Text(text)) => format!("`{text:.80}`"),
        }
    }
}

fn is_right(expected: &Output, printed: &Printed) -> bool {
    printed.read_as(&expected.value.ty()).is_some_and(|actual| match expected.open {
        Unspecified::Nothing => actual == expected.value,
        Unspecified::Sign => actual.number().abs() == expected.value.number().abs(),
        Unspecified::Convention => true,
    })
}

pub fn against_model(expected: &[Output], printed: &[Printed]) -> Verdict {
    let wrong =
        expected.iter().zip(printed).position(|(expected, printed)| !is_right(expected, printed));
    if expected.len() != printed.len() {
        let (count, found) = (expected.len(), printed.len());
        let site = if found > count { "extra output" } else { "missing output" };
        let mut failure =
            Failure::new(Symptom::WrongResult, site, format!("prints {found} values, not {count}"));
        let list = |values: Vec<String>| values[..values.len().min(12)].join(", ");
        let types = expected.iter().map(|it| it.value.ty()).chain(std::iter::repeat(Type::F64));
        failure.mismatches = vec![Mismatch {
            place: "the printed values".to_owned(),
            expected: list(expected.iter().map(|it| it.value.to_string()).collect()),
            actual: list(printed.iter().zip(types).map(|(it, ty)| it.describe(&ty)).collect()),
            remark: String::new(),
        }];
        failure.step = wrong.or(count.checked_sub(1).map(|last| last.min(found)));
        return failure.into();
    }
    wrong.map_or(Verdict::Pass, |at| wrong_value(at, expected[at].value, &printed[at]).into())
}

pub fn wrong_value(step: usize, expected: Scalar, printed: &Printed) -> Failure {
    let ty = expected.ty();
    let summary = format!("prints {}, not {expected}", printed.describe(&ty));
    let with_bits = |it: Scalar| {
        if ty.is_float() { format!("{it} ({:#x})", it.bits()) } else { it.to_string() }
    };
    let actual = printed.read_as(&ty);
    let mismatch = Mismatch {
        place: format!("value {step}"),
        expected: with_bits(expected),
        actual: actual.map_or_else(|| printed.describe(&ty), with_bits),
        remark: actual
            .filter(|_| ty.is_float())
            .map(|actual| distance(expected, actual))
            .unwrap_or_default(),
    };
    Failure {
        step: Some(step),
        mismatches: vec![mismatch],
        ..Failure::new(Symptom::WrongResult, WRONG_VALUE, summary)
    }
}

fn distance(expected: Scalar, actual: Scalar) -> String {
    let rank = |it: Scalar| {
        let magnitude = i128::from(Scalar::near(&it.ty(), it.number().abs()).bits());
        if it.number().is_sign_negative() { -magnitude } else { magnitude }
    };
    match rank(expected).abs_diff(rank(actual)) {
        _ if expected.is_nan() || actual.is_nan() => "only one is a NaN".to_owned(),
        _ if expected.number() == -actual.number() => "only the sign differs".to_owned(),
        1 => ONE_ULP.to_owned(),
        ulps => format!("{ulps} ULPs apart"),
    }
}
