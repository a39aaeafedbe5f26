//! Who holds the node's connections, so that one address cannot keep the others out.

use crate::event::{ClientId, Origin, client_id, origin};
use std::collections::btree_map::{BTreeMap, Entry};
use std::net::IpAddr;

/// Open channels and handshakes together. It stays under the usual limit of 1,024 descriptors.
pub const MAX_CONNECTIONS: usize = 900;

/// An IPv6 site has a whole /64 to itself.
fn origin_of(address: IpAddr) -> Origin {
    match address.to_canonical() {
        IpAddr::V4(address) => address.to_bits(),
        IpAddr::V6(address) => crc32fast::hash(&address.octets()[..8]),
    }
}

/// `T` is whatever closes a connection when it is dropped.
pub struct Census<T> {
    open: BTreeMap<ClientId, T>,
    accepted: u32,
}

impl<T> Census<T> {
    pub fn new() -> Self {
        Self { open: BTreeMap::new(), accepted: 0 }
    }

    /// When all places are taken, the address with the most gives up its newest to one with fewer.
    pub fn admit(&mut self, address: IpAddr, connection: T) -> Option<ClientId> {
        let newcomer = origin_of(address);
        if self.open.len() >= MAX_CONNECTIONS {
            let ids: Vec<_> = self.open.keys().copied().collect();
            let own = ids.iter().filter(|id| origin(**id) == newcomer).count();
            let most = ids.chunk_by(|a, b| origin(*a) == origin(*b)).max_by_key(|held| held.len());
            self.open.remove(most.filter(|held| held.len() > own + 1)?.last()?);
        }
        loop {
            self.accepted = self.accepted.wrapping_add(1);
            let id = client_id(newcomer, self.accepted);
            if let Entry::Vacant(place) = self.open.entry(id) {
                place.insert(connection);
                return Some(id);
            }
        }
    }

    pub fn retain(&mut self, is_open: impl Fn(&T) -> bool) {
        self.open.retain(|_, connection| is_open(connection));
    }
}

#[test]
fn an_address_that_holds_every_place_gives_way_until_the_shares_are_even() {
    let mut census = Census::new();
    let mut admitted = |addresses: [&str; 2]| {
        let addresses = addresses.map(|address| address.parse().unwrap());
        (0..2000).filter_map(|turn| census.admit(addresses[turn % 2], ())).count()
    };
    assert_eq!(admitted(["2001:db8::1", "2001:db8::2"]), MAX_CONNECTIONS);
    assert_eq!(admitted(["192.0.2.1", "::ffff:192.0.2.1"]), MAX_CONNECTIONS / 2);
    assert_eq!(census.open.len(), MAX_CONNECTIONS);
    assert!(census.open.keys().any(|id| *id as u32 == 1), "the oldest was closed");
}
