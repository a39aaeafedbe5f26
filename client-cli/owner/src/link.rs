//! An owner's channel to one node, seated or not.

use crate::rosters::sign_as_owner;
use crate::{Error, Owner};
use futures_util::{SinkExt, StreamExt};
use splitbft_channels::{Channel, connect_owner};
use splitbft_evidence::Evidence;
use splitbft_wire::chain::Chain;
use splitbft_wire::decision::Decision;
use splitbft_wire::history::{Fetch, Served};
use splitbft_wire::link::{Description, FromNode, ToNode, pass_statement};
use splitbft_wire::roster::Compartment;
use splitbft_wire::{decode, encode};
use std::io;
use std::time::Duration;

/// A description comes from memory, so a node that takes longer is stuck.
const DESCRIBE_TIMEOUT: Duration = Duration::from_secs(5);
const DISK_TIMEOUT: Duration = Duration::from_secs(30);
/// A page of an offer ends with the step that passes this.
const PAGE_BYTES: usize = 512 << 10;
/// The characters of a node's own words that are shown.
const MAX_REFUSAL: usize = 300;

pub struct Link {
    /// The keeps that the node ran when the link opened. No policy has judged them.
    pub evidence: [Evidence; 3],
    address: String,
    channel: Channel,
}

impl Link {
    pub async fn open(address: &str) -> Result<Self, Error> {
        match connect_owner(address).await {
            Ok((evidence, channel)) => Ok(Self { evidence, address: address.into(), channel }),
            Err(splitbft_channels::Error::TimedOut) => Err(Error::Slow(address.into())),
            Err(error) => Err(Error::Unreachable(address.into(), error.to_string())),
        }
    }

    pub async fn describe(&mut self) -> Result<Description, Error> {
        self.tell(ToNode::Describe, DESCRIBE_TIMEOUT).await
    }

    /// Returns when the link closes, as it does when the node's keeps end. The node says nothing
    /// unasked, so any word from it ends the wait too.
    pub async fn closed(&mut self) {
        self.channel.next().await;
    }

    /// Sends the steps of `chain` that the node lacks.
    pub async fn offer(&mut self, chain: &Chain) -> Result<Description, Error> {
        let described = self.describe().await?;
        let known = described.roster.and_then(|roster| chain.since(&roster).split_first());
        let mut missing = known.map_or(chain.epochs(), |(_, later)| later).iter().peekable();
        let mut answer = Ok(described);
        // A node on a rival line may refuse the early pages, which rank below its own.
        while missing.peek().is_some() && matches!(answer, Ok(_) | Err(Error::Refused(..))) {
            let (mut page, mut bytes) = (Vec::new(), 0);
            while let Some(epoch) = missing.next_if(|_| bytes < PAGE_BYTES) {
                bytes += encode(&epoch.step).len();
                page.push(epoch.step.clone());
            }
            answer = self.tell(ToNode::Offer(page), DISK_TIMEOUT).await;
        }
        answer
    }

    pub(crate) async fn approve(&mut self, decision: Decision) -> Result<Description, Error> {
        self.tell(ToNode::Approve(decision.into()), DESCRIBE_TIMEOUT).await
    }

    /// Needs a [pass](Owner::pass) first.
    pub async fn fetch(&mut self, fetch: Fetch) -> Result<Served, Error> {
        match self.ask(ToNode::Fetch(fetch), DISK_TIMEOUT).await? {
            FromNode::Served(served) => Ok(served),
            _ => Err(self.failed("it answered another question")),
        }
    }

    async fn tell(&mut self, message: ToNode, limit: Duration) -> Result<Description, Error> {
        match self.ask(message, limit).await? {
            FromNode::Described(description) => Ok(*description),
            _ => Err(self.failed("it answered another question")),
        }
    }

    async fn ask(&mut self, message: ToNode, limit: Duration) -> Result<FromNode, Error> {
        let exchange = async {
            self.channel.send(encode(&message).into()).await?;
            self.channel.next().await.ok_or(io::ErrorKind::UnexpectedEof)?
        };
        let frame = tokio::time::timeout(limit, exchange).await;
        let frame = frame.map_err(|_| Error::Slow(self.address.clone()))?;
        match decode(&frame.map_err(|error: io::Error| self.failed(error))?) {
            Some(FromNode::Refused(cause)) => {
                let shown: String = cause.chars().take(MAX_REFUSAL).collect();
                Err(Error::Refused(self.address.clone(), shown.replace(char::is_control, " ")))
            }
            Some(answer) => Ok(answer),
            None => Err(self.failed("it sent what this build cannot read")),
        }
    }

    pub(crate) fn failed(&self, cause: impl ToString) -> Error {
        Error::Unreachable(self.address.clone(), cause.to_string())
    }
}

impl Owner {
    /// Lets `link` fetch from its node's disk.
    pub async fn pass(&self, link: &mut Link) -> Result<(), Error> {
        self.pass_on(self.chain()?, link).await
    }

    pub(crate) async fn pass_on(&self, chain: &Chain, link: &mut Link) -> Result<(), Error> {
        let last = link.describe().await?.roster.and_then(|roster| chain.find(&roster));
        let statement = pass_statement(&link.evidence[Compartment::Execution as usize].hello.key);
        let pass =
            sign_as_owner(&statement, last.unwrap_or(chain.last()).roster(), &self.key.signing)?;
        link.tell(ToNode::Pass(pass), DESCRIBE_TIMEOUT).await.map(drop)
    }
}
