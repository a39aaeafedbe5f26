//! Grants as they are typed and shown.

use crate::exit;
use crate::store::output::insert_bytes;
use serde_json::{Value, json};
use splitbft_client::kv::api::APPLICATION as KV;
use splitbft_client::principals::Grant;
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

/// Stands for every application or principal. No name can be this.
const EVERY: &str = "*";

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

/// The flag that makes a grant, whom it names, and its prefix.
fn parts(grant: &Grant) -> (&'static str, Option<String>, Option<&[u8]>) {
    let text = |name: &[u8]| Some(String::from_utf8_lossy(name).into_owned());
    let or_every = |name: &Option<Vec<u8>>| text(name.as_deref().unwrap_or(EVERY.as_bytes()));
    match grant {
        Grant::Admin => ("admin", None, None),
        Grant::Read { application, prefix } => ("read", text(application), Some(prefix)),
        Grant::Write { application, prefix } => ("write", text(application), Some(prefix)),
        Grant::Call(name) => ("call", or_every(name), None),
        Grant::Deploy(name) => ("deploy", or_every(name), None),
        Grant::Delegate(name) => ("delegate", or_every(name), None),
    }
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

pub fn to_json(grant: &Grant) -> Value {
    let (kind, name, prefix) = parts(grant);
    let mut object = json!({ "kind": kind });
    if let Some(name) = name {
        let field = if matches!(grant, Grant::Delegate(_)) { "principal" } else { "application" };
        object[field] = name.into();
    }
    if let Some(prefix) = prefix {
        insert_bytes(&mut object, "prefix", prefix);
    }
    object
}
