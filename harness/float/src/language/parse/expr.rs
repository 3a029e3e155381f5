//! Reads expressions.

use super::{Parsed, Parser, UNKNOWN, is_capitalized};
use crate::language::op::Syntax;
use crate::language::{Expr, Intrinsic, Kind, Name, Op, Scalar, Spelling, Type};

fn node<const N: usize>(kind: Kind, children: [Expr; N]) -> Parsed<Expr> {
    Ok(Expr::new(kind, children, UNKNOWN))
}

/// The operation and its precedence.
fn infix_operator(token: &str) -> Option<(Op, u8)> {
    Op::all().find_map(|op| match op.row().syntax {
        Syntax::Infix(symbol, precedence) => (symbol == token).then_some((op, precedence)),
        Syntax::Prefix(_) | Syntax::Call => None,
    })
}

fn prefix_operator(token: &str) -> Option<Op> {
    Op::all().find(|op| matches!(op.row().syntax, Syntax::Prefix(symbol) if symbol == token))
}

impl Parser<'_> {
    pub(super) fn expr(&mut self) -> Parsed<Expr> {
        self.infix(1)
    }

    fn after(&mut self, token: &str) -> Parsed<Expr> {
        self.expect(token)?;
        self.expr()
    }

    fn before(&mut self, token: &str) -> Parsed<Expr> {
        let expr = self.expr()?;
        self.expect(token).map(|()| expr)
    }

    fn infix(&mut self, loosest: u8) -> Parsed<Expr> {
        self.nested(|parser| {
            let mut left = parser.prefix()?;
            while let Some((op, level)) = infix_operator(parser.peek())
                && level >= loosest
            {
                parser.take();
                parser.deepen()?;
                left = node(Kind::Op(op, Spelling::Usual), [left, parser.infix(level + 1)?])?;
            }
            Ok(left)
        })
    }

    fn literal(&mut self) -> Option<Scalar> {
        let start = self.next;
        let sign = if self.eat("-") { "-" } else { "" };
        let scalar = format!("{sign}{}", self.take()).parse().ok();
        if scalar.is_none() {
            self.next = start;
        }
        scalar
    }

    fn prefix(&mut self) -> Parsed<Expr> {
        if let Some(scalar) = self.literal() {
            return Ok(Expr::literal(scalar));
        }
        if let Some(op) = prefix_operator(self.peek()) {
            self.take();
            return node(Kind::Op(op, Spelling::Usual), [self.nested(Self::prefix)?]);
        }
        let mut expr = self.primary()?;
        while ["(", "[", "."].contains(&self.peek()) {
            self.deepen()?;
            expr = match self.take() {
                "(" => Expr::call(expr, self.list(")", Self::expr)?),
                "[" => node(Kind::Index, [expr, self.before("]")?])?,
                _ => node(Kind::Field(self.field()?), [expr])?,
            };
        }
        Ok(expr)
    }

    fn field(&mut self) -> Parsed<usize> {
        let name = self.peek();
        let of_pair = ["first", "second"].iter().position(|field| *field == name);
        match of_pair.or(self.member(name).filter(|(it, _)| it.is_record).map(|(_, at)| at)) {
            Some(index) => self.expect(name).map(|()| index),
            None => self.expected("a field"),
        }
    }

    /// `for i < 8 ->`
    fn range(&mut self) -> Parsed<(Name, u32)> {
        self.expect("for")?;
        let index = self.name()?;
        self.expect("<")?;
        let count = self.count()?;
        self.expect("->").map(|()| (index, count))
    }

    fn primary(&mut self) -> Parsed<Expr> {
        let token = self.peek();
        match token {
            "let" | "fun" | "rec" => {
                let (binder, values) = self.binder()?;
                Ok(Expr::bind(binder, values, self.after("in")?))
            }
            "if" => node(Kind::If, [self.after("if")?, self.after("then")?, self.after("else")?]),
            "match" => self.arms(),
            _ if self.eat("print") => {
                self.expect("(")?;
                node(Kind::Print, [self.before(")")?])
            }
            _ if self.eat("fn") => {
                self.expect("(")?;
                let (name, ty) = self.typed_name()?;
                self.expect(")")?;
                node(Kind::Lambda(name, ty), [self.after("->")?])
            }
            _ if self.eat("loop") => {
                let (state, first) = (self.name()?, self.after("=")?);
                if self.tokens.get(self.next + 2).is_some_and(|(_, token)| *token == "=") {
                    self.expect("for")?;
                    let (index, start) = (self.name()?, self.after("=")?);
                    let (condition, step) = (self.after(";")?, self.after(";")?);
                    return node(
                        Kind::For { state, index },
                        [first, start, condition, step, self.after("->")?],
                    );
                }
                let (index, count) = self.range()?;
                node(Kind::Loop { state, index, count }, [first, self.expr()?])
            }
            _ if self.eat("(") => {
                let mut parts = self.list(")", Self::expr)?;
                let is_tuple = parts.len() > 1;
                Ok(if is_tuple {
                    Expr::new(Kind::Compound, parts, UNKNOWN)
                } else {
                    parts.remove(0)
                })
            }
            _ if self.eat("[") => {
                let (index, length) = self.range()?;
                node(Kind::Array(index, length), [self.before("]")?])
            }
            _ if self.eat("{") => {
                let (record, field) = (self.before("with")?, self.field()?);
                self.expect("=")?;
                node(Kind::Update(field), [record, self.before("}")?])
            }
            _ if token.starts_with('@') => self.builtin(),
            _ if is_capitalized(token) => self.construction(),
            _ if token.starts_with(|c: char| c.is_ascii_digit()) => {
                self.fail(format!("`{token:.40}` is not a number that fits its type"))
            }
            _ => {
                let name = self.name().or_else(|_| self.expected("an expression"))?;
                let types = if self.eat("::<") { self.list(">", Self::ty)? } else { Vec::new() };
                node(Kind::Name(name, types), [])
            }
        }
    }

    fn arms(&mut self) -> Parsed<Expr> {
        let subject = self.after("match")?;
        self.expect("with")?;
        self.expect("{")?;
        let arms = self.list("}", |parser| Ok((parser.pattern()?, parser.after("->")?)))?;
        let (patterns, mut children): (Vec<_>, Vec<_>) = arms.into_iter().unzip();
        children.insert(0, subject);
        Ok(Expr::new(Kind::Match(patterns), children, UNKNOWN))
    }

    fn builtin(&mut self) -> Parsed<Expr> {
        if self.eat("@input") {
            self.expect("(")?;
            let Some(scalar) = self.literal() else { return self.expected("a literal") };
            return self.expect(")").map(|()| Expr::input(scalar));
        }
        let Ok(op) = self.peek()[1..].parse::<Op>() else { return self.intrinsic() };
        self.take();
        self.expect("(")?;
        let spelling = if op.symbol().is_some() { Spelling::Named } else { Spelling::Usual };
        Ok(Expr::new(Kind::Op(op, spelling), self.list(")", Self::expr)?, UNKNOWN))
    }

    fn intrinsic(&mut self) -> Parsed<Expr> {
        let (start, name) = (self.next, &self.take()[1..]);
        let arguments =
            if self.eat("::<") { self.list(">", |it| Ok(it.take()))? } else { Vec::new() };
        let Some(intrinsic) = Intrinsic::read(name, &arguments) else {
            self.next = start;
            return match Intrinsic::OPERATIONS.contains(&name) || name.ends_with("buffer") {
                true => self.fail(format!("`@{name:.40}` needs other constants in `::<>`")),
                false => self.expected("an operation"),
            };
        };
        self.expect("(")?;
        Ok(Expr::new(Kind::Intrinsic(intrinsic), self.list(")", Self::expr)?, UNKNOWN))
    }

    fn construction(&mut self) -> Parsed<Expr> {
        if let Some((declared, index)) = self.member(self.peek()) {
            self.take();
            let payload = (self.peek() == "(").then(|| self.nested(Self::primary)).transpose()?;
            let payload = Vec::from_iter(payload);
            return Ok(Expr::new(Kind::Construct(index), payload, Type::Named(declared)));
        }
        let Some(declared) = self.declared(self.peek()).filter(|it| it.is_record) else {
            return self.expected("a record type or a constructor");
        };
        self.take();
        let mut fields = Vec::new();
        for (name, _) in &declared.members {
            self.expect(if fields.is_empty() { "{" } else { "," })?;
            self.expect(name)?;
            fields.push(self.after("=")?);
        }
        self.eat(",");
        self.expect("}").map(|()| Expr::new(Kind::Compound, fields, Type::Named(declared)))
    }
}
