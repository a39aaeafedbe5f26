use crate::harness::{Outcome::*, probe::*, *};
use splitbft_kv::api as kv;
use splitbft_primitives::hmac;

const MISUSE: Outcome = Failed(Fault::Misuse);

fn wrote(key: &[u8], value: &[u8]) -> Item {
    Item::Put(data_key(key), value.to_vec())
}

fn woken(wake_at: Option<u64>) -> Item {
    Item::Put(b"aprobe".to_vec(), entry(wake_at))
}

#[test]
fn every_write_is_journaled_except_deleting_nothing() {
    let (mut executor, mut client) = installed(1 << 30);
    let operations = [
        execute(&[set(b"a", b"1"), set(b"a", b"1"), call(GET, b"a"), ECHO]),
        execute(&[call(DELETE, b"a"), call(DELETE, b"a"), call(GET, b"a"), ECHO]),
    ];
    assert_eq!(executor.execute(&mut client, &operations), [echoed(Some(b"1")), echoed(None)]);
    let expected = [wrote(b"a", b"1"), wrote(b"a", b"1"), Item::Delete(data_key(b"a"))];
    assert_eq!(writes(&executor), expected);
    executor.execute(&mut client, &operations[1..]);
    assert!(!executor.last().changed);
}

#[test]
fn a_call_that_is_not_done_leaves_nothing() {
    let (mut executor, mut client) = installed(1 << 30);
    executor.execute(&mut client, &[execute(&[set(b"a", b"1")])]);
    let steps = [set(b"a", b"2"), call(DELETE, b"a"), set(b"b", b"3"), call(WAKE_AT, &[1; 8])];
    for (ending, outcome) in [
        (REFUSE, Refused(vec![])),
        (NO_SERVICE, MISUSE),
        (call(SCAN, b"?"), MISUSE),
        (call(WAKE_AT, &[0; 9]), MISUSE),
        (call(COVERS, &[2, 0, 0, 0, 0, 0]), MISUSE),
        (call(COVERS, &[0, 0, 0, 0, 0, 0, 0]), MISUSE),
        (call(COVERS, &[0, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0]), MISUSE),
        (LOOP, Failed(Fault::OutOfFuel)),
        (TRAP, Failed(Fault::Trap)),
        (RECURSE, Failed(Fault::StackOverflow)),
        (GROW, Failed(Fault::OutOfMemory)),
        (STRAY, Failed(Fault::BadPointer)),
        (Step(TIME, Zeros(4 * MIB), Zeros(16 * KIB + 1)), TooLarge),
    ] {
        let operations = [
            execute(&[&steps[..], &[ending]].concat()),
            query(&[call(GET, b"a"), ECHO]),
            query(&[call(GET, b"b"), ECHO]),
        ];
        let outcomes = executor.execute(&mut client, &operations);
        assert_eq!(outcomes, [outcome, echoed(Some(b"1")), echoed(None)]);
        assert_eq!((writes(&executor), executor.last().changed), (vec![], false));
    }
}

#[test]
fn a_query_cannot_write_r15() {
    let (mut executor, mut client) = installed(1 << 30);
    let steps = [
        Step(PUT, Zeros(MIB), Zeros(0)),
        call(DELETE, b"a"),
        call(WAKE_AT, &[0; 8]),
        call(PUBLISH, b"a"),
        call(CALL, b"kv"),
        bare(RANDOM),
    ];
    let operations = steps.map(|step| query(&[step]));
    assert_eq!(executor.execute(&mut client, &operations), [MISUSE; 6]);
    assert_eq!(executor.query(&client, &operations), [MISUSE; 6]);
}

#[test]
fn each_service_takes_its_limit_and_not_a_byte_more_r4() {
    let (mut executor, mut client) = installed(1 << 30);
    let step = |service, a, b| Step(service, Zeros(a), Zeros(b));
    for (excess, outcome) in [(0, Refused(vec![])), (1, TooLarge)] {
        let large = step(PUT, 0, 2 * MIB);
        let scripts = [
            vec![step(REPLY, 4 * MIB + excess, 0), bare(REPLY)],
            vec![step(GET, 16 * KIB + excess, 0)],
            vec![step(PUT, 16 * KIB + excess, 0)],
            vec![step(DELETE, 16 * KIB + excess, 0)],
            vec![step(PUT, 0, 2 * MIB + excess)],
            vec![step(PUBLISH, 256 * KIB - 256 + excess, 0), bare(PUBLISH)],
            vec![step(TIME, 4 * MIB, 16 * KIB + excess)],
            vec![large, large, large, step(PUT, 0, 2 * MIB - 46 + excess), step(DELETE, 1, 5)],
        ];
        let operations = scripts.map(|steps| execute(&[&steps[..], &[REFUSE]].concat()));
        assert_eq!(executor.execute(&mut client, &operations), vec![outcome; 8]);
    }
}

