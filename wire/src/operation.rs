//! What a bundle asks of Execution, and how each request in it ends.

use crate::{Digest, PublicKey};
use borsh::{BorshDeserialize, BorshSerialize};

/// An application's or a principal's name.
pub type Name = Vec<u8>;

#[derive(Clone, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Operation {
    /// The principal to act as, under a [`Grant::Delegate`].
    pub acting_as: Option<Name>,
    /// While it is remembered, the same key gets the first outcome and runs nothing.
    pub idempotency_key: Option<Vec<u8>>,
    pub action: Action,
}

impl From<Action> for Operation {
    fn from(action: Action) -> Self {
        Self { acting_as: None, idempotency_key: None, action }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub enum Action {
    Execute {
        application: Name,
        input: Vec<u8>,
    },
    Query {
        application: Name,
        input: Vec<u8>,
    },
    /// Installs or upgrades, and runs the module's migrate on `input`. Done with its new version, a `u32`.
    Deploy {
        application: Name,
        module: Vec<u8>,
        input: Vec<u8>,
    },
    /// Removes an application and its data.
    Remove {
        application: Name,
    },
    /// Done with a list of [`ApplicationInfo`].
    Applications,
    /// Adds a principal with no grants. One without a key acts only through a delegate.
    AddPrincipal {
        name: Name,
        key: Option<PublicKey>,
    },
    /// Replaces or revokes a principal's key, and keeps its grants.
    SetKey {
        name: Name,
        key: Option<PublicKey>,
    },
    RemovePrincipal {
        name: Name,
    },
    Grant {
        name: Name,
        grant: Grant,
    },
    Revoke {
        name: Name,
        grant: Grant,
    },
    /// Done with a list of [`PrincipalInfo`]: all of them for an admin, and else the caller.
    Principals,
    /// Has this batch end in a checkpoint.
    Checkpoint,
}

impl Action {
    /// Whether it may also run unordered.
    pub fn is_read_only(&self) -> bool {
        matches!(self, Self::Query { .. } | Self::Applications | Self::Principals)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, BorshSerialize, BorshDeserialize)]
pub enum Grant {
    /// Everything, principals included.
    Admin,
    Read {
        application: Name,
        prefix: Vec<u8>,
    },
    /// It does not imply Read.
    Write {
        application: Name,
        prefix: Vec<u8>,
    },
    /// `None` is every application.
    Call(Option<Name>),
    /// Deploy, upgrade and remove. `None` is every application.
    Deploy(Option<Name>),
    /// `None` is every principal that is no admin.
    Delegate(Option<Name>),
}

#[derive(Clone, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct PrincipalInfo {
    pub name: Name,
    pub key: Option<PublicKey>,
    pub grants: Vec<Grant>,
}

#[derive(Clone, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct ApplicationInfo {
    pub name: Name,
    /// 1 when first deployed, and one more with each upgrade.
    pub version: u32,
    /// The module's SHA-256. A built-in has none.
    pub module: Option<Digest>,
}

/// How an operation ended. Only `Done` leaves writes.
#[derive(Clone, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub enum Outcome {
    Done(Vec<u8>),
    /// The application said no, in these bytes.
    Refused(Vec<u8>),
    /// Not run, for lack of room in this reply or batch. It is safe to send again.
    Deferred,
    NoSuchApplication,
    OverQuota,
    /// It passed the limit on output, writes, or a key's or value's size.
    TooLarge,
    Failed(Fault),
    /// No grant covers it.
    Denied,
    Invalid(Mistake),
    /// The runner refused the module, for the reason that `docs/imports.md` gives this number.
    BadModule(u8),
}

/// What an application did wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub enum Fault {
    /// It broke a rule of the interface, such as by writing in a query.
    Misuse,
    Trap,
    OutOfFuel,
    StackOverflow,
    OutOfMemory,
    BadPointer,
    CallCycle,
    CallsTooDeep,
    /// It called an application that it has no grant for, or that does not exist.
    CallDenied,
}

/// What is wrong with an operation itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub enum Mistake {
    /// A Read held an action that writes.
    NotReadOnly,
    BadName,
    BadKey,
    NameTaken,
    KeyTaken,
    NoSuchPrincipal,
    NoSuchGrant,
    /// `root` and `kv` are the owners' to change, and `app/X` goes with its application.
    Reserved,
    TooManyApplications,
    TooManyPrincipals,
    TooManyGrants,
    /// The idempotency key was first used for another action.
    IdempotencyKeyReused,
    TooManyIdempotencyKeys,
}
