//! Judges again, with no network, the evidence on which each replica was seated.

use crate::directory::policy_of;
use crate::survey::keys;
use crate::{Error, Owner};
use splitbft_evidence::{Backend, Protection, Rejection};

/// One replica's keeps getting their seats.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Seated {
    pub epoch: u64,
    pub replica: u16,
    pub backend: Backend,
    pub protection: Protection,
    /// If the keeps had quotes: the Unix time of the collateral under which they verify.
    pub collateral_time: Option<u64>,
}

impl Owner {
    /// Every seating on this owner's chain. It fails at one whose archived quotes do not verify.
    pub fn audit_admissions(&self) -> Result<Vec<Seated>, Error> {
        let (mut seatings, mut before) = (Vec::new(), Vec::new());
        for epoch in self.chain()?.epochs() {
            let (roster, policy) = (epoch.roster(), policy_of(&epoch.step.decision)?);
            for ((seat, member), replica) in (0..).zip(&roster.members).zip(&policy.replicas) {
                if before.contains(&(keys(member), replica.backend)) {
                    continue;
                }
                let quoted = replica.backend == Backend::GramineSgx;
                let archived = policy.admissions.get(&replica.id).filter(|_| quoted);
                let judged = archived.map(|it| policy.judge(roster, &it.keeps)).transpose();
                let refused = |rejection| Error::Archive(roster.epoch, replica.id, rejection);
                if quoted && judged.map_err(refused)? != Some(seat) {
                    return Err(refused(Rejection::OtherArchive));
                }
                seatings.push(Seated {
                    epoch: roster.epoch,
                    replica: replica.id,
                    backend: replica.backend,
                    protection: policy.attestation.protection(replica.backend),
                    collateral_time: archived.map(|admission| admission.time),
                });
            }
            let backends = policy.replicas.iter().map(|replica| replica.backend);
            before = roster.members.iter().map(keys).zip(backends).collect();
        }
        Ok(seatings)
    }
}
