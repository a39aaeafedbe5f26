;; Runs in a real keep, and makes the calls that a natively compiled compartment asks for over
;; stdin. `forward.h` has the commands, and numbers the functions in the order of the table below.
(module
  (type $takes0 (func (result i32)))
  (type $takes1 (func (param i32) (result i32)))
  (type $takes2 (func (param i32 i32) (result i32)))
  (type $takes3 (func (param i32 i32 i32) (result i32)))
  (type $takes4 (func (param i32 i32 i32 i32) (result i32)))
  (type $takes5 (func (param i32 i32 i32 i32 i32) (result i32)))
  (type $takes6 (func (param i32 i32 i32 i32 i32 i32) (result i32)))
  (type $takes7 (func (param i32 i32 i32 i32 i32 i32 i32) (result i32)))

  (import "wasi_snapshot_preview1" "fd_read" (func $fd_read (type $takes4)))
  (import "wasi_snapshot_preview1" "fd_write" (func $fd_write (type $takes4)))
  (import "wasi_snapshot_preview1" "random_get" (func $random_get (type $takes2)))
  (import "wasi_ephemeral_crypto_common" "options_open" (func $options_open (type $takes2)))
  (import "wasi_ephemeral_crypto_common" "options_set" (func $options_set (type $takes5)))
  (import "wasi_ephemeral_crypto_common" "options_close" (func $options_close (type $takes1)))
  (import "wasi_ephemeral_crypto_common" "array_output_pull"
    (func $array_output_pull (type $takes4)))
  (import "wasi_ephemeral_crypto_symmetric" "symmetric_key_import"
    (func $symmetric_key_import (type $takes5)))
  (import "wasi_ephemeral_crypto_symmetric" "symmetric_key_close"
    (func $symmetric_key_close (type $takes1)))
  (import "wasi_ephemeral_crypto_symmetric" "symmetric_state_open"
    (func $symmetric_state_open (type $takes5)))
  (import "wasi_ephemeral_crypto_symmetric" "symmetric_state_absorb"
    (func $symmetric_state_absorb (type $takes3)))
  (import "wasi_ephemeral_crypto_symmetric" "symmetric_state_squeeze"
    (func $symmetric_state_squeeze (type $takes3)))
  (import "wasi_ephemeral_crypto_symmetric" "symmetric_state_squeeze_tag"
    (func $symmetric_state_squeeze_tag (type $takes2)))
  (import "wasi_ephemeral_crypto_symmetric" "symmetric_state_encrypt"
    (func $symmetric_state_encrypt (type $takes6)))
  (import "wasi_ephemeral_crypto_symmetric" "symmetric_state_decrypt"
    (func $symmetric_state_decrypt (type $takes6)))
  (import "wasi_ephemeral_crypto_symmetric" "symmetric_state_close"
    (func $symmetric_state_close (type $takes1)))
  (import "wasi_ephemeral_crypto_symmetric" "symmetric_tag_pull"
    (func $symmetric_tag_pull (type $takes4)))
  (import "wasi_ephemeral_crypto_asymmetric_common" "keypair_import"
    (func $keypair_import (type $takes7)))
  (import "wasi_ephemeral_crypto_asymmetric_common" "publickey_import"
    (func $publickey_import (type $takes7)))
  (import "wasi_ephemeral_crypto_asymmetric_common" "publickey_from_secretkey"
    (func $publickey_from_secretkey (type $takes2)))
  (import "wasi_ephemeral_crypto_asymmetric_common" "publickey_export"
    (func $publickey_export (type $takes3)))
  (import "wasi_ephemeral_crypto_asymmetric_common" "publickey_close"
    (func $publickey_close (type $takes1)))
  (import "wasi_ephemeral_crypto_asymmetric_common" "secretkey_import"
    (func $secretkey_import (type $takes7)))
  (import "wasi_ephemeral_crypto_asymmetric_common" "secretkey_close"
    (func $secretkey_close (type $takes1)))
  (import "wasi_ephemeral_crypto_signatures" "signature_import"
    (func $signature_import (type $takes6)))
  (import "wasi_ephemeral_crypto_signatures" "signature_export"
    (func $signature_export (type $takes3)))
  (import "wasi_ephemeral_crypto_signatures" "signature_close"
    (func $signature_close (type $takes1)))
  (import "wasi_ephemeral_crypto_signatures" "signature_state_open"
    (func $signature_state_open (type $takes2)))
  (import "wasi_ephemeral_crypto_signatures" "signature_state_update"
    (func $signature_state_update (type $takes3)))
  (import "wasi_ephemeral_crypto_signatures" "signature_state_sign"
    (func $signature_state_sign (type $takes2)))
  (import "wasi_ephemeral_crypto_signatures" "signature_state_close"
    (func $signature_state_close (type $takes1)))
  (import "wasi_ephemeral_crypto_signatures" "signature_verification_state_open"
    (func $signature_verification_state_open (type $takes2)))
  (import "wasi_ephemeral_crypto_signatures" "signature_verification_state_update"
    (func $signature_verification_state_update (type $takes3)))
  (import "wasi_ephemeral_crypto_signatures" "signature_verification_state_verify"
    (func $signature_verification_state_verify (type $takes2)))
  (import "wasi_ephemeral_crypto_signatures" "signature_verification_state_close"
    (func $signature_verification_state_close (type $takes1)))
  (import "wasi_ephemeral_crypto_kx" "kx_dh" (func $kx_dh (type $takes3)))
  (import "splitbft_runner_1" "builtin" (func $builtin (type $takes3)))
  (import "splitbft_runner_1" "load" (func $load (type $takes2)))
  (import "splitbft_runner_1" "run" (func $run (type $takes7)))
  (import "splitbft_runner_1" "unload" (func $void_unload (param i32)))
  (import "splitbft_runner_1" "reset" (func $void_reset))

  (func $unload (type $takes1) (call $void_unload (local.get 0)) (i32.const 0))
  (func $reset (type $takes0) (call $void_reset) (i32.const 0))

  (table funcref (elem
    $random_get $options_open $options_set $options_close $array_output_pull $symmetric_key_import
    $symmetric_key_close $symmetric_state_open $symmetric_state_absorb $symmetric_state_squeeze
    $symmetric_state_squeeze_tag $symmetric_state_encrypt $symmetric_state_decrypt
    $symmetric_state_close $symmetric_tag_pull $keypair_import $publickey_import
    $publickey_from_secretkey $publickey_export $publickey_close $secretkey_import $secretkey_close
    $signature_import $signature_export $signature_close $signature_state_open
    $signature_state_update $signature_state_sign $signature_state_close
    $signature_verification_state_open $signature_verification_state_update
    $signature_verification_state_verify $signature_verification_state_close $kx_dh $builtin $load
    $run $unload $reset))

  ;; 512 MiB. At 0 is the command, at 40 an iovec and its count, and at 64 an event.
  (memory (export "memory") 8192)

  ;; Fails if stdin ends first.
  (func $receive (param $address i32) (param $length i32) (result i32)
    (loop $more
      (if (i32.eqz (local.get $length)) (then (return (i32.const 1))))
      (i32.store (i32.const 40) (local.get $address))
      (i32.store (i32.const 44) (local.get $length))
      (drop (call $fd_read (i32.const 0) (i32.const 40) (i32.const 1) (i32.const 48)))
      (local.set $address (i32.add (local.get $address) (i32.load (i32.const 48))))
      (local.set $length (i32.sub (local.get $length) (i32.load (i32.const 48))))
      (br_if $more (i32.load (i32.const 48))))
    (i32.const 0))

  (func $send (param $address i32) (param $length i32)
    (i32.store (i32.const 40) (local.get $address))
    (i32.store (i32.const 44) (local.get $length))
    (drop (call $fd_write (i32.const 1) (i32.const 40) (i32.const 1) (i32.const 48))))

  (func $announce (param $is_service i32) (param $value i32) (param $a i32) (param $b i32)
    (i32.store (i32.const 64) (local.get $is_service))
    (i32.store (i32.const 68) (local.get $value))
    (i32.store (i32.const 72) (local.get $a))
    (i32.store (i32.const 76) (local.get $b))
    (call $send (i32.const 64) (i32.const 16)))

  (func $word (param $index i32) (result i32)
    (i32.load (i32.mul (local.get $index) (i32.const 4))))

  (func $argument (param $index i32) (result i32)
    (call $word (i32.add (local.get $index) (i32.const 3))))

  (func $call (result i32)
    (local $function i32) (local $count i32)
    (local $a i32) (local $b i32) (local $c i32) (local $d i32) (local $e i32) (local $f i32)
    (local $g i32)
    (local.set $function (call $word (i32.const 1)))
    (local.set $count (call $word (i32.const 2)))
    (local.set $a (call $argument (i32.const 0)))
    (local.set $b (call $argument (i32.const 1)))
    (local.set $c (call $argument (i32.const 2)))
    (local.set $d (call $argument (i32.const 3)))
    (local.set $e (call $argument (i32.const 4)))
    (local.set $f (call $argument (i32.const 5)))
    (local.set $g (call $argument (i32.const 6)))
    (if (i32.eq (local.get $count) (i32.const 0)) (then (return (call_indirect (type $takes0)
      (local.get $function)))))
    (if (i32.eq (local.get $count) (i32.const 1)) (then (return (call_indirect (type $takes1)
      (local.get $a) (local.get $function)))))
    (if (i32.eq (local.get $count) (i32.const 2)) (then (return (call_indirect (type $takes2)
      (local.get $a) (local.get $b) (local.get $function)))))
    (if (i32.eq (local.get $count) (i32.const 3)) (then (return (call_indirect (type $takes3)
      (local.get $a) (local.get $b) (local.get $c) (local.get $function)))))
    (if (i32.eq (local.get $count) (i32.const 4)) (then (return (call_indirect (type $takes4)
      (local.get $a) (local.get $b) (local.get $c) (local.get $d) (local.get $function)))))
    (if (i32.eq (local.get $count) (i32.const 5)) (then (return (call_indirect (type $takes5)
      (local.get $a) (local.get $b) (local.get $c) (local.get $d) (local.get $e)
      (local.get $function)))))
    (if (i32.eq (local.get $count) (i32.const 6)) (then (return (call_indirect (type $takes6)
      (local.get $a) (local.get $b) (local.get $c) (local.get $d) (local.get $e) (local.get $f)
      (local.get $function)))))
    (if (i32.eq (local.get $count) (i32.const 7)) (then (return (call_indirect (type $takes7)
      (local.get $a) (local.get $b) (local.get $c) (local.get $d) (local.get $e) (local.get $f)
      (local.get $g) (local.get $function)))))
    (unreachable))

  ;; Obeys commands until one returns from a service, or stdin ends.
  (func $obey (result i64)
    (loop $next
      (if (i32.eqz (call $receive (i32.const 0) (i32.const 40))) (then (return (i64.const -2))))
      (block $return (block $post (block $ask (block $read (block $write
        (br_table $write $read $ask $post $return (call $word (i32.const 0))))
        (drop (call $receive (call $word (i32.const 1)) (call $word (i32.const 2))))
        (br $next))
        (call $send (call $word (i32.const 1)) (call $word (i32.const 2)))
        (br $next))
        (call $announce (i32.const 0) (call $call) (i32.const 0) (i32.const 0))
        (br $next))
        (br_if $next (i32.eqz (call $call)))
        (unreachable)))
    (i64.load (i32.const 4)))

  (func (export "splitbft_service") (param $service i32) (param $a i32) (param $b i32) (result i64)
    (call $announce (i32.const 1) (local.get $service) (local.get $a) (local.get $b))
    (call $obey))

  (func (export "_start") (drop (call $obey))))
