//! Reads the stored form of a program. Line breaks count as spaces.

mod expr;

use std::str::FromStr;
use std::sync::{Arc, LazyLock};

use layerfuzz_core::text::{self, ParseError};
use regex::Regex;

use super::check::MAX_TYPE_WEIGHT;
use super::eval::StepLimit;
use super::print::FORMAT;
use super::{Binder, Declaration, Expr, Group, Header, Item, Name, Pattern, Program, Scalar, Type};

const MAX_NESTING: usize = 150;
/// Below this depth, adding parentheses at every level cannot reach `MAX_NESTING`.
const SHALLOW_NESTING: usize = MAX_NESTING / 4;
const MAX_ITEMS: usize = 1000;
const MAX_TOKENS: usize = 200_000;

const KEYWORDS: [&str; 16] = [
    "type", "let", "in", "fun", "rec", "and", "fn", "if", "then", "else", "match", "with", "for",
    "loop", "print", "_",
];

static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let number = r"[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?[0-9A-Za-z_]*";
    let symbol = r"::<|->|&&|\|\||[=!<>]=";
    Regex::new(&format!(r"{number}|[@']?[A-Za-z_][0-9A-Za-z_]*|{symbol}|\S"))
        .expect("a valid regex")
});

type Parsed<T> = Result<T, ParseError>;

impl FromStr for Program {
    type Err = ParseError;

    fn from_str(source: &str) -> Parsed<Self> {
        let (program, Deepest { depth, line }) = Self::read(source)?;
        // We store a program with parentheses that its author may have left out. The stored form
        // must be readable too.
        if depth > SHALLOW_NESTING && Self::read(&program.to_string()).is_err() {
            let message =
                format!("with its brackets, this nests deeper than the limit of {MAX_NESTING}");
            return Err(ParseError::new(line, message));
        }
        Ok(program)
    }
}

impl Program {
    fn read(source: &str) -> Parsed<(Self, Deepest)> {
        let lines = text::body(source, "program", FORMAT)?;
        let tokens =
            lines.flat_map(|(at, line)| TOKEN.find_iter(line).map(move |it| (at, it.as_str())));
        let tokens = Vec::from_iter(tokens.take(MAX_TOKENS + 1));
        if let Some((line, _)) = tokens.get(MAX_TOKENS) {
            return Err(ParseError::new(
                *line,
                format!("a program has at most {MAX_TOKENS} tokens"),
            ));
        }
        let mut parser = Parser { tokens, ..Parser::default() };
        let (mut items, mut starts) = (Vec::new(), Vec::new());
        while !parser.peek().is_empty() {
            if items.len().max(parser.declarations.len()) == MAX_ITEMS {
                return parser.fail(format!("a program has at most {MAX_ITEMS} definitions"));
            } else if parser.eat("type") {
                parser.declaration()?;
            } else {
                starts.push(parser.line());
                items.push(parser.item()?);
            }
        }
        let valid = Self { items }.validate(StepLimit::STORED);
        let valid =
            valid.map_err(|invalid| ParseError::new(starts[invalid.item], invalid.reason))?;
        Ok((valid.0, parser.deepest))
    }
}

/// Where a text nests most deeply.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Deepest {
    depth: usize,
    line: usize,
}

#[derive(Default)]
struct Parser<'a> {
    /// Each token with the number of its line.
    tokens: Vec<(usize, &'a str)>,
    next: usize,
    depth: usize,
    deepest: Deepest,
    declarations: Vec<Arc<Declaration>>,
}

fn is_capitalized(token: &str) -> bool {
    token.starts_with(|c: char| c.is_ascii_uppercase())
}

