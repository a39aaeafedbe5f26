//! What a replica's operator chooses: in `node.toml`, or in the `cluster.toml` beside the replica.

use super::Modules;
use crate::exit::Usage;
use anyhow::{Context, anyhow, ensure};
use hex::FromHex;
use serde::Deserialize;
use splitbft_evidence::Language;
use splitbft_owner::{Choice, ClusterFile, Layout, parse_compartment};
use splitbft_wire::Digest;
use splitbft_wire::roster::Compartment;
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::net::{SocketAddr, ToSocketAddrs};
use std::path::{Path, PathBuf};

const FILE: &str = "node.toml";
const DIRECTORY_PREFIX: &str = "replica-";
const VERSION: u32 = 1;
const MAX_FILE: u64 = 64 * 1024;

pub struct Settings {
    pub listen: SocketAddr,
    pub cluster_id: Option<Digest>,
    /// By compartment.
    pub modules: [Choice; 3],
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Typed {
    #[serde(rename = "version")]
    _version: u32,
    listen: Option<String>,
    cluster_id: Option<String>,
    mix: Option<String>,
    #[serde(default)]
    modules: BTreeMap<String, String>,
}

impl Settings {
    /// The flags, `listen` and `modules`, override the files.
    pub fn read(
        directory: &Path,
        listen: Option<SocketAddr>,
        modules: &Modules,
    ) -> Result<Self, Usage> {
        let path = directory.join(FILE);
        let mistake = |error: anyhow::Error| {
            Usage(format!("{}: {error:#}", path.display()).trim_end().into())
        };
        let typed = Typed::read(&path).map_err(mistake)?;
        let (typed_listen, cluster_id) = (typed.listen(), typed.cluster_id());
        let typed_modules = typed.modules(directory).map_err(mistake)?;
        let [preparation, confirmation, execution] = Compartment::ALL.map(|compartment| {
            let given = modules.choice(compartment).or_else(|| typed_modules.choice(compartment));
            match given.map_or_else(|| choice_beside(directory, compartment), Ok) {
                Ok(Choice::File(path)) if !path.is_file() => Err(Usage(format!(
                    "the module {} is not a file. Name one, or rust, c or assemblyscript",
                    path.display()
                ))),
                choice => choice.map_err(|error| Usage(error.to_string())),
            }
        });
        Ok(Self {
            cluster_id: cluster_id.map_err(mistake)?,
            modules: [preparation?, confirmation?, execution?],
            listen: match listen.or(typed_listen.map_err(mistake)?) {
                Some(listen) => listen,
                None => address_beside(directory).map_err(|cause| {
                    Usage(format!(
                        "the replica in {} has no address: {cause:#}. Give --listen ADDRESS, \
                         or set `listen` in its {FILE}",
                        directory.display()
                    ))
                })?,
            },
        })
    }
}

impl Typed {
    /// The file is optional.
    fn read(path: &Path) -> anyhow::Result<Self> {
        #[derive(Deserialize)]
        struct Header {
            version: u32,
        }
        let text = match File::open(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Self::default()),
            file => io::read_to_string(file?.take(MAX_FILE + 1))?,
        };
        ensure!(text.len() as u64 <= MAX_FILE, "it is over {MAX_FILE} bytes");
        if text.is_empty() {
            tracing::warn!("{} is empty, and is ignored", path.display());
            return Ok(Self::default());
        }
        let Header { version } = toml::from_str(&text)?;
        ensure!(
            version == VERSION,
            "it has version {version}, but this build reads version {VERSION}"
        );
        Ok(toml::from_str(&text)?)
    }

    fn listen(&self) -> anyhow::Result<Option<SocketAddr>> {
        let parse = |text| address(text).map_err(|fix| anyhow!("listen = {text:?}: {fix}"));
        self.listen.as_deref().map(parse).transpose()
    }

    fn modules(&self, directory: &Path) -> anyhow::Result<Modules> {
        let parse = |mix: &String| mix.parse().map_err(|fix| anyhow!("mix = {mix:?}: {fix}"));
        let module = self.modules.iter().map(|(compartment, module)| {
            Ok((parse_compartment(compartment)?, Choice::parse(module).within(directory)))
        });
        let module = module.collect::<anyhow::Result<_>>()?;
        Ok(Modules { mix: self.mix.as_ref().map(parse).transpose()?, module })
    }

    fn cluster_id(&self) -> anyhow::Result<Option<Digest>> {
        let parse = |text: &str| {
            Digest::from_hex(text.trim())
                .context("cluster_id must be the 64 hexadecimal digits that `status` shows")
        };
        self.cluster_id.as_deref().map(parse).transpose()
    }
}

pub fn address(text: &str) -> Result<SocketAddr, &'static str> {
    text.trim().parse().map_err(|_| "give an IP address and a port, like 127.0.0.1:7400")
}

/// The first address that `host:port` stands for.
pub fn resolve(address: &str) -> anyhow::Result<SocketAddr> {
    let found = address.to_socket_addrs().ok().and_then(|mut found| found.next());
    found.with_context(|| format!("{address} does not resolve"))
}

pub fn directory_name(id: u16) -> String {
    format!("{DIRECTORY_PREFIX}{id}")
}

/// For a directory named `replica-I`: I, and the path of the `cluster.toml` beside it.
fn place(directory: &Path) -> anyhow::Result<(u16, PathBuf)> {
    let mut directory = std::path::absolute(directory)?;
    if directory.ends_with("..") {
        directory = directory.canonicalize()?;
    }
    let name = directory.file_name().and_then(|name| name.to_str());
    let id = name.and_then(|name| name.strip_prefix(DIRECTORY_PREFIX)?.parse::<u16>().ok());
    let id = id.context("its directory is not named like D/replica-0")?;
    Ok((id, directory.with_file_name(ClusterFile::NAME)))
}

fn address_beside(directory: &Path) -> anyhow::Result<SocketAddr> {
    let (id, path) = place(directory)?;
    let replicas = ClusterFile::read(&path)?.replicas;
    let replica = replicas.iter().find(|replica| replica.id == id);
    resolve(&replica.with_context(|| format!("{} has no replica {id}", path.display()))?.address)
}

fn choice_beside(directory: &Path, compartment: Compartment) -> anyhow::Result<Choice> {
    let Ok((id, path)) = place(directory) else { return Ok(Choice::Builtin(Language::Rust)) };
    let layout = if path.exists() { ClusterFile::read(&path)?.layout } else { Layout::default() };
    Ok(layout.choice(id, compartment))
}
