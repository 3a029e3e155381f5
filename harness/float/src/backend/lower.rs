//! The front end. It copies a polymorphic function for each use, lifts inner functions by passing
//! what they capture, and builds closures for lambdas and partial applications.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use super::ir::{Function, Node, NodeKind, Unit, Variable, fields, payload_field};
use crate::language::expr::free_in;
use crate::language::{
    Binder, Expr, Group, Intrinsic, Kind, Name, Op, Pattern, Program, Scalar, Type,
};

pub fn lower<'a>(programs: impl IntoIterator<Item = &'a Program>) -> Unit {
    let mut lowering = Lowering::default();
    for program in programs {
        lowering.program(program);
    }
    lowering.unit
}

/// What a name in scope refers to.
#[derive(Clone)]
enum Meaning<'a> {
    Value(Variable),
    Function(Rc<Lifted>),
    Polymorphic {
        group: &'a Group,
        bodies: &'a [Expr],
        /// How many entries of the scope its definition can see.
        visible: usize,
    },
}

/// A function that has been moved to the top level.
struct Lifted {
    name: Name,
    /// The locals that it uses from the functions around it. They are passed before its arguments.
    captures: Vec<Variable>,
    arity: usize,
    is_extern: bool,
}

#[derive(Default)]
struct Lowering<'a> {
    unit: Unit,
    scope: Vec<(&'a Name, Meaning<'a>)>,
    /// The type variables of the function that is being copied, and their types.
    instance: (&'a [Name], Vec<Type>),
    instances: HashMap<(usize, Vec<Type>), Rc<Lifted>>,
    names_made: usize,
    letters_used: HashSet<Name>,
}

type Lets = Vec<(Variable, Node)>;

impl<'a> Lowering<'a> {
    fn program(&mut self, program: &'a Program) {
        let mut top_level = Vec::new();
        for item in &program.items {
            match &item.binder {
                Binder::Let(Pattern::Ignore) => {
                    top_level.push((None, self.expr(&item.children[0])))
                }
                Binder::Let(pattern) => {
                    let (value, mut lets) = (self.expr(&item.children[0]), Vec::new());
                    self.destructure(pattern, value, true, &mut lets);
                    top_level.extend(lets.into_iter().map(|(global, value)| (Some(global), value)));
                }
                Binder::Functions(group) if group.headers[0].variables.is_empty() => {
                    self.functions(group, &item.children);
                }
                Binder::Functions(group) => {
                    let meaning = Meaning::Polymorphic {
                        group,
                        bodies: &item.children,
                        visible: self.scope.len(),
                    };
                    self.scope.push((&group.headers[0].name, meaning));
                }
            }
        }
        self.unit.programs.push(top_level);
        self.scope.clear();
        self.instances.clear();
    }

    fn unique(&mut self, stem: &str) -> Name {
        // Minimal cases have such names, and they clash with nothing in C or in our runtimes.
        if matches!(stem.as_bytes(), [b'a'..=b'z']) && self.letters_used.insert(stem.into()) {
            return stem.into();
        }
        self.names_made += 1;
        // C keeps the names that start with an underscore for itself.
        let prefix = if stem.starts_with('_') { "v" } else { "" };
        format!("{prefix}{stem}_{}", self.names_made).into()
    }

    fn ty(&self, ty: &Type) -> Type {
        ty.instantiate(self.instance.0, &self.instance.1)
    }

    fn variable(&mut self, stem: &str, ty: &Type) -> Variable {
        Variable { name: self.unique(stem), ty: ty.clone(), is_global: false }
    }

    fn introduce(&mut self, name: &'a Name, ty: &Type) -> Variable {
        let variable = self.variable(name, &self.ty(ty));
        self.scope.push((name, Meaning::Value(variable.clone())));
        variable
    }

    /// Stores the value of `node` in a variable, and gives a node that reads it.
    fn stored(&mut self, node: Node, lets: &mut Lets) -> Node {
        let variable = self.variable("tmp", &node.ty);
        lets.push((variable.clone(), node));
        variable.get()
    }