#[test]
fn a_scan_walks_its_own_applications_keys_as_unsigned_bytes_r21() {
    let (mut executor, mut client) = installed(1 << 30);
    let keys: [&[u8]; 4] = [b"", b"a", b"\x80", b"\xff\xff"];
    executor.execute(&mut client, &[put("a", "1"), execute(&keys.map(|key| set(key, b"value")))]);
    let mut check = |scan: (&[u8], Option<&[u8]>, bool, u32, u32), indices: &[usize]| {
        let value = &b"value"[..scan.4.min(5) as usize];
        let entries: Vec<_> = indices.iter().map(|&index| (keys[index], value)).collect();
        let outcomes = executor.query(&client, &[query(&[call(SCAN, &encode(&scan)), ECHO])]);
        assert_eq!(outcomes, [echoed(Some(&encode(&entries)))]);
    };
    check((b"", None, false, 9, 9), &[0, 1, 2, 3]);
    check((b"", None, true, 9, 2), &[3, 2, 1, 0]);
    check((b"a", Some(b"\xff\xff"), false, 9, 0), &[1, 2]);
    check((b"a", Some(b"\xff\xff"), true, 1, 9), &[2]);
    check((b"", None, false, 0, 9), &[]);
    check((b"a", Some(b"a"), false, 9, 9), &[]);
    check((b"b", Some(b"a"), true, 9, 9), &[]);
}

#[test]
fn a_scan_ends_with_the_entry_that_takes_it_past_its_size_r4() {
    let (mut executor, mut client) = installed(1 << 30);
    let scan = encode(&(Bytes::new(), None::<Bytes>, false, 9u32, u32::MAX));
    for (length, count) in [(256 * KIB - 13, 2), (256 * KIB - 12, 1)] {
        let large = Step(PUT, Text(b"a"), Zeros(length));
        let steps = [large, set(b"b", b""), set(b"c", b""), call(SCAN, &scan), ECHO];
        let entries = [(b"a".to_vec(), vec![0u8; length]), (b"b".to_vec(), vec![])];
        let outcomes = executor.execute(&mut client, &[execute(&steps)]);
        assert!(outcomes == [echoed(Some(&encode(&entries[..count])))]);
    }
}

#[test]
fn services_burn_fuel_by_the_byte_r4() {
    let (mut executor, mut client) = installed(1 << 30);
    executor.execute(&mut client, &[execute(&[Step(PUT, Zeros(0), Zeros(MIB))])]);
    let scan = encode(&(Bytes::new(), None::<Bytes>, false, 1u32, u32::MAX));
    for step in [call(GET, b""), call(SCAN, &scan), Step(TIME, Zeros(0), Zeros(MIB))] {
        let cases = [(query(&[step; 11]), done()), (query(&[step; 12]), Failed(Fault::OutOfFuel))];
        executor.expect(&mut client, &cases);
    }
}

#[test]
fn the_quota_counts_code_and_data_and_only_reclaim_opens_the_reserve_r21() {
    let (mut executor, mut client) = installed(16_000);
    let fill = |size: usize| Step(PUT, Text(b"a"), Zeros(size - 128 - 6 - code_size()));
    let cases = [
        (execute(&[fill(16_001)]), OverQuota),
        (execute(&[fill(16_000)]), done()),
        (execute(&[bare(RECLAIM), fill(17_001)]), OverQuota),
        (execute(&[bare(RECLAIM), fill(16_500)]), done()),
        (execute(&[fill(16_501)]), OverQuota),
        (execute(&[fill(16_500)]), done()),
        (execute(&[fill(19_999), fill(16_499)]), done()),
        (execute(&[bare(RECLAIM), fill(17_000)]), done()),
        (query(&[bare(USAGE), ECHO]), echoed(Some(&encode(&(17_000u64, 16_000u64))))),
    ];
    executor.expect(&mut client, &cases);
    assert_eq!(table_size(&executor.model.map, b'd') + code_size(), 17_000);
}

#[test]
fn an_application_that_takes_all_it_can_leaves_room_for_the_stores_deletes_r21() {
    let (mut executor, mut client) = installed(16_000);
    executor.arrange(&mut client, &[put("a", "1")]);
    let room = 17_000 - table_size(&executor.model.map, b'd') - code_size() - 133;
    executor.arrange(&mut client, &[execute(&[bare(RECLAIM), Step(PUT, Zeros(0), Zeros(room))])]);
    executor.arrange(&mut client, &[delete("a"), add("ann", None), grant("ann", Grant::Admin)]);
    executor.expect(&mut client, &[(put("b", "1"), OverQuota), (deploy("other", &[]), OverQuota)]);
    executor.arrange(&mut client, &[Action::Remove("probe".into()).into()]);
    executor.arrange(&mut client, &[put("b", "1")]);
}

