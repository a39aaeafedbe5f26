//! Execution: runs committed batches in order, and is the only compartment that sees plaintext.

mod answers;
mod applications;
mod epoch;
mod grants;
mod idempotency;
mod import;
mod ledger;
mod management;
mod map;
mod principals;
mod records;
mod requests;
mod runner;
mod services;
mod sessions;
mod tables;
mod wrap;

#[cfg(not(target_arch = "wasm32"))]
pub use runner::splitbft_service;

use epoch::Epoch;
use splitbft_support::{BootKey, Machine, Seated, export_compartment, require};
use splitbft_wire::crypto::ExchangeKey;
use splitbft_wire::frame::{Hello, Input, Output, Refusal, Wrap};
use splitbft_wire::limits;
use splitbft_wire::roster::{BEHAVIOUR, Compartment, Roster};
use splitbft_wire::seal::{self, Key};
use splitbft_wire::vote::StableCheckpoint;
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
            Input::Provision { roster, wrap } => self.on_provision(roster, &wrap),
            Input::Advance { closing, roster } => self.on_advance(&closing, roster),
            Input::Execute { certificate, batch } => {
                epoch?.on_execute(&self.key, &certificate, &batch)
            }
            Input::Reopen => epoch?.on_reopen(&self.key),
            Input::Read(request) => epoch?.on_read(&request),
            Input::ImportBegin(import) => epoch?.on_import_begin(*import),
            Input::ImportRecord(record) => epoch?.on_import_record(&self.key, &record),
            _ => Err(Refusal::Malformed),
        }
    }
}

impl Execution {
    fn sit(&self, roster: &Roster) -> Result<Seated, Refusal> {
        let seated = self.key.sit(roster, self.epoch.as_ref().map(|epoch| &epoch.seated))?;
        let member = &roster.members[usize::from(seated.seat)];
        require(member.exchange_key == self.exchange_key.public(), Refusal::NotSeated)?;
        require(roster.behaviour == BEHAVIOUR, Refusal::Unsupported)?;
        Ok(seated)
    }

    /// R18.
    fn on_provision(&mut self, roster: Roster, wrap: &Wrap) -> Result<Output, Refusal> {
        // With a second wrap, a host could bring the first one's secret under its own roster.
        require(self.epoch.is_none(), Refusal::Stale)?;
        let seated = self.sit(&roster)?;
        let secret = wrap::open(&self.exchange_key, &seated.rules.roster, wrap)
            .filter(|secret| seal::cluster_key(secret).public() == roster.secret_commitment)
            .ok_or(Refusal::BadWrap)?;
        self.epoch = Some(Epoch::new(seated, roster, secret, self.exchange_key.clone()));
        Ok(Output::Accepted)
    }

    /// R17: no Execution goes on without the closing certificate.
    fn on_advance(&mut self, closing: &StableCheckpoint, next: Roster) -> Result<Output, Refusal> {
        let epoch = self.epoch.as_ref().ok_or(Refusal::NotSeated)?;
        import::check_snapshot(&epoch.seated, closing, Some(next.hash()))?;
        let seated = self.sit(&next)?;
        let epoch = self.epoch.as_mut().ok_or(Refusal::NotSeated)?;
        epoch.advance(seated, next, &closing.checkpoint);
        Ok(Output::Accepted)
    }
}
