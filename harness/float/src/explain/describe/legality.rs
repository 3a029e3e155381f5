//! One sentence on why a program has only one right result, with the section that says so.

use layerfuzz_core::Symptom;

use super::Subject;
use crate::language::{Class, Op};
use crate::run::Toolchain;

pub fn sentence(subject: &Subject<'_>) -> String {
    let is_wrong = subject.failure.symptom == Symptom::WrongResult;
    let operation = subject.operation().filter(|_| subject.is_wrong_value());
    let ieee = operation.filter(|(op, operand)| {
        operand.contains(&|ty| ty.is_float()) || op.result(operand).is_some_and(|it| it.is_float())
    });
    let ieee = ieee.and_then(|(op, _)| ieee_sections(op, subject.differs_only_in_sign()));
    match (&subject.target.toolchain, ieee) {
        _ if subject.is_convention() => {
            "The language chooses this result itself, so IEEE 754 does \
            not fix it, but all backends of one compiler should give the same."
                .to_owned()
        }
        (Toolchain::C(build), _) if subject.target.is_pair() => format!(
            "Each compiler passes on its own, and the ABI of {} fixes where every argument and result travels.",
            build.compiler.machine
        ),
        (Toolchain::C(build), Some(ieee)) => format!(
            "The program has no undefined behaviour, and IEEE 754-2019 {ieee} fixes its result, \
             which C17 Annex F (F.3, F.9) requires of {}.",
            if build.compiler.promises_ieee {
                "this compiler"
            } else {
                "a compiler that adopts it, though this one does not say that it does"
            }
        ),
        (Toolchain::C(_), None) => "The program has no undefined or unspecified behaviour, so C17 \
            5.1.2.3 fixes what it does."
            .to_owned(),
        (Toolchain::Wasm(_), _) if is_wrong => {
            "The program never looks at the bits of a computed NaN, so \
            the WebAssembly 2.0 specification, 4.3 (Numerics), fixes every result."
                .to_owned()
        }
        (Toolchain::Wasm(_), _) => "The program is well typed and has no operation that may trap, \
            so its module must validate and run (WebAssembly 2.0 specification, chapters 3 and 4)."
            .to_owned(),
        (_, Some(ieee)) => {
            format!("The program is well typed, and IEEE 754-2019 {ieee} fixes its result.")
        }
        (_, None) => "The program is well typed and uses no result that is left open, and the \
            compiler reports no error in it."
            .to_owned(),
    }
}

fn ieee_sections(op: Op, is_about_sign: bool) -> Option<String> {
    let section = match (op, op.class()) {
        (Op::Neg | Op::Abs | Op::Copysign, _) => return Some("5.5.1".to_owned()),
        (Op::Sqrt, _) | (_, Class::Arithmetic | Class::Fused) => "5.4.1",
        (_, Class::Rounding) => "5.9",
        (_, Class::Comparison | Class::Choice) => "5.11",
        (_, Class::Extremum) => "9.6",
        (Op::Bits, _) => "3.4",
        (_, Class::Conversion) => "5.4",
        (
            _,
            Class::Transcendental | Class::Logic | Class::Unary | Class::Other | Class::Bitwise,
        ) => return None,
    };
    let has_sign_rule = is_about_sign && op.class() != Class::Comparison;
    Some(format!("{section}{}", if has_sign_rule { " with 6.3" } else { "" }))
}
