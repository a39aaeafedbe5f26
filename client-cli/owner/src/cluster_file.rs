//! `cluster.toml`: what the owners choose for a new cluster.

use crate::sgx_table::SgxTable;
use crate::{Error, Layout, NamedOwner, OwnerKey, files, module, parse_toml};
use serde::Deserialize;
use splitbft_evidence::{Attestation, Backend, Implementation, Policy, Replica};
use splitbft_wire::limits::{MAX_CHECKPOINT_INTERVAL, MAX_QUOTA, MAX_REPLICAS, MIN_REPLICAS};
use std::collections::BTreeMap;
use std::path::Path;
use toml::Value;

const VERSION: u32 = 1;
const MAX_FILE: u64 = 64 << 10;
const MIN_QUOTA: u64 = 4 << 20;
const CHECKPOINT_INTERVAL: u32 = 32;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ClusterFile {
    pub threshold: u8,
    pub owners: Vec<NamedOwner>,
    pub replicas: Vec<Replica>,
    /// For a replica that names none, or that the file does not list.
    pub backend: Backend,
    pub attestation: Attestation,
    /// By replica id: where `deploy` puts it, if not at its address's host.
    pub hosts: BTreeMap<u16, String>,
    pub quota: u64,
    pub checkpoint_interval: u32,
    pub layout: Layout,
    /// Allowed besides the built-in modules.
    pub modules: Vec<Implementation>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Typed {
    #[serde(rename = "version")]
    _version: u32,
    threshold: u8,
    #[serde(default)]
    accept_unprotected: bool,
    #[serde(default)]
    vouch_for_launch: bool,
    sgx: Option<SgxTable>,
    backend: Option<String>,
    quota: Option<Value>,
    checkpoint_interval: Option<u32>,
    mix: Option<String>,
    preparation: Option<String>,
    confirmation: Option<String>,
    execution: Option<String>,
    owner: Vec<NamedOwner>,
    replica: Vec<TypedReplica>,
    #[serde(default)]
    module: Vec<TypedModule>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TypedReplica {
    id: Option<u16>,
    address: String,
    host: Option<String>,
    backend: Option<String>,
    preparation: Option<String>,
    confirmation: Option<String>,
    execution: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TypedModule {
    compartment: String,
    source: String,
    language: String,
}

impl ClusterFile {
    pub const NAME: &str = "cluster.toml";

    /// A cluster with one owner and no protection, and defaults for the rest.
    pub fn single(key: OwnerKey, replicas: Vec<Replica>) -> Self {
        Self {
            threshold: 1,
            owners: vec![NamedOwner { name: "owner".into(), key }],
            backend: replicas.first().map(|replica| replica.backend).unwrap_or_default(),
            attestation: Attestation::UNPROTECTED,
            hosts: BTreeMap::new(),
            replicas,
            quota: MAX_QUOTA,
            checkpoint_interval: CHECKPOINT_INTERVAL,
            layout: Layout::default(),
            modules: Vec::new(),
        }
    }

    pub fn read(path: &Path) -> Result<Self, Error> {
        Self::parse(&files::read_text(path, MAX_FILE)?, path.parent().unwrap_or(path))
            .map_err(|error| Error::File(path.into(), error.to_string()))
    }

    fn parse(text: &str, directory: &Path) -> Result<Self, Error> {
        let typed: Typed = parse_toml(text, VERSION).map_err(Error::Invalid)?;
        let attestation = Attestation {
            accept_unprotected: typed.accept_unprotected,
            vouch_for_launch: typed.vouch_for_launch,
            sgx: typed.sgx.map(|table| table.read(directory)).transpose()?,
        };
        let backend = parse_backend(&typed.backend, Backend::default())?;
        let mut hosts = BTreeMap::new();
        let mut layout = Layout::default();
        if let Some(mix) = &typed.mix {
            layout.mix =
                mix.parse().map_err(|fix| Error::Invalid(format!("mix = {mix:?}: {fix}")))?;
        }
        layout.except(None, [&typed.preparation, &typed.confirmation, &typed.execution], directory);
        let replicas = (0..).zip(typed.replica).map(|(position, typed)| {
            let id = typed.id.unwrap_or(position);
            let choices = [&typed.preparation, &typed.confirmation, &typed.execution];
            layout.except(Some(id), choices, directory);
            hosts.extend(typed.host.map(|host| (id, host.trim().to_owned())));
            let backend = parse_backend(&typed.backend, backend)?;
            Ok(Replica { id, address: typed.address.trim().into(), backend })
        });
        let modules = typed
            .module
            .iter()
            .map(|typed| module(&typed.compartment, &typed.source, &typed.language, directory));
        let file = Self {
            threshold: typed.threshold,
            owners: typed.owner,
            replicas: replicas.collect::<Result<_, Error>>()?,
            backend,
            attestation,
            hosts,
            quota: match typed.quota {
                Some(Value::String(text)) => parse_quota(&text)?,
                Some(other) => parse_quota(&other.to_string())?,
                None => MAX_QUOTA,
            },
            checkpoint_interval: typed.checkpoint_interval.unwrap_or(CHECKPOINT_INTERVAL),
            layout,
            modules: modules.collect::<Result<_, _>>()?,
        };
        file.check().map(|()| file)
    }

    pub(crate) fn check(&self) -> Result<(), Error> {
        NamedOwner::check(&self.owners, self.threshold)?;
        check_replicas(&self.replicas)?;
        for Replica { id, backend, .. } in &self.replicas {
            let Some(setting) = self.attestation.lacks(*backend) else { continue };
            let why = match backend {
                Backend::GramineSgx => "whose quotes need rules. To give them",
                Backend::EnarxSgx => "where nothing proves what its host launched. To accept that",
                _ => "where its host can read its keeps and forge their evidence. To accept that",
            };
            let cause = format!("replica {id} runs on {backend}, {why}, put {setting} in the file");
            return Err(Error::Invalid(cause));
        }
        check_quota(Some(self.quota))?;
        if !(1..=MAX_CHECKPOINT_INTERVAL).contains(&self.checkpoint_interval) {
            let cause = format!("checkpoint_interval must be 1 to {MAX_CHECKPOINT_INTERVAL}");
            return Err(Error::Invalid(cause));
        }
        Ok(())
    }

    /// For a file that began as [`Self::single`].
    pub fn write(&self, path: &Path) -> Result<(), Error> {
        self.check()?;
        let Self { threshold, quota, checkpoint_interval, layout, backend, .. } = self;
        let directory = path.parent().unwrap_or(path);
        let quoted = |text: &str| Value::from(text);
        let mut text = format!(
            "version = {VERSION}\nthreshold = {threshold}\naccept_unprotected = true\n\
             quota = {quota}\ncheckpoint_interval = {checkpoint_interval}\nmix = \"{}\"\n\
             backend = \"{backend}\"\n",
            layout.mix.name()
        );
        text += &layout.lines(None, directory);
        for NamedOwner { name, key } in &self.owners {
            text += &format!("\n[[owner]]\nname = {}\nkey = \"{key}\"\n", quoted(name));
        }
        for Replica { id, address, backend: own } in &self.replicas {
            text += &format!("\n[[replica]]\nid = {id}\naddress = {}\n", quoted(address));
            if own != backend {
                text += &format!("backend = \"{own}\"\n");
            }
            text += &layout.lines(Some(*id), directory);
        }
        for module in &self.modules {
            text += &format!(
                "\n[[module]]\ncompartment = \"{}\"\nsource = \"{}\"\nlanguage = {}\n",
                module.compartment.name(),
                hex::encode(module.measurement),
                quoted(&module.language),
            );
        }
        files::replace(path, &text, files::PUBLIC)
    }
}

fn parse_backend(typed: &Option<String>, otherwise: Backend) -> Result<Backend, Error> {
    let Some(text) = typed else { return Ok(otherwise) };
    text.parse().map_err(|fix| Error::Invalid(format!("backend = {text:?}: {fix}")))
}

pub(crate) fn check_replicas(replicas: &[Replica]) -> Result<(), Error> {
    if !(MIN_REPLICAS..=MAX_REPLICAS).contains(&replicas.len()) {
        return Err(Error::Replicas(replicas.len()));
    }
    Ok(Policy::unprotected(Vec::new(), replicas.into()).check_replicas()?)
}

/// Reads a quota: a number of bytes, or of KiB, MiB or GiB.
pub fn parse_quota(text: &str) -> Result<u64, Error> {
    let text = text.trim().to_ascii_lowercase();
    let (number, unit) = [("kib", 1 << 10), ("mib", 1 << 20), ("gib", 1 << 30)]
        .into_iter()
        .find_map(|(suffix, unit)| Some((text.strip_suffix(suffix)?, unit)))
        .unwrap_or((&text, 1));
    check_quota(number.trim().parse::<u64>().ok().and_then(|number| number.checked_mul(unit)))
}

fn check_quota(bytes: Option<u64>) -> Result<u64, Error> {
    bytes.filter(|bytes| (MIN_QUOTA..=MAX_QUOTA).contains(bytes)).ok_or_else(|| {
        let (least, most) = (MIN_QUOTA >> 20, MAX_QUOTA >> 20);
        Error::Invalid(format!("the quota must be a size from {least}MiB to {most}MiB, like 64MiB"))
    })
}
