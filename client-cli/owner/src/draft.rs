//! A roster and its policy, edited together.

use crate::cluster_file::check_replicas;
use crate::directory::policy_of;
use crate::{Candidate, Error, NamedOwner, member};
use splitbft_evidence::{Applicant, Attestation, Implementation, Policy, Replica};
use splitbft_wire::Digest;
use splitbft_wire::crypto::sha256;
use splitbft_wire::decision::Decision;
use splitbft_wire::limits::MAX_MEASUREMENTS;
use splitbft_wire::roster::{Compartment, Member, Roster};
use std::collections::BTreeMap;
use std::time::SystemTime;

pub(crate) fn unix_time() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}

/// The hashes of the allowed modules with the compartment and language of `module`.
fn kin(policy: &Policy, module: &Implementation) -> Vec<Digest> {
    let alike = |other: &&Implementation| {
        other.compartment == module.compartment && other.language == module.language
    };
    policy.implementations.iter().filter(alike).map(|other| other.measurement).collect()
}

/// Seats for these keeps. Each allows the modules in the language that it runs now, so that
/// an unattended admission can upgrade a seat but never changes the cluster's mix.
pub(crate) fn seats(
    policy: &mut Policy,
    replica: &Replica,
    applicant: &Applicant,
) -> Result<Member, Error> {
    let admitted = policy.admit(replica, applicant, unix_time());
    admitted.map_err(|rejection| Error::Evidence(replica.id, rejection))?;
    let keeps = &applicant.keeps;
    let candidates =
        keeps.each_ref().map(|keep| Candidate { hello: keep.hello, measurement: keep.measurement });
    let mut member = member(&candidates);
    for (holder, keep) in member.holders.iter_mut().zip(keeps) {
        if let Some(module) = policy.implementation(keep) {
            holder.measurements = kin(policy, module);
        }
    }
    Ok(member)
}

pub(crate) struct Draft {
    pub roster: Roster,
    pub policy: Policy,
    /// The policy as it came, and its document. Owners on different builds must write one roster.
    original: (Policy, Vec<u8>),
}

impl Draft {
    pub fn new(decision: Decision) -> Result<Self, Error> {
        let policy = policy_of(&decision)?;
        Ok(Self { roster: decision.roster, original: (policy.clone(), decision.policy), policy })
    }

    pub fn seat_of(&self, id: u16) -> Result<usize, Error> {
        self.policy.seat_of(id).map(usize::from).ok_or_else(|| {
            let ids: Vec<_> = self.policy.replicas.iter().map(|replica| replica.id).collect();
            Error::Invalid(format!("there is no replica {id}; the cluster has {ids:?}"))
        })
    }

    /// Gives a replica's seats to new keeps.
    pub fn reseat(&mut self, seat: usize, applicant: &Applicant) -> Result<(), Error> {
        let (replica, keeps) = (self.policy.replicas[seat].clone(), &applicant.keeps);
        let mut member = seats(&mut self.policy, &replica, applicant)?;
        let before = &self.roster.members[seat].holders;
        for ((holder, before), keep) in member.holders.iter_mut().zip(before).zip(keeps) {
            if before.measurements.contains(&keep.measurement) {
                holder.measurements = before.measurements.clone();
            }
        }
        self.roster.members[seat] = member;
        Ok(())
    }

    pub fn add(&mut self, replica: Replica, applicant: &Applicant) -> Result<(), Error> {
        self.roster.members.push(seats(&mut self.policy, &replica, applicant)?);
        self.policy.replicas.push(replica);
        Ok(())
    }

    pub fn remove(&mut self, seat: usize) {
        self.roster.members.remove(seat);
        self.policy.admissions.remove(&self.policy.replicas.remove(seat).id);
    }

    pub fn allow(&mut self, module: &Implementation) {
        let known = |other: &Implementation| {
            (other.compartment, other.measurement) == (module.compartment, module.measurement)
        };
        if self.policy.implementations.iter().any(known) {
            return;
        }
        let kin = kin(&self.policy, module);
        for member in &mut self.roster.members {
            let allowed = &mut member.holders[module.compartment as usize].measurements;
            if allowed.iter().any(|measurement| kin.contains(measurement)) {
                allowed.push(module.measurement);
            }
        }
        self.policy.implementations.push(module.clone());
    }

    /// Allows `module`, and retires the oldest of its kind if the seats' lists are full.
    pub fn allow_making_room(&mut self, module: &Implementation) -> Result<(), Error> {
        self.allow(module);
        let kin = kin(&self.policy, module);
        if kin.len() > MAX_MEASUREMENTS { self.retire(&kin[0]) } else { Ok(()) }
    }

    pub fn retire(&mut self, hash: &Digest) -> Result<(), Error> {
        if self.policy.implementations.iter().all(|module| module.measurement != *hash) {
            let cause = format!(
                "no allowed module has the hash {}; `splitbft status --json` shows those that run",
                hex::encode(hash)
            );
            return Err(Error::Invalid(cause));
        }
        self.policy.implementations.retain(|module| module.measurement != *hash);
        for holder in self.roster.members.iter_mut().flat_map(|member| &mut member.holders) {
            holder.measurements.retain(|measurement| measurement != hash);
        }
        Ok(())
    }

    pub fn set_attestation(&mut self, attestation: &Option<Attestation>) {
        if let Some(attestation) = attestation {
            self.policy.attestation = attestation.clone();
        }
    }

    pub fn set_owners(&mut self, owners: &[NamedOwner], threshold: u8) -> Result<(), Error> {
        NamedOwner::check(owners, threshold)?;
        self.roster.owners = NamedOwner::enrol(owners, &mut self.policy);
        self.roster.owner_threshold = threshold;
        Ok(())
    }

    pub fn finish(self) -> Result<Decision, Error> {
        let Self { mut roster, policy, original } = self;
        check_replicas(&policy.replicas)?;
        let mut holders = BTreeMap::new();
        for (member, Replica { id, .. }) in roster.members.iter().zip(&policy.replicas) {
            for compartment in Compartment::ALL {
                if let Some(other) = holders.insert(member.holder(compartment).key, *id) {
                    return Err(Error::SameKeep(other, *id));
                }
                let count = member.holder(compartment).measurements.len();
                if !(1..=MAX_MEASUREMENTS).contains(&count) {
                    return Err(Error::Invalid(format!(
                        "replica {id} would have {count} {} modules allowed, and it must have \
                         1 to {MAX_MEASUREMENTS}; allow or retire one",
                        compartment.name()
                    )));
                }
            }
        }
        let document = if policy == original.0 { original.1 } else { policy.to_document() };
        roster.policy = sha256(&[&document]);
        let decision = Decision { roster, policy: document, approvals: Vec::new() };
        if decision.is_whole() { Ok(decision) } else { Err(Error::Roster) }
    }
}
