//! The functions that a transcript cannot define for itself: keys, signatures and the history.

use super::scope::{Evaluated, Scope};
use crate::harness::*;
use crate::notation::{Shaped, Term};
use splitbft_kv::api as kv;
use splitbft_primitives::{ExchangeKey, SigningKey, sha256};

/// The probe's steps: the services by number, and then its own from 100.
const SERVICES: &str = "Reply Get Put Delete Scan Time WakeAt Reclaim Caller Covers \
     Random Call Query Publish Usage NoService";
const OWN_STEPS: &str = "Refuse Echo CountRuns Loop Trap Recurse Grow Stray";

struct Arguments(std::vec::IntoIter<Term>);

impl Arguments {
    fn term(&mut self) -> Evaluated {
        self.0.next().ok_or_else(|| "too few arguments".into())
    }

    fn next<T: Shaped>(&mut self) -> Evaluated<T> {
        T::from_term(&self.term()?)
    }

    /// Large strings pass through here, so it does not copy them.
    fn bytes(&mut self) -> Evaluated<Bytes> {
        match self.term()? {
            Term::Bytes(bytes) => Ok(bytes),
            other => Bytes::from_term(&other),
        }
    }

    fn cluster(&mut self) -> Evaluated<Cluster> {
        Ok(Cluster { roster: self.next()? })
    }

    fn list<T>(&mut self, item: impl FnMut(Term) -> Evaluated<T>) -> Evaluated<Vec<T>> {
        match self.term()? {
            Term::List(items) => items.into_iter().map(item).collect(),
            other => Err(format!("{other} is not a list")),
        }
    }
}

pub fn call(scope: &mut Scope, name: &str, arguments: Vec<Term>) -> Evaluated {
    let mut arguments = Arguments(arguments.into_iter());
    for group in [plain, agreement, requests, history] {
        if let Some(value) = group(scope, name, &mut arguments)? {
            return if arguments.0.len() == 0 {
                Ok(value)
            } else {
                Err("too many arguments".into())
            };
        }
    }
    Err("there is no such value or function".into())
}

fn plain(_: &mut Scope, name: &str, given: &mut Arguments) -> Evaluated<Option<Term>> {
    Ok(Some(match name {
        "length" => Term::Number(given.term()?.length() as i128),
        "first" => {
            let (count, mut whole) = (given.next::<u32>()? as usize, given.term()?);
            match &mut whole {
                Term::Bytes(bytes) => bytes.truncate(count),
                Term::List(items) => items.truncate(count),
                _ => return Err(format!("{whole} is neither bytes nor a list")),
            }
            whole
        }
        "flipped" => {
            let mut bytes: Bytes = given.next()?;
            *bytes.last_mut().ok_or("there are no bytes")? ^= 1;
            Term::Bytes(bytes)
        }
        "decimal" => Term::Bytes(given.next::<u64>()?.to_string().into()),
        "u32" => Term::Bytes(encode(&given.next::<u32>()?)),
        "u64" => Term::Bytes(encode(&given.next::<u64>()?)),
        "be64" => Term::Bytes(given.next::<u64>()?.to_be_bytes().into()),
        "sha256" => sha256(&[&given.bytes()?]).term(),
        "encoded" => Term::Bytes(encode(&given.next::<Input>()?)),
        "wat" => {
            let text = String::from_utf8_lossy(&given.bytes()?).into_owned();
            Term::Bytes(wat::parse_str(text).map_err(|error| error.to_string())?)
        }
        _ => return Ok(None),
    }))
}

fn agreement(scope: &mut Scope, name: &str, given: &mut Arguments) -> Evaluated<Option<Term>> {
    let cluster = scope.cluster();
    Ok(Some(match name {
        "cluster" => Cluster::new(given.next()?).roster.term(),
        "roster" => cluster.roster.term(),
        "quorum" => cluster.quorum().term(),
        "successor" => given.cluster()?.successor().roster.term(),
        "hash" => given.cluster()?.hash().term(),
        "member" => member(given.next()?).term(),
        "owner" => owner_key(given.next()?).term(),
        "seat" => given.cluster()?.seating(scope.compartment, scope.identity).term(),
        "secret" => SECRET.term(),
        "commitment" => cluster_key(&given.next()?).public().term(),
        "wrap" => given.cluster()?.wrap(given.next()?, &given.next()?).term(),
        "sign" => {
            let kind: Kind = given.next()?;
            cluster.sign_as(kind.signer(), kind, given.next()?, given.next()?).term()
        }
        "sign_as" => {
            cluster.sign_as(given.next()?, given.next()?, given.next()?, given.next()?).term()
        }
        "view_change" => {
            cluster.view_change(given.next()?, given.next()?, given.next()?, given.next()?).term()
        }
        "digest" => given.next::<Batch>()?.digest().term(),
        "decision" => cluster.decision(&given.cluster()?, given.bytes()?).term(),
        "replacing" => Term::Bytes(given.next::<Decision>()?.request()),
        _ => return Ok(None),
    }))
}

