//! What is at each replica's address.

use crate::progress::Progress;
use futures_util::future::{join_all, select_all};
use splitbft_evidence::Replica;
use splitbft_owner::Link;
use splitbft_wire::PublicKey;
use splitbft_wire::link::HostStatus;
use splitbft_wire::roster::Compartment;
use std::io::ErrorKind;
use std::time::{Duration, Instant};
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};

const POLL: Duration = Duration::from_millis(50);
const CONNECT_LIMIT: Duration = Duration::from_secs(1);
/// Sixteen replicas compile 48 modules and read their logs, perhaps on a busy laptop.
const START_LIMIT: Duration = Duration::from_secs(600);

pub enum Seen {
    /// Nothing listens there.
    Down,
    Silent,
    /// Its keeps hold no seats. The key is its Execution's.
    Waiting(PublicKey),
    Seated(Box<HostStatus>),
}

pub async fn look(replicas: &[Replica]) -> Vec<Seen> {
    join_all(replicas.iter().map(|replica| look_at(&replica.address))).await
}

async fn look_at(address: &str) -> Seen {
    let Ok(mut link) = Link::open(address).await else {
        return match timeout(CONNECT_LIMIT, TcpStream::connect(address)).await {
            Ok(Err(error)) if error.kind() == ErrorKind::ConnectionRefused => Seen::Down,
            _ => Seen::Silent,
        };
    };
    match link.describe().await.map(|description| description.status) {
        Ok(Some(status)) => Seen::Seated(status.into()),
        Ok(None) => Seen::Waiting(link.evidence[Compartment::Execution as usize].hello.key),
        Err(_) => Seen::Silent,
    }
}

/// Returns once one of these may no longer hold its seats. Until then it costs the nodes nothing.
pub async fn await_unseating(replicas: &[Replica]) {
    let watch = async |replica: &Replica| {
        if let Ok(mut link) = Link::open(&replica.address).await
            && link.describe().await.is_ok_and(|description| description.status.is_some())
        {
            link.closed().await;
        }
    };
    select_all(replicas.iter().map(|replica| Box::pin(watch(replica)))).await;
}

/// Waits until nodes that were just started have read their logs and started their keeps.
pub async fn await_answers(replicas: &[Replica]) -> anyhow::Result<()> {
    let (progress, deadline) = (Progress::default(), Instant::now() + START_LIMIT);
    for (done, Replica { id, address, .. }) in (0..).zip(replicas) {
        while matches!(look_at(address).await, Seen::Silent) {
            anyhow::ensure!(
                Instant::now() < deadline,
                "replica {id} took over {START_LIMIT:?} to start; try with fewer --replicas, or see its log"
            );
            progress.update("starting replicas", done, replicas.len() as u64);
            sleep(POLL).await;
        }
    }
    Ok(())
}

/// Waits until each of `own` serves. One that was killed meanwhile is not waited for, as long as
/// a quorum is left.
pub async fn await_service(own: &[Replica], quorum: usize) {
    let progress = Progress::default();
    loop {
        let seen = look(own).await;
        let serves = |seen: &Seen| matches!(seen, Seen::Seated(status) if status.ready);
        let serving = seen.iter().filter(|seen| serves(seen)).count();
        let late = own.iter().zip(&seen).find(|(_, it)| !serves(it) && !matches!(it, Seen::Down));
        match late {
            None if serving >= quorum.min(own.len()) => return,
            None => {}
            Some((Replica { id, .. }, seen)) => {
                if let Seen::Seated(status) = seen
                    && let Some((done, total)) = status.importing
                {
                    progress.update(&format!("replica {id} is importing records"), done, total);
                } else {
                    let what = format!("waiting for replica {id}; replicas that serve");
                    progress.update(&what, serving as u64, own.len() as u64);
                }
            }
        }
        sleep(POLL).await;
    }
}
