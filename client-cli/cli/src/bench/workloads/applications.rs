//! The example applications: the SplitBFT paper's blockchain, and CONFIDE's two contract workloads.

use super::{Run, Work, Worker};
use crate::call::with_reason;
use anyhow::{Context, Result, ensure};
use serde_json::Value;
use splitbft_client::Client;
use splitbft_client::applications::method;
use splitbft_client::principals::Grant;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

const CHAIN: &str = "chain";
const ACCOUNTS: &str = "accounts";
const RECEIVABLES: &str = "receivables";
const FINANCE: &str = "finance";
const SECURITIES: &str = "securities";

const MESSAGES_PER_BLOCK: u64 = 5;

const ROLES: [&str; 3] = ["buyer", "supplier", "bank"];
const FINANCE_GRANT: &str = "principal grant app/finance --call accounts --call receivables";
const BUYERS_CASH: u64 = 1 << 60;
/// A receivable's amount, and the part of it that goes to the bank.
const OWED: u64 = 1_000;
const FINANCED: u64 = 400;

/// Fails unless each application is there, with the commands that deploy it from its folder.
async fn require(run: &Run, examples: &[(&str, &str)], then: Option<&str>) -> Result<()> {
    let deployed = run.client().applications().await?;
    let commands: String = examples
        .iter()
        .filter(|(name, _)| !deployed.iter().any(|it| it.name == name.as_bytes()))
        .map(|(name, folder)| format!("\n  splitbft app deploy {name} examples/{folder}"))
        .collect();
    ensure!(
        commands.is_empty(),
        "{} needs an application that is not deployed, or not granted to this key. \
         As an admin, in the root of SplitBFT's source, run:{commands}{}",
        run.settings.workload,
        then.map(|command| format!("\n  splitbft {command}")).unwrap_or_default()
    );
    Ok(())
}

/// Calls a method that must answer `expected`.
async fn call(client: &Client, to: (&str, &str), argument: String, expected: &str) -> Result<()> {
    let (application, name) = to;
    let response = client.execute(application, method::join(name, argument.as_bytes())).await;
    let what = || format!("`{name} {argument}` of {application}");
    let output = response.map_err(with_reason).with_context(what)?.output;
    ensure!(output == expected.as_bytes(), "{} did not answer {expected:?}", what());
    Ok(())
}

/// Runs a query that answers with a record.
async fn show(client: &Client, application: &str, name: &str, argument: &str) -> Result<Value> {
    let response = client.query(application, method::join(name, argument.as_bytes())).await;
    let record = serde_json::from_slice(&response.map_err(with_reason)?.output);
    record.with_context(|| format!("`{name} {argument}` of {application} gave no record"))
}

pub struct Blockchain {
    input: Vec<u8>,
    /// The chain's length, as far as appends have been acknowledged.
    messages: AtomicU64,
}

impl Blockchain {
    pub fn new(run: &Run) -> Self {
        let message = vec![b'x'; run.settings.value_size.unwrap_or_default()];
        Self { input: method::join("append", &message), messages: 0.into() }
    }
}

/// How many messages the chain has, by the answer to the last one.
fn length_at(place: &[u8]) -> Option<u64> {
    let place = str::from_utf8(place).ok()?.strip_prefix("block ")?;
    let (block, message) = place.split_once(", message ")?;
    let message = message.parse().ok().filter(|it| (1..=MESSAGES_PER_BLOCK).contains(it))?;
    block.parse::<u64>().ok()?.checked_mul(MESSAGES_PER_BLOCK)?.checked_add(message)
}

impl Work for Blockchain {
    async fn prepare(&mut self, run: &Run) -> Result<()> {
        require(run, &[(CHAIN, "blockchain")], None).await
    }

    async fn operate(&self, worker: &Worker) -> Result<()> {
        let before = self.messages.load(Relaxed);
        let response = worker.client.execute(CHAIN, self.input.clone()).await;
        let length = length_at(&response.map_err(with_reason)?.output)
            .context("`append` gave no place. Is `chain` examples/blockchain?")?;
        ensure!(length > before, "a message got place {length} after {before} was acknowledged");
        self.messages.fetch_max(length, Relaxed);
        Ok(())
    }

    async fn check(&self, run: &Run) -> Result<()> {
        let blocks = self.messages.load(Relaxed) / MESSAGES_PER_BLOCK;
        let Some(number) = blocks.checked_sub(2) else { return Ok(()) };
        let block = show(run.client(), CHAIN, "block", &number.to_string()).await?;
        let next = show(run.client(), CHAIN, "block", &(number + 1).to_string()).await?;
        let is_linked = !block["hash"].is_null() && block["hash"] == next["previous"];
        ensure!(is_linked, "the block after {number} does not name its hash");
        Ok(())
    }

    async fn clean_up(&self, _run: &Run) -> Result<()> {
        Ok(())
    }
}

