//! What `status` found, in the shape of its JSON (`docs/status.md`).

use super::{Diversity, Health};
use serde::Serialize;
use splitbft_channels::{Node, Trust};
use splitbft_client::{Absence, ClusterStatus, Config, ReplicaStatus};

#[derive(Default, Serialize)]
pub struct Report {
    pub health: Option<Health>,
    pub cluster_id: String,
    pub gateway: Option<splitbft_gateway::Url>,
    /// These three are unknown if there is no roster to be had.
    pub epoch: Option<u64>,
    pub recoveries: Option<u32>,
    pub quorum: Option<usize>,
    rollback: Option<String>,
    pub warning: Option<&'static str>,
    pub replicas: Vec<Replica>,
    pub diversity: Option<Diversity>,
}

/// A replica that is down has the same fields, with nulls for what only it could tell.
#[derive(Default, Serialize)]
pub struct Replica {
    pub id: u16,
    pub address: String,
    pub up: bool,
    /// Whether it is up, in the current roster, and holds the state.
    pub ready: bool,
    /// Whether it is up, and hears too few peers to be in a quorum.
    pub cut_off: bool,
    pub waiting: bool,
    /// Whether the node at its address fails the handshake.
    #[serde(skip)]
    pub refused: bool,
    pub importing: Option<Importing>,
    pub error: Option<String>,
    pub pid: Option<u32>,
    pub primary: bool,
    pub view: Option<u64>,
    pub epoch: Option<u64>,
    pub executed: Option<u64>,
    pub checkpoint: Option<u64>,
    pub state_digest: Option<String>,
    pub keeps: Vec<Keep>,
}

/// In records.
#[derive(Clone, Copy, Serialize)]
pub struct Importing {
    pub done: u64,
    pub total: u64,
}

#[derive(Serialize, PartialEq, Eq, PartialOrd, Ord)]
pub struct Keep {
    /// Sorts the table in the order that a request takes.
    #[serde(skip)]
    position: usize,
    pub compartment: &'static str,
    pub language: String,
    pub backend: &'static str,
    pub protection: &'static str,
    pub measurement: String,
}

impl Report {
    pub fn new(status: &ClusterStatus) -> Self {
        let (trust, roster) = (&status.trust, status.trust.roster());
        let mut replicas: Vec<_> =
            status.replicas.iter().map(|one| Replica::new(one, trust)).collect();
        replicas.sort_by_key(|replica| replica.id);
        Self {
            health: None,
            cluster_id: hex::encode(trust.chain().cluster_id()),
            gateway: None,
            epoch: Some(roster.epoch),
            recoveries: Some(roster.recoveries),
            quorum: Some(roster.rules().quorum),
            rollback: status.rollback.map(|rollback| rollback.to_string()),
            warning: None,
            replicas,
            diversity: None,
        }
    }

    /// Without a roster the ids are unknown, so places among the endpoints stand in.
    pub fn all_down(config: &Config) -> Self {
        let down = |(id, address): (u16, &String)| Replica {
            id,
            address: address.clone(),
            error: Some("no answer".into()),
            ..Replica::default()
        };
        let replicas = (0..).zip(&config.endpoints).map(down).collect();
        Self { cluster_id: hex::encode(config.cluster_id), replicas, ..Self::default() }
    }
}

impl Replica {
    fn new(replica: &ReplicaStatus, trust: &Trust) -> Self {
        let named = Self { id: replica.id, address: replica.address.clone(), ..Self::default() };
        let (node, host) = match &replica.answer {
            Ok(answer) => answer,
            Err(absence) => {
                let waiting = *absence == Absence::Waiting;
                let refused = matches!(absence, Absence::Refused(_));
                return Self { waiting, refused, error: Some(absence.to_string()), ..named };
            }
        };
        Self {
            up: true,
            ready: host.ready && host.roster == trust.chain().last().hash,
            cut_off: host.hears.len() + 1 < trust.roster().rules().quorum,
            importing: host.importing.map(|(done, total)| Importing { done, total }),
            pid: Some(host.pid),
            primary: host.primary,
            view: Some(host.view),
            epoch: Some(host.epoch),
            executed: Some(host.executed),
            checkpoint: Some(host.checkpoint),
            state_digest: Some(hex::encode(host.state_digest)),
            keeps: keeps(node, trust),
            ..named
        }
    }
}

fn keeps(node: &Node, trust: &Trust) -> Vec<Keep> {
    let keeps = node.evidence.iter().map(|keep| Keep {
        position: keep.hello.compartment as usize,
        compartment: keep.hello.compartment.name(),
        language: (trust.policy().implementation(keep))
            .map_or_else(String::new, |allowed| allowed.language.clone()),
        backend: keep.backend.name(),
        protection: trust.policy().attestation.protection(keep.backend).name(),
        measurement: hex::encode(keep.measurement),
    });
    keeps.collect()
}
