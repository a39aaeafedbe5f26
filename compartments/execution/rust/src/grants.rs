//! What a principal's grants allow. All else is denied (R11).

use crate::applications::KV;
use splitbft_app::interface::Access;
use splitbft_wire::operation::{Grant, Name, PrincipalInfo};

/// Whether `principal` is an admin, or has a grant that passes `test`.
fn has(principal: &PrincipalInfo, test: impl Fn(&Grant) -> bool) -> bool {
    principal.grants.iter().any(|grant| matches!(grant, Grant::Admin) || test(grant))
}

fn includes(scope: &Option<Name>, name: &[u8]) -> bool {
    scope.as_ref().is_none_or(|only| only == name)
}

pub fn is_admin(principal: &PrincipalInfo) -> bool {
    has(principal, |_| false)
}

pub fn may_call(principal: &PrincipalInfo, name: &[u8]) -> bool {
    has(principal, |grant| match grant {
        Grant::Call(scope) => includes(scope, name),
        // Only kv is known to check ranges. Another application might let a reader write.
        Grant::Read { application, .. } | Grant::Write { application, .. } => {
            name == KV && application == KV
        }
        _ => false,
    })
}

pub fn may_deploy(principal: &PrincipalInfo, name: &[u8]) -> bool {
    has(principal, |grant| matches!(grant, Grant::Deploy(scope) if includes(scope, name)))
}

/// Whether the principal may learn that the application exists.
pub fn may_see(principal: &PrincipalInfo, name: &[u8]) -> bool {
    may_call(principal, name) || may_deploy(principal, name)
}

pub fn may_act_as(principal: &PrincipalInfo, other: &PrincipalInfo) -> bool {
    principal.name == other.name
        || has(principal, |grant| match grant {
            Grant::Delegate(Some(name)) => *name == other.name,
            Grant::Delegate(None) => !is_admin(other),
            _ => false,
        })
}

pub fn covers(
    principal: &PrincipalInfo,
    name: &[u8],
    wanted: Access,
    start: &[u8],
    end: Option<&[u8]>,
) -> bool {
    has(principal, |grant| match (grant, wanted) {
        (Grant::Read { application, prefix }, Access::Read)
        | (Grant::Write { application, prefix }, Access::Write) => {
            // A range that ends before every key asks for any grant at all.
            application == name
                && (end == Some(&[]) || start.starts_with(prefix) && ends_within(prefix, end))
        }
        _ => false,
    })
}

/// Whether `end` is at most the first key above all that begin with `prefix`, if there is one.
fn ends_within(prefix: &[u8], end: Option<&[u8]>) -> bool {
    let Some(last) = prefix.iter().rposition(|byte| *byte < u8::MAX) else { return true };
    let above = prefix[..last].iter().copied().chain([prefix[last] + 1]);
    end.is_some_and(|end| end.iter().copied().le(above))
}
