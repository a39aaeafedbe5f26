//! Grants as they are typed and shown.

use crate::exit;
use anyhow::ensure;
use splitbft_client::kv::api::APPLICATION as KV;
use splitbft_client::principals::Grant;
use splitbft_gateway::json::grants::{EVERY, parts};
use splitbft_wire::limits::{MAX_GRANT_PREFIX, MAX_GRANTS};
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

#[derive(clap::Args)]
#[command(next_help_heading = "Grants, which may be repeated")]
#[command(group = clap::ArgGroup::new("prefixes").args(["read", "write"]).multiple(true))]
pub struct Grants {
    /// Read and watch the keys that start with PREFIX; '' is every key
    #[arg(long, value_name = "PREFIX")]
    read: Vec<OsString>,
    /// Put and delete the keys that start with PREFIX. It does not allow reading them
    #[arg(long, value_name = "PREFIX")]
    write: Vec<OsString>,
    /// The application whose keys --read and --write mean
    #[arg(long, value_name = "APP", default_value = KV, requires = "prefixes")]
    app: String,
    /// Call an application; '*' is every one
    #[arg(long, value_name = "APP")]
    call: Vec<String>,
    /// Deploy, upgrade and remove an application; '*' is every one
    #[arg(long, value_name = "APP")]
    deploy: Vec<String>,
    /// Act as another principal, with --as; '*' is every one that is no admin
    #[arg(long, value_name = "NAME")]
    delegate: Vec<String>,
    /// Do everything, and manage principals
    #[arg(long)]
    admin: bool,
}

impl Grants {
    /// Each grant once.
    pub fn into_list(self) -> Vec<Grant> {
        let Self { read, write, app, call, deploy, delegate, admin } = self;
        let application = || app.clone().into_bytes();
        let named = |name: String| (name != EVERY).then(|| name.into_bytes());
        let mut list = Vec::from_iter(admin.then_some(Grant::Admin));
        for prefix in read.into_iter().map(prefix) {
            list.push(Grant::Read { application: application(), prefix });
        }
        for prefix in write.into_iter().map(prefix) {
            list.push(Grant::Write { application: application(), prefix });
        }
        list.extend(call.into_iter().map(named).map(Grant::Call));
        list.extend(deploy.into_iter().map(named).map(Grant::Deploy));
        list.extend(delegate.into_iter().map(named).map(Grant::Delegate));
        list.sort();
        list.dedup();
        list
    }
}

fn prefix(typed: OsString) -> Vec<u8> {
    if typed.as_encoded_bytes().ends_with(EVERY.as_bytes()) {
        exit::note(format_args!("note: the * in {typed:?} is no wildcard; a prefix needs none"));
    }
    typed.into_vec()
}

pub fn to_text(grant: &Grant) -> String {
    match parts(grant) {
        (kind, Some(name), Some(prefix)) => match str::from_utf8(prefix) {
            Ok(prefix) => format!("{kind} {prefix:?} in {}", name.escape_debug()),
            Err(_) => format!("{kind} \"{}\" in {}", prefix.escape_ascii(), name.escape_debug()),
        },
        (kind, Some(name), None) => format!("{kind} {}", name.escape_debug()),
        (kind, None, _) => kind.into(),
    }
}

/// Comes before any is given, so that a list which cannot fit changes nothing.
pub fn check_limits(grants: &[Grant]) -> anyhow::Result<()> {
    ensure!(
        grants.len() <= MAX_GRANTS,
        "a principal has at most {MAX_GRANTS} grants; let one shorter prefix cover several"
    );
    let fits = |grant| parts(grant).2.is_none_or(|prefix| prefix.len() <= MAX_GRANT_PREFIX);
    ensure!(grants.iter().all(fits), "a prefix is longer than the limit of 1 KiB; shorten it");
    Ok(())
}
