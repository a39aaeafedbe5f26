//! Where segments are stored.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

/// Numbered files, of which only the last created is written.
pub trait Files {
    fn create(&mut self, segment: u64) -> io::Result<()>;
    fn append(&mut self, bytes: &[u8]) -> io::Result<()>;
    /// Returns once all that was created and appended would survive a power cut.
    fn sync(&mut self) -> io::Result<()>;
    fn read(&mut self, segment: u64, offset: u64, length: usize) -> io::Result<Vec<u8>>;
    fn remove(&mut self, segment: u64) -> io::Result<()>;
}

pub struct Directory {
    path: PathBuf,
    last: Option<File>,
}

impl Directory {
    /// Fails if `path` exists, so that no log is ever overwritten.
    pub fn create(path: PathBuf) -> io::Result<Self> {
        fs::create_dir(&path)?;
        File::open(path.join(".."))?.sync_all()?;
        Ok(Self { path, last: None })
    }

    fn segment(&self, number: u64) -> PathBuf {
        self.path.join(format!("{number:012}.log"))
    }

    fn last(&mut self) -> io::Result<&mut File> {
        self.last.as_mut().ok_or_else(|| io::Error::other("no log segment is open"))
    }
}

impl Files for Directory {
    fn create(&mut self, segment: u64) -> io::Result<()> {
        self.last = Some(File::create_new(self.segment(segment))?);
        // Syncing a file does not sync its name.
        File::open(&self.path)?.sync_all()
    }

    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.last()?.write_all(bytes)
    }

    fn sync(&mut self) -> io::Result<()> {
        self.last()?.sync_data()
    }

    fn read(&mut self, segment: u64, offset: u64, length: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        File::open(self.segment(segment))?.read_exact_at(&mut bytes, offset)?;
        Ok(bytes)
    }

    fn remove(&mut self, segment: u64) -> io::Result<()> {
        fs::remove_file(self.segment(segment))
    }
}
