//! `splitbft build`: compile compartments, and check a cluster's against their source.

use crate::connection;
use crate::exit::{self, Untrusted, Usage};
use anyhow::Context;
use serde::Serialize;
use splitbft_channels::Trust;
use splitbft_evidence::Language;
use splitbft_module_builder::{Builder, MANIFESTS, Tools, checkout, manifest};
use splitbft_wire::crypto::sha256;
use splitbft_wire::roster::Compartment;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

#[derive(clap::Args)]
#[command(after_help = "\
It prints each module's measurement and file. Nothing is reused from an earlier build. The pinned \
compilers are fetched when first needed, which takes Python 3.10 or later with pip.

Examples:
  splitbft build compartments/execution/c
  splitbft build --verify --cluster client     # in a checkout: is this what the cluster runs?")]
#[group(skip)]
#[command(mut_args = connection::hide_request_options)]
pub struct Options {
    /// A compartment in Rust, C or AssemblyScript [default: the nine of this checkout]
    #[arg(value_name = "FOLDER")]
    folders: Vec<PathBuf>,
    /// Where to put the modules
    #[arg(long, short, value_name = "DIR", default_value = "target/compartments")]
    output: PathBuf,
    /// Write nothing, and compare with the cluster's roster. Each FOLDER must make a module that
    /// some seat allows; with none, the checkout must make all that any seat allows
    #[arg(long, conflicts_with = "output")]
    verify: bool,
    #[command(flatten)]
    connection: connection::Options,
}

#[derive(Serialize)]
struct Module {
    measurement: String,
    /// Null for a module of the roster that no folder made.
    folder: Option<String>,
    #[serde(flatten)]
    fate: Fate,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum Fate {
    File(String),
    /// Those on which a seat allows it.
    Replicas(BTreeSet<u16>),
}

pub async fn run(options: Options, json: bool) -> anyhow::Result<ExitCode> {
    let whole = options.folders.is_empty();
    let folders = if whole { builtin_folders()? } else { options.folders };
    folders.iter().try_for_each(|folder| check_folder(folder))?;
    let mut names = BTreeSet::new();
    for folder in folders.iter().filter(|_| !options.verify) {
        if let Some(name) = names.replace(file_name(folder)?) {
            let cause = format!("two folders would make {name}; build each with its own --output");
            return Err(Usage(cause).into());
        }
    }
    let mut seats = BTreeMap::new();
    if options.verify {
        let status = splitbft_client::status(&options.connection.public_config()?).await?;
        crate::status::check_health(&status)?;
        seats = allowed(&status.trust);
    }

    let (work, mut modules) = (tempfile::tempdir()?, Vec::new());
    for folder in &folders {
        exit::note(format_args!("building {}", folder.display()));
        let builder = Builder::new(Tools::for_folder(folder)?);
        let wasm =
            Builder { work: Some(work.path().into()), locked: true, ..builder }.build(folder)?.wasm;
        let measurement = hex::encode(sha256(&[&wasm]));
        let fate = if options.verify {
            Fate::Replicas(seats.get(&measurement).cloned().unwrap_or_default())
        } else {
            let file = options.output.join(file_name(folder)?);
            let written = fs::create_dir_all(&options.output).and_then(|()| fs::write(&file, wasm));
            written.with_context(|| format!("cannot write {}", file.display()))?;
            Fate::File(file.display().to_string())
        };
        modules.push(Module { measurement, folder: Some(folder.display().to_string()), fate });
    }
    seats.retain(|hash, _| whole && modules.iter().all(|module| module.measurement != *hash));
    modules.extend(seats.into_iter().map(|(measurement, replicas)| Module {
        measurement,
        folder: None,
        fate: Fate::Replicas(replicas),
    }));

    let lines: Vec<_> = modules.iter().map(Module::line).collect();
    exit::print(if json {
        serde_json::json!({ "modules": modules }).to_string()
    } else {
        lines.join("\n")
    })?;
    let unused = |module: &Module| matches!(&module.fate, Fate::Replicas(ids) if ids.is_empty());
    if modules.iter().any(|module| module.folder.is_none() || !whole && unused(module)) {
        let cause = "the source does not match the roster. Check out the release that the cluster \
                     runs; the owners remove an old module with `admit --retire`";
        return Err(Untrusted(cause.into()).into());
    }
    Ok(ExitCode::SUCCESS)
}

impl Module {
    fn line(&self) -> String {
        let (hash, folder) = (&self.measurement, self.folder.as_deref().unwrap_or("NO SOURCE"));
        match &self.fate {
            Fate::File(file) => format!("{hash}  {file}"),
            Fate::Replicas(ids) if ids.is_empty() => format!("{hash}  {folder}: on no replica"),
            Fate::Replicas(ids) => {
                format!("{hash}  {folder}: on replicas {:?}", Vec::from_iter(ids))
            }
        }
    }
}

pub fn check_folder(folder: &Path) -> Result<(), Usage> {
    manifest(folder).map(drop).ok_or_else(|| {
        let [rust, c, assemblyscript] = MANIFESTS;
        Usage(format!(
            "{folder:?} holds no {rust}, {c} or {assemblyscript}. \
             Name a folder of Rust, C or AssemblyScript"
        ))
    })
}

fn builtin_folders() -> anyhow::Result<Vec<PathBuf>> {
    let here = std::env::current_dir()?;
    let outside = || Usage("name a folder to build, or run this in a SplitBFT checkout".into());
    let all = checkout(&here).ok_or_else(outside)?.join("compartments");
    let all = all.strip_prefix(&here).unwrap_or(&all);
    let folders =
        |it: Compartment| Language::ALL.map(|language| all.join(it.name()).join(language.name()));
    Ok(Compartment::ALL.into_iter().flat_map(folders).collect())
}

/// `execution/c` makes `execution-c.wasm`, and `mine` makes `mine.wasm`.
fn file_name(folder: &Path) -> anyhow::Result<String> {
    let folder = folder.canonicalize()?;
    let mut names = folder.iter().rev().map(|name| name.to_string_lossy());
    let own = names.next().unwrap_or_default();
    Ok(match names.next() {
        Some(above) if own.parse::<Language>().is_ok() => format!("{above}-{own}.wasm"),
        _ => format!("{own}.wasm"),
    })
}

/// For each measurement in the roster, the replicas that may run it.
fn allowed(trust: &Trust) -> BTreeMap<String, BTreeSet<u16>> {
    let mut allowed = BTreeMap::<_, BTreeSet<_>>::new();
    for (member, replica) in trust.roster().members.iter().zip(&trust.policy().replicas) {
        for measurement in member.holders.iter().flat_map(|holder| &holder.measurements) {
            allowed.entry(hex::encode(measurement)).or_default().insert(replica.id);
        }
    }
    allowed
}
