//! The file in a client's directory that holds the last point it saw, and that point's roster.
//!
//! A new roster replaces the file by a synced rename. A new height rewrites only the header, which
//! fits in one sector, and is not synced: a power cut can leave an older height, but no torn file.

use crate::config::cannot;
use crate::{Config, Error};
use borsh::{BorshDeserialize, BorshSerialize};
use splitbft_wire::chain::Chain;
use splitbft_wire::roster::Point;
use splitbft_wire::{Digest, Height, Version, crypto, decode, encode};
use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::time::{Duration, Instant};

/// More than any roster with its policy.
const MAX_FILE: u64 = 1 << 20;
/// A process that was suspended while it held the lock must not hang the others.
pub const LOCK_PATIENCE: Duration = Duration::from_secs(5);

/// The encoded step of the point's roster follows it.
#[derive(BorshSerialize, BorshDeserialize)]
struct Header {
    version: Version<1>,
    height: Height,
    checksum: Digest,
}

impl Header {
    fn new(height: Height, step: &[u8]) -> Self {
        let checksum = crypto::sha256(&[b"splitbft seen", &height.to_le_bytes(), step]);
        Self { version: Version, height, checksum }
    }
}

struct Stored {
    /// It has one epoch.
    chain: Chain,
    point: Point,
    step: Vec<u8>,
}

pub struct Memory {
    directory: PathBuf,
    path: PathBuf,
    cluster_id: Digest,
}

impl Memory {
    /// The file is named for its cluster, so that a directory can be pointed at a restored one.
    pub fn of(config: &Config) -> Option<Self> {
        let directory = config.directory.clone()?;
        let path = directory.join(format!("seen-{}", hex::encode(&config.cluster_id[..8])));
        Some(Self { directory, path, cluster_id: config.cluster_id })
    }

    /// A damaged file stops the client like a rollback, since it could hide one.
    pub fn recall(&self, accept_damage: bool) -> Result<Option<(Chain, Point)>, Error> {
        let path = self.path.display();
        // Where there are no locks to be had, the checksum still catches a torn read.
        let _lock = self.lock(LOCK_PATIENCE);
        match self.read() {
            Ok(stored) => Ok(stored.map(|stored| (stored.chain, stored.point))),
            Err(error) if error.kind() != io::ErrorKind::InvalidData => {
                Err(cannot("read", &self.path, &error))
            }
            Err(_) if accept_damage => {
                let removed = fs::remove_file(&self.path).map(|()| None);
                removed.map_err(|error| cannot("remove the damaged", &self.path, &error))
            }
            Err(error) => Err(Error::Trust(format!(
                "{path} records what this client last saw, but {error}, so a rollback would go \
                 unnoticed. Put back a good copy, or pass --accept-rollback once to start afresh"
            ))),
        }
    }

    /// Stores a point of `chain`, unless another process has stored one that is not before it.
    pub fn advance(&self, chain: &Chain, point: Point, patience: Duration) -> io::Result<()> {
        self.store(chain, point, patience, false)
    }

    /// Stores a point of `chain` in place of one that it does not hold.
    pub fn accept(&self, chain: &Chain, point: Point) -> io::Result<()> {
        self.store(chain, point, LOCK_PATIENCE, true)
    }

    /// What to tell the user when a point could not be stored.
    pub fn warning(&self, error: &io::Error) -> String {
        format!(
            "warning: cannot write {}: {error}. A later run will not notice a rollback of what this \
             one saw; keep the client directory where it can be written",
            self.path.display()
        )
    }

    fn store(
        &self,
        chain: &Chain,
        point: Point,
        patience: Duration,
        accept: bool,
    ) -> io::Result<()> {
        let [epoch, ..] = chain.since(&point.roster) else { return Ok(()) };
        let _lock = self.lock(patience)?;
        let height = match self.read()? {
            Some(stored) if stored.point.roster == point.roster => {
                if stored.point.height >= point.height {
                    return Ok(());
                }
                let mut file = OpenOptions::new().write(true).open(&self.path)?;
                return file.write_all(&encode(&Header::new(point.height, &stored.step)));
            }
            Some(stored) if chain.holds(&stored.point) => {
                if stored.chain.last().roster().epoch > epoch.roster().epoch {
                    return Ok(());
                }
                point.height.max(stored.point.height)
            }
            // It is ahead, or on another line, which the next run must get to see.
            Some(_) if !accept => return Ok(()),
            _ => point.height,
        };
        let step = encode(&epoch.step);
        let contents = [encode(&Header::new(height, &step)), step].concat();
        splitbft_durable::write(&self.path, &contents, true)
    }

    fn read(&self) -> io::Result<Option<Stored>> {
        let mut bytes = Vec::new();
        match File::open(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            file => file?.take(MAX_FILE).read_to_end(&mut bytes)?,
        };
        let damaged = |cause: &str| io::Error::new(io::ErrorKind::InvalidData, cause);
        let mut step = bytes.as_slice();
        let Header { height, checksum, .. } = Header::deserialize(&mut step)
            .map_err(|_| damaged("it is cut short, or from another version of splitbft"))?;
        let chain = (Header::new(height, step).checksum == checksum)
            .then(|| Chain::anchored(decode(step)?).ok())
            .flatten()
            .filter(|chain| chain.cluster_id() == self.cluster_id)
            .ok_or_else(|| damaged("it is damaged"))?;
        Ok(Some(Stored { point: chain.last().point(height), chain, step: step.to_vec() }))
    }

    /// Locks the directory, which unlike the file outlasts a rename.
    fn lock(&self, patience: Duration) -> io::Result<File> {
        let (directory, started) = (File::open(&self.directory)?, Instant::now());
        loop {
            match directory.try_lock() {
                Ok(()) => return Ok(directory),
                Err(TryLockError::WouldBlock) if started.elapsed() < patience => {
                    std::thread::sleep(Duration::from_millis(1));
                }
                Err(TryLockError::WouldBlock) => {
                    return Err(io::Error::new(
                        io::ErrorKind::WouldBlock,
                        "another process keeps it locked",
                    ));
                }
                Err(TryLockError::Error(error)) => return Err(error),
            }
        }
    }
}
