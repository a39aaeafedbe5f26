//! The owners' files: a line that names the format and its version, then hexadecimal lines.

use crate::Error;
use borsh::{BorshDeserialize, BorshSerialize};
use splitbft_durable::Staged;
use splitbft_wire::{decode, encode};
use std::fs::{File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::Path;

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
            Some(_) => {
                let fix = "Use a newer splitbft";
                return Err(wrong(format!("this build reads only version {VERSION} of it. {fix}")));
            }
            None => {
                let (name, fix) = (self.name, "Check that it is the right file");
                return Err(wrong(format!("it must begin with `{name}-{VERSION}`. {fix}")));
            }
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

/// Without a byte order mark.
pub fn read_text(path: &Path, limit: u64) -> Result<String, Error> {
    splitbft_durable::read_text(path, limit).map_err(|error| Error::Read(path.into(), error))
}

/// After a crash, `path` holds all of the old text or all of the new.
pub(crate) fn replace(path: &Path, text: &str, mode: u32) -> Result<(), Error> {
    replace_after(path, text, |file| file.set_permissions(Permissions::from_mode(mode)))
}

fn replace_after(
    path: &Path,
    text: &str,
    prepare: impl FnOnce(&File) -> io::Result<()>,
) -> Result<(), Error> {
    let write = || {
        let staged = Staged::begin(path)?;
        prepare(staged.file())?;
        staged.file().write_all(text.as_bytes())?;
        staged.finish(true)
    };
    write().map_err(|error| Error::Write(path.into(), error))
}

/// Writes a file whole or not at all. Only its owner may read a new one. An old one keeps its owner
/// and its group's rights, as a running service must still be able to read it.
pub fn replace_secret(path: &Path, text: &str) -> Result<(), Error> {
    replace_after(path, text, |file| {
        let Ok(old) = path.metadata() else { return Ok(()) };
        fchown(file, Some(old.uid()), Some(old.gid()))?;
        file.set_permissions(Permissions::from_mode(old.mode() & 0o660))
    })
}
