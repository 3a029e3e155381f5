//! The C backend. It writes C11 with no undefined behaviour, and with extensions only for vectors and
//! for the types that C11 lacks. It keeps expressions nested as they were,
//! since a compiler folds those differently from separate statements.

mod check;
mod scalar;
mod sweep;
mod vector;

use std::fmt::Write;
use std::sync::LazyLock;

use itertools::Itertools;

use self::scalar::{literal, operation, scalar_type, unwrapped};
use super::harness::Harness;
use super::ir::{Function, Node, NodeKind, Unit, Variable, fields};
use super::runtime::{self, RuntimeFunction};
use crate::language::{Class, Intrinsic, Op, Type};

const INCLUDES: &str = "#include <math.h>\n#include <stdio.h>\n";
const MEMORY: &str = "#include <stdlib.h>\n#include <string.h>\n";

/// How many times the source is compiled.
#[derive(Clone, Copy, PartialEq)]
pub enum Files {
    One,
    /// With `-DCALLEE` it gives the extern functions, and without it the rest.
    CallerAndCallee,
}

static RUNTIME: LazyLock<Vec<RuntimeFunction>> = LazyLock::new(|| {
    let instances = [Type::F64, Type::F32, Type::F16, Type::F80, Type::F128].map(|ty| {
        // `signbit` does not take every type, and the sign of a zero survives a conversion.
        let narrow = if matches!(ty, Type::F16 | Type::F128) { "(double)" } else { "" };
        [("type", ty.sort().name()), ("float", scalar_type(&ty)), ("narrow", narrow)]
    });
    let instances = instances.each_ref().map(|values| &values[..]);
    let mut functions = runtime::read(include_str!("runtime.c"), "//", r"\b[a-z]\w*\(", &instances);
    // C lets a compiler fold these with another rounding than the library's. A call through a
    // volatile pointer cannot be folded.
    functions.extend(Op::of_class(Class::Transcendental).map(|op| {
        let (name, parameters) = (op.name(), vec!["double"; op.arity()].join(", "));
        RuntimeFunction {
            call: format!("libm_{name}("),
            definition: format!("static double (*volatile libm_{name})({parameters}) = {name};"),
        }
    }));
    functions
});

pub fn emit(unit: &Unit, harness: Harness<'_>, files: Files) -> String {
    let is_plain = matches!(harness, Harness::Plain(_));
    let mut emitter = CEmitter { is_plain, ..CEmitter::default() };
    let is_split = files == Files::CallerAndCallee;
    let (callees, others): (Vec<_>, Vec<_>) = unit.functions.iter().partition(|it| it.is_extern);
    // An extern function calls no other, and a function that is alone comes before its callers.
    emitter.functions(&callees, is_split);
    let callees = std::mem::take(&mut emitter.code);
    emitter.functions(&others, others.len() > 1);
    let (observer, observe_wide, main) = match harness {
        Harness::Report => {
            let calls = emitter.programs(unit, harness, " puts(\"\");");
            (check::REPORT.to_owned(), check::REPORT_WIDE, calls + "  return 0;")
        }
        Harness::Sweep(sweep) => (check::REPORT.to_owned(), "", emitter.sweep(unit, sweep)),
        Harness::Check(outputs) => {
            let main = emitter.programs(unit, harness, "") + "  return wrong || printed != COUNT;";
            (check::checking_observer(outputs), check::CHECK_WIDE, main)
        }
        Harness::Plain(expected) => {
            emitter.programs(unit, harness, "");
            (String::new(), "", check::plain_check(expected))
        }
    };
    let CEmitter { type_definitions, declarations, code, .. } = emitter;
    let callers = format!("{code}\nint main(void) {{\n{main}\n}}\n");
    let code = match is_split {
        true => format!("\n#ifdef CALLEE{callees}#else{callers}#endif\n"),
        false => callees + &callers,
    };
    let runtime = runtime::used_by(&code, &RUNTIME);
    let observe_wide = if runtime.contains("observe_wide") { observe_wide } else { "" };
    let definitions = format!("{observer}{observe_wide}{runtime}{type_definitions}{declarations}");
    let gap = if definitions.is_empty() { "" } else { "\n" };
    let uses = |word: &str| definitions.contains(word) || code.contains(word);
    let head = [
        (true, INCLUDES),
        (!is_plain || uses("memcpy"), MEMORY),
        (uses("mprotect"), "#include <sys/mman.h>\n"),
        (uses("f128 ") || uses("f128)") || uses("Q(0x"), scalar::F128),
    ];
    let head =
        String::from_iter(head.into_iter().filter_map(|(is_used, it)| is_used.then_some(it)));
    format!("{head}{gap}{definitions}{code}")
}

