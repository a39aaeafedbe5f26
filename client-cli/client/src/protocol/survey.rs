//! Asks the hosts for their heights, to date an Open. A wrong date costs at most the session.

use super::Millis;
use splitbft_wire::roster::Rules;
use splitbft_wire::{Height, Seat};
use std::collections::BTreeMap;

const REPEAT_AFTER: Millis = 200;

#[derive(Default)]
pub struct Survey {
    heights: BTreeMap<Seat, Height>,
    asked: Option<Millis>,
}

impl Survey {
    pub fn note(&mut self, seat: Seat, height: Height) {
        self.heights.insert(seat, height);
    }

    /// Once a quorum has answered: the highest height that some correct host has reached.
    pub fn height(&self, rules: &Rules) -> Option<Height> {
        let mut heights: Vec<Height> = self.heights.values().copied().collect();
        heights.sort_unstable();
        (heights.len() >= rules.quorum).then(|| heights[heights.len() - 1 - rules.faults])
    }

    /// Those that have not answered, if it is time to ask them.
    pub fn seats_to_ask(&mut self, now: Millis, rules: &Rules) -> Option<Vec<Seat>> {
        self.asked.is_none_or(|asked| now - asked >= REPEAT_AFTER).then(|| {
            self.asked = Some(now);
            rules.seats().filter(|seat| !self.heights.contains_key(seat)).collect()
        })
    }
}

#[test]
fn one_host_of_four_cannot_move_the_date_outside_the_correct_ones() {
    let rules =
        Rules { roster: [0; 32], replicas: 4, faults: 1, quorum: 3, checkpoint_interval: 1 };
    for (lie, expected) in [(0, 10), (Height::MAX, 12)] {
        let mut survey = Survey::default();
        survey.note(0, lie);
        survey.note(1, 10);
        assert_eq!(survey.height(&rules), None);
        survey.note(2, 12);
        assert_eq!(survey.height(&rules), Some(expected));
    }
}
