//! Whether a replica's three keeps may run, and whose seats they hold.

use crate::{Backend, Evidence, Policy, Protection};
use splitbft_wire::roster::{Compartment, Roster};
use splitbft_wire::{Digest, Seat};

/// Why evidence was not accepted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Rejection {
    #[error("a {} module stands in the place of {}", .found.name(), .expected.name())]
    Misplaced { expected: Compartment, found: Compartment },
    #[error("the policy does not allow the {} module with hash {}", .0.name(), hex::encode(.1))]
    ModuleNotInPolicy(Compartment, Digest),
    #[error("the roster does not allow the {} module with hash {} on this seat", .0.name(), hex::encode(.1))]
    ModuleNotInRoster(Compartment, Digest),
    #[error("the {} keep runs on {}, which the policy does not allow", .0.name(), .1.name())]
    Backend(Compartment, Backend),
    #[error("the {} keep has no hardware protection, which the policy demands", .0.name())]
    Unprotected(Compartment),
    #[error("the {} keep's keys hold no seat; a restarted keep has new keys", .0.name())]
    NotSeated(Compartment),
    #[error("the three keeps hold seats of different replicas")]
    MixedSeats,
}

impl Policy {
    /// Judges a replica's keeps, in the order of [`Compartment::ALL`], before they have seats.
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
        Ok(seat)
    }

    fn check_platform(&self, keep: &Evidence) -> Result<(), Rejection> {
        let compartment = keep.hello.compartment;
        if !self.backends.contains(&keep.backend) {
            return Err(Rejection::Backend(compartment, keep.backend));
        }
        match keep.protection {
            Protection::None if self.accept_unprotected => Ok(()),
            Protection::None => Err(Rejection::Unprotected(compartment)),
        }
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
