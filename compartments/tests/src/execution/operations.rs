use crate::harness::{Refusal::*, *};
use splitbft_kv::api as kv;

#[test]
fn operations_run_in_order_and_one_that_fails_does_not_stop_the_rest() {
    let (mut executor, mut client) = Executor::with_client();
    let missing = Action::Execute(b"missing".to_vec(), vec![]).into();
    let outcomes = executor.execute(&mut client, &[put("a", "1"), put("", ""), missing, get("a")]);
    let refused = Outcome::Refused(kv::Error::EmptyKey.encode());
    assert_eq!(outcomes[..3], [put_done(2), refused, Outcome::NoSuchApplication]);
    assert_eq!(found(&outcomes[3]), (2, Some(b"1".to_vec())));
    assert!(executor.last().changed);
    executor.execute(&mut client, &[get("a"), put("", "")]);
    assert!(!executor.last().changed);
}

#[test]
fn a_read_sees_the_last_batch_and_cannot_write_r15() {
    let (mut executor, mut client) = Executor::with_client();
    assert_eq!(executor.value(&client, "a"), (1, None));
    executor.execute(&mut client, &[put("a", "1")]);
    for write in [put("a", "2"), add("ann", None), Action::Checkpoint.into()] {
        assert_eq!(executor.query(&client, &[write]), [Outcome::Invalid(Mistake::NotReadOnly)]);
    }
    assert_eq!(executor.value(&client, "a"), (2, Some(b"1".to_vec())));
    executor.run(vec![]);
    assert_eq!(executor.journal, [clock_item(0, 0)]);
}

#[test]
fn a_replayed_read_is_answered_under_a_new_key_r13() {
    let (mut executor, client) = Executor::with_client();
    let [first, second] =
        [(); 2].map(|()| match executor.keep.ask(Input::Read(client.read(&[]))) {
            Output::Answered(answer) => answer,
            other => panic!("{other:?}"),
        });
    assert_eq!(client.reply(&first), client.reply(&second));
    assert_ne!(first.ciphertext, second.ciphertext);
}

#[test]
fn a_bad_read_is_refused_and_one_without_a_session_is_unknown_r15() {
    let (mut executor, mut client) = Executor::with_client();
    let good = client.read(&[get("a")]);
    let sized = |length: usize| {
        let read = |padding| client.read(&[Action::Query(vec![], vec![0; padding]).into()]);
        read(length - read(0).len())
    };
    let query = Operation::from(Action::Query(vec![], vec![]));
    for request in [
        vec![],
        sized(2 * MIB + 1),
        tampered(&good, |request| request.header.cluster[0] ^= 1),
        tampered(&good, |request| request.header.session_key = [0; 32]),
        tampered(&good, |request| request.ciphertext[0] ^= 1),
        tampered(&good, |request| request.ciphertext.clear()),
        client.open(),
        client.bundle(0, 0, &[get("a")]),
        client.read(&vec![query.clone(); 4097]),
    ] {
        executor.keep.refuses(Input::Read(request), BadRequest);
    }
    let missing = |count| Reply::Outcomes(1, vec![Outcome::NoSuchApplication; count], None);
    assert_eq!(executor.read(&client, sized(2 * MIB)), missing(1));
    let signed = tampered(&client.read(&vec![query; 4096]), |read| read.signature = Some([0; 64]));
    assert_eq!(executor.read(&client, signed), missing(4096));

    client.session[0] ^= 1;
    assert_eq!(executor.read(&client, client.read(&[get("a")])), Reply::Unknown);
}

#[test]
fn operations_after_a_mebibyte_of_output_are_deferred_r4() {
    use probe::*;
    let (mut executor, mut client) = installed(1 << 30);
    let reply = |length| Step(REPLY, Zeros(length), Zeros(0));
    let operations = [query(&[reply(MIB)]), query(&[reply(1), REFUSE]), put("a", "1")];
    let expected = [Outcome::Done(vec![0; MIB]), Outcome::Refused(vec![0]), Outcome::Deferred];
    assert!(executor.execute(&mut client, &operations) == expected);
    assert!(executor.query(&client, &operations) == expected);
    assert_eq!(executor.execute(&mut client, &operations[2..]), [put_done(2)]);
}

#[test]
fn operations_after_four_mebibytes_of_journal_are_deferred_in_every_bundle_r4() {
    use probe::*;
    let (mut executor, mut client) = installed(1 << 30);
    let write = |length| execute(&[Step(PUT, Zeros(0), Zeros(length))]);
    // The clock's item takes 26 bytes, and each of these 14 and its value.
    let first = client.next_bundle(&[write(2 * MIB), write(2 * MIB - 54), write(0), write(0)]);
    let executed = executor.run(vec![first, client.next_bundle(&[get("a")])]);
    let replies: Vec<_> = executed.answers.iter().map(|answer| client.reply(answer)).collect();
    let expected = [vec![done(), done(), done(), Outcome::Deferred], vec![Outcome::Deferred]];
    assert_eq!(replies, expected.map(|outcomes| Reply::Outcomes(3, outcomes, None)));
}

#[test]
fn operations_after_a_batchs_fuel_is_burnt_are_deferred_r4() {
    use probe::*;
    let (mut executor, mut client) = installed(1 << 30);
    let operations = [query(&[LOOP]), query(&[LOOP]), query(&[]), query(&[LOOP]), query(&[])];
    let runaway = Outcome::Failed(Fault::OutOfFuel);
    let expected = [runaway.clone(), runaway.clone(), done(), runaway, Outcome::Deferred];
    assert_eq!(executor.execute(&mut client, &operations), expected);
    assert_eq!(executor.query(&client, &operations), expected);
}

#[test]
fn the_stores_reads_burn_the_batchs_fuel_too_r4() {
    let (mut executor, mut client) = Executor::with_client();
    executor.execute(&mut client, &[put("a", vec![1; MIB])]);
    let compare = kv::Compare::new("a", kv::CompareResult::Equal, kv::CompareTarget::Value(vec![]));
    let txn = kv::Txn { compare: vec![compare], success: vec![], failure: vec![] };
    let outcomes = executor.query(&client, &vec![store(kv::Request::Txn(txn)); 40]);
    // Each reads a mebibyte, at 8 a byte.
    assert_eq!(outcomes.iter().position(|outcome| *outcome == Outcome::Deferred), Some(30));
}

#[test]
fn a_full_store_refuses_puts_until_keys_are_deleted_r21() {
    let mut executor = Executor::new(&Cluster::new(4).with(|roster| roster.quota = 16_000), 1);
    let mut client = executor.open(1);
    let puts: Vec<_> = (0..20).map(|index| put(&format!("{index:02}"), [1; 1000])).collect();
    let outcomes = executor.execute(&mut client, &puts);
    let stored = outcomes.iter().position(|outcome| *outcome == Outcome::OverQuota).unwrap();
    assert!(stored > 5 && outcomes[stored..].iter().all(|outcome| *outcome == Outcome::OverQuota));
    assert!(table_size(&executor.model.map, b'd') <= 16_000);
    let revision = stored as i64 + 1;
    assert_eq!(executor.value(&client, "19"), (revision, None));

    executor.arrange(&mut client, &[delete("00"), delete("01"), delete("02")]);
    // The store compacts by itself, in this batch or in its tick.
    executor.run(vec![]);
    assert_eq!(executor.execute(&mut client, &puts[19..]), [put_done(revision + 4)]);
}