    fn meaning(&self, name: &Name) -> &Meaning<'a> {
        &self
            .scope
            .iter()
            .rfind(|(known, _)| *known == name)
            .expect("the program has been checked")
            .1
    }

    /// Binds the names of a pattern that is known to fit.
    fn destructure(&mut self, pattern: &'a Pattern, value: Node, is_global: bool, lets: &mut Lets) {
        let stem = if let Pattern::Name(name) = pattern { name } else { "tmp" };
        let variable = Variable { is_global, ..self.variable(stem, &value.ty) };
        lets.push((variable.clone(), value));
        if let Pattern::Name(name) = pattern {
            self.scope.push((name, Meaning::Value(variable.clone())));
        }
        for (part, value) in sub_patterns(pattern, &variable.get()) {
            if !part.names().is_empty() {
                self.destructure(part, value, is_global, lets);
            }
        }
    }

    /// The locals that a function with these free names must be passed.
    fn captures(&self, names: impl IntoIterator<Item = &'a Name>) -> Vec<Variable> {
        let mut captures = Vec::new();
        for name in names {
            let needed = match self.meaning(name) {
                Meaning::Value(variable) if !variable.is_global => std::slice::from_ref(variable),
                Meaning::Function(lifted) => &lifted.captures,
                _ => &[],
            };
            needed
                .iter()
                .for_each(|it| captures.extend((!captures.contains(it)).then(|| it.clone())));
        }
        captures
    }

    fn functions(&mut self, group: &'a Group, bodies: &'a [Expr]) -> Rc<Lifted> {
        let free = free_in(&bodies[..group.headers.len()], |child| group.bound_in(child));
        let captures = self.captures(free);
        let lifted = Vec::from_iter(group.headers.iter().map(|header| {
            let (name, arity) = (self.unique(&header.name), header.parameters.len());
            Rc::new(Lifted { name, captures: captures.clone(), arity, is_extern: group.is_extern })
        }));
        let names = group.headers.iter().map(|header| &header.name);
        let mut meanings = Vec::from_iter(names.zip(lifted.iter().cloned().map(Meaning::Function)));
        if group.recursive {
            self.scope.append(&mut meanings);
        }
        for ((header, body), lifted) in group.headers.iter().zip(bodies).zip(&lifted) {
            self.define(lifted, header.parameters.iter().map(|(name, ty)| (name, ty)), body);
        }
        self.scope.append(&mut meanings);
        lifted[0].clone()
    }

    fn define(
        &mut self,
        lifted: &Lifted,
        parameters: impl Iterator<Item = (&'a Name, &'a Type)>,
        body: &'a Expr,
    ) {
        let (outer, mut all) = (self.scope.len(), lifted.captures.clone());
        all.extend(parameters.map(|(name, ty)| self.introduce(name, ty)));
        let body = self.expr(body);
        self.scope.truncate(outer);
        self.unit.functions.push(Function {
            name: lifted.name.clone(),
            is_closure_code: false,
            is_extern: lifted.is_extern,
            parameters: all,
            body,
        });
    }

    /// The function that `callee` names, if it names one.
    fn known_function(&mut self, callee: &Expr) -> Option<Rc<Lifted>> {
        let Kind::Name(name, types) = &callee.kind else { return None };
        let (group, bodies, visible) = match self.meaning(name).clone() {
            Meaning::Value(_) => return None,
            Meaning::Function(lifted) => return Some(lifted),
            Meaning::Polymorphic { group, bodies, visible } => (group, bodies, visible),
        };
        let key = (visible, Vec::from_iter(types.iter().map(|ty| self.ty(ty))));
        if !self.instances.contains_key(&key) {
            let hidden = self.scope.split_off(visible);
            let outer =
                std::mem::replace(&mut self.instance, (&group.headers[0].variables, key.1.clone()));
            let lifted = self.functions(group, bodies);
            self.instances.insert(key.clone(), lifted);
            self.instance = outer;
            self.scope.splice(visible.., hidden);
        }
        self.instances.get(&key).cloned()
    }

    /// A closure of type `ty` that takes `missing` more arguments, and then calls `function`.
    fn curry(&mut self, function: &Name, held: Vec<Node>, missing: usize, ty: &Type) -> Node {
        let Some((parameter, result)) = ty.signature().filter(|_| missing > 0) else {
            return Node::new(NodeKind::Call(function.clone()), held, ty);
        };
        let environment = Type::Tuple(held.iter().map(|node| node.ty.clone()).collect());
        let (name, parameter) = (self.unique("closure"), self.variable("argument", parameter));
        let loaded =
            (0..held.len()).map(|at| Node::new(NodeKind::Environment, [], &environment).field(at));
        let body =
            self.curry(function, loaded.chain([parameter.get()]).collect(), missing - 1, result);
        let parameters = vec![parameter];
        self.unit.functions.push(Function {
            name: name.clone(),
            is_closure_code: true,
            is_extern: false,
            parameters,
            body,
        });
        let held = (!held.is_empty()).then(|| Node::structure(held, &environment));
        Node::new(NodeKind::Closure(name), Vec::from_iter(held), ty)
    }

    fn call(&mut self, callee: &'a Expr, arguments: &'a [Expr]) -> Node {
        let (mut node, rest) = match (self.known_function(callee), &callee.kind) {
            (Some(lifted), _) => {
                let (given, rest) = arguments.split_at(lifted.arity.min(arguments.len()));
                let mut held = Vec::from_iter(lifted.captures.iter().map(Variable::get));
                held.extend(given.iter().map(|argument| self.expr(argument)));
                let ty = given.iter().fold(self.ty(&callee.ty), |ty, _| result_of(&ty));
                (self.curry(&lifted.name, held, lifted.arity - given.len(), &ty), rest)
            }
            (None, Kind::Name(name, _)) if let Meaning::Value(it) = self.meaning(name) => {
                (it.get(), arguments)
            }
            (None, _) => (self.expr(callee), arguments),
        };
        for argument in rest {
            let ty = result_of(&node.ty);
            node = Node::new(NodeKind::Apply, [node, self.expr(argument)], &ty);
        }
        node
    }

    fn each(&mut self, exprs: &'a [Expr]) -> Vec<Node> {
        exprs.iter().map(|expr| self.expr(expr)).collect()
    }

    fn expr(&mut self, expr: &'a Expr) -> Node {
        let (children, ty, outer) = (&*expr.children, &self.ty(&expr.ty), self.scope.len());
        let mut lets = Vec::new();
        let node = match &expr.kind {
            Kind::Literal(scalar) => Node::literal(*scalar),
            Kind::Input(scalar) => Node::new(NodeKind::Input(*scalar), [], ty),
            Kind::Name(..) => self.call(expr, &[]),
            Kind::Call => self.call(&children[0], &children[1..]),
            Kind::Op(op, _) if !children[0].ty.lane().is_scalar() => {
                let operands = self.each(children).into_iter();
                let operands =
                    Vec::from_iter(operands.map(|operand| self.stored(operand, &mut lets)));
                compare(*op, &operands[0], &operands[1])
            }
            Kind::Op(op, _) => Node::new(NodeKind::Op(*op), self.each(children), ty),
            Kind::Print => Node::new(NodeKind::Print, self.each(children), ty),
            Kind::If => Node::new(NodeKind::If, self.each(children), ty),
            Kind::Index => Node::new(NodeKind::Index, self.each(children), ty),
            Kind::Field(index) => Node::new(NodeKind::Field(*index), self.each(children), ty),
            Kind::Compound => Node::structure(self.each(children), ty),
            Kind::Construct(index) => {
                let values =
                    [vec![Node::literal(Scalar::Int(*index as i32))], self.each(children)].concat();
                Node::new(
                    NodeKind::Struct([0, payload_field(ty, *index)][..values.len()].to_vec()),
                    values,
                    ty,
                )
            }
            Kind::Update(index) => {
                let record = self.expr(&children[0]);
                let record = self.stored(record, &mut lets);
                let mut values = Vec::from_iter((0..fields(ty).len()).map(|at| record.field(at)));
                values[*index] = self.expr(&children[1]);
                Node::structure(values, ty)
            }
            Kind::Intrinsic(it) => {
                Node::new(NodeKind::Intrinsic(it.clone()), self.each(children), ty)
            }
            Kind::For { state, index } => {
                let mut nodes = self.each(&children[..2]);
                let (state, index) =
                    (self.introduce(state, &expr.ty), self.introduce(index, &children[1].ty));
                nodes.extend(self.each(&children[2..]));
                Node::new(NodeKind::For { state, index }, nodes, ty)
            }
            Kind::Bind(Binder::Let(Pattern::Ignore))
                if children[0].kind == Kind::Intrinsic(Intrinsic::Store) =>
            {
                Node::new(NodeKind::AfterStore, self.each(children), ty)
            }
            Kind::Bind(Binder::Let(pattern)) => {
                let value = self.expr(&children[0]);
                self.destructure(pattern, value, false, &mut lets);
                self.expr(&children[1])
            }
            Kind::Bind(Binder::Functions(group)) => {
                self.functions(group, children);
                self.expr(&children[group.headers.len()])
            }
            Kind::Match(patterns) => {
                let subject = self.expr(&children[0]);
                let subject = self.stored(subject, &mut lets);
                self.arms(&subject, patterns, &children[1..])
            }
            Kind::Lambda(name, parameter) => {
                let lifted = Lifted {
                    name: self.unique("lambda"),
                    captures: self.captures(expr.free_names()),
                    arity: 1,
                    is_extern: false,
                };
                self.define(&lifted, [(name, parameter)].into_iter(), &children[0]);
                self.curry(&lifted.name, lifted.captures.iter().map(Variable::get).collect(), 1, ty)
            }
            Kind::Array(index, length) => {
                let kind = NodeKind::Array(self.introduce(index, &Type::Int), *length);
                Node::new(kind, self.each(children), ty)
            }
            Kind::Loop { state, index, count } => {
                let first = self.expr(&children[0]);
                let (state, index) =
                    (self.introduce(state, &expr.ty), self.introduce(index, &Type::Int));
                Node::new(
                    NodeKind::Loop { state, index, count: *count },
                    [first, self.expr(&children[1])],
                    ty,
                )
            }
        };
        self.scope.truncate(outer);
        node.under(lets)
    }

    /// The last arm needs no test, since a valid program always finds one that applies.
    fn arms(&mut self, subject: &Node, patterns: &'a [Pattern], arms: &'a [Expr]) -> Node {
        let (outer, mut lets) = (self.scope.len(), Vec::new());
        if !patterns[0].names().is_empty() {
            self.destructure(&patterns[0], subject.clone(), false, &mut lets);
        }
        let arm = self.expr(&arms[0]).under(lets);
        self.scope.truncate(outer);
        match fits(&patterns[0], subject).filter(|_| arms.len() > 1) {
            Some(test) => Node::branch(test, arm, self.arms(subject, &patterns[1..], &arms[1..])),
            None => arm,
        }
    }
}

