//! What a replica's operator chooses: in `node.toml`, or in the `cluster.toml` beside the replica.

use super::{Modules, Options};
use crate::exit::Usage;
use anyhow::{Context, anyhow};
use hex::FromHex;
use serde::Deserialize;
use splitbft_evidence::{Backend, Language};
use splitbft_owner::{Choice, ClusterFile, check_module_size, parse_compartment, parse_toml};
use splitbft_wire::Digest;
use splitbft_wire::roster::Compartment;
use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::net::{SocketAddr, ToSocketAddrs};
use std::path::{Path, PathBuf};

const FILE: &str = "node.toml";
const DIRECTORY_PREFIX: &str = "replica-";
const UNLISTED: &str = "it is no D/replica-I that a D/cluster.toml lists";
const VERSION: u32 = 1;
const MAX_FILE: u64 = 64 * 1024;

pub struct Settings {
    pub listen: SocketAddr,
    pub cluster_id: Option<Digest>,
    /// By compartment.
    pub modules: [Choice; 3],
    pub backend: Backend,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Typed {
    #[serde(rename = "version")]
    _version: u32,
    listen: Option<String>,
    cluster_id: Option<String>,
    mix: Option<String>,
    backend: Option<String>,
    #[serde(default)]
    modules: BTreeMap<String, String>,
}

impl Settings {
    /// The flags override the files.
    pub fn read(options: &Options) -> Result<Self, Usage> {
        let (directory, path) = (&options.dir, options.dir.join(FILE));
        let mistake = |error: anyhow::Error| {
            Usage(format!("{}: {error:#}", path.display()).trim_end().into())
        };
        let typed = Typed::read(&path).map_err(mistake)?;
        let cluster_id = typed.cluster_id().map_err(mistake)?;
        let listen = options.listen.or(typed.listen().map_err(mistake)?);
        let backend = options.backend.or(typed.backend().map_err(mistake)?);
        let typed_modules = typed.modules(directory).map_err(mistake)?;
        let given = Compartment::ALL
            .map(|it| options.modules.choice(it).or_else(|| typed_modules.choice(it)));

        // A node that is told all does not depend on the file beside it.
        let is_told = listen.is_some() && backend.is_some() && given.iter().all(Option::is_some);
        let place = place(directory).filter(|_| !is_told);
        let beside = place.as_ref().filter(|(_, path)| path.exists());
        let file = beside.map(|(_, path)| ClusterFile::read(path)).transpose();
        let file = file.map_err(|error| Usage(error.to_string()))?;
        let id = place.map(|(id, _)| id);
        let listed = file.iter().flat_map(|file| &file.replicas).find(|it| Some(it.id) == id);

        let layout = file.as_ref().map(|file| file.layout.clone()).unwrap_or_default();
        let usual = |it| id.map_or(Choice::Builtin(Language::Rust), |id| layout.choice(id, it));
        let modules =
            Compartment::ALL.map(|it| given[it as usize].clone().unwrap_or_else(|| usual(it)));
        modules.iter().try_for_each(check_module)?;
        let listed_address = || resolve(&listed.context(UNLISTED)?.address);
        let listen = listen.map_or_else(listed_address, Ok).map_err(|cause| {
            Usage(format!(
                "the replica in {} has no address: {cause:#}. Give --listen ADDRESS, \
                 or set `listen` in its {FILE}",
                directory.display()
            ))
        })?;
        let backend = backend.or(listed.map(|it| it.backend)).or(file.map(|it| it.backend));
        Ok(Self { listen, cluster_id, modules, backend: backend.unwrap_or_default() })
    }
}

fn check_module(choice: &Choice) -> Result<(), Usage> {
    match choice {
        Choice::File(path) if !path.is_file() => Err(Usage(format!(
            "the module {} is not a file. Name one, or rust, c or assemblyscript",
            path.display()
        ))),
        Choice::File(path) => check_module_size(path).map_err(|error| Usage(error.to_string())),
        _ => Ok(()),
    }
}

impl Typed {
    /// The file is optional.
    fn read(path: &Path) -> anyhow::Result<Self> {
        let text = match splitbft_durable::read_text(path, MAX_FILE) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Self::default()),
            text => text?,
        };
        if text.is_empty() {
            tracing::warn!("{} is empty, and is ignored", path.display());
            return Ok(Self::default());
        }
        parse_toml(&text, VERSION).map_err(anyhow::Error::msg)
    }

    fn listen(&self) -> anyhow::Result<Option<SocketAddr>> {
        let parse = |text| address(text).map_err(|fix| anyhow!("listen = {text:?}: {fix}"));
        self.listen.as_deref().map(parse).transpose()
    }

    fn backend(&self) -> anyhow::Result<Option<Backend>> {
        let parse = |text: &str| text.parse().map_err(|fix| anyhow!("backend = {text:?}: {fix}"));
        self.backend.as_deref().map(parse).transpose()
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
fn place(directory: &Path) -> Option<(u16, PathBuf)> {
    let mut directory = std::path::absolute(directory).ok()?;
    if directory.ends_with("..") {
        directory = directory.canonicalize().ok()?;
    }
    let id = directory.file_name()?.to_str()?.strip_prefix(DIRECTORY_PREFIX)?.parse().ok()?;
    Some((id, directory.with_file_name(ClusterFile::NAME)))
}
