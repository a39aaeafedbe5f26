//! What outsiders can check: receipts, public entries, disks and forks.

mod audit;
#[path = "../common/mod.rs"]
mod common;
mod forks;
mod proofs;
mod public;
mod receipts;

use common::{Cluster, Output, run, splitbft};
use std::path::PathBuf;

/// Knows a cluster's id and one address, has no key, and works in the test's scratch folder.
struct Outsider {
    folder: PathBuf,
    cluster_id: String,
    endpoint: String,
}

impl Outsider {
    fn of(cluster: &Cluster) -> Self {
        let config = cluster.config();
        let (cluster_id, endpoint) = (hex::encode(config.cluster_id), config.endpoints[0].clone());
        Self { folder: cluster.scratch().into(), cluster_id, endpoint }
    }

    fn command(&self, line: &str) -> std::process::Command {
        let mut command = splitbft(&["ledger", "--timeout=120", "--cluster-id", &self.cluster_id]);
        command
            .args(["--endpoint", &self.endpoint])
            .args(line.split(' '))
            .current_dir(&self.folder);
        command
    }

    fn ledger(&self, line: &str) -> Output {
        run(&mut self.command(line))
    }
}

/// Runs `line` as root, with its files in the scratch folder.
fn inside(cluster: &Cluster, line: &str) -> Output {
    run(cluster.command(&["--timeout=120"]).args(line.split(' ')).current_dir(cluster.scratch()))
}
