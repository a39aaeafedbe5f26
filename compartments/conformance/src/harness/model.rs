//! The pages' map, record chain and ledger.

use super::*;
use borsh::BorshDeserialize;
use splitbft_primitives::{hmac, sha256};
use std::collections::BTreeMap;

pub type Map = BTreeMap<Bytes, Bytes>;

pub fn encode_items(items: &[Item]) -> Bytes {
    let mut plain = Vec::new();
    items.iter().for_each(|item| borsh::to_writer(&mut plain, item).unwrap());
    plain
}

pub fn seal_record(previous: Link, plain: Bytes) -> Record {
    let nonce = hmac(&derive(&SECRET, "record nonce"), &[&encode(&previous), &plain]);
    let header = RecordHeader { version: 1, secret_generation: GENERATION, previous, nonce };
    Record { ciphertext: seal(&derive(&SECRET, "record"), &header, plain), header }
}

pub fn open_record(record: &Record) -> Option<Vec<Item>> {
    let plain = unseal(&derive(&SECRET, "record"), &record.header, &record.ciphertext)?;
    let (mut rest, mut items) = (plain.as_slice(), Vec::new());
    while !rest.is_empty() {
        items.push(Item::deserialize(&mut rest).ok()?);
    }
    Some(items)
}

pub fn table_size(map: &Map, table: u8) -> usize {
    map.range(vec![table]..vec![table + 1]).map(|(key, value)| key.len() + value.len() + 128).sum()
}

/// By RFC 9162's recursive definition, where Execution keeps a frontier.
pub fn tree_root(leaves: &[Bytes]) -> Digest {
    match leaves {
        [] => sha256(&[]),
        [leaf] => sha256(&[&[0], leaf]),
        _ => {
            let (left, right) = leaves.split_at(leaves.len().next_power_of_two() / 2);
            sha256(&[&[1], &tree_root(left), &tree_root(right)])
        }
    }
}

#[derive(Clone)]
pub struct Model {
    pub map: Map,
    pub head: Link,
    pub sweep: Sweep,
    pub leaves: Vec<Bytes>,
}

impl Model {
    pub fn new(cluster: &Cluster) -> Self {
        let head = Link { height: 0, digest: cluster.hash() };
        let sweep = Sweep { cursor: vec![], balance: 0, pass_base: head, snapshot_base: head };
        Self { map: Map::new(), head, sweep, leaves: Vec::new() }
    }

    pub fn checkpoint(&self) -> Checkpoint {
        let ledger = (self.leaves.len() as u64, tree_root(&self.leaves));
        Checkpoint {
            version: 1,
            base: self.sweep.snapshot_base,
            head: self.head,
            ledger,
            next: None,
        }
    }

    /// Takes the items of `record` as an import does.
    pub fn apply(&mut self, record: &Record, items: Vec<Item>) {
        for item in items {
            match item {
                Item::Put(key, value) => drop(self.map.insert(key, value)),
                Item::Delete(key) => drop(self.map.remove(&key)),
                Item::End(sweep) => self.sweep = sweep,
            }
        }
        self.head = record.link();
    }

    pub fn load<T: BorshDeserialize>(&self, key: &[u8]) -> Option<T> {
        decode(self.map.get(key)?)
    }

    /// A record that holds the whole map after `changes`, to reach what would take long to grow.
    /// The sweep is left in debt, so that the next records do not repeat it all.
    pub fn planted(&self, changes: Vec<Item>) -> (Checkpoint, Record) {
        let base = self.head;
        let sweep =
            Sweep { cursor: vec![], balance: -(1 << 20), pass_base: base, snapshot_base: base };
        let puts = self.map.iter().map(|(key, value)| Item::Put(key.clone(), value.clone()));
        let items: Vec<_> = puts.chain(changes).chain([Item::End(sweep)]).collect();
        let record = seal_record(base, encode_items(&items));
        (Checkpoint { base, head: record.link(), ..self.checkpoint() }, record)
    }

    /// Returns the journal in `record`, after checking that the page makes the same bytes from it.
    pub fn follow(&mut self, record: &Record) -> Vec<Item> {
        let mut journal = open_record(record).expect("the record unseals");
        journal.truncate(self.journal_length(&journal));
        assert!(self.record(&journal) == *record, "record {} differs", self.head.height);
        journal
    }

    /// Nothing marks a journal's end, but only one length pays for a sweep of the remaining items.
    pub fn journal_length(&self, items: &[Item]) -> usize {
        let mut values: BTreeMap<_, _> = self.map.iter().collect();
        for item in items {
            match item {
                Item::Put(key, value) => values.insert(key, value),
                Item::Delete(key) => values.remove(key),
                Item::End(_) => None,
            };
        }
        let mut unswept = values.range::<&Bytes, _>(&self.sweep.cursor..);
        let (mut balance, mut swept) = (self.sweep.balance, 0);
        for (index, item) in items.iter().enumerate() {
            while balance > 0
                && let Some((key, value)) = unswept.next()
            {
                balance -= (9 + key.len() + value.len()) as i64;
                swept += 1;
            }
            if index + swept + 1 >= items.len() {
                return index;
            }
            balance += 2 * borsh::object_length(item).unwrap() as i64;
        }
        panic!("the record is empty");
    }

    fn record(&mut self, journal: &[Item]) -> Record {
        let sweep = &mut self.sweep;
        for item in journal {
            match item {
                Item::Put(key, value) => drop(self.map.insert(key.clone(), value.clone())),
                Item::Delete(key) => drop(self.map.remove(key).expect("only present keys go")),
                Item::End(_) => panic!("a journal has no End"),
            }
            sweep.balance += 2 * borsh::object_length(item).unwrap() as i64;
        }
        if sweep.cursor.is_empty() {
            sweep.pass_base = self.head;
        }
        let mut items = journal.to_vec();
        for (key, value) in self.map.range(std::mem::take(&mut sweep.cursor)..) {
            if sweep.balance <= 0 {
                sweep.cursor = key.clone();
                break;
            }
            let item = Item::Put(key.clone(), value.clone());
            sweep.balance -= borsh::object_length(&item).unwrap() as i64;
            items.push(item);
        }
        if sweep.cursor.is_empty() {
            (sweep.balance, sweep.snapshot_base) = (0, sweep.pass_base);
        }
        items.push(Item::End(sweep.clone()));
        let record = seal_record(self.head, encode_items(&items));
        self.head = record.link();
        record
    }
}
