use crate::ask;
use crate::machine::Machine;
use splitbft_app::Access::{Read, Write};
use splitbft_kv::api::*;

/// The caller may read `r/`, write `w/`, and do both in `both/` and `more/`.
fn restrict(machine: &mut Machine) {
    let both = ["both/", "more/"].into_iter().flat_map(|prefix| [(Read, prefix), (Write, prefix)]);
    machine.grants = Some(both.chain([(Read, "r/"), (Write, "w/")]).collect());
}

/// Sends an operation alone, and in the branch that a nested transaction does not take.
#[track_caller]
fn denial(operation: Operation) -> Option<Error> {
    let mut machine = Machine::default();
    restrict(&mut machine);
    let alone = match operation.clone() {
        Operation::Range(range) => Request::Range(range),
        Operation::Put(put) => Request::Put(put),
        Operation::DeleteRange(delete) => Request::DeleteRange(delete),
        Operation::Txn(txn) => Request::Txn(txn),
    };
    let error = machine.send(&alone).err();
    let inner = Operation::Txn(Txn { failure: vec![operation], ..Txn::default() });
    let outer = Txn { success: vec![inner], ..Txn::default() };
    assert_eq!(machine.send(&Request::Txn(outer)).err(), error);
    error
}

#[test]
fn each_way_to_touch_a_range_needs_a_grant_on_all_of_it() {
    for (keys, may_read, may_write) in [
        (KeyRange::key("r/a"), true, false),
        (KeyRange::key("w/"), false, true),
        (KeyRange::key("both/a"), true, true),
        (KeyRange::key("both"), false, false),
        (KeyRange::prefix("both/"), true, true),
        (KeyRange::prefix("both"), false, false),
        (KeyRange::between("r/a", "r0"), true, false),
        (KeyRange::between("r/a", "r0\0"), false, false),
        (KeyRange::between("x", "a"), false, false),
        (KeyRange::from_key("w/"), false, false),
        (KeyRange::all(), false, false),
    ] {
        let read = (!may_read).then(|| Error::ReadDenied { keys: keys.clone() });
        let write = (!may_write).then(|| Error::WriteDenied { keys: keys.clone() });
        assert_eq!(denial(Operation::Range(Range::new(keys.clone()))), read);

        let target = CompareTarget::Version(7);
        let failing = Compare::new("both/a", CompareResult::Equal, target);
        let compare = vec![failing.clone(), Compare { keys: keys.clone(), ..failing }];
        assert_eq!(denial(Operation::Txn(Txn { compare, ..Txn::default() })), read);

        let mut machine = Machine::default();
        restrict(&mut machine);
        assert_eq!(machine.send(&Request::Events(Events::new(keys.clone()))).err(), read);

        for (prev_kv, expected) in [(false, write.clone()), (true, write.or(read))] {
            let delete = DeleteRange { prev_kv, ..DeleteRange::new(keys.clone()) };
            assert_eq!(denial(Operation::DeleteRange(delete)), expected);
            if keys.is_one_key() {
                let put = Put { prev_kv, ..Put::new(keys.key.clone(), "v") };
                assert_eq!(denial(Operation::Put(put)), expected);
            }
        }
    }
}

#[test]
fn a_lease_is_guarded_by_each_of_its_keys() {
    for (keys, may_read, may_write) in [
        (&[][..], true, true),
        (&["both/a", "more/a", "w/a"], false, true),
        (&["both/a", "r/a"], true, false),
        (&["both/a", "hidden", "more/a"], false, false),
    ] {
        let mut machine = Machine::default();
        let id = ask!(machine, LeaseGrant { id: 0, ttl: 60 }).id;
        let attach = |key: &str| Request::Put(Put { lease: id, ..Put::new(key, "") });
        keys.iter().for_each(|key| _ = machine.send(&attach(key)).unwrap());
        restrict(&mut machine);
        for (request, allowed) in [
            (Request::LeaseTimeToLive { id, keys: false }, true),
            (Request::LeaseTimeToLive { id, keys: true }, may_read),
            (attach("both/new"), may_write),
            (Request::LeaseKeepAlive { id }, may_write),
            (Request::LeaseRevoke { id }, may_write),
        ] {
            let expected = (!allowed).then_some(Error::LeaseDenied { id });
            assert_eq!(machine.send(&request).err(), expected, "{keys:?} {request:?}");
        }
    }
}

#[test]
fn attaching_costs_the_same_however_many_keys_one_grant_covers() {
    let mut machine = Machine::default();
    restrict(&mut machine);
    let lease = ask!(machine, LeaseGrant { id: 0, ttl: 60 }).id;
    for index in 0..1000 {
        ask!(machine, Put(Put { lease, ..Put::new(format!("w/{index}"), "") }));
    }
    assert!(machine.last.calls < 20, "{}", machine.last.calls);
}

#[test]
fn compacting_needs_a_grant_to_write_every_key() {
    let mut machine = Machine::default();
    let compact = Request::Compact { revision: machine.put("a", "") };
    restrict(&mut machine);
    assert_eq!(machine.send(&compact), Err(Error::CompactDenied));
    machine.grants = Some(vec![(Write, "")]);
    assert!(machine.send(&compact).is_ok());
}

#[test]
fn a_reader_can_list_leases_but_not_make_renew_or_end_one() {
    let mut machine = Machine::default();
    let id = ask!(machine, LeaseGrant { id: 0, ttl: 60 }).id;
    machine.grants = Some(vec![(Read, "")]);
    let grant = Request::LeaseGrant { id: 0, ttl: 60 };
    for request in [grant, Request::LeaseKeepAlive { id }, Request::LeaseRevoke { id }] {
        assert_eq!(machine.send(&request), Err(Error::LeasesDenied));
    }
    assert_eq!(ask!(machine, LeaseList).leases, [id]);
}
