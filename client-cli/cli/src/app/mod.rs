//! `splitbft app`: deploys, upgrades, lists and removes applications.

use crate::exit::{self, Usage};
use crate::{call, connection};
use anyhow::{Context, anyhow, ensure};
use serde_json::{Value, json};
use splitbft_client::Error;
use splitbft_client::applications::{ApplicationInfo, MAX_MODULE};
use splitbft_module_builder::{Builder, Tools};
use splitbft_wire::crypto::sha256;
use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

#[derive(clap::Args)]
#[command(after_help = "\
Example:
  splitbft app deploy counter examples/counter
  splitbft call counter increment")]
pub struct Options {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    connection: connection::Options,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Deploy an application, or upgrade the one of that name
    #[command(after_help = "\
An upgrade keeps the application's data. If the new module's migrate fails, nothing changes.

Examples:
  splitbft app deploy counter counter.wasm
  splitbft app deploy stock examples/shop/stock --migrate 'tea=3 cups=2'")]
    Deploy {
        /// Up to 64 of a-z, 0-9, `-`, `_` and `.`, starting with a letter or digit
        name: String,
        /// A wasm module of up to 1.5 MiB, or a folder to build first
        path: PathBuf,
        /// The argument for the module's migrate, which runs at every deploy
        #[arg(long, value_name = "ARG", allow_negative_numbers = true)]
        migrate: Option<OsString>,
    },
    /// List the applications that you have a grant on
    #[command(after_help = "Example:\n  splitbft app list")]
    List,
    /// Remove an application and all its data, for good
    #[command(after_help = "Example:\n  splitbft app remove counter")]
    Remove {
        /// The application
        name: String,
    },
}

pub async fn run(options: Options, json: bool) -> anyhow::Result<ExitCode> {
    let Options { command, connection } = options;
    let (object, text) = match command {
        Command::Deploy { name, path, migrate } => {
            deploy(&connection, &name, &path, migrate.unwrap_or_default().into_vec()).await?
        }
        Command::List => list(&connection.connect().await?.applications().await?),
        Command::Remove { name } => {
            let removed = connection.connect().await?.remove_application(&name).await;
            removed.with_context(|| format!("removing {name:?}"))?;
            (json!({ "name": name }), format!("removed {name}"))
        }
    };
    exit::print(if json { object.to_string() } else { text })?;
    Ok(ExitCode::SUCCESS)
}

async fn deploy(
    connection: &connection::Options,
    name: &str,
    path: &Path,
    argument: Vec<u8>,
) -> anyhow::Result<(Value, String)> {
    let module = if path.is_dir() { build(path) } else { read_module(path) }?;
    ensure!(
        module.len() <= MAX_MODULE,
        "{path:?} is larger than a module's limit of 1.5 MiB ({MAX_MODULE} bytes). \
         Build it optimised, without debug information"
    );
    let deployed = connection.connect().await?.deploy(name, module.clone(), argument).await;
    let version = deployed
        .map_err(|error| explain(error, &module))
        .with_context(|| format!("deploying {path:?} as {name:?}"))?;
    let info = ApplicationInfo { name: name.into(), version, module: Some(sha256(&[&module])) };
    Ok((to_json(&info), format!("deployed {name}, version {version}")))
}

fn build(folder: &Path) -> anyhow::Result<Vec<u8>> {
    crate::build::check_folder(folder)?;
    Ok(Builder::new(Tools::for_folder(folder)?).build(folder)?.wasm)
}

fn read_module(path: &Path) -> anyhow::Result<Vec<u8>> {
    let mut module = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_MODULE as u64 + 1).read_to_end(&mut module))
        .map_err(|error| Usage(format!("cannot read {path:?}: {error}")))?;
    Ok(module)
}

/// The cluster refuses a module with only a number. The same check, run here, says where it failed.
fn explain(error: Error, module: &[u8]) -> anyhow::Error {
    if matches!(error, Error::BadModule(_))
        && let Err(refusal) = splitbft_runner::metering::instrument(module)
    {
        // It may quote the module's own names.
        return anyhow!(
            "the cluster refused it: {}",
            refusal.to_string().replace(char::is_control, " ")
        );
    }
    call::with_reason(error)
}

fn list(applications: &[ApplicationInfo]) -> (Value, String) {
    let width = applications.iter().map(|info| info.name.len()).fold("NAME".len(), usize::max);
    let mut text = format!("{:width$}  VERSION  MODULE", "NAME");
    for ApplicationInfo { name, version, module } in applications {
        let module = module.map_or("built in".into(), hex::encode);
        text += &format!("\n{:width$}  {version:<7}  {module}", String::from_utf8_lossy(name));
    }
    (json!({ "applications": applications.iter().map(to_json).collect::<Value>() }), text)
}

fn to_json(info: &ApplicationInfo) -> Value {
    json!({
        "name": String::from_utf8_lossy(&info.name),
        "version": info.version,
        "module": info.module.map(hex::encode),
    })
}
