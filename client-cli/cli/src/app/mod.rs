//! `splitbft app`: writes, builds, tests, deploys, lists and removes applications.

mod module;
mod new;
mod test;

use crate::staged::Staged;
use crate::{call, connection, exit};
use anyhow::Context;
use serde_json::{Value, json};
use splitbft_client::Error;
use splitbft_client::applications::ApplicationInfo;
use splitbft_evidence::Language;
use splitbft_wire::crypto::sha256;
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

#[derive(clap::Args)]
#[command(after_help = "\
Example:
  splitbft app new counter --lang rust
  splitbft app deploy counter counter
  splitbft call counter increment")]
pub struct Options {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    connection: connection::Options,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Write a counter to start from, with its test and its language's kit
    #[command(after_help = "Example:\n  splitbft app new counter --lang c")]
    New {
        /// A new or empty folder
        #[arg(value_name = "DIR")]
        folder: PathBuf,
        /// rust, c or assemblyscript
        #[arg(long, value_name = "L", default_value = "rust")]
        lang: Language,
    },
    /// Compile a folder to a module, and check that a cluster would take it
    #[command(after_help = "\
The pinned compiler is fetched when first needed, which takes Python 3.10 or later with pip.

Example:
  splitbft app build counter -o counter.wasm")]
    Build {
        /// The application's source
        #[arg(value_name = "DIR", default_value = ".")]
        folder: PathBuf,
        /// Where to put the module [default: DIR/target/app.wasm]
        #[arg(long, short, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// Run a script of calls with no cluster, and show their fuel and where any trapped
    #[command(after_help = "\
Examples:
  splitbft app test counter
  splitbft app test counter.wasm --script counter/test.toml")]
    Test {
        /// A folder to build first, or a module
        #[arg(default_value = ".")]
        path: PathBuf,
        /// The steps to run [default: PATH/test.toml]
        #[arg(long, value_name = "FILE")]
        script: Option<PathBuf>,
    },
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
        Command::New { folder, lang } => {
            new::write(&folder, lang)?;
            let shown = shlex::try_quote(&folder.to_string_lossy())?.into_owned();
            let text = format!(
                "wrote a counter in {shown}. Next:\n  splitbft app test {shown}\n  \
                 splitbft app deploy counter {shown}\n  splitbft call counter increment"
            );
            (json!({ "folder": folder.to_string_lossy(), "language": lang.name() }), text)
        }
        Command::Build { folder, output } => build(&folder, output)?,
        Command::Test { path, script } => return test::run(&path, script, json),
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
    let module = module::load(path)?;
    let deployed = connection.connect().await?.deploy(name, module.clone(), argument).await;
    let version = deployed
        .map_err(|error| explain(error, &module))
        .with_context(|| format!("deploying {path:?} as {name:?}"))?;
    let info = ApplicationInfo { name: name.into(), version, module: Some(sha256(&[&module])) };
    Ok((to_json(&info), format!("deployed {name}, version {version}")))
}

fn build(folder: &Path, output: Option<PathBuf>) -> anyhow::Result<(Value, String)> {
    crate::build::check_folder(folder)?;
    let module = module::load(folder)?;
    module::check(&module).context("a cluster would refuse the module")?;
    let output = output.unwrap_or_else(|| folder.join("target/app.wasm"));
    let made = output.parent().map_or(Ok(()), std::fs::create_dir_all);
    made.with_context(|| format!("cannot write {output:?}"))?;
    Staged::begin(&output)?.finish(&module)?;
    let (hash, file) = (hex::encode(sha256(&[&module])), output.display().to_string());
    Ok((json!({ "module": hash, "file": file, "size": module.len() }), format!("{hash}  {file}")))
}

fn explain(error: Error, module: &[u8]) -> anyhow::Error {
    if matches!(error, Error::BadModule(_))
        && let Err(refusal) = module::check(module)
    {
        return refusal.context("the cluster refused it");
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
