use crate::ask;
use crate::machine::Machine;
use splitbft_kv::api::limits::{MAX_LEASE_TTL, MAX_VALUE};
use splitbft_kv::api::*;

fn grant(machine: &mut Machine, ttl: i64) -> LeaseId {
    ask!(machine, LeaseGrant { id: 0, ttl }).id
}

fn attach(machine: &mut Machine, lease: LeaseId, key: String, value: Vec<u8>) -> Revision {
    ask!(machine, Put(Put { lease, ..Put::new(key, value) })).revision
}

#[test]
fn a_lease_of_large_values_expires_on_time_in_one_revision() {
    let mut machine = Machine::default();
    let lease = grant(&mut machine, 5);
    for index in 0..10 {
        attach(&mut machine, lease, index.to_string(), vec![0; MAX_VALUE]);
    }
    assert_eq!(machine.wake_at, Some(5000));
    machine.now = 5000;
    assert_eq!(ask!(machine, LeaseKeepAlive { id: lease }).ttl, 0, "it is gone before its tick");
    assert_eq!(machine.settle(), 1);
    assert_eq!((machine.count(), machine.wake_at), (0, None));
    assert_eq!(machine.put("next", ""), 13);
}

#[test]
fn a_lease_too_large_for_one_revision_is_finished_by_ticks() {
    let mut machine = Machine::default();
    let id = grant(&mut machine, 5);
    for index in 0..1500 {
        attach(&mut machine, id, format!("{index:04000}"), vec![]);
    }
    machine.send(&Request::LeaseRevoke { id }).unwrap();
    assert!(machine.last.reclaims && machine.count() > 0);
    assert_eq!(ask!(machine, LeaseList).leases, []);
    assert_eq!(machine.send(&Request::LeaseGrant { id, ttl: 5 }), Err(Error::LeaseExists { id }));
    machine.settle();
    assert_eq!((machine.count(), machine.wake_at), (0, None));
}

#[test]
fn many_leases_expire_over_several_ticks() {
    let mut machine = Machine::default();
    for index in 0..10_000 {
        let lease = grant(&mut machine, 2);
        attach(&mut machine, lease, index.to_string(), vec![]);
    }
    machine.now = 2000;
    assert!(machine.settle() > 1);
    assert_eq!((machine.count(), machine.wake_at), (0, None));
}

#[test]
fn revoking_the_last_lease_leaves_no_request_for_a_tick() {
    let mut machine = Machine::default();
    let id = grant(&mut machine, MAX_LEASE_TTL);
    machine.send(&Request::LeaseRevoke { id }).unwrap();
    machine.settle();
    assert_eq!(machine.wake_at, None);
    let too_long = Request::LeaseGrant { id: 0, ttl: MAX_LEASE_TTL + 1 };
    assert_eq!(machine.send(&too_long), Err(Error::LeaseTtlTooLarge));
}

#[test]
fn a_drawn_id_avoids_one_that_a_client_chose() {
    let first = grant(&mut Machine::default(), 5);
    let mut machine = Machine::default();
    ask!(machine, LeaseGrant { id: first, ttl: 5 });
    let drawn = grant(&mut machine, 5);
    assert!(drawn > 0 && drawn != first);
}
