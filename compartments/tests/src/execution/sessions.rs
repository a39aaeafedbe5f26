use crate::harness::*;
use splitbft_primitives::SigningKey;

fn session_item(client: &Client, last_used: u64, floor: u64, used: &[(u64, u64)]) -> Item {
    let (id, principal) = (client.session, client.principal.public());
    let session = Session { id, principal, last_used, floor, used: used.to_vec() };
    Item::Put(client.session_entry(), encode(&session))
}

fn ran(height: u64, revision: i64) -> Option<Reply> {
    Some(Reply::Outcomes(height, vec![put_done(revision)], None))
}

#[test]
fn a_session_is_named_by_its_place_in_the_log_and_a_replay_returns_it_r12() {
    let (mut executor, _) = Executor::with_client();
    executor.plant(|_| ());
    let mut client = Client::new(&executor.cluster, 2);
    let executed = executor.run(vec![b"noise".to_vec(), client.open(), client.open()]);
    client.session = executor.session_id(1);
    let replies: Vec<_> = executed.answers.iter().map(|answer| client.reply(answer)).collect();
    assert_eq!(replies, vec![Reply::Opened(client.session); 2]);
    assert_eq!(executor.journal, [clock_item(0, 0), session_item(&client, 3, 0, &[])]);
    executor.order_in_vain(&client, &client.open(), Some(Reply::Opened(client.session)));
}

#[test]
fn an_unknown_principal_is_denied_and_a_known_one_cannot_take_anothers_session_r11() {
    let (mut executor, mut client) = Executor::with_client();
    let mut root = executor.open(2);
    client.principal = SigningKey::from_seed(&[1; 32]);
    executor.order_in_vain(&client, &client.open(), Some(Reply::Denied));
    executor.arrange(&mut root, &[add("second", Some(public_key(1)))]);
    executor.order_in_vain(&client, &client.open(), Some(Reply::Unknown));
    executor.order_in_vain(&client, &client.bundle(0, 0, &[put("a", "1")]), None);
}

#[test]
fn a_bad_open_is_skipped_r3_r11() {
    let (mut executor, _) = Executor::with_client();
    let client = Client::new(&executor.cluster, 2);
    let header = client.header(Purpose::Open { principal: client.principal.public(), seen: 0 });
    for request in [
        tampered(&client.open(), |request| request.signature = None),
        tampered(&client.open(), |request| request.header.session_key = [9; 32]),
        client.sign(RequestHeader { version: 2, ..header.clone() }, vec![]),
        client.sign(RequestHeader { cluster: [1; 32], ..header.clone() }, vec![]),
        client.sign(RequestHeader { session_key: [0; 32], ..header.clone() }, vec![]),
        client.sign(client.header(Purpose::Open { principal: [0; 32], seen: 0 }), vec![]),
    ] {
        executor.order_in_vain(&client, &request, None);
    }
    let reply = executor.order(&client, &client.sign(header, b"ignored".to_vec()));
    assert_eq!(reply, Some(Reply::Opened(executor.session_id(0))));
}

#[test]
fn a_bad_bundle_is_skipped_and_leaves_its_number_free_r11() {
    let (mut executor, client) = Executor::with_client();
    let good = client.bundle(0, 0, &[put("a", "1")]);
    let header = client.header(Purpose::Bundle { session: client.session, number: 0, floor: 0 });
    // What a faulty Execution can do: it has the request key, but not the principal's.
    let resealed = client.seal(&header, encode(&vec![put("a", "forged")]));
    for request in [
        tampered(&good, |request| request.signature = None),
        tampered(&good, |request| request.signature.as_mut().unwrap()[0] ^= 1),
        tampered(&good, |request| request.ciphertext = resealed),
        client.sign(header.clone(), vec![]),
        client.sign(header.clone(), vec![0; 40]),
        client.sign(header.clone(), client.seal(&header, vec![1, 0, 0, 0, 9])),
        client.bundle(0, 0, &vec![get("a"); 4097]),
        client.read(&[get("a")]),
    ] {
        executor.order_in_vain(&client, &request, None);
    }
    assert_eq!(executor.order(&client, &good), ran(10, 2));
}

