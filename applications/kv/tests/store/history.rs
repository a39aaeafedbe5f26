use crate::ask;
use crate::machine::Machine;
use splitbft_kv::api::limits::{MAX_RETAINED, MAX_VALUE};
use splitbft_kv::api::*;

fn events_from(revision: Revision) -> Events {
    Events { from: Position::start_of(revision), ..Events::new(KeyRange::all()) }
}

#[test]
fn sustained_overwrites_stay_within_the_retention_without_any_tick() {
    let mut machine = Machine::default();
    let mut revision = 0;
    // The large values arrive when the oldest history is all small, which frees the least.
    for (count, length) in [(300_000, 10), (60, MAX_VALUE), (1000, 10)] {
        for index in 0..count {
            revision = machine.put([b'k', (index % 2) as u8], vec![1; length]);
            assert!(machine.size < MAX_RETAINED + 4 * MAX_VALUE as u64);
        }
    }
    machine.settle();
    assert_eq!(machine.wake_at, None);
    assert!(machine.size > MAX_RETAINED * 9 / 10, "it dropped more than it had to");

    let compacted = ask!(machine, Events(events_from(0))).compacted;
    assert!((300_000..revision - 1000).contains(&compacted));
    let at = |revision| Request::Range(Range { revision, ..Range::new(KeyRange::all()) });
    assert_eq!(machine.send(&at(compacted - 1)), Err(Error::Compacted { compacted }));
    assert!(matches!(machine.send(&at(compacted)), Ok(Response::Range(all)) if all.kvs.len() == 2));
}

#[test]
fn a_large_compaction_takes_effect_at_once_and_frees_space_over_ticks() {
    let mut machine = Machine::default();
    for index in 0..60_000 {
        machine.put(format!("{index:05}"), "");
    }
    let revision = ask!(machine, DeleteRange(DeleteRange::new(KeyRange::all()))).revision;
    machine.send(&Request::Compact { revision }).unwrap();
    assert!(machine.last.reclaims);
    let refused = machine.send(&Request::Events(events_from(revision - 1)));
    assert_eq!(refused, Err(Error::Compacted { compacted: revision }));
    assert!(machine.settle() > 1);
    assert_eq!(ask!(machine, Events(events_from(revision))).events.len(), 60_000);

    // A second compaction starts while the first is half way through its last revision.
    let revision = machine.put("last", "");
    machine.send(&Request::Compact { revision }).unwrap();
    assert_eq!(machine.count(), 1);
    machine.put("last", "");
    machine.compact_all();
    assert_eq!((machine.map.len(), machine.wake_at), (3, None));
}

#[test]
fn deleting_more_than_the_retention_frees_it_and_can_still_be_watched() {
    let mut machine = Machine::default();
    for index in 0..50 {
        machine.put([b'k', index], vec![0; MAX_VALUE]);
    }
    let revision = ask!(machine, DeleteRange(DeleteRange::new(KeyRange::all()))).revision;
    machine.settle();
    assert!(machine.size < 100_000);
    assert_eq!(ask!(machine, Events(events_from(revision))).events.len(), 50);
}

#[test]
fn a_watch_on_a_quiet_key_crosses_a_long_log_in_bounded_steps() {
    let mut machine = Machine::default();
    for _ in 0..100_000 {
        machine.put("busy", "");
    }
    machine.put("quiet", "");
    let request = Events { keys: KeyRange::key("quiet"), ..events_from(1) };
    let first = ask!(machine, Events(request.clone()));
    assert!(first.events.is_empty() && first.more);
    let second = ask!(machine, Events(Events { from: first.next, ..request }));
    assert!(second.events.len() == 1 && !second.more);
}

#[test]
fn a_floor_raises_the_revision_in_one_step_and_compacts_all_before_it() {
    const FLOOR: Revision = 1_800_000_000_000_000;
    let mut machine = Machine::default();
    let last = (0..40_000).map(|_| machine.put("old", "kept")).last().unwrap();
    machine.migrate(&FLOOR.to_le_bytes()).unwrap();
    assert!(machine.last.calls < 10);

    // A watcher of the lost cluster may have seen revisions that the backup lacks.
    let compacted = Err(Error::Compacted { compacted: FLOOR });
    for revision in [last, last + 1, FLOOR - 1] {
        assert_eq!(machine.send(&Request::Events(events_from(revision))), compacted);
        let range = Range { revision, ..Range::new(KeyRange::all()) };
        assert_eq!(machine.send(&Request::Range(range)), compacted);
    }
    let found = ask!(machine, Range(Range::new(KeyRange::all())));
    assert_eq!((found.revision, found.kvs[0].mod_revision), (FLOOR, last));
    assert_eq!(machine.put("new", ""), FLOOR + 1);
    assert_eq!(ask!(machine, Events(events_from(FLOOR))).events.len(), 1);
    machine.settle();
    assert_eq!(machine.map.len(), 4, "two keys, the summary and one change");

    machine.migrate(&7u64.to_le_bytes()).unwrap();
    assert_eq!(machine.put("new", ""), FLOOR + 2);
    for floor in [&u64::MAX.to_le_bytes()[..], &i64::MAX.to_le_bytes(), &[1]] {
        assert_eq!(machine.migrate(floor), Err(Error::Malformed));
    }
}
