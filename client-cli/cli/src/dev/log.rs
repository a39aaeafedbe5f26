//! `node.log`: a node's stderr, kept to a bounded size.
//!
//! `dev` writes it, so that a node whose own writes fail can still say so.

use std::fs::{self, OpenOptions};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;

pub const NAME: &str = "node.log";
/// At this size the file becomes `node.log.1`, in place of the one before.
const MAX_FILE: u64 = 4 << 20;
const MAX_LINE: u64 = 64 << 10;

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
    let log = fs::read(path).unwrap_or_default();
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
}
