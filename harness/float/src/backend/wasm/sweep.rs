//! The driver of a sweep in Wasm. Its tables are in memory, and its floats are unboxed.

use std::collections::HashMap;
use std::fmt::Write;

use itertools::Itertools;

use super::HEAP_START;
use super::scalar::{load_and_store, raw_type};
use super::vector::shape;
use crate::backend::ir::{Function, Unit};
use crate::backend::sweep::{HASH_FACTOR, HASH_ROTATION, NAN_HASH, Sweep, signature_of};
use crate::backend::template;
use crate::language::Type;

/// An entry has the table index of the function, that of its caller, the address of its rows and a
/// gap. From byte 16 it has the rows that are defined, and at 48 the hash.
const ENTRY_BYTES: usize = 56;

const DRIVER: &str = "
(func $mix (param $hash i64) (param $bits i64) (result i64)
  (i64.add (i64.mul (i64.rotl (local.get $hash) (i64.const {rotation})) (i64.const {factor})) (local.get $bits)))
(func $bits_f64 (param $x f64) (result i64)
  (if (f64.eq (local.get $x) (local.get $x)) (then (return (i64.reinterpret_f64 (local.get $x)))))
  (i64.const {nan}))
(func $bits_f32 (param $x f32) (result i64)
  (if (f32.eq (local.get $x) (local.get $x))
    (then (return (i64.extend_i32_u (i32.reinterpret_f32 (local.get $x))))))
  (i64.const {nan}))
(func $rows (param $entry i32) (param $is_listing i32) (result i64)
  (local $row i32) (local $hash i64) (local $result i64)
  (loop
    (if (i32.and (i32.const 1) (i32.shr_u
          (i32.load8_u offset=16 (i32.add (local.get $entry) (i32.shr_u (local.get $row) (i32.const 3))))
          (i32.and (local.get $row) (i32.const 7))))
      (then
        (local.set $result (call_indirect (param i32 i32) (result i64)
          (i32.load (local.get $entry))
          (i32.add (i32.load offset=8 (local.get $entry)) (i32.mul (local.get $row) (i32.const 3)))
          (i32.load offset=4 (local.get $entry))))
        (local.set $hash (call $mix (local.get $hash) (local.get $result)))
        (if (local.get $is_listing) (then (call $observe (local.get $result))))))
    (br_if 0 (i32.lt_u (local.tee $row (i32.add (local.get $row) (i32.const 1))) (i32.const 256))))
  (local.get $hash))
(func $sweep (local $entry i32)
  (local.set $entry (i32.const {first}))
  (loop
    (if (i64.ne (call $rows (local.get $entry) (i32.const 0)) (i64.load offset=48 (local.get $entry)))
      (then (drop (call $rows (local.get $entry) (i32.const 1)))))
    (call $next)
    (br_if 0 (i32.lt_u (local.tee $entry (i32.add (local.get $entry) (i32.const {size}))) (i32.const {end})))))
";

