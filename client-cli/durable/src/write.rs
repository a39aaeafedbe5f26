//! Files and directories that outlast a power cut. Syncing either does not sync its name.

use std::fs::{DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf, absolute};
use tempfile::{Builder, NamedTempFile};

/// Makes `path` and any missing parents, with this mode less the umask.
pub fn create_directory(path: &Path, mode: u32) -> io::Result<()> {
    let path = absolute(path)?;
    let missing = path.ancestors().take_while(|it| !it.exists()).count();
    DirBuilder::new().recursive(true).mode(mode).create(&path)?;
    path.ancestors().skip(1).take(missing).try_for_each(|parent| File::open(parent)?.sync_all())
}

/// Writes a [`Staged`] file at one go.
pub fn write(path: &Path, content: &[u8], replace: bool) -> io::Result<()> {
    let staged = Staged::begin(path)?;
    staged.file().write_all(content)?;
    staged.finish(replace)
}

/// A file of mode 0600 that gets its name once it is whole. Dropping it before then removes it.
pub struct Staged {
    file: NamedTempFile,
    path: PathBuf,
}

impl Staged {
    pub fn begin(path: &Path) -> io::Result<Self> {
        let path = absolute(path)?;
        // The library's own way would put the temporary name in its error.
        let create = |name: &Path| {
            File::options().read(true).write(true).create_new(true).mode(0o600).open(name)
        };
        let file = Builder::new().prefix("unfinished-").make_in(path.with_file_name(""), create)?;
        Ok(Self { file, path })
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
