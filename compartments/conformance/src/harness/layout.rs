//! The pages' byte layouts and key derivations.

use crate::notation::layouts;
use borsh::{BorshDeserialize, BorshSerialize};
use splitbft_primitives::{decrypt, encrypt, hmac, sha256};

pub type Bytes = Vec<u8>;
pub type Digest = [u8; 32];

layouts! {
    pub struct Holder { pub key: Digest, pub measurements: Vec<Digest> }
    pub struct Member { pub holders: [Holder; 3], pub exchange_key: Digest }
    pub struct Roster {
        pub version: u16, pub cluster: Option<Digest>, pub predecessor: Digest, pub epoch: u64,
        pub recoveries: u32, pub kept: Option<(u64, u64)>, pub behaviour: u32,
        pub secret_generation: u32, pub secret_commitment: Digest, pub policy: Digest,
        pub checkpoint_interval: u32, pub quota: u64, pub root_principal: Digest,
        pub owner_threshold: u8, pub owners: Vec<Digest>, pub members: Vec<Member>,
    }

    #[derive(Copy)]
    pub struct Claim { pub view: u64, pub slot: u64, pub digest: Digest }
    pub struct Signer { pub seat: u8, pub signature: [u8; 64] }
    pub struct Vote { pub claim: Claim, pub signer: Signer }
    pub struct Certificate { pub claim: Claim, pub signers: Vec<Signer> }
    pub struct ViewChange {
        pub view: u64, pub checkpoint: Option<Certificate>, pub prepared: Vec<Certificate>,
        pub signer: Signer,
    }
    #[derive(Copy)]
    pub struct Link { pub height: u64, pub digest: Digest }
    #[derive(Copy)]
    pub struct Checkpoint {
        pub version: u16, pub base: Link, pub head: Link, pub ledger: (u64, Digest),
        pub next: Option<Digest>,
    }
    pub struct Batch { pub stamp: u64, pub requests: Vec<Bytes> }
    pub struct Decision { pub roster: Roster, pub policy: Bytes, pub approvals: Vec<Signer> }

    #[derive(Copy)]
    pub enum Compartment { Preparation, Confirmation, Execution }
    #[derive(Copy)]
    pub enum Kind { Prepare, Commit, Checkpoint, ViewChange, Binding }
    pub struct Hello {
        pub version: u16, pub compartment: Compartment, pub signing_key: Digest,
        pub exchange_key: Digest,
    }

    #[borsh(use_discriminant = true)]
    #[repr(u8)]
    pub enum Input {
        Bind(Digest) = 1,
        Roster(Roster) = 2,
        Stable(Certificate) = 3,
        Propose(Claim) = 16,
        PrePrepare(Vote) = 17,
        NewView(Vec<ViewChange>) = 18,
        Prepared(Certificate) = 32,
        Timeout(u64) = 33,
        Provision(Roster, Digest, [u8; 48]) = 48,
        Execute(Certificate, Batch) = 49,
        Read(Bytes) = 50,
        ImportBegin(Vec<Roster>, Option<(Checkpoint, Certificate)>) = 51,
        ImportRecord(Record) = 52,
        Advance(Box<(Checkpoint, Certificate)>, Roster) = 53,
        Reopen = 54,
    }
    #[borsh(use_discriminant = true)]
    #[repr(u8)]
    pub enum Output {
        Refused(Refusal) = 0,
        Accepted = 1,
        Bound([u8; 64]) = 2,
        Voted(Vote) = 3,
        Started(u64, Vec<Vote>) = 16,
        ViewChange(ViewChange) = 32,
        Executed(Box<Executed>) = 48,
        Answered(Answer) = 49,
        Imported(Option<u64>, Option<Vote>) = 50,
    }
    pub struct Executed {
        pub height: u64, pub changed: bool, pub deadline: Option<u64>,
        pub checkpoint: Option<(Checkpoint, Vote)>, pub wraps: Vec<(Digest, [u8; 48])>,
        pub answers: Vec<Answer>, pub ledger_size: u64, pub leaves: Vec<Bytes>, pub record: Record,
    }
    pub enum Refusal {
        Malformed, NotSeated, Stale, BadSigner(u8), BadViewChange(u8),
        WrongView, NotPrimary, WrongSlot, AlreadyVoted, WrongDigest,
        BadWrap, Unsupported, WrongPhase, BadRecord, BadRequest,
    }

    pub struct RequestHeader {
        pub version: u16, pub cluster: Digest, pub session_key: Digest, pub purpose: Purpose,
    }
    pub enum Purpose {
        Open { principal: Digest, seen: u64 },
        Bundle { session: [u8; 16], number: u64, floor: u64 },
        Read { session: [u8; 16], nonce: [u8; 16] },
    }
    pub struct Request {
        pub header: RequestHeader, pub ciphertext: Bytes, pub signature: Option<[u8; 64]>,
    }
    pub struct Operation {
        pub acting_as: Option<Bytes>, pub idempotency_key: Option<Bytes>, pub action: Action,
    }
    pub enum Action {
        Execute(Bytes, Bytes), Query(Bytes, Bytes), Deploy(Bytes, Bytes, Bytes), Remove(Bytes),
        Applications, AddPrincipal(Bytes, Option<Digest>), SetKey(Bytes, Option<Digest>),
        RemovePrincipal(Bytes), Grant(Bytes, Grant), Revoke(Bytes, Grant), Principals, Checkpoint,
    }
    pub enum Grant {
        Admin, Read(Bytes, Bytes), Write(Bytes, Bytes), Call(Option<Bytes>), Deploy(Option<Bytes>),
        Delegate(Option<Bytes>),
    }
    pub enum Outcome {
        Done(Bytes), Refused(Bytes), Deferred, NoSuchApplication, OverQuota, TooLarge,
        Failed(Fault), Denied, Invalid(Mistake), BadModule(u8),
    }
    pub enum Fault {
        Misuse, Trap, OutOfFuel, StackOverflow, OutOfMemory, BadPointer, CallCycle, CallsTooDeep,
        CallDenied,
    }
    pub enum Mistake {
        NotReadOnly, BadName, BadKey, NameTaken, KeyTaken, NoSuchPrincipal, NoSuchGrant, Reserved,
        TooManyApplications, TooManyPrincipals, TooManyGrants, IdempotencyKeyReused,
        TooManyIdempotencyKeys,
    }
    pub enum Reply {
        Opened([u8; 16]), Denied, Outcomes(u64, Vec<Outcome>, Option<Ticket>), Unknown,
    }
    pub struct Ticket { pub index: u64, pub principal: Bytes, pub salt_seed: Digest }
    pub struct Leaf {
        pub version: u16, pub height: u64, pub stamp: u64, pub operations: Digest,
        pub published: Vec<(Bytes, Bytes)>,
    }
    pub struct AnswerHeader {
        pub version: u16, pub roster: Digest, pub seat: u8, pub request: Digest,
        pub height: u64, pub counter: u64,
    }
    pub struct Answer { pub header: AnswerHeader, pub ciphertext: Bytes }

    pub struct Session {
        pub id: [u8; 16], pub principal: Digest, pub last_used: u64, pub floor: u64,
        pub used: Vec<(u64, u64)>,
    }
    pub struct Application {
        pub number: u32, pub version: u32, pub module: Option<Digest>, pub wake_at: Option<u64>,
    }
    pub struct Clock { pub now: u64, pub highest_stamp: u64 }
    pub struct Principal { pub name: Bytes, pub key: Option<Digest>, pub grants: Vec<Grant> }
    pub struct Scan {
        pub start: Bytes, pub end: Option<Bytes>, pub descending: bool, pub max_entries: u32,
        pub max_value: u32,
    }
    pub enum Item { Delete(Bytes), Put(Bytes, Bytes), End(Sweep) }
    pub struct Sweep {
        pub cursor: Bytes, pub balance: i64, pub pass_base: Link, pub snapshot_base: Link,
    }
    pub struct RecordHeader {
        pub version: u16, pub secret_generation: u32, pub previous: Link, pub nonce: Digest,
    }
    pub struct Record { pub header: RecordHeader, pub ciphertext: Bytes }
}

