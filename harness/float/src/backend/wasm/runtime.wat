;; The functions that the Wasm backend's output may call, one in each paragraph. A function must
;; come before those that call it. One with {t} is copied for f64 and for f32, and one with {i}
;; for i64 and for i32.
;; Calls are found by their text, so a space must follow the name in each, and not a line break.

;; The heap skips the last 4096 bytes of memory, which are kept for a buffer that ends there.
(func $alloc (param $size i32) (result i32)
  (if (i32.gt_u (i32.add (global.get $heap) (i32.add (local.get $size) (i32.const 4096))) (i32.shl (memory.size) (i32.const 16)))
    (then (global.set $heap (i32.shl (memory.grow (i32.add (memory.size) (i32.const 1))) (i32.const 16)))))
  (global.get $heap)
  (global.set $heap (i32.add (global.get $heap) (local.get $size))))

(func $print_f64 (param $x f64) (result f64) (call $observe (i64.reinterpret_f64 (local.get $x))) (local.get $x))

(func $print_f32 (param $x f32) (result f32) (call $observe (i64.extend_i32_u (i32.reinterpret_f32 (local.get $x)))) (local.get $x))

(func $print_i32 (param $x i32) (result i32) (call $observe (i64.extend_i32_u (local.get $x))) (local.get $x))

(func $print_i64 (param $x i64) (result i64) (call $observe (local.get $x)) (local.get $x))

(func $print_i8 (param $x i32) (result i32) (call $observe (i64.extend_i32_u (i32.and (local.get $x) (i32.const 255)))) (local.get $x))

(func $print_i16 (param $x i32) (result i32) (call $observe (i64.extend_i32_u (i32.and (local.get $x) (i32.const 65535)))) (local.get $x))

(func $and_not_{i} (param $x {i}) (param $y {i}) (result {i}) ({i}.and (local.get $x) ({i}.xor (local.get $y) ({i}.const -1))))

(func $pmin_{t} (param $x {t}) (param $y {t}) (result {t}) (select (local.get $y) (local.get $x) ({t}.lt (local.get $y) (local.get $x))))

(func $pmax_{t} (param $x {t}) (param $y {t}) (result {t}) (select (local.get $y) (local.get $x) ({t}.lt (local.get $x) (local.get $y))))

;; C's fmin and fmax, which ignore a NaN operand.
(func $min_{t} (param $x {t}) (param $y {t}) (result {t})
  (select (local.get $y) (select (local.get $x) ({t}.min (local.get $x) (local.get $y)) ({t}.ne (local.get $y) (local.get $y))) ({t}.ne (local.get $x) (local.get $x))))

(func $max_{t} (param $x {t}) (param $y {t}) (result {t})
  (select (local.get $y) (select (local.get $x) ({t}.max (local.get $x) (local.get $y)) ({t}.ne (local.get $y) (local.get $y))) ({t}.ne (local.get $x) (local.get $x))))

;; Rounds ties away from zero. Adding 0.5 first would be wrong for the float just below 0.5.
(func $round_{t} (param $x {t}) (result {t})
  (select ({t}.add ({t}.trunc (local.get $x)) ({t}.copysign ({t}.const 1) (local.get $x))) ({t}.trunc (local.get $x))
    ({t}.ge ({t}.abs ({t}.sub (local.get $x) ({t}.trunc (local.get $x)))) ({t}.const 0.5))))