fn result_of(function: &Type) -> Type {
    function.signature().expect("the program has been checked").1.clone()
}

fn constructor(pattern: &Pattern, ty: &Type) -> Option<usize> {
    if let Pattern::Case(name, _) = pattern { ty.declaration()?.position(name) } else { None }
}

fn sub_patterns<'a>(pattern: &'a Pattern, value: &Node) -> Vec<(&'a Pattern, Node)> {
    let first = constructor(pattern, &value.ty).map_or(0, |index| payload_field(&value.ty, index));
    pattern.parts().iter().zip(first..).map(|(part, at)| (part, value.field(at))).collect()
}

fn has_tag(value: &Node, constructor: usize) -> Node {
    Node::test(Op::Eq, value.field(0), Node::literal(Scalar::Int(constructor as i32)))
}

/// The test of whether `value` fits, unless it always does.
fn fits(pattern: &Pattern, value: &Node) -> Option<Node> {
    let tag = constructor(pattern, &value.ty).map(|index| has_tag(value, index));
    let parts =
        sub_patterns(pattern, value).into_iter().filter_map(|(part, value)| fits(part, &value));
    tag.into_iter().chain(parts).reduce(|all, test| Node::test(Op::And, all, test))
}

/// Expands a comparison of compounds. The first pair of scalars that are not equal decides.
fn compare(op: Op, left: &Node, right: &Node) -> Node {
    let mut pairs = Vec::new();
    scalar_pairs(None, left, right, &mut pairs);
    let when_equal = Node::literal(Scalar::Bool(matches!(op, Op::Eq | Op::Le | Op::Ge)));
    pairs.into_iter().rfold(when_equal, |rest, (guard, left, right)| {
        let differ = Node::test(Op::Ne, left.clone(), right.clone());
        Node::branch(both(guard, differ), Node::test(op, left, right), rest)
    })
}

fn both(first: Option<Node>, second: Node) -> Node {
    first.into_iter().fold(second, |second, first| Node::test(Op::And, first, second))
}

/// Collects the pairs of scalars to compare. A pair inside a variant has a guard, which tests that
/// the variant has that constructor.
fn scalar_pairs(
    guard: Option<Node>,
    left: &Node,
    right: &Node,
    pairs: &mut Vec<(Option<Node>, Node, Node)>,
) {
    match &left.ty {
        ty if ty.is_scalar() => pairs.push((guard, left.clone(), right.clone())),
        Type::Named(declared) if !declared.is_record => {
            pairs.push((guard.clone(), left.field(0), right.field(0)));
            for (index, _) in declared.members.iter().enumerate().filter(|(_, it)| it.1.is_some()) {
                let (guard, at) =
                    (both(guard.clone(), has_tag(left, index)), payload_field(&left.ty, index));
                scalar_pairs(Some(guard), &left.field(at), &right.field(at), pairs);
            }
        }
        ty => (0..fields(ty).len())
            .for_each(|at| scalar_pairs(guard.clone(), &left.field(at), &right.field(at), pairs)),
    }
}
