use crate::harness::{Outcome::*, probe::*, *};
use splitbft_kv::api as kv;

fn is_refused_by_the_store(outcome: &Outcome) -> bool {
    use kv::Error::{ReadDenied, WriteDenied};
    let Refused(error) = outcome else { return false };
    matches!(kv::Error::decode(error), ReadDenied { .. } | WriteDenied { .. })
}

#[test]
fn without_a_grant_all_is_denied_whether_or_not_the_application_exists_r11() {
    let (mut executor, mut root) = installed(1 << 30);
    let mut ann = executor.add(&mut root, "ann", 2, &[Grant::Write("probe".into(), vec![])]);
    for name in ["probe", "missing", "kv"] {
        let operations = [
            execute_on(name, &[]),
            Action::Query(name.into(), vec![]).into(),
            deploy(name, &[]),
            Action::Remove(name.into()).into(),
        ];
        assert_eq!(executor.execute(&mut ann, &operations), vec![Denied; 4]);
        assert_eq!(executor.query(&ann, &operations[1..2]), [Denied]);
    }
    assert_eq!(executor.query(&ann, &[Action::Applications.into()]), [Done(vec![0; 4])]);
}

#[test]
fn the_store_holds_a_caller_to_its_prefixes_and_a_bare_call_covers_none_r11() {
    let (mut executor, mut root) = Executor::with_client();
    let grants = [Grant::Write("kv".into(), "w/".into()), Grant::Read("kv".into(), "r/".into())];
    let mut ann = executor.add(&mut root, "ann", 2, &grants);
    let mut bob = executor.add(&mut root, "bob", 3, &[Grant::Call(None)]);
    let operations = [put("w/a", "1"), get("r/a"), get("w/a"), put("r/a", "1"), put("w", "1")];
    let mut refusals = |client| -> Vec<_> {
        executor.execute(client, &operations).iter().map(is_refused_by_the_store).collect()
    };
    assert_eq!(refusals(&mut ann), [false, false, true, true, true]);
    assert_eq!(refusals(&mut bob), [true; 5]);
    assert_eq!(executor.value(&root, "w/a"), (2, Some(b"1".to_vec())));
}

#[test]
fn a_range_is_covered_only_if_one_prefix_holds_all_of_it_r11() {
    let (mut executor, mut root) = installed(1 << 30);
    let prefixes: [&[u8]; _] = [b"ab", b"ac", b"m\xff", b"\xff\xff"];
    let mut grants = prefixes.map(|prefix| Grant::Read("probe".into(), prefix.into())).to_vec();
    grants.extend([Grant::Call(None), Grant::Read("kv".into(), vec![])]);
    let ann = executor.add(&mut root, "ann", 2, &grants);
    let mut check = |range: (u8, &[u8], Option<&[u8]>), covered: bool| {
        let asking = [query(&[call(COVERS, &encode(&range)), ECHO])];
        assert_eq!(executor.query(&ann, &asking), [echoed(covered.then_some(b""))], "{range:?}");
        assert_eq!(executor.query(&root, &asking), [echoed(Some(b""))]);
    };
    check((0, b"ab", Some(b"ac")), true);
    check((1, b"ab", Some(b"ac")), false);
    check((0, b"abz", Some(b"abz\0")), true);
    check((0, b"ab", Some(b"ac\0")), false);
    check((0, b"a", Some(b"ab\0")), false);
    check((0, b"ab", None), false);
    check((0, b"m\xff", Some(b"n")), true);
    check((0, b"m\xff", Some(b"n\0")), false);
    check((0, b"\xff\xff", None), true);
    check((0, b"\xff", None), false);
}

#[test]
fn a_bundle_that_was_denied_does_not_run_when_replayed_after_a_grant_r11() {
    let (mut executor, mut root) = Executor::with_client();
    let ann = executor.add(&mut root, "ann", 2, &[]);
    let bundle = ann.bundle(0, 0, &[put("a", "1")]);
    let denied = Some(Reply::Outcomes(4, vec![Denied], None));
    assert_eq!(executor.order(&ann, &bundle), denied);
    executor.arrange(&mut root, &[grant("ann", Grant::Admin)]);
    executor.order_in_vain(&ann, &bundle, denied);
}

