//! The roster fetches of a running client: at most one to each address at a time.

use crate::discovery::scout;
use crate::protocol::Report;
use splitbft_channels::Error;
use splitbft_wire::chain::Chain;
use std::collections::{BTreeMap, BTreeSet};
use tokio::task::JoinSet;
use tokio::time::Instant;

/// A node on another line sends all of it each time. It is left alone for this many times as long
/// as that took, so that it cannot keep the client checking signatures.
const REST: u32 = 3;

#[derive(Default)]
struct Node {
    asking: bool,
    rests_until: Option<Instant>,
    heard: bool,
    /// Why its last answer was a trust failure.
    refusal: Option<String>,
}

struct Scouted {
    address: String,
    result: Result<Report, Error>,
    rests_until: Option<Instant>,
}

#[derive(Default)]
pub struct Scouts {
    nodes: BTreeMap<String, Node>,
    tasks: JoinSet<Scouted>,
}

impl Scouts {
    pub fn knows(&self, address: &str) -> bool {
        self.nodes.contains_key(address)
    }

    pub fn send(&mut self, addresses: BTreeSet<String>, known: &Chain) {
        for address in addresses {
            let (node, started) = (self.nodes.entry(address.clone()).or_default(), Instant::now());
            if node.asking || node.rests_until.is_some_and(|until| started < until) {
                continue;
            }
            node.asking = true;
            let known = known.clone();
            self.tasks.spawn(async move {
                let result = scout(&address, &known).await;
                let is_elsewhere = match &result {
                    Ok(report) => report.chain.find(&known.last().hash).is_none(),
                    Err(error) => error.is_trust_failure(),
                };
                let rests_until = is_elsewhere.then(|| Instant::now() + started.elapsed() * REST);
                Scouted { address, result, rests_until }
            });
        }
    }

    /// The next fetch to end, or `None` if there is none. It loses nothing if it is cancelled.
    pub async fn next(&mut self) -> Option<(String, Option<Report>)> {
        let Scouted { address, result, rests_until } = self.tasks.join_next().await?.ok()?;
        let refusal = result.as_ref().err().filter(|error| error.is_trust_failure());
        let refusal = refusal.map(Error::to_string);
        let node = Node { asking: false, rests_until, heard: true, refusal };
        self.nodes.insert(address.clone(), node);
        Some((address, result.ok()))
    }

    pub fn have_heard_all(&self) -> bool {
        self.nodes.values().all(|node| node.heard)
    }

    /// The nodes that belong to another cluster, or run what their own rosters do not allow.
    pub fn refusals(&self) -> BTreeMap<String, String> {
        let refusal =
            |(address, node): (&String, &Node)| Some((address.clone(), node.refusal.clone()?));
        self.nodes.iter().filter_map(refusal).collect()
    }
}
