use crate::harness::{Mistake::*, Outcome::*, *};

fn remove(name: &str) -> Operation {
    Action::RemovePrincipal(name.into()).into()
}

fn put_key(mark: u8, name: &str) -> Item {
    Item::Put(encode(&(b'k', public_key(mark))), encode(name))
}

fn put_principal(name: &str, mark: u8, grants: &[Grant]) -> Item {
    Item::Put(format!("p{name}").into(), encode(&(name, Some(public_key(mark)), grants)))
}

#[test]
fn each_change_to_a_principal_writes_its_key_and_then_its_entry() {
    let (mut executor, mut root) = Executor::with_client();
    let operations = [
        add("ann", Some(public_key(2))),
        grant("ann", Grant::Call(None)),
        grant("ann", Grant::Admin),
        grant("ann", Grant::Admin),
        set_key("ann", Some(public_key(3))),
        revoke("ann", Grant::Call(None)),
        remove("ann"),
    ];
    executor.arrange(&mut root, &operations);
    let both = [Grant::Call(None), Grant::Admin];
    let expected = [
        put_key(2, "ann"),
        put_principal("ann", 2, &[]),
        put_principal("ann", 2, &both[..1]),
        put_principal("ann", 2, &both),
        Item::Delete(encode(&(b'k', public_key(2)))),
        put_key(3, "ann"),
        put_principal("ann", 3, &both),
        put_principal("ann", 3, &both[1..]),
        Item::Delete(encode(&(b'k', public_key(3)))),
        Item::Delete(b"pann".to_vec()),
    ];
    assert_eq!(executor.journal[1..11], expected);
}

#[test]
fn each_mistake_in_managing_principals_is_named() {
    let (mut executor, mut root) = probe::installed(1 << 30);
    let read = |application: &str, length| Grant::Read(application.into(), vec![0; length]);
    let cases = [
        (add("Ann.b-c_d@e:f", Some(public_key(2))), done()),
        (add(&"n".repeat(64), None), done()),
        (add("bob", None), done()),
        (add(&"n".repeat(65), None), Invalid(BadName)),
        (add("", None), Invalid(BadName)),
        (add("-a", None), Invalid(BadName)),
        (add("app/next", None), Invalid(BadName)),
        (add("root", None), Invalid(NameTaken)),
        (add("eve", Some([0; 32])), Invalid(BadKey)),
        (add("eve", Some(public_key(2))), Invalid(KeyTaken)),
        (set_key("bob", Some(public_key(2))), Invalid(KeyTaken)),
        (set_key("Ann.b-c_d@e:f", Some(public_key(2))), done()),
        (set_key("eve", None), Invalid(NoSuchPrincipal)),
        (set_key("root", None), Invalid(Reserved)),
        (remove("root"), Invalid(Reserved)),
        (revoke("root", Grant::Admin), Invalid(Reserved)),
        (set_key("app/probe", Some(public_key(3))), Invalid(Reserved)),
        (remove("app/probe"), Invalid(Reserved)),
        (grant("app/probe", Grant::Admin), Invalid(Reserved)),
        (grant("app/probe", Grant::Delegate(None)), Invalid(Reserved)),
        (grant("bob", Grant::Delegate(Some("app/probe".into()))), Invalid(BadName)),
        (grant("bob", Grant::Call(Some("Probe".into()))), Invalid(BadName)),
        (grant("bob", read("", 0)), Invalid(BadName)),
        (grant("bob", read("kv", 1025)), TooLarge),
        (grant("bob", read("kv", 1024)), done()),
        (revoke("bob", read("kv", 1023)), Invalid(NoSuchGrant)),
    ];
    executor.expect(&mut root, &cases);
}

#[test]
fn only_an_admin_manages_principals_or_lists_others_r11() {
    let (mut executor, mut root) = Executor::with_client();
    let grants = vec![Grant::Call(None), Grant::Deploy(None), Grant::Delegate(None)];
    let mut ann = executor.add(&mut root, "ann", 2, &grants);
    let changes = [
        add("eve", None),
        set_key("ann", None),
        remove("missing"),
        grant("ann", Grant::Admin),
        revoke("ann", Grant::Call(None)),
    ];
    assert_eq!(executor.execute(&mut ann, &changes), vec![Denied; 5]);
    let root_key = Some(root.principal.public());
    let all = [("ann", Some(public_key(2)), grants), ("root", root_key, vec![Grant::Admin])];
    assert_eq!(executor.query(&ann, &[Action::Principals.into()]), [Done(encode(&all[..1]))]);
    assert_eq!(executor.query(&root, &[Action::Principals.into()]), [Done(encode(&all[..]))]);
}

#[test]
fn principals_and_grants_are_bounded_so_that_their_list_fits_a_reply_r4() {
    let (mut executor, mut root) = Executor::with_client();
    let name = |index: usize| format!("{index:064}");
    let adds: Vec<_> = (0..4096).map(|index| add(&name(index), None)).collect();
    let outcomes = executor.execute(&mut root, &adds);
    assert_eq!(outcomes[4094..], [done(), Invalid(TooManyPrincipals)]);

    let prefix = |index: usize| Grant::Read("kv".into(), vec![index as u8; 1024]);
    let grants: Vec<_> = (0..65).map(|index| grant(&name(0), prefix(index))).collect();
    assert_eq!(executor.execute(&mut root, &grants)[63..], [done(), Invalid(TooManyGrants)]);
    let grants: Vec<_> = (1..1200).map(|index| grant(&name(index), prefix(0))).collect();
    assert_eq!(executor.execute(&mut root, &grants).pop(), Some(Invalid(TooManyGrants)));
    assert!((2 * MIB..2 * MIB + 1035).contains(&table_size(&executor.model.map, b'p')));
    executor.arrange(&mut root, &[revoke(&name(0), prefix(0)), Action::Principals.into()]);
}
