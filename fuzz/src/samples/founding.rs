//! The genesis of a cluster of four, whose owner's and root's keys are known.

use crate::dice::Dice;
use splitbft_evidence::{Evidence, Implementation, Policy, Replica};
use splitbft_owner::{Candidate, Charter, genesis};
use splitbft_wire::Digest;
use splitbft_wire::chain::Chain;
use splitbft_wire::crypto::SigningKey;
use splitbft_wire::frame::Hello;
use splitbft_wire::roster::{Compartment, Member};

pub const REPLICAS: usize = 4;
pub const ROOT: [u8; 32] = [201; 32];
const MEASUREMENT: Digest = [202; 32];

pub fn owner() -> SigningKey {
    SigningKey::from_seed(&[200; 32])
}

/// For a cluster that nobody dials.
pub fn nowhere() -> [String; REPLICAS] {
    std::array::from_fn(|seat| format!("replica-{seat}.invalid:7400"))
}

pub fn evidence(hello: Hello) -> Evidence {
    Evidence::unprotected(MEASUREMENT, hello)
}

pub fn member(keeps: [Hello; 3]) -> Member {
    splitbft_owner::member(&keeps.map(|hello| Candidate { hello, measurement: MEASUREMENT }))
}

pub fn found(dice: &mut Dice, keeps: [[Hello; 3]; REPLICAS], addresses: &[String]) -> Chain {
    let implementations = Compartment::ALL.map(|compartment| Implementation {
        compartment,
        language: "rust".into(),
        measurement: MEASUREMENT,
    });
    let replicas = (0..).zip(addresses).map(|(id, address)| Replica::new(id, address)).collect();
    let charter = Charter {
        owners: vec![owner().public()],
        owner_threshold: 1,
        root_principal: SigningKey::from_seed(&ROOT).public(),
        policy: Policy::unprotected(implementations.into(), replicas).to_document(),
        checkpoint_interval: dice.pick(&[2, 4, 8]),
        quota: 1 << 26,
        members: keeps.map(member).into(),
    };
    let step = genesis(&charter, &dice.digest(), &mut dice.0).expect("the charter is whole");
    Chain::from_genesis([step.into()]).expect("it is a genesis")
}
