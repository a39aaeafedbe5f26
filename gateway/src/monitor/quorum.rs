//! Whether the cluster serves this gateway. One probe asks for all who care, and only while they do.

use crate::failure::Failure;
use splitbft_client::Client;
use splitbft_wire::operation::Action;
use std::time::Duration;
use tokio::sync::{Notify, watch};

const PERIOD: Duration = Duration::from_secs(5);

pub struct Quorum {
    client: Client,
    doubts: Notify,
    /// Each change is a probe that got no answer.
    silences: watch::Sender<()>,
}

impl Quorum {
    pub fn new(client: Client) -> Self {
        Self { client, doubts: Notify::new(), silences: watch::Sender::new(()) }
    }

    /// Has the probe look into a failure, which may have been one request's alone.
    pub(super) fn doubt(&self) {
        self.doubts.notify_one();
    }

    /// Asks now.
    pub async fn answers(&self) -> bool {
        self.ask().await.inspect_err(|_| self.doubt()).is_ok()
    }

    /// Returns once the cluster has not answered in time.
    pub async fn lost(&self) {
        let mut silences = self.silences.subscribe();
        self.doubt();
        silences.changed().await.expect("this holds the sender");
    }

    pub async fn probe(&self) {
        let mut was_serving = true;
        loop {
            if was_serving && self.silences.receiver_count() == 0 {
                self.doubts.notified().await;
            }
            let answer = self.ask().await;
            match (was_serving, &answer) {
                (true, Err(cause)) => {
                    tracing::warn!(%cause, "the cluster does not serve this gateway")
                }
                (false, Ok(())) => tracing::warn!("the cluster serves this gateway again"),
                _ => {}
            }
            was_serving = answer.is_ok();
            if answer.is_err_and(|failure| failure.is_unanswered()) {
                self.silences.send_replace(());
            }
            tokio::time::sleep(PERIOD).await;
        }
    }

    /// This read needs no grant, and holds nothing of any caller's.
    async fn ask(&self) -> Result<(), Failure> {
        self.client.perform(Action::Applications.into()).await?;
        Ok(())
    }
}
