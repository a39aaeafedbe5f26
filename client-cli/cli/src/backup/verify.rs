//! Reads a backup from end to end, and checks all of it.

use crate::exit::{Untrusted, Usage};
use crate::progress::Progress;
use splitbft_owner::backup::{Contents, Flaw, Part, Reader, read_opening, read_part};
use splitbft_wire::Digest;
use std::fs::File;
use std::path::{Path, PathBuf};

/// A file that is whole and authentic. Which cluster's it is, is for the caller to judge.
pub struct Backup {
    pub path: PathBuf,
    pub contents: Contents,
    /// What the owner signed.
    pub digest: Digest,
    pub bytes: u64,
}

impl Backup {
    /// `each` gets the parts after the snapshot's, as they pass. Records are proved only by the last.
    pub async fn read(
        path: &Path,
        what: &str,
        progress: &Progress,
        mut each: impl FnMut(&Part) -> anyhow::Result<()>,
    ) -> anyhow::Result<Self> {
        let name = path.display();
        let refuse = |flaw| match flaw {
            Flaw::Unreadable(error) => Usage::cannot("read", path, &error).into(),
            flaw => anyhow::Error::from(Untrusted(format!("{name} cannot be used: {flaw}"))),
        };
        let mut reader = open(path).map_err(refuse)?;
        let mut contents = read_opening(&mut reader).map_err(refuse)?;
        loop {
            let digest = reader.digest;
            let part = read_part(&mut reader, &mut contents).map_err(refuse)?;
            each(&part)?;
            if let Part::End(_) = part {
                return Ok(Self { path: path.into(), contents, digest, bytes: reader.size });
            }
            progress.update(what, reader.offset, reader.size);
            // Lets Ctrl-C be seen, so that what is half made is removed.
            tokio::task::yield_now().await;
        }
    }
}

fn open(path: &Path) -> Result<Reader<File>, Flaw> {
    if !path.metadata()?.is_file() {
        return Err(
            std::io::Error::other("it is not a regular file. Name the backup's file").into()
        );
    }
    let file = File::open(path)?;
    let size = file.metadata()?.len();
    Reader::new(file, size)
}
