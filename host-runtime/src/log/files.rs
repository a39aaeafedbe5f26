//! Where the log's files are stored.

use splitbft_wire::limits::MAX_FRAME;
use std::collections::BTreeMap;
use std::fs::{self, File, OpenOptions};
use std::io;
use std::num::NonZeroU64;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::PathBuf;

/// Named files. Writes go by offset, so one that failed can be made again.
pub trait Files {
    /// Each file's name and length.
    fn list(&mut self) -> io::Result<BTreeMap<String, u64>>;
    /// Creates the file if need be.
    fn write(&mut self, name: &str, offset: u64, bytes: &[u8]) -> io::Result<()>;
    /// Creates the file if need be.
    fn truncate(&mut self, name: &str, length: u64) -> io::Result<()>;
    /// Returns once the file's name and bytes would survive a power cut.
    fn sync(&mut self, name: &str) -> io::Result<()>;
    fn read(&mut self, name: &str, offset: u64, length: usize) -> io::Result<Vec<u8>>;
    fn remove(&mut self, name: &str) -> io::Result<()>;
}

/// No node writes a larger file: a full segment and one more entry, or the longest chain.
pub const MAX_FILE: u64 = 3 * MAX_FRAME as u64;
/// Past this many, all are closed, and opened again as needed.
const OPEN_FILES: usize = 16;
const LARGE_WRITE: usize = 128 * 1024;

/// Drops the clean pages among a file's first `length` bytes, or among all.
#[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
fn uncache(file: &File, length: Option<NonZeroU64>) {
    #[cfg(target_os = "linux")]
    let _ = rustix::fs::fadvise(file, 0, length, rustix::fs::Advice::DontNeed);
}

pub struct Directory {
    path: PathBuf,
    /// Each with whether its name has been synced.
    open: BTreeMap<String, (File, bool)>,
}

impl Directory {
    /// Creates `path` if it is missing.
    pub fn open(path: PathBuf) -> io::Result<Self> {
        splitbft_durable::create_directory(&path, 0o700)?;
        // A node that was killed may have made it, and not synced its name.
        File::open(path.join(".."))?.sync_all()?;
        Ok(Self { path, open: BTreeMap::new() })
    }

    fn file(&mut self, name: &str, create: bool) -> io::Result<&mut (File, bool)> {
        if !self.open.contains_key(name) {
            if self.open.len() >= OPEN_FILES {
                self.open.clear();
            }
            let mut options = OpenOptions::new();
            let file = options.read(true).write(true).create(create).open(self.path.join(name))?;
            self.open.insert(name.to_owned(), (file, false));
        }
        Ok(self.open.get_mut(name).expect("it was opened above"))
    }
}

impl Files for Directory {
    fn list(&mut self) -> io::Result<BTreeMap<String, u64>> {
        let describe = |entry: io::Result<fs::DirEntry>| {
            let entry = entry?;
            Ok((entry.file_name().to_string_lossy().into_owned(), entry.metadata()?.len()))
        };
        fs::read_dir(&self.path)?.map(describe).collect()
    }

    fn write(&mut self, name: &str, offset: u64, bytes: &[u8]) -> io::Result<()> {
        let (file, _) = self.file(name, true)?;
        // A busy log is seldom read, and in a virtual machine a fresh page costs far more than a
        // used one. So its earlier pages go back to the kernel, to take this write.
        if bytes.len() >= LARGE_WRITE && offset > 0 {
            uncache(file, NonZeroU64::new(offset));
        }
        file.write_all_at(bytes, offset)
    }

    fn truncate(&mut self, name: &str, length: u64) -> io::Result<()> {
        self.file(name, true)?.0.set_len(length)
    }

    fn sync(&mut self, name: &str) -> io::Result<()> {
        let path = self.path.clone();
        let (file, named) = self.file(name, false)?;
        // Linux marks the pages clean although they were not written, and would go on serving them.
        file.sync_data().inspect_err(|_| uncache(file, None))?;
        // A deleted file goes on taking writes, which no restart would find.
        if file.metadata()?.nlink() == 0 {
            return Err(io::Error::new(io::ErrorKind::NotFound, format!("{name} was deleted")));
        }
        if !*named {
            // Syncing a file does not sync its name.
            File::open(path)?.sync_all()?;
            *named = true;
        }
        Ok(())
    }

    fn read(&mut self, name: &str, offset: u64, length: usize) -> io::Result<Vec<u8>> {
        if length as u64 > MAX_FILE {
            return Err(io::Error::other(format!("{name} is over {MAX_FILE} bytes")));
        }
        let mut bytes = vec![0; length];
        self.file(name, false)?.0.read_exact_at(&mut bytes, offset)?;
        Ok(bytes)
    }

    fn remove(&mut self, name: &str) -> io::Result<()> {
        self.open.remove(name);
        fs::remove_file(self.path.join(name))
    }
}
