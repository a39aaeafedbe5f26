//! A decision in plain words, from how its roster differs from one that the owner has verified.

use crate::directory::policy_of;
use crate::survey::keys;
use crate::{Error, NamedOwner};
use splitbft_evidence::{Attestation, Backend, Implementation, Policy, Replica, Sgx};
use splitbft_wire::Digest;
use splitbft_wire::crypto::sha256;
use splitbft_wire::decision::Decision;
use splitbft_wire::roster::{Compartment, Member, Roster};
use std::collections::BTreeSet;

/// One line for each thing that `next` changes.
pub(crate) fn difference(known: &Decision, next: &Decision) -> Result<Vec<String>, Error> {
    let (before, after) = (policy_of(known)?, policy_of(next)?);
    let mut lines = Vec::new();
    history(&known.roster, &next.roster, &mut lines);
    replicas((&known.roster, &before), (&next.roster, &after), &mut lines);
    modules(&before, &after, &mut lines);
    let owners = NamedOwner::all(&known.roster, &before)?;
    self::owners(&owners, &NamedOwner::all(&next.roster, &after)?, &mut lines);
    lines.extend(changes(settings(&known.roster), settings(&next.roster)));
    lines.extend(attestation_changes(&before.attestation, &after.attestation));
    Ok(lines)
}

/// One line for each rule for evidence that differs.
pub fn attestation_changes(before: &Attestation, after: &Attestation) -> Vec<String> {
    changes(rules(before), rules(after))
}

