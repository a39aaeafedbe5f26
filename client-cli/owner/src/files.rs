//! The owners' files: a line that names the format and its version, then hexadecimal lines.

use crate::Error;
use borsh::{BorshDeserialize, BorshSerialize};
use splitbft_wire::{decode, encode};
use std::fs::{File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use tempfile::NamedTempFile;

const VERSION: &str = "1";
const LINE_BYTES: usize = 48;
pub(crate) const SECRET: u32 = 0o600;
pub(crate) const PUBLIC: u32 = 0o644;

pub(crate) struct Format {
    pub name: &'static str,
    pub mode: u32,
    /// The most bytes that such a file may have.
    pub limit: u64,
}

impl Format {
    /// Its errors never quote the file, which may be a key.
    pub fn read<T: BorshDeserialize>(&self, path: &Path) -> Result<T, Error> {
        let wrong = |cause| Error::File(path.into(), cause);
        let text = read_text(path, self.limit)?;
        let mut words = text.split_whitespace();
        let header = words.next().and_then(|word| word.rsplit_once('-'));
        match header.filter(|(name, _)| *name == self.name) {
            Some((_, VERSION)) => {}
            Some(_) => return Err(wrong(format!("this build reads only version {VERSION} of it"))),
            None => return Err(wrong(format!("it must begin with `{}-{VERSION}`", self.name))),
        }
        let value = hex::decode(words.collect::<String>()).ok().and_then(|bytes| decode(&bytes));
        value.ok_or_else(|| wrong("it is damaged or cut short; get another copy".into()))
    }

    pub fn read_if_present<T: BorshDeserialize>(&self, path: &Path) -> Result<Option<T>, Error> {
        match self.read(path) {
            Err(Error::Read(_, error)) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            result => result.map(Some),
        }
    }

    pub fn write(&self, path: &Path, value: &impl BorshSerialize) -> Result<(), Error> {
        let mut text = format!("{}-{VERSION}\n", self.name);
        text.extend(encode(value).chunks(LINE_BYTES).map(|line| hex::encode(line) + "\n"));
        replace(path, &text, self.mode)
    }
}

pub(crate) fn read_bytes(path: &Path, limit: u64) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(limit + 1).read_to_end(&mut bytes))
        .map_err(|error| Error::Read(path.into(), error))?;
    if bytes.len() as u64 > limit {
        return Err(Error::File(path.into(), format!("it is over {limit} bytes")));
    }
    Ok(bytes)
}

/// Without a byte order mark.
pub fn read_text(path: &Path, limit: u64) -> Result<String, Error> {
    let text = String::from_utf8(read_bytes(path, limit)?)
        .map_err(|_| Error::File(path.into(), "it is not UTF-8 text".into()))?;
    Ok(text.trim_start_matches('\u{feff}').into())
}

/// After a crash, `path` holds all of the old text or all of the new.
pub(crate) fn replace(path: &Path, text: &str, mode: u32) -> Result<(), Error> {
    let write = || {
        let absolute = std::path::absolute(path)?;
        let parent = absolute.parent().ok_or(io::ErrorKind::IsADirectory)?;
        let mut file = NamedTempFile::new_in(parent)?;
        file.as_file().set_permissions(Permissions::from_mode(mode))?;
        file.write_all(text.as_bytes())?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        File::open(parent)?.sync_all()
    };
    write().map_err(|error| Error::Write(path.into(), error))
}

/// Writes a file that only its owner may read, whole or not at all.
pub fn replace_secret(path: &Path, text: &str) -> Result<(), Error> {
    replace(path, text, SECRET)
}
