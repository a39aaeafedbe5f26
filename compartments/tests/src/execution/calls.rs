use crate::harness::{Fault::*, Outcome::*, probe::*, *};
use splitbft_kv::api as kv;

/// The probe, and others with its code. Each may call every application.
fn with_others(names: &[&str]) -> (Executor, Client) {
    let (mut executor, mut root) = installed(1 << 30);
    executor.arrange(&mut root, &[grant("app/probe", Grant::Call(None))]);
    for name in names {
        let operations = [deploy(name, &[]), grant(&format!("app/{name}"), Grant::Call(None))];
        executor.arrange(&mut root, &operations);
    }
    (executor, root)
}

fn calling<'a>(service: u32, name: &'a str, input: &'a [u8]) -> Step<'a> {
    Step(service, Text(name.as_bytes()), Text(input))
}

#[test]
fn a_callee_sees_its_callers_own_principal_and_not_the_users_rights_r11() {
    let (mut executor, mut root) = with_others(&["callee"]);
    let who = script(&[bare(CALLER), ECHO]);
    let names = encode(&(0u8, encode(&("app/probe", "root"))));
    let put = kv::Request::Put(kv::Put::new("a", "1")).encode();
    let put = execute(&[calling(CALL, "kv", &put), ECHO]);
    let denied = kv::Error::WriteDenied { keys: kv::KeyRange::key("a") }.encode();
    let cases = [
        (execute(&[calling(CALL, "callee", &who), ECHO]), echoed(Some(&names))),
        (put.clone(), echoed(Some(&[&[1], &denied[..]].concat()))),
        (execute(&[call(CALL, b"missing")]), Failed(CallDenied)),
        (revoke("app/probe", Grant::Call(None)), done()),
        (execute(&[calling(CALL, "callee", &who)]), Failed(CallDenied)),
        (put.clone(), Failed(CallDenied)),
    ];
    executor.expect(&mut root, &cases);
    executor.arrange(&mut root, &[grant("app/probe", Grant::Write("kv".into(), "a".into())), put]);
    assert_eq!(executor.value(&root, "a"), (2, Some(b"1".to_vec())));
}

#[test]
fn a_callees_refusal_undoes_only_its_own_writes_and_publications() {
    let (mut executor, mut root) = with_others(&["callee", "inner"]);
    let inner = script(&[set(b"c", b"3"), call(PUBLISH, b"inner")]);
    let steps = [set(b"b", b"2"), call(WAKE_AT, &[1; 8]), calling(CALL, "inner", &inner)];
    let refusing = script(&[&steps[..], &[call(REPLY, b"no"), REFUSE]].concat());
    let steps =
        [set(b"a", b"1"), call(PUBLISH, b"outer"), calling(CALL, "callee", &refusing), ECHO];
    executor.expect(&mut root, &[(execute(&steps), echoed(Some(b"\x01no")))]);
    assert_eq!(writes(&executor), [Item::Put(data_key(b"a"), b"1".to_vec())]);
    let leaf: Leaf = borsh::from_slice(&executor.last().leaves[0]).unwrap();
    assert_eq!(leaf.published, [("probe".into(), "outer".into())]);
}

#[test]
fn a_callees_fault_or_a_cycle_fails_the_whole_operation() {
    let (mut executor, mut root) = with_others(&["callee"]);
    let large = Step(PUT, Zeros(0), Zeros(2 * MIB));
    for (ending, outcome) in [
        (&[TRAP][..], Failed(Trap)),
        (&[LOOP], Failed(OutOfFuel)),
        (&[call(CALL, b"probe")], Failed(CallCycle)),
        (&[call(QUERY, b"callee")], Failed(CallCycle)),
        // The limit on writes is the operation's.
        (&[large; 3], TooLarge),
    ] {
        let callee = script(&[&[set(b"b", b"2")], ending].concat());
        executor
            .expect(&mut root, &[(execute(&[large, calling(CALL, "callee", &callee)]), outcome)]);
        assert_eq!(writes(&executor), []);
    }
    let callee = script(&[set(b"b", b"2")]);
    executor.expect(
        &mut root,
        &[(execute(&[calling(CALL, "callee", &callee), REFUSE]), Refused(vec![]))],
    );
    assert_eq!(writes(&executor), []);
}

#[test]
fn calls_go_eight_deep_r4() {
    let names = ["2", "3", "4", "5", "6", "7", "8", "9"];
    let (mut executor, mut root) = with_others(&names);
    let nested = |names: &[&str]| {
        let wrap =
            |inner: Bytes, name: &&str| script(&[calling(CALL, name, &inner), set(b"", b"")]);
        Operation::from(Action::Execute("probe".into(), names.iter().fold(script(&[]), wrap)))
    };
    executor.expect(
        &mut root,
        &[(nested(&names), Failed(CallsTooDeep)), (nested(&names[1..]), done())],
    );
    assert_eq!(writes(&executor).len(), 7);
}

#[test]
fn a_callee_that_is_queried_cannot_write_r15() {
    let (mut executor, mut root) = with_others(&["callee"]);
    let [replying, writing] = [call(REPLY, b"yes"), set(b"a", b"1")].map(|step| script(&[step]));
    let asking = query(&[calling(QUERY, "callee", &replying), ECHO]);
    assert_eq!(executor.query(&root, &[asking]), [echoed(Some(b"\0yes"))]);
    executor.expect(&mut root, &[(execute(&[calling(QUERY, "callee", &writing)]), Failed(Misuse))]);
}

#[test]
fn the_unmetered_store_burns_its_callers_fuel_r4() {
    let (mut executor, mut root) = with_others(&[]);
    let reading = grant("app/probe", Grant::Read("kv".into(), vec![]));
    executor.arrange(&mut root, &[put("a", vec![1; MIB]), reading]);
    let get = kv::Request::Range(kv::Range::new(kv::KeyRange::key("a"))).encode();
    // The value passes through three services: the store's read and reply, and the call.
    let gets = |count| query(&vec![calling(QUERY, "kv", &get); count]);
    assert_eq!(executor.query(&root, &[gets(3), gets(4)]), [done(), Failed(OutOfFuel)]);
}