#[derive(Default)]
struct CEmitter {
    /// The code is for people to read.
    is_plain: bool,
    structs: Vec<Type>,
    has_closures: bool,
    type_definitions: String,
    /// Of functions and globals.
    declarations: String,
    code: String,
    /// The statements of the function that is being written.
    lines: Vec<String>,
    /// The declarations of its `@input` values, which go before the statements.
    inputs: Vec<String>,
    temporaries: usize,
}

impl CEmitter {
    fn functions(&mut self, functions: &[&Function], declares: bool) {
        for function in functions {
            let signature = self.signature(function);
            if declares {
                let _ = writeln!(self.declarations, "{signature};");
            }
            let attribute = if function.is_extern { "__attribute__((noinline)) " } else { "" };
            self.function(&format!("{attribute}{signature}"), |it| it.result(&function.body));
        }
    }

    /// Writes a function for each program. Gives the calls to them, each followed by `after`.
    fn programs(&mut self, unit: &Unit, harness: Harness<'_>, after: &str) -> String {
        let mut calls = String::new();
        for (index, top_level) in unit.programs.iter().enumerate() {
            let head = match harness {
                Harness::Plain(expected) => format!("{} test", scalar_type(&expected.ty())),
                _ => format!("void program{index}"),
            };
            // Never inlined, so that a program compiles the same alone as among others.
            self.function(&format!("__attribute__((noinline)) {head}(void)"), |it| {
                top_level.iter().for_each(|(global, node)| it.top_level(global.as_ref(), node));
            });
            let _ = writeln!(calls, "  program{index}();{after}");
        }
        calls
    }

    fn top_level(&mut self, global: Option<&Variable>, node: &Node) {
        match (global, &node.kind) {
            (_, NodeKind::Print) if self.is_plain => self.result(&node.children[0]),
            (Some(global), NodeKind::Intrinsic(Intrinsic::Buffer(place, length))) => {
                self.buffer(&global.name, node, *place, *length)
            }
            (Some(Variable { name, ty, .. }), _) => {
                let (value, ty) = (self.value(node), self.ty(ty));
                let _ = writeln!(self.declarations, "static {ty} {name};");
                self.line(format!("{name} = {value};"));
            }
            (None, kind) => {
                let is_call = matches!(kind, NodeKind::Print | NodeKind::Call(_));
                let value = self.value(node);
                self.line(format!("{}{value};", if is_call { "" } else { "(void)" }));
            }
        }
    }

    fn ty(&mut self, ty: &Type) -> String {
        match ty {
            Type::Vector(..) => return self.vector_type(ty),
            Type::Pointer(element) => return self.pointer_type(element),
            _ if ty.is_scalar() => return scalar_type(ty).to_owned(),
            _ => {}
        }
        if ty.signature().is_some() {
            if !std::mem::replace(&mut self.has_closures, true) {
                self.type_definitions +=
                    "struct closure { void (*code)(void); const void *env; };\n";
            }
            return "struct closure".to_owned();
        }
        let index = self.structs.iter().position(|known| known == ty).unwrap_or_else(|| {
            let members = match ty {
                Type::Array(element, length) => format!("{} at[{length}];", self.ty(element)),
                _ => fields(ty)
                    .iter()
                    .enumerate()
                    .map(|(at, ty)| format!("{} m{at};", self.ty(ty)))
                    .join(" "),
            };
            let _ =
                writeln!(self.type_definitions, "struct s{} {{ {members} }};", self.structs.len());
            self.structs.push(ty.clone());
            self.structs.len() - 1
        });
        format!("struct s{index}")
    }

