//! Applications' modules, to the checker. What it takes must still be valid once it is metered.

use crate::mutation::{garble, rearrange};
use crate::{Dice, Tally};
use splitbft_conformance::harness::probe;
use splitbft_runner::metering::instrument;
use std::sync::LazyLock;
use wasmparser::BinaryReader;

const MODULES: usize = 300;
const PREAMBLE: usize = 8;

/// Small, with some of each section and of the instructions that the meter rewrites.
const VARIED: &str = r#"(module
  (import "splitbft_app_1" "take" (func $take (param i32)))
  (type $pair (func (param i32) (result i32 f64)))
  (memory (export "memory") 1 4)
  (table 3 funcref)
  (global $count (mut i64) (i64.const 1))
  (elem (i32.const 1) $split $take)
  (data (i32.const 8) "active")
  (func $split (type $pair) (local f32)
    (local.get 0)
    (f64.div (f64.promote_f32 (f32.sqrt (local.get 1))) (f64.const 0)))
  (func (export "_initialize") (global.set $count (i64.extend8_s (i64.const 200))))
  (func (export "splitbft_app_1") (param i32 i32) (result i32)
    (memory.fill (i32.const 0) (i32.const 1) (local.get 1))
    (memory.copy (i32.const 0) (i32.const 4) (local.get 1))
    (block $out (loop $again
      (drop (drop (call_indirect (type $pair) (local.get 0) (i32.const 1))))
      (br_table $again $out (memory.grow (i32.const 1)))))
    (if (result i32) (local.get 0)
      (then (return (i32.load offset=4 (local.get 1))))
      (else (select (memory.size) (i32.const 0) (local.get 1))))))"#;

fn sections(module: &[u8]) -> Vec<(u8, Vec<u8>)> {
    let mut reader = BinaryReader::new(&module[PREAMBLE..], 0);
    let next = || {
        let (id, length) = (reader.read_u8().ok()?, reader.read_var_u32().ok()?);
        Some((id, reader.read_bytes(length as usize).ok()?.into()))
    };
    std::iter::from_fn(next).collect()
}

/// Each section gets its right length, as five bytes of LEB128.
fn join(preamble: &[u8], sections: &[(u8, Vec<u8>)]) -> Vec<u8> {
    let mut module = preamble.to_vec();
    for (id, content) in sections {
        module.push(*id);
        module.extend([0, 7, 14, 21].map(|shift| (content.len() >> shift) as u8 | 0x80));
        module.push(0);
        module.extend(content);
    }
    module
}

pub fn case(dice: &mut Dice, tally: &mut Tally) {
    static SMALL: LazyLock<Vec<u8>> = LazyLock::new(|| wat::parse_str(VARIED).expect("it is wat"));
    for _ in 0..MODULES {
        let sample: &[u8] = match dice.below(100) {
            0 => splitbft_example_modules::COUNTER,
            1..20 => &probe::MODULE,
            _ => &SMALL,
        };
        let mut sections = sections(sample);
        for _ in 0..dice.changes() {
            // By their sizes, so that most changes are to code.
            let size: usize = sections.iter().map(|(_, content)| content.len()).sum();
            let mut at = dice.below(size + size / 20 + 1);
            let mut contents = sections.iter_mut().map(|(_, content)| content);
            match contents.find(|it| at.checked_sub(it.len()).map(|rest| at = rest).is_none()) {
                Some(content) if dice.percent(50) => content[at] = dice.digest()[0],
                Some(content) => garble(dice, content),
                None => rearrange(dice, &mut sections),
            }
        }
        let module = join(&sample[..PREAMBLE], &sections);
        tally.trying(&module);
        let metered = instrument(&module).map_err(|refusal| refusal.to_string());
        tally.count("applications' modules", metered.is_ok());
        if let Ok(metered) = metered {
            wasmparser::validate(&module).expect("only a valid module is taken");
            wasmparser::validate(&metered.wasm).expect("metering keeps a module valid");
        }
    }
}
