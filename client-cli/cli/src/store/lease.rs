//! `splitbft lease`.

use super::Session;
use super::arguments::lease_id;
use super::output::{self, Lines, lease_text};
use crate::{exit, signals};
use serde_json::{Value, json};
use splitbft_client::kv::Kv;
use splitbft_client::kv::api::limits::MAX_LEASE_TTL;
use splitbft_client::kv::api::{LeaseId, LeaseResponse};
use std::process::ExitCode;
use std::time::Duration;
use tokio::time::sleep;

const RETRY_PAUSE: Duration = Duration::from_millis(200);

#[derive(clap::Args)]
#[group(id = "lease")]
pub struct Options {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Create a lease
    #[command(after_help = "Example:\n  splitbft lease grant 60")]
    Grant {
        /// Its time to live in seconds. Less than 2 counts as 2
        #[arg(value_parser = clap::value_parser!(i64).range(1..=MAX_LEASE_TTL))]
        #[arg(allow_negative_numbers = true)]
        ttl: i64,
    },
    /// End a lease now, and delete its keys
    #[command(after_help = "Example:\n  splitbft lease revoke 1e3779b97f4a7c15")]
    Revoke {
        /// The lease, as `lease grant` printed it
        #[arg(value_parser = lease_id)]
        id: LeaseId,
    },
    /// Show how long a lease has left
    #[command(
        name = "timetolive",
        alias = "ttl",
        after_help = "Example:\n  splitbft lease timetolive 1e3779b97f4a7c15 --keys"
    )]
    TimeToLive {
        /// The lease, as `lease grant` printed it
        #[arg(value_parser = lease_id)]
        id: LeaseId,
        /// Also list its keys
        #[arg(long)]
        keys: bool,
    },
    /// Renew a lease, until Ctrl-C
    #[command(after_help = "Example:\n  splitbft lease keep-alive 1e3779b97f4a7c15")]
    KeepAlive {
        /// The lease, as `lease grant` printed it
        #[arg(value_parser = lease_id)]
        id: LeaseId,
        /// Renew it once, and exit
        #[arg(long)]
        once: bool,
    },
    /// List the leases, starting with the first to expire
    #[command(after_help = "Example:\n  splitbft lease list")]
    List,
}

impl Options {
    pub fn ends(&self) -> bool {
        !matches!(self.action, Action::KeepAlive { once: false, .. })
    }
}

pub async fn run(options: Options, session: Session) -> anyhow::Result<ExitCode> {
    if matches!(options.action, Action::KeepAlive { .. }) {
        session.connection.refuse_idempotency_key()?;
    }
    let kv = session.connect().await?;
    let (json, text) = match options.action {
        Action::Grant { ttl } => describe(&kv.grant(ttl).await?, "granted"),
        Action::Revoke { id } => {
            let (revision, id) = (kv.revoke(id).await?, lease_text(id));
            (json!({ "revision": revision, "id": id }), Lines::of(format!("lease {id} revoked")))
        }
        Action::TimeToLive { id, keys } => describe_rest(&kv.time_to_live(id, keys).await?, keys),
        Action::KeepAlive { id, once: true } => describe(&kv.keep_alive(id).await?, "kept alive"),
        Action::KeepAlive { id, once: false } => {
            return tokio::select! {
                () = signals::stop_requested()? => Ok(ExitCode::SUCCESS),
                result = keep_alive(&kv, id, session.json) => result,
            };
        }
        Action::List => {
            let response = kv.leases().await?;
            let ids: Vec<_> = response.leases.into_iter().map(lease_text).collect();
            let heading = Lines::of(format!("found {} leases", ids.len()));
            let text = ids.iter().fold(heading, Lines::line);
            (json!({ "revision": response.revision, "leases": ids }), text)
        }
    };
    output::print(session.json, json, text)?;
    Ok(ExitCode::SUCCESS)
}

/// It waits out an unavailable cluster, whose clock, and so the lease, stands still meanwhile.
async fn keep_alive(kv: &Kv, id: LeaseId, as_json: bool) -> anyhow::Result<ExitCode> {
    loop {
        match kv.keep_alive(id).await {
            Ok(lease) => {
                let (json, text) = describe(&lease, "kept alive");
                output::print(as_json, json, text)?;
                sleep(Duration::from_secs(lease.ttl.unsigned_abs()) / 3).await;
            }
            Err(error) if error.is_unanswered() => {
                exit::note(format_args!("trying again: {:#}", anyhow::Error::from(error)));
                sleep(RETRY_PAUSE).await;
            }
            Err(error) => return Err(error.into()),
        }
    }
}

fn describe(lease: &LeaseResponse, verb: &str) -> (Value, Lines) {
    let (id, ttl) = (lease_text(lease.id), lease.ttl);
    let text = Lines::of(format!("lease {id} {verb} with TTL({ttl}s)"));
    (json!({ "revision": lease.revision, "id": id, "ttl": ttl }), text)
}

fn describe_rest(lease: &LeaseResponse, with_keys: bool) -> (Value, Lines) {
    let LeaseResponse { revision, ttl, granted_ttl, .. } = *lease;
    let id = lease_text(lease.id);
    let mut json =
        json!({ "revision": revision, "id": id, "ttl": ttl, "granted_ttl": granted_ttl });
    if with_keys {
        json["keys"] = lease.keys.iter().map(|key| output::key_json(key)).collect();
    }
    let heading = format!("lease {id} granted with TTL({granted_ttl}s), remaining({ttl}s)");
    (json, lease.keys.iter().fold(Lines::of(heading), Lines::line))
}
