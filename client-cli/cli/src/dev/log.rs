//! `node.log`: a node's stderr, kept to a bounded size.
//!
//! `dev` writes it, so that a node whose own writes fail can still say so.

use std::fs::{self, File, OpenOptions};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::Path;

pub const NAME: &str = "node.log";
/// At this size the file becomes `node.log.1`, in place of the one before.
const MAX_FILE: u64 = 4 << 20;
const MAX_LINE: u64 = 64 << 10;
/// What [`tail`] reads.
const TAIL: u64 = 16 << 10;

/// Appends lines until `source` ends.
pub fn copy(source: impl Read, path: &Path) {
    let (mut source, mut line) = (BufReader::new(source), Vec::new());
    while source.by_ref().take(MAX_LINE).read_until(b'\n', &mut line).is_ok_and(|read| read > 0) {
        // A line that cannot be written must not hold the node up.
        let _ = append(path, &line);
        line.clear();
    }
}

/// Opens the file each time, since its directory may be deleted under a running node.
fn append(path: &Path, line: &[u8]) -> io::Result<()> {
    match fs::metadata(path) {
        Ok(file) if file.len() + line.len() as u64 > MAX_FILE => {
            fs::rename(path, path.with_extension("log.1"))?;
        }
        Ok(_) => {}
        Err(_) => path.parent().map_or(Ok(()), fs::create_dir_all)?,
    }
    OpenOptions::new().append(true).create(true).open(path)?.write_all(line)
}

/// The last lines, each indented on a line of its own.
pub fn tail(path: &Path) -> String {
    let mut log = Vec::new();
    // With no log, the caller's own words must do.
    let _ = File::open(path).and_then(|mut file| {
        file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(TAIL)))?;
        file.take(TAIL).read_to_end(&mut log)
    });
    let log = String::from_utf8_lossy(&log);
    let lines: Vec<_> = log.lines().collect();
    lines[lines.len().saturating_sub(5)..].iter().flat_map(|line| ["\n  ", line]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_log_keeps_its_newest_lines_in_two_bounded_files() {
        let scratch = tempfile::tempdir().unwrap();
        let path = scratch.path().join(NAME);
        let all: String = (0..1000).map(|number| format!("{number:>9999}\n")).collect();
        copy(all.as_bytes(), &path);

        let [older, newer] =
            ["node.log.1", NAME].map(|name| fs::read_to_string(scratch.path().join(name)).unwrap());
        assert!(older.len() as u64 <= MAX_FILE && newer.len() as u64 <= MAX_FILE);
        assert!(older.len() as u64 > MAX_FILE / 2 && all.ends_with(&(older + &newer)));
        assert_eq!(fs::read_dir(scratch.path()).unwrap().count(), 2);
    }

    #[test]
    fn the_tail_is_the_last_five_lines_of_a_log_of_any_length() {
        let file = tempfile::NamedTempFile::new().unwrap();
        for start in [String::new(), "early\n".repeat(TAIL as usize)] {
            fs::write(&file, start + "1\n2\n3\n4\n5\n6\n").unwrap();
            assert_eq!(tail(file.path()), "\n  2\n  3\n  4\n  5\n  6");
        }
    }
}
