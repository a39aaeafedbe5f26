//! Keeping a running cluster in service: by admission, and by recovery when no quorum is left.

use super::survey::{self, Seen};
use super::{Directory, Replicas, start};
use crate::{exit, owners};
use splitbft_evidence::Replica;
use splitbft_owner::{ClusterFile, Event, Owner};
use splitbft_wire::roster::{Compartment, Roster};
use std::convert::Infallible;
use std::time::{Duration, SystemTime};
use tokio::time::sleep;

const LOOK_PERIOD: Duration = Duration::from_millis(500);
/// The owner's roster lags behind an `admit` for a moment, so one look proves nothing.
const LOOKS_TO_BE_SURE: u32 = 3;
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(5);

pub async fn tend(directory: &Directory, replicas: &mut Replicas) -> anyhow::Result<Infallible> {
    let mut books = Books::open(directory)?;
    loop {
        let own = replicas.processes();
        let serving = async {
            tokio::select! {
                never = admit(directory) => match never {},
                stale = await_loss(directory, &mut books, &own) => stale,
            }
        };
        let stale = replicas.watched_during(serving).await?;
        if let Err(error) = recover(directory, replicas, &mut books.owner, stale).await {
            exit::note(format_args!("the recovery failed, and will be tried again: {error:#}"));
            replicas.watched_during(sleep(PAUSE_AFTER_FAILURE)).await;
        }
    }
}

/// If admission fails for good, the cluster is still worth running.
async fn admit(directory: &Directory) -> Infallible {
    let show = owners::reporter();
    let report = |event| match event {
        // Its advice is for owners who recover by hand.
        Event::NeedsRecovery { .. } => {}
        event => show(event),
    };
    let watch = async { Owner::open(directory.owner())?.watch(&report).await };
    let Err(error) = watch.await;
    exit::note(format_args!("restarted keeps are no longer admitted: {error}"));
    std::future::pending().await
}

/// The owner's directory, which the watcher and the user's `admit` write too.
struct Books {
    owner: Owner,
    modified: Option<SystemTime>,
}

impl Books {
    fn open(directory: &Directory) -> anyhow::Result<Self> {
        Ok(Self { owner: Owner::open(directory.owner())?, modified: None })
    }

    fn last_written(&self) -> Option<SystemTime> {
        self.owner.public_file().metadata().and_then(|file| file.modified()).ok()
    }

    async fn await_change(&self) {
        while self.last_written() == self.modified {
            sleep(LOOK_PERIOD).await;
        }
    }

    fn refresh(&mut self, directory: &Directory) {
        let modified = self.last_written();
        if std::mem::replace(&mut self.modified, modified) != modified
            && let Err(error) = self.reload(directory)
        {
            exit::note(format_args!("warning: {error:#}"));
        }
    }

    /// A node that is started by hand finds its address in cluster.toml, so that follows suit.
    fn reload(&mut self, directory: &Directory) -> anyhow::Result<()> {
        let owner = Owner::open(directory.owner())?;
        let replicas = owner.policy()?.replicas;
        self.owner = owner;
        let path = directory.cluster_file();
        let file = match ClusterFile::read(&path) {
            Ok(file) if file.replicas == replicas => return Ok(()),
            Ok(file) => ClusterFile { replicas, ..file },
            Err(error) if path.exists() => return Err(error.into()),
            Err(_) => return start::restore_file(directory, &self.owner),
        };
        Ok(file.write(&path)?)
    }
}

