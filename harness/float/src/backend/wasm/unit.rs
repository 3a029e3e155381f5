//! A whole module: its functions, its programs, and the harness and the runtime around them.

use std::fmt::Write;
use std::sync::LazyLock;

use itertools::Itertools;

use super::scalar::{raw_type, zero};
use super::{Floats, HEAP_START, WasmEmitter, check, sweep};
use crate::backend::harness::Harness;
use crate::backend::ir::{Function, Node, NodeKind, Unit, Variable, fields};
use crate::backend::runtime::{self, RuntimeFunction};
use crate::language::op::Wasm;
use crate::language::{Op, Sort, Type};

pub const REPORT_IMPORTS: &str = r#"(import "env" "observe" (func $observe (param i64)))
(import "env" "next" (func $next))
"#;

static RUNTIME: LazyLock<Vec<RuntimeFunction>> = LazyLock::new(|| {
    runtime::read(
        include_str!("runtime.wat"),
        ";;",
        r"\$\w+ ",
        &[&[("t", "f64"), ("i", "i64")], &[("t", "f32"), ("i", "i32")]],
    )
});

pub fn emit(unit: &Unit, floats: Floats, harness: Harness<'_>) -> String {
    let names = |test: fn(&Function) -> bool| {
        unit.functions.iter().filter(move |it| test(it)).map(|it| &*it.name)
    };
    let table = names(|it| it.is_closure_code).collect();
    let with_several_results = names(has_several_results).collect();
    let (globals, code, locals, names_made) = Default::default();
    let mut emitter =
        WasmEmitter { floats, table, with_several_results, globals, code, locals, names_made };
    unit.functions.iter().for_each(|function| emitter.define(function));
    let (observer, calls, driver) = match harness {
        Harness::Report => {
            let after = format!(" (call $next) (global.set $heap (i32.const {HEAP_START}))");
            (REPORT_IMPORTS.to_owned(), emitter.programs(unit, harness, &after), None)
        }
        Harness::Sweep(sweep) => (
            REPORT_IMPORTS.to_owned(),
            " (call $sweep)".to_owned(),
            Some(sweep::driver(unit, sweep)),
        ),
        Harness::Check(outputs) => {
            let is_wrong = format!("(i32.ne (global.get $printed) (i32.const {}))", outputs.len());
            let calls = emitter.programs(unit, harness, "");
            (
                check::checking_observer(outputs),
                format!("{calls}\n  (if {is_wrong} (then unreachable))"),
                None,
            )
        }
        Harness::Plain(expected) => {
            emitter.programs(unit, harness, "");
            let is_wrong = check::differs("(call $program0)", expected);
            (String::new(), format!("\n  (if {is_wrong} (then unreachable))"), None)
        }
    };
    let WasmEmitter { table, mut globals, code, .. } = emitter;
    let (imports, runtime) = (imports(&code), runtime::used_by(&code, &RUNTIME));
    let uses_heap = matches!(harness, Harness::Report) || runtime.contains("$alloc");
    if driver.is_none() && (uses_heap || code.contains(".load") || code.contains(".store")) {
        globals += "(memory 1)\n";
    }
    if uses_heap {
        let _ = writeln!(globals, "(global $heap (mut i32) (i32.const {HEAP_START}))");
    }
    if !table.is_empty() || code.contains("call_indirect") {
        let elements = String::from_iter(table.iter().map(|name| format!(" ${name}")));
        let _ = writeln!(globals, "(table funcref (elem{elements}))");
    }
    let (driver, main) = (driver.unwrap_or_default(), format!("(func (export \"main\"){calls})"));
    format!("(module\n{imports}{observer}{globals}{runtime}{code}{driver}{main})\n")
}

/// An extern function gives the parts of a tuple or a record as its results.
fn has_several_results(function: &Function) -> bool {
    function.is_extern && matches!(function.body.ty.sort(), Sort::Tuple | Sort::Record)
}

/// Declares the functions of the host that `code` calls.
fn imports(code: &str) -> String {
    let mut imports = String::new();
    for op in Op::all().filter(|op| matches!(op.row().wasm, Wasm::Import)) {
        let name = op.name();
        if code.contains(&format!("(call ${name} ")) {
            let signature = format!("(param {}) (result f64)", vec!["f64"; op.arity()].join(" "));
            let _ = writeln!(imports, r#"(import "env" "{name}" (func ${name} {signature}))"#);
        }
    }
    imports
}

impl WasmEmitter<'_> {
    fn define(&mut self, function: &Function) {
        let environment = if function.is_closure_code { " (param $env i32)" } else { "" };
        let mut head = format!("${}{environment}", function.name);
        for parameter in &function.parameters {
            let _ = write!(head, " (param ${} {})", parameter.name, self.ty(&parameter.ty));
        }
        let (body, is_several) = (&function.body, has_several_results(function));
        let results = if is_several { fields(&body.ty) } else { vec![&body.ty] };
        let results = results.into_iter().map(|ty| self.ty(ty)).join(" ");
        self.function(&format!("{head} (result {results})"), |it| {
            it.put("\n  ");
            let results = |it: &mut Self| if is_several { it.parts(body) } else { it.value(body) };
            // Falling off the end is a jump, and an engine fuses no instructions across that.
            if function.is_extern { it.form("return", results) } else { results(it) }
        });
    }

    /// Leaves each part of a tuple or a record on the stack.
    fn parts(&mut self, whole: &Node) {
        if let NodeKind::Struct(_) = whole.kind {
            return whole.children.iter().for_each(|part| self.value(part));
        }
        let name = self.new_local("i32", |it| it.value(whole)).into();
        let whole = Variable { name, ty: whole.ty.clone(), is_global: false }.get();
        (0..fields(&whole.ty).len()).for_each(|at| self.value(&whole.field(at)));
    }

    /// Takes the parts of a tuple or a record from the stack, and leaves the whole.
    pub(super) fn gather(&mut self, ty: &Type) {
        let mut parts = Vec::new();
        for part in fields(ty).into_iter().rev() {
            let name = self.new_local(self.ty(part), |_| {}).into();
            parts.insert(0, Variable { name, ty: part.clone(), is_global: false }.get());
        }
        self.value(&Node::structure(parts, ty));
    }

    /// Writes a function for each program. Gives the calls to them, each followed by `after`.
    fn programs(&mut self, unit: &Unit, harness: Harness<'_>, after: &str) -> String {
        let mut calls = String::new();
        for (index, top_level) in unit.programs.iter().enumerate() {
            // Exported, so that an optimizer treats a program the same alone as among others.
            let mut head = format!("$program{index} (export \"program{index}\")");
            if let Harness::Plain(expected) = harness {
                let _ = write!(head, " (result {})", raw_type(&expected.ty()));
            }
            self.function(&head, |it| {
                for (global, node) in top_level {
                    it.put("\n  ");
                    if let (Harness::Plain(_), NodeKind::Print) = (harness, &node.kind) {
                        return it.raw(&node.children[0]);
                    }
                    let ty = it.ty(&node.ty);
                    let head =
                        global.as_ref().map_or("drop".to_owned(), |Variable { name, .. }| {
                            let _ =
                                writeln!(it.globals, "(global ${name} (mut {ty}) {})", zero(ty));
                            format!("global.set ${name}")
                        });
                    it.form(&head, |it| it.value(node));
                }
            });
            let _ = write!(calls, "\n  (call $program{index}){after}");
        }
        calls
    }
}
