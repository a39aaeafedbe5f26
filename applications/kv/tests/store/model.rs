use crate::machine::Machine;
use crate::random::Requests;
use crate::reference::Reference;
use rand::RngExt;
use splitbft_kv::api::*;

#[test]
fn random_requests_agree_with_the_reference_and_leave_no_garbage() {
    for seed in 0..100 {
        let (mut machine, mut reference) = (Machine::default(), Reference::new());
        let mut requests = Requests::new(seed);
        for step in 0..600 {
            if requests.one_in(10) {
                machine.now += requests.rng.random_range(0..3000);
                machine.settle();
                reference.advance_to(machine.now);
            }
            requests.revision = reference.revision;
            let request = requests.request();
            let expected = reference.send(&request);
            assert_eq!(machine.send(&request), expected, "seed {seed}, step {step}: {request:?}");
        }

        machine.now += 100_000;
        machine.settle();
        reference.advance_to(machine.now);
        machine.put("last", "");
        machine.compact_all();
        let live = reference.at(reference.revision, &KeyRange::all()).len() + 1;
        assert_eq!(machine.map.len(), live + 2, "seed {seed}: the keys, the summary, one change");
        assert_eq!(machine.wake_at, None, "seed {seed}");
    }
}

fn txn(success: impl IntoIterator<Item = Operation>) -> Txn {
    Txn { success: success.into_iter().collect(), ..Txn::default() }
}

fn put(key: &str) -> Operation {
    Operation::Put(Put::new(key, "v"))
}

fn delete(keys: KeyRange) -> Operation {
    Operation::DeleteRange(DeleteRange::new(keys))
}

#[test]
fn a_branch_may_write_a_key_twice_only_where_etcd_allows_it() {
    let nest = |operation| Operation::Txn(txn([operation]));
    let either = Txn { success: vec![put("a")], failure: vec![put("a")], ..Txn::default() };
    for (branch, allowed) in [
        (vec![put("a"), put("a")], false),
        (vec![put("a"), delete(KeyRange::key("a"))], false),
        (vec![delete(KeyRange::prefix("a")), put("ab")], false),
        (vec![put("a"), nest(put("a"))], false),
        (vec![put("a"), nest(delete(KeyRange::key("a")))], false),
        (vec![nest(delete(KeyRange::key("a"))), nest(put("a"))], false),
        (vec![delete(KeyRange::between("a", "b")), put("b")], true),
        (vec![delete(KeyRange::key("a")), delete(KeyRange::key("a"))], true),
        (vec![Operation::Txn(either)], true),
        (vec![put("a"), delete(KeyRange::all())], true),
        (vec![nest(put("a")), nest(delete(KeyRange::key("a")))], true),
    ] {
        let result = Machine::default().send(&Request::Txn(txn(branch.clone())));
        assert_eq!(result.err(), (!allowed).then_some(Error::DuplicateKey), "{branch:?}");
    }
}

#[test]
fn a_put_takes_six_calls_and_few_bytes() {
    let mut machine = Machine::default();
    for index in 0..1000 {
        machine.put(format!("key-{:06}", index % 100), [0; 10]);
    }
    assert_eq!(machine.last.calls, 6);
    assert!(machine.last.written <= 100, "{}", machine.last.written);
    assert_eq!(machine.wake_at, None);
}
