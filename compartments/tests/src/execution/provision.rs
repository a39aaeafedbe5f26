use crate::harness::{Refusal::*, *};

#[test]
fn a_wrap_opens_only_for_its_roster_its_keep_and_the_committed_secret_r18() {
    let cluster = Cluster::new(4);
    let mut keep = Keep::boot(Execution, 1);
    let (encapsulated, ciphertext) = cluster.wrap(1, &SECRET);
    let mut spoiled = ciphertext;
    spoiled[47] ^= 1;
    let wraps = [
        cluster.twin().wrap(1, &SECRET),
        cluster.wrap(2, &SECRET),
        cluster.wrap(1, &[1; 32]),
        (encapsulated, spoiled),
        ([0; 32], ciphertext),
    ];
    for (encapsulated, ciphertext) in wraps {
        keep.refuses(Input::Provision(cluster.roster.clone(), encapsulated, ciphertext), BadWrap);
    }
    keep.refuses(Input::Provision(cluster.twin().roster, encapsulated, ciphertext), BadWrap);
    keep.refuses(Input::Read(vec![]), NotSeated);
    keep.accepts(cluster.seating(Execution, 1));
}

#[test]
fn takes_one_wrap_in_its_life_r18() {
    let cluster = Cluster::new(4);
    let mut keep = cluster.seated(Execution, 1);
    for again in [cluster.twin(), cluster.with(|roster| roster.epoch = 1), cluster] {
        keep.refuses(again.seating(Execution, 1), Stale);
    }
}

#[test]
fn the_seat_must_name_its_exchange_key_r13() {
    let cluster = Cluster::new(4).with(|roster| roster.members[1].exchange_key = [9; 32]);
    Keep::boot(Execution, 1).refuses(cluster.seating(Execution, 1), NotSeated);
}

#[test]
fn starts_empty_only_at_genesis_r18() {
    let changes: [fn(&mut Roster); _] = [
        |roster| roster.cluster = Some([1; 32]),
        |roster| roster.predecessor = [1; 32],
        |roster| roster.epoch = 1,
        |roster| roster.recoveries = 1,
        |roster| roster.kept = Some((0, 0)),
    ];
    for change in changes {
        let cluster = Cluster::new(4).with(change);
        let mut keep = cluster.seated(Execution, 1);
        keep.refuses(cluster.commit(1, Batch { stamp: 0, requests: vec![] }), WrongPhase);
        keep.refuses(Input::Read(Client::new(&cluster, 1).read(&[])), WrongPhase);
    }
}

#[test]
fn takes_no_seat_whose_behaviour_it_lacks_r2() {
    let cluster = Cluster::new(4).with(|roster| roster.behaviour = 2);
    Keep::boot(Execution, 1).refuses(cluster.seating(Execution, 1), Unsupported);
}

#[test]
fn the_genesis_entries_open_the_first_journal() {
    let cluster = Cluster::new(4);
    let mut executor = Executor::new(&cluster, 1);
    executor.run(vec![]);
    let root = cluster.roster.root_principal;
    let expected = [
        Item::Put(b"akv".to_vec(), encode(&(0u32, 1u32, None::<Digest>, None::<u64>))),
        Item::Put(b"e".to_vec(), cluster.hash().to_vec()),
        Item::Put(encode(&(b'k', root)), encode("root")),
        Item::Put(b"proot".to_vec(), encode(&("root", Some(root), vec![Grant::Admin]))),
        clock_item(0, 0),
    ];
    assert_eq!(executor.journal, expected);
}
