//! When the host gets its ticks: often while anything is going on, and seldom in an idle cluster.

use crate::event::{Event, TICK};
use crate::message::Message;
use splitbft_wire::link::{ToHost, ToNode};
use std::pin::Pin;
use std::time::Duration;
use tokio::time::{Instant, Sleep, sleep};

const BUSY: Duration = Duration::from_millis(TICK);
/// Ticks send the heartbeats, and peers must still hear one within two seconds if another is lost.
const IDLE: Duration = Duration::from_millis(800);
/// Longer than a waiting client takes to repeat itself, and a lease to need the next batch.
const CALM: Duration = Duration::from_secs(3);

pub struct Pace {
    timer: Pin<Box<Sleep>>,
    last_work: Instant,
}

impl Pace {
    pub fn new() -> Self {
        Self { timer: Box::pin(sleep(Duration::ZERO)), last_work: Instant::now() }
    }

    /// It loses nothing if it is cancelled.
    pub async fn tick(&mut self) {
        self.timer.as_mut().await;
        let now = Instant::now();
        self.timer.as_mut().reset(now + pause(now - self.last_work));
    }

    pub fn note(&mut self, event: &Event) {
        if is_work(event) {
            self.last_work = Instant::now();
            if self.timer.deadline() > self.last_work + BUSY {
                self.timer.as_mut().reset(self.last_work + BUSY);
            }
        }
    }
}

fn pause(since_work: Duration) -> Duration {
    if since_work < CALM { BUSY } else { IDLE }
}

fn is_work(event: &Event) -> bool {
    !matches!(
        event,
        Event::Tick
            | Event::Peer(_, Message::Progress(_))
            | Event::Client(_, ToHost::Status)
            | Event::Owner(_, ToNode::Describe)
            | Event::ClientGone(_)
    )
}

#[tokio::test]
async fn an_idle_node_ticks_seldom_until_work_comes() {
    let mut pace = Pace::new();
    pace.last_work -= CALM;
    let before = Instant::now();
    pace.tick().await;
    pace.note(&Event::Peer(1, Message::Progress(Default::default())));
    assert!(pace.timer.deadline() >= before + IDLE);
    pace.note(&Event::Client(0, ToHost::Request(Vec::new())));
    assert!(pace.timer.deadline() <= Instant::now() + BUSY);
}
