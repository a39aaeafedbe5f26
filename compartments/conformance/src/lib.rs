//! Judges a compartment from outside, as `docs/conformance.md` describes.

pub mod endurance;
mod failure;
pub mod harness;
mod notation;
mod observer;
mod opened;
mod pair;
mod subject;
pub mod traffic;
pub mod transcript;
mod wasm;

pub use failure::Failure;
pub use harness::Compartment;
pub use splitbft_keep::MemoryUse;
pub use subject::{Instance, Subject};
pub use wasm::Wasm;

use harness::{Bytes, Hello, decode};
use std::ops::Range;
use transcript::TRANSCRIPTS;

pub const DEFAULT_SEEDS: u64 = 8;

/// Is told what is running, how much of it is done, and how much there is.
pub type Progress<'a> = &'a dyn Fn(&str, u64, u64);

/// What a subject passed.
#[derive(Debug, Default, serde::Serialize)]
pub struct Tally {
    pub cases: usize,
    pub seeds: u64,
    pub frames: usize,
}

/// The compartment that the subject's Hello names.
pub fn identify(subject: &dyn Subject) -> Result<Compartment, Box<Failure>> {
    let greeting = subject.boot([0; 32]).and_then(|mut it| it.exchange(&[], 1, pair::PATIENCE));
    let greeting = greeting.map_err(|problem| Failure::new(problem).during("its Hello"))?;
    match decode::<Bytes>(&greeting).and_then(|body| decode::<Hello>(&body)) {
        Some(hello) => Ok(hello.compartment),
        None => {
            let wrote = opened::hello(&greeting);
            let problem = format!("it must write a Hello before it reads, but wrote {wrote}");
            Err(Failure::new(problem).during("its Hello"))
        }
    }
}

/// Runs the transcripts and then these seeds of the traffic, up to the first failure.
pub fn judge(subject: &dyn Subject, seeds: Range<u64>) -> Result<Tally, Box<Failure>> {
    judge_showing(subject, seeds, &|_, _, _| {})
}

pub fn judge_showing(
    subject: &dyn Subject,
    seeds: Range<u64>,
    progress: Progress,
) -> Result<Tally, Box<Failure>> {
    let compartment = identify(subject)?;
    let mut tally = Tally::default();
    for (done, transcript) in (0..).zip(TRANSCRIPTS) {
        progress("transcripts", done, TRANSCRIPTS.len() as u64);
        let performance = transcript.check(subject, compartment)?;
        tally.cases += performance.cases;
        tally.frames += performance.frames;
    }
    for seed in seeds.clone() {
        progress("seeds", tally.seeds, seeds.end - seeds.start);
        tally.frames += traffic::run(subject, compartment, seed)?;
        tally.seeds += 1;
    }
    Ok(tally)
}
