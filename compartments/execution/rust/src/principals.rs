//! Named principals, their keys, and the operations that change them.

use crate::applications::Ending;
use crate::grants;
use crate::idempotency;
use crate::management::is_application_name;
use crate::map::Map;
use crate::tables::{KEYS, PRINCIPALS};
use splitbft_wire::crypto::VerifyingKey;
use splitbft_wire::limits::{
    GRANT_ROOM, MAX_APPLICATION_NAME, MAX_GRANT_PREFIX, MAX_GRANTS, MAX_PRINCIPALS,
};
use splitbft_wire::operation::{Grant, Mistake, Name, Outcome, PrincipalInfo};
use splitbft_wire::{PublicKey, encode};

const ROOT: &[u8] = b"root";
/// No one can add a name that begins so, because none may have a slash.
const APPLICATION: &[u8] = b"app/";

pub fn check(holds: bool, mistake: Mistake) -> Result<(), Outcome> {
    if holds { Ok(()) } else { Err(Outcome::Invalid(mistake)) }
}

/// 1 to 64 letters, digits and `marks`, of which the first is no mark.
pub fn is_name(name: &[u8], marks: &[u8]) -> bool {
    name.first().is_some_and(u8::is_ascii_alphanumeric)
        && name.len() <= MAX_APPLICATION_NAME
        && name.iter().all(|byte| byte.is_ascii_alphanumeric() || marks.contains(byte))
}

fn is_principal_name(name: &[u8]) -> bool {
    is_name(name, b"-_.@:")
}

/// The name under which an application calls others.
pub fn of_application(name: &[u8]) -> Name {
    [APPLICATION, name].concat()
}

pub fn holding(map: &Map, key: &PublicKey) -> Option<PrincipalInfo> {
    map.load(PRINCIPALS, &map.load::<Name>(KEYS, key)?)
}

/// The principal called `name`, if `signer` may act as it. Only an application acts as itself.
pub fn delegated(map: &Map, signer: &PrincipalInfo, name: &[u8]) -> Option<PrincipalInfo> {
    is_principal_name(name).then_some(())?;
    map.load(PRINCIPALS, name).filter(|other| grants::may_act_as(signer, other))
}

pub fn keyless(name: &[u8]) -> PrincipalInfo {
    PrincipalInfo { name: name.to_vec(), key: None, grants: Vec::new() }
}

/// Stores `principal` with `key` in place of the one that it has.
fn store(map: &mut Map, mut principal: PrincipalInfo, key: Option<PublicKey>) {
    if let Some(old) = std::mem::replace(&mut principal.key, key) {
        map.erase(KEYS, &old);
    }
    if let Some(new) = key {
        map.store(KEYS, &new, &principal.name);
    }
    map.store(PRINCIPALS, &principal.name, &principal);
}

/// The owners' way back in: it works whoever holds `key` now.
pub fn set_root(map: &mut Map, key: &PublicKey) {
    if let Some(holder) = holding(map, key) {
        store(map, holder, None);
    }
    let root = map.load(PRINCIPALS, ROOT).unwrap_or_else(|| keyless(ROOT));
    store(map, PrincipalInfo { grants: vec![Grant::Admin], ..root }, Some(*key));
}

fn find(map: &Map, name: &[u8]) -> Result<PrincipalInfo, Outcome> {
    check(name != ROOT, Mistake::Reserved)?;
    map.load(PRINCIPALS, name).ok_or(Outcome::Invalid(Mistake::NoSuchPrincipal))
}

fn give_key(map: &mut Map, principal: PrincipalInfo, key: Option<PublicKey>) -> Ending {
    if let Some(key) = &key {
        check(VerifyingKey::import(key).is_some(), Mistake::BadKey)?;
        check(principal.key == Some(*key) || holding(map, key).is_none(), Mistake::KeyTaken)?;
    }
    store(map, principal, key);
    Ok(Vec::new())
}

pub fn add(map: &mut Map, name: &[u8], key: Option<PublicKey>) -> Ending {
    check(is_principal_name(name), Mistake::BadName)?;
    check(map.load::<PrincipalInfo>(PRINCIPALS, name).is_none(), Mistake::NameTaken)?;
    // Or it could collect the outcomes that are remembered for a removed namesake.
    check(idempotency::room_of(map, name) == 0, Mistake::NameTaken)?;
    check(map.usage(PRINCIPALS).entries < MAX_PRINCIPALS, Mistake::TooManyPrincipals)?;
    give_key(map, keyless(name), key)
}

pub fn set_key(map: &mut Map, name: &[u8], key: Option<PublicKey>) -> Ending {
    let principal = find(map, name)?;
    check(!name.starts_with(APPLICATION), Mistake::Reserved)?;
    give_key(map, principal, key)
}

pub fn remove(map: &mut Map, name: &[u8]) -> Ending {
    let principal = find(map, name)?;
    check(!name.starts_with(APPLICATION), Mistake::Reserved)?;
    if let Some(key) = principal.key {
        map.erase(KEYS, &key);
    }
    map.erase(PRINCIPALS, name);
    Ok(Vec::new())
}

pub fn grant(map: &mut Map, name: &[u8], grant: &Grant) -> Ending {
    let mut principal = find(map, name)?;
    // Or whoever may upgrade the application would hold these too.
    let is_for_people = matches!(grant, Grant::Admin | Grant::Delegate(_));
    check(!(is_for_people && name.starts_with(APPLICATION)), Mistake::Reserved)?;
    match grant {
        Grant::Read { application, prefix } | Grant::Write { application, prefix } => {
            check(is_application_name(application), Mistake::BadName)?;
            if prefix.len() > MAX_GRANT_PREFIX {
                return Err(Outcome::TooLarge);
            }
        }
        Grant::Call(Some(application)) | Grant::Deploy(Some(application)) => {
            check(is_application_name(application), Mistake::BadName)?;
        }
        Grant::Delegate(Some(other)) => check(is_principal_name(other), Mistake::BadName)?,
        Grant::Admin | Grant::Call(None) | Grant::Deploy(None) | Grant::Delegate(None) => {}
    }
    if !principal.grants.contains(grant) {
        let has_room = map.usage(PRINCIPALS).bytes < GRANT_ROOM;
        check(has_room && principal.grants.len() < MAX_GRANTS, Mistake::TooManyGrants)?;
        principal.grants.push(grant.clone());
        map.store(PRINCIPALS, name, &principal);
    }
    Ok(Vec::new())
}

pub fn revoke(map: &mut Map, name: &[u8], grant: &Grant) -> Ending {
    let mut principal = find(map, name)?;
    check(principal.grants.contains(grant), Mistake::NoSuchGrant)?;
    principal.grants.retain(|held| held != grant);
    map.store(PRINCIPALS, name, &principal);
    Ok(Vec::new())
}

pub fn list(map: &Map, caller: &PrincipalInfo) -> Vec<u8> {
    if !grants::is_admin(caller) {
        return encode(&vec![caller]);
    }
    encode(&map.rows::<PrincipalInfo>(PRINCIPALS).map(|(_, row)| row).collect::<Vec<_>>())
}
