//! The roster fetch, at both ends. Anyone may ask, and anyone may answer: each step proves itself.
//!
//! The caller sends the hash of its last roster, if it has one. The node sends one step to a
//! frame, and then an empty frame.

use crate::codec::{self, STEP, next_frame};
use crate::connect::dial;
use crate::verifier::Verifier;
use crate::{Channel, Distrust, Error, tls};
use bytes::Bytes;
use futures_util::SinkExt;
use splitbft_wire::Digest;
use splitbft_wire::chain::{Broken, Chain, Step};
use std::sync::Arc;
use std::time::Duration;
use tokio::time::timeout;

/// Anyone can make a cluster whose chain never ends.
const MAX_CHAIN_BYTES: usize = 256 << 20;
const MAX_TRANSFER_TIME: Duration = Duration::from_secs(60);

/// The line of rosters that the node at `address` is on, verified.
///
/// It may rank lower than `known`, or be another cluster's: that is for the caller to judge.
/// If the last roster of `known` is on it, only the steps from there on are sent.
pub async fn fetch_chain(address: &str, known: Option<&Chain>) -> Result<Chain, Error> {
    let stream = tls::in_time(dial(address, tls::ROSTER, None, Verifier::Anyone)).await?;
    let mut channel = codec::channel(stream, STEP, size_of::<Digest>());
    timeout(MAX_TRANSFER_TIME, receive(&mut channel, known)).await.map_err(|_| Error::TimedOut)?
}

async fn receive(channel: &mut Channel, known: Option<&Chain>) -> Result<Chain, Error> {
    let last = known.map(|chain| chain.last().hash.to_vec());
    channel.send(last.unwrap_or_default().into()).await?;
    let (mut line, mut bytes) = (None::<Chain>, 0);
    loop {
        let frame = tls::in_time(next_frame(channel)).await?;
        if frame.is_empty() {
            return line.ok_or(Error::Blank);
        }
        bytes += frame.len();
        if bytes > MAX_CHAIN_BYTES {
            let cause = format!("the chain is longer than {} MiB", MAX_CHAIN_BYTES >> 20);
            return Err(Distrust::roster(cause).into());
        }
        let step = Arc::new(borsh::from_slice(&frame).map_err(Distrust::roster)?);
        line = Some(extend(line, known, step).map_err(Distrust::roster)?);
        // Checking a long chain must not hold up the caller's other channels.
        tokio::task::yield_now().await;
    }
}

fn extend(line: Option<Chain>, known: Option<&Chain>, step: Arc<Step>) -> Result<Chain, Broken> {
    let roster = &step.decision.roster;
    let mut line = match (line, known) {
        (Some(line), _) if roster.predecessor == line.last().hash => line,
        (Some(_), _) => return Err(Broken::Unconnected),
        (None, Some(known)) if roster == known.last().roster() => known.clone(),
        (None, _) => return Chain::from_genesis([step]),
    };
    line.graft(step)?;
    Ok(line)
}

/// A caller hangs up as soon as any node has answered, so no way for this to end is a fault.
pub(crate) async fn serve(mut channel: Channel, chain: Option<&Chain>) {
    let send = async {
        let known = tls::in_time(next_frame(&mut channel)).await?;
        let known = Digest::try_from(&known[..]).unwrap_or_default();
        let epochs = chain.map(|chain| match chain.since(&known) {
            [] => chain.epochs(),
            newer => newer,
        });
        for epoch in epochs.unwrap_or_default() {
            let frame = splitbft_wire::encode(&epoch.step).into();
            tls::in_time(async { Ok(channel.feed(frame).await?) }).await?;
        }
        channel.feed(Bytes::new()).await?;
        tls::in_time(async { Ok(channel.close().await?) }).await
    };
    let _ = timeout(MAX_TRANSFER_TIME, send).await;
}
