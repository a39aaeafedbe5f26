//! One owner's directory. Several processes may use it at once.

use crate::collateral::Recent;
use crate::files::{Format, PUBLIC, SECRET};
use crate::key::PrivateKey;
use crate::shares::{Dealing, circle};
use crate::{Error, OwnerKey};
use borsh::{BorshDeserialize, BorshSerialize};
use splitbft_evidence::Policy;
use splitbft_wire::Digest;
use splitbft_wire::chain::{Chain, Step};
use splitbft_wire::decision::Decision;
use splitbft_wire::roster::Roster;
use splitbft_wire::seal::Key;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

const KEY_FILE: &str = "owner.key";
const CLUSTER_FILE: &str = "cluster.pub";
const COUNT_FILE: &str = "recoveries";
/// Holds root's key from the start of `init` until the client directory has it.
const FOUNDING_FILE: &str = "founding.key";

const KEY: Format = Format { name: "splitbft-owner", mode: SECRET, limit: 4096 };
const CLUSTER: Format = Format { name: "splitbft-cluster", mode: PUBLIC, limit: 1 << 30 };
const COUNT: Format = Format { name: "splitbft-recoveries", mode: SECRET, limit: 4096 };
const FOUNDING: Format = Format { name: "splitbft-founding", mode: SECRET, limit: 4096 };

/// The public file: all that an owner needs besides its key.
#[derive(BorshSerialize, BorshDeserialize)]
struct Public {
    steps: Vec<Arc<Step>>,
    /// Those of earlier owners stay, because a backup may need them.
    dealings: Vec<Dealing>,
}

/// The last recovery that this owner signed.
#[derive(Default, BorshSerialize, BorshDeserialize)]
struct Count {
    recoveries: u32,
    roster: Digest,
}

pub struct Owner {
    directory: PathBuf,
    pub(crate) key: PrivateKey,
    chain: Option<Chain>,
    /// How long an operation waits without progress before it fails.
    pub patience: Duration,
    /// A file or a PCCS's URL, in place of the policy's PCCS.
    pub collateral: Option<String>,
    pub(crate) recent: Recent,
}

pub(crate) fn policy_of(decision: &Decision) -> Result<Policy, Error> {
    Ok(Policy::parse_for(&decision.roster, &decision.policy)?)
}

fn steps(chain: &Chain) -> Vec<Arc<Step>> {
    chain.epochs().iter().map(|epoch| epoch.step.clone()).collect()
}

/// Excludes other processes until the file is dropped.
fn lock(directory: &Path) -> Result<File, Error> {
    let locked = File::open(directory).and_then(|file| file.lock().map(|()| file));
    locked.map_err(|error| Error::Write(directory.into(), error))
}

impl Owner {
    const DEFAULT_PATIENCE: Duration = Duration::from_secs(60);

    /// Opens `directory`, after making it and a key if they are missing.
    pub fn create(directory: impl AsRef<Path>) -> Result<Self, Error> {
        Self::create_with(directory.as_ref(), &rand::random())
    }

    fn create_with(directory: &Path, seed: &Key) -> Result<Self, Error> {
        let made = splitbft_durable::create_directory(directory, 0o700);
        made.map_err(|error| Error::Write(directory.into(), error))?;
        let _lock = lock(directory)?;
        if KEY.read_if_present::<Key>(&directory.join(KEY_FILE))?.is_none() {
            KEY.write(&directory.join(KEY_FILE), seed)?;
        }
        Self::open(directory)
    }

    pub fn open(directory: impl AsRef<Path>) -> Result<Self, Error> {
        let directory = directory.as_ref().to_owned();
        let seed = KEY.read_if_present(&directory.join(KEY_FILE))?;
        let key = PrivateKey::from_seed(&seed.ok_or_else(|| Error::NoKey(directory.clone()))?);
        let public = CLUSTER.read_if_present::<Public>(&directory.join(CLUSTER_FILE))?;
        let chain = public.map(|public| Chain::from_genesis(public.steps)).transpose()?;
        let (patience, recent) = (Self::DEFAULT_PATIENCE, Recent::default());
        Ok(Self { directory, key, chain, patience, collateral: None, recent })
    }

    /// Opens or makes a directory with this owner's key, for another cluster.
    pub fn branch(&self, directory: impl AsRef<Path>) -> Result<Self, Error> {
        let seed = KEY.read(&self.directory.join(KEY_FILE))?;
        let branch = Self::create_with(directory.as_ref(), &seed)?;
        if branch.public_key() != self.public_key() {
            let cause = "it holds another owner's key. Name a new directory";
            return Err(Error::File(branch.directory, cause.into()));
        }
        Ok(Self { patience: self.patience, collateral: self.collateral.clone(), ..branch })
    }

    pub fn directory(&self) -> &Path {
        &self.directory
    }

    pub fn public_key(&self) -> OwnerKey {
        self.key.public()
    }

    /// The file by which the other owners [`join`](Self::join). It holds no secret.
    pub fn public_file(&self) -> PathBuf {
        self.directory.join(CLUSTER_FILE)
    }

    pub fn chain(&self) -> Result<&Chain, Error> {
        self.chain.as_ref().ok_or_else(|| Error::NoCluster(self.directory.clone()))
    }

    /// The last roster's.
    pub fn policy(&self) -> Result<Policy, Error> {
        policy_of(&self.chain()?.last().step.decision)
    }