/// The memory, the table and the functions that `(call $sweep)` needs.
pub fn driver(unit: &Unit, sweep: Sweep<'_>) -> String {
    let mut memory = vec![0; HEAP_START];
    let mut append = |bytes: Vec<u8>| {
        memory.extend(&bytes);
        memory.len() - bytes.len()
    };
    let pool = |ty: &Type| {
        let values = sweep.table.pool(ty).iter();
        values
            .flat_map(|it| it.bits().to_le_bytes().into_iter().take(ty.bit_width() as usize / 8))
            .collect()
    };
    let pools = HashMap::from_iter(unit.operand_types().map(|ty| (ty, append(pool(ty)))));
    let rows = [1, 2, 3].map(|arity| append(sweep.table.rows(arity).concat()));
    let examples = Vec::from_iter(unit.functions.iter().unique_by(|it| signature_of(it)));
    let signatures = Vec::from_iter(examples.iter().map(|it| signature_of(it)));
    let first = append(Vec::new());
    for (index, (function, answers)) in unit.functions.iter().zip(sweep.answers).enumerate() {
        let signature = signature_of(function);
        let caller = signatures.iter().position(|it| *it == signature).unwrap_or_default();
        let head = [examples.len() + index, caller, rows[function.parameters.len() - 1], 0];
        append(head.into_iter().flat_map(|word| (word as u32).to_le_bytes()).collect());
        append(
            answers
                .defined()
                .into_iter()
                .chain([answers.hash()])
                .flat_map(u64::to_le_bytes)
                .collect(),
        );
    }
    let numbers = [
        ("rotation", HASH_ROTATION.to_string()),
        ("factor", HASH_FACTOR.to_string()),
        ("nan", NAN_HASH.to_string()),
        ("first", first.to_string()),
        ("size", ENTRY_BYTES.to_string()),
        ("end", memory.len().to_string()),
    ];
    let mut code = template::fill(DRIVER, &numbers.each_ref().map(|(name, it)| (*name, &**it)));
    // One page more leaves room for the buffer that ends at the last byte.
    let pages = memory.len().div_ceil(1 << 16) + 1;
    let data = memory.iter().format_with("", |byte, f| f(&format_args!("\\{byte:02x}")));
    let _ = writeln!(code, "(memory {pages})\n(data (i32.const 0) \"{data}\")");
    let callers = (0..examples.len()).map(|number| format!("$call{number}"));
    let functions = unit.functions.iter().map(|it| format!("${}", it.name));
    let _ = writeln!(code, "(table funcref (elem {}))", callers.chain(functions).format(" "));
    for (number, function) in examples.iter().enumerate() {
        code += &caller(number, function, &pools, pages << 16);
    }
    code
}

/// Runs a function with the signature of `function` on one row, and gives the hash of its result.
fn caller(number: usize, function: &Function, pools: &HashMap<&Type, usize>, end: usize) -> String {
    let result = &function.body.ty;
    let mut hash = hash_lanes("(i64.const 0)".to_owned(), "(local.get $result)", result);
    let (mut stores, mut arguments) = (String::new(), String::new());
    for (at, parameter) in function.parameters.iter().enumerate() {
        let ty = parameter.ty.pointee();
        let ([load, store], lane_bytes) = (load_and_store(ty), ty.lane().bit_width() / 8);
        let offset = format!(
            "(i32.mul (i32.load8_u offset={at} (local.get $row)) (i32.const {lane_bytes}))"
        );
        let value = format!("({load} offset={} {offset})", pools[ty.lane()]);
        if parameter.ty.is_pointer() {
            let address = format!("(i32.const {})", end - ty.bit_width() as usize / 8);
            let _ = write!(stores, "({store} {address} {value})");
            hash = hash_lanes(hash, &format!("({load} {address})"), ty);
            arguments += &address;
        } else {
            arguments += &value;
        }
    }
    let (parameters, result) =
        (function.parameters.iter().map(|it| raw_type(&it.ty)), raw_type(result));
    format!(
        "(func $call{number} (param $function i32) (param $row i32) (result i64) (local $result {result})\n  \
         {stores}(local.set $result (call_indirect (param {}) (result {result}) {arguments} (local.get $function)))\n  {hash})\n",
        parameters.format(" ")
    )
}

fn hash_lanes(hash: String, value: &str, ty: &Type) -> String {
    (0..ty.lane_count()).fold(hash, |hash, at| {
        let lane = match ty.is_vector() {
            true => &format!("({}.extract_lane {at} {value})", shape(ty)),
            false => value,
        };
        let bits = match ty.lane() {
            float @ (Type::F32 | Type::F64) => format!("(call $bits_{float} {lane})"),
            Type::I64 => lane.to_owned(),
            narrower => {
                format!(
                    "(i64.and (i64.extend_i32_u {lane}) (i64.const {}))",
                    (1u64 << narrower.bit_width()) - 1
                )
            }
        };
        format!("(call $mix {hash} {bits})")
    })
}
