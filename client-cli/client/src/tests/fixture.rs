//! Lines of rosters, and a [`Protocol`] with stand-ins for the Executions that answer it.

use crate::protocol::{Effect, Millis, Protocol, Report};
use crate::{Error, Response};
use splitbft_wire::batch::request_digest;
use splitbft_wire::chain::{Chain, Step};
use splitbft_wire::crypto::{ExchangeKey, SigningKey, sha256};
use splitbft_wire::decision::{Approval, Decision, approval_statement};
use splitbft_wire::link::{HostStatus, ToClient, ToHost};
use splitbft_wire::operation::{Action, Outcome};
use splitbft_wire::request::{Answer, AnswerHeader, Reply, Request};
use splitbft_wire::roster::{Holder, Kept, Member, Point, Roster};
use splitbft_wire::{Height, Seat, Version, decode, encode, seal};
use std::ops::Range;

pub const OWNER: [u8; 32] = [0xff; 32];

/// Each recovery has fresh keeps.
fn boot_key(recoveries: u32, seat: Seat) -> ExchangeKey {
    ExchangeKey::from_seed(&sha256(&[&encode(&(recoveries, seat))]))
}

fn members(recoveries: u32, count: Seat) -> Vec<Member> {
    let member = |seat| {
        let key = |keep| SigningKey::from_seed(&[seat * 3 + keep; 32]).public();
        let holders = [0, 1, 2].map(|keep| Holder { key: key(keep), measurements: Vec::new() });
        Member { holders, exchange_key: boot_key(recoveries, seat).public() }
    };
    (0..count).map(member).collect()
}

fn step(roster: Roster, signer: &[u8; 32]) -> Step {
    let signature = SigningKey::from_seed(signer).sign(&approval_statement(&roster.hash()));
    let approvals = vec![Approval { owner: 0, signature }];
    Step {
        decision: Decision { roster, policy: Vec::new(), approvals },
        closing: None,
        wraps: Vec::new(),
    }
}

/// A cluster of four. Each `quota` gives another.
pub fn genesis(quota: u64) -> Chain {
    let roster = Roster {
        quota,
        members: members(0, 4),
        owners: vec![SigningKey::from_seed(&OWNER).public()],
        owner_threshold: 1,
        secret_commitment: seal::cluster_key(&[1; 32]).public(),
        policy: sha256(&[]),
        checkpoint_interval: 8,
        version: Version,
        cluster: None,
        kept: None,
        predecessor: [0; 32],
        root_principal: [0; 32],
        epoch: 0,
        recoveries: 0,
        behaviour: 1,
        secret_generation: 0,
    };
    Chain::from_genesis([step(roster, &OWNER).into()]).unwrap()
}

/// `chain` after a recovery that keeps `height`, and seats `replicas`.
pub fn recovered(chain: &Chain, height: Height, replicas: Seat) -> Chain {
    handed_over(chain, height, replicas, [OWNER; 2])
}

/// The same, signed by one owner and naming another.
pub fn handed_over(
    chain: &Chain,
    height: Height,
    replicas: Seat,
    [from, to]: [[u8; 32]; 2],
) -> Chain {
    let last = chain.last().roster();
    let roster = Roster {
        cluster: Some(chain.cluster_id()),
        predecessor: chain.last().hash,
        epoch: last.epoch + 1,
        recoveries: last.recoveries + 1,
        kept: Some(Kept { height, revision_floor: 0 }),
        members: members(last.recoveries + 1, replicas),
        owners: vec![SigningKey::from_seed(&to).public()],
        ..last.clone()
    };
    let mut longer = chain.clone();
    longer.graft(step(roster, &from).into()).unwrap();
    longer
}

pub struct Rig {
    pub protocol: Protocol<()>,
    pub now: Millis,
    /// Each request that was sent, and to which seats.
    pub sent: Vec<(Vec<u8>, Vec<Seat>)>,
    pub results: Vec<Result<Response, Error>>,
    pub fetches: usize,
}