#[test]
fn a_revoked_key_gets_nothing_and_what_it_was_denied_never_runs_r11() {
    let (mut executor, mut root) = Executor::with_client();
    let ann = executor.add(&mut root, "ann", 2, &[Grant::Admin]);
    let [before, during, after] = [0, 1, 2].map(|number| ann.bundle(number, 0, &[put("a", "1")]));
    let ran = executor.order(&ann, &before);

    executor.arrange(&mut root, &[set_key("ann", None)]);
    executor.order_in_vain(&ann, &before, Some(Reply::Unknown));
    executor.order_in_vain(&ann, &ann.open(), Some(Reply::Denied));
    assert_eq!(executor.read(&ann, ann.read(&[get("a")])), Reply::Denied);
    assert_eq!(executor.order(&ann, &during), Some(Reply::Denied));
    assert!(executor.last().leaves.is_empty());
    executor.order_in_vain(&ann, &during, Some(Reply::Denied));

    executor.arrange(&mut root, &[set_key("ann", Some(public_key(2)))]);
    executor.order_in_vain(&ann, &during, Some(Reply::Denied));
    executor.order_in_vain(&ann, &before, ran);
    assert_eq!(executor.order(&ann, &after), Some(Reply::Outcomes(13, vec![put_done(3)], None)));
}

#[test]
fn a_revocation_binds_the_next_operation_of_its_own_bundle_and_batch_r11() {
    let (mut executor, mut root) = Executor::with_client();
    let mut ann = executor.add(&mut root, "ann", 2, &[Grant::Admin]);
    for revocation in [revoke("ann", Grant::Admin), set_key("ann", None)] {
        executor.expect(&mut ann, &[(revocation, done()), (put("a", "1"), Denied)]);
        executor
            .arrange(&mut root, &[grant("ann", Grant::Admin), set_key("ann", Some(public_key(2)))]);
    }
    let revocation = root.next_bundle(&[revoke("ann", Grant::Admin)]);
    let executed =
        executor.run(vec![ann.next_bundle(&[]), revocation, ann.next_bundle(&[get("a")])]);
    assert_eq!(ann.reply(&executed.answers[2]), Reply::Outcomes(8, vec![Denied], None));
}

#[test]
fn a_delegate_has_the_others_grants_alone_and_never_becomes_an_admin_r11() {
    let (mut executor, mut root) = installed(1 << 30);
    let others = [
        add("ann", None),
        grant("ann", Grant::Call(None)),
        add("bob", None),
        grant("bob", Grant::Delegate(Some("root".into()))),
        grant("app/probe", Grant::Call(None)),
    ];
    executor.arrange(&mut root, &others);
    let mut wide = executor.add(&mut root, "wide", 2, &[Grant::Delegate(None), Grant::Call(None)]);
    let mut narrow = executor.add(&mut root, "narrow", 3, &[Grant::Delegate(Some("root".into()))]);
    let who = |name: &str| query(&[bare(CALLER), ECHO]).acting_as(name);
    let is = |name: &str| echoed(Some(&encode(&(name, name))));
    let cases = [
        (who("ann"), is("ann")),
        (who("wide"), is("wide")),
        (who("bob"), Denied),
        (who("root"), Denied),
        (who("missing"), Denied),
        (who("app/probe"), Denied),
    ];
    executor.expect(&mut wide, &cases);
    executor.expect(&mut narrow, &[(who("root"), is("root")), (who("ann"), Denied)]);
    executor.expect(&mut root, &[(who("ann"), is("ann")), (who("app/probe"), Denied)]);
    executor.arrange(&mut root, &[grant("ann", Grant::Admin)]);
    assert_eq!(executor.query(&wide, &[who("ann")]), [Denied]);
}
