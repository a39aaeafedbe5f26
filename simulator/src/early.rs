//! What a keep said behind the back of its host's logic.
//!
//! A hostile host that gave its keep an input early still has the output when its logic asks for
//! the same. Otherwise no host could ever go back to being correct.

use splitbft_wire::frame::{Input, Output, Refusal};
use splitbft_wire::vote::{Claim, ViewChange};
use splitbft_wire::{Digest, Slot, View};
use std::collections::BTreeMap;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Errand {
    Vote(Claim),
    Stable(Claim),
    LeaveView(View),
    /// The host's logic takes the checkpoint as verified, so it must be the one that the keep saw.
    StartView(View, Option<Claim>),
    Execute(Slot, Digest),
}

fn highest_checkpoint(changes: &[ViewChange]) -> Option<Claim> {
    let claims = changes.iter().filter_map(|change| Some(change.checkpoint.as_ref()?.claim));
    claims.max_by_key(|claim| claim.slot)
}

fn errand(input: &Input) -> Option<Errand> {
    Some(match input {
        Input::Propose(claim) => Errand::Vote(*claim),
        Input::PrePrepare(vote) => Errand::Vote(vote.claim),
        Input::Prepared(certificate) => Errand::Vote(certificate.claim),
        Input::Stable(certificate) => Errand::Stable(certificate.claim),
        Input::Timeout(view) => Errand::LeaveView(*view),
        Input::NewView(changes) => {
            Errand::StartView(changes.first()?.view, highest_checkpoint(changes))
        }
        Input::Execute { certificate, .. } => {
            Errand::Execute(certificate.claim.slot, certificate.claim.digest)
        }
        _ => return None,
    })
}

#[derive(Default)]
pub struct Early(BTreeMap<Errand, Output>);

impl Early {
    /// Keeps an output, and says whether the host's logic can still work with this keep.
    pub fn note(&mut self, input: &Input, output: &Output) -> bool {
        if matches!(output, Output::Refused(_)) {
            return true;
        }
        if let Input::NewView(changes) = input {
            let highest = highest_checkpoint(changes);
            self.0.extend(highest.map(|claim| (Errand::Stable(claim), Output::Accepted)));
        }
        self.0.extend(errand(input).map(|errand| (errand, output.clone())));
        errand(input).is_some() || matches!(input, Input::Read(_) | Input::Roster(_))
    }

    pub fn take(&mut self, input: &Input) -> Option<Output> {
        match input {
            _ if self.0.is_empty() => None,
            // Its answer would rest on a batch that is not in the log.
            Input::Read(_) => Some(Output::Refused(Refusal::WrongPhase)),
            _ => self.0.remove(&errand(input)?),
        }
    }

    /// Drops what an input from the host's own logic has made void.
    pub fn outdate(&mut self, input: &Input, output: &Output) {
        let starts_over = matches!(input, Input::ImportBegin(_) | Input::Advance { .. });
        if matches!(input, Input::Roster(_)) || starts_over && *output == Output::Accepted {
            self.0.clear();
        }
    }
}
