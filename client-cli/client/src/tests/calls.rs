use super::fixture::*;
use crate::Error;
use splitbft_wire::link::ToClient;
use splitbft_wire::request::Reply;

#[test]
fn a_call_outlives_its_epoch_with_the_same_bytes_and_a_fresh_count() {
    let old = genesis(1);
    let new = recovered(&old, 10, 7);
    let mut rig = Rig::having_seen(&old, 10);
    rig.write();
    let request = rig.sent.last().unwrap().0.clone();
    rig.answer(&old, 0..2, &done(12));

    rig.report(&new, 6..7);
    assert_eq!(rig.sent.last(), Some(&(request, (0..7).collect())));
    rig.answer(&old, 0..4, &done(12));
    rig.answer(&new, 3..7, &done(12));
    assert_eq!((rig.results.len(), rig.protocol.point()), (0, Some(old.last().point(10))));
    rig.answer(&new, 0..1, &done(12));
    assert_eq!(rig.results.pop().unwrap().unwrap().height, 12);
    assert_eq!(rig.protocol.point(), Some(new.last().point(12)));

    // The session goes on too, with no second Open.
    rig.write();
    rig.answer(&new, 0..5, &done(13));
    assert_eq!(rig.results.pop().unwrap().unwrap().height, 13);
}

#[test]
fn a_late_reply_does_not_move_the_point_back() {
    let chain = genesis(1);
    let mut rig = Rig::having_seen(&chain, 10);
    rig.write();
    rig.answer(&chain, 0..3, &done(9));
    assert_eq!((rig.results.len(), rig.protocol.point()), (1, Some(chain.last().point(10))));
}

#[test]
fn seats_that_disagree_are_asked_again_and_each_still_counts_once() {
    let chain = genesis(1);
    let mut rig = Rig::having_seen(&chain, 10);
    rig.write();
    rig.answer(&chain, 0..2, &done(12));
    for _ in 0..3 {
        rig.answer(&chain, 2..4, &Reply::Denied);
    }
    rig.pass(500);
    assert_eq!((rig.results.len(), &rig.sent.last().unwrap().1), (0, &vec![0, 1, 2, 3]));
    rig.answer(&chain, 3..4, &done(12));
    assert_eq!(rig.results.pop().unwrap().unwrap().height, 12);
}

#[test]
fn a_revoked_key_fails_the_call_in_flight() {
    let chain = genesis(1);
    let mut rig = Rig::having_seen(&chain, 10);
    rig.write();
    rig.answer(&chain, 0..3, &Reply::Denied);
    assert_eq!(rig.results, [Err(Error::Denied)]);
}

#[test]
fn an_unknown_roster_or_silence_has_the_chain_fetched() {
    let chain = genesis(1);
    let mut rig = Rig::having_seen(&chain, 10);
    rig.hear(0, &ToClient::Roster(chain.last().hash));
    rig.pass(10_000);
    assert_eq!(rig.fetches, 0);
    rig.hear(0, &ToClient::Roster([9; 32]));
    assert_eq!(rig.fetches, 1);

    rig.pass(10_000);
    rig.write();
    rig.answer(&recovered(&chain, 10, 4), 0..1, &done(12));
    assert_eq!(rig.fetches, 2);
    rig.pass(400);
    assert_eq!(rig.fetches, 2);
    rig.pass(100);
    assert_eq!(rig.fetches, 3);
}

#[test]
fn a_host_that_keeps_hinting_gets_about_one_fetch_a_second() {
    let mut rig = Rig::new(&genesis(1), None);
    for _ in 0..3000 {
        rig.hear(0, &ToClient::Roster([9; 32]));
        rig.pass(20);
    }
    assert!((60..=65).contains(&rig.fetches), "{}", rig.fetches);
}

#[test]
fn a_rollback_fails_every_call_until_it_is_accepted() {
    let old = genesis(1);
    let new = recovered(&old, 9, 4);
    let mut rig = Rig::having_seen(&old, 10);
    rig.write();
    rig.sent.clear();
    rig.report(&new, 0..3);
    rig.write();
    rig.pass(5000);

    let rollback = rig.protocol.rollback().unwrap();
    assert_eq!((rollback.seen_height, rollback.kept), (10, Some(9)));
    assert_eq!(rig.results, [rollback; 2].map(|rollback| Err(Error::Rollback(rollback))));
    assert!(rig.sent.is_empty());

    rig.protocol.accept_rollback();
    assert_eq!(rig.protocol.point(), Some(new.last().point(9)));
    rig.write();
    rig.open(&new);
    rig.answer(&new, 0..3, &done(12));
    assert_eq!(rig.results.pop().unwrap().unwrap().height, 12);
}
