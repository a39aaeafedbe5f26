//! An output file that appears whole or not at all, and that only its owner may read.

use crate::exit::Usage;
use anyhow::Context;
use std::io::Write;
use std::path::{Path, PathBuf};

pub struct Staged {
    staged: splitbft_durable::Staged,
    path: PathBuf,
}

impl Staged {
    /// Comes before the work, so that a path which cannot be written costs nothing.
    pub fn begin(path: &Path) -> Result<Self, Usage> {
        if path.symlink_metadata().is_ok_and(|found| !found.is_file()) {
            return Err(Usage(format!("{path:?} is not a regular file. Name a new file")));
        }
        let staged = splitbft_durable::Staged::begin(path)
            .map_err(|error| Usage::cannot("write", path, &error))?;
        Ok(Self { staged, path: path.into() })
    }

    pub fn write(&self, bytes: impl AsRef<[u8]>) -> anyhow::Result<()> {
        let written = self.staged.file().write_all(bytes.as_ref());
        written.with_context(|| format!("cannot write {:?}", self.path))
    }

    /// Adds `rest`, and replaces any file that is there.
    pub fn finish(self, rest: impl AsRef<[u8]>) -> anyhow::Result<()> {
        self.write(rest)?;
        self.staged.finish(true).with_context(|| format!("cannot write {:?}", self.path))
    }
}