#[test]
fn randomness_is_keyed_by_the_secret_and_never_repeats() {
    let (mut executor, mut client) = installed(1 << 30);
    let (key, roster) = (derive(&SECRET, "random"), executor.cluster.hash());
    let draw = execute(&[bare(RANDOM), ECHO]);
    for height in [3u64, 4] {
        let drawn = |count: u64| echoed(Some(&hmac(&key, &[&encode(&(roster, height, count))])));
        let undone = (execute(&[bare(RANDOM), REFUSE]), Refused(vec![]));
        executor.expect(&mut client, &[(draw.clone(), drawn(1)), undone, (draw.clone(), drawn(3))]);
    }
}

#[test]
fn a_tick_runs_once_at_the_earliest_time_asked_and_may_use_the_reserve_r21_r22() {
    let (mut executor, mut client) = installed(16_000);
    let times = [900u64, 500, 700].map(u64::to_le_bytes);
    let wakes = times.each_ref().map(|time| call(WAKE_AT, time));
    let length = 16_000 - code_size();
    let tick = script(&[Step(PUT, Text(b"a"), Zeros(length))]);
    let operations = [execute(&[set(b"", &tick)]), execute(&wakes), execute(&wakes[1..])];
    executor.execute(&mut client, &operations);
    assert_eq!(writes(&executor), [wrote(b"", &tick), woken(Some(900)), woken(Some(500))]);
    executor.stamp = 499;
    assert_eq!(executor.run(vec![]).deadline, Some(1));
    executor.stamp = 500;
    assert_eq!(executor.run(vec![]).deadline, None);
    assert_eq!(writes(&executor), [woken(None), wrote(b"a", &vec![0; length])]);

    let outcomes =
        executor.execute(&mut client, &[execute(&[call(WAKE_AT, &[0; 8]), bare(TIME), ECHO])]);
    assert_eq!(outcomes, [echoed(Some(&encode(&500u64)))]);
    assert_eq!((executor.last().deadline, executor.last().changed), (Some(0), true));
    assert_eq!(writes(&executor), [woken(Some(500))]);
}

#[test]
fn a_failed_tick_is_tried_again_a_second_later_r22() {
    let (mut executor, mut client) = installed(8000);
    let tick = script(&[Step(PUT, Text(b"a"), Zeros(9000))]);
    executor.execute(&mut client, &[execute(&[set(b"", &tick), call(WAKE_AT, &[0; 8])])]);
    executor.stamp = 500;
    assert_eq!(executor.run(vec![]).deadline, Some(1000));
    assert_eq!(writes(&executor), [woken(None), woken(Some(1500))]);
}

#[test]
fn ticks_take_turns_and_starve_neither_the_store_nor_the_requests_r22() {
    let (mut executor, mut client) = Executor::with_client();
    let again = call(WAKE_AT, &[0; 8]);
    let busy = script(&[again, bare(PUBLISH), Step(PUT, Text(b"a"), Zeros(800 * KIB))]);
    let greedy = script(&[again, bare(PUBLISH), Step(PUT, Text(b"a"), Zeros(2 * MIB))]);
    for (name, tick) in [("a", &busy), ("b", &busy), ("c", &greedy)] {
        executor.arrange(&mut client, &[deploy(name, &[set(b"", tick)])]);
    }
    let lease = store(kv::Request::LeaseGrant { id: 7, ttl: 2 });
    let attach = store(kv::Request::Put(kv::Put { lease: 7, ..kv::Put::new("a", "1") }));
    let [a, b, c] = ["a", "b", "c"].map(|name| execute_on(name, &[again]));
    executor.arrange(&mut client, &[lease, attach, a, b, c]);
    let mut published = Vec::new();
    for _ in 0..5 {
        executor.stamp += 2000;
        assert_eq!(found(&executor.execute(&mut client, &[get("a")])[0]), (3, None));
        let leaf: Leaf = borsh::from_slice(&executor.last().leaves[0]).unwrap();
        published.push(leaf.published.into_iter().flat_map(|(name, _)| name).collect::<Bytes>());
    }
    // The third runs out of a tick's fuel.
    assert_eq!(published, ["a", "b", "", "a", "b"].map(Bytes::from));
}

#[test]
fn an_applications_memory_is_reset_for_each_batch_read_and_fault_r21() {
    let (mut executor, mut client) = installed(1 << 30);
    let (count, runs) = (query(&[COUNT_RUNS]), |runs: u32| Done(encode(&runs)));
    let operations = [count.clone(), count.clone(), query(&[NO_SERVICE]), count];
    for _ in 0..2 {
        assert_eq!(executor.execute(&mut client, &operations), [runs(1), runs(2), MISUSE, runs(1)]);
        assert_eq!(executor.query(&client, &operations), [runs(1), runs(2), MISUSE, runs(1)]);
    }
}