    /// Not `static`, so that each function is also compiled for arguments that it does not know.
    fn signature(&mut self, function: &Function) -> String {
        let parameters = function
            .parameters
            .iter()
            .map(|it| {
                let is_restricted = function.is_extern && it.ty.is_pointer();
                format!(
                    "{}{} {}",
                    self.ty(&it.ty),
                    if is_restricted { "restrict" } else { "" },
                    it.name
                )
            })
            .join(", ");
        let environment = if function.is_closure_code { "const void *env, " } else { "" };
        format!("{} {}({environment}{parameters})", self.ty(&function.body.ty), function.name)
    }

    fn function(&mut self, signature: &str, body: impl FnOnce(&mut Self)) {
        body(self);
        let lines = self.inputs.drain(..).chain(self.lines.drain(..)).format("\n  ");
        let _ = write!(self.code, "\n{signature} {{\n  {lines}\n}}\n");
    }

    fn result(&mut self, node: &Node) {
        let value = unwrapped(self.value(node));
        self.line(format!("return {value};"));
    }

    fn line(&mut self, line: String) {
        self.lines.push(line);
    }

    fn fresh(&mut self, stem: &str) -> String {
        self.temporaries += 1;
        format!("{stem}{}", self.temporaries)
    }

    /// Declares a new variable, with a value if there is one.
    fn temporary(&mut self, ty: &Type, value: Option<String>) -> String {
        let (ty, name) = (self.ty(ty), self.fresh("t"));
        self.line(value.map_or(format!("{ty} {name};"), |value| format!("{ty} {name} = {value};")));
        name
    }

    /// The statements that `node` needs and its value, for use in a nested block.
    fn nested(&mut self, node: &Node) -> (Vec<String>, String) {
        let outer = std::mem::take(&mut self.lines);
        let value = self.value(node);
        (std::mem::replace(&mut self.lines, outer), value)
    }

    /// Writes a block that runs the statements and then assigns the value to `destination`.
    fn block(
        &mut self,
        head: String,
        (statements, value): (Vec<String>, String),
        destination: &str,
    ) {
        self.line(format!("{head} {{"));
        let assignment = (destination != value).then(|| format!("{destination} = {value};"));
        let statements = statements.into_iter().chain(assignment);
        self.lines.extend(statements.map(|line| format!("  {line}")));
        self.line("}".to_owned());
    }

    fn for_loop(&mut self, state: &Variable, index: &Variable, children: &[Node]) -> String {
        let (first, ty) = (self.value(&children[0]), self.ty(&state.ty));
        self.line(format!("{ty} {} = {first};", state.name));
        let start = format!("{} {} = {}", self.ty(&index.ty), index.name, self.value(&children[1]));
        let [condition, step, mut next] = [2, 3, 4].map(|at| self.nested(&children[at]));
        let (test, advance) = (unwrapped(condition.1), unwrapped(step.1));
        if condition.0.is_empty() && step.0.is_empty() {
            self.block(
                format!("for ({start}; {test}; {} = {advance})", index.name),
                next,
                &state.name,
            );
        } else {
            next.0.push(format!("{} = {};", state.name, next.1));
            let body = [condition.0, vec![format!("if (!({test})) break;")], next.0, step.0];
            self.block(format!("for ({start};;)"), (body.concat(), advance), &index.name);
        }
        state.name.to_string()
    }

    fn list(&mut self, nodes: &[Node]) -> Vec<String> {
        nodes.iter().map(|node| self.value(node)).collect()
    }

