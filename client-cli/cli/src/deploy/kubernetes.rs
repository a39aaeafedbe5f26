//! Replicas as StatefulSets, applied by `kubectl`.

use super::manifests::{self, ADDRESS, FINGERPRINT};
use super::{Placement, State, Target, program};
use crate::exit::Usage;
use anyhow::ensure;
use serde_json::{Value, json};
use splitbft_owner::Choice;
use std::collections::BTreeSet;
use tokio::process::Command;

pub struct Kubernetes {
    namespace: String,
    image: String,
    /// What all replicas share.
    common: Vec<Value>,
}

fn is_name(text: &str, limit: usize, also: &str) -> bool {
    let edges = [text.chars().next(), text.chars().last()];
    let plain = |it: char| it.is_ascii_lowercase() || it.is_ascii_digit();
    text.len() <= limit
        && edges.into_iter().all(|edge| edge.is_some_and(plain))
        && text.chars().all(|it| plain(it) || also.contains(it))
}

impl Kubernetes {
    pub fn new(namespace: &str, image: &str, placements: &[Placement]) -> Result<Self, Usage> {
        if !is_name(namespace, 63, "-") {
            return Err(Usage("a namespace has up to 63 lower-case letters, digits and -".into()));
        }
        let mut nodes = BTreeSet::new();
        for Placement { replica, host, modules, .. } in placements {
            let flaw = if !is_name(host, 63, "-.") {
                "must name its node in `host`, as `kubectl get nodes` does"
            } else if !nodes.insert(host) {
                "shares its node with another; give each its own"
            } else if modules.iter().any(|module| matches!(module, Choice::File(_))) {
                "has a module file, which the image lacks; give it a language, or deploy over ssh"
            } else {
                continue;
            };
            return Err(Usage(format!("on Kubernetes, replica {} {flaw}", replica.id)));
        }
        let common = manifests::common(namespace, placements.len());
        Ok(Self { namespace: namespace.into(), image: image.into(), common })
    }

    fn replica(&self, placement: &Placement) -> Value {
        manifests::replica(&self.namespace, &self.image, placement)
    }

    pub fn manifests(&self, placements: &[Placement]) -> Value {
        let replicas = placements.iter().map(|placement| self.replica(placement));
        let items: Vec<_> = self.common.iter().cloned().chain(replicas).collect();
        json!({"apiVersion": "v1", "kind": "List", "items": items})
    }

    async fn kubectl(&self, arguments: &[&str], input: &str) -> anyhow::Result<String> {
        let mut command = Command::new("kubectl");
        command.args(arguments).args(["--namespace", &self.namespace]);
        program::run(&mut command, input.as_bytes()).await
    }
}

impl Target for Kubernetes {
    async fn state(&self, placement: &Placement) -> anyhow::Result<State> {
        let name = manifests::name(placement);
        let query = ["get", "statefulset", &name, "--ignore-not-found", "--output=json"];
        let found = self.kubectl(&query, "").await?;
        if found.trim().is_empty() {
            return Ok(State::Missing);
        }
        let (found, wanted): (Value, _) = (serde_json::from_str(&found)?, self.replica(placement));
        let same =
            |key| found["metadata"]["annotations"][key] == wanted["metadata"]["annotations"][key];
        ensure!(
            same(ADDRESS),
            "{name} is there with another address. Delete it if the replica has moved, or give \
             this cluster its own --namespace"
        );
        Ok(match (same(FINGERPRINT), found["spec"]["replicas"] == 1) {
            (_, false) => State::Stopped,
            (false, true) => State::Outdated,
            (true, true) => State::Current,
        })
    }

    /// Has kubectl check the manifests.
    async fn prepare(&self, placement: &Placement) -> anyhow::Result<()> {
        let manifests = self.manifests(std::slice::from_ref(placement)).to_string();
        self.kubectl(&["apply", "--dry-run=client", "--filename=-"], &manifests).await.map(drop)
    }

    /// Replicas may start together, so the server does the merging of what they share.
    async fn start(&self, placement: &Placement) -> anyhow::Result<()> {
        let manifests = self.manifests(std::slice::from_ref(placement)).to_string();
        let apply = ["apply", "--server-side", "--force-conflicts", "--filename=-"];
        self.kubectl(&apply, &manifests).await.map(drop)
    }
}
