//! Clients' requests and reads, and the way back for their answers.

use super::execution::Release;
use super::pool::Source;
use super::{Asked, ClientId, Effect, Replica};
use splitbft_wire::batch::request_digest;
use splitbft_wire::decision::Decision;
use splitbft_wire::frame::{Input, Output};
use splitbft_wire::limits::{MAX_REQUEST, SESSION_WINDOW};
use splitbft_wire::link::{ToClient, ToHost};
use splitbft_wire::request::{Answer, Purpose, RequestHeader};
use splitbft_wire::roster::Compartment;
use splitbft_wire::{Digest, Height, Seat};
use std::collections::{BTreeMap, VecDeque};

const MAX_RECENT_ANSWERS: usize = 4096;
const MAX_RECENT_BYTES: usize = 16 << 20;
/// Past these a read gets no answer here, and its client has it ordered.
const MAX_READS: usize = 512;
const MAX_READS_PER_CLIENT: usize = SESSION_WINDOW as usize;

#[derive(Default)]
pub struct Clients {
    /// A request may be executed before its client's own copy arrives here.
    recent: BTreeMap<Digest, Answer>,
    recent_order: VecDeque<Digest>,
    recent_bytes: usize,
    /// Who waits for a write above which height.
    waiting: BTreeMap<ClientId, Height>,
    last_change: Height,
}

impl Clients {
    fn remember(&mut self, answer: Answer) {
        let request = answer.header.request;
        self.recent_bytes += answer.ciphertext.len();
        match self.recent.insert(request, answer) {
            Some(older) => self.recent_bytes -= older.ciphertext.len(),
            None => self.recent_order.push_back(request),
        }
        while self.recent.len() > MAX_RECENT_ANSWERS || self.recent_bytes > MAX_RECENT_BYTES {
            let oldest =
                self.recent_order.pop_front().and_then(|digest| self.recent.remove(&digest));
            self.recent_bytes -= oldest.map_or(0, |answer| answer.ciphertext.len());
        }
    }
}

impl Replica {
    pub(super) fn on_client(&mut self, client: ClientId, message: ToHost) {
        match message {
            ToHost::Request(request) => self.on_request(client, request),
            ToHost::Wait(height) => {
                self.clients.waiting.insert(client, height);
                self.announce_change(self.clients.last_change);
            }
            ToHost::Status => self.reply(client, ToClient::Status(self.status().into())),
            // The log answers these, whether or not this replica has seats.
            ToHost::Ledger(_) => {}
        }
    }

    pub(super) fn on_client_gone(&mut self, client: ClientId) {
        self.clients.waiting.remove(&client);
    }

    pub(super) fn reply(&mut self, client: ClientId, message: ToClient) {
        self.effects.push(Effect::Client(client, message));
    }

    /// Filters by shape alone. Execution checks signatures, and voids what fails.
    fn purpose_of(&self, request: &[u8]) -> Option<Purpose> {
        let header: RequestHeader = borsh::BorshDeserialize::deserialize(&mut &*request).ok()?;
        (request.len() <= MAX_REQUEST && header.cluster == self.chain.cluster_id())
            .then_some(header.purpose)
    }

    fn on_request(&mut self, client: ClientId, request: Vec<u8>) {
        let Some(purpose) = self.purpose_of(&request) else { return };
        let digest = request_digest(&request);
        // A client counts no answer from a roster that it has left.
        let current = |answer: &&Answer| answer.header.roster == self.rules.roster;
        if let Purpose::Read { .. } = purpose {
            self.read(client, digest, request);
        } else if let Some(answer) = self.clients.recent.get(&digest).filter(current) {
            self.reply(client, ToClient::Answer(answer.clone()));
        } else {
            self.pool.add(Source::Client(client), digest, request);
        }
    }

    /// Queued even if it has run here: the backup needs it ordered to have an answer of its own.
    pub(super) fn on_forward(&mut self, from: Seat, request: Vec<u8>) {
        if self.is_primary() && self.purpose_of(&request).is_some() {
            self.pool.add(Source::Peer(from), request_digest(&request), request);
        } else if self.is_primary() {
            self.order_replace(request);
        }
    }

    /// Has a Replace ordered, and says whether it is a valid one.
    pub fn order_replace(&mut self, request: Vec<u8>) -> bool {
        let valid = request.len() <= MAX_REQUEST
            && Decision::from_replace(&request, self.chain.last().roster()).is_some();
        if valid {
            self.pool.add(Source::Owners, request_digest(&request), request);
        }
        valid
    }

    fn read(&mut self, client: ClientId, digest: Digest, request: Vec<u8>) {
        let asking = self.outstanding(Compartment::Execution).filter_map(|asked| match asked {
            Asked::Read { client, .. } => Some(*client),
            _ => None,
        });
        let readers = asking.chain(self.execution.held_readers());
        let (all, own) = readers
            .fold((0, 0), |(all, own), reader| (all + 1, own + usize::from(reader == client)));
        if !self.is_ready() || all >= MAX_READS || own >= MAX_READS_PER_CLIENT {
            return self.reply(client, ToClient::NoAnswer(digest));
        }
        // What is already committed goes first, which makes equal heights likelier.
        self.execute_ready();
        self.ask(
            Compartment::Execution,
            Input::Read(request),
            Asked::Read { client, request: digest },
        );
    }

    pub(super) fn on_read_output(&mut self, client: ClientId, request: Digest, output: Output) {
        match output {
            Output::Answered(answer) => self.hold(Release::Read(client, answer)),
            _ => self.reply(client, ToClient::NoAnswer(request)),
        }
    }

    /// Sends a batch's answers, and retires all its requests, answered or not.
    pub(super) fn deliver(&mut self, requests: &[Digest], answers: Vec<Answer>) {
        for answer in answers {
            let sources = self.pool.remove(&answer.header.request).map(|pending| pending.sources);
            for source in sources.unwrap_or_default() {
                if let Source::Client(client) = source {
                    self.reply(client, ToClient::Answer(answer.clone()));
                }
            }
            self.clients.remember(answer);
        }
        for digest in requests {
            self.pool.remove(digest);
        }
    }

    pub(super) fn announce_change(&mut self, height: Height) {
        self.clients.last_change = height;
        let woken = self.clients.waiting.extract_if(.., |_, after| *after < height);
        self.effects
            .extend(woken.map(|(client, _)| Effect::Client(client, ToClient::Changed(height))));
    }
}
