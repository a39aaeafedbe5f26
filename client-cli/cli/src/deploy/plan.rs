//! What must happen for the hosts and the roster to be as the file says.

use super::{Placement, State, Target};
use crate::exit::Usage;
use crate::owners::builtin_modules;
use anyhow::{Context, bail};
use futures_util::future::{join_all, try_join_all};
use splitbft_evidence::{Backend, Implementation, Policy};
use splitbft_owner::{Change, ClusterFile, Link, NamedOwner, Owner, attestation_changes};
use splitbft_wire::link::HostStatus;
use splitbft_wire::{Digest, PublicKey};

/// What the node at an address says of itself.
pub struct Sight {
    /// Its Execution's, which is new at each start.
    pub key: PublicKey,
    pub roster: Option<Digest>,
    pub status: Option<HostStatus>,
}

pub async fn look(address: &str) -> Option<Sight> {
    let mut link = Link::open(address).await.ok()?;
    let description = link.describe().await.ok()?;
    let key = link.evidence[2].hello.key;
    Some(Sight { key, roster: description.roster, status: description.status })
}

pub struct Step<'a> {
    pub placement: &'a Placement,
    pub state: State,
    /// Whether the roster lists the replica.
    pub listed: bool,
    seated: bool,
    /// The backend that it leaves.
    leaves: Option<Backend>,
}

pub struct Plan<'a> {
    pub founds: bool,
    /// What the policy must allow first.
    pub change: Change,
    new_rules: Vec<String>,
    /// Replicas that have no seats come first: they cost the quorum nothing.
    pub steps: Vec<Step<'a>>,
}

impl<'a> Plan<'a> {
    /// It only reads the hosts.
    pub async fn make(
        target: &impl Target,
        owner: &mut Owner,
        file: &ClusterFile,
        placements: &'a [Placement],
    ) -> anyhow::Result<Self> {
        let founds = !owner.is_founded();
        let (mut change, mut policy) = (Change::default(), None);
        if !founds {
            owner.follow().await?;
            change = self::change(owner, file, policy.insert(owner.policy()?))?;
        }
        let states = try_join_all(placements.iter().map(async |placement| {
            let context = || format!("cannot inspect {}", placement.host);
            target.state(placement).await.with_context(context)
        }));
        let sights = join_all(placements.iter().map(|it| look(&it.replica.address)));
        let (states, sights) = tokio::join!(states, sights);

        let mut steps = Vec::new();
        for ((placement, mut state), sight) in placements.iter().zip(states?).zip(sights) {
            let replica = &placement.replica;
            let is_ours = |roster: &Digest| owner.chain().is_ok_and(|it| it.find(roster).is_some());
            if sight.as_ref().and_then(|sight| sight.roster).is_some_and(|it| !is_ours(&it)) {
                bail!(
                    "the node at {} belongs to another cluster, so nothing was changed. \
                     Check the address and --owner",
                    replica.address
                );
            }
            // A founding starts all at once, which would cost a live cluster every seat.
            if founds
                && state == State::Outdated
                && sight.as_ref().is_none_or(|it| it.roster.is_some())
            {
                bail!(
                    "{} already runs a node, which does not answer as a blank one at {}. Nothing \
                     was changed. Check --owner and any firewall, or stop that node",
                    placement.host,
                    replica.address
                );
            }
            let was = policy.iter().flat_map(|it| &it.replicas).find(|it| it.id == replica.id);
            let leaves = was.map(|it| it.backend).filter(|it| *it != replica.backend);
            let seated = was.is_some() && sight.is_some_and(|sight| sight.status.is_some());
            // The owners vouch only for a launch that they made.
            if state == State::Current && !seated && !founds && replica.backend == Backend::EnarxSgx
            {
                state = State::Stopped;
            }
            if state != State::Current || !(seated || founds) {
                steps.push(Step { placement, state, listed: was.is_some(), seated, leaves });
            }
        }
        steps.sort_by_key(|step| step.seated);
        let new_rules = policy.map(|it| attestation_changes(&it.attestation, &file.attestation));
        Ok(Self { founds, change, new_rules: new_rules.unwrap_or_default(), steps })
    }

    pub fn lines(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for Implementation { compartment, language, measurement } in &self.change.allow {
            let (name, hash) = (compartment.name(), hex::encode(measurement));
            lines.push(format!("Allow the {name} module {hash} ({language})."));
        }
        lines.extend(self.new_rules.iter().cloned());
        for Step { placement: Placement { replica, host, .. }, state, listed, leaves, .. } in
            &self.steps
        {
            let verb = match state {
                State::Missing => "Install and start",
                State::Outdated => "Upgrade and restart",
                State::Stopped => "Start",
                State::Current => "Keep",
            };
            let then = match (self.founds, listed) {
                (true, _) => "",
                (false, true) => ", and admit it",
                (false, false) => ", and add it to the roster",
            };
            lines.push(format!(
                "{verb} replica {} on {host} ({}){then}.",
                replica.id, replica.backend
            ));
            if let Some(former) = leaves {
                lines.push(format!("Change its backend from {former} to {}.", replica.backend));
            }
            if replica.backend == Backend::EnarxSgx {
                lines.push(format!("Vouch that {host} launches it on SGX. Nothing proves that."));
            }
        }
        lines.extend(self.founds.then(|| "Found the cluster.".into()));
        lines
    }
}

/// What the file allows beyond the policy. Differences that could lose something are refused.
fn change(owner: &Owner, file: &ClusterFile, policy: &Policy) -> anyhow::Result<Change> {
    for replica in &policy.replicas {
        let flags = match file.replicas.iter().find(|typed| typed.id == replica.id) {
            None => format!("--remove {}", replica.id),
            Some(it) if it.address != replica.address => {
                format!("{} --move-to {}", it.id, it.address)
            }
            Some(_) => continue,
        };
        bail!(Usage(format!(
            "the cluster has replica {} at {}, and the file does not. Mend the file, or first run \
             `splitbft admit {flags}`",
            replica.id, replica.address
        )));
    }
    let roster = owner.chain()?.last().roster();
    let owners = NamedOwner::all(roster, policy)?;
    if (file.threshold, file.quota, file.checkpoint_interval, file.owners.len())
        != (roster.owner_threshold, roster.quota, roster.checkpoint_interval, owners.len())
        || file.owners.iter().any(|owner| !owners.contains(owner))
    {
        bail!(Usage(
            "the file's owners, threshold, quota or checkpoint_interval are not the cluster's, and \
             `deploy` changes none of them. Mend the file; `splitbft admit` changes the owners"
                .into()
        ));
    }
    let mut allow = file.allowed(&builtin_modules())?;
    allow.retain(|new| policy.implementations.iter().all(|it| it.measurement != new.measurement));
    let attestation = Some(file.attestation.clone()).filter(|new| *new != policy.attestation);
    let change = Change { allow, attestation, ..Change::default() };
    if change != Change::default() && roster.owner_threshold > 1 {
        bail!(
            "the file allows modules or evidence that the roster does not, and that takes {} \
             owners. First run `splitbft admit --allow-builtin --attestation FILE --propose \
             PROPOSAL`, with --allow for modules of your own, and have that signed and applied",
            roster.owner_threshold
        );
    }
    Ok(change)
}
