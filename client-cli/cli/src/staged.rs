//! A file that appears whole or not at all, and that only its owner may read.

use crate::exit::Usage;
use anyhow::Context;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;

pub struct Staged {
    pub file: NamedTempFile,
    path: PathBuf,
}

impl Staged {
    /// Comes before the work, so that a path which cannot be written costs nothing.
    pub fn begin(path: &Path) -> Result<Self, Usage> {
        if path.symlink_metadata().is_ok_and(|found| !found.is_file()) {
            return Err(Usage(format!("{path:?} is not a regular file. Name a new file")));
        }
        let stage = |absolute: PathBuf| {
            let file = NamedTempFile::with_prefix_in("unfinished-", absolute.with_file_name(""))?;
            Ok(Self { file, path: absolute })
        };
        (std::path::absolute(path).and_then(stage))
            .map_err(|error| Usage(format!("cannot write {path:?}: {}", error.kind())))
    }

    /// Adds `rest`, and replaces any file that is there.
    pub fn finish(mut self, rest: impl AsRef<[u8]>) -> anyhow::Result<()> {
        let path = self.path;
        let written = self.file.write_all(rest.as_ref()).and_then(|()| {
            self.file.as_file().sync_all()?;
            self.file.persist(&path)?;
            File::open(path.with_file_name(""))?.sync_all()
        });
        written.with_context(|| format!("cannot write {path:?}"))
    }
}
