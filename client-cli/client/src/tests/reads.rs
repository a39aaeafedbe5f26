use super::fixture::*;
use splitbft_wire::Seat;
use splitbft_wire::chain::Chain;

fn asked(rig: &Rig) -> &[Seat] {
    &rig.sent.last().unwrap().1
}

/// Seats 1 to 3 have answered two reads at one height.
fn settled(chain: &Chain) -> Rig {
    let mut rig = Rig::having_seen(chain, 10);
    for _ in 0..2 {
        rig.read();
        assert_eq!(asked(&rig), [0, 1, 2, 3]);
        rig.answer(chain, 1..4, &done(10));
    }
    rig.results.clear();
    rig
}

#[test]
fn reads_of_a_still_store_go_to_the_fastest_quorum_and_now_and_then_to_all() {
    let chain = genesis(1);
    let mut rig = settled(&chain);
    for _ in 0..16 {
        rig.read();
        assert_eq!(asked(&rig), [1, 2, 3]);
        rig.answer(&chain, 1..4, &done(10));
    }
    rig.read();
    assert_eq!((rig.results.len(), asked(&rig)), (16, &[0, 1, 2, 3][..]));
}

#[test]
fn a_silent_or_lying_seat_brings_in_the_reserve_and_loses_its_place() {
    for lies in [false, true] {
        let chain = genesis(1);
        let mut rig = settled(&chain);
        rig.read();
        rig.answer(&chain, 1..3, &done(10));
        if lies {
            rig.answer(&chain, 3..4, &done(9))
        } else {
            rig.pass(20)
        }
        assert_eq!((rig.results.len(), asked(&rig)), (0, &[0][..]));
        rig.answer(&chain, 0..1, &done(10));
        assert_eq!(rig.results.pop().unwrap().unwrap().height, 10);
        rig.read();
        assert_eq!(asked(&rig), [0, 1, 2, 3]);
    }
}

#[test]
fn after_a_write_or_a_new_roster_reads_go_to_all() {
    let chain = genesis(1);
    let (mut own, mut others, mut moved) = (settled(&chain), settled(&chain), settled(&chain));
    own.write();
    others.read();
    others.answer(&chain, 1..4, &done(11));
    moved.report(&recovered(&chain, 10, 4), 0..1);
    for mut rig in [own, others, moved] {
        rig.read();
        assert_eq!(asked(&rig), [0, 1, 2, 3]);
    }
}
