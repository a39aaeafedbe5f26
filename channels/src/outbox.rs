//! Runs an open channel, with a send queue that a slow reader cannot grow without bound.

use crate::Channel;
use bytes::Bytes;
use futures_util::{SinkExt, StreamExt};
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use tokio::sync::{mpsc, oneshot};

/// Past this many queued bytes, frames are dropped. Both protocols retransmit.
const MAX_QUEUED: usize = 16 << 20;
/// Once all channels together hold this, each may queue only a little.
const MAX_QUEUED_IN_ALL: usize = 512 << 20;
const MAX_QUEUED_WHEN_SHORT: usize = 64 << 10;
/// What a queued frame costs beyond its length: its buffer's spare room, and its place in the queue.
const OVERHEAD: usize = 320;

static QUEUED_IN_ALL: AtomicUsize = AtomicUsize::new(0);

/// A frame's share of both limits, which it holds until it is sent or dropped.
#[derive(Debug)]
struct Share {
    bytes: usize,
    queued: Arc<AtomicUsize>,
}

impl Share {
    fn take(frame: &Bytes, queued: &Arc<AtomicUsize>) -> Option<Self> {
        let short = QUEUED_IN_ALL.load(Relaxed) >= MAX_QUEUED_IN_ALL;
        let limit = if short { MAX_QUEUED_WHEN_SHORT } else { MAX_QUEUED };
        (queued.load(Relaxed) < limit).then(|| {
            let bytes = frame.len() + OVERHEAD;
            queued.fetch_add(bytes, Relaxed);
            QUEUED_IN_ALL.fetch_add(bytes, Relaxed);
            Self { bytes, queued: queued.clone() }
        })
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.queued.fetch_sub(self.bytes, Relaxed);
        QUEUED_IN_ALL.fetch_sub(self.bytes, Relaxed);
    }
}

/// The sending end of a [`Pump`]. Dropping it closes the channel, even in the middle of a write.
#[derive(Debug)]
pub struct Outbox {
    frames: mpsc::UnboundedSender<(Bytes, Share)>,
    queued: Arc<AtomicUsize>,
    _open: oneshot::Sender<()>,
}

impl Outbox {
    pub fn send(&self, frame: Bytes) {
        if let Some(share) = Share::take(&frame, &self.queued) {
            // A closed channel loses frames like any network.
            let _ = self.frames.send((frame, share));
        }
    }
}

pub struct Pump {
    channel: Channel,
    frames: mpsc::UnboundedReceiver<(Bytes, Share)>,
    closed: oneshot::Receiver<()>,
}

impl Pump {
    pub fn new(channel: Channel) -> (Outbox, Self) {
        let ((sender, frames), (_open, closed)) = (mpsc::unbounded_channel(), oneshot::channel());
        (Outbox { frames: sender, queued: Arc::default(), _open }, Self { channel, frames, closed })
    }

    /// Moves frames both ways until either end closes, or `parse` refuses a frame.
    pub async fn run<T>(
        self,
        inbox: &mpsc::Sender<T>,
        parse: impl Fn(&[u8]) -> Option<T>,
    ) -> io::Result<()> {
        let Self { channel, mut frames, closed } = self;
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
                for (frame, _share) in burst.drain(..) {
                    sink.feed(frame).await?;
                }
                sink.flush().await?;
            }
            Ok(())
        };
        tokio::select! {
            biased;
            _ = closed => Ok(()),
            ended = transmit => ended,
            ended = receive => ended,
        }
    }
}

#[test]
fn many_slow_readers_share_one_budget_and_give_it_back() {
    let frame = Bytes::from(vec![0; (1 << 20) - OVERHEAD]);
    let fill = |_| {
        let queued = Arc::default();
        std::iter::from_fn(|| Share::take(&frame, &queued)).collect::<Vec<_>>()
    };
    let queues: Vec<_> = (0..40).map(fill).collect();
    assert_eq!([0, 30, 39].map(|reader| queues[reader].len()), [16, 16, 1]);
    drop(queues);
    assert_eq!(fill(0).len(), 16);
}