impl Rig {
    pub fn new(chain: &Chain, point: Option<Point>) -> Self {
        let protocol = Protocol::new(chain.clone(), point, &[2; 32], [3; 32]);
        Self { protocol, now: 0, sent: Vec::new(), results: Vec::new(), fetches: 0 }
    }

    /// A client of `chain` that has a session, and has had one write acknowledged at `height`.
    pub fn having_seen(chain: &Chain, height: Height) -> Self {
        let mut rig = Self::new(chain, None);
        rig.write();
        rig.open(chain);
        rig.answer(chain, 0..3, &done(height));
        assert_eq!(rig.results.pop().unwrap().unwrap().height, height);
        rig
    }

    pub fn write(&mut self) {
        self.protocol.submit((), Action::Checkpoint.into(), None, Millis::MAX);
        self.run();
    }

    pub fn read(&mut self) {
        self.protocol.submit((), Action::Applications.into(), None, Millis::MAX);
        self.run();
    }

    /// Takes the client through its survey and its Open.
    pub fn open(&mut self, chain: &Chain) {
        let status = HostStatus {
            roster: chain.last().hash,
            ready: true,
            primary: false,
            signed: None,
            importing: None,
            hears: Vec::new(),
            ledger: Default::default(),
            state_digest: [0; 32],
            pid: 0,
            epoch: 0,
            view: 0,
            executed: 0,
            checkpoint: 0,
        };
        (0..3).for_each(|seat| self.hear(seat, &ToClient::Status(status.clone().into())));
        self.answer(chain, 0..3, &Reply::Opened([4; 16]));
    }

    /// These Executions of `chain` answer the request that was sent last.
    pub fn answer(&mut self, chain: &Chain, seats: Range<Seat>, reply: &Reply) {
        let (bytes, epoch) = (&self.sent.last().unwrap().0, chain.last());
        let session = decode::<Request>(bytes).unwrap().header.session_key;
        let (request, roster) = (request_digest(bytes), epoch.hash);
        for seat in seats {
            let header =
                AnswerHeader { version: Version, roster, seat, request, height: 0, counter: 0 };
            let key =
                seal::answer_key(&boot_key(epoch.roster().recoveries, seat), &session).unwrap();
            let ciphertext = seal::seal(&key, &header, encode(reply));
            self.hear(seat, &ToClient::Answer(Answer { header, ciphertext }));
        }
    }

    pub fn hear(&mut self, seat: Seat, message: &ToClient) {
        self.protocol.on_message(self.now, seat, message);
        self.run();
    }

    /// These nodes report `chain`, and hold the seats of the same numbers in it.
    pub fn report(&mut self, chain: &Chain, nodes: Range<Seat>) {
        nodes.for_each(|node| self.report_as(chain, node, Some(node)));
    }

    pub fn report_as(&mut self, chain: &Chain, node: u8, seat: Option<Seat>) {
        self.protocol.on_chain(&node.to_string(), Some(Report { chain: chain.clone(), seat }));
        self.run();
    }

    pub fn is_on(&self, chain: &Chain) -> bool {
        self.protocol.chain().last().hash == chain.last().hash && self.protocol.rollback().is_none()
    }

    pub fn pass(&mut self, time: Millis) {
        self.now += time;
        self.protocol.tick(self.now);
        self.run();
    }

    fn run(&mut self) {
        for effect in self.protocol.take_effects(self.now) {
            match effect {
                Effect::Send(seats, frame) => {
                    if let Some(ToHost::Request(request)) = decode(&frame) {
                        self.sent.push((request, seats));
                    }
                }
                Effect::Finish((), result) => self.results.push(result),
                Effect::FetchChain => self.fetches += 1,
            }
        }
    }
}

pub fn done(height: Height) -> Reply {
    Reply::Outcomes { height, outcomes: vec![Outcome::Done(Vec::new())], leaf: None }
}
