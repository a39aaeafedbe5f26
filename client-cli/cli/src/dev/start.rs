//! Founding a cluster (R18), and resuming one by recovery (R20).

use super::{DEFAULT_PORT, DEFAULT_REPLICAS, Directory, Options, Replicas, addresses, survey};
use crate::exit::{self, Usage};
use crate::{node, owners};
use anyhow::{Context, bail};
use splitbft_client::Config;
use splitbft_evidence::Replica;
use splitbft_owner::{ClusterFile, Layout, Owner, Recovered, Recovery};

pub async fn found(
    options: &Options,
    directory: &mut Directory,
    replicas: &mut Replicas,
) -> anyhow::Result<Owner> {
    let count = options.replicas.unwrap_or(DEFAULT_REPLICAS);
    let addresses = addresses(options.port.unwrap_or(DEFAULT_PORT), count)?;
    let backends = options.layout.backends(count)?;
    let layout = options.layout.install(count, &directory.modules())?;
    exit::note(format_args!("starting {count} replicas in {}", directory.root().display()));
    let listed = replicas.start_new(directory, &addresses, &layout, &backends).await?;

    let mut owner = Owner::create(directory.owner())?;
    let mut file = ClusterFile { layout, ..ClusterFile::single(owner.public_key(), listed) };
    file.quota = options.quota.unwrap_or(file.quota);
    file.write(&directory.cluster_file())?;
    let founding = async {
        survey::await_answers(&file.replicas).await?;
        Ok(owner.found(&file, &owners::builtin_modules(), &owners::reporter()).await?)
    };
    let root = replicas.needed_for(founding).await?;
    owner.finish_founding()?;
    directory.finish(&Config::new(owner.chain()?.cluster_id(), super::endpoints(&owner)?, root))?;
    Ok(owner)
}

pub async fn resume(
    options: &Options,
    directory: &Directory,
    replicas: &mut Replicas,
) -> anyhow::Result<Owner> {
    let root = directory.root().display();
    let mut owner = Owner::open(directory.owner())?;
    let mut listed = owner.policy()?.replicas;
    check_options(options, &listed, owner.chain()?.last().roster().quota).map_err(
        |(flag, fact)| {
            Usage(format!(
                "the cluster in {root} has {fact}, and {flag} does not change that. Leave {flag} \
                 out to resume it, or name a new directory with --dir"
            ))
        },
    )?;
    let file = directory.cluster_file();
    if !file.exists() {
        restore_file(directory, &owner)?;
    }
    let layout = ClusterFile::read(&file)?.layout;
    if let Some(flag) = options.layout.conflict(&layout, &directory.modules())? {
        bail!(Usage(format!(
            "the cluster in {root} has other modules, and {flag} does not change them. Leave \
             {flag} out to resume it, or edit {}",
            file.display()
        )));
    }
    if !listed.iter().any(|replica| directory.replica(replica.id).join("log").exists()) {
        bail!(
            "no replica has a log in {root}, so there is nothing to resume. Nothing was changed. \
             Put the replicas' directories back, restore a backup, or name a new one with --dir"
        );
    }

    exit::note(format_args!("resuming {} replicas in {root}", listed.len()));
    loop {
        for replica in &listed {
            if !replicas.runs(replica.id) {
                start_again(directory, replicas, replica).await?;
            }
        }
        let own = replicas.among(listed.clone());
        replicas.needed_for(survey::await_answers(&own)).await?;
        // An `admit` that was cut short leaves the disks with a later roster than the owner's.
        owner.follow().await?;
        let earlier = std::mem::replace(&mut listed, owner.policy()?.replicas);
        if earlier == listed {
            break;
        }
        let stays = |id| earlier.iter().any(|replica| replica.id == id && listed.contains(replica));
        replicas.stop_where(|id| !stays(id)).await;
    }
    replicas.needed_for(recover(&mut owner)).await.context("cannot resume the cluster")?;
    Ok(owner)
}

/// Writes `cluster.toml` from the owner's last roster.
pub fn restore_file(directory: &Directory, owner: &Owner) -> anyhow::Result<()> {
    let (roster, policy) = (owner.chain()?.last().roster(), owner.policy()?);
    let file = ClusterFile {
        quota: roster.quota,
        checkpoint_interval: roster.checkpoint_interval,
        layout: Layout::of(roster, &policy),
        ..ClusterFile::single(owner.public_key(), policy.replicas)
    };
    Ok(file.write(&directory.cluster_file())?)
}

/// An error names the option that conflicts, and the fact that it conflicts with.
fn check_options(
    options: &Options,
    replicas: &[Replica],
    quota: u64,
) -> Result<(), (&'static str, String)> {
    let Replica { id, address, .. } = &replicas[0];
    let fits =
        |port: u16| port == 0 || address.ends_with(&format!(":{}", port.saturating_add(*id)));
    if options.replicas.is_some_and(|count| usize::from(count) != replicas.len()) {
        Err(("--replicas", format!("{} replicas", replicas.len())))
    } else if options.port.is_some_and(|port| !fits(port)) {
        Err(("--port", format!("replica {id} on {address}")))
    } else if let Some(Replica { id, backend, .. }) = options.layout.on_other_backend(replicas) {
        Err(("--backend", format!("replica {id} on {backend}")))
    } else if options.quota.is_some_and(|given| given != quota) {
        Err(("--quota", format!("a quota of {quota} bytes")))
    } else {
        Ok(())
    }
}

/// Starts a replica of an existing cluster, unless `admit` has put it on another machine.
pub async fn start_again(
    directory: &Directory,
    replicas: &mut Replicas,
    Replica { id, address, backend }: &Replica,
) -> anyhow::Result<()> {
    let Some(listen) = node::resolve(address).ok().filter(|listen| listen.ip().is_loopback())
    else {
        exit::note(format_args!("replica {id} is on {address}, not on loopback; start it there"));
        return Ok(());
    };
    let fix = "a cluster keeps its ports, so stop what listens there, such as a `splitbft node`";
    replicas.start(directory, *id, listen, *backend, None, fix).await.map(drop)
}

/// Signs the best history on the disks over to the waiting nodes, with nobody to check it.
pub async fn recover(owner: &mut Owner) -> anyhow::Result<()> {
    exit::note(
        "recovering unattended. This is the weaker mode: nobody checks what the disks hold, \
         so only a client that saw more would notice older copies",
    );
    // A newer binary has other modules, and must be able to resume the cluster.
    let recovery =
        Recovery { allow: owners::builtin_modules(), accept_empty: true, ..Recovery::default() };
    let Recovered { epoch, height } = owner.recover(&recovery, &owners::reporter()).await?;
    exit::note(format_args!(
        "recovered in epoch {epoch}: kept the longest history on the disks, up to height {height}"
    ));
    Ok(())
}
