//! The owners' policy, and the evidence that it judges.

use crate::mutation::{garble_text, mutate_json, spoiled};
use crate::samples::founding::evidence;
use crate::samples::history::{History, keeps};
use crate::{Dice, Tally};
use splitbft_evidence::{Enclave, Evidence, Policy, Protection, Sgx};
use splitbft_wire::decode;

const DOCUMENTS: usize = 60;

pub fn case(dice: &mut Dice, tally: &mut Tally, history: &History) {
    let (roster, seated) = (history.chain.last().roster(), keeps(1).map(evidence));
    let mut policy = Policy::parse(&history.chain.last().step.decision.policy).expect("it is one");
    policy.attestation.sgx = Some(Sgx { enclaves: vec![Enclave([5; 32])], ..Sgx::default() });
    for _ in 0..DOCUMENTS {
        let mut tree = serde_json::to_value(&policy).expect("it is JSON");
        (1..dice.changes()).for_each(|_| mutate_json(dice, &mut tree));
        let mut document = tree.to_string().into_bytes();
        if dice.percent(50) {
            garble_text(dice, &mut document);
        }
        tally.trying(&document);
        assert!(Protection::weakest_under(&document) != Protection::Sgx, "no replica is on SGX");
        let read = Policy::parse_for(roster, &document).map_err(|error| error.to_string());
        tally.count("policies", read.is_ok());
        if let Ok(read) = read {
            assert_eq!(Policy::parse(&read.to_document()).ok().as_ref(), Some(&read));
            assert!(read.judge(roster, &seated).ok().is_none_or(|seat| seat == 1));
        }

        let bytes = spoiled(dice, &seated);
        tally.trying(&bytes);
        let claimed = decode::<[Evidence; 3]>(&bytes);
        let admitted = claimed.filter(|keeps| policy.judge(roster, keeps).is_ok());
        tally.count("evidence", admitted.is_some());
        for (keep, own) in admitted.iter().flatten().zip(&seated) {
            let judged = |it: &Evidence| (it.backend, it.measurement, it.hello.key);
            assert_eq!(judged(keep), judged(own));
        }
        assert!(admitted.is_none_or(|keeps| keeps[2].hello == seated[2].hello));
    }
}
