//! A file that grows at its end, through a buffer.

use crate::log::Files;
use std::io;
use std::ops::Range;

const MAGIC: &[u8; 15] = b"splitbft ledger";
pub const VERSION: u16 = 1;
/// The magic, the version and their checksum.
pub const HEADER: u64 = MAGIC.len() as u64 + 2 + 4;

/// Changes are made in memory, where they cannot fail, and `flush` may be tried any number of times.
pub struct Buffered {
    name: &'static str,
    written: u64,
    pending: Vec<u8>,
    /// Whether the file holds bytes beyond `written`.
    overlong: bool,
    synced: bool,
}

impl Buffered {
    /// Takes the file as it stands, with a good header.
    pub fn open(files: &mut impl Files, name: &'static str, length: u64) -> io::Result<Self> {
        let expected = header(VERSION);
        let found =
            if length < HEADER { Vec::new() } else { files.read(name, 0, expected.len())? };
        if found != expected {
            if let Some(&[low, high, ..]) = found.strip_prefix(MAGIC)
                && let version = u16::from_le_bytes([low, high])
                && found == header(version)
            {
                let text = format!(
                    "{name} has format version {version}, but this build reads version {VERSION}"
                );
                return Err(io::Error::new(io::ErrorKind::Unsupported, text));
            }
            if length > 0 {
                tracing::warn!("the header of {name} is damaged; writing it again");
            }
            files.write(name, 0, &expected)?;
        }
        let written = length.max(HEADER);
        Ok(Self { name, written, pending: Vec::new(), overlong: false, synced: false })
    }

    pub fn len(&self) -> u64 {
        self.written + self.pending.len() as u64
    }

    pub fn pending(&self) -> usize {
        self.pending.len()
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.pending.extend(bytes);
    }

    pub fn cut(&mut self, length: u64) {
        self.pending.truncate(length.saturating_sub(self.written) as usize);
        self.overlong |= length < self.written;
        self.written = self.written.min(length);
    }

    pub fn read(&self, files: &mut impl Files, range: Range<u64>) -> io::Result<Vec<u8>> {
        if range.start > range.end || range.end > self.len() {
            return Err(self.damaged(range.start));
        }
        let mut bytes = match range.end.min(self.written).saturating_sub(range.start) {
            0 => Vec::new(),
            length => files.read(self.name, range.start, length as usize)?,
        };
        let buffered = |offset: u64| offset.saturating_sub(self.written) as usize;
        bytes.extend(&self.pending[buffered(range.start)..buffered(range.end)]);
        Ok(bytes)
    }

    pub fn damaged(&self, offset: u64) -> io::Error {
        let text = format!("{} is damaged near byte {offset}", self.name);
        io::Error::new(io::ErrorKind::InvalidData, text)
    }

    pub fn flush(&mut self, files: &mut impl Files) -> io::Result<()> {
        if self.overlong {
            files.truncate(self.name, self.written)?;
            (self.overlong, self.synced) = (false, false);
        }
        if !self.pending.is_empty() {
            // A failed write may leave a part behind, which a later cut would not know of.
            self.overlong = true;
            files.write(self.name, self.written, &self.pending)?;
            self.written += std::mem::take(&mut self.pending).len() as u64;
            (self.overlong, self.synced) = (false, false);
        }
        Ok(())
    }

    pub fn sync(&mut self, files: &mut impl Files) -> io::Result<()> {
        self.flush(files)?;
        if !self.synced {
            files.sync(self.name)?;
            self.synced = true;
        }
        Ok(())
    }
}

pub fn header(version: u16) -> Vec<u8> {
    let named = [MAGIC.as_slice(), &version.to_le_bytes()].concat();
    [named.as_slice(), &crc32fast::hash(&named).to_le_bytes()].concat()
}