#[test]
fn a_bundle_without_its_session_is_unknown_r12() {
    let (mut executor, mut client) = Executor::with_client();
    let mut stranger = Client::new(&executor.cluster, 2);
    stranger.session = client.session;
    client.session[0] ^= 1;
    for client in [client, stranger] {
        executor.order_in_vain(&client, &client.bundle(0, 0, &[]), Some(Reply::Unknown));
    }
}

#[test]
fn a_number_runs_once_and_only_the_same_bytes_get_its_reply_r14() {
    let (mut executor, client) = Executor::with_client();
    let bundle = client.bundle(0, 0, &[put("a", "1")]);
    let executed = executor.run(vec![bundle.clone(); 2]);
    let replies: Vec<_> =
        executed.answers.iter().map(|answer| Some(client.reply(answer))).collect();
    assert_eq!(replies, [ran(2, 2), ran(2, 2)]);
    executor.order_in_vain(&client, &bundle, ran(2, 2));
    executor.order_in_vain(&client, &client.bundle(0, 0, &[put("a", "2")]), Some(Reply::Unknown));
    assert_eq!(executor.value(&client, "a"), (2, Some(b"1".to_vec())));
}

#[test]
fn the_floor_drops_replies_and_closes_the_numbers_below_it_r14() {
    let (mut executor, client) = Executor::with_client();
    for number in [2, 0, 5] {
        executor.order(&client, &client.bundle(number, 0, &[]));
    }
    let raising = client.bundle(4, 3, &[]);
    let reply = client.whole_reply(&executor.run(vec![raising.clone()]).answers[0]);
    let cached = (request_digest(&raising), encode(&reply));
    let expected = [
        clock_item(0, 0),
        Item::Delete(reply_entry(0)),
        Item::Delete(reply_entry(1)),
        Item::Put(b"n".to_vec(), encode(&4u64)),
        Item::Put(reply_entry(3), encode(&cached)),
        session_item(&client, 5, 3, &[(5, 2), (4, 3)]),
        Item::Put(b"l".to_vec(), encode(&(4u64, vec![executor.model.checkpoint().ledger.1]))),
    ];
    assert_eq!(executor.journal, expected);

    // A late bundle, with the floor of its time, runs but does not lower the session's.
    assert_eq!(executor.order(&client, &client.bundle(3, 0, &[put("a", "1")])), ran(6, 2));
    for number in 0..3 {
        executor.order_in_vain(&client, &client.bundle(number, 0, &[]), Some(Reply::Unknown));
    }
}

#[test]
fn a_number_must_be_within_sixteen_of_its_floor_r4_r14() {
    let (mut executor, client) = Executor::with_client();
    for (number, floor) in [(16, 0), (1, 2), (0, u64::MAX), (u64::MAX, 0)] {
        executor.order_in_vain(&client, &client.bundle(number, floor, &[]), None);
    }
    assert_eq!(executor.order(&client, &client.bundle(15, 0, &[put("a", "1")])), ran(6, 2));
    let last = client.bundle(u64::MAX, u64::MAX, &[put("a", "1")]);
    assert_eq!(executor.order(&client, &last), ran(7, 3));
    executor.order_in_vain(&client, &last, ran(7, 3));
}

#[test]
fn an_evicted_sessions_bundle_never_runs_again_r12_r14() {
    let (mut executor, client) = Executor::with_client();
    let bundle = client.bundle(0, 0, &[put("a", "1")]);
    assert_eq!(executor.order(&client, &bundle), ran(2, 2));
    let filler = |index: u16| encode(&(b's', [0u8; 30], index.to_be_bytes()));
    let idle = Session { id: [0; 16], principal: [0; 32], last_used: 3, floor: 0, used: vec![] };
    executor.plant(|map| map.extend((0..4094).map(|index| (filler(index), encode(&idle)))));

    let fitting = executor.open(2);
    assert_eq!(executor.journal, [clock_item(0, 0), session_item(&fitting, 4, 0, &[])]);
    let evicting = executor.open(3);
    let expected = [
        Item::Delete(reply_entry(0)),
        Item::Delete(client.session_entry()),
        session_item(&evicting, 5, 0, &[]),
    ];
    assert_eq!(executor.journal[1..], expected);
    executor.order_in_vain(&client, &bundle, Some(Reply::Unknown));

    // A host replays the Open, and then the bundle.
    let reopened = executor.open(1);
    assert_eq!(executor.journal[1], Item::Delete(filler(0)));
    executor.order_in_vain(&client, &bundle, Some(Reply::Unknown));
    assert_eq!(executor.value(&reopened, "a"), (2, Some(b"1".to_vec())));
}

