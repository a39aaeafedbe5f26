//! Runs an open channel, with a send queue that a slow reader cannot grow without bound.

use crate::Channel;
use bytes::Bytes;
use futures_util::{SinkExt, StreamExt};
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use tokio::sync::mpsc;

/// Past this many queued bytes, frames are dropped. Both protocols retransmit.
const MAX_QUEUED: usize = 16 << 20;
/// What a queued frame costs beyond its length.
const OVERHEAD: usize = 64;

/// The sending end of a [`Pump`]. Dropping it closes the channel.
#[derive(Debug)]
pub struct Outbox {
    frames: mpsc::UnboundedSender<Bytes>,
    queued: Arc<AtomicUsize>,
}

impl Outbox {
    pub fn send(&self, frame: Bytes) {
        if self.queued.load(Relaxed) < MAX_QUEUED {
            self.queued.fetch_add(frame.len() + OVERHEAD, Relaxed);
            // A closed channel loses frames like any network.
            let _ = self.frames.send(frame);
        }
    }
}

pub struct Pump {
    channel: Channel,
    frames: mpsc::UnboundedReceiver<Bytes>,
    queued: Arc<AtomicUsize>,
}

impl Pump {
    pub fn new(channel: Channel) -> (Outbox, Self) {
        let (sender, frames) = mpsc::unbounded_channel();
        let queued = Arc::new(AtomicUsize::new(0));
        (Outbox { frames: sender, queued: queued.clone() }, Self { channel, frames, queued })
    }

    /// Moves frames both ways until either end closes, or `parse` refuses a frame.
    pub async fn run<T>(
        self,
        inbox: &mpsc::Sender<T>,
        parse: impl Fn(&[u8]) -> Option<T>,
    ) -> io::Result<()> {
        let Self { channel, mut frames, queued } = self;
        let (mut sink, mut stream) = channel.split();
        let receive = async {
            while let Some(frame) = stream.next().await {
                let message =
                    parse(&frame?).ok_or_else(|| io::Error::other("malformed message"))?;
                if inbox.send(message).await.is_err() {
                    break;
                }
            }
            Ok(())
        };
        let transmit = async {
            let mut burst = Vec::new();
            while frames.recv_many(&mut burst, 256).await > 0 {
                for frame in burst.drain(..) {
                    let cost = frame.len() + OVERHEAD;
                    sink.feed(frame).await?;
                    queued.fetch_sub(cost, Relaxed);
                }
                sink.flush().await?;
            }
            Ok(())
        };
        tokio::select! {
            biased;
            ended = transmit => ended,
            ended = receive => ended,
        }
    }
}
