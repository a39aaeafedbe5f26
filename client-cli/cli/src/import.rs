//! `splitbft import`: copies another store's data into a cluster.

use crate::gateway::{read_secret, read_text};
use crate::progress::Progress;
use crate::{connection, exit};
use anyhow::Context;
use splitbft_client::kv::Kv;
use splitbft_client::kv::api::KeyRange;
use splitbft_gateway::Url;
use splitbft_gateway::import::{Credentials, Imported, Plan, Source};
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Copy a live etcd's keys and leases at one revision, and verify the copy
    Etcd(Options),
}

#[derive(clap::Args)]
#[group(skip)]
#[command(after_help = "\
Writes to etcd after the copy begins are not in it. Keys get new revisions, and no history.

Examples:
  splitbft import etcd http://127.0.0.1:2379
  splitbft import etcd https://etcd.internal:2379 --cacert ca.pem \\
      --user root --prefix /app/ < secret")]
pub struct Options {
    /// One member's client URL
    url: Url,
    /// Copy only the keys that start with this, and their leases
    #[arg(long, default_value = "", hide_default_value = true)]
    prefix: OsString,
    /// First delete the cluster's own keys under the prefix, or all of them without one
    #[arg(long)]
    replace: bool,
    /// The authority of etcd's certificate, in PEM [default: the system's]
    #[arg(long, value_name = "FILE")]
    cacert: Option<PathBuf>,
    /// A client certificate, in PEM
    #[arg(long, value_name = "FILE", requires = "key")]
    cert: Option<PathBuf>,
    /// That certificate's private key, in PEM
    #[arg(long, value_name = "FILE", requires = "cert")]
    key: Option<PathBuf>,
    /// Log in as this user, with the password on stdin
    #[arg(long, value_name = "NAME")]
    user: Option<String>,
    #[command(flatten)]
    connection: connection::Options,
}

pub async fn run(Command::Etcd(options): Command, json: bool) -> anyhow::Result<ExitCode> {
    options.connection.refuse_idempotency_key()?;
    if !options.url.is_secure && (options.cacert.is_some() || options.cert.is_some()) {
        return Err(exit::Usage("--cacert and --cert need a URL with https://".into()).into());
    }
    let config = options.connection.config()?;
    let read = |path: &Option<PathBuf>| path.as_deref().map(read_text).transpose();
    let password = options.user.is_some().then(read_secret).transpose()?;
    let credentials = Credentials {
        authority: read(&options.cacert)?,
        certificate_and_key: read(&options.cert)?.zip(read(&options.key)?),
        user_and_password: options.user.zip(password),
    };
    let source = Source::connect(&options.url, credentials).await?;
    let kv = Kv::new(options.connection.connect_by(&config).await?);

    let progress = Progress::default();
    let show = |what: &str, done, total| progress.update(what, done, total);
    let keys = KeyRange::prefix(options.prefix.into_vec());
    let plan = Plan::read(source, keys, &config.cluster_id, &show).await?;
    if !options.replace {
        plan.check_room(&kv).await?;
    }
    let cut_short = "the copy is not whole; mend the cause, and run this again with --replace";
    let imported = plan.copy(&kv, &show).await.context(cut_short)?;
    drop(progress);

    let Imported { etcd_revision, keys, leases, expired_keys, .. } = imported;
    if expired_keys > 0 {
        exit::note(format_args!("left out {expired_keys} keys whose lease has ended in etcd"));
    }
    exit::print(match json {
        true => serde_json::to_string(&imported)?,
        false => format!(
            "copied and verified {keys} keys and {leases} leases from revision {etcd_revision}"
        ),
    })?;
    Ok(ExitCode::SUCCESS)
}
