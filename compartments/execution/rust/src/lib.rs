//! Execution: runs committed batches in order, and is the only compartment that sees plaintext.

mod answers;
mod applications;
mod epoch;
mod key;
mod map;
mod records;
mod runner;
mod services;
mod sessions;
mod tables;
mod unwrap;

#[cfg(not(target_arch = "wasm32"))]
pub use runner::splitbft_service;

use epoch::Epoch;
use splitbft_support::{BootKey, Machine, export_compartment, require};
use splitbft_wire::crypto::ExchangeKey;
use splitbft_wire::frame::{Hello, Input, Output, Refusal, Wrap};
use splitbft_wire::roster::{BEHAVIOUR, Compartment, Roster};
use splitbft_wire::seal::{self, Key};
use splitbft_wire::{Digest, limits};
use std::rc::Rc;

export_compartment!(Execution);

pub struct Execution {
    key: BootKey,
    exchange_key: Rc<ExchangeKey>,
    epoch: Option<Epoch>,
}

impl Machine for Execution {
    const MAX_FRAME: usize = limits::MAX_FRAME;

    fn boot(seed: &Key) -> Self {
        Self {
            key: BootKey::new(Compartment::Execution, seed),
            exchange_key: Rc::new(ExchangeKey::from_seed(&seal::derive(seed, "exchange key"))),
            epoch: None,
        }
    }

    fn hello(&self) -> Hello {
        Hello { exchange_key: self.exchange_key.public(), ..self.key.hello() }
    }

    fn step(&mut self, input: Input) -> Result<Output, Refusal> {
        let epoch = self.epoch.as_mut().ok_or(Refusal::NotSeated);
        match input {
            Input::Bind(digest) => Ok(self.key.bind(&digest)),
            Input::Provision { roster, wrap } => self.on_provision(&roster, &wrap),
            Input::Execute { certificate, batch } => {
                epoch?.on_execute(&self.key, &certificate, &batch)
            }
            Input::Read(request) => epoch?.on_read(&request),
            Input::ImportBegin(stable) => epoch?.on_import_begin(&stable),
            Input::ImportRecord(record) => epoch?.on_import_record(&record),
            _ => Err(Refusal::Malformed),
        }
    }
}

impl Execution {
    /// R18.
    fn on_provision(&mut self, roster: &Roster, wrap: &Wrap) -> Result<Output, Refusal> {
        // With a second wrap, a host could bring the first one's secret under its own roster.
        require(self.epoch.is_none(), Refusal::Stale)?;
        let seated = self.key.sit(roster, None)?;
        let member = &roster.members[usize::from(seated.seat)];
        require(member.exchange_key == self.exchange_key.public(), Refusal::NotSeated)?;
        // An empty map is the right state only at genesis.
        let genesis = roster.predecessor == Digest::default()
            && roster.epoch == 0
            && roster.recoveries == 0
            && roster.kept.is_none();
        require(genesis && roster.behaviour == BEHAVIOUR, Refusal::Unsupported)?;
        let secret = unwrap::open(&self.exchange_key, &seated.rules.roster, wrap)
            .filter(|secret| seal::cluster_key(secret).public() == roster.secret_commitment)
            .ok_or(Refusal::BadWrap)?;
        self.epoch = Some(Epoch::genesis(seated, roster, &secret, self.exchange_key.clone()));
        Ok(Output::Accepted)
    }
}
