//! How the store lies in its map.
//!
//! | Key | Value |
//! |---|---|
//! | `s` | [`Summary`], which starts with the layout's version |
//! | `k`, escaped key, position inverted | [`Header`], then the value; nothing for a delete |
//! | `c`, position | [`Change`] |
//! | `l`, lease id | [`Lease`] |
//! | `d`, deadline, lease id | nothing |
//! | `a`, lease id, key | nothing |
//!
//! A key's versions lie together, newest first, so one seek finds the key at any revision,
//! and an overwrite or delete leaves the old value where it is.

use crate::api::{Error, LeaseId, Position, Revision};

const LAYOUT_VERSION: u64 = 1;

pub const SUMMARY: &[u8] = b"s";
const VERSION: u8 = b'k';
const CHANGE: u8 = b'c';
const LEASE: u8 = b'l';
const DEADLINE: u8 = b'd';
const ATTACHMENT: u8 = b'a';

pub const VERSIONS_END: &[u8] = &[VERSION + 1];
pub const DEADLINES_START: &[u8] = &[DEADLINE];
pub const DEADLINES_END: &[u8] = &[DEADLINE + 1];

/// What the quota charges for an entry beyond its key and value.
pub const ENTRY_OVERHEAD: usize = 128;
const MAX_NUMBER: usize = 9;
pub const MAX_HEADER: usize = 4 * MAX_NUMBER;

/// Appends a count of bytes and then those bytes, big-endian: short, and ordered as the numbers are.
fn push_number(bytes: &mut Vec<u8>, number: u64) {
    let zeros = number.leading_zeros() as usize / 8;
    // Pushed one by one, since in wasm copying a slice is a call into the runtime.
    bytes.push(8 - zeros as u8);
    (0..8 - zeros).rev().for_each(|index| bytes.push((number >> (8 * index)) as u8));
}

fn push_numbers<const N: usize>(bytes: &mut Vec<u8>, numbers: [u64; N]) {
    numbers.into_iter().for_each(|number| push_number(bytes, number));
}

/// Takes numbers off the front of `bytes`, each byte of which was XORed with `mask`.
fn take_masked<const N: usize>(bytes: &mut &[u8], mask: u8) -> Result<[u64; N], Error> {
    let mut numbers = [0; N];
    for number in &mut numbers {
        let length = bytes.split_off_first().ok_or(Error::UnreadableState)? ^ mask;
        let digits = bytes.split_off(..usize::from(length)).ok_or(Error::UnreadableState)?;
        *number = digits.iter().fold(0, |sum, digit| sum << 8 | u64::from(digit ^ mask));
    }
    Ok(numbers)
}

fn take_numbers<const N: usize>(bytes: &mut &[u8]) -> Result<[u64; N], Error> {
    take_masked(bytes, 0)
}

fn position_numbers(position: Position) -> [u64; 2] {
    [position.revision as u64, position.index.into()]
}

fn position_from([revision, index]: [u64; 2]) -> Position {
    Position { revision: revision as Revision, index: index as u32 }
}

/// Zero bytes are escaped, so that two of them can end the key without disturbing the order.
fn escaped(key: &[u8], ending: [u8; 2]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(key.len() + 3 + 2 * MAX_NUMBER);
    bytes.push(VERSION);
    for stretch in key.split_inclusive(|&byte| byte == 0) {
        bytes.extend_from_slice(stretch);
        if stretch.ends_with(&[0]) {
            bytes.push(0xff);
        }
    }
    bytes.extend(ending);
    bytes
}

pub fn before_versions(key: &[u8]) -> Vec<u8> {
    escaped(key, [0, 0])
}

pub fn after_versions(key: &[u8]) -> Vec<u8> {
    escaped(key, [0, 1])
}

pub fn version_key(key: &[u8], position: Position) -> Vec<u8> {
    let mut bytes = before_versions(key);
    let length = bytes.len();
    push_numbers(&mut bytes, position_numbers(position));
    bytes[length..].iter_mut().for_each(|byte| *byte ^= 0xff);
    bytes
}

/// Where the versions of `key` start that are no newer than `revision`.
pub fn versions_at(key: &[u8], revision: Revision) -> Vec<u8> {
    version_key(key, Position { revision, index: u32::MAX })
}

/// The end of a version's key, after the escaped key.
pub fn parse_position(mut bytes: &[u8]) -> Result<Position, Error> {
    take_masked(&mut bytes, 0xff).map(position_from)
}

pub fn parse_version_key(bytes: &[u8]) -> Result<(Vec<u8>, Position), Error> {
    let mut key = Vec::with_capacity(bytes.len());
    let mut rest = bytes.get(1..).unwrap_or_default();
    loop {
        rest = match rest {
            [0, 0, position @ ..] => return Ok((key, parse_position(position)?)),
            [byte @ 0, _, rest @ ..] | [byte, rest @ ..] => {
                key.push(*byte);
                rest
            }
            [] => return Err(Error::UnreadableState),
        };
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Header {
    pub create_revision: Revision,
    pub version: i64,
    pub lease: LeaseId,
    pub value_length: usize,
}

impl Header {
    pub fn encode(&self, value: &[u8]) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(MAX_HEADER + value.len());
        let Self { create_revision, version, lease, value_length } = *self;
        push_numbers(
            &mut bytes,
            [create_revision as u64, version as u64, lease as u64, value_length as u64],
        );
        bytes.extend_from_slice(value);
        bytes
    }

    /// Takes the header off the front of `bytes`, which leaves the value.
    pub fn take(bytes: &mut &[u8]) -> Result<Self, Error> {
        let [create_revision, version, lease, value_length] = take_numbers(bytes)?;
        Ok(Self {
            create_revision: create_revision as Revision,
            version: version as i64,
            lease: lease as LeaseId,
            value_length: value_length as usize,
        })
    }
}

pub fn change_key(position: Position) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(1 + 2 * MAX_NUMBER);
    bytes.push(CHANGE);
    push_numbers(&mut bytes, position_numbers(position));
    bytes
}

