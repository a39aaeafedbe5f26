//! `splitbft backup restore`: a new cluster that goes on from a backup.

use super::seed::seed;
use super::verify::Backup;
use super::{Source, summary};
use crate::connection::values::endpoint;
use crate::dev::{Directory, Replicas, addresses, restore_file};
use crate::exit::{self, Untrusted, Usage};
use crate::owners::{self, Location};
use crate::progress::Progress;
use crate::signals;
use anyhow::{bail, ensure};
use serde_json::json;
use splitbft_client::Config;
use splitbft_evidence::{Attestation, Backend, Policy, Replica};
use splitbft_owner::{Layout, Owner, Proposal, Restore};
use splitbft_wire::crypto::SigningKey;
use splitbft_wire::limits::MAX_REVISION_FLOOR;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

const _: () = assert!(MAX_REVISION_FLOOR == splitbft_kv::api::limits::MAX_FLOOR as u64);

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("target").required(true), after_help = "\
The new cluster has a new id, and the old one may go on running. Principals keep their keys.

Examples:
  splitbft backup restore monday.backup --cluster old --dir new && splitbft dev --dir new

  # On nodes of your own, of which at least one was seeded by `backup seed`:
  splitbft backup restore monday.backup --owner alice --propose restore.proposal \\
      --nodes a:7400,b:7400,c:7400,d:7400")]
pub struct Options {
    #[command(flatten)]
    source: Source,
    /// Make a `dev` cluster in this new or empty directory. One owner's word must be enough
    #[arg(long, value_name = "DIR", group = "target")]
    dir: Option<PathBuf>,
    /// With --dir: replica I listens on this port plus I. 0 picks free ports
    #[arg(long, default_value_t = 0, conflicts_with = "propose")]
    port: u16,
    /// Write a proposal for the owners to sign and apply with `splitbft recover`
    #[arg(long, value_name = "FILE", group = "target", requires = "nodes")]
    propose: Option<PathBuf>,
    /// With --propose: each waiting node's host:port. They become replicas 0, 1, 2 and so on
    #[arg(long, value_name = "ADDRESSES", value_delimiter = ',', conflicts_with = "dir")]
    #[arg(value_parser = endpoint)]
    nodes: Vec<String>,
    /// What runs the nodes' keeps [default: what ran the backup's]
    #[arg(long)]
    backend: Option<Backend>,
    #[command(flatten)]
    rules: owners::Rules,
    /// Raise the store's revision to this, and compact there. 0 keeps the revision and the history
    /// [default: the microseconds since 1970]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(..=MAX_REVISION_FLOOR))]
    revision_floor: Option<u64>,
}

pub async fn run(options: Options, location: &Location, json: bool) -> anyhow::Result<()> {
    let stop = signals::stop_requested()?;
    let (mut directory, mut replicas) = (None, Replicas::default());
    let work = async {
        let owner = location.open()?;
        let backup = options.source.verify().await?;
        check_origin(&backup, &owner)?;
        // No cluster makes a million revisions a second, so this is above any that was given out.
        let now = SystemTime::UNIX_EPOCH.elapsed()?.as_micros() as u64;
        let (revision_floor, attestation) =
            (options.revision_floor.unwrap_or(now), options.rules.read()?);
        let policy = Policy::parse(&backup.contents.chain.last().step.decision.policy)?;
        let backend = options.backend.or(policy.sole_backend());
        let backend = backend.ok_or(splitbft_owner::Error::WhichBackend)?;
        let plan = Plan { backup, owner, revision_floor, backend, attestation };
        match (&options.dir, &options.propose) {
            (Some(path), _) => {
                plan.check_alone()?;
                let directory = directory.insert(Directory::claim(path).await?);
                let root = Config::load(location.connection.directory()).ok();
                plan.make_dev(directory, &mut replicas, options.port, root, json).await
            }
            (_, Some(path)) => plan.write_proposal(path, &options.nodes, json).await,
            _ => unreachable!("clap requires one of them"),
        }
    };
    let result = super::unless(stop, work).await;
    // The replicas go first: an unfinished directory is removed when it drops.
    replicas.stop().await;
    result
}

fn check_origin(backup: &Backup, owner: &Owner) -> anyhow::Result<()> {
    let (ours, theirs) = (owner.chain()?, &backup.contents.chain);
    let text = format!(
        "{} is a backup of cluster {}, but {} is an owner of cluster {}. \
         Name that cluster with --cluster, or one of its owners with --owner",
        backup.path.display(),
        hex::encode(theirs.cluster_id()),
        owner.directory().display(),
        hex::encode(ours.cluster_id()),
    );
    // A cluster that was itself restored has the same secret, and its owners hold the old shares.
    ensure!(ours.find(&theirs.cluster_id()).is_some(), Untrusted(text));
    ensure!(ours.heeds(theirs), splitbft_owner::Error::Rival);
    Ok(())
}

struct Plan {
    backup: Backup,
    owner: Owner,
    revision_floor: u64,
    backend: Backend,
    attestation: Option<Attestation>,
}

