//! Deploying, listing and removing applications.

use crate::applications::{Ending, Turn};
use crate::map::Map;
use crate::principals::{self, check};
use crate::services::Caller;
use crate::tables::{
    self, APPLICATIONS, Application, DATA, LAST_APPLICATION, MODULES, PRINCIPALS, REMOVED,
};
use crate::{grants, runner};
use splitbft_app::interface::EntryPoint;
use splitbft_wire::limits::{MAX_APPLICATIONS, MAX_MODULE, OPERATION_FUEL};
use splitbft_wire::operation::{ApplicationInfo, Mistake, Outcome, PrincipalInfo};
use splitbft_wire::{crypto, encode};

/// What compiling costs a batch for each byte, beyond one operation's fuel.
const COMPILE_FUEL: i64 = 1000;
/// A batch deletes removed applications' data until its journal is this long.
const PURGE_UNTIL: usize = 128 * 1024;

pub fn is_application_name(name: &[u8]) -> bool {
    principals::is_name(name, b"-_.") && !name.iter().any(u8::is_ascii_uppercase)
}

/// The application that `caller` means to change, if it exists.
fn find(map: &Map, caller: &PrincipalInfo, name: &[u8]) -> Result<Option<Application>, Outcome> {
    if !grants::may_deploy(caller, name) {
        return Err(Outcome::Denied);
    }
    check(is_application_name(name), Mistake::BadName)?;
    let found = map.load::<Application>(APPLICATIONS, name);
    check(found.is_none_or(|found| found.module.is_some()), Mistake::Reserved)?;
    Ok(found)
}

/// On any failure the caller undoes these writes, which leaves the old version and its data.
pub fn deploy(
    turn: &mut Turn,
    caller: &PrincipalInfo,
    name: &[u8],
    module: &[u8],
    input: &[u8],
) -> Ending {
    let map = &mut *turn.map;
    let old = find(map, caller, name)?;
    let has_room = old.is_some() || map.usage(APPLICATIONS).entries < MAX_APPLICATIONS;
    check(has_room, Mistake::TooManyApplications)?;
    if module.len() > MAX_MODULE {
        return Err(Outcome::TooLarge);
    }
    turn.burnt += OPERATION_FUEL + COMPILE_FUEL * module.len() as i64;
    let digest = crypto::sha256(&[module]);
    // Which instances are live decides fuel, so it must not depend on what this keep had loaded.
    runner::reset();
    runner::load(map, name, &digest, module).map_err(Outcome::BadModule)?;

    let mut application = old.unwrap_or_else(|| {
        let number = map.load::<u32>(LAST_APPLICATION, &[]).unwrap_or_default() + 1;
        map.store(LAST_APPLICATION, &[], &number);
        let principal = principals::keyless(&principals::of_application(name));
        map.store(PRINCIPALS, &principal.name, &principal);
        Application { number, version: 0, module: None, wake_at: None }
    });
    application.version += 1;
    application.module = Some(digest);
    map.put(&tables::key(MODULES, &application.number.to_be_bytes()), module);
    map.store(APPLICATIONS, name, &application);
    let migrated = turn.call(name, application, EntryPoint::Migrate, Caller::direct(caller), input);
    runner::reset();
    migrated.map(|_| encode(&application.version))
}

pub fn remove(map: &mut Map, caller: &PrincipalInfo, name: &[u8]) -> Ending {
    let number = find(map, caller, name)?.ok_or(Outcome::NoSuchApplication)?.number.to_be_bytes();
    map.erase(APPLICATIONS, name);
    map.erase(MODULES, &number);
    map.erase(PRINCIPALS, &principals::of_application(name));
    map.store(REMOVED, &number, &());
    Ok(Vec::new())
}

/// Deletes some of what removed applications left: all of it at once could overflow a record (R4).
pub fn purge(map: &mut Map) {
    while map.journal_length() < PURGE_UNTIL
        && let Some(removed) = map.first(&[REMOVED])
    {
        let next = map.first(&tables::key(DATA, &removed[1..])).unwrap_or(removed);
        map.delete(&next);
    }
}

pub fn list(map: &Map, caller: &PrincipalInfo) -> Vec<u8> {
    let seen = map.rows(APPLICATIONS).filter(|(name, _)| grants::may_see(caller, name));
    let infos = seen.map(|(name, Application { version, module, .. })| ApplicationInfo {
        name: name.to_vec(),
        version,
        module,
    });
    encode(&infos.collect::<Vec<_>>())
}
