//! Files and directories that outlast a power cut. Syncing either does not sync its name.

use std::fs::{DirBuilder, File};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf, absolute};
use tempfile::NamedTempFile;

/// Makes `path` and any missing parents, with this mode less the umask.
pub fn create_directory(path: &Path, mode: u32) -> io::Result<()> {
    let path = absolute(path)?;
    let missing = path.ancestors().take_while(|it| !it.exists()).count();
    DirBuilder::new().recursive(true).mode(mode).create(&path)?;
    path.ancestors().skip(1).take(missing).try_for_each(|parent| File::open(parent)?.sync_all())
}

/// A file of mode 0600 that gets its name once it is whole. Dropping it before then removes it.
pub struct Staged {
    file: NamedTempFile,
    path: PathBuf,
}

impl Staged {
    pub fn begin(path: &Path) -> io::Result<Self> {
        let path = absolute(path)?;
        Ok(Self {
            file: NamedTempFile::with_prefix_in("unfinished-", path.with_file_name(""))?,
            path,
        })
    }

    pub fn file(&self) -> &File {
        self.file.as_file()
    }

    /// Without `replace`, it fails if the name is taken.
    pub fn finish(self, replace: bool) -> io::Result<()> {
        let Self { file, path } = self;
        file.as_file().sync_all()?;
        if replace { file.persist(&path) } else { file.persist_noclobber(&path) }?;
        File::open(path.with_file_name(""))?.sync_all()
    }
}
