//! Runs a request's operations, each as the principal that it may act as.

use crate::applications::{Ending, Turn};
use crate::services::{Caller, STEP, charge};
use crate::tables::APPLICATIONS;
use crate::{grants, idempotency, management, principals};
use splitbft_app::interface::EntryPoint;
use splitbft_wire::limits::{OPERATION_FUEL, REPLY_BUDGET};
use splitbft_wire::operation::{Action, Mistake, Operation, Outcome, PrincipalInfo};

pub fn run(
    turn: &mut Turn,
    signer: PrincipalInfo,
    operations: &[Operation],
    is_ordered: bool,
) -> Vec<Outcome> {
    let (key, mut signer) = (signer.key, Some(signer));
    let mut replied = 0;
    let outcomes = operations.iter().map(|operation| {
        if replied > REPLY_BUDGET || turn.is_spent() {
            return Outcome::Deferred;
        }
        if !is_ordered && !operation.action.is_read_only() {
            return Outcome::Invalid(Mistake::NotReadOnly);
        }
        let Some(principal) = &signer else { return Outcome::Denied };
        let outcome = match &operation.acting_as {
            None => run_once(turn, principal, operation),
            Some(name) => principals::delegated(turn.map, principal, name)
                .map_or(Outcome::Denied, |other| run_once(turn, &other, operation)),
        };
        if let Outcome::Done(output) | Outcome::Refused(output) = &outcome {
            replied += output.len();
        }
        // A revocation binds the rest of its own bundle too.
        if !matches!(operation.action, Action::Execute { .. } | Action::Query { .. }) {
            signer = key.and_then(|key| principals::holding(turn.map, &key));
        }
        outcome
    });
    outcomes.collect()
}

fn run_once(turn: &mut Turn, caller: &PrincipalInfo, operation: &Operation) -> Outcome {
    let action = &operation.action;
    let key = operation.idempotency_key.as_ref().filter(|_| !action.is_read_only());
    let fresh = key.map(|key| idempotency::look_up(turn.map, &caller.name, key, action));
    let fresh = match fresh.transpose() {
        Ok(fresh) => fresh,
        Err(outcome) => return outcome,
    };
    let outcome = turn.attempt(OPERATION_FUEL, turn.place.quota, |turn| act(turn, caller, action));
    if let Some(fresh) = fresh {
        fresh.remember(turn.map, turn.now, &outcome);
    }
    outcome
}

fn act(turn: &mut Turn, caller: &PrincipalInfo, action: &Action) -> Ending {
    charge(STEP);
    let map = &mut *turn.map;
    match action {
        Action::Execute { application, input } => {
            enter(turn, caller, application, EntryPoint::Execute, input)
        }
        Action::Query { application, input } => {
            enter(turn, caller, application, EntryPoint::Query, input)
        }
        Action::Deploy { application, module, input } => {
            management::deploy(turn, caller, application, module, input)
        }
        Action::Remove { application } => management::remove(map, caller, application),
        Action::Applications => {
            charge(map.usage(APPLICATIONS).bytes as usize);
            Ok(management::list(map, caller))
        }
        Action::Principals => {
            let list = principals::list(map, caller);
            charge(list.len());
            Ok(list)
        }
        Action::Checkpoint => {
            turn.wants_checkpoint = true;
            Ok(Vec::new())
        }
        _ if !grants::is_admin(caller) => Err(Outcome::Denied),
        Action::AddPrincipal { name, key } => principals::add(map, name, *key),
        Action::SetKey { name, key } => principals::set_key(map, name, *key),
        Action::RemovePrincipal { name } => principals::remove(map, name),
        Action::Grant { name, grant } => principals::grant(map, name, grant),
        Action::Revoke { name, grant } => principals::revoke(map, name, grant),
    }
}

fn enter(
    turn: &mut Turn,
    caller: &PrincipalInfo,
    name: &[u8],
    entry: EntryPoint,
    input: &[u8],
) -> Ending {
    // Before the look-up, so that a refusal does not say what exists.
    if !grants::may_call(caller, name) {
        return Err(Outcome::Denied);
    }
    let application = turn.map.load(APPLICATIONS, name).ok_or(Outcome::NoSuchApplication)?;
    turn.call(name, application, entry, Caller::direct(caller), input)
}