pub fn encode(value: &(impl BorshSerialize + ?Sized)) -> Bytes {
    borsh::to_vec(value).unwrap()
}

pub fn decode<T: BorshDeserialize>(bytes: &[u8]) -> Option<T> {
    borsh::from_slice(bytes).ok()
}

pub fn derive(parent: &Digest, purpose: &str) -> Digest {
    hmac(parent, &[b"splitbft ", purpose.as_bytes()])
}

pub fn seal(key: &Digest, header: &impl BorshSerialize, mut plain: Bytes) -> Bytes {
    encrypt(&hmac(key, &[&encode(header)]), &[0; 12], &mut plain);
    plain
}

pub fn unseal(key: &Digest, header: &impl BorshSerialize, ciphertext: &[u8]) -> Option<Bytes> {
    decrypt(&hmac(key, &[&encode(header)]), &[0; 12], ciphertext)
}

pub fn request_digest(request: &[u8]) -> Digest {
    sha256(&[b"splitbft request", request])
}

/// A claim whose digest is `mark` repeated.
pub fn claim(view: u64, slot: u64, mark: u8) -> Claim {
    Claim { view, slot, digest: [mark; 32] }
}

impl Compartment {
    pub fn name(self) -> &'static str {
        ["preparation", "confirmation", "execution"][self as usize]
    }
}

impl Kind {
    pub fn signer(self) -> Compartment {
        match self {
            Self::Prepare | Self::Binding => Compartment::Preparation,
            Self::Commit | Self::ViewChange => Compartment::Confirmation,
            Self::Checkpoint => Compartment::Execution,
        }
    }
}

impl Decision {
    pub const PREFIX: &[u8] = b"splitbft replace";

    pub fn request(&self) -> Bytes {
        [Self::PREFIX, &encode(self)].concat()
    }

    pub fn in_request(request: &[u8]) -> Option<Self> {
        decode(request.strip_prefix(Self::PREFIX)?)
    }
}

impl From<Action> for Operation {
    fn from(action: Action) -> Self {
        Self { acting_as: None, idempotency_key: None, action }
    }
}

impl Operation {
    pub fn acting_as(self, name: &str) -> Self {
        Self { acting_as: Some(name.into()), ..self }
    }

    pub fn keyed(self, key: impl Into<Bytes>) -> Self {
        Self { idempotency_key: Some(key.into()), ..self }
    }
}

impl Batch {
    pub fn digest(&self) -> Digest {
        let digests: Vec<_> = self.requests.iter().map(|request| request_digest(request)).collect();
        sha256(&[b"splitbft batch", &encode(&(self.stamp, digests))])
    }
}

impl Checkpoint {
    pub fn claim(&self, slot: u64) -> Claim {
        Claim { view: 0, slot, digest: sha256(&[b"splitbft checkpoint", &encode(self)]) }
    }
}

impl Record {
    pub fn link(&self) -> Link {
        let digest = sha256(&[b"splitbft record", &encode(&self.header), &self.ciphertext]);
        Link { height: self.header.previous.height.wrapping_add(1), digest }
    }
}
