//! Compares what a target printed with the right answer, bit for bit, in all that is specified.

use std::time::Duration;

use layerfuzz_core::{Failure, Mismatch, Symptom, Verdict};

use crate::language::eval::{Output, Trace};
use crate::language::value::Unspecified;
use crate::language::{Program, Scalar, Type};

/// The site of a failure in which a printed value is wrong.
pub const WRONG_VALUE: &str = "value";

/// A program with what it must print.
#[derive(Clone)]
pub struct TestProgram {
    pub program: Program,
    pub trace: Trace,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Printed {
    Bits(u128),
    /// A number in decimal. A language that rounds what it prints adds a space and the remainder.
    Text(String),
}

/// Why a run gave no output to judge.
#[derive(Debug)]
pub enum RunError {
    Failed(Box<Failure>),
    /// The target declined the program, which is never a finding.
    Refused {
        reason: String,
        output: String,
    },
    Inconclusive(String),
    /// layerfuzz itself could not do its part, such as making a scratch folder.
    Broken(anyhow::Error),
}

pub type RunResult<T> = Result<T, RunError>;

/// A verdict, and whether the target declined the program.
pub struct Judgement {
    pub verdict: Verdict,
    pub is_refusal: bool,
}

impl From<Verdict> for Judgement {
    fn from(verdict: Verdict) -> Self {
        Self { verdict, is_refusal: false }
    }
}

/// How long these programs may run. It is far more than any target needs, even on a busy machine.
pub fn time_limit(tests: &[TestProgram]) -> Duration {
    let steps = tests.iter().map(|test| test.trace.steps).sum::<u64>();
    Duration::from_secs(5) + Duration::from_micros(10 * steps)
}

impl RunError {
    pub fn judgement(self) -> anyhow::Result<Judgement> {
        let is_refusal = matches!(self, Self::Refused { .. });
        Ok(Judgement { verdict: self.verdict()?, is_refusal })
    }

    pub fn verdict(self) -> anyhow::Result<Verdict> {
        match self {
            Self::Failed(failure) => Ok(Verdict::Fail(failure)),
            Self::Refused { reason, .. } => Ok(Verdict::Inconclusive(format!("refused: {reason}"))),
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

/// The verdict on a run that only has to succeed.
pub fn verdict_of<T>(result: RunResult<T>) -> anyhow::Result<Verdict> {
    result.map_or_else(RunError::verdict, |_| Ok(Verdict::Pass))
}

pub fn cut_short() -> RunError {
    Failure::new(Symptom::Crash, "cut short", "the program stops before its end").into()
}

/// Reads the report of our own backends: a line for each program, with the bits of each value.
pub fn read_bits(report: &str) -> Vec<Vec<Printed>> {
    let word = |it: &str| {
        u128::from_str_radix(it, 16).map_or_else(|_| Printed::Text(it.into()), Printed::Bits)
    };
    report.lines().map(|line| line.split_whitespace().map(word).collect()).collect()
}

impl Printed {
    pub fn read_as(&self, ty: &Type) -> Option<Scalar> {
        let text = match self {
            Self::Bits(bits) => {
                let scalar = Some(Scalar::from_bits(ty, *bits)).filter(|it| it.bits() == *bits);
                return scalar.map(Scalar::without_payload);
            }
            Self::Text(text) => text.trim(),
        };
        if !ty.is_float() {
            return Scalar::from_integer(ty, text.parse().ok()?);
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
    printed.read_as(&expected.value.ty()).is_some_and(|actual| match expected.unspecified {
        Unspecified::Nothing | Unspecified::Payload => actual == expected.value,
        Unspecified::Sign => actual.with_sign(false) == expected.value.with_sign(false),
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
    let (ty, expected) = (expected.ty(), expected.without_payload());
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
    match ulps_between(expected, actual) {
        None => "only one is a NaN".to_owned(),
        Some(_) if expected.with_sign(false) == actual.with_sign(false) => {
            "only the sign differs".to_owned()
        }
        Some(1) => "1 ULP apart".to_owned(),
        Some(ulps) => format!("{ulps} ULPs apart"),
    }
}

/// How many steps from one float to the next lie between two, unless one is a NaN.
pub fn ulps_between(a: Scalar, b: Scalar) -> Option<u128> {
    let rank = |it: Scalar| {
        let magnitude = it.with_sign(false).bits().cast_signed();
        if it.has_sign_bit() { -magnitude } else { magnitude }
    };
    (!a.is_nan() && !b.is_nan()).then(|| rank(a).abs_diff(rank(b)))
}

/// The expected and the actual value, if the failure is a wrong float from [`wrong_value`].
pub fn wrong_float(failure: &Failure) -> Option<(Scalar, Scalar)> {
    let mismatch = failure.mismatches.first().filter(|_| failure.site == WRONG_VALUE)?;
    let float = |field: &str| {
        let scalar = field.split(' ').next()?.parse::<Scalar>().ok()?;
        scalar.ty().is_float().then_some(scalar)
    };
    Some((float(&mismatch.expected)?, float(&mismatch.actual)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wrong_float_is_read_back_from_its_failure() {
        let failure = |expected, printed| wrong_value(0, expected, &printed);
        for (expected, actual) in [
            (Scalar::F64(0.1), Scalar::F64(f64::NEG_INFINITY)),
            (Scalar::F32(f32::NAN), Scalar::F32(-1e-40)),
        ] {
            let failure = failure(expected, Printed::Bits(actual.bits()));
            assert_eq!(wrong_float(&failure), Some((expected, actual)));
        }
        assert_eq!(wrong_float(&failure(Scalar::Int(1), Printed::Bits(2))), None);
        assert_eq!(wrong_float(&failure(Scalar::F64(1.0), Printed::Text("one".into()))), None);
    }
}
