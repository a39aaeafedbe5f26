;; Runs a script of service calls. A script is a count, then for each step five u32:
;; the service, and the address and length of a and of b. A tick's script is the empty key's value.
(module
  (import "splitbft_app_1" "call" (func $call (param i32 i32 i32 i32 i32) (result i32)))
  (import "splitbft_app_1" "take" (func $take (param i32)))
  (memory (export "memory") 256)
  ;; Where the last call's result is kept: its length or -1, then its bytes.
  (global $result i32 (i32.const 0x400000))
  (global $runs (mut i32) (i32.const 0))

  (func $recurse (result i32) (i32.add (call $recurse) (i32.const 1)))

  (func (export "splitbft_app_1") (param $entry i32) (param $input_length i32) (result i32)
    (local $step i32) (local $end i32) (local $service i32) (local $length i32)
    (global.set $runs (i32.add (global.get $runs) (i32.const 1)))
    (if (i32.eq (local.get $entry) (i32.const 2))
      (then (drop (call $call
        (i32.const 1) (i32.const 0) (i32.const 0) (i32.const 0) (i32.const 0)))))
    (call $take (i32.const 0))
    (local.set $step (i32.const -16))
    (local.set $end (i32.mul (i32.load (i32.const 0)) (i32.const 20)))
    (loop $next
      (local.set $step (i32.add (local.get $step) (i32.const 20)))
      (if (i32.gt_u (local.get $step) (local.get $end)) (then (return (i32.const 0))))
      (local.set $service (i32.load (local.get $step)))
      ;; 100: refuse.
      (if (i32.eq (local.get $service) (i32.const 100)) (then (return (i32.const 1))))
      ;; 101: reply with the last result.
      (if (i32.eq (local.get $service) (i32.const 101))
        (then
          (drop (call $call (i32.const 0) (global.get $result)
            (i32.add (local.get $length) (i32.const 4)) (i32.const 0) (i32.const 0)))
          (br $next)))
      ;; 102: reply with how often this instance has run.
      (if (i32.eq (local.get $service) (i32.const 102))
        (then
          (i32.store (global.get $result) (global.get $runs))
          (drop (call $call (i32.const 0) (global.get $result)
            (i32.const 4) (i32.const 0) (i32.const 0)))
          (br $next)))
      ;; 103 to 107: loop, trap, recurse, grow memory, and name bytes outside it.
      (loop $forever (br_if $forever (i32.eq (local.get $service) (i32.const 103))))
      (if (i32.eq (local.get $service) (i32.const 104)) (then (unreachable)))
      (if (i32.eq (local.get $service) (i32.const 105)) (then (return (call $recurse))))
      (if (i32.eq (local.get $service) (i32.const 106))
        (then (loop $more (drop (memory.grow (i32.const 16))) (br $more))))
      (if (i32.eq (local.get $service) (i32.const 107))
        (then (drop (call $call
          (i32.const 0) (i32.const -8) (i32.const 4) (i32.const 0) (i32.const 0)))))
      (local.set $length (call $call (local.get $service)
        (i32.load offset=4 (local.get $step)) (i32.load offset=8 (local.get $step))
        (i32.load offset=12 (local.get $step)) (i32.load offset=16 (local.get $step))))
      (i32.store (global.get $result) (local.get $length))
      (if (i32.lt_s (local.get $length) (i32.const 0))
        (then (local.set $length (i32.const 0)))
        (else (call $take (i32.add (global.get $result) (i32.const 4)))))
      (br $next))
    (unreachable)))
