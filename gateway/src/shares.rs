//! What one address or one principal may use, so that it leaves room for the others.

use crate::budget::Pool;
use crate::failure::Failure;
use crate::limits::*;
use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::{Arc, Mutex, PoisonError};
use tokio::sync::Semaphore;

pub struct Shares {
    pub memory: Arc<Pool>,
    /// For connections that have shown no credentials, so that they take nothing from the rest.
    pub strangers: Arc<Pool>,
    addresses: Register<IpAddr, Address>,
    principals: Register<String, Principal>,
}

pub struct Address {
    pub connections: Arc<Semaphore>,
    pub strangers: Arc<Pool>,
    /// Its logins take turns, so that they wait behind each other and not in front of others.
    pub login: Semaphore,
}

pub struct Principal {
    pub memory: Arc<Pool>,
    pub watchers: Arc<Semaphore>,
}

struct Register<K, V>(Mutex<HashMap<K, Arc<V>>>);

impl<K: Eq + std::hash::Hash, V> Register<K, V> {
    /// An entry lasts at least as long as someone holds it.
    fn get(&self, key: K, make: impl FnOnce() -> V) -> Arc<V> {
        let mut entries = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if entries.len() == entries.capacity() {
            entries.retain(|_, entry| Arc::strong_count(entry) > 1);
            let held = entries.len();
            entries.reserve(held);
        }
        entries.entry(key).or_insert_with(|| make().into()).clone()
    }
}

fn strangers(limit: usize) -> Arc<Pool> {
    Pool::new(limit, Failure::Overloaded("requests without credentials")).into()
}

impl Shares {
    pub fn new() -> Self {
        Self {
            memory: Pool::new(MEMORY, Failure::Overloaded("memory")).into(),
            strangers: strangers(STRANGERS_MEMORY),
            addresses: Register(Mutex::default()),
            principals: Register(Mutex::default()),
        }
    }

    pub fn address(&self, address: IpAddr) -> Arc<Address> {
        let is_loopback = address.to_canonical().is_loopback();
        let connections = if is_loopback { MAX_CONNECTIONS } else { MAX_CONNECTIONS_PER_ADDRESS };
        self.addresses.get(address, || Address {
            connections: Semaphore::new(connections).into(),
            strangers: strangers(STRANGERS_MEMORY_PER_ADDRESS),
            login: Semaphore::new(1),
        })
    }

    pub fn principal(&self, name: String) -> Arc<Principal> {
        self.principals.get(name, || Principal {
            memory: Pool::new(MEMORY / 2, Failure::TooMany("requests of this principal")).into(),
            watchers: Semaphore::new(MAX_WATCHERS / 2).into(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_share_is_kept_while_it_is_held_and_the_others_are_forgotten() {
        let (shares, address) = (Shares::new(), |number: u32| IpAddr::from(number.to_be_bytes()));
        let held = shares.address(address(1));
        (2..10_000).for_each(|number| drop(shares.address(address(number))));
        assert!(Arc::ptr_eq(&held, &shares.address(address(1))));
        assert!(shares.addresses.0.lock().unwrap().len() < 100);
        assert_eq!(held.connections.available_permits(), MAX_CONNECTIONS_PER_ADDRESS);
    }
}
