//! The conformance suite's hostile traffic, to each compartment in all three languages.

use crate::{Dice, Tally};
use splitbft_conformance::harness::{COMPARTMENTS, Input, Output};
use splitbft_conformance::{Wasm, traffic};
use splitbft_modules::{Language, compartments};
use std::sync::OnceLock;

const PARSERS: [&str; 3] =
    ["frames to Preparation", "frames to Confirmation", "frames to Execution"];
/// The suite compares each with Rust.
const OTHERS: [Language; 2] = [Language::C, Language::AssemblyScript];

pub fn case(dice: &mut Dice, tally: &mut Tally) {
    (0..3).for_each(|which| compare(which, dice.below(usize::MAX) as u64, tally));
}

fn compare(which: usize, seed: u64, tally: &mut Tally) {
    static MODULES: [OnceLock<[Wasm; 2]>; 3] = [const { OnceLock::new() }; 3];
    let compile = |it| Wasm::compile(compartments(it)[which]).expect("a built-in module compiles");
    let modules = MODULES[which].get_or_init(|| OTHERS.map(compile));
    let [(sent, taken), _] = [0, 1].map(|other| {
        let mut taken = 0;
        let mut watcher = |_: &Input, output: &Output, _| {
            taken += usize::from(!matches!(output, Output::Refused(_)));
        };
        match traffic::run_watched(&modules[other], COMPARTMENTS[which], seed, &mut watcher) {
            Ok(sent) => (sent, taken),
            Err(failure) => panic!("{}, in {}: {failure}", PARSERS[which], OTHERS[other].name()),
        }
    });
    (0..sent).for_each(|frame| tally.count(PARSERS[which], frame < taken));
}
