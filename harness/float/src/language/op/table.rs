//! The table of operations, with one row for each.
//!
//! The parser, the type checker, the generator and both backends read it. What an operation
//! computes is in `language/arithmetic.rs`. The order of the rows has no meaning.

use super::row::{Domain, ResultType, Syntax, Wasm};

/// Operations that compilers tend to handle with the same code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Arithmetic,
    /// Several steps of arithmetic with one rounding.
    Fused,
    Unary,
    Rounding,
    Extremum,
    /// Gives one of its operands, with all its bits.
    Choice,
    Bitwise,
    /// The result depends on the maths library, since IEEE 754 does not fix it.
    Transcendental,
    Comparison,
    Logic,
    Conversion,
    Other,
}

impl Class {
    /// How often the generator picks an operation of this class, among those that fit a type.
    pub fn weight(self) -> u8 {
        match self {
            Self::Logic => 20,
            Self::Arithmetic => 5,
            Self::Unary | Self::Rounding | Self::Extremum | Self::Comparison => 2,
            Self::Fused | Self::Conversion | Self::Other => 2,
            Self::Transcendental | Self::Choice | Self::Bitwise => 1,
        }
    }

    /// Whether a trigger may be widened from an operation of this class to one of `other`.
    ///
    /// Finding ids are hashes of triggers, so changing which operations are related changes ids.
    pub fn is_related_to(self, other: Self) -> bool {
        let miscellaneous = [Self::Logic, Self::Conversion, Self::Other];
        self == other || miscellaneous.contains(&self) && miscellaneous.contains(&other)
    }
}

pub struct Row {
    /// The name in stored programs, triggers and dialects.
    pub name: &'static str,
    pub arity: usize,
    pub domain: Domain,
    pub result: ResultType,
    pub class: Class,
    pub syntax: Syntax,
    /// A C expression that binds as tightly as a cast. It may call `backend/c/runtime.c`.
    ///
    /// `{a}`, `{b}` and `{c}` are the operands. `{from}` is their C type, `{unsigned}` its unsigned
    /// form, `{type}` their type in our language, and `{to}` the C type of the result. `{f}` is
    /// the suffix that libm has for the type.
    pub c: &'static str,
    pub wasm: Wasm,
}