pub fn parse_change_key(bytes: &[u8]) -> Result<Position, Error> {
    take_numbers(&mut bytes.get(1..).unwrap_or_default()).map(position_from)
}

/// One entry of the log that watches read and compaction works through.
#[derive(Clone, Copy)]
pub struct Change<'a> {
    pub key: &'a [u8],
    pub is_delete: bool,
    /// The version that this change replaced, until compaction drops it.
    pub replaced: Option<Replaced>,
}

#[derive(Clone, Copy)]
pub struct Replaced {
    pub position: Position,
    /// What it costs against the quota.
    pub size: u64,
}

impl<'a> Change<'a> {
    pub fn encode(&self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(3 * MAX_NUMBER + self.key.len());
        let size = self.replaced.map_or(0, |replaced| replaced.size);
        push_number(&mut bytes, size << 1 | u64::from(self.is_delete));
        if let Some(replaced) = self.replaced {
            push_numbers(&mut bytes, position_numbers(replaced.position));
        }
        bytes.extend_from_slice(self.key);
        bytes
    }

    pub fn decode(mut bytes: &'a [u8]) -> Result<Self, Error> {
        let [first] = take_numbers(&mut bytes)?;
        let replaced = match first >> 1 {
            0 => None,
            size => Some(Replaced { position: position_from(take_numbers(&mut bytes)?), size }),
        };
        Ok(Self { key: bytes, is_delete: first & 1 == 1, replaced })
    }

    /// About what compacting this change frees: its entry, what it replaced, and a delete's marker.
    pub fn size(&self) -> u64 {
        let entry = ENTRY_OVERHEAD + 2 * MAX_NUMBER + self.key.len();
        let escapes = || self.key.iter().filter(|&&byte| byte == 0).count();
        let marker = if self.is_delete { entry + escapes() } else { 0 };
        (entry + marker) as u64 + self.replaced.map_or(0, |replaced| replaced.size)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Summary {
    pub revision: Revision,
    /// -1 before the first compaction, as in etcd, where compacting at 0 works once.
    pub compacted: Revision,
    /// While compacted history is still stored: how many changes of revision `compacted` are done.
    pub collecting: Option<u32>,
    /// The sum of [`Change::size`] over the log.
    pub history: u64,
    pub lease_ids_drawn: u64,
    pub leases: u64,
    /// Whether the quota had room for the longest history, when that was last measured.
    pub is_roomy: bool,
}

impl Summary {
    pub const EMPTY: Self = Self {
        revision: 1,
        compacted: -1,
        collecting: None,
        history: 0,
        lease_ids_drawn: 0,
        leases: 0,
        is_roomy: false,
    };

    pub fn encode(&self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(8 * MAX_NUMBER);
        let numbers = [
            LAYOUT_VERSION,
            self.revision as u64,
            (self.compacted + 1) as u64,
            self.collecting.map_or(0, |index| u64::from(index) + 1),
            self.history,
            self.lease_ids_drawn,
            self.leases,
            (!self.is_roomy).into(),
        ];
        push_numbers(&mut bytes, numbers);
        bytes
    }

    pub fn decode(mut bytes: &[u8]) -> Result<Self, Error> {
        let [
            LAYOUT_VERSION,
            revision,
            compacted,
            collecting,
            history,
            lease_ids_drawn,
            leases,
            crowded,
        ] = take_numbers(&mut bytes)?
        else {
            return Err(Error::UnreadableState);
        };
        Ok(Self {
            revision: revision as Revision,
            compacted: compacted as Revision - 1,
            collecting: collecting.checked_sub(1).map(|index| index as u32),
            history,
            lease_ids_drawn,
            leases,
            is_roomy: crowded == 0,
        })
    }
}

#[derive(Clone, Copy)]
pub struct Lease {
    /// In seconds.
    pub ttl: i64,
    /// In the cluster's milliseconds. A lease past it is gone, though its keys may await a tick.
    pub deadline: u64,
}

impl Lease {
    pub fn encode(&self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(2 * MAX_NUMBER);
        push_numbers(&mut bytes, [self.ttl as u64, self.deadline]);
        bytes
    }

    pub fn decode(mut bytes: &[u8]) -> Result<Self, Error> {
        take_numbers(&mut bytes).map(|[ttl, deadline]| Self { ttl: ttl as i64, deadline })
    }
}

pub fn lease_key(id: LeaseId) -> Vec<u8> {
    [&[LEASE][..], &id.to_be_bytes()].concat()
}

pub fn deadline_key(deadline: u64, id: LeaseId) -> Vec<u8> {
    let mut bytes = vec![DEADLINE];
    push_numbers(&mut bytes, [deadline, id as u64]);
    bytes
}

pub fn parse_deadline_key(bytes: &[u8]) -> Result<(u64, LeaseId), Error> {
    let [deadline, id] = take_numbers(&mut bytes.get(1..).unwrap_or_default())?;
    Ok((deadline, id as LeaseId))
}

pub fn attachment_key(id: LeaseId, key: &[u8]) -> Vec<u8> {
    [&[ATTACHMENT][..], &id.to_be_bytes(), key].concat()
}

pub fn attached_key(attachment: &[u8]) -> &[u8] {
    attachment.get(1 + size_of::<LeaseId>()..).unwrap_or_default()
}
