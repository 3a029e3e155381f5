//! MPI's predefined datatypes as C types: their names, their values, and how to compare them.

use super::super::code::wrap::BREAK;
use super::super::code::{Code, Definitions, NAME, Sum};
use crate::calls::{Primitive, TypeClass};
use crate::model::Value;

/// Those whose C type is not their name with spaces for the underscores.
const C_TYPES: [(&str, &str); 9] = [
    ("byte", "unsigned char"),
    ("wchar", "wchar_t"),
    ("aint", "MPI_Aint"),
    ("offset", "MPI_Offset"),
    ("count", "MPI_Count"),
    ("c_bool", "bool"),
    ("c_float_complex", "float complex"),
    ("c_double_complex", "double complex"),
    ("c_long_double_complex", "long double complex"),
];

/// As `sizeof` gives it.
pub fn size(primitive: Primitive) -> i64 {
    let is_double = primitive.is_pair() || primitive.class() == TypeClass::Complex;
    primitive.alignment() as i64 * if is_double { 2 } else { 1 }
}

pub fn c_type(primitive: Primitive, definitions: &mut Definitions) -> String {
    let name = primitive.name();
    if primitive.is_pair() {
        let value = name.strip_suffix("_int").unwrap_or("int");
        let (name, value) = (format!("{value}_int"), value.replace('_', " "));
        definitions.declare(format!("typedef struct {{ {value} value; int index; }} {name};"));
        return name;
    }
    match C_TYPES.iter().find(|row| row.0 == name) {
        Some(row) => row.1.to_owned(),
        None if primitive.is_fortran() && primitive.class() == TypeClass::Complex => {
            format!("{} complex", primitive.c_type())
        }
        None if primitive.is_fortran() => primitive.c_type().to_owned(),
        None if name.ends_with("_t") => name.to_owned(),
        None => name.replace('_', " "),
    }
}

/// The type of each half of a complex number.
pub fn real_part(primitive: Primitive) -> Option<Primitive> {
    Primitive::named(primitive.name().strip_prefix("c_")?.strip_suffix("_complex")?)
}

/// A value that stands for a whole number, whose magnitude is at most `largest`.
pub fn from_number(
    primitive: Primitive,
    number: Sum,
    largest: i64,
    definitions: &mut Definitions,
) -> Code {
    let c_type = c_type(primitive, definitions);
    let (before, after) = match primitive.class() {
        TypeClass::Bool => ("(".to_owned(), ") % 3 == 1"),
        TypeClass::Complex => ("(1 + I) * (".to_owned(), ")"),
        TypeClass::IntPair | TypeClass::RealPair => {
            let (head, body) = (format!("static {c_type} {NAME}(long n)"), "{n, n};");
            let body = [format!("return ({c_type}){body}")];
            (definitions.function("pair_of", &head, &body) + "(", ")")
        }
        // A compiler warns of a constant that does not fit.
        _ if primitive.width() <= 2 && largest >= 1 << (8 * primitive.width() - 1) => {
            (format!("({c_type})("), ")")
        }
        _ => return number.into(),
    };
    Code::from(before) + number + after
}

/// For an initializer.
pub fn literal(value: Value) -> String {
    let real = |value: f64| match value.is_infinite() {
        true => format!("{}INFINITY", if value < 0.0 { "-" } else { "" }),
        false => format!("{value:?}"),
    };
    match value {
        Value::Int(value) if value == i64::MIN.into() => format!("{} - 1", value + 1),
        Value::Int(value) if value > i64::MAX.into() => format!("{value}u"),
        Value::Int(value) => value.to_string(),
        Value::Real(value) => real(value),
        // Infinity times I has a real part that is no number.
        Value::Complex(re, im) if im.is_infinite() => {
            format!("__builtin_complex((double){}, (double){})", real(re), real(im))
        }
        Value::Complex(re, im) => {
            format!("{} {} {} * I", real(re), if im < 0.0 { '-' } else { '+' }, real(im.abs()))
        }
        Value::Pair(value, index) => format!("{{{value}, {index}}}"),
    }
}

/// A function of an index and the value that is expected there. `element` is how to read the value
/// at the index `at` of `array`. With `as_truth`, any value but zero is as good as another.
pub fn check_function(
    primitive: Primitive,
    [array, element]: [&str; 2],
    as_truth: bool,
    definitions: &mut Definitions,
) -> String {
    let c_type = c_type(primitive, definitions);
    let differs = match () {
        () if as_truth => "!got != !expected",
        () if primitive.is_pair() => "(got.value != expected.value || got.index != expected.index)",
        () => "got != expected",
    };
    let (format, arguments) = printed(primitive);
    let [got, expected] = ["got", "expected"].map(|name| arguments.replace(NAME, name));
    let format = format!(r#""rank %d: {array}[%ld] is {format}, expected {format}\n""#);
    let report = format!("printf({format}, rank, at, {got}, {expected});");
    let body = [
        format!("{c_type} got = {element};"),
        format!("if ({differs} && errors++ < 10){BREAK}{report}"),
    ];
    // Where values are reached through casts, one array can need several such functions.
    let stem = match element.starts_with(array) {
        true => "check".to_owned(),
        false => format!("check_{}", c_type.to_lowercase().replace(' ', "_")),
    };
    definitions.function(&stem, &format!("static void {NAME}(long at, {c_type} expected)"), &body)
}

/// A function of two arrays and their length, which must hold the same values in some order.
pub fn order_check_function(primitive: Primitive, definitions: &mut Definitions) -> String {
    let c_type = c_type(primitive, definitions);
    let (format, arguments) = printed(primitive);
    let report = format!(r#""rank %d: got {format} %d times, expected %d\n""#);
    let body = [
        "for (int i = 0; i < n; i++) {".to_owned(),
        "    int times = 0, due = 0;".to_owned(),
        format!(
            "    for (int j = 0; j < n; j++){BREAK}times += got[j] == got[i], due += expected[j] == got[i];"
        ),
        format!(
            "    if (times != due && errors++ < 10){BREAK}printf({report}, rank, {}, times, due);",
            arguments.replace(NAME, "got[i]")
        ),
        "}".to_owned(),
    ];
    let head = format!("static void {NAME}(int n, {c_type} *got, {c_type} *expected)");
    definitions.function("check_any_order", &head, &body)
}

/// The format and the arguments with which `printf` shows the variable [`NAME`].
fn printed(primitive: Primitive) -> (&'static str, &'static str) {
    match (primitive.class(), primitive.width()) {
        (TypeClass::Real, 4) => ("%.9g", "@"),
        (TypeClass::Real, 8) => ("%.17g", "@"),
        (TypeClass::Real, _) => ("%.21Lg", "@"),
        (TypeClass::Complex, _) => ("%.17g%+.17gi", "creal(@), cimag(@)"),
        (TypeClass::IntPair, _) => ("{%ld, %d}", "(long)@.value, @.index"),
        (TypeClass::RealPair, _) => ("{%.17g, %d}", "(double)@.value, @.index"),
        (TypeClass::Unsigned, 8) => ("%llu", "(unsigned long long)@"),
        (TypeClass::Unsigned, _) => ("%u", "@"),
        (_, 8) => ("%lld", "(long long)@"),
        _ => ("%d", "@"),
    }
}