;; What rounding took from a + b, so that the two add up to the exact sum (Knuth's TwoSum).
(func $sum_error (param $a f64) (param $b f64) (result f64)
  (local $sum f64) (local $b_part f64)
  (local.set $sum (f64.add (local.get $a) (local.get $b)))
  (local.set $b_part (f64.sub (local.get $sum) (local.get $a)))
  (f64.add (f64.sub (local.get $a) (f64.sub (local.get $sum) (local.get $b_part))) (f64.sub (local.get $b) (local.get $b_part))))

;; a + b, rounded to odd: an inexact sum becomes the neighbour whose last bit is set. That bit then
;; tells a later rounding to fewer bits that it is not at a tie.
(func $sum_to_odd (param $a f64) (param $b f64) (result f64)
  (local $bits i64) (local $error f64)
  (local.set $bits (i64.reinterpret_f64 (f64.add (local.get $a) (local.get $b))))
  (local.set $error (call $sum_error (local.get $a) (local.get $b)))
  (if (f64.gt (f64.abs (local.get $error)) (f64.const 0))
    (then
      ;; If the signs differ, the sum was rounded away from zero, so step back first.
      (local.set $bits (i64.sub (local.get $bits)
        (i64.shr_u (i64.xor (local.get $bits) (i64.reinterpret_f64 (local.get $error))) (i64.const 63))))
      (local.set $bits (i64.or (local.get $bits) (i64.const 1)))))
  (f64.reinterpret_i64 (local.get $bits)))

;; The product of two f32 values is exact as an f64.
(func $fma_f32 (param $x f32) (param $y f32) (param $z f32) (result f32)
  (f32.demote_f64
    (call $sum_to_odd (f64.mul (f64.promote_f32 (local.get $x)) (f64.promote_f32 (local.get $y)))
      (f64.promote_f32 (local.get $z)))))

;; For n from -1022 to 1023.
(func $power_of_two (param $n i32) (result f64)
  (f64.reinterpret_i64
    (i64.shl (i64.extend_i32_u (i32.add (local.get $n) (i32.const 1023))) (i64.const 52))))

;; x * 2^n, in two steps of which only the second can round for the values that $fma_f64 passes.
;; Past 1300 either way, each of those values has already overflowed or become zero.
(func $scale (param $x f64) (param $n i32) (result f64)
  (local $half i32)
  (if (i32.gt_s (local.get $n) (i32.const 1300)) (then (local.set $n (i32.const 1300))))
  (if (i32.lt_s (local.get $n) (i32.const -1300)) (then (local.set $n (i32.const -1300))))
  (local.set $half (i32.shr_s (local.get $n) (i32.const 1)))
  (f64.mul (f64.mul (local.get $x) (call $power_of_two (local.get $half)))
    (call $power_of_two (i32.sub (local.get $n) (local.get $half)))))

;; floor(log2(|x|)), for a finite x that is not zero. A small x is first scaled, in case it is
;; subnormal.
(func $exponent (param $x f64) (result i32)
  (local $shift i32)
  (local.set $shift (i32.mul (f64.lt (f64.abs (local.get $x)) (f64.const 1)) (i32.const 64)))
  (local.set $x (f64.abs (call $scale (local.get $x) (local.get $shift))))
  (i32.sub (i32.wrap_i64 (i64.shr_u (i64.reinterpret_f64 (local.get $x)) (i64.const 52)))
    (i32.add (local.get $shift) (i32.const 1023))))

;; The leading 26 bits of x, rounded (Veltkamp's split).
(func $high_half (param $x f64) (result f64)
  (local $wide f64)
  (local.set $wide (f64.mul (local.get $x) (f64.const 134217729)))
  (f64.sub (local.get $wide) (f64.sub (local.get $wide) (local.get $x))))

;; What rounding took from x * y (Dekker's product). Each product of two halves is exact.
(func $product_error (param $x f64) (param $y f64) (result f64)
  (local $xh f64) (local $xl f64) (local $yh f64) (local $yl f64)
  (local.set $xl (f64.sub (local.get $x) (local.tee $xh (call $high_half (local.get $x)))))
  (local.set $yl (f64.sub (local.get $y) (local.tee $yh (call $high_half (local.get $y)))))
  (f64.sub (f64.mul (local.get $xh) (local.get $yh)) (f64.mul (local.get $x) (local.get $y)))
  (f64.add (f64.mul (local.get $xh) (local.get $yl)))
  (f64.add (f64.mul (local.get $xl) (local.get $yh)))
  (f64.add (f64.mul (local.get $xl) (local.get $yl))))

;; x * y + z with one rounding, by Boldo and Melquiond's method: the product and the sum are split
;; into rounded parts and errors, and the errors are added with rounding to odd. The operands are
;; first scaled to near 1, so that no step overflows or underflows.
(func $fma_f64 (param $x f64) (param $y f64) (param $z f64) (result f64)
  (local $e i32) (local $gap i32) (local $product f64) (local $high f64) (local $low f64)
  (local $sum f64) (local $result f64) (local $lost f64)
  ;; With a factor that is zero or not finite, the product is exact. v - v is 0 only for a finite v.
  (if (i32.or
        (f64.ne (f64.sub (local.get $x) (local.get $x)) (f64.sub (local.get $y) (local.get $y)))
        (i32.or (f64.eq (local.get $x) (f64.const 0)) (f64.eq (local.get $y) (f64.const 0))))
    (then (return (f64.add (f64.mul (local.get $x) (local.get $y)) (local.get $z)))))
  (if (f64.ne (f64.sub (local.get $z) (local.get $z)) (f64.const 0)) (then (return (local.get $z))))
  (if (f64.eq (local.get $z) (f64.const 0)) (then (return (f64.mul (local.get $x) (local.get $y)))))
  (local.set $e (i32.add (call $exponent (local.get $x)) (call $exponent (local.get $y))))
  (local.set $gap (i32.sub (call $exponent (local.get $z)) (local.get $e)))
  ;; A product far below z cannot change it. Of a z far below the product, only the sign matters.
  (if (i32.gt_s (local.get $gap) (i32.const 60)) (then (return (local.get $z))))
  (if (i32.lt_s (local.get $gap) (i32.const -200)) (then (local.set $gap (i32.const -200))))
  (local.set $x (call $scale (local.get $x) (i32.sub (i32.const 0) (call $exponent (local.get $x)))))
  (local.set $y (call $scale (local.get $y) (i32.sub (i32.const 0) (call $exponent (local.get $y)))))
  (local.set $z (call $scale (local.get $z) (i32.sub (local.get $gap) (call $exponent (local.get $z)))))
  (local.set $product (f64.mul (local.get $x) (local.get $y)))
  (local.set $high (f64.add (local.get $z) (local.get $product)))
  (local.set $low
    (call $sum_to_odd (call $sum_error (local.get $z) (local.get $product))
      (call $product_error (local.get $x) (local.get $y))))
  (local.set $sum (f64.add (local.get $high) (local.get $low)))
  (local.set $result (call $scale (local.get $sum) (local.get $e)))
  ;; A subnormal result has now been rounded twice. That is wrong only if the second rounding was
  ;; at a tie, and the exact value lay on the side that it did not choose.
  (local.set $lost (f64.sub (local.get $sum)
    (call $scale (local.get $result) (i32.sub (i32.const 0) (local.get $e)))))
  (if (i32.and
        (f64.eq (f64.abs (local.get $lost))
          (call $scale (f64.const 1) (i32.sub (i32.const -1075) (local.get $e))))
        (f64.gt (f64.mul (local.get $lost) (call $sum_error (local.get $high) (local.get $low)))
          (f64.const 0)))
    (then (return (call $scale (f64.add (local.get $sum) (local.get $lost)) (local.get $e)))))
  (local.get $result))
