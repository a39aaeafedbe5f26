//! The `dev` directory: locked while in use, and holding either a whole cluster or none.
//!
//! The client's files are staged in a folder whose name marks the directory as unfinished. One
//! rename makes that `client/`. No client can have written before it, so whatever a kill leaves
//! before it may be discarded.

use crate::{exit, node, signals};
use anyhow::{Context, anyhow, bail};
use splitbft_client::Config;
use splitbft_owner::ClusterFile;
use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

const OWNER: &str = "owner";
const CLIENT: &str = "client";
const FOUNDING: &str = "unfinished-start";
const RESTORING: &str = "unfinished-restore";

pub struct Directory {
    root: PathBuf,
    /// `root` itself, which holds the lock.
    handle: File,
    /// The staging folder, until the cluster is whole. Dropping then discards the cluster.
    unfinished: Option<PathBuf>,
    /// `root` and its parents, as far as this process made them, deepest first.
    made: Vec<PathBuf>,
}

impl Directory {
    /// For `dev`: a directory that holds a cluster, or else one to found a cluster in.
    pub(super) async fn open(given: &Path) -> anyhow::Result<Self> {
        let directory = Self::lock(given).await?;
        if directory.root.join(RESTORING).exists() {
            bail!(
                "{} holds a restore that did not finish. Run `splitbft backup restore` again",
                directory.root.display()
            );
        }
        if directory.holds_cluster() { Ok(directory) } else { directory.begin(FOUNDING).await }
    }

    /// For a restore: a directory that holds nothing of worth.
    pub async fn claim(given: &Path) -> anyhow::Result<Self> {
        Self::lock(given).await?.begin(RESTORING).await
    }

    async fn lock(given: &Path) -> anyhow::Result<Self> {
        let root = std::path::absolute(given)?;
        let unusable = || format!("cannot use the directory {}", root.display());
        let made = root.ancestors().take_while(|path| !path.exists()).map(Path::to_owned).collect();
        let handle =
            splitbft_durable::create_directory(&root, 0o777).and_then(|()| File::open(&root));
        let handle = handle.with_context(unusable)?;
        let is_held = |error: &TryLockError| matches!(error, TryLockError::WouldBlock);
        match signals::outwait_the_dying(async || handle.try_lock(), is_held).await {
            Ok(()) => Ok(Self { root, handle, unfinished: None, made }),
            Err(TryLockError::Error(error)) => Err(error).with_context(unusable),
            Err(TryLockError::WouldBlock) => Err(anyhow!(
                "another `splitbft dev` is running in {}. Use that cluster, stop it, \
                 or name another directory with --dir",
                root.display()
            )),
        }
    }

    fn is_marked(&self) -> bool {
        [FOUNDING, RESTORING].iter().any(|mark| self.root.join(mark).is_dir())
    }

    fn holds_cluster(&self) -> bool {
        !self.is_marked() && self.owner().is_dir()
    }

    async fn begin(mut self, mark: &str) -> anyhow::Result<Self> {
        let name = self.root.display().to_string();
        let unusable = || format!("cannot make a cluster in {name}");
        if self.holds_cluster() {
            bail!("{name} already holds a cluster. Nothing was changed. Name another with --dir");
        } else if self.is_marked() {
            exit::note(format_args!("the last start in {name} did not finish; starting afresh"));
            let is_held = |error: &io::Error| error.kind() == ErrorKind::DirectoryNotEmpty;
            let discarded = signals::outwait_the_dying(async || self.discard(), is_held).await;
            discarded.with_context(unusable)?;
        } else if self.cluster_file().exists() && self.replica(0).exists() {
            bail!(
                "{name} has no {OWNER}/, without which `dev` cannot resume its cluster. \
                 Nothing was changed. Put it back, or name another directory with --dir"
            );
        } else if fs::read_dir(&self.root).with_context(unusable)?.next().is_some() {
            bail!("{name} is not empty. Nothing was changed. Name a new or empty one with --dir");
        }
        let staging = self.root.join(mark);
        DirBuilder::new().mode(0o700).create(&staging).with_context(unusable)?;
        self.unfinished = Some(staging);
        self.handle.sync_all().with_context(unusable)?;
        Ok(self)
    }

    /// Removes what an unfinished start made, and its mark last.
    fn discard(&self) -> io::Result<()> {
        let ids = 0..splitbft_wire::limits::MAX_REPLICAS as u16;
        let mut folders = ids.map(|id| self.replica(id)).chain([self.owner(), self.modules()]);
        let marks = [FOUNDING, RESTORING].map(|mark| self.root.join(mark));
        let absent = |error: io::Error| match error.kind() {
            ErrorKind::NotFound => Ok(()),
            _ => Err(error),
        };
        fs::remove_file(self.cluster_file()).or_else(absent)?;
        let remove = |path| fs::remove_dir_all(path).or_else(absent);
        folders.try_for_each(remove)?;
        self.handle.sync_all()?;
        marks.into_iter().try_for_each(remove)
    }

    pub(super) fn is_new(&self) -> bool {
        self.unfinished.is_some()
    }

    /// Writes `client/`. From then on the directory holds a cluster, which `dev` resumes.
    pub fn finish(&mut self, client: &Config) -> anyhow::Result<()> {
        let staging = self.unfinished.as_ref().context("the directory is already finished")?;
        client.save(staging)?;
        fs::rename(staging, self.client())?;
        self.unfinished = None;
        Ok(self.handle.sync_all()?)
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn owner(&self) -> PathBuf {
        self.root.join(OWNER)
    }

    pub fn client(&self) -> PathBuf {
        self.root.join(CLIENT)
    }

    /// Holds the user's own modules.
    pub fn modules(&self) -> PathBuf {
        self.root.join("modules")
    }

    pub fn cluster_file(&self) -> PathBuf {
        self.root.join(ClusterFile::NAME)
    }

    pub fn replica(&self, id: u16) -> PathBuf {
        self.root.join(node::directory_name(id))
    }
}

impl Drop for Directory {
    fn drop(&mut self) {
        if self.is_new() {
            // The error that ended the start is the one to report, so these are dropped.
            let _ = self.discard();
            for path in &self.made {
                let _ = fs::remove_dir(path);
            }
        }
    }
}