macro_rules! operations {
    ($(
        $(#[$doc:meta])*
        $op:ident = $name:literal($arity:literal, $domain:ident) -> $result:ident,
        $class:ident, $syntax:expr, c: $c:literal, wasm: $wasm:expr;
    )*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Op {
            $($(#[$doc])* $op,)*
        }

        impl Op {
            pub const ALL: &[Self] = &[$(Self::$op),*];

            pub fn row(self) -> &'static Row {
                use Syntax::*;
                use Wasm::*;
                match self {
                    $(Self::$op => &const { Row {
                        name: $name,
                        arity: $arity,
                        domain: Domain::$domain,
                        result: ResultType::$result,
                        class: Class::$class,
                        syntax: $syntax,
                        c: $c,
                        wasm: $wasm,
                    } },)*
                }
            }
        }
    };
}

// Variant = "name"(how many operands, their types) -> result, class, syntax, and then the backends.
operations! {
    Add = "add"(2, Numbers) -> Same, Arithmetic, Infix("+", 4),
        c: "({a} + {b})", wasm: Plain("{from}.add");
    Sub = "sub"(2, Numbers) -> Same, Arithmetic, Infix("-", 4),
        c: "({a} - {b})", wasm: Plain("{from}.sub");
    Mul = "mul"(2, Numbers) -> Same, Arithmetic, Infix("*", 5),
        c: "({a} * {b})", wasm: Plain("{from}.mul");
    Div = "div"(2, Numbers) -> Same, Arithmetic, Infix("/", 5),
        c: "({a} / {b})", wasm: ByType("{from}.div", "{from}.div_s");
    Rem = "rem"(2, Integers) -> Same, Other, Infix("%", 5),
        c: "({a} % {b})", wasm: Plain("{from}.rem_s");
    /// `a * b + c`, rounded once. Wasm has no such instruction.
    Fma = "fma"(3, FloatsOver16Bits) -> Same, Fused, Call,
        c: "fma{f}({a}, {b}, {c})", wasm: Plain("call $fma_{from}");

    Neg = "neg"(1, Numbers) -> Same, Unary, Prefix("-"),
        c: "(-{a})", wasm: ByType("{from}.neg", "{from}.sub ({from}.const 0)");
    Abs = "abs"(1, Floats) -> Same, Unary, Call,
        c: "fabs{f}({a})", wasm: Plain("{from}.abs");
    Sqrt = "sqrt"(1, Floats) -> Same, Unary, Call,
        c: "sqrt{f}({a})", wasm: Plain("{from}.sqrt");

    Floor = "floor"(1, Floats) -> Same, Rounding, Call,
        c: "floor{f}({a})", wasm: Plain("{from}.floor");
    Ceil = "ceil"(1, Floats) -> Same, Rounding, Call,
        c: "ceil{f}({a})", wasm: Plain("{from}.ceil");
    Trunc = "trunc"(1, Floats) -> Same, Rounding, Call,
        c: "trunc{f}({a})", wasm: Plain("{from}.trunc");
    /// Ties go to even.
    Nearest = "nearest"(1, Floats) -> Same, Rounding, Call,
        c: "rint{f}({a})", wasm: Plain("{from}.nearest");
    /// Ties go away from zero.
    Round = "round"(1, Floats) -> Same, Rounding, Call,
        c: "round{f}({a})", wasm: Plain("call $round_{from}");

    Copysign = "copysign"(2, Floats) -> Same, Other, Call,
        c: "copysign{f}({a}, {b})", wasm: Plain("{from}.copysign");
    /// C's `fmin`: a NaN operand is ignored, and either of the two zeros may be chosen.
    Min = "min"(2, Floats) -> Same, Extremum, Call,
        c: "fmin{f}({a}, {b})", wasm: Plain("call $min_{from}");
    Max = "max"(2, Floats) -> Same, Extremum, Call,
        c: "fmax{f}({a}, {b})", wasm: Plain("call $max_{from}");
    /// Wasm's `min`: a NaN operand gives NaN, and -0 is below +0.
    Minimum = "minimum"(2, Floats) -> Same, Extremum, Call,
        c: "minimum_{type}({a}, {b})", wasm: Plain("{from}.min");
    Maximum = "maximum"(2, Floats) -> Same, Extremum, Call,
        c: "maximum_{type}({a}, {b})", wasm: Plain("{from}.max");
    /// Wasm's `pmin`, which is `b < a ? b : a`.
    Pmin = "pmin"(2, Floats) -> Same, Choice, Call,
        c: "pmin_{type}({a}, {b})", wasm: Plain("call $pmin_{from}");
    /// `a < b ? b : a`.
    Pmax = "pmax"(2, Floats) -> Same, Choice, Call,
        c: "pmax_{type}({a}, {b})", wasm: Plain("call $pmax_{from}");

    Sin = "sin"(1, OnlyF64) -> Same, Transcendental, Call,
        c: "libm_sin({a})", wasm: Import;
    Cos = "cos"(1, OnlyF64) -> Same, Transcendental, Call,
        c: "libm_cos({a})", wasm: Import;
    Tan = "tan"(1, OnlyF64) -> Same, Transcendental, Call,
        c: "libm_tan({a})", wasm: Import;
    Exp = "exp"(1, OnlyF64) -> Same, Transcendental, Call,
        c: "libm_exp({a})", wasm: Import;
    Log = "log"(1, OnlyF64) -> Same, Transcendental, Call,
        c: "libm_log({a})", wasm: Import;
    Pow = "pow"(2, OnlyF64) -> Same, Transcendental, Call,
        c: "libm_pow({a}, {b})", wasm: Import;
    Atan2 = "atan2"(2, OnlyF64) -> Same, Transcendental, Call,
        c: "libm_atan2({a}, {b})", wasm: Import;

    Eq = "eq"(2, Comparable) -> Bool, Comparison, Infix("==", 3),
        c: "({a} == {b})", wasm: Plain("{from}.eq");
    Ne = "ne"(2, Comparable) -> Bool, Comparison, Infix("!=", 3),
        c: "({a} != {b})", wasm: Plain("{from}.ne");
    Lt = "lt"(2, Comparable) -> Bool, Comparison, Infix("<", 3),
        c: "({a} < {b})", wasm: ByType("{from}.lt", "{from}.lt_s");
    Le = "le"(2, Comparable) -> Bool, Comparison, Infix("<=", 3),
        c: "({a} <= {b})", wasm: ByType("{from}.le", "{from}.le_s");
    Gt = "gt"(2, Comparable) -> Bool, Comparison, Infix(">", 3),
        c: "({a} > {b})", wasm: ByType("{from}.gt", "{from}.gt_s");
    Ge = "ge"(2, Comparable) -> Bool, Comparison, Infix(">=", 3),
        c: "({a} >= {b})", wasm: ByType("{from}.ge", "{from}.ge_s");

    Not = "not"(1, Booleans) -> Same, Logic, Prefix("!"),
        c: "(!{a})", wasm: Plain("i32.eqz");
    And = "and"(2, Booleans) -> Same, Logic, Infix("&&", 2),
        c: "({a} && {b})", wasm: SkipIf(false);
    Or = "or"(2, Booleans) -> Same, Logic, Infix("||", 1),
        c: "({a} || {b})", wasm: SkipIf(true);
    BitAnd = "bit_and"(2, Integers) -> Same, Other, Call,
        c: "({a} & {b})", wasm: Plain("{from}.and");
    BitOr = "bit_or"(2, Integers) -> Same, Other, Call,
        c: "({a} | {b})", wasm: Plain("{from}.or");
    BitXor = "bit_xor"(2, Integers) -> Same, Other, Call,
        c: "({a} ^ {b})", wasm: Plain("{from}.xor");
    BitNot = "bit_not"(1, Integers) -> Same, Bitwise, Call,
        c: "(~{a})", wasm: Plain("{from}.xor ({from}.const -1)");
    BitAndNot = "bit_and_not"(2, Integers) -> Same, Bitwise, Call,
        c: "({a} & ~{b})", wasm: Plain("call $and_not_{from}");
    ShiftLeft = "shift_left"(2, IntOrI64) -> Same, Bitwise, Call,
        c: "({to})(({unsigned}){a} << {b})", wasm: Plain("{from}.shl");
    /// Shifts zeros in.
    ShiftRight = "shift_right"(2, IntOrI64) -> Same, Bitwise, Call,
        c: "({to})(({unsigned}){a} >> {b})", wasm: Plain("{from}.shr_u");

    ToF64 = "to_f64"(1, Numbers) -> F64, Conversion, Call,
        c: "({to}){a}", wasm: Convert("_s");
    ToF32 = "to_f32"(1, Numbers) -> F32, Conversion, Call,
        c: "({to}){a}", wasm: Convert("_s");
    ToF16 = "to_f16"(1, Numbers) -> F16, Conversion, Call,
        c: "({to}){a}", wasm: Convert("_s");
    ToF80 = "to_f80"(1, Numbers) -> F80, Conversion, Call,
        c: "({to}){a}", wasm: Convert("_s");
    ToF128 = "to_f128"(1, Numbers) -> F128, Conversion, Call,
        c: "({to}){a}", wasm: Convert("_s");
    ToInt = "to_int"(1, NumbersAndBooleans) -> Int, Conversion, Call,
        c: "({to}){a}", wasm: Convert("_s");
    ToI64 = "to_i64"(1, Numbers) -> I64, Conversion, Call,
        c: "({to}){a}", wasm: Convert("_s");
    ToI8 = "to_i8"(1, Numbers) -> I8, Conversion, Call,
        c: "({to}){a}", wasm: Convert("_s");
    ToI16 = "to_i16"(1, Numbers) -> I16, Conversion, Call,
        c: "({to}){a}", wasm: Convert("_s");
    ToI128 = "to_i128"(1, Numbers) -> I128, Conversion, Call,
        c: "({to}){a}", wasm: Convert("_s");
    /// Reads its operand as unsigned.
    UnsignedToF64 = "unsigned_to_f64"(1, Integers) -> F64, Conversion, Call,
        c: "({to})({unsigned}){a}", wasm: Convert("_u");
    UnsignedToF32 = "unsigned_to_f32"(1, Integers) -> F32, Conversion, Call,
        c: "({to})({unsigned}){a}", wasm: Convert("_u");
    UnsignedToF16 = "unsigned_to_f16"(1, Integers) -> F16, Conversion, Call,
        c: "({to})({unsigned}){a}", wasm: Convert("_u");
    UnsignedToF80 = "unsigned_to_f80"(1, Integers) -> F80, Conversion, Call,
        c: "({to})({unsigned}){a}", wasm: Convert("_u");
    UnsignedToF128 = "unsigned_to_f128"(1, Integers) -> F128, Conversion, Call,
        c: "({to})({unsigned}){a}", wasm: Convert("_u");
    /// Converts to an unsigned integer, and gives the signed one with the same bits.
    ToUnsignedInt = "to_unsigned_int"(1, Floats) -> Int, Conversion, Call,
        c: "({to})(unsigned {to}){a}", wasm: Convert("_u");
    ToUnsignedI64 = "to_unsigned_i64"(1, Floats) -> I64, Conversion, Call,
        c: "({to})(unsigned {to}){a}", wasm: Convert("_u");
    ToUnsignedI128 = "to_unsigned_i128"(1, Floats) -> I128, Conversion, Call,
        c: "({to})(unsigned {to}){a}", wasm: Convert("_u");
    /// Gives the nearest integer for a float that is out of range, and 0 for a NaN.
    ClampToInt = "clamp_to_int"(1, F32OrF64) -> Int, Conversion, Call,
        c: "clamp_{type}_to_int({a})", wasm: Plain("{to}.trunc_sat_{from}_s");
    ClampToI64 = "clamp_to_i64"(1, F32OrF64) -> I64, Conversion, Call,
        c: "clamp_{type}_to_i64({a})", wasm: Plain("{to}.trunc_sat_{from}_s");
    ClampToUnsignedInt = "clamp_to_unsigned_int"(1, F32OrF64) -> Int, Conversion, Call,
        c: "clamp_{type}_to_unsigned_int({a})", wasm: Plain("{to}.trunc_sat_{from}_u");
    ClampToUnsignedI64 = "clamp_to_unsigned_i64"(1, F32OrF64) -> I64, Conversion, Call,
        c: "clamp_{type}_to_unsigned_i64({a})", wasm: Plain("{to}.trunc_sat_{from}_u");
    /// A bit cast, in either direction.
    Bits = "bits"(1, Numbers) -> SameWidth, Conversion, Call,
        c: "bits_of_{type}({a})", wasm: Plain("{to}.reinterpret_{from}");
}
