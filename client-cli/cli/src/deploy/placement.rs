//! One replica, and where it goes.

use crate::exit::Usage;
use splitbft_evidence::Replica;
use splitbft_owner::{Choice, ClusterFile};
use splitbft_wire::roster::Compartment;
use std::net::SocketAddr;

pub struct Placement {
    pub replica: Replica,
    /// An ssh destination, or a Kubernetes node.
    pub host: String,
    pub listen: SocketAddr,
    pub modules: [Choice; 3],
}

impl Placement {
    pub fn new(file: &ClusterFile, replica: &Replica) -> Result<Self, Usage> {
        let (name, port) = replica.address.rsplit_once(':').expect("the file has checked it");
        let everywhere = if name.starts_with('[') { "[::]" } else { "0.0.0.0" };
        let host =
            file.hosts.get(&replica.id).map_or(name.trim_matches(['[', ']']), String::as_str);
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-._@:/".contains(&byte);
        if host.is_empty() || host.starts_with('-') || !host.bytes().all(is_plain) {
            return Err(Usage(format!("host = {host:?} must be like node1 or admin@10.0.0.1")));
        }
        Ok(Self {
            replica: replica.clone(),
            host: host.into(),
            listen: format!("{everywhere}:{port}").parse().expect("the file has checked the port"),
            modules: Compartment::ALL.map(|it| file.layout.choice(replica.id, it)),
        })
    }

    /// The node's arguments. Module files are in the folder `release`, named by compartment.
    pub fn arguments(&self, directory: &str, release: &str) -> Vec<String> {
        let modules = Compartment::ALL.into_iter().zip(&self.modules).map(|(it, choice)| {
            match (it.name(), choice) {
                (name, Choice::File(_)) => format!("--module={name}={release}/{name}.wasm"),
                (name, builtin) => format!("--module={name}={builtin}"),
            }
        });
        let (listen, backend) = (self.listen, self.replica.backend);
        let flags = [format!("--dir={directory}"), format!("--listen={listen}")];
        [&["node".into()], &flags[..], &[format!("--backend={backend}")]]
            .concat()
            .into_iter()
            .chain(modules)
            .collect()
    }
}
