//! The real wasm modules, and one replica's worth of them with its host and disk.

use crate::check::{Violation, secrecy};
use crate::disk::Disk;
use crate::{Millis, Random};
use rand::RngExt;
use splitbft_host::log::{Command, Log};
use splitbft_host::replica::Replica;
use splitbft_keep::{Builtin, Module, Runtime, Stepped};
use splitbft_owner::Candidate;
use splitbft_wire::frame::{self, Hello, Input, Output, Wrap};
use splitbft_wire::roster::{Roster, Rules};
use splitbft_wire::seal::Key;
use splitbft_wire::{Seat, decode};

/// Small, so that runs rotate and trim segments.
const SEGMENT_BYTES: u64 = 16 * 1024;
const MAX_CLOCK_OFFSET: Millis = 3000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Build {
    Shipped,
    /// Modules, hosts and clients all settle for one vote fewer. The checks must catch it.
    WeakQuorum,
}

pub struct Modules {
    build: Build,
    compartments: [Module; 3],
}

impl Modules {
    pub fn compile(build: Build) -> Result<Self, splitbft_keep::Error> {
        use {splitbft_modules as shipped, splitbft_weak_modules as weak};
        let runtime = Runtime::new(&[Builtin { name: "kv", version: 1, wasm: shipped::KV }])?;
        let [preparation, confirmation, execution] = match build {
            Build::Shipped => [shipped::PREPARATION, shipped::CONFIRMATION, shipped::EXECUTION],
            Build::WeakQuorum => [weak::PREPARATION, weak::CONFIRMATION, weak::EXECUTION],
        }
        .map(|wasm| runtime.compile(wasm));
        Ok(Self { build, compartments: [preparation?, confirmation?, execution?] })
    }

    pub(crate) fn rules(&self, roster: &Roster) -> Rules {
        let rules = roster.rules();
        Rules { quorum: rules.quorum - usize::from(self.build == Build::WeakQuorum), ..rules }
    }

    pub(crate) fn boot(&self, random: &mut Random) -> Result<[Keep; 3], Violation> {
        let [preparation, confirmation, execution] =
            self.compartments.each_ref().map(|module| Keep::boot(module, random.random()));
        Ok([preparation?, confirmation?, execution?])
    }
}

pub struct Keep {
    pub seed: Key,
    hello: Hello,
    module: Stepped,
    /// When its last output reaches the host. Outputs keep their order.
    pub busy_until: Millis,
}

fn halted(cause: impl ToString) -> Violation {
    Violation::Halted(cause.to_string())
}

fn payload(written: &[u8]) -> Result<&[u8], Violation> {
    match frame::take(written) {
        Some((payload, [])) => Ok(payload),
        _ => Err(halted("a keep did not write exactly one frame")),
    }
}

impl Keep {
    fn boot(module: &Module, seed: Key) -> Result<Self, Violation> {
        let (module, written) = Stepped::start(module, seed).map_err(halted)?;
        let hello = decode(payload(&written)?).ok_or_else(|| halted("a malformed Hello"))?;
        Ok(Self { seed, hello, module, busy_until: 0 })
    }

    pub fn candidate(&self) -> Candidate {
        Candidate { hello: self.hello, measurement: Default::default() }
    }

    pub fn step(&mut self, input: &Input) -> Result<Output, Violation> {
        let mut bytes = Vec::new();
        frame::put(&mut bytes, input);
        secrecy::check("an input frame", &bytes)?;
        let written = self.module.step(bytes).map_err(halted)?;
        secrecy::check("an output frame", &written)?;
        decode(payload(&written)?).ok_or_else(|| halted("a malformed output"))
    }
}

pub struct Machine {
    pub host: Replica,
    pub keeps: [Keep; 3],
    pub log: Log<Disk>,
    pub disk: Disk,
    /// Commands that the log has yet to carry out.
    pub unwritten: Vec<Command>,
    pub clock_offset: Millis,
    pub crashed: bool,
}

impl Machine {
    pub fn seat(
        mut keeps: [Keep; 3],
        seat: Seat,
        roster: &Roster,
        rules: Rules,
        wrap: Wrap,
        random: &mut Random,
    ) -> Result<Self, Violation> {
        let inputs = [
            Input::Roster(roster.clone()),
            Input::Roster(roster.clone()),
            Input::Provision { roster: roster.clone(), wrap },
        ];
        for (keep, input) in keeps.iter_mut().zip(inputs) {
            match keep.step(&input)? {
                Output::Accepted => {}
                other => return Err(halted(format!("a keep answered genesis with {other:?}"))),
            }
        }
        let disk = Disk::default();
        Ok(Self {
            host: Replica::new(rules, seat, 0),
            keeps,
            log: Log::create(disk.clone(), SEGMENT_BYTES, roster.clone(), Vec::new())
                .map_err(halted)?,
            disk,
            unwritten: Vec::new(),
            clock_offset: random.random_range(0..MAX_CLOCK_OFFSET),
            crashed: false,
        })
    }
}
