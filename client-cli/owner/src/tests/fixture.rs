//! A cluster whose keeps are only keys, with 2 of 3 owners who each have a directory.

use crate::draft::{Draft, seats};
use crate::shares::Dealing;
use crate::{Charter, NamedOwner, Owner, Reach, genesis, recovery, successor};
use splitbft_evidence::{Applicant, Evidence, Implementation, Policy, Replica};
use splitbft_wire::Version;
use splitbft_wire::chain::{Chain, Epoch};
use splitbft_wire::crypto::{ExchangeKey, SigningKey};
use splitbft_wire::decision::Decision;
use splitbft_wire::frame::Hello;
use splitbft_wire::roster::Compartment;
use splitbft_wire::seal::Key;
use tempfile::TempDir;

pub const SECRET: Key = [42; 32];

pub fn keep_key(node: u8, compartment: Compartment) -> SigningKey {
    SigningKey::from_seed(&[node * 3 + compartment as u8; 32])
}

pub fn module(compartment: Compartment, hash: u8) -> Implementation {
    Implementation { compartment, language: "rust".into(), measurement: [hash; 32] }
}

pub fn keeps(node: u8) -> Applicant {
    let keeps = Compartment::ALL.map(|compartment| {
        let key = keep_key(node, compartment).public();
        let exchange_key = ExchangeKey::from_seed(&[node; 32]).public();
        let hello = Hello { version: Version, compartment, key, exchange_key };
        Evidence::unprotected([compartment as u8; 32], hello)
    });
    keeps.into()
}

pub fn replica(id: u16) -> Replica {
    Replica::new(id, format!("127.0.0.1:{}", 7400 + id))
}

pub struct Fixture {
    pub owners: [Owner; 3],
    pub named: [NamedOwner; 3],
    pub chain: Chain,
    pub scratch: TempDir,
}

impl Fixture {
    pub fn new() -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let names = ["alice", "bob", "carol"];
        let mut owners = names.map(|name| Owner::create(scratch.path().join(name)).unwrap());
        let named: [_; 3] = std::array::from_fn(|index| NamedOwner {
            name: names[index].into(),
            key: owners[index].public_key(),
        });
        let modules = Compartment::ALL.map(|compartment| module(compartment, compartment as u8));
        let mut policy = Policy::unprotected(modules.into(), (0..4).map(replica).collect());
        let charter = Charter {
            owners: NamedOwner::enrol(&named, &mut policy),
            owner_threshold: 2,
            root_principal: [9; 32],
            policy: policy.to_document(),
            checkpoint_interval: 32,
            quota: 1 << 30,
            members: (0..4)
                .map(|node| seats(&mut policy, &replica(0), &keeps(node)).unwrap())
                .collect(),
        };
        let step = genesis(&charter, &SECRET, &mut rand::rng()).unwrap();
        let dealing = Dealing::new(&SECRET, &step.decision.roster, &named, &owners[0].key).unwrap();
        let chain = Chain::from_genesis([step.into()]).unwrap();
        owners[0].store_genesis(chain.clone(), dealing).unwrap();
        let public = owners[0].public_file();
        owners[1..].iter_mut().for_each(|owner| owner.join(&public, None).unwrap());
        Self { owners, named, chain, scratch }
    }

    pub fn epoch(&self) -> &Epoch {
        self.chain.first()
    }

    pub fn draft(&self) -> Draft {
        Draft::new(successor(self.epoch())).unwrap()
    }

    pub fn recovery(&self, height: u64, recoveries: u32) -> Decision {
        recovery(&self.chain, Reach::new(self.epoch(), height), recoveries).unwrap()
    }
}
