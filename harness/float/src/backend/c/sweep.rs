//! The driver of a sweep in C.

use std::fmt::Write;

use itertools::Itertools;

use super::CEmitter;
use super::scalar::{literal, scalar_type};
use crate::backend::ir::{Function, Unit};
use crate::backend::sweep::{HASH_FACTOR, HASH_ROTATION, NAN_HASH, Sweep, signature_of};
use crate::language::{Scalar, Type};

/// `call` runs a function on one row of operands, and gives the hash of its result.
const DRIVER: &str = "
struct swept {
  u64 (*call)(void (*)(void), const unsigned char *);
  void (*function)(void);
  const unsigned char *rows;
  u64 defined[4], hash;
};
__attribute__((noinline)) static void sweep(const struct swept *it) {
  for (int is_listing = 0; is_listing < 2; is_listing++) {
    u64 hash = 0;
    for (int row = 0; row < 256; row++) {
      if (!(it->defined[row / 64] >> row % 64 & 1)) continue;
      u64 result = it->call(it->function, it->rows + 3 * row);
      hash = mix(hash, result);
      if (is_listing) observe(result);
    }
    if (hash == it->hash) break;
  }
  puts(\"\");
  fflush(stdout);
}
";

impl CEmitter {
    /// Writes the driver, and gives the body of `main`.
    pub(super) fn sweep(&mut self, unit: &Unit, sweep: Sweep<'_>) -> String {
        let mut code = format!(
            "typedef unsigned long long u64;\nstatic char *end_of_memory;\n\
             static u64 mix(u64 hash, u64 bits) {{ \
             return (hash << {HASH_ROTATION} | hash >> (64 - {HASH_ROTATION})) * {HASH_FACTOR}ULL + bits; }}\n"
        );
        let examples = Vec::from_iter(unit.functions.iter().unique_by(|it| signature_of(it)));
        let signatures = Vec::from_iter(examples.iter().map(|it| signature_of(it)));
        let lanes = signatures.iter().flatten().map(|ty| ty.pointee().lane());
        for ty in lanes.unique() {
            code += &hash_function(ty);
        }
        for ty in unit.operand_types() {
            code += &pool(ty, sweep.table.pool(ty));
        }
        for arity in 1..=3 {
            let indices = sweep.table.rows(arity).iter().flatten().format(",");
            let _ = writeln!(code, "static const unsigned char rows{arity}[] = {{{indices}}};");
        }
        for (number, function) in examples.iter().enumerate() {
            code += &self.caller(number, function);
        }
        code += DRIVER;
        code += "static const struct swept sweeps[] = {\n";
        for (function, answers) in unit.functions.iter().zip(sweep.answers) {
            let signature = signature_of(function);
            let _ = writeln!(
                code,
                "  {{call{}, (void (*)(void)){}, rows{}, {{{:#x}}}, {:#x}}},",
                signatures.iter().position(|it| *it == signature).unwrap_or_default(),
                function.name,
                function.parameters.len(),
                answers.defined().iter().format(", "),
                answers.hash(),
            );
        }
        self.code += &format!("{code}}};\n");
        self.code += "static void start(void) { end_of_memory = at_end_of_memory(\"\", 0); }\n";
        format!(
            "  start();\n  for (int i = 0; i < {}; i++) sweep(&sweeps[i]);\n  return 0;",
            unit.functions.len()
        )
    }

    /// The `call` for functions that have the signature of `function`.
    fn caller(&mut self, number: usize, function: &Function) -> String {
        let (mut before, mut after, mut types) = (String::new(), String::new(), Vec::new());
        for (at, parameter) in function.parameters.iter().enumerate() {
            let (ty, value) = (self.ty(&parameter.ty), parameter.ty.pointee());
            let pool = format!("&pool_{}[row[{at}]]", value.lane());
            if parameter.ty.is_pointer() {
                let place = format!("({ty})end_of_memory - 1");
                let _ =
                    write!(before, "{ty}a{at} = {place}; memcpy(a{at}, {pool}, sizeof *a{at}); ");
                after += &hash_lanes(&format!("a{at}[0]"), value);
            } else {
                let _ = write!(before, "{ty} a{at}; memcpy(&a{at}, {pool}, sizeof a{at}); ");
            }
            types.push(ty);
        }
        let (result, hashed) =
            (self.ty(&function.body.ty), hash_lanes("result", &function.body.ty));
        format!(
            "static u64 call{number}(void (*function)(void), const unsigned char *row) {{ {before}\
             {result} result = (({result} (*)({}))function)({}); u64 hash = 0; {hashed}{after}return hash; }}\n",
            types.join(", "),
            (0..types.len()).map(|at| format!("a{at}")).join(", "),
        )
    }
}

/// `f32` and `f64` are written as their bits, since not every compiler takes `NAN` for a constant.
fn pool(ty: &Type, values: &[Scalar]) -> String {
    let as_bits = || values.iter().map(|it| format!("{:#x}", it.bits())).join(", ");
    let (element, values) = match ty {
        Type::F32 => ("unsigned", as_bits()),
        Type::F64 => ("u64", as_bits()),
        _ => (scalar_type(ty), values.iter().map(|it| literal(*it, false)).join(", ")),
    };
    format!("static const {element} pool_{ty}[] = {{{values}}};\n")
}

fn hash_lanes(value: &str, ty: &Type) -> String {
    let lane = |at| if ty.is_vector() { format!("{value}[{at}]") } else { value.to_owned() };
    let hash = |at| format!("hash = hash_{}(hash, {}); ", ty.lane(), lane(at));
    (0..ty.lane_count()).map(hash).collect()
}

fn hash_function(ty: &Type) -> String {
    let bits = if ty.is_float() { format!("bits_of_{ty}(x)") } else { "x".to_owned() };
    let mixed = match ty.bit_width() {
        width @ ..64 => format!("mix(hash, {bits} & {:#x}ULL)", (1u64 << width) - 1),
        64 => format!("mix(hash, {bits})"),
        _ => format!("mix(mix(hash, (unsigned __int128){bits} >> 64), {bits})"),
    };
    let nan =
        if !ty.is_float() { String::new() } else { format!("x != x ? mix(hash, {NAN_HASH}) : ") };
    format!(
        "__attribute__((noinline)) static u64 hash_{ty}(u64 hash, {} x) {{ return {nan}{mixed}; }}\n",
        scalar_type(ty)
    )
}