    /// Writes the statements that `node` needs, and gives an expression for its value. That
    /// expression binds as tightly as a cast.
    fn value(&mut self, node: &Node) -> String {
        let children = &node.children[..];
        let count_up =
            |index: &str, count| format!("for (int {index} = 0; {index} < {count}; {index}++)");
        match &node.kind {
            NodeKind::Literal(scalar) => literal(*scalar, self.is_plain),
            NodeKind::Input(scalar) => {
                let name = self.fresh("input");
                self.inputs.push(format!(
                    "volatile {} {name} = {};",
                    scalar_type(&node.ty),
                    unwrapped(literal(*scalar, self.is_plain))
                ));
                name
            }
            NodeKind::Get(variable) => variable.name.to_string(),
            NodeKind::Op(op @ (Op::And | Op::Or)) => {
                let (first, second) = (self.value(&children[0]), self.nested(&children[1]));
                if second.0.is_empty() {
                    return operation(*op, &Type::Bool, &[first, second.1]);
                }
                let result = self.temporary(&node.ty, Some(first));
                self.block(
                    format!("if ({}{result})", if *op == Op::Or { "!" } else { "" }),
                    second,
                    &result,
                );
                result
            }
            NodeKind::Op(op) if node.ty.is_vector() => {
                self.vector_operation(*op, children, &node.ty)
            }
            NodeKind::Intrinsic(intrinsic) => self.intrinsic(intrinsic, node),
            NodeKind::AfterStore => {
                let value = self.value(&children[0].children[2]);
                self.store(&children[0], value);
                self.value(&children[1])
            }
            NodeKind::For { state, index } => self.for_loop(state, index, children),
            NodeKind::Index if node.is_load() => {
                format!("{}[{}]", self.named(&children[0]), unwrapped(self.value(&children[1])))
            }
            NodeKind::Op(op) => operation(*op, &children[0].ty, &self.list(children)),
            NodeKind::Print => format!("print_{}({})", node.ty, self.value(&children[0])),
            NodeKind::If => {
                let condition = self.value(&children[0]);
                let (then, otherwise) = (self.nested(&children[1]), self.nested(&children[2]));
                if then.0.is_empty() && otherwise.0.is_empty() {
                    return format!("({condition} ? {} : {})", then.1, otherwise.1);
                }
                let result = self.temporary(&node.ty, None);
                self.block(format!("if ({condition})"), then, &result);
                self.block("else".to_owned(), otherwise, &result);
                result
            }
            NodeKind::Let(variable) => {
                let (value, ty) = (self.value(&children[0]), self.ty(&variable.ty));
                self.line(format!("{ty} {} = {value};", variable.name));
                self.value(&children[1])
            }
            NodeKind::Struct(positions) => {
                let values = positions.iter().zip(self.list(children));
                let values = values.map(|(at, value)| format!(".m{at} = {value}")).join(", ");
                self.temporary(&node.ty, Some(format!("{{{values}}}")))
            }
            NodeKind::Field(index) => format!("{}.m{index}", self.value(&children[0])),
            NodeKind::Call(function) => format!("{function}({})", self.list(children).join(", ")),
            NodeKind::Closure(code) => {
                let environment = self.list(children).pop();
                let environment = environment
                    .map_or("0".to_owned(), |it| format!("copy_to_heap(&{it}, sizeof {it})"));
                self.temporary(&node.ty, Some(format!("{{(void (*)(void)){code}, {environment}}}")))
            }
            NodeKind::Environment => format!("(*(const {} *)env)", self.ty(&node.ty)),
            NodeKind::Apply => {
                let closure = self.value(&children[0]);
                let closure = self.temporary(&children[0].ty, Some(closure));
                let code = format!(
                    "{} (*)(const void *, {})",
                    self.ty(&node.ty),
                    self.ty(&children[1].ty)
                );
                format!("(({code}){closure}.code)({closure}.env, {})", self.value(&children[1]))
            }
            NodeKind::Array(index, length) => {
                let (array, element) = (self.temporary(&node.ty, None), self.nested(&children[0]));
                self.block(
                    count_up(&index.name, length),
                    element,
                    &format!("{array}.at[{}]", index.name),
                );
                array
            }
            NodeKind::Index => {
                format!("{}.at[{}]", self.value(&children[0]), self.value(&children[1]))
            }
            NodeKind::Loop { state, index, count } => {
                let (first, ty) = (self.value(&children[0]), self.ty(&state.ty));
                self.line(format!("{ty} {} = {first};", state.name));
                let next = self.nested(&children[1]);
                self.block(count_up(&index.name, count), next, &state.name);
                state.name.to_string()
            }
        }
    }
}