#[test]
fn replayed_opens_evict_each_other_and_not_the_live_sessions_r12() {
    let (mut executor, client) = Executor::with_client();
    let filler = |index: u16| encode(&(b's', [0u8; 30], index.to_be_bytes()));
    let live = Session { id: [0; 16], principal: [0; 32], last_used: 1, floor: 0, used: vec![] };
    executor.plant(|map| map.extend((0..4094).map(|index| (filler(index), encode(&live)))));
    let dead: Vec<_> = (2..6).map(|mark| Client::new(&executor.cluster, mark)).collect();
    executor.run(dead.iter().map(|dead| dead.open_dated(0)).collect());
    let evicted = executor.journal.iter().filter(|item| matches!(item, Item::Delete(_)));
    let expected = dead[..3].iter().map(|dead| Item::Delete(dead.session_entry()));
    assert_eq!(evicted.cloned().collect::<Vec<_>>(), expected.collect::<Vec<_>>());
    assert_eq!(executor.order(&client, &client.bundle(0, 0, &[put("a", "1")])), ran(4, 2));
}

#[test]
fn a_bundle_whose_reply_was_evicted_is_unknown_and_never_runs_again_r14() {
    let (mut executor, client) = Executor::with_client();
    let bundles = [0, 1, 2].map(|number| client.bundle(number, 0, &[put("a", "1")]));
    assert_eq!(executor.order(&client, &bundles[0]), ran(2, 2));
    executor.plant(|map| {
        let room_for_one_more = 64 * MIB - 2 * table_size(map, b'r');
        map.insert(reply_entry(1), encode(&([0u8; 32], vec![0u8; room_for_one_more - 173])));
        map.insert(b"n".to_vec(), encode(&2u64));
    });
    assert_eq!(executor.order(&client, &bundles[1]), ran(4, 3));
    assert_eq!(table_size(&executor.model.map, b'r'), 64 * MIB);
    executor.order_in_vain(&client, &bundles[0], ran(2, 2));

    assert_eq!(executor.order(&client, &bundles[2]), ran(6, 4));
    executor.order_in_vain(&client, &bundles[0], Some(Reply::Unknown));
    executor.order_in_vain(&client, &bundles[1], ran(4, 3));
    // Raising the floor over the lost reply deletes only the two that remain.
    executor.order(&client, &client.bundle(3, 3, &[]));
    assert_eq!(executor.journal[1..3], [2, 3].map(|sequence| Item::Delete(reply_entry(sequence))));
}

#[test]
fn replays_of_a_large_reply_cannot_swell_a_batchs_answers_r4() {
    let (mut executor, mut client) = Executor::with_client();
    executor.execute(&mut client, &[put("a", vec![1; MIB])]);
    let bundle = client.next_bundle(&[get("a")]);
    assert_eq!(executor.run(vec![bundle; 256]).answers.len(), 4);
}

#[test]
fn one_executions_answer_key_opens_no_others_answer_r13() {
    let cluster = Cluster::new(4);
    let client = Client::new(&cluster, 1);
    let answer = Executor::new(&cluster, 0).run(vec![client.open()]).answers.remove(0);
    let opens = |key: Digest| unseal(&key, &answer.header, &answer.ciphertext).is_some();
    let key_of = |seat| derive(&exchange_key(seat).agree(&client.key.public()).unwrap(), "answer");
    assert_eq!([0, 1, 2, 3].map(|seat| opens(key_of(seat))), [true, false, false, false]);
    let shared = client.key.agree(&cluster.roster.secret_commitment).unwrap();
    assert!(!opens(derive(&shared, "answer")) && !opens(derive(&shared, "request")));
}