/// Returns once only a recovery can help and one can be made, with the replicas to restart first.
async fn await_loss(
    directory: &Directory,
    books: &mut Books,
    own: &[(u16, u32)],
) -> anyhow::Result<Vec<Replica>> {
    let (mut last, mut looks) = (Need::Nothing, 0);
    loop {
        books.refresh(directory);
        let replicas = books.owner.policy()?.replicas;
        let seen = survey::look(&replicas).await;
        let need = Need::judge(books.owner.chain()?.last().roster(), &replicas, &seen, own);
        looks = if need == last { LOOKS_TO_BE_SURE.min(looks) + 1 } else { 1 };
        last = need;
        if looks == LOOKS_TO_BE_SURE {
            match last {
                Need::Nothing => {}
                Need::Recovery(stale) => return Ok(stale),
                Need::Starts(count, ref ids) => exit::note(format_args!(
                    "too few replicas run for the cluster to serve. Start {count} more of these, \
                     and `dev` will recover it:{}",
                    start_lines(directory, ids.iter().copied())
                )),
                Need::Restarts(ref nodes) => exit::note(format_args!(
                    "only a recovery can help, and it needs fresh keeps everywhere. `dev` did not \
                     start {}. Stop each and start it again, and `dev` will recover the cluster:{}",
                    describe(nodes),
                    start_lines(directory, nodes.iter().map(|(id, _)| *id))
                )),
            }
        }
        sleep(LOOK_PERIOD).await;
        if seen.iter().all(|seen| matches!(seen, Seen::Seated(_))) {
            tokio::select! {
                () = survey::await_unseating(&replicas) => {}
                () = books.await_change() => {}
            }
        }
    }
}

fn start_lines(directory: &Directory, ids: impl Iterator<Item = u16>) -> String {
    let line = |id| {
        format!(
            "\n  {}",
            exit::command_line(&["node", "--dir", &directory.replica(id).to_string_lossy()])
        )
    };
    ids.map(line).collect()
}

fn describe(nodes: &[(u16, u32)]) -> String {
    let names: Vec<_> =
        nodes.iter().map(|(id, pid)| format!("replica {id} (process {pid})")).collect();
    names.join(" or ")
}

#[derive(PartialEq)]
enum Need {
    /// A quorum may still hold its seats.
    Nothing,
    /// The user must start this many of these replicas.
    Starts(usize, Vec<u16>),
    /// The user must restart these replicas, which have these process ids.
    Restarts(Vec<(u16, u32)>),
    /// A recovery, once `dev` has restarted these nodes of its own.
    Recovery(Vec<Replica>),
}

impl Need {
    /// `own` has the ids and process ids of the nodes that `dev` started.
    fn judge(roster: &Roster, replicas: &[Replica], seen: &[Seen], own: &[(u16, u32)]) -> Self {
        let quorum = roster.rules().quorum;
        let (mut lost, mut absent, mut foreign, mut stale) = (0, vec![], vec![], vec![]);
        for (replica, seen) in replicas.iter().zip(seen) {
            match seen {
                Seen::Down => {
                    lost += 1;
                    absent.push(replica.id);
                }
                Seen::Waiting(key) if roster.seat_of(Compartment::Execution, key).is_none() => {
                    lost += 1;
                }
                Seen::Seated(status) if !own.contains(&(replica.id, status.pid)) => {
                    foreign.push((replica.id, status.pid));
                }
                Seen::Seated(_) => stale.push(replica.clone()),
                Seen::Silent | Seen::Waiting(_) => absent.push(replica.id),
            }
        }
        let present = replicas.len() - absent.len();
        if replicas.len() - lost >= quorum {
            Self::Nothing
        } else if present < quorum {
            Self::Starts(quorum - present, absent)
        } else if !foreign.is_empty() {
            Self::Restarts(foreign)
        } else {
            Self::Recovery(stale)
        }
    }
}

/// Keeps that stayed in their old seats would be a fork, so `stale` are restarted first.
async fn recover(
    directory: &Directory,
    replicas: &mut Replicas,
    owner: &mut Owner,
    stale: Vec<Replica>,
) -> anyhow::Result<()> {
    exit::note("too many keeps were lost for a quorum to admit new ones; restarting the rest");
    replicas.stop_where(|id| stale.iter().any(|replica| replica.id == id)).await;
    for replica in &stale {
        start::start_again(directory, replicas, replica).await?;
    }
    let recovery = async {
        survey::await_answers(&stale).await?;
        start::recover(owner).await
    };
    replicas.watched_during(recovery).await
}
