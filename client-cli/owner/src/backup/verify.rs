//! Checks each part of a backup as it is read.

use super::{Contents, Flaw, Part, Reader};
use crate::backup_statement;
use splitbft_wire::chain::Chain;
use std::io::Read;

/// Reads the rosters and the snapshot.
pub fn read_opening(reader: &mut Reader<impl Read>) -> Result<Contents, Flaw> {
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

/// Reads one of the parts that follow. Once it returns [`Part::End`], the file is whole and authentic.
pub fn read_part(reader: &mut Reader<impl Read>, contents: &mut Contents) -> Result<Part, Flaw> {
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
