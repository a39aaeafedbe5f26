//! etcd's semantics, written naively: a list of every change, replayed for each read.

use splitbft_kv::api::*;
use std::collections::BTreeMap;

#[derive(Clone)]
pub struct Reference {
    pub revision: Revision,
    pub compacted: Revision,
    changes: Vec<(EventKind, KeyValue)>,
    /// Each lease's time to live and deadline.
    leases: BTreeMap<LeaseId, (i64, u64)>,
    now: u64,
    /// The revision at which the running request found the store.
    began: Revision,
}

impl Reference {
    pub fn new() -> Self {
        Self { revision: 1, compacted: -1, changes: vec![], leases: [].into(), now: 0, began: 1 }
    }

    pub fn send(&mut self, request: &Request) -> Result<Response, Error> {
        request.check()?;
        let mut next = Self { began: self.revision, ..self.clone() };
        let response = next.answer(request)?;
        *self = next;
        Ok(response)
    }

    pub fn advance_to(&mut self, now: u64) {
        self.now = now;
        for id in self.leases_by_deadline() {
            if self.leases[&id].1 <= now {
                self.send(&Request::LeaseRevoke { id }).unwrap();
            }
        }
    }

    fn answer(&mut self, request: &Request) -> Result<Response, Error> {
        Ok(match *request {
            Request::Range(ref range) => Response::Range(self.range(range)?),
            Request::Put(ref put) => Response::Put(self.put(put)?),
            Request::DeleteRange(ref delete) => Response::DeleteRange(self.delete(delete)),
            Request::Txn(ref txn) => {
                let before = self.clone();
                before.check_txn(txn)?;
                Response::Txn(self.txn(txn, &before)?)
            }
            Request::Events(ref events) => Response::Events(self.events(events)?),
            Request::Compact { revision } => {
                if revision <= self.compacted {
                    return Err(Error::Compacted { compacted: self.compacted.max(0) });
                }
                self.check_revision(revision)?;
                self.compacted = revision;
                Response::Compact { revision: self.revision }
            }
            Request::LeaseGrant { id, .. } if self.leases.contains_key(&id) => {
                return Err(Error::LeaseExists { id });
            }
            Request::LeaseGrant { id, ttl } => Response::LeaseGrant(self.start(id, ttl.max(2))),
            Request::LeaseRevoke { id } => {
                self.leases.remove(&id).ok_or(Error::LeaseNotFound { id })?;
                for key in self.keys_of(id) {
                    self.delete(&DeleteRange::new(KeyRange::key(key)));
                }
                Response::LeaseRevoke { revision: self.revision }
            }
            Request::LeaseKeepAlive { id } => {
                Response::LeaseKeepAlive(match self.leases.get(&id) {
                    Some(&(ttl, _)) => self.start(id, ttl),
                    None => self.lease(id, 0, 0),
                })
            }
            Request::LeaseTimeToLive { id, keys } => {
                Response::LeaseTimeToLive(match self.leases.get(&id) {
                    Some(&(ttl, deadline)) => LeaseResponse {
                        keys: if keys { self.keys_of(id) } else { vec![] },
                        ..self.lease(id, (deadline - self.now) as i64 / 1000, ttl)
                    },
                    None => self.lease(id, -1, 0),
                })
            }
            Request::Usage => unreachable!("the model has no sizes"),
            Request::LeaseList => Response::LeaseList(LeaseListResponse {
                revision: self.revision,
                leases: self.leases_by_deadline(),
            }),
        })
    }

    pub fn at(&self, revision: Revision, keys: &KeyRange) -> Vec<KeyValue> {
        let mut state = BTreeMap::new();
        for (kind, kv) in &self.changes {
            if kv.mod_revision <= revision && keys.contains(&kv.key) {
                state.insert(&kv.key, (*kind == EventKind::Put).then_some(kv));
            }
        }
        state.into_values().flatten().cloned().collect()
    }

    fn check_revision(&self, revision: Revision) -> Result<(), Error> {
        if revision > self.revision {
            return Err(Error::FutureRevision { current: self.revision });
        }
        if revision < self.compacted {
            return Err(Error::Compacted { compacted: self.compacted.max(0) });
        }
        Ok(())
    }