impl Plan {
    fn check_alone(&self) -> Result<(), Usage> {
        if self.backend.needs_sgx() {
            let fix = "Use --propose and --nodes, or give --backend and --attestation";
            return Err(Usage(format!("a `dev` cluster cannot run on {}. {fix}", self.backend)));
        }
        match self.backup.contents.chain.last().roster().owner_threshold {
            1 => Ok(()),
            threshold => Err(Usage(format!(
                "restoring this cluster takes {threshold} owners. Use --propose and --nodes in \
                 place of --dir; see `splitbft backup restore --help`"
            ))),
        }
    }

    /// The owners judge what the nodes' disks hold, which must be this file.
    async fn propose(&self, restore: Restore) -> anyhow::Result<Proposal> {
        let (revision_floor, attestation) = (self.revision_floor, self.attestation.clone());
        let restore = Restore { revision_floor, attestation, ..restore };
        let proposal = self.owner.propose_restore(&restore, &owners::reporter()).await?;
        let (roster, contents) = (proposal.roster(), &self.backup.contents);
        let kept = (roster.predecessor, roster.kept.map_or(0, |kept| kept.height));
        ensure!(
            kept == (contents.chain.last().hash, contents.top()),
            "the nodes hold a history up to height {}, which is not {} (height {}). \
             Start them on fresh directories, and seed those from this file",
            kept.1,
            self.backup.path.display(),
            contents.top(),
        );
        Ok(proposal)
    }

    async fn make_dev(
        &self,
        directory: &mut Directory,
        nodes: &mut Replicas,
        port: u16,
        old_client: Option<Config>,
        json: bool,
    ) -> anyhow::Result<()> {
        let old = self.backup.contents.chain.last().roster();
        let count = old.members.len() as u16;
        let addresses = addresses(port, count)?;
        let folders: Vec<_> = (0..count).map(|id| directory.replica(id)).collect();
        seed(&self.backup, &folders, &Progress::default()).await?;

        let public = |seed: &[u8; 32]| SigningKey::from_seed(seed).public();
        let at_hand = old_client.map(|config| config.principal_seed);
        let at_hand = at_hand.filter(|seed| public(seed) == old.root_principal);
        let root = at_hand.unwrap_or_else(rand::random);
        let mut policy = Policy::parse(&self.backup.contents.chain.last().step.decision.policy)?;
        (0..).zip(&mut policy.replicas).for_each(|(id, replica)| replica.id = id);
        let layout = Layout::of(old, &policy);
        let backends = vec![self.backend; count.into()];
        let replicas = nodes.start_new(directory, &addresses, &layout, &backends).await?;
        let restore = Restore {
            replicas: replicas.clone(),
            allow: owners::builtin_modules(),
            root_principal: Some(public(&root)),
            ..Restore::default()
        };
        let found = async {
            let (proposal, report) = (self.propose(restore).await?, owners::reporter());
            Ok(self.owner.apply_restore(&proposal, directory.owner(), &report).await?)
        };
        let owner = nodes.needed_for(found).await?;

        let cluster_id = owner.chain()?.cluster_id();
        let endpoints = replicas.iter().map(|replica| replica.address.clone()).collect();
        restore_file(directory, &owner)?;
        directory.finish(&Config::new(cluster_id, endpoints, root))?;
        if at_hand.is_none() {
            exit::note("root's key was not at hand, so root has a new one, in client/");
        }
        let path = directory.root().to_string_lossy();
        let next = format!("Start it with:\n  {}", exit::command_line(&["dev", "--dir", &path]));
        self.announce("restored", &cluster_id, ("directory", &path), &next, json)
    }

    async fn write_proposal(
        &self,
        path: &Path,
        nodes: &[String],
        json: bool,
    ) -> anyhow::Result<()> {
        if path.exists() {
            bail!("{} exists. Name a new file for the proposal", path.display());
        }
        let replicas = (0..).zip(nodes).map(|(id, address)| Replica {
            id,
            address: address.clone(),
            backend: self.backend,
        });
        let proposal =
            self.propose(Restore { replicas: replicas.collect(), ..Restore::default() }).await?;
        proposal.write(path)?;

        let (path, owner) = (path.to_string_lossy(), self.owner.directory().to_string_lossy());
        let apply =
            exit::command_line(&["recover", "--apply", &path, "--owner", &owner, "--into", "NEW"]);
        let mut next = format!("Apply it, naming a new owner's directory:\n  {apply}");
        if let more @ 1.. = self.backup.contents.chain.last().roster().owner_threshold - 1 {
            let sign = exit::command_line(&["recover", "--sign", &path, "--owner", "DIR"]);
            next = format!("Have {more} more of the owners sign it:\n  {sign}\n{next}");
        }
        self.announce("proposed", &proposal.roster().hash(), ("proposal", &path), &next, json)
    }

    fn announce(
        &self,
        done: &str,
        cluster_id: &[u8; 32],
        (kind, path): (&str, &str),
        next: &str,
        json: bool,
    ) -> anyhow::Result<()> {
        let (id, floor) = (hex::encode(cluster_id), self.revision_floor);
        if json {
            let backup = summary(&self.backup);
            exit::print(
                json!({"cluster_id": id, kind: path, "revision_floor": floor, "backup": backup}),
            )?;
        } else {
            let height = self.backup.contents.top();
            exit::print(format_args!(
                "{done} cluster {id} in {path}, from height {height}, with revision floor {floor}"
            ))?;
            exit::note(next);
        }
        Ok(())
    }
}