    /// Takes the chain and the shares from another owner's public file.
    pub fn join(&mut self, file: &Path, cluster_id: Option<Digest>) -> Result<(), Error> {
        let Public { steps, mut dealings } = CLUSTER.read(file)?;
        let chain = Chain::from_genesis(steps)?;
        let known = self.chain.as_ref().map(Chain::cluster_id);
        if cluster_id.into_iter().chain(known).any(|id| id != chain.cluster_id()) {
            return Err(Error::OtherCluster(chain.cluster_id()));
        }
        let is_rival =
            |own: &Chain| own.find(&chain.last().hash).is_none() && !own.yields_to(&chain);
        if self.chain.as_ref().is_some_and(is_rival) {
            return Err(Error::Rival);
        }
        dealings.retain(|dealing| dealing.belongs_to(&chain));
        let dealt = self.open_share(&dealings, chain.last().roster())?;
        if self.share(chain.last().roster()).is_ok_and(|held| held != dealt) {
            return Err(Error::OtherShare);
        }
        self.store(chain, dealings)
    }

    /// Whether this owner can sign a recovery of the last roster.
    pub fn has_share(&self) -> bool {
        self.chain().and_then(|chain| self.share(chain.last().roster())).is_ok()
    }

    pub(crate) fn share(&self, roster: &Roster) -> Result<Vec<u8>, Error> {
        self.open_share(&self.dealings()?, roster)
    }

    fn open_share(&self, dealings: &[Dealing], roster: &Roster) -> Result<Vec<u8>, Error> {
        let circle = circle(roster);
        let dealing = dealings.iter().find(|dealing| dealing.circle == circle);
        dealing.ok_or(Error::NoShare)?.open(roster, &self.key)
    }

    pub(crate) fn dealings(&self) -> Result<Vec<Dealing>, Error> {
        Ok(CLUSTER.read::<Public>(&self.public_file())?.dealings)
    }

    /// Adds to the public file. It keeps a later chain that another process stored meanwhile.
    pub(crate) fn store(&mut self, mut chain: Chain, added: Vec<Dealing>) -> Result<(), Error> {
        let _lock = lock(&self.directory)?;
        let empty = Public { steps: Vec::new(), dealings: Vec::new() };
        let mut public = CLUSTER.read_if_present(&self.public_file())?.unwrap_or(empty);
        let stored = public.steps.last().map(|step| &step.decision.roster);
        if stored.is_some_and(|roster| roster.cluster_id() != chain.cluster_id()) {
            return Err(Error::Occupied(self.directory.clone()));
        }
        if stored.is_some_and(|roster| chain.find(&roster.hash()).is_none()) {
            let stored = Chain::from_genesis(public.steps)?;
            if !stored.yields_to(&chain) {
                chain = stored;
            }
        }
        public.steps = steps(&chain);
        self.chain = Some(chain);
        for dealing in added {
            if public.dealings.iter().all(|known| known.circle != dealing.circle) {
                public.dealings.push(dealing);
            }
        }
        CLUSTER.write(&self.public_file(), &public)
    }

    /// The highest recovery number that this owner has signed or seen.
    pub(crate) fn recoveries(&self) -> Result<u32, Error> {
        Ok(self.count()?.recoveries.max(self.chain()?.rank().0))
    }

    fn count(&self) -> Result<Count, Error> {
        Ok(COUNT.read_if_present(&self.directory.join(COUNT_FILE))?.unwrap_or_default())
    }

    /// Spends the roster's recovery number, on disk, so that this owner never signs two
    /// recoveries of one rank (R20).
    pub(crate) fn spend_count(&self, roster: &Roster) -> Result<(), Error> {
        let _lock = lock(&self.directory)?;
        let (last, next) =
            (self.count()?, Count { recoveries: roster.recoveries, roster: roster.hash() });
        if next.recoveries <= last.recoveries && next.roster != last.roster {
            return Err(Error::CountUsed(last.recoveries));
        }
        COUNT.write(&self.directory.join(COUNT_FILE), &next)
    }

    /// Whether it holds a cluster whose founding has finished.
    pub fn is_founded(&self) -> bool {
        self.chain.is_some() && !self.directory.join(FOUNDING_FILE).exists()
    }

    /// Returns root's key, which is the same on each try.
    pub(crate) fn begin_founding(&self) -> Result<Key, Error> {
        let _lock = lock(&self.directory)?;
        let path = self.directory.join(FOUNDING_FILE);
        if let Some(seed) = FOUNDING.read_if_present(&path)? {
            return Ok(seed);
        }
        if self.public_file().exists() {
            return Err(Error::Occupied(self.directory.clone()));
        }
        let seed = rand::random();
        FOUNDING.write(&path, &seed).map(|()| seed)
    }

    /// Replaces what an unfinished founding left.
    pub(crate) fn store_genesis(&mut self, chain: Chain, dealing: Dealing) -> Result<(), Error> {
        let public = Public { steps: steps(&chain), dealings: vec![dealing] };
        CLUSTER.write(&self.public_file(), &public)?;
        self.chain = Some(chain);
        Ok(())
    }

    /// Forgets root's key. Call it once the key that [`Self::found`] returned is stored.
    pub fn finish_founding(&self) -> Result<(), Error> {
        let path = self.directory.join(FOUNDING_FILE);
        let removed = fs::remove_file(&path).and_then(|()| File::open(&self.directory)?.sync_all());
        removed.map_err(|error| Error::Write(path, error))
    }
}