    fn range(&self, range: &Range) -> Result<RangeResponse, Error> {
        let revision = if range.revision > 0 { range.revision } else { self.revision };
        self.check_revision(revision)?;
        let mut kvs = self.at(revision, &range.keys);
        let count = (range.total_count || range.count_only).then_some(kvs.len() as i64);
        let bounds = [
            range.min_mod_revision,
            range.max_mod_revision,
            range.min_create_revision,
            range.max_create_revision,
        ];
        if range.count_only {
            kvs.clear();
        } else if range.limit > 0 && range.sort_order == SortOrder::None && bounds == [0; 4] {
            kvs.truncate(range.limit as usize + 1);
        }
        kvs.retain(|kv| {
            let (modified, created) = (kv.mod_revision, kv.create_revision);
            let out = [
                modified < bounds[0],
                modified > bounds[1],
                created < bounds[2],
                created > bounds[3],
            ];
            (0..4).all(|bound| bounds[bound] == 0 || !out[bound])
        });
        let field = |kv: &KeyValue| match range.sort_target {
            SortTarget::Key => (0, kv.key.clone()),
            SortTarget::Value => (0, kv.value.clone()),
            SortTarget::Version => (kv.version, vec![]),
            SortTarget::Create => (kv.create_revision, vec![]),
            SortTarget::Mod => (kv.mod_revision, vec![]),
        };
        match range.sort_order {
            SortOrder::Descend => kvs.sort_by_key(|kv| std::cmp::Reverse(field(kv))),
            _ => kvs.sort_by_key(field),
        }
        let more = range.limit > 0 && kvs.len() as i64 > range.limit;
        if more {
            kvs.truncate(range.limit as usize);
        }
        kvs.iter_mut().filter(|_| range.keys_only).for_each(|kv| kv.value.clear());
        Ok(RangeResponse { revision: self.revision, kvs, more, count })
    }

    fn check_put(&self, put: &Put) -> Result<Option<KeyValue>, Error> {
        if put.lease != 0 && !self.leases.contains_key(&put.lease) {
            return Err(Error::LeaseNotFound { id: put.lease });
        }
        let old = self.at(self.revision, &KeyRange::key(put.key.clone())).pop();
        if old.is_none() && (put.ignore_value || put.ignore_lease) {
            return Err(Error::KeyNotFound);
        }
        Ok(old)
    }

    fn put(&mut self, put: &Put) -> Result<PutResponse, Error> {
        let old = self.check_put(put)?;
        self.revision = self.began + 1;
        let kept = |keep| old.as_ref().filter(|_| keep);
        let kv = KeyValue {
            key: put.key.clone(),
            value: kept(put.ignore_value).map_or(&put.value, |old| &old.value).clone(),
            lease: kept(put.ignore_lease).map_or(put.lease, |old| old.lease),
            create_revision: kept(true).map_or(self.revision, |old| old.create_revision),
            version: kept(true).map_or(1, |old| old.version + 1),
            mod_revision: self.revision,
        };
        self.changes.push((EventKind::Put, kv));
        Ok(PutResponse { revision: self.revision, prev_kv: kept(put.prev_kv).cloned() })
    }

    fn delete(&mut self, delete: &DeleteRange) -> DeleteRangeResponse {
        let mut gone = self.at(self.revision, &delete.keys);
        if delete.limit > 0 {
            gone.truncate(delete.limit as usize);
        }
        for KeyValue { key, .. } in gone.clone() {
            self.revision = self.began + 1;
            let kv = KeyValue { key, mod_revision: self.revision, ..KeyValue::default() };
            self.changes.push((EventKind::Delete, kv));
        }
        let deleted = gone.len() as i64;
        gone.retain(|_| delete.prev_kv);
        DeleteRangeResponse { revision: self.revision, deleted, prev_kvs: gone }
    }

