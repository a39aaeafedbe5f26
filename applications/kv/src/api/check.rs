//! The checks that need no state, in the order that etcd makes them.

use super::limits::*;
use super::{CompareTarget, Error, KeyRange, Operation, Put, Request, Txn};
use std::collections::BTreeSet;

impl Request {
    /// Refuses what the store would refuse whatever it held, so a client can do so before sending.
    pub fn check(&self) -> Result<(), Error> {
        match self {
            Self::Range(range) => check_keys(&range.keys),
            Self::Put(put) => check_put(put),
            Self::DeleteRange(delete) => check_keys(&delete.keys),
            Self::Events(events) => check_keys(&events.keys),
            Self::Txn(txn) => {
                check_txn(txn, MAX_TXN_OPERATIONS, 1, &mut 0)?;
                writes_of(&txn.success)?;
                writes_of(&txn.failure)?;
                match borsh::object_length(&(super::VERSION, self)) {
                    Ok(..=MAX_REQUEST) => Ok(()),
                    _ => Err(Error::RequestTooLarge),
                }
            }
            Self::LeaseGrant { ttl, .. } if *ttl > MAX_LEASE_TTL => Err(Error::LeaseTtlTooLarge),
            _ => Ok(()),
        }
    }
}

fn check_key(key: &[u8], limit: usize) -> Result<(), Error> {
    match key.len() {
        0 => Err(Error::EmptyKey),
        length if length > limit => Err(Error::KeyTooLarge),
        _ => Ok(()),
    }
}

fn check_keys(keys: &KeyRange) -> Result<(), Error> {
    if keys.is_one_key() {
        return check_key(&keys.key, MAX_KEY);
    }
    // The page after a longest key starts at that key and a zero byte.
    check_key(&keys.key, MAX_KEY + 1)?;
    check_key(&keys.range_end, MAX_KEY + 1)
}

fn check_value(value: &[u8]) -> Result<(), Error> {
    if value.len() > MAX_VALUE { Err(Error::ValueTooLarge) } else { Ok(()) }
}

fn check_put(put: &Put) -> Result<(), Error> {
    check_key(&put.key, MAX_KEY)?;
    if put.ignore_value && !put.value.is_empty() {
        return Err(Error::ValueProvided);
    }
    if put.ignore_lease && put.lease != 0 {
        return Err(Error::LeaseProvided);
    }
    check_value(&put.value)
}

fn check_txn(txn: &Txn, allowed: usize, depth: usize, total: &mut usize) -> Result<(), Error> {
    if depth > MAX_TXN_DEPTH {
        return Err(Error::NestedTooDeeply);
    }
    let longest = txn.compare.len().max(txn.success.len()).max(txn.failure.len());
    let left = allowed.checked_sub(longest).ok_or(Error::TooManyOperations)?;
    *total += txn.compare.len() + txn.success.len() + txn.failure.len();
    if *total > MAX_TXN_TOTAL {
        return Err(Error::TooManyNestedOperations);
    }
    for compare in &txn.compare {
        check_keys(&compare.keys)?;
        if let CompareTarget::Value(value) = &compare.target {
            check_value(value)?;
        }
    }
    txn.success.iter().chain(&txn.failure).try_for_each(|operation| match operation {
        Operation::Range(range) => check_keys(&range.keys),
        Operation::Put(put) => check_put(put),
        Operation::DeleteRange(delete) => check_keys(&delete.keys),
        Operation::Txn(nested) => check_txn(nested, left, depth + 1, total),
    })
}

#[derive(Default)]
struct Writes<'a> {
    puts: BTreeSet<&'a [u8]>,
    deletes: Vec<&'a KeyRange>,
}

impl<'a> Writes<'a> {
    fn add_put(&mut self, key: &'a [u8]) -> Result<(), Error> {
        let deleted = self.deletes.iter().any(|keys| !keys.is_endless() && keys.contains(key));
        if deleted || !self.puts.insert(key) { Err(Error::DuplicateKey) } else { Ok(()) }
    }
}

/// What a branch may write, unless it may write one key twice.
///
/// This lets through the two cases that etcd does: a delete with no end, and a nested delete
/// after a nested put. So one revision can change a key more than once.
fn writes_of(branch: &[Operation]) -> Result<Writes<'_>, Error> {
    let mut writes = Writes::default();
    for operation in branch {
        if let Operation::DeleteRange(delete) = operation {
            writes.deletes.push(&delete.keys);
        }
    }
    for operation in branch {
        if let Operation::Txn(nested) = operation {
            let (success, failure) = (writes_of(&nested.success)?, writes_of(&nested.failure)?);
            success.puts.union(&failure.puts).try_for_each(|key| writes.add_put(key))?;
            writes.deletes.extend(success.deletes.into_iter().chain(failure.deletes));
        }
    }
    for operation in branch {
        if let Operation::Put(put) = operation {
            writes.add_put(&put.key)?;
        }
    }
    Ok(writes)
}
