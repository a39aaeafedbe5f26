use crate::harness::{Mistake::*, Outcome::*, probe::*, *};
use splitbft_primitives::sha256;

/// Moves the clock on, as fast as batches can.
fn wait(executor: &mut Executor, milliseconds: u64) {
    let until = executor.stamp + milliseconds;
    while executor.stamp < until {
        executor.stamp = until.min(executor.stamp + 2000);
        executor.run(vec![]);
    }
}

#[test]
fn a_key_gets_its_first_outcome_in_any_session_of_the_same_principal() {
    let (mut executor, mut root) = Executor::with_client();
    let mut ann = executor.add(&mut root, "ann", 2, &[]);
    let once = put("a", "1").keyed("key");
    executor.expect(&mut ann, &[(once.clone().keyed("early"), Denied)]);
    executor.arrange(&mut root, &[grant("ann", Grant::Admin)]);
    let cases = [
        (once.clone(), put_done(2)),
        (once.clone(), put_done(2)),
        (once.clone().keyed("early"), Denied),
        (put("a", "2").keyed("key"), Invalid(IdempotencyKeyReused)),
        (once.clone().keyed([0; 129]), TooLarge),
        (once.clone().keyed([0; 128]), put_done(3)),
    ];
    executor.expect(&mut ann, &cases);
    executor
        .expect(&mut root, &[(once.clone().acting_as("ann"), put_done(2)), (once, put_done(4))]);
    assert_eq!(found(&executor.execute(&mut ann, &[get("a").keyed("key")])[0]).0, 4);
}

#[test]
fn a_removed_principals_name_is_not_free_while_its_outcomes_are_remembered() {
    let (mut executor, mut root) = Executor::with_client();
    let mut ann = executor.add(&mut root, "ann", 2, &[]);
    executor.expect(&mut ann, &[(put("a", "1").keyed("key"), Denied)]);
    executor.arrange(&mut root, &[Action::RemovePrincipal("ann".into()).into()]);
    let namesake = || Action::AddPrincipal("ann".into(), None).into();
    executor.expect(&mut root, &[(namesake(), Invalid(NameTaken))]);
    wait(&mut executor, 302_000);
    executor.arrange(&mut root, &[namesake()]);
}

#[test]
fn a_deferred_operation_leaves_its_key_free() {
    let (mut executor, mut root) = installed(1 << 30);
    let operations = [query(&[Step(REPLY, Zeros(MIB + 1), Zeros(0))]), put("a", "1").keyed("key")];
    assert_eq!(executor.execute(&mut root, &operations)[1], Deferred);
    assert_eq!(executor.execute(&mut root, &operations[1..]), [put_done(2)]);
}

#[test]
fn a_key_is_forgotten_after_five_minutes_and_leaves_nothing_r4() {
    let (mut executor, mut root) = Executor::with_client();
    let once = [put("a", "1").keyed("key")];
    executor.arrange(&mut root, &once);
    let remembered = encode(&(b'i', "root", "key"));
    let expiry = encode(&(b'x', 300_000u64.to_be_bytes(), "root", "key"));
    let value = encode(&(sha256(&[&encode(&once[0].action)]), put_done(2)));
    let room = (remembered.len() + value.len() + expiry.len() + 256) as u64;
    let expected = [
        Item::Put(remembered.clone(), value),
        Item::Put(expiry.clone(), vec![]),
        Item::Put(b"uroot".to_vec(), encode(&room)),
    ];
    assert!(executor.journal.windows(3).any(|items| items == expected));

    wait(&mut executor, 299_999);
    assert_eq!(executor.execute(&mut root, &once), [put_done(2)]);
    assert_eq!(executor.last().deadline, Some(1));
    wait(&mut executor, 1);
    assert_eq!(executor.journal[1..], [remembered, expiry, b"uroot".to_vec()].map(Item::Delete));
    assert_eq!(executor.last().deadline, None);
    assert_eq!(executor.execute(&mut root, &once), [put_done(3)]);
}

#[test]
fn one_principal_can_take_half_the_room_and_no_key_is_dropped_early_r4() {
    let (mut executor, mut root) = installed(1 << 30);
    let mut ann = executor.add(&mut root, "ann", 2, &[Grant::Admin]);
    let first = (put("a", "1").keyed("first"), put_done(2));
    executor.expect(&mut root, std::slice::from_ref(&first));
    for index in 0..8 {
        let large = execute(&[Step(REPLY, Zeros(4 * MIB), Zeros(0))]).keyed([index]);
        executor.arrange(&mut root, &[large]);
    }
    let next = put("a", "2").keyed("next");
    executor.expect(&mut root, &[(next.clone(), Invalid(TooManyIdempotencyKeys)), first]);
    executor.expect(&mut ann, &[(next, put_done(3))]);
}
