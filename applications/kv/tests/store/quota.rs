use crate::ask;
use crate::machine::Machine;
use splitbft_kv::api::*;

const MIB: u64 = 1 << 20;

fn with_quota(quota: u64) -> Machine {
    Machine { quota: Some(quota), ..Machine::default() }
}

fn key(index: usize) -> String {
    format!("key/{index:07}")
}

/// Puts new keys until one is refused, and counts them.
fn fill(machine: &mut Machine, length: usize, lease: LeaseId) -> usize {
    let put = |index| Request::Put(Put { lease, ..Put::new(key(index), vec![7; length]) });
    (0..).take_while(|&index| machine.fits(&put(index))).count()
}

#[test]
fn a_full_store_holds_live_data_and_each_delete_makes_room_at_once() {
    for (quota, length) in [(MIB, 10), (4 * MIB, 1000), (4 * MIB, 100_000), (320 * MIB, 1 << 20)] {
        let mut machine = with_quota(quota);
        let count = fill(&mut machine, length, 0);
        let live = (count * (length + 160)) as u64;
        assert!(live + length as u64 > quota * 98 / 100, "{live} of {quota}");
        let usage = ask!(machine, Usage);
        assert!(usage.quota == quota && (live * 9 / 10..=quota).contains(&usage.held), "{usage:?}");
        for index in 0..20 {
            ask!(machine, DeleteRange(DeleteRange::new(KeyRange::key(key(index)))));
            assert!(machine.fits(&Request::Put(Put::new(key(index), vec![8; length - 8]))));
        }
    }
}

#[test]
fn a_full_store_can_be_emptied_at_once_or_key_by_key_with_no_tick_or_compaction() {
    for length in [0, 100, 1000, 100_000] {
        for limit in [0, 1, 1000] {
            let mut machine = with_quota(4 * MIB);
            let count = fill(&mut machine, length, 0);
            let mut deleted = 0;
            while deleted < count {
                let part =
                    DeleteRange { limit, ..DeleteRange::new(KeyRange::from_key(key(deleted))) };
                deleted += ask!(machine, DeleteRange(part)).deleted as usize;
            }
            let again = fill(&mut machine, length, 0);
            assert!(again >= count * 98 / 100, "{length} {limit}: {again} of {count}");
        }
    }
}

#[test]
fn deletes_that_the_reserve_cannot_record_tell_their_watchers_so() {
    let mut machine = with_quota(MIB);
    fill(&mut machine, 0, 0);
    let revision = ask!(machine, DeleteRange(DeleteRange::new(KeyRange::all()))).revision;
    let events = Events { from: Position::start_of(revision), ..Events::new(KeyRange::all()) };
    let compacted = revision + 1;
    assert_eq!(machine.send(&Request::Events(events)), Err(Error::Compacted { compacted }));
}

#[test]
fn a_lease_that_fills_the_store_is_renewed_and_ends() {
    for (quota, revoke) in [(MIB, true), (4 * MIB, false), (32 * MIB, false)] {
        let mut machine = with_quota(quota);
        let id = ask!(machine, LeaseGrant { id: 0, ttl: 60 }).id;
        fill(&mut machine, 0, id);
        assert_eq!(ask!(machine, LeaseKeepAlive { id }).ttl, 60);
        match revoke {
            true => assert!(machine.fits(&Request::LeaseRevoke { id })),
            false => machine.now = 60_000,
        }
        machine.settle();
        assert_eq!(machine.count(), 0);
        assert!(machine.size < quota / 2);
    }
}

#[test]
fn overwrites_never_fill_a_small_quota() {
    let mut machine = with_quota(4 * MIB);
    for (count, length) in [(20_000, 10), (20, 1 << 20), (100, 10)] {
        for _ in 0..count {
            machine.put("key", vec![1; length]);
        }
    }
    let revision = machine.put("key", "") - 50;
    let old = ask!(machine, Range(Range { revision, ..Range::new(KeyRange::all()) }));
    assert_eq!(old.kvs[0].mod_revision, revision, "recent history is still there");
}
