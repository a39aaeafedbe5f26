use crate::harness::{Refusal::*, *};

#[test]
fn a_roster_out_of_bounds_is_malformed_r3_r4() {
    let faults: [fn(&mut Roster); 13] = [
        |roster| roster.version = 2,
        |roster| roster.members.truncate(3),
        |roster| roster.members = Cluster::new(17).roster.members,
        |roster| roster.checkpoint_interval = 0,
        |roster| roster.checkpoint_interval = 129,
        |roster| roster.quota += 1,
        |roster| roster.owners = (0..17).map(|mark| [mark; 32]).collect(),
        |roster| roster.owner_threshold = 0,
        |roster| roster.owner_threshold = 2,
        |roster| roster.members[3].holders[1].measurements = vec![[0; 32]; 17],
        |roster| roster.members[3].holders[0].key = roster.members[2].holders[0].key,
        |roster| roster.members[3].holders[0].key = roster.members[3].holders[2].key,
        // A point of order 4.
        |roster| roster.members[3].holders[2].key = [0; 32],
    ];
    let cluster = Cluster::new(4);
    let largest = Cluster::new(16).with(|roster| {
        (roster.checkpoint_interval, roster.owner_threshold) = (128, 16);
        roster.owners = (0..16).map(|mark| [mark; 32]).collect();
        roster.members[3].holders[1].measurements = vec![[0; 32]; 16];
    });
    for compartment in COMPARTMENTS {
        let mut keep = Keep::boot(compartment, 0);
        for fault in faults {
            keep.refuses(cluster.with(fault).seating(compartment, 0), Malformed);
        }
        keep.accepts(largest.seating(compartment, 0));
    }
}

#[test]
fn a_keep_takes_only_a_seat_of_its_own_type_that_holds_its_key_r16() {
    let cluster = Cluster::new(4);
    let rotated = cluster.with(|roster| roster.members[0].holders.rotate_left(1));
    for compartment in COMPARTMENTS {
        Keep::boot(compartment, 4).refuses(cluster.seating(compartment, 4), NotSeated);
        Keep::boot(compartment, 0).refuses(rotated.seating(compartment, 0), NotSeated);
    }
}

#[test]
fn only_a_higher_epoch_makes_a_keep_forget_its_votes_r17() {
    let first = Cluster::new(4);
    let second = first.with(|roster| roster.epoch = 1);
    for (compartment, kind) in [(Preparation, Kind::Prepare), (Confirmation, Kind::Commit)] {
        let ask = |cluster: &Cluster, slot| match compartment {
            Preparation => Input::Propose(claim(0, slot, 1)),
            _ => Input::Prepared(cluster.prepared(0, slot, 1)),
        };
        let mut keep = first.seated(compartment, 0);
        keep.accepts(Input::Stable(first.stable(4)));
        keep.gives(ask(&first, 5), Output::Voted(first.vote(kind, 0, claim(0, 5, 1))));
        keep.refuses(first.seating(compartment, 0), Stale);
        keep.refuses(first.twin().seating(compartment, 0), Stale);
        keep.refuses(ask(&first, 5), AlreadyVoted);

        keep.accepts(second.seating(compartment, 0));
        for slot in [1, 5] {
            keep.gives(ask(&second, slot), Output::Voted(second.vote(kind, 0, claim(0, slot, 1))));
        }
        keep.refuses(first.seating(compartment, 0), Stale);
    }
}
