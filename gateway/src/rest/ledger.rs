//! `/v1/ledger`.

use super::query;
use crate::call::Call;
use crate::failure::Failure;
use crate::json::ledger::{checkpoint_json, published_json};
use crate::limits::MAX_PAGE_LEAVES;
use crate::route::{self, Request, Response};
use serde::Deserialize;
use serde_json::{Value, json};
use splitbft_client::ledger::{Entry, Ledger};
use splitbft_client::{Config, Error};
use tokio::sync::OnceCell;

/// Channels to the hosts, which are opened on first use. Its callers take turns.
pub struct Reader {
    pub(super) config: Config,
    ledger: OnceCell<Ledger>,
}

impl Reader {
    pub fn new(config: &Config) -> Self {
        Self {
            config: Config { accept_rollback: false, ..config.clone() },
            ledger: OnceCell::new(),
        }
    }

    /// The time limit covers the wait for a turn too.
    pub(super) async fn read<'a, T, F: Future<Output = Result<T, Error>>>(
        &'a self,
        read: impl FnOnce(&'a Ledger) -> F,
    ) -> Result<T, Error> {
        let work = async {
            read(self.ledger.get_or_try_init(|| Ledger::connect(&self.config)).await?).await
        };
        let late = |_| Err(Error::Unavailable("no host gave a proof in time".into()));
        tokio::time::timeout(self.config.timeout, work).await.unwrap_or_else(late)
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Query {
    from: Option<u64>,
}

pub async fn page(call: Call, request: &Request) -> Result<Response, Failure> {
    let Query { from } = query::parse(request)?;
    let page = route::json_line(&call.shared.ledger.read(|ledger| read_page(ledger, from)).await?);
    call.hold(page.as_slice())?;
    Ok(route::respond("application/json", route::whole(page)))
}

async fn read_page(ledger: &Ledger, from: Option<u64>) -> Result<Value, Error> {
    let Some(checkpoint) = ledger.latest().await? else {
        return Ok(json!({ "checkpoint": null, "from": 0, "next": 0, "published": [] }));
    };
    let newest = checkpoint.head().size.saturating_sub(MAX_PAGE_LEAVES as u64);
    let mut cursor = ledger.cursor(from.unwrap_or(newest), &checkpoint).await?;
    let from = cursor.index();
    let mut entries = ledger.read(&mut cursor, &checkpoint).await?;
    entries.truncate(MAX_PAGE_LEAVES);
    let of = |entry: &Entry| {
        Vec::from_iter(entry.leaf.published.iter().map(|it| published_json(entry, it)))
    };
    Ok(json!({
        "checkpoint": checkpoint_json(&checkpoint),
        "from": from,
        "next": from + entries.len() as u64,
        "published": Value::from_iter(entries.iter().flat_map(of)),
    }))
}
