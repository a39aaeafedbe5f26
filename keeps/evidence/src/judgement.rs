//! Whether a replica's three keeps may run, and whose seats they hold.

use crate::{Backend, Evidence, Policy, QuoteFault, Replica};
use splitbft_wire::roster::{Compartment, Roster};
use splitbft_wire::{Digest, Seat};

/// Why evidence was not accepted.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Rejection {
    #[error("a {} module stands in the place of {}", .found.name(), .expected.name())]
    Misplaced { expected: Compartment, found: Compartment },
    #[error("the policy does not allow the {} module with hash {}", .0.name(), hex::encode(.1))]
    ModuleNotInPolicy(Compartment, Digest),
    #[error("the roster does not allow the {} module with hash {} on this seat", .0.name(), hex::encode(.1))]
    ModuleNotInRoster(Compartment, Digest),
    #[error("the {} keep runs on {found}, but its replica's backend is {expected}", .compartment.name())]
    Backend { compartment: Compartment, found: Backend, expected: Backend },
    #[error("the {} keep runs on {}, for which the policy needs {}", .0.name(), .1, .2)]
    NotAllowed(Compartment, Backend, &'static str),
    #[error("the {} keep's quote {}", .0.name(), .1)]
    Quote(Compartment, QuoteFault),
    #[error("the policy archives other evidence than the keeps show")]
    OtherArchive,
    #[error("the {} keep has no hardware protection, which the policy demands", .0.name())]
    Unprotected(Compartment),
    #[error("the {} keep's keys hold no seat; a restarted keep has new keys", .0.name())]
    NotSeated(Compartment),
    #[error("the three keeps hold seats of different replicas")]
    MixedSeats,
}

impl Policy {
    /// Judges a replica's keeps, in the order of [`Compartment::ALL`], less their seats and quotes.
    pub fn check(&self, keeps: &[Evidence; 3]) -> Result<(), Rejection> {
        for (expected, keep) in Compartment::ALL.into_iter().zip(keeps) {
            if keep.hello.compartment != expected {
                return Err(Rejection::Misplaced { expected, found: keep.hello.compartment });
            }
            if self.implementation(keep).is_none() {
                return Err(Rejection::ModuleNotInPolicy(expected, keep.measurement));
            }
        }
        keeps.iter().try_for_each(|keep| self.check_platform(keep))
    }

    /// Judges a replica's keeps against this policy and `roster`, and returns their seat.
    ///
    /// Modules come first: a changed module also has new keys, and its hash is the better clue.
    pub fn judge(&self, roster: &Roster, keeps: &[Evidence; 3]) -> Result<Seat, Rejection> {
        self.check(keeps)?;
        let seat = seat(roster, &keeps[0])?;
        for keep in &keeps[1..] {
            if self::seat(roster, keep)? != seat {
                return Err(Rejection::MixedSeats);
            }
        }
        let replica = self.replicas.get(usize::from(seat)).ok_or(Rejection::MixedSeats)?;
        replica.check_backend(keeps)?;
        if replica.backend == Backend::GramineSgx {
            // Collateral lasts a month, and a seat until its keep stops.
            let archived = self.admissions.get(&replica.id);
            self.verify_quotes(keeps, archived.map(|it| (&it.collateral, it.time)))?;
        }
        Ok(seat)
    }

    fn check_platform(&self, keep: &Evidence) -> Result<(), Rejection> {
        let compartment = keep.hello.compartment;
        match self.attestation.lacks(keep.backend) {
            None => Ok(()),
            Some(_) if !keep.backend.needs_sgx() => Err(Rejection::Unprotected(compartment)),
            Some(setting) => Err(Rejection::NotAllowed(compartment, keep.backend, setting)),
        }
    }
}

impl Replica {
    /// A host that could pick a weaker backend at a restart would be handed the secret.
    pub(crate) fn check_backend(&self, keeps: &[Evidence; 3]) -> Result<(), Rejection> {
        keeps.iter().find(|keep| keep.backend != self.backend).map_or(Ok(()), |keep| {
            let compartment = keep.hello.compartment;
            Err(Rejection::Backend { compartment, found: keep.backend, expected: self.backend })
        })
    }
}

fn seat(roster: &Roster, keep: &Evidence) -> Result<Seat, Rejection> {
    let compartment = keep.hello.compartment;
    let seat = roster.seat_of(compartment, &keep.hello.key);
    let own = seat.map(|seat| &roster.members[usize::from(seat)]);
    // A stranger's module is held against every seat of its compartment.
    let members = own.map_or(roster.members.as_slice(), std::slice::from_ref);
    let mut allowed = members.iter().flat_map(|member| &member.holder(compartment).measurements);
    if !allowed.any(|measurement| *measurement == keep.measurement) {
        return Err(Rejection::ModuleNotInRoster(compartment, keep.measurement));
    }
    let other_exchange_key = compartment == Compartment::Execution
        && own.is_some_and(|member| member.exchange_key != keep.hello.exchange_key);
    seat.filter(|_| !other_exchange_key).ok_or(Rejection::NotSeated(compartment))
}
