use crate::harness::{Mistake::*, Outcome::*, probe::*, *};
use splitbft_primitives::sha256;

fn version(version: u32) -> Outcome {
    Done(encode(&version))
}

fn remove(name: &str) -> Operation {
    Action::Remove(name.into()).into()
}

/// Another module: it migrates as `body` says, and refuses all else.
fn other(body: &str) -> Bytes {
    let entry = format!("(if (i32.eq (local.get 0) (i32.const 3)) (then {body})) (i32.const 1)");
    let function =
        format!(r#"(func (export "splitbft_app_1") (param i32 i32) (result i32) {entry})"#);
    wat::parse_str(format!(r#"(module (memory (export "memory") 1) {function})"#)).unwrap()
}

fn deploy_module(name: &str, module: Bytes) -> Operation {
    Action::Deploy(name.into(), module, vec![]).into()
}

#[test]
fn a_deploy_stores_the_code_and_then_migrates() {
    let (mut executor, mut root) = Executor::with_client();
    executor.expect(&mut root, &[(deploy("probe", &[set(b"a", b"1")]), version(1))]);
    let expected = [
        Item::Put(b"b".to_vec(), encode(&1u32)),
        Item::Put(b"papp/probe".to_vec(), encode(&("app/probe", None::<Digest>, 0u32))),
        Item::Put(b"m\0\0\0\x01".to_vec(), MODULE.clone()),
        Item::Put(b"aprobe".to_vec(), entry(None)),
        Item::Put(data_key(b"a"), b"1".to_vec()),
    ];
    assert_eq!(executor.journal[1..6], expected);

    let cases = [
        (deploy("probe", &[set(b"b", b"2")]), version(2)),
        (query(&[call(GET, b"a"), ECHO]), echoed(Some(b"1"))),
        (query(&[call(GET, b"b"), ECHO]), echoed(Some(b"2"))),
    ];
    executor.expect(&mut root, &cases);
    let listed = [("kv", 1u32, None), ("probe", 2, Some(sha256(&[&MODULE])))];
    let list = [Action::Applications.into()];
    assert_eq!(executor.query(&root, &list), [Done(encode(&listed[..]))]);
    let ann = executor.add(&mut root, "ann", 2, &[Grant::Deploy(Some("probe".into()))]);
    assert_eq!(executor.query(&ann, &list), [Done(encode(&listed[1..]))]);
}

#[test]
fn a_failed_deploy_leaves_the_old_version_serving_with_its_data() {
    let (mut executor, mut root) = installed(16_000);
    executor.arrange(&mut root, &[execute(&[set(b"a", b"1")])]);
    for name in ["probe", "new"] {
        for (failing, outcome) in [
            (deploy(name, &[call(DELETE, b"a"), call(REPLY, b"no"), REFUSE]), Refused("no".into())),
            (deploy(name, &[set(b"a", b"2"), LOOP]), Failed(Fault::OutOfFuel)),
            (deploy(name, &[Step(PUT, Text(b"a"), Zeros(16_000))]), OverQuota),
            (deploy_module(name, other("(unreachable)")), Failed(Fault::Trap)),
            (deploy_module(name, b"not wasm".to_vec()), BadModule(1)),
            (deploy_module(name, vec![0; 3 * MIB / 2 + 1]), TooLarge),
        ] {
            let old = (query(&[call(GET, b"a"), ECHO]), echoed(Some(b"1")));
            executor.expect(&mut root, &[(failing, outcome), old]);
            assert_eq!(writes(&executor), []);
        }
    }
    assert!(!executor.model.map.contains_key(&b"papp/new"[..]));
    let upgrade = deploy_module("probe", other("(return (i32.const 0))"));
    executor.expect(&mut root, &[(upgrade, version(2)), (query(&[]), Refused(vec![]))]);
}

#[test]
fn a_deploy_needs_its_grant_and_a_name_that_is_not_the_stores() {
    let (mut executor, mut root) = Executor::with_client();
    let mut ann = executor.add(&mut root, "ann", 2, &[Grant::Deploy(Some("probe".into()))]);
    let cases = [
        (deploy("other", &[]), Denied),
        (remove("probe"), NoSuchApplication),
        (deploy("probe", &[]), version(1)),
        (execute(&[]), Denied),
        (remove("probe"), done()),
    ];
    executor.expect(&mut ann, &cases);
    executor.expect(
        &mut root,
        &[(deploy("kv", &[]), Invalid(Reserved)), (remove("kv"), Invalid(Reserved))],
    );
    for name in ["", "Probe", ".a", "a/b", &"n".repeat(65)] {
        executor.expect(&mut root, &[(deploy(name, &[]), Invalid(BadName))]);
    }
}

#[test]
fn applications_with_the_same_code_share_neither_keys_nor_memory() {
    let (mut executor, mut root) = installed(1 << 30);
    executor.arrange(&mut root, &[put("a", "1"), execute(&[set(b"a", b"1")]), deploy("twin", &[])]);
    let everything = encode(&(Bytes::new(), None::<Bytes>, false, 9u32, 9u32));
    let cases = [
        (execute(&[COUNT_RUNS]), Done(encode(&1u32))),
        (execute_on("twin", &[COUNT_RUNS]), Done(encode(&1u32))),
        (execute_on("twin", &[call(GET, b"a"), ECHO]), echoed(None)),
        (execute_on("twin", &[call(SCAN, &everything), ECHO]), echoed(Some(&[0; 4]))),
        // A deploy resets every instance, its own too.
        (deploy("twin", &[]), version(2)),
        (execute(&[COUNT_RUNS]), Done(encode(&1u32))),
        (execute_on("twin", &[COUNT_RUNS]), Done(encode(&1u32))),
    ];
    executor.expect(&mut root, &cases);
}

#[test]
fn a_removed_applications_data_is_out_of_reach_at_once_and_goes_a_part_in_each_batch_r4() {
    let (mut executor, mut root) = installed(1 << 30);
    let keys: Vec<_> = (0..20).map(|index| vec![index; 16 * KIB]).collect();
    let puts: Vec<_> = keys.iter().map(|key| set(key, b"1")).collect();
    executor.arrange(&mut root, &[execute(&puts), grant("app/probe", Grant::Call(None))]);
    let cases = [
        (remove("probe"), done()),
        (query(&[]), NoSuchApplication),
        (deploy("probe", &[set(b"new", b"1")]), version(1)),
        (query(&[call(GET, &keys[0]), ECHO]), echoed(None)),
        (query(&[call(QUERY, b"kv")]), Failed(Fault::CallDenied)),
    ];
    executor.expect(&mut root, &cases);
    // The last takes the mark of removal too.
    for deleted in [8, 8, 5] {
        assert_eq!(executor.last().deadline, Some(0));
        executor.run(vec![]);
        assert_eq!(writes(&executor).len(), deleted);
    }
    assert_eq!(executor.last().deadline, None);
    let held = b"dgm".map(|table| table_size(&executor.model.map, table));
    assert_eq!(held, [5 + 3 + 1 + 128, 0, code_size()]);
}

#[test]
fn there_are_at_most_sixty_four_applications_however_many_came_before_r4() {
    let (mut executor, mut root) = Executor::with_client();
    let name = |index: usize| index.to_string();
    for index in 1..64 {
        executor.arrange(&mut root, &[deploy(&name(index), &[])]);
    }
    let cases =
        [(deploy("more", &[]), Invalid(TooManyApplications)), (deploy("1", &[]), version(2))];
    executor.expect(&mut root, &cases);
    // The runner would halt the keep at its 81st module.
    for index in 1..32 {
        let failing = (deploy(&format!("x{index}"), &[REFUSE]), Refused(vec![]));
        let next = (deploy(&name(63 + index), &[]), version(1));
        executor.expect(&mut root, &[(remove(&name(index)), done()), failing, next]);
    }
    let calls: Vec<_> = (32..95).map(|index| execute_on(&name(index), &[])).collect();
    executor.arrange(&mut root, &calls);
}

#[test]
fn compiling_burns_the_batchs_fuel_even_if_the_module_is_refused_r4() {
    let (mut executor, mut root) = Executor::with_client();
    let junk = |length| (deploy_module("junk", vec![0; length]), BadModule(1));
    executor.expect(&mut root, &[junk(1), junk(1), junk(1), (get("a"), Deferred)]);
    // That leaves 976, and the next operation takes 1,024.
    let next = |outcome| (execute_on("missing", &[]), outcome);
    executor.expect(&mut root, &[junk(149_998), next(NoSuchApplication), next(Deferred)]);
}

#[test]
fn an_importer_runs_the_imported_code_and_not_what_it_had_loaded_r21() {
    let (mut executor, root) = installed(1 << 30);
    let module = other("");
    executor.plant(|map| {
        let entry = encode(&(1u32, 1u32, Some(sha256(&[&module])), None::<u64>));
        map.extend([(b"aprobe".to_vec(), entry), (b"m\0\0\0\x01".to_vec(), module)]);
    });
    assert_eq!(executor.query(&root, &[query(&[])]), [Refused(vec![])]);
}