    fn branch<'a>(&self, txn: &'a Txn) -> (bool, &'a [Operation]) {
        let succeeded = txn.compare.iter().all(|compare| {
            let mut kvs = self.at(self.revision, &compare.keys);
            let count = kvs.len() as i64;
            if kvs.is_empty() {
                if let CompareTarget::Value(_) = compare.target {
                    return false;
                }
                kvs.push(KeyValue::default());
            }
            kvs.iter().all(|kv| {
                let order = match &compare.target {
                    CompareTarget::Version(version) => kv.version.cmp(version),
                    CompareTarget::Create(revision) => kv.create_revision.cmp(revision),
                    CompareTarget::Mod(revision) => kv.mod_revision.cmp(revision),
                    CompareTarget::Value(value) => kv.value.cmp(value),
                    CompareTarget::Lease(lease) => kv.lease.cmp(lease),
                    CompareTarget::Count(wanted) => count.cmp(wanted),
                };
                match compare.result {
                    CompareResult::Equal => order.is_eq(),
                    CompareResult::Greater => order.is_gt(),
                    CompareResult::Less => order.is_lt(),
                    CompareResult::NotEqual => order.is_ne(),
                }
            })
        });
        (succeeded, if succeeded { &txn.success } else { &txn.failure })
    }

    fn check_txn(&self, txn: &Txn) -> Result<(), Error> {
        self.branch(txn).1.iter().try_for_each(|operation| match operation {
            Operation::Range(range) if range.revision != 0 => self.check_revision(range.revision),
            Operation::Put(put) => self.check_put(put).map(drop),
            Operation::Txn(nested) => self.check_txn(nested),
            _ => Ok(()),
        })
    }

    fn txn(&mut self, txn: &Txn, before: &Self) -> Result<TxnResponse, Error> {
        let (succeeded, branch) = before.branch(txn);
        let mut responses = Vec::new();
        for operation in branch {
            responses.push(match operation {
                Operation::Range(range) => OperationResponse::Range(self.range(range)?),
                Operation::Put(put) => OperationResponse::Put(self.put(put)?),
                Operation::DeleteRange(delete) => {
                    OperationResponse::DeleteRange(self.delete(delete))
                }
                Operation::Txn(nested) => OperationResponse::Txn(self.txn(nested, before)?),
            });
        }
        Ok(TxnResponse { revision: self.revision, succeeded, responses })
    }

    fn events(&self, request: &Events) -> Result<EventsResponse, Error> {
        let (revision, compacted) = (self.revision, self.compacted.max(0));
        let mut next =
            if request.from.revision == 0 { revision + 1 } else { request.from.revision };
        if next < compacted {
            return Err(Error::Compacted { compacted });
        }
        let last = if request.to > 0 { request.to.min(revision) } else { revision };
        let mut events = Vec::new();
        while next <= last && (request.limit <= 0 || (events.len() as i64) < request.limit) {
            for (kind, kv) in self.changes.iter().filter(|(_, kv)| kv.mod_revision == next).cloned()
            {
                let unwanted =
                    if kind == EventKind::Put { request.no_put } else { request.no_delete };
                if request.keys.contains(&kv.key) && !unwanted {
                    let shown = request.prev_kv && kv.create_revision != next && next > compacted;
                    let previous = self.at(next - 1, &KeyRange::key(kv.key.clone())).pop();
                    events.push(Event { kind, kv, prev_kv: previous.filter(|_| shown) });
                }
            }
            next += 1;
        }
        let more = next <= last;
        Ok(EventsResponse { revision, compacted, events, next: Position::start_of(next), more })
    }

    fn start(&mut self, id: LeaseId, ttl: i64) -> LeaseResponse {
        self.leases.insert(id, (ttl, self.now + ttl as u64 * 1000));
        self.lease(id, ttl, ttl)
    }

    fn lease(&self, id: LeaseId, ttl: i64, granted_ttl: i64) -> LeaseResponse {
        LeaseResponse { revision: self.revision, id, ttl, granted_ttl, keys: vec![] }
    }

    fn keys_of(&self, id: LeaseId) -> Vec<Vec<u8>> {
        let all = self.at(self.revision, &KeyRange::all());
        all.into_iter().filter(|kv| kv.lease == id).map(|kv| kv.key).collect()
    }

    fn leases_by_deadline(&self) -> Vec<LeaseId> {
        let mut ids: Vec<_> = self.leases.keys().copied().collect();
        ids.sort_by_key(|id| (self.leases[id].1, *id as u64));
        ids
    }
}
