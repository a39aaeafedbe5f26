//! The owner's part: check the keeps' evidence, seat them, and hand out the secret (R18).

use super::directory::Directory;
use crate::keep;
use crate::node::handover::{Announcement, Genesis, Handover};
use anyhow::Context;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use splitbft_client::{Config, Error};
use splitbft_evidence::{Implementation, Policy};
use splitbft_owner::{Candidate, Charter};
use splitbft_wire::crypto::{SigningKey, sha256};
use splitbft_wire::limits::MAX_QUOTA;
use splitbft_wire::roster::Compartment;
use std::fs::OpenOptions;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

const CHECKPOINT_INTERVAL: u32 = 32;

/// Founds a cluster of the announced replicas, and writes owner/, client/ and each genesis file.
pub fn found(directory: &Directory, replicas: &[Announcement]) -> anyhow::Result<Config> {
    let policy = builtin_policy();
    for (index, replica) in replicas.iter().enumerate() {
        let refused = |cause| Error::Trust(format!("replica {index}: {cause}"));
        policy.check(&replica.evidence).map_err(refused)?;
    }
    let policy = String::from_utf8(policy.to_document())?;

    let mut random = StdRng::try_from_rng(&mut getrandom::SysRng)?;
    let [owner_seed, principal_seed, secret]: [[u8; 32]; 3] = random.random();
    let candidates = |replica: &Announcement| {
        replica.evidence.map(|keep| Candidate { hello: keep.hello, measurement: keep.measurement })
    };
    let charter = Charter {
        owners: vec![SigningKey::from_seed(&owner_seed).public()],
        owner_threshold: 1,
        root_principal: SigningKey::from_seed(&principal_seed).public(),
        policy: sha256(&[policy.as_bytes()]),
        checkpoint_interval: CHECKPOINT_INTERVAL,
        quota: MAX_QUOTA,
        replicas: replicas.iter().map(candidates).collect(),
    };
    let splitbft_owner::Genesis { roster, wraps } =
        splitbft_owner::genesis(&charter, &secret, &mut random)?;

    write_secret(&directory.owner().join("owner.key"), "splitbft-owner-1", &owner_seed)?;
    write_secret(&directory.owner().join("cluster.secret"), "splitbft-secret-1", &secret)?;
    let peers: Vec<_> = replicas.iter().map(|replica| replica.address.to_string()).collect();
    let config = Config {
        cluster_id: roster.hash(),
        endpoints: peers.clone(),
        principal_seed,
        timeout: Config::DEFAULT_TIMEOUT,
    };
    config.save(directory.client())?;
    for (index, wrap) in wraps.into_iter().enumerate() {
        let (roster, policy, peers) = (roster.clone(), policy.clone(), peers.clone());
        Genesis { roster, policy, wrap, peers }.publish(&directory.replica(index))?;
    }
    Ok(config)
}

fn builtin_policy() -> Policy {
    let implementations = Compartment::ALL.map(|compartment| Implementation {
        compartment,
        language: "rust".into(),
        measurement: sha256(&[keep::builtin(compartment)]),
    });
    Policy::unprotected(implementations.into())
}

fn write_secret(path: &Path, format: &str, secret: &[u8; 32]) -> anyhow::Result<()> {
    let file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(path);
    file.and_then(|mut file| writeln!(file, "{format}:{}", hex::encode(secret)))
        .with_context(|| format!("cannot write {}", path.display()))
}
