//! What a node tells Prometheus (`docs/monitoring.md`). All of it is the host's own word.

use crate::host::Vitals;
use prometheus_client::encoding::text;
use prometheus_client::metrics::counter::{ConstCounter, Counter};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::metrics::info::Info;
use prometheus_client::registry::Registry;
use splitbft_evidence::Protection;
use splitbft_wire::chain::Chain;
use splitbft_wire::link::HostStatus;
use splitbft_wire::roster::Compartment;

type ByCompartment = Family<[(&'static str, &'static str); 1], Counter>;

/// What is counted as it happens. It outlives the keeps, and its clones count together.
#[derive(Clone)]
pub struct Tallies {
    pub keep_starts: Counter,
    pub refused_handshakes: Counter,
    pub disk_full: Gauge,
    pub sync_seconds: Histogram,
    pub keep_inputs: [Counter; 3],
    pub keep_writes: [Counter; 3],
    families: [ByCompartment; 2],
}

impl Tallies {
    pub fn new() -> Self {
        let families: [ByCompartment; 2] = Default::default();
        let [keep_inputs, keep_writes] = families.each_ref().map(|family| {
            Compartment::ALL.map(|it| family.get_or_create_owned(&[("compartment", it.name())]))
        });
        Self {
            keep_starts: Counter::default(),
            refused_handshakes: Counter::default(),
            disk_full: Gauge::default(),
            sync_seconds: Histogram::new(exponential_buckets(0.000_25, 2.0, 16)),
            keep_inputs,
            keep_writes,
            families,
        }
    }

    fn register(self, registry: &mut Registry) {
        let [inputs, writes] = self.families;
        registry.register("keep_starts", "Times that it started its keeps", self.keep_starts);
        registry.register("keep_inputs", "Frames given to a keep", inputs);
        registry.register("keep_writes", "Runs of frames given to a keep at once", writes);
        let refused = self.refused_handshakes;
        registry.register("refused_handshakes", "Handshakes that failed on trust", refused);
        registry.register("disk_full", "1 while it waits for room on its disk", self.disk_full);
        registry.register("sync_seconds", "Time to write and sync the log", self.sync_seconds);
    }
}

/// The last roster that the node has stored.
#[derive(Clone)]
pub struct Membership {
    cluster_id: String,
    replicas: usize,
    quorum: usize,
    protection: Protection,
}

impl Membership {
    pub fn of(chain: &Chain) -> Self {
        let rules = chain.last().roster().rules();
        Self {
            cluster_id: hex::encode(chain.cluster_id()),
            replicas: rules.replicas,
            quorum: rules.quorum,
            protection: Protection::weakest_under(&chain.last().step.decision.policy),
        }
    }
}

/// The node at one moment.
pub struct Reading {
    pub tallies: Tallies,
    pub membership: Option<Membership>,
    /// Present once the keeps hold seats.
    pub seated: Option<(HostStatus, Vitals)>,
    pub clients: usize,
}

impl Reading {
    pub fn without_keeps(tallies: Tallies) -> Self {
        Self { tallies, membership: None, seated: None, clients: 0 }
    }

    pub fn readiness(&self) -> Result<(), &'static str> {
        if self.tallies.disk_full.get() != 0 {
            return Err("the disk is full; make room in the replica's directory");
        }
        let Some(((status, _), roster)) = self.seated.as_ref().zip(self.membership.as_ref()) else {
            return Err("it has no keeps with seats; see its log, and `splitbft admit`");
        };
        if status.hears.len() + 1 < roster.quorum {
            Err("it hears no quorum; see `splitbft status`")
        } else if !status.ready {
            Err("catching up")
        } else {
            Ok(())
        }
    }

    pub fn to_open_metrics(&self) -> String {
        let mut registry = Registry::with_prefix("splitbft_node");
        let mut gauge = |name: &str, help: &str, value: u64| {
            registry.register(name, help, ConstGauge::new(value as f64));
        };
        gauge("ready", "1 if it serves, as /readyz says", self.readiness().is_ok().into());
        gauge("seated", "1 if its keeps hold seats", self.seated.is_some().into());
        gauge("clients", "Open channels from clients", self.clients as u64);
        if let Some(roster) = &self.membership {
            gauge("replicas", "Replicas in the roster", roster.replicas as u64);
            gauge("quorum", "Replicas that the cluster needs to serve", roster.quorum as u64);
        }
        if let Some((status, vitals)) = &self.seated {
            gauge("primary", "1 if it is the primary", status.primary.into());
            gauge("epoch", "The roster's epoch", status.epoch);
            gauge("view", "The last view that started in this epoch", status.view);
            gauge("executed", "The height that it has executed and synced", status.executed);
            gauge("checkpoint", "The height of its last stable checkpoint", status.checkpoint);
            gauge("ledger_leaves", "The ledger's size at that checkpoint", status.ledger.size);
            gauge("peers", "Other replicas whose heartbeats it hears", status.hears.len() as u64);
            gauge("pending_bundles", "Bundles that wait for execution", vitals.pending as u64);
            let help = "Checkpoints at which its Execution differed from a quorum";
            registry.register("divergences", help, ConstCounter::new(vitals.divergences));
        }
        self.tallies.clone().register(&mut registry);

        let mut labels = vec![("version", env!("CARGO_PKG_VERSION").to_owned())];
        if let Some(roster) = &self.membership {
            labels.push(("cluster_id", roster.cluster_id.clone()));
            labels.push(("protection", roster.protection.name().into()));
        }
        let help = "Its version and cluster, and the weakest hardware protection in the roster";
        registry.register("cluster", help, Info::new(labels));

        let mut page = String::new();
        text::encode(&mut page, &registry).expect("a string takes any text");
        page
    }
}
