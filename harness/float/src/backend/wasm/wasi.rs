//! Turns a module from our backend into a WASI command, which any engine can run.

use super::unit::REPORT_IMPORTS;

/// Writes the report to standard output. It uses only the bytes before the heap.
const REPORT: &str = r#"(import "wasi_snapshot_preview1" "fd_write" (func $fd_write (param i32 i32 i32 i32) (result i32)))
(func $write (param $length i32)
  (i32.store (i32.const 0) (i32.const 16))
  (i32.store (i32.const 4) (local.get $length))
  (drop (call $fd_write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 8))))
(func $observe (param $bits i64) (local $at i32) (local $digit i32)
  (loop
    (local.set $digit (i32.and (i32.wrap_i64 (local.tee $bits (i64.rotl (local.get $bits) (i64.const 4)))) (i32.const 15)))
    (i32.store8 offset=16 (local.get $at)
      (i32.add (i32.add (local.get $digit) (i32.const 48)) (i32.mul (i32.gt_u (local.get $digit) (i32.const 9)) (i32.const 39))))
    (br_if 0 (i32.lt_u (local.tee $at (i32.add (local.get $at) (i32.const 1))) (i32.const 16))))
  (i32.store8 (i32.const 32) (i32.const 32))
  (call $write (i32.const 17)))
(func $next (i32.store8 (i32.const 16) (i32.const 10)) (call $write (i32.const 1)))
"#;

/// A module that is a command already stays as it is.
pub fn as_wasi_command(module: &str) -> String {
    const MAIN: &str = r#"(func (export "main")"#;
    if module.contains(r#"(export "_start")"#) {
        return module.to_owned();
    }
    // WASI asks for a memory even if the module has no use for one.
    let memory = if module.contains("(memory ") { "" } else { "(memory 1)\n" };
    module
        .replacen(REPORT_IMPORTS, REPORT, 1)
        .replacen(MAIN, &format!(r#"{memory}{MAIN} (export "_start")"#), 1)
        .replacen("(memory ", r#"(memory (export "memory") "#, 1)
}
