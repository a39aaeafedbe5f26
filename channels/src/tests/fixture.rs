//! Four replicas' keys, a roster that seats them, and a listener on loopback.

use crate::{Accepted, Acceptor, Error, Identity, TlsKey, Trust};
use splitbft_evidence::{Evidence, Implementation, Policy};
use splitbft_wire::crypto::{self, SigningKey};
use splitbft_wire::frame::Hello;
use splitbft_wire::roster::{BEHAVIOUR, Compartment, Holder, Member, Roster};
use splitbft_wire::vote::binding_statement;
use splitbft_wire::{Signature, Version};
use tokio::net::TcpListener;
use tokio::task::JoinHandle;

pub struct Keep {
    key: SigningKey,
    pub evidence: Evidence,
}

/// The keeps of replica `index`. The roster seats 0 to 3.
pub fn keeps(index: u8) -> [Keep; 3] {
    Compartment::ALL.map(|compartment| {
        let key = SigningKey::from_seed(&[index * 3 + compartment as u8; 32]);
        let exchange_key = if compartment == Compartment::Execution { index + 1 } else { 0 };
        let exchange_key = [exchange_key; 32];
        let hello = Hello { version: Version, compartment, key: key.public(), exchange_key };
        Keep { key, evidence: Evidence::unprotected([compartment as u8; 32], hello) }
    })
}

pub fn bind(key: &TlsKey, keeps: [Keep; 3]) -> [(Evidence, Signature); 3] {
    keeps.map(|keep| {
        (keep.evidence, keep.key.sign(&binding_statement(&key.binding_digest(&keep.evidence))))
    })
}

pub fn identity(keeps: [Keep; 3]) -> Identity {
    let key = TlsKey::generate();
    let bound = bind(&key, keeps);
    Identity::new(key, bound).unwrap()
}

pub fn implementation(evidence: &Evidence) -> Implementation {
    let (compartment, measurement) = (evidence.hello.compartment, evidence.measurement);
    Implementation { compartment, language: "rust".into(), measurement }
}

pub fn policy() -> Policy {
    Policy::unprotected(keeps(0).iter().map(|keep| implementation(&keep.evidence)).collect())
}

pub fn roster(policy: &Policy) -> Roster {
    let member = |index| {
        let evidence = keeps(index).map(|keep| keep.evidence);
        Member {
            holders: evidence
                .map(|keep| Holder { key: keep.hello.key, measurements: vec![keep.measurement] }),
            exchange_key: evidence[2].hello.exchange_key,
        }
    };
    Roster {
        version: Version,
        predecessor: [0; 32],
        epoch: 0,
        recoveries: 0,
        kept: None,
        behaviour: BEHAVIOUR,
        secret_generation: 0,
        secret_commitment: [1; 32],
        policy: crypto::sha256(&[&policy.to_document()]),
        checkpoint_interval: 32,
        quota: 1 << 20,
        root_principal: [2; 32],
        owner_threshold: 1,
        owners: vec![[3; 32]],
        members: (0..4).map(member).collect(),
    }
}

pub fn trust(policy: &Policy) -> Trust {
    Trust::new(roster(policy), policy.to_document()).unwrap()
}

/// Accepts one connection at the returned address.
pub async fn listen(
    identity: &Identity,
    trust: &Trust,
) -> (String, JoinHandle<Result<Accepted, Error>>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let acceptor = Acceptor::new(identity, trust).unwrap();
    (address, tokio::spawn(async move { acceptor.accept(listener.accept().await?.0).await }))
}
