//! Writes the stored form of a program: a header, its types, and one definition a line.

use std::fmt::{self, Debug, Display, Formatter};

use itertools::Itertools;
use layerfuzz_core::text;

use super::{Binder, Declaration, Expr, Kind, Pattern, Profile, Program, Spelling};

pub const FORMAT: u32 = 2;

impl Display for Program {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        // A program keeps the oldest format that can say it, so that stored texts stay the same.
        let format = if Profile::format_1().allows(self) { 1 } else { FORMAT };
        writeln!(f, "{}", text::header("program", format))?;
        self.declarations().iter().try_for_each(|declared| writeln!(f, "{declared}"))?;
        self.items.iter().try_for_each(|item| match item.printed() {
            Some(value) => writeln!(f, "print({value})"),
            None => writeln!(f, "{}", Definition(&item.binder, &item.children)),
        })
    }
}

/// `cargo fuzz fmt` shows this form.
impl Debug for Program {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)
    }
}

impl Display for Declaration {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut members = self.members.iter().map(|(name, ty)| match ty {
            Some(ty) if self.is_record => format!("{name}: {ty}"),
            Some(ty) => format!("{name}({ty})"),
            None => name.to_string(),
        });
        if self.is_record {
            write!(f, "type {} = {{ {} }}", self.name, members.join(", "))
        } else {
            write!(f, "type {} = {}", self.name, members.join(" | "))
        }
    }
}

impl Display for Pattern {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ignore => f.write_str("_"),
            Self::Name(name) => f.write_str(name),
            Self::Tuple(parts) => write!(f, "({})", parts.iter().format(", ")),
            Self::Case(name, parts) if parts.is_empty() => f.write_str(name),
            Self::Case(name, parts) => write!(f, "{name}({})", parts[0]),
        }
    }
}

struct Definition<'a>(&'a Binder, &'a [Expr]);

impl Display for Definition<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let group = match self.0 {
            Binder::Let(pattern) => return write!(f, "let {pattern} = {}", BoundValue(&self.1[0])),
            Binder::Functions(group) => group,
        };
        for (index, (header, body)) in group.headers.iter().zip(self.1).enumerate() {
            let plain = if group.is_extern { "@extern fun" } else { "fun" };
            let first = if group.recursive { "rec" } else { plain };
            write!(f, "{} {}", if index == 0 { first } else { " and" }, header.name)?;
            if !header.variables.is_empty() {
                write!(f, "::<'{}>", header.variables.iter().format(", '"))?;
            }
            let parameters = header.parameters.iter().map(|(name, ty)| format!("{name}: {ty}"));
            write!(f, "({})", parameters.format(", "))?;
            if group.recursive {
                write!(f, ": {}", header.result)?;
            }
            write!(f, " = {body}")?;
        }
        Ok(())
    }
}

/// The value of a `let`. If it is itself a `let`, it is put in parentheses to be easier to read.
struct BoundValue<'a>(&'a Expr);

impl Display for BoundValue<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.0.kind {
            Kind::Bind(_) => write!(f, "({})", self.0),
            _ => write!(f, "{}", self.0),
        }
    }
}

/// An operand. It is put in parentheses unless it could never be misread without them.
struct Operand<'a>(&'a Expr);

impl Display for Operand<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let needs_parentheses = match &self.0.kind {
            Kind::Op(op, spelling) => *spelling == Spelling::Usual && op.symbol().is_some(),
            Kind::If | Kind::Bind(_) | Kind::Lambda(..) => true,
            Kind::Loop { .. } | Kind::For { .. } => true,
            _ => false,
        };
        if needs_parentheses { write!(f, "({})", self.0) } else { write!(f, "{}", self.0) }
    }
}

