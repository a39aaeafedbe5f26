//! Reads a backup from end to end, and checks all of it.

use super::contents::Contents;
use super::file::{Flaw, Part, Reader};
use crate::exit::{Untrusted, Usage};
use crate::progress::Progress;
use splitbft_owner::backup_statement;
use splitbft_wire::Digest;
use splitbft_wire::chain::Chain;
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
            Flaw::Unreadable(error) => Usage(format!("cannot read {name}: {error}")).into(),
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

fn open(path: &Path) -> Result<Reader, Flaw> {
    if !path.metadata()?.is_file() {
        return Err(std::io::Error::other("it is not a regular file").into());
    }
    Reader::new(File::open(path)?)
}

fn read_opening(reader: &mut Reader) -> Result<Contents, Flaw> {
    let mut chain = None::<Chain>;
    loop {
        let offset = reader.offset;
        let altered = |cause: &dyn ToString| Flaw::Altered(offset, cause.to_string());
        chain = Some(match (reader.read()?, chain) {
            (Part::Roster(step), None) => Chain::from_genesis([step]).map_err(|it| altered(&it))?,
            (Part::Roster(step), Some(mut chain)) => {
                chain.graft(step).map(|()| chain).map_err(|it| altered(&it))?
            }
            (Part::Snapshot(snapshot), Some(chain)) => {
                return Contents::begin(chain, snapshot).map_err(|it| altered(&it));
            }
            _ => return Err(altered(&"a part is out of place")),
        });
    }
}

fn read_part(reader: &mut Reader, contents: &mut Contents) -> Result<Part, Flaw> {
    let (offset, digest) = (reader.offset, reader.digest);
    let part = reader.read()?;
    let checked = match &part {
        Part::End(_) if contents.missing_records().or(contents.missing_leaves()).is_some() => {
            Err("it ends before its snapshot is whole")
        }
        Part::End(end)
            if !end.signs(&backup_statement(&digest), contents.chain.last().roster()) =>
        {
            Err("the owner's signature does not fit what precedes it")
        }
        Part::End(_) if reader.offset < reader.size => Err("its last part has bytes after it"),
        Part::End(_) => Ok(()),
        part => contents.add(part),
    };
    checked.map(|()| part).map_err(|cause| Flaw::Altered(offset, cause.into()))
}
