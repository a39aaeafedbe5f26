//! Four replicas' keys, a roster that seats them, and a listener on loopback.

use crate::{Accepted, Acceptor, Error, Identity, TlsKey, Trust};
use splitbft_evidence::{Evidence, Implementation, Policy, Replica};
use splitbft_wire::chain::{Chain, Step};
use splitbft_wire::crypto::{self, SigningKey};
use splitbft_wire::decision::{Approval, Decision, approval_statement};
use splitbft_wire::frame::Hello;
use splitbft_wire::roster::{BEHAVIOUR, Compartment, Holder, Kept, Member, Roster};
use splitbft_wire::vote::binding_statement;
use splitbft_wire::{Signature, Version};
use std::sync::Arc;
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
        let signature = keep.key.sign(&binding_statement(&key.binding_digest(&keep.evidence)));
        (keep.evidence, signature)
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
    let modules = keeps(0).iter().map(|keep| implementation(&keep.evidence)).collect();
    let replicas = (0..4).map(|id| Replica::new(id, format!("127.0.0.1:{}", id + 1)));
    Policy::unprotected(modules, replicas.collect())
}

fn owner() -> SigningKey {
    SigningKey::from_seed(&[0xff; 32])
}

fn roster(policy: &Policy) -> Roster {
    let member = |index| {
        let evidence = keeps(index).map(|keep| keep.evidence);
        Member {
            holders: evidence
                .each_ref()
                .map(|keep| Holder { key: keep.hello.key, measurements: vec![keep.measurement] }),
            exchange_key: evidence[2].hello.exchange_key,
        }
    };
    Roster {
        version: Version,
        cluster: None,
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
        owners: vec![owner().public()],
        members: (0..4).map(member).collect(),
    }
}

pub fn genesis(policy: &Policy) -> Chain {
    let decision =
        Decision { roster: roster(policy), policy: policy.to_document(), approvals: Vec::new() };
    Chain::from_genesis([Arc::new(Step { decision, closing: None, wraps: Vec::new() })]).unwrap()
}

pub fn trust(policy: &Policy) -> Trust {
    Trust::new(genesis(policy)).unwrap()
}

/// A recovery that keeps `height` and seats the same keeps.
pub fn recovery(chain: &Chain, height: u64) -> Step {
    let mut step = Step::clone(&chain.last().step);
    let roster = &mut step.decision.roster;
    (roster.cluster, roster.predecessor) = (Some(chain.cluster_id()), chain.last().hash);
    (roster.epoch, roster.recoveries) = (roster.epoch + 1, roster.recoveries + 1);
    roster.kept = Some(Kept { height, revision_floor: 0 });
    let signature = owner().sign(&approval_statement(&roster.hash()));
    step.decision.approvals = vec![Approval { owner: 0, signature }];
    step
}

pub fn recovered(chain: &Chain, height: u64) -> Chain {
    let mut longer = chain.clone();
    longer.graft(recovery(chain, height).into()).unwrap();
    longer
}

/// Accepts one connection at the returned address.
pub async fn listen(
    identity: &Identity,
    trust: impl Into<Option<&Trust>>,
) -> (String, JoinHandle<Result<Accepted, Error>>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let acceptor = Acceptor::new(identity, trust.into()).unwrap();
    (address, tokio::spawn(async move { acceptor.accept(listener.accept().await?.0).await }))
}
