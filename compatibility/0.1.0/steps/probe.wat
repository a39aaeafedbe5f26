;; An application that lets its caller use any service of the interface `splitbft_app_1`.
;;
;; A method is a service's number in two digits, and its argument is `a` or `a|b`. It returns the
;; service's result, or `none`. The method `http1` returns its argument as a page, and any other
;; is refused. A migration stores its input under `migrated`, and a tick stores `ticked`.
(module
  (import "splitbft_app_1" "call" (func $call (param i32 i32 i32 i32 i32) (result i32)))
  (import "splitbft_app_1" "take" (func $take (param i32)))
  ;; The input goes to 1024, and a result to 32768.
  (memory (export "memory") 1)
  (data (i32.const 16) "migrated")
  (data (i32.const 32) "ticked")
  (data (i32.const 48) "no such method")
  ;; A page up to its body's length: status 200, a type, and no location.
  (data (i32.const 1006) "\c8\00\0a\00\00\00text/plain")

  ;; Writes `none`, so that an instance which was not initialized shows.
  (func (export "_initialize") (i32.store (i32.const 0) (i32.const 0x656e6f6e)))

  (func $reply (param $bytes i32) (param $length i32)
    (drop (call $call (i32.const 0)
      (local.get $bytes) (local.get $length) (i32.const 0) (i32.const 0))))

  (func $put (param $key i32) (param $key_length i32) (param $value i32) (param $length i32)
    (drop (call $call (i32.const 2)
      (local.get $key) (local.get $key_length) (local.get $value) (local.get $length))))

  (func $digit (param $at i32) (result i32)
    (i32.sub (i32.load8_u (local.get $at)) (i32.const 0x30)))

  (func $ask (param $end i32)
    (local $bar i32) (local $length i32)
    (local.set $bar (i32.const 1027))
    (block $found
      (loop $next
        (br_if $found (i32.ge_u (local.get $bar) (local.get $end)))
        (br_if $found (i32.eq (i32.load8_u (local.get $bar)) (i32.const 0x7c)))
        (local.set $bar (i32.add (local.get $bar) (i32.const 1)))
        (br $next)))
    (local.set $length (call $call
      (i32.add (i32.mul (call $digit (i32.const 1024)) (i32.const 10)) (call $digit (i32.const 1025)))
      (i32.const 1027) (i32.sub (local.get $bar) (i32.const 1027))
      (i32.add (local.get $bar) (i32.const 1))
      (select (i32.sub (i32.sub (local.get $end) (local.get $bar)) (i32.const 1)) (i32.const 0)
        (i32.lt_u (local.get $bar) (local.get $end)))))
    (if (i32.eq (local.get $length) (i32.const -1))
      (then (call $reply (i32.const 0) (i32.const 4)))
      (else (call $take (i32.const 32768)) (call $reply (i32.const 32768) (local.get $length)))))

  (func (export "splitbft_app_1") (param $entry i32) (param $length i32) (result i32)
    (call $take (i32.const 1024))
    (if (i32.eq (local.get $entry) (i32.const 2))
      (then
        (call $put (i32.const 32) (i32.const 6) (i32.const 32) (i32.const 6))
        (return (i32.const 0))))
    (if (i32.eq (local.get $entry) (i32.const 3))
      (then
        (call $put (i32.const 16) (i32.const 8) (i32.const 1024) (local.get $length))
        (return (i32.const 0))))
    ;; The page's last two lengths take the place of the method's name.
    (if (i64.eq (i64.shl (i64.load (i32.const 1024)) (i64.const 16)) (i64.const 0x0031707474680000))
      (then
        (i32.store (i32.const 1022) (i32.const 0))
        (i32.store (i32.const 1026) (i32.sub (local.get $length) (i32.const 6)))
        (call $reply (i32.const 1006) (i32.add (local.get $length) (i32.const 18)))
        (return (i32.const 0))))
    (if (i32.gt_u (call $digit (i32.const 1024)) (i32.const 9))
      (then (call $reply (i32.const 48) (i32.const 14)) (return (i32.const 1))))
    (call $ask (i32.add (local.get $length) (i32.const 1024)))
    (i32.const 0)))
