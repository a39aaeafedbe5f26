use super::limits::{MAX_TXN_DEPTH, MAX_TXN_OPERATIONS, MAX_TXN_TOTAL};
use super::{Error, KeyRange, LeaseId, Position, Revision};
use borsh::{BorshDeserialize, BorshSerialize};
use std::io::{self, Read};

/// Each is answered by the [`Response`](super::Response) of the same name.
#[derive(Clone, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub enum Request {
    Range(Range),
    Put(Put),
    DeleteRange(DeleteRange),
    Txn(Txn),
    /// Drops the history before this revision.
    Compact {
        revision: Revision,
    },
    Events(Events),
    /// `ttl` is in seconds. The store picks the id if `id` is 0.
    LeaseGrant {
        id: LeaseId,
        ttl: i64,
    },
    LeaseRevoke {
        id: LeaseId,
    },
    LeaseKeepAlive {
        id: LeaseId,
    },
    LeaseTimeToLive {
        id: LeaseId,
        keys: bool,
    },
    LeaseList,
    /// How full the cluster is.
    Usage,
}

impl Request {
    /// Whether it may be sent as a query.
    pub fn is_read_only(&self) -> bool {
        match self {
            Self::Range(_) | Self::Events(_) | Self::LeaseTimeToLive { .. } => true,
            Self::LeaseList | Self::Usage => true,
            Self::Txn(txn) => txn.is_read_only(),
            _ => false,
        }
    }
}

/// Reads keys. On its own and in key order, a range that is too large for one response comes
/// back short with `more` set. Anywhere else the rest could not be fetched, so it is refused.
#[derive(Clone, Debug, Default, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Range {
    pub keys: KeyRange,
    pub limit: i64,
    /// Reads the store as it was at this revision.
    pub revision: Revision,
    pub sort_order: SortOrder,
    pub sort_target: SortTarget,
    pub keys_only: bool,
    pub count_only: bool,
    /// Also counts the keys past the limit, as etcd always does. It costs a walk of the range.
    pub total_count: bool,
    pub min_mod_revision: Revision,
    pub max_mod_revision: Revision,
    pub min_create_revision: Revision,
    pub max_create_revision: Revision,
}

impl Range {
    pub fn new(keys: KeyRange) -> Self {
        Self { keys, ..Self::default() }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub enum SortOrder {
    #[default]
    None,
    Ascend,
    Descend,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub enum SortTarget {
    #[default]
    Key,
    Version,
    Create,
    Mod,
    Value,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Put {
    pub key: Vec<u8>,
    pub value: Vec<u8>,
    pub lease: LeaseId,
    pub prev_kv: bool,
    /// Keeps the key's present value.
    pub ignore_value: bool,
    /// Keeps the key's present lease.
    pub ignore_lease: bool,
}

impl Put {
    pub fn new(key: impl Into<Vec<u8>>, value: impl Into<Vec<u8>>) -> Self {
        Self { key: key.into(), value: value.into(), ..Self::default() }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct DeleteRange {
    pub keys: KeyRange,
    pub prev_kv: bool,
    /// Deletes only the first so many keys, so that a huge range can go in parts. Not in etcd.
    pub limit: i64,
}

impl DeleteRange {
    pub fn new(keys: KeyRange) -> Self {
        Self { keys, ..Self::default() }
    }
}

/// Runs `success` if every comparison holds and `failure` if not, all in one revision.
/// Nested comparisons too see the store as it was before any of it.
#[derive(Clone, Debug, Default, PartialEq, Eq, BorshSerialize)]
pub struct Txn {
    pub compare: Vec<Compare>,
    pub success: Vec<Operation>,
    pub failure: Vec<Operation>,
}

#[derive(Clone, Debug, PartialEq, Eq, BorshSerialize)]
pub enum Operation {
    Range(Range),
    Put(Put),
    DeleteRange(DeleteRange),
    Txn(Txn),
}

/// Holds if it holds for every key in the range. Where there is none, numbers
/// compare as 0 and any comparison of the value fails.
#[derive(Clone, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Compare {
    pub keys: KeyRange,
    pub result: CompareResult,
    pub target: CompareTarget,
}

impl Compare {
    pub fn new(key: impl Into<Vec<u8>>, result: CompareResult, target: CompareTarget) -> Self {
        Self { keys: KeyRange::key(key), result, target }
    }
}

/// How what is stored must stand to the target.
#[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub enum CompareResult {
    Equal,
    Greater,
    Less,
    NotEqual,
}

#[derive(Clone, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub enum CompareTarget {
    Version(i64),
    Create(Revision),
    Mod(Revision),
    Value(Vec<u8>),
    Lease(LeaseId),
    /// How many keys the range has. Only this shows that one was deleted. Not in etcd.
    Count(i64),
}

/// Reads one page of the changes to some keys, oldest first.
#[derive(Clone, Debug, Default, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Events {
    pub keys: KeyRange,
    /// The first change to report. Revision 0 stands for the next one to come.
    pub from: Position,
    /// The last revision to report, or 0 for the present one.
    pub to: Revision,
    /// The page ends with the revision that brings it to this many events.
    pub limit: i64,
    pub no_put: bool,
    pub no_delete: bool,
    pub prev_kv: bool,
}

impl Events {
    pub fn new(keys: KeyRange) -> Self {
        Self { keys, ..Self::default() }
    }
}

impl Txn {
    pub fn is_read_only(&self) -> bool {
        self.success.iter().chain(&self.failure).all(|operation| match operation {
            Operation::Range(_) => true,
            Operation::Txn(txn) => txn.is_read_only(),
            Operation::Put(_) | Operation::DeleteRange(_) => false,
        })
    }

    fn read(reader: &mut impl Read, depth: usize, room: &mut usize) -> io::Result<Self> {
        if depth > MAX_TXN_DEPTH {
            return Err(io::Error::other(Error::NestedTooDeeply));
        }
        let compare = (0..read_count(reader, room)?)
            .map(|_| Compare::deserialize_reader(reader))
            .collect::<io::Result<_>>()?;
        let mut branch = || {
            (0..read_count(reader, room)?)
                .map(|_| Operation::read(reader, depth, room))
                .collect::<io::Result<_>>()
        };
        Ok(Self { compare, success: branch()?, failure: branch()? })
    }
}

/// A derived decoder would recurse, and allocate, as far as the input told it to.
impl BorshDeserialize for Txn {
    fn deserialize_reader<R: Read>(reader: &mut R) -> io::Result<Self> {
        let mut room = MAX_TXN_TOTAL;
        Self::read(reader, 1, &mut room)
    }
}

impl Operation {
    fn read(reader: &mut impl Read, depth: usize, room: &mut usize) -> io::Result<Self> {
        match u8::deserialize_reader(reader)? {
            0 => Range::deserialize_reader(reader).map(Self::Range),
            1 => Put::deserialize_reader(reader).map(Self::Put),
            2 => DeleteRange::deserialize_reader(reader).map(Self::DeleteRange),
            3 => Txn::read(reader, depth + 1, room).map(Self::Txn),
            _ => Err(io::ErrorKind::InvalidData.into()),
        }
    }
}

fn read_count(reader: &mut impl Read, room: &mut usize) -> io::Result<usize> {
    let count = u32::deserialize_reader(reader)? as usize;
    if count > MAX_TXN_OPERATIONS {
        return Err(io::Error::other(Error::TooManyOperations));
    }
    *room =
        room.checked_sub(count).ok_or_else(|| io::Error::other(Error::TooManyNestedOperations))?;
    Ok(count)
}
