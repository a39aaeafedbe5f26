//! Making and approving rosters, and handing Execution the cluster secret (R17, R18, R20).

use crate::sealing::Sealed;
use crate::{Error, Reach};
use rand::CryptoRng;
use splitbft_wire::chain::{Broken, Chain, Epoch, Step};
use splitbft_wire::crypto::{SigningKey, sha256};
use splitbft_wire::decision::{Approval, Decision, approval_statement};
use splitbft_wire::frame::{Hello, Wrap};
use splitbft_wire::roster::{BEHAVIOUR, Holder, Kept, Member, Roster};
use splitbft_wire::seal::{self, Key};
use splitbft_wire::{Digest, PublicKey, Version};

/// A keep whose evidence the owners have checked.
#[derive(Clone, Copy, Debug)]
pub struct Candidate {
    pub hello: Hello,
    pub measurement: Digest,
}

/// Seats for a Preparation, a Confirmation and an Execution, each allowing only what it runs.
pub fn member(keeps: &[Candidate; 3]) -> Member {
    Member {
        holders: keeps
            .map(|keep| Holder { key: keep.hello.key, measurements: vec![keep.measurement] }),
        exchange_key: keeps[2].hello.exchange_key,
    }
}

/// What the owners decide for a new cluster.
#[derive(Clone, Debug)]
pub struct Charter {
    pub owners: Vec<PublicKey>,
    pub owner_threshold: u8,
    pub root_principal: PublicKey,
    /// The policy document.
    pub policy: Vec<u8>,
    pub checkpoint_interval: u32,
    pub quota: u64,
    pub members: Vec<Member>,
}

impl Charter {
    pub(crate) fn roster(&self, secret_commitment: PublicKey) -> Roster {
        Roster {
            version: Version,
            cluster: None,
            predecessor: Digest::default(),
            epoch: 0,
            recoveries: 0,
            kept: None,
            behaviour: BEHAVIOUR,
            secret_generation: 0,
            secret_commitment,
            policy: sha256(&[&self.policy]),
            checkpoint_interval: self.checkpoint_interval,
            quota: self.quota,
            root_principal: self.root_principal,
            owner_threshold: self.owner_threshold,
            owners: self.owners.clone(),
            members: self.members.clone(),
        }
    }
}

/// Makes the genesis roster, and wraps `secret` to each Execution in it.
pub fn genesis(
    charter: &Charter,
    secret: &Key,
    random: &mut impl CryptoRng,
) -> Result<Step, Error> {
    let roster = charter.roster(seal::cluster_key(secret).public());
    let decision = Decision { roster, policy: charter.policy.clone(), approvals: Vec::new() };
    if !decision.is_whole() {
        return Err(Error::Roster);
    }
    with_wraps(decision, secret, random)
}

/// An unsigned Replace of `epoch` that changes nothing yet.
pub fn successor(epoch: &Epoch) -> Decision {
    let roster = Roster {
        cluster: Some(epoch.roster().cluster_id()),
        predecessor: epoch.hash,
        epoch: epoch.roster().epoch + 1,
        kept: None,
        ..epoch.roster().clone()
    };
    Decision { roster, policy: epoch.step.decision.policy.clone(), approvals: Vec::new() }
}

/// An unsigned recovery that keeps `reach`.
///
/// All else comes from the chain's last roster, so that losing history undoes no decision.
pub fn recovery(chain: &Chain, reach: Reach, recoveries: u32) -> Result<Decision, Error> {
    let previous = chain.find(&reach.roster).ok_or(Broken::Unconnected)?;
    let mut decision = successor(chain.last());
    decision.roster = Roster {
        predecessor: previous.hash,
        epoch: previous.roster().epoch + 1,
        recoveries,
        kept: Some(Kept { height: reach.height, revision_floor: 0 }),
        ..decision.roster
    };
    Ok(decision)
}

/// Adds the approval of one of `previous`'s owners.
pub fn approve(decision: &mut Decision, previous: &Roster, key: &SigningKey) -> Result<(), Error> {
    let approval = sign_as_owner(&approval_statement(&decision.roster.hash()), previous, key)?;
    decision.approvals.retain(|other| other.owner != approval.owner);
    decision.approvals.push(approval);
    decision.approvals.sort_by_key(|approval| approval.owner);
    Ok(())
}

pub(crate) fn sign_as_owner(
    statement: &[u8],
    roster: &Roster,
    key: &SigningKey,
) -> Result<Approval, Error> {
    Ok(Approval { owner: position(roster, key)?, signature: key.sign(statement) })
}

pub(crate) fn position(roster: &Roster, key: &SigningKey) -> Result<u8, Error> {
    let position = roster.owners.iter().position(|owner| *owner == key.public());
    Ok(position.ok_or(Error::NotOwner)? as u8)
}

/// The decision with exactly as many approvals as `previous` asks for.
pub(crate) fn approved(mut decision: Decision, previous: &Roster) -> Result<Decision, Error> {
    let (signed, needed) = (decision.approvals.len(), previous.owner_threshold.into());
    if signed < needed {
        return Err(Error::Unapproved { signed, needed });
    }
    // A fork is heeded for its approvers who are still owners, so theirs are kept first.
    let owners = &decision.roster.owners;
    decision.approvals.sort_by_key(|approval| {
        previous.owners.get(usize::from(approval.owner)).is_none_or(|key| !owners.contains(key))
    });
    decision.approvals.truncate(needed);
    decision.approvals.sort_by_key(|approval| approval.owner);
    if decision.is_approved_after(previous) { Ok(decision) } else { Err(Broken::Unapproved.into()) }
}

/// Completes an approved recovery by wrapping `secret` to each Execution in it.
pub fn recovery_step(
    decision: Decision,
    previous: &Roster,
    secret: &Key,
    random: &mut impl CryptoRng,
) -> Result<Step, Error> {
    with_wraps(approved(decision, previous)?, secret, random)
}

fn with_wraps(
    decision: Decision,
    secret: &Key,
    random: &mut impl CryptoRng,
) -> Result<Step, Error> {
    let hash = decision.roster.hash();
    let members = decision.roster.members.iter();
    let wraps = members.map(|member| wrap(secret, &hash, &member.exchange_key, random));
    Ok(Step { wraps: wraps.collect::<Result<_, _>>()?, closing: None, decision })
}

/// Wraps `secret` so that only `recipient` opens it, and only under the roster with this hash.
pub fn wrap(
    secret: &Key,
    roster: &Digest,
    recipient: &PublicKey,
    random: &mut impl CryptoRng,
) -> Result<Wrap, Error> {
    let Sealed { encapsulated, ciphertext } =
        Sealed::new(secret, recipient, &seal::wrap_info(roster), random)?;
    let ciphertext = ciphertext.try_into().expect("a key and a tag make 48 bytes");
    Ok(Wrap { encapsulated, ciphertext })
}
