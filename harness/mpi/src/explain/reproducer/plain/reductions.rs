//! The C functions that give a reduction's inputs, and work out its result one rank at a time.

use itertools::Itertools;

use super::super::code::wrap::BREAK;
use super::super::code::{Definitions, NAME};
use super::elements;
use crate::calls::{Op, Primitive, TypeClass};
use crate::model::{Data, Exchange, Transfer};

pub struct Reduction<'a> {
    pub transfer: &'a Transfer,
    pub exchange: &'a Exchange,
    pub op: Op,
    pub primitive: Primitive,
}

impl Reduction<'_> {
    /// Of a member and a position. With a predefined operator it gives the model's values, which
    /// have one exact result in every order.
    pub fn input(&self, definitions: &mut Definitions) -> String {
        let c_type = elements::c_type(self.primitive, definitions);
        let data = Data::new(self.transfer, self.exchange);
        let longest = self.exchange.blocks().map(|block| block.units).max().unwrap_or(0);
        let position = match data.period() as u64 {
            period if longest + u64::from(self.exchange.rounds - 1) <= period => "i".to_owned(),
            period => format!("i % {period}"),
        };
        // Shrinking keeps a seed only if the values matter.
        let value = if self.transfer.seed != 0 && !self.op.is_user() {
            let columns = data.columns();
            let row = |member| columns.iter().map(|it| elements::literal(it[member])).collect();
            let rows = (0..data.members()).map(|member: usize| row(member)).collect_vec();
            format!("{}[from][{position}]", definitions.table_of_rows("inputs", &c_type, &rows))
        } else {
            let number = self.counting_number(&position, data.members());
            match self.primitive.class() {
                TypeClass::Complex if self.op == Op::Prod => "2 + I".to_owned(),
                TypeClass::Complex => format!("(1 + I) * ({number})"),
                _ if self.primitive.is_pair() => format!("({c_type}){{{number}, {number}}}"),
                _ => number,
            }
        };
        let head = format!("static {c_type} {NAME}(int from, long i)");
        let equal = self.exchange.has_equal_operands.then(|| "from = from > 0;".to_owned());
        let body = Vec::from_iter(equal.into_iter().chain([format!("return {value};")]));
        definitions.function("input", &head, &body)
    }

    /// As `model::values::counting_column` has them.
    fn counting_number(&self, position: &str, members: usize) -> String {
        let adds = self.op == Op::Sum || self.op.is_user();
        match self.primitive.width() {
            _ if self.appends_digits() => "(from + i) % 9 + 1".to_owned(),
            _ if self.op == Op::Prod => {
                format!("from == {position} % {members} ? {position} % 50 + 2 : 1")
            }
            _ if self.op.is_logical() => format!("({position} >> (from % 8)) & 1"),
            1 if adds => format!("(from + {position}) % {}", 127 / members + 1),
            2 if adds => format!("from + {position} % 100 + 1"),
            1 | 2 => format!("(10 * (from + 1) + {position}) % 128"),
            _ => format!("100 * (from + 1) + {position}"),
        }
    }

    /// Whether the type holds a digit for each member. The result then shows the order.
    fn appends_digits(&self) -> bool {
        let digits = match (self.primitive.class(), self.primitive.width()) {
            (TypeClass::Complex | TypeClass::IntPair | TypeClass::RealPair, _) => 0,
            (TypeClass::Real, 4) => 7,
            (_, 1) => 2,
            (_, 2) => 4,
            (_, 4) => 9,
            _ => 15,
        };
        self.op == Op::UserCompose && self.exchange.parts.len().max(2) <= digits
    }

    /// Of two values, `a` from the lower rank.
    pub fn combine(&self, definitions: &mut Definitions) -> String {
        let c_type = elements::c_type(self.primitive, definitions);
        let head = format!("static {c_type} {NAME}({c_type} a, {c_type} b)");
        if self.appends_digits() {
            let head = format!("/* Writes the digits of b after those of a. */\n{head}");
            let body = ["for (long rest = b; rest > 0; rest /= 10) a *= 10;", "return a + b;"];
            return definitions.function("combine", &head, &body.map(String::from));
        }
        let located = |sign| {
            format!("a.value {sign} b.value || (a.value == b.value && a.index < b.index) ? a : b")
        };
        let mut by_magnitude = |sign| {
            let head = format!("static double {NAME}(double complex x)");
            let body = ["return fabs(creal(x)) + fabs(cimag(x));".to_owned()];
            let magnitude = definitions.function("magnitude", &head, &body);
            format!("{magnitude}(a) {sign} {magnitude}(b) ? a : b")
        };
        let result = match self.op {
            Op::UserAdd if self.primitive.is_pair() => {
                format!("({c_type}){{a.value + b.value, a.index + b.index}}")
            }
            Op::Sum | Op::UserAdd => "a + b".to_owned(),
            Op::UserCompose | Op::NoOp => "a".to_owned(),
            Op::Replace => "b".to_owned(),
            Op::Prod => "a * b".to_owned(),
            Op::Min => "a < b ? a : b".to_owned(),
            Op::Max => "a > b ? a : b".to_owned(),
            Op::Land => "a && b".to_owned(),
            Op::Lor => "a || b".to_owned(),
            Op::Lxor => "!a != !b".to_owned(),
            Op::Band => "a & b".to_owned(),
            Op::Bor => "a | b".to_owned(),
            Op::Bxor => "a ^ b".to_owned(),
            Op::Minloc => located('<'),
            Op::Maxloc => located('>'),
            Op::AbsMin => by_magnitude('<'),
            Op::AbsMax => by_magnitude('>'),
        };
        definitions.function("combine", &head, &[format!("return {result};")])
    }

    /// Of the first member, the last one, and a position.
    pub fn result(&self, definitions: &mut Definitions) -> String {
        let c_type = elements::c_type(self.primitive, definitions);
        let (input, combine) = (self.input(definitions), self.combine(definitions));
        let step = format!("result = {combine}(result, {input}(from, i));");
        let body = [
            format!("{c_type} result = {input}(first, i);"),
            format!("for (int from = first + 1; from <= last; from++){BREAK}{step}"),
            "return result;".to_owned(),
        ];
        let head = format!("static {c_type} {NAME}(int first, int last, long i)");
        definitions.function("reduced", &head, &body)
    }
}