type Setting = (&'static str, String);

fn changes(before: Vec<Setting>, after: Vec<Setting>) -> Vec<String> {
    let changed = before.into_iter().zip(after).filter(|(old, new)| old != new);
    changed.map(|((name, old), (_, new))| format!("Change {name} from {old} to {new}.")).collect()
}

/// Every field that is not told in its own words. A new field of the roster must be placed here.
fn settings(roster: &Roster) -> Vec<Setting> {
    let Roster {
        behaviour,
        checkpoint_interval,
        quota,
        root_principal,
        owner_threshold,
        // A successor's are fixed by `Roster::follows`.
        version: _,
        epoch: _,
        secret_generation: _,
        secret_commitment: _,
        // Told in their own words.
        cluster: _,
        predecessor: _,
        recoveries: _,
        kept: _,
        policy: _,
        owners: _,
        members: _,
    } = roster;
    vec![
        ("the number of owners who must sign", owner_threshold.to_string()),
        ("root's public key", hex::encode(root_principal)),
        ("the quota in bytes", quota.to_string()),
        ("the checkpoint interval", checkpoint_interval.to_string()),
        ("the behaviour version", behaviour.to_string()),
    ]
}

fn rules(attestation: &Attestation) -> Vec<Setting> {
    let Attestation { accept_unprotected, vouch_for_launch, sgx } = attestation;
    let Sgx { enclaves, tcb_statuses, advisories, pccs, pccs_certificate, test_root } =
        sgx.clone().unwrap_or_default();
    let enclaves: Vec<_> = enclaves.iter().map(|enclave| enclave.0).collect();
    let fingerprint = |bytes: &[u8], otherwise: &str| match bytes {
        [] => otherwise.to_owned(),
        bytes => format!("one with the hash {}", hex::encode(sha256(&[bytes]))),
    };
    let pccs_certificate = pccs_certificate.unwrap_or_default();
    vec![
        ("whether unprotected keeps are accepted", accept_unprotected.to_string()),
        ("whether the owners may vouch for a launch", vouch_for_launch.to_string()),
        ("the allowed enclaves", format!("[{}]", hashes(&enclaves))),
        ("the allowed TCB statuses", format!("{tcb_statuses:?}")),
        ("the allowed advisories", format!("{advisories:?}")),
        ("the PCCS", format!("{:?}", pccs.unwrap_or_default())),
        ("the PCCS's certificate", fingerprint(pccs_certificate.as_bytes(), "a public one")),
        ("the root that quotes must chain to", fingerprint(&test_root, "Intel's")),
    ]
}

fn history(known: &Roster, next: &Roster, lines: &mut Vec<String>) {
    let Some(kept) = next.kept else { return };
    let action = match next.cluster {
        Some(_) => format!("Recover the cluster (recovery {})", next.recoveries),
        None => format!("Start a new cluster, {}, from a backup", hex::encode(next.hash())),
    };
    let epoch = next.epoch.saturating_sub(1);
    lines.push(format!("{action}: keep epoch {epoch} up to height {}, and no more.", kept.height));
    if next.predecessor != known.hash() {
        lines.push(format!(
            "That is not the roster last known here, which is of epoch {}.",
            known.epoch
        ));
    }
    match kept.revision_floor {
        0 if next.cluster.is_some() => {}
        0 => lines.push("Go on from the backup's revision, so revisions may repeat.".into()),
        floor => lines.push(format!("Go on from revision {floor} or above.")),
    }
}

fn hashes(measurements: &[Digest]) -> String {
    measurements.iter().map(hex::encode).collect::<Vec<_>>().join(", ")
}

fn replicas(before: (&Roster, &Policy), after: (&Roster, &Policy), lines: &mut Vec<String>) {
    for Replica { id, address, .. } in &before.1.replicas {
        if after.1.seat_of(*id).is_none() {
            lines.push(format!("Remove replica {id} at {}.", address.escape_debug()));
        }
    }
    for (Replica { id, address, backend }, member) in after.1.replicas.iter().zip(&after.0.members)
    {
        let seat = before.1.seat_of(*id).map(usize::from);
        let old = seat.map(|seat| (&before.1.replicas[seat], &before.0.members[seat]));
        let shown = address.escape_debug();
        match old {
            None => lines.push(format!("Add replica {id} at {shown}, on {backend}.")),
            Some((Replica { address: from, backend: former, .. }, old)) => {
                if former != backend {
                    lines
                        .push(format!("Change replica {id}'s backend from {former} to {backend}."));
                }
                if from != address {
                    lines.push(format!(
                        "Move replica {id} from {} to {shown}.",
                        from.escape_debug()
                    ));
                }
                if keys(old) != keys(member) {
                    lines.push(format!("Give replica {id}'s seats to the new keeps at {shown}."));
                } else if before.1.admissions.get(id) != after.1.admissions.get(id) {
                    lines.push(format!("Replace the archived evidence of replica {id}."));
                }
            }
        }
        if *backend == Backend::EnarxSgx && old.is_none_or(|(_, old)| keys(old) != keys(member)) {
            lines.push(format!(
                "Vouch that replica {id}'s host launched these modules on SGX. Nothing proves it."
            ));
        }
        allowances(*id, old.map(|(_, old)| old), member, (before.1, after.1), lines);
    }
}

/// Tells a seat's modules, unless they change only by what the whole cluster allows or retires.
fn allowances(
    id: u16,
    old: Option<&Member>,
    member: &Member,
    (before, after): (&Policy, &Policy),
    lines: &mut Vec<String>,
) {
    let lists = |policy: &Policy, hash: &Digest| {
        policy.implementations.iter().any(|module| module.measurement == *hash)
    };
    for compartment in Compartment::ALL {
        let new = &member.holder(compartment).measurements;
        let languages = |policy: &Policy, member: &Member| {
            let names = policy.languages(compartment, member.holder(compartment));
            let names: BTreeSet<_> = names.map(|name| name.escape_debug().to_string()).collect();
            Vec::from_iter(names).join(" or ")
        };
        let (then, now) = (old.map(|old| languages(before, old)), languages(after, member));
        if let Some(then) = then.filter(|then| *then != now) {
            lines.push(format!(
                "Change replica {id}'s {} from {then} to {now}.",
                compartment.name()
            ));
        }
        let implied = old.map(|old| &old.holder(compartment).measurements).is_some_and(|old| {
            old.iter().all(|hash| new.contains(hash) || !lists(after, hash))
                && new
                    .iter()
                    .all(|hash| old.contains(hash) || !lists(before, hash) && lists(after, hash))
        });
        if !implied {
            lines.push(format!(
                "Replica {id}'s {} may run {} ({now}).",
                compartment.name(),
                hashes(new)
            ));
        }
    }
}

fn missing<'a, T: PartialEq>(these: &'a [T], from: &'a [T]) -> impl Iterator<Item = &'a T> {
    these.iter().filter(|item| !from.contains(item))
}

fn modules(before: &Policy, after: &Policy, lines: &mut Vec<String>) {
    let (before, after) = (&before.implementations, &after.implementations);
    for (verb, these, from) in [("Retire", before, after), ("Allow", after, before)] {
        for Implementation { compartment, language, measurement } in missing(these, from) {
            let (name, language) = (compartment.name(), language.escape_debug());
            lines.push(format!(
                "{verb} the {name} module {} ({language}).",
                hex::encode(measurement)
            ));
        }
    }
}

fn owners(before: &[NamedOwner], after: &[NamedOwner], lines: &mut Vec<String>) {
    for (verb, these, from) in [("Remove", before, after), ("Add", after, before)] {
        for NamedOwner { name, key } in missing(these, from) {
            lines.push(format!("{verb} the owner {name:?}, with the key {key}."));
        }
    }
}
