;; The functions that the Wasm backend's output may call, one in each paragraph. A function must
;; come before those that call it. One with {t} is copied for f64 and for f32.

(func $alloc (param $size i32) (result i32)
  (global.get $heap)
  (global.set $heap (i32.add (global.get $heap) (local.get $size)))
  (if (i32.gt_u (global.get $heap) (i32.shl (memory.size) (i32.const 16)))
    (then (drop (memory.grow (memory.size))))))

(func $print_f64 (param $x f64) (result f64) (call $observe (i64.reinterpret_f64 (local.get $x))) (local.get $x))

(func $print_f32 (param $x f32) (result f32) (call $observe (i64.extend_i32_u (i32.reinterpret_f32 (local.get $x)))) (local.get $x))

(func $print_i32 (param $x i32) (result i32) (call $observe (i64.extend_i32_u (local.get $x))) (local.get $x))

(func $print_i64 (param $x i64) (result i64) (call $observe (local.get $x)) (local.get $x))

;; C's fmin and fmax, which ignore a NaN operand.
(func $min_{t} (param $x {t}) (param $y {t}) (result {t})
  (select (local.get $y) (select (local.get $x) ({t}.min (local.get $x) (local.get $y)) ({t}.ne (local.get $y) (local.get $y))) ({t}.ne (local.get $x) (local.get $x))))

(func $max_{t} (param $x {t}) (param $y {t}) (result {t})
  (select (local.get $y) (select (local.get $x) ({t}.max (local.get $x) (local.get $y)) ({t}.ne (local.get $y) (local.get $y))) ({t}.ne (local.get $x) (local.get $x))))

;; Rounds ties away from zero. Adding 0.5 first would be wrong for the float just below 0.5.
(func $round_{t} (param $x {t}) (result {t})
  (select ({t}.add ({t}.trunc (local.get $x)) ({t}.copysign ({t}.const 1) (local.get $x))) ({t}.trunc (local.get $x))
    ({t}.ge ({t}.abs ({t}.sub (local.get $x) ({t}.trunc (local.get $x)))) ({t}.const 0.5))))
