use crate::harness::{Refusal::*, *};
use splitbft_kv::api as kv;

#[test]
fn runs_only_the_next_slot_with_the_committed_batch_r7() {
    let (mut executor, _) = Executor::with_client();
    let cluster = executor.cluster.clone();
    let batch = Batch { stamp: 5, requests: vec![vec![1], vec![2]] };
    for slot in [0, 1, 3] {
        executor.keep.refuses(cluster.commit(slot, batch.clone()), WrongSlot);
    }
    let claim = Claim { view: 0, slot: 2, digest: batch.digest() };
    let commits = cluster.certificate(Kind::Commit, claim);
    for other in [
        Batch { stamp: 6, ..batch.clone() },
        Batch { stamp: 5, requests: vec![vec![2], vec![1]] },
        Batch { stamp: 5, requests: vec![vec![1, 2]] },
    ] {
        executor.keep.refuses(Input::Execute(forged(commits.clone()), other.clone()), BadSigner(2));
        executor.keep.refuses(Input::Execute(commits.clone(), other), WrongDigest);
    }
    assert_eq!(executor.run(batch.requests).height, 2);
}

#[test]
fn the_clock_gains_at_most_two_seconds_a_batch_and_never_catches_up_r22() {
    let (mut executor, _) = Executor::with_client();
    for (stamp, now, highest) in [
        (1_000_000, 2000, 1_000_000),
        (1_000_000, 2000, 1_000_000),
        (1_000_300, 2300, 1_000_300),
        (940_300, 2300, 1_000_300),
        (1_000_301, 2301, 1_000_301),
        (1_002_302, 4301, 1_002_302),
    ] {
        executor.stamp = stamp;
        executor.run(vec![]);
        assert_eq!(executor.journal, [clock_item(now, highest)]);
    }
}

#[test]
fn a_stamp_from_the_far_future_does_not_stop_the_clock_r22() {
    let (mut executor, _) = Executor::with_client();
    for (stamp, now) in [(u64::MAX, 2000), (1_000_000, 2000), (1_000_100, 2100), (940_099, 2100)] {
        executor.stamp = stamp;
        executor.run(vec![]);
        assert_eq!(executor.journal, [clock_item(now, stamp)]);
    }
}

#[test]
fn a_lease_expires_by_a_tick_and_one_stamp_cannot_expire_it_r22() {
    let (mut executor, mut client) = Executor::with_client();
    let grant = store(kv::Request::LeaseGrant { id: 7, ttl: 5 });
    let attach = store(kv::Request::Put(kv::Put { lease: 7, ..kv::Put::new("a", "1") }));
    executor.execute(&mut client, &[grant, attach]);
    assert_eq!(executor.last().deadline, Some(5000));
    for (gain, deadline) in [(1 << 40, 3000), (2000, 1000), (999, 1)] {
        executor.stamp += gain;
        let executed = executor.run(vec![]);
        assert_eq!((executed.deadline, executed.changed), (Some(deadline), false));
        assert_eq!(executor.value(&client, "a"), (2, Some(b"1".to_vec())));
    }
    executor.stamp += 1;
    assert_eq!(found(&executor.execute(&mut client, &[get("a")])[0]), (3, None));
    assert_eq!((executor.last().deadline, executor.last().changed), (None, true));
}

#[test]
fn an_oversized_batch_is_malformed_r4() {
    let (mut executor, mut client) = Executor::with_client();
    let room = 2 * MIB - client.bundle(0, 0, &[put("a", "1")]).len();
    let paddings = [
        (vec![0; 256], vec![0; 255]),
        (vec![2 * MIB + 1], vec![2 * MIB]),
        (vec![2 * MIB, room + 1], vec![2 * MIB, room]),
    ];
    for (too_much, most) in paddings {
        let bundle = client.next_bundle(&[put("a", "1")]);
        let padded = |lengths: Vec<usize>| {
            [bundle.clone()].into_iter().chain(lengths.into_iter().map(|n| vec![0; n])).collect()
        };
        let batch = Batch { stamp: 0, requests: padded(too_much) };
        executor.keep.refuses(executor.cluster.commit(executor.slot + 1, batch), Malformed);
        assert_eq!(executor.run(padded(most)).answers.len(), 1);
    }
}

#[test]
fn a_batch_of_millions_of_requests_halts_nothing_r4() {
    let (mut executor, _) = Executor::with_client();
    let mut body = encode(&executor.cluster.commit(2, Batch { stamp: 0, requests: vec![] }));
    let (count_at, count) = (body.len() - 4, (96 * MIB - body.len()) / 4);
    body[count_at..].copy_from_slice(&(count as u32).to_le_bytes());
    body.resize(body.len() + 4 * count, 0);
    assert!(matches!(executor.keep.ask_bytes(&body), Output::Refused(_)));
    assert_eq!(executor.run(vec![]).height, 2);
}