impl<'a> Parser<'a> {
    /// The next token, which is empty at the end.
    fn peek(&self) -> &'a str {
        self.tokens.get(self.next).map_or("", |(_, token)| token)
    }

    fn take(&mut self) -> &'a str {
        let token = self.peek();
        self.next += 1;
        token
    }

    fn eat(&mut self, token: &str) -> bool {
        let found = self.peek() == token;
        self.next += usize::from(found);
        found
    }

    fn line(&self) -> usize {
        self.tokens.get(self.next).or(self.tokens.last()).map_or(1, |(line, _)| *line)
    }

    fn fail<T>(&self, message: impl Into<String>) -> Parsed<T> {
        Err(ParseError::new(self.line(), message))
    }

    fn expected<T>(&self, what: &str) -> Parsed<T> {
        match self.peek() {
            "" => self.fail(format!("expected {what}, found the end of the file")),
            found => self.fail(format!("expected {what}, found `{found:.40}`")),
        }
    }

    fn expect(&mut self, token: &str) -> Parsed<()> {
        if self.eat(token) { Ok(()) } else { self.expected(&format!("`{token}`")) }
    }

    fn deepen(&mut self) -> Parsed<()> {
        self.depth += 1;
        self.deepest = self.deepest.max(Deepest { depth: self.depth, line: self.line() });
        if self.depth > MAX_NESTING {
            return self.fail(format!("this nests deeper than the limit of {MAX_NESTING}"));
        }
        Ok(())
    }

    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        let outer = self.depth;
        self.deepen()?;
        let parsed = parse(self);
        self.depth = outer;
        parsed
    }

    /// Reads one or more entries with commas between them, and then `close`.
    fn list<T>(&mut self, close: &str, one: impl Fn(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut parsed = vec![one(self)?];
        while self.eat(",") && self.peek() != close {
            if parsed.len() == MAX_NESTING {
                return self.fail(format!("a list has at most {MAX_NESTING} entries"));
            }
            parsed.push(one(self)?);
        }
        self.expect(close).map(|()| parsed)
    }

    fn name(&mut self) -> Parsed<Name> {
        let token = self.peek();
        let is_word = token.starts_with(|c: char| c.is_ascii_lowercase() || c == '_');
        if !is_word || KEYWORDS.contains(&token) || token.parse::<Scalar>().is_ok() {
            return self.expected("a name");
        }
        Ok(self.take().into())
    }

    fn capitalized(&mut self) -> Parsed<Name> {
        if is_capitalized(self.peek()) {
            Ok(self.take().into())
        } else {
            self.expected("a capitalized name")
        }
    }

    fn count(&mut self) -> Parsed<u32> {
        match self.peek().parse() {
            Ok(count @ 1..=1_000_000) => Ok((count, self.take()).0),
            _ => self.expected("a count from 1 to 1000000"),
        }
    }

    fn declared(&self, name: &str) -> Option<Arc<Declaration>> {
        self.declarations.iter().find(|declared| *declared.name == *name).cloned()
    }

    /// The type that has this field or constructor, and its place there.
    fn member(&self, name: &str) -> Option<(Arc<Declaration>, usize)> {
        self.declarations.iter().find_map(|it| Some((it.clone(), it.position(name)?)))
    }

    fn declaration(&mut self) -> Parsed<()> {
        let (line, name) = (self.line(), self.capitalized()?);
        self.expect("=")?;
        let is_record = self.eat("{");
        let mut members = Vec::new();
        if is_record {
            members =
                self.list("}", |parser| parser.typed_name().map(|(it, ty)| (it, Some(ty))))?;
        }
        while !is_record && members.len() < MAX_NESTING && (members.is_empty() || self.eat("|")) {
            let constructor = self.capitalized()?;
            members.push((constructor, (self.peek() == "(").then(|| self.ty()).transpose()?));
        }
        let mut names = vec!["first", "second"];
        for name in members.iter().map(|(member, _)| member).chain([&name]) {
            if names.contains(&&**name)
                || self.member(name).is_some()
                || self.declared(name).is_some()
            {
                return Err(ParseError::new(line, format!("the name `{name}` is taken")));
            }
            names.push(name);
        }
        let declared = Arc::new(Declaration { name, is_record, members });
        self.bounded(Type::Named(declared.clone()))?;
        self.declarations.push(declared);
        Ok(())
    }

    fn typed_name(&mut self) -> Parsed<(Name, Type)> {
        let name = self.name()?;
        self.expect(":")?;
        Ok((name, self.ty()?))
    }

    fn bounded(&self, ty: Type) -> Parsed<Type> {
        if ty.weight() > MAX_TYPE_WEIGHT {
            return self.fail(format!("a type has more than {MAX_TYPE_WEIGHT} parts"));
        }
        Ok(ty)
    }

    fn ty(&mut self) -> Parsed<Type> {
        self.nested(|parser| {
            let mut ty = parser.simple_type()?;
            if parser.eat("->") {
                ty = Type::curried([ty].into_iter(), parser.ty()?);
            }
            parser.bounded(ty)
        })
    }

    fn simple_type(&mut self) -> Parsed<Type> {
        if self.eat("(") {
            let mut parts = self.list(")", Self::ty)?;
            return Ok(if parts.len() == 1 { parts.remove(0) } else { Type::Tuple(parts.into()) });
        }
        if self.eat("[") {
            let element = self.ty()?;
            self.expect(";")?;
            let length = self.count()?;
            return self.expect("]").map(|()| Type::Array(Arc::new(element), length));
        }
        if self.eat("*") {
            return Ok(Type::Pointer(Arc::new(self.nested(Self::simple_type)?)));
        }
        let token = self.peek();
        let built_in =
            Type::SCALARS.into_iter().chain(Type::vectors()).find(|ty| ty.to_string() == token);
        match built_in.or_else(|| self.declared(token).map(Type::Named)) {
            Some(ty) => self.expect(token).map(|()| ty),
            None if token.starts_with('\'') => self.variable().map(Type::Variable),
            None => self.expected("a type"),
        }
    }

    fn variable(&mut self) -> Parsed<Name> {
        match self.peek().strip_prefix('\'') {
            Some(name) if !name.is_empty() => self.expect(self.peek()).map(|()| name.into()),
            _ => self.expected("a type variable"),
        }
    }

    fn pattern(&mut self) -> Parsed<Pattern> {
        self.nested(|parser| {
            if parser.eat("_") {
                Ok(Pattern::Ignore)
            } else if parser.eat("(") {
                let mut parts = parser.list(")", Self::pattern)?;
                Ok(if parts.len() == 1 { parts.remove(0) } else { Pattern::Tuple(parts) })
            } else if is_capitalized(parser.peek()) {
                let name = parser.capitalized()?;
                let payload = (parser.peek() == "(").then(|| parser.pattern()).transpose()?;
                Ok(Pattern::Case(name, Vec::from_iter(payload)))
            } else {
                parser.name().map(Pattern::Name)
            }
        })
    }

    fn item(&mut self) -> Parsed<Item> {
        match self.peek() {
            "print" => Ok(Item::value(Pattern::Ignore, self.expr()?)),
            "let" | "fun" | "rec" | "@extern" => {
                self.binder().map(|(binder, values)| Item { binder, children: values.into() })
            }
            _ => self.expected("`type`, `let`, `fun`, `rec` or `print`"),
        }
    }

    fn binder(&mut self) -> Parsed<(Binder, Vec<Expr>)> {
        if self.eat("let") {
            let pattern = self.pattern()?;
            self.expect("=")?;
            return Ok((Binder::Let(pattern), vec![self.expr()?]));
        }
        let is_extern = self.eat("@extern");
        if is_extern && self.peek() != "fun" {
            return self.expected("`fun`");
        }
        let recursive = self.take() == "rec";
        let (mut headers, mut bodies) = (Vec::new(), Vec::new());
        while headers.is_empty() || recursive && headers.len() < MAX_NESTING && self.eat("and") {
            let name = self.name()?;
            let variables =
                if self.eat("::<") { self.list(">", Self::variable)? } else { Vec::new() };
            self.expect("(")?;
            let parameters = self.list(")", Self::typed_name)?;
            let result =
                if recursive { self.expect(":").and_then(|()| self.ty())? } else { UNKNOWN };
            self.expect("=")?;
            headers.push(Header { name, variables, parameters, result });
            bodies.push(self.expr()?);
        }
        Ok((Binder::Functions(Arc::new(Group { recursive, is_extern, headers })), bodies))
    }
}

/// A placeholder for a type that the checker will work out.
const UNKNOWN: Type = Type::Bool;