impl Display for Expr {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let children = &*self.children;
        let list = |from: usize| children[from..].iter().format(", ");
        let member = |of: &Self, index: usize| match of.ty.declaration() {
            Some(declared) => declared.members[index].0.to_string(),
            None => ["first", "second"][index].to_owned(),
        };
        match &self.kind {
            Kind::Literal(scalar) => write!(f, "{scalar}"),
            Kind::Input(scalar) => write!(f, "@input({scalar})"),
            Kind::Name(name, types) if types.is_empty() => f.write_str(name),
            Kind::Name(name, types) => write!(f, "{name}::<{}>", types.iter().format(", ")),
            Kind::Op(op, spelling) => match (op.symbol(), spelling, children) {
                (Some(symbol), Spelling::Usual, [only @ Self { kind: Kind::Literal(_), .. }]) => {
                    write!(f, "{symbol}({only})")
                }
                (Some(symbol), Spelling::Usual, [only]) => write!(f, "{symbol}{}", Operand(only)),
                (Some(symbol), Spelling::Usual, [left, right]) => {
                    write!(f, "{} {symbol} {}", Operand(left), Operand(right))
                }
                _ => write!(f, "@{}({})", op.name(), list(0)),
            },
            Kind::Print => write!(f, "print({})", list(0)),
            Kind::If => write!(f, "if {} then {} else {}", children[0], children[1], children[2]),
            Kind::Bind(binder) => {
                write!(f, "{} in {}", Definition(binder, children), children[children.len() - 1])
            }
            Kind::Compound if self.ty.declaration().is_some() => {
                let fields = children.iter().enumerate();
                let fields = fields.map(|(at, value)| format!("{} = {value}", member(self, at)));
                write!(f, "{} {{ {} }}", self.ty, fields.format(", "))
            }
            Kind::Compound => write!(f, "({})", list(0)),
            Kind::Construct(index) if children.is_empty() => f.write_str(&member(self, *index)),
            Kind::Construct(index) => write!(f, "{}({})", member(self, *index), list(0)),
            Kind::Field(at) => write!(f, "{}.{}", Operand(&children[0]), member(&children[0], *at)),
            Kind::Update(index) => {
                write!(f, "{{ {} with {} = {} }}", children[0], member(self, *index), children[1])
            }
            Kind::Match(patterns) => {
                let arms = patterns.iter().zip(&children[1..]);
                let arms = arms.map(|(pattern, arm)| format!("{pattern} -> {arm}"));
                write!(f, "match {} with {{ {} }}", children[0], arms.format(", "))
            }
            Kind::Lambda(name, ty) => write!(f, "fn ({name}: {ty}) -> {}", children[0]),
            Kind::Call => write!(f, "{}({})", Operand(&children[0]), list(1)),
            Kind::Array(index, length) => write!(f, "[for {index} < {length} -> {}]", children[0]),
            Kind::Index => write!(f, "{}[{}]", Operand(&children[0]), children[1]),
            Kind::Intrinsic(intrinsic) => write!(f, "{intrinsic}({})", list(0)),
            Kind::For { state, index } => {
                let [first, start, condition, step, next] = [0, 1, 2, 3, 4].map(|at| &children[at]);
                write!(
                    f,
                    "loop {state} = {first} for {index} = {start}; {condition}; {step} -> {next}"
                )
            }
            Kind::Loop { state, index, count } => {
                write!(f, "loop {state} = {} for {index} < {count} -> {}", children[0], children[1])
            }
        }
    }
}

impl Kind {
    /// A short name for messages and coverage tables.
    pub fn label(&self) -> &'static str {
        match self {
            Self::Literal(_) => "constant",
            Self::Input(_) => "input",
            Self::Name(..) => "name",
            Self::Op(op, _) => op.name(),
            Self::Print => "print",
            Self::If => "if",
            Self::Bind(Binder::Let(_)) => "let",
            Self::Bind(Binder::Functions(_)) => "inner-function",
            Self::Compound => "compound",
            Self::Construct(_) => "constructor",
            Self::Field(_) => "field",
            Self::Update(_) => "update",
            Self::Match(_) => "match",
            Self::Lambda(..) => "closure",
            Self::Call => "call",
            Self::Array(..) => "array",
            Self::Index => "index",
            Self::Loop { .. } => "loop",
            Self::For { .. } => "for",
            Self::Intrinsic(intrinsic) => intrinsic.name(),
        }
    }
}
