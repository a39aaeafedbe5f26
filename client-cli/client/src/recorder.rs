//! When a running client stores its point: at once at first, then now and then, and at its end.

use crate::Config;
use crate::memory::{LOCK_PATIENCE, Memory};
use splitbft_wire::chain::Chain;
use splitbft_wire::roster::Point;
use std::io;
use std::time::Duration;
use tokio::time::Instant;

const INTERVAL: Duration = Duration::from_millis(250);

pub struct Recorder {
    memory: Option<Memory>,
    notify: fn(&str),
    /// The last point that was stored, or that could not be.
    offered: Option<Point>,
    next: Instant,
    warned: bool,
}

impl Recorder {
    pub fn new(config: &Config, stored: Option<Point>) -> Self {
        let (memory, notify) = (Memory::of(config).filter(|_| config.stores_points), config.notify);
        Self { memory, notify, offered: stored, next: Instant::now(), warned: false }
    }

    pub fn is_behind(&self, point: Option<Point>) -> bool {
        self.memory.is_some() && point != self.offered
    }

    /// Stores the point if it is time. Calls are waiting, so it does not wait for the lock.
    pub fn note(&mut self, chain: &Chain, point: Option<Point>) {
        if self.is_behind(point) && self.next <= Instant::now() {
            self.store(chain, point, Duration::ZERO);
        }
    }

    pub fn finish(&mut self, chain: &Chain, point: Option<Point>) {
        if self.is_behind(point) {
            self.store(chain, point, LOCK_PATIENCE);
        }
    }

    fn store(&mut self, chain: &Chain, point: Option<Point>, patience: Duration) {
        let (Some(memory), Some(point)) = (&self.memory, point) else { return };
        match memory.advance(chain, point, patience) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock && patience.is_zero() => return,
            Err(error) if !self.warned => {
                self.warned = true;
                (self.notify)(&memory.warning(&error));
            }
            _ => {}
        }
        (self.offered, self.next) = (Some(point), Instant::now() + INTERVAL);
    }
}
