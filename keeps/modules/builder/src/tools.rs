//! The pinned compilers, which `tools/fetch.py` keeps in `.tools/`.

use crate::run;
use anyhow::{Context, Result};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

pub(crate) const SCRIPT: &str = "tools/fetch.py";

pub struct Tools {
    root: PathBuf,
}

/// The SplitBFT checkout that `folder` lies in.
pub fn checkout(folder: &Path) -> Option<PathBuf> {
    // Anyone could plant a script in a shared folder above, such as /tmp.
    let owner = |path: &Path| path.metadata().ok().map(|metadata| metadata.uid());
    let folder = folder.canonicalize().ok()?;
    let is_root = |above: &&Path| {
        above.join("compartments").is_dir() && owner(&above.join(SCRIPT)) == owner(&folder)
    };
    folder.ancestors().find(is_root).map(Path::to_owned)
}

/// Where `splitbft` keeps what it can make or fetch again.
pub fn user_cache() -> Option<PathBuf> {
    let cache = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|it| it.is_absolute());
    Some(cache.or_else(|| Some(env::home_dir()?.join(".cache")))?.join("splitbft"))
}

impl Tools {
    /// Those that the checkout around `folder` pins, or else this build's, in the user's cache.
    pub fn for_folder(folder: &Path) -> Result<Self> {
        if let Some(root) = checkout(folder) {
            return Ok(Self { root });
        }
        let root = user_cache().context("set HOME or XDG_CACHE_HOME")?;
        let store = || {
            fs::DirBuilder::new().recursive(true).mode(0o700).create(root.join("tools"))?;
            let script = tempfile::NamedTempFile::new_in(&root)?;
            fs::write(&script, include_str!("../../../../tools/fetch.py"))?;
            anyhow::Ok(script.persist(root.join(SCRIPT))?)
        };
        store().with_context(|| format!("cannot keep the compilers in {root:?}"))?;
        Ok(Self { root })
    }

    /// The tool's folder.
    pub(crate) fn fetch(&self, name: &str) -> Result<PathBuf> {
        run(Command::new("python3").arg(self.root.join(SCRIPT)).arg(name)).with_context(|| {
            format!("cannot fetch {name}, which takes Python 3.10 or later and pip")
        })?;
        Ok(self.root.join(".tools").join(name))
    }
}
