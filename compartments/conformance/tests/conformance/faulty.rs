//! The judge against the Rust modules, with a fault added on the outside.

use splitbft_conformance::endurance::{self, Scale};
use splitbft_conformance::harness::*;
use splitbft_conformance::{Instance, MemoryUse, Subject, Wasm, judge, traffic};
use std::time::Duration;

#[derive(Clone, Copy)]
struct Faulty {
    compartment: Compartment,
    /// Changes an Output that was written alone.
    alter: fn(&mut Output),
    /// The bytes that it seems to lose for each frame.
    leak: usize,
}

struct Running(Faulty, Box<dyn Instance>, usize);

impl Subject for Faulty {
    fn boot(&self, seed: [u8; 32]) -> Result<Box<dyn Instance>, String> {
        Ok(Box::new(Running(*self, Wasm::reference(self.compartment).boot(seed)?, 0)))
    }
}

impl Instance for Running {
    fn exchange(&mut self, input: &[u8], frames: usize, limit: Duration) -> Result<Bytes, String> {
        let written = self.1.exchange(input, frames, limit)?;
        self.2 += frames * self.0.leak;
        let Some(mut output) = decode::<Bytes>(&written).and_then(|body| decode(&body)) else {
            return Ok(written);
        };
        (self.0.alter)(&mut output);
        Ok(frame(&encode(&output)))
    }

    fn close(&mut self, limit: Duration) -> Result<Bytes, String> {
        self.1.close(limit)
    }

    fn memory(&mut self) -> Option<MemoryUse> {
        self.1.memory().map(|memory| MemoryUse { used: memory.used + self.2, ..memory })
    }
}

#[test]
fn a_transcripts_failure_names_the_rule_and_shows_the_frames() {
    let alter = |output: &mut Output| {
        if *output == Output::Refused(Refusal::AlreadyVoted) {
            *output = Output::Accepted;
        }
    };
    let failure = judge(&Faulty { compartment: Preparation, alter, leak: 0 }, 0..0).unwrap_err();
    assert_eq!(failure.rules, ["R5"]);
    assert!(failure.check.starts_with("R5, preparation.txt:"), "{failure}");
    assert_eq!(failure.input.unwrap(), r#"Propose({view=0, slot=1, digest="a"})"#);
    assert_eq!(failure.expected.unwrap(), "Refused(AlreadyVoted)");
    assert_eq!(failure.got.unwrap(), "Accepted");
}

#[test]
fn the_traffics_failure_names_the_seed_and_the_item_inside_a_record() {
    let alter = |output: &mut Output| {
        if let Output::Executed(executed) = output {
            let mut items = open_record(&executed.record).unwrap();
            items[0] = Item::Delete(b"stray".into());
            executed.record = seal_record(executed.record.header.previous, encode_items(&items));
        }
    };
    let faulty = Faulty { compartment: Execution, alter, leak: 0 };
    let [failure, again] = [5, 5].map(|seed| traffic::run(&faulty, Execution, seed).unwrap_err());
    assert_eq!((failure.seed, failure.to_string()), (Some(5), again.to_string()));
    let last = failure.differences.last().unwrap();
    assert!(last.starts_with(r#"record.items.0: expected Put("akv""#), "{failure}");
    assert!(last.ends_with(r#"got Delete("stray")"#), "{failure}");
}

#[test]
fn endurance_passes_the_rust_modules_and_fails_a_leak() {
    let scale = Scale { operations: 3000, quota: 4 << 20 };
    let endure = |compartment, leak| {
        let subject = Faulty { compartment, alter: |_| (), leak };
        endurance::run(&subject, compartment, scale, &|_, _, _| {})
    };
    for compartment in [Preparation, Confirmation] {
        assert!(endure(compartment, 0).unwrap()[0].count >= 3000);
    }
    let failure = endure(Preparation, 1000).unwrap_err();
    assert!(failure.problem.starts_with("its memory in use grew"), "{failure}");

    let scale = Scale { operations: 40_000, ..scale };
    let trials = endurance::run(Wasm::reference(Execution), Execution, scale, &|_, _, _| {});
    let counts: Vec<_> = trials.unwrap().iter().map(|trial| trial.count).collect();
    let room = scale.quota - probe::code_size() as u64;
    assert_eq!(counts, [40_000, room / 138, 3]);
}