pub struct SupplyChain {
    name: String,
    /// The principals added so far, in the order of [`ROLES`].
    parties: Vec<String>,
    issued: AtomicU64,
}

impl SupplyChain {
    pub fn new(run: &Run) -> Self {
        Self { name: run.name.clone(), parties: Vec::new(), issued: 0.into() }
    }
}

impl Work for SupplyChain {
    async fn prepare(&mut self, run: &Run) -> Result<()> {
        let contracts = [
            (ACCOUNTS, "supply-chain/accounts"),
            (RECEIVABLES, "supply-chain/receivables"),
            (FINANCE, "supply-chain/finance"),
        ];
        require(run, &contracts, Some(FINANCE_GRANT)).await?;
        let client = run.client();
        for (role, cash) in ROLES.into_iter().zip([BUYERS_CASH, 0, 0]) {
            let party = format!("{}-{role}", self.name);
            let added = client.add_principal(&party, None).await;
            added.context("adding the parties as principals, which takes an admin")?;
            self.parties.push(party.clone());
            client.grant(&party, Grant::Call(Some(FINANCE.into()))).await?;
            call(client, (ACCOUNTS, "open"), format!("{party} {role} {cash}"), "opened").await?;
        }
        let finance = client.principals().await?.into_iter().find(|it| it.name == b"app/finance");
        let grants = finance.map(|finance| finance.grants).unwrap_or_default();
        let may_call = |name: &str| grants.contains(&Grant::Call(Some(name.into())));
        ensure!(
            grants.contains(&Grant::Call(None)) || may_call(ACCOUNTS) && may_call(RECEIVABLES),
            "finance may not call the other contracts. Run:\n  splitbft {FINANCE_GRANT}"
        );
        Ok(())
    }

    async fn operate(&self, worker: &Worker) -> Result<()> {
        let (buyer, supplier, bank) = (&self.parties[0], &self.parties[1], &self.parties[2]);
        let whole = format!("{}-{}", self.name, self.issued.fetch_add(1, Relaxed));
        let part = format!("{whole}-part");
        for (party, name, argument, expected) in [
            (buyer, "issue", format!("{whole} {supplier} {OWED}"), whole.as_str()),
            (supplier, "split", format!("{whole} {part} {FINANCED}"), &part),
            (supplier, "transfer", format!("{part} {bank}"), &part),
            (buyer, "settle", part.clone(), "paid"),
        ] {
            call(&worker.client.acting_as(party), (FINANCE, name), argument, expected).await?;
        }
        Ok(())
    }

    async fn check(&self, run: &Run) -> Result<()> {
        let paid = self.issued.load(Relaxed) * FINANCED;
        for (party, due) in self.parties.iter().zip([BUYERS_CASH - paid, 0, paid]) {
            let account = show(run.client(), ACCOUNTS, "show", party).await?;
            ensure!(account["cash"] == due, "{party} has {}, and not {due}", account["cash"]);
        }
        Ok(())
    }

    async fn clean_up(&self, run: &Run) -> Result<()> {
        for party in &self.parties {
            run.client().remove_principal(party).await?;
        }
        Ok(())
    }
}

pub struct Securities {
    name: String,
    originated: AtomicU64,
}

impl Securities {
    pub fn new(run: &Run) -> Self {
        Self { name: run.name.clone(), originated: 0.into() }
    }

    /// A loan's id and principal.
    fn loan(&self, number: u64) -> (String, u64) {
        (format!("{}-{number}", self.name), 10_000 + number % 1_000_000)
    }
}

impl Work for Securities {
    async fn prepare(&mut self, run: &Run) -> Result<()> {
        require(run, &[(SECURITIES, "securities")], None).await
    }

    async fn operate(&self, worker: &Worker) -> Result<()> {
        let number = self.originated.fetch_add(1, Relaxed);
        let (id, principal) = self.loan(number);
        let class = ["auto", "consumer", "mortgage"][number as usize % 3];
        let loan = format!("{id} {class} borrower-{number} annuity {principal} 450 48");
        call(&worker.client, (SECURITIES, "originate"), loan, &id).await
    }

    async fn check(&self, run: &Run) -> Result<()> {
        for (id, principal) in [0, self.originated.load(Relaxed) - 1].map(|it| self.loan(it)) {
            let asset = show(run.client(), SECURITIES, "asset", &id).await?;
            ensure!(asset["principal"] == principal, "{id} lost its principal of {principal}");
        }
        Ok(())
    }

    async fn clean_up(&self, _run: &Run) -> Result<()> {
        Ok(())
    }
}

#[test]
fn only_a_place_in_a_block_of_five_gives_a_length() {
    assert_eq!(length_at(b"block 0, message 1"), Some(1));
    assert_eq!(length_at(b"block 12, message 5"), Some(65));
    for wrong in ["block 1, message 6", "block 1, message 0", "block x, message 1", "1"] {
        assert_eq!(length_at(wrong.as_bytes()), None);
    }
}