fn requests(scope: &mut Scope, name: &str, given: &mut Arguments) -> Evaluated<Option<Term>> {
    let stored = |request| store(request).action.term();
    Ok(Some(match name {
        "cluster_id" => scope.cluster().id().term(),
        "key" => principal(given.next()?).public().term(),
        "session_key" => ExchangeKey::from_seed(&sha256(&[&given.bytes()?])).public().term(),
        "session_id" => {
            let entry = encode(&(b's', given.next::<Digest>()?));
            scope.observer.model.load::<Session>(&entry).map_or([0; 16], |it| it.id).term()
        }
        "next_number" => {
            let number = scope.numbers.entry(given.next()?).or_default();
            std::mem::replace(number, *number + 1).term()
        }
        "operations" => Term::Bytes(encode(&given.list(|term| match &term {
            Term::Named(name, _) if name.is_empty() => Operation::from_term(&term),
            _ => Action::from_term(&term).map(Operation::from),
        })?)),
        "sealed" => {
            let header: RequestHeader = given.next()?;
            let key = request_key(&header.session_key).unwrap_or_default();
            Term::Bytes(seal(&key, &header, given.bytes()?))
        }
        "signed" => Request::signed(&principal(given.next()?), given.next()?, given.next()?).term(),
        "request" => match given.term()? {
            bytes @ Term::Bytes(_) => bytes,
            request => Term::Bytes(encode(&Request::from_term(&request)?)),
        },
        "leased" => {
            let put = kv::Put::new(given.bytes()?, given.bytes()?);
            stored(kv::Request::Put(kv::Put { lease: given.next()?, ..put }))
        }
        "get" => stored(kv::Request::Range(kv::Range::new(kv::KeyRange::key(given.bytes()?)))),
        "delete" => stored(kv::Request::DeleteRange(kv::DeleteRange::new(kv::KeyRange::key(
            given.bytes()?,
        )))),
        "lease" => stored(kv::Request::LeaseGrant { id: given.next()?, ttl: given.next()? }),
        "probe" => Term::Bytes(probe::MODULE.clone()),
        "script" => Term::Bytes(probe::script_of(&given.list(step)?)),
        _ => return Ok(None),
    }))
}

fn history(scope: &mut Scope, name: &str, given: &mut Arguments) -> Evaluated<Option<Term>> {
    let (observer, missing) = (&scope.observer, "no record has that height");
    Ok(Some(match name {
        "last" => scope.last.term(),
        "slot" => observer.slot.term(),
        "head" => observer.model.head.term(),
        "size" => (table_size(&observer.model.map, given.next::<[u8; 1]>()?[0]) as u64).term(),
        "logged" => observer.history.get(&given.next()?).ok_or(missing)?.input.term(),
        "record" => observer.history.get(&given.next()?).ok_or(missing)?.record.term(),
        "snapshot" => observer.snapshot(given.next()?).ok_or(missing)?.term(),
        "certified" => scope.cluster().certified(given.next()?, given.next()?).term(),
        "planted" => observer.planting(given.next()?).term(),
        "items" => Term::Bytes(encode_items(&given.next::<Vec<Item>>()?)),
        "sealed_record" => seal_record(given.next()?, given.bytes()?).term(),
        "link" => given.next::<Record>()?.link().term(),
        _ => return Ok(None),
    }))
}

fn principal(name: Bytes) -> SigningKey {
    SigningKey::from_seed(&if name == b"root" { ROOT } else { sha256(&[&name]) })
}

/// A step's argument is bytes, or what the page has its service decode.
fn step(term: Term) -> Evaluated<(u32, Bytes, Bytes)> {
    let Term::Named(name, arguments) = term else { return Err(format!("{term} is not a step")) };
    let mut known = (0..).zip(SERVICES.split(' ')).chain((100..).zip(OWN_STEPS.split(' ')));
    let (service, _) = known.find(|it| it.1 == name).ok_or(format!("there is no step {name}"))?;
    let mut arguments = arguments.into_iter().map(|(_, term)| match (service, term) {
        (_, Term::Bytes(bytes)) => Ok(bytes),
        (probe::SCAN, term) => Scan::from_term(&term).map(|scan| encode(&scan)),
        (probe::COVERS, term) => {
            <(u8, Bytes, Option<Bytes>)>::from_term(&term).map(|it| encode(&it))
        }
        (_, term) => u64::from_term(&term).map(|number| encode(&number)),
    });
    let mut argument = || arguments.next().unwrap_or(Ok(Vec::new()));
    Ok((service, argument()?, argument()?))
}
