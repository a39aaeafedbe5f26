//! Reading a file that may be far larger than it should be, or never end.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::Path;

/// Only reading tells a pipe's length.
const MAX_PIPED: u64 = 64 << 20;

fn too_large(limit: u64) -> io::Error {
    let cause = format!("it is over {limit} bytes. Check that it is the right file");
    io::Error::new(ErrorKind::InvalidData, cause)
}

/// Refuses a file that is known to have over `limit` bytes, and reads none of it.
pub fn open_within(path: &Path, limit: u64) -> io::Result<File> {
    let file = File::open(path)?;
    if file.metadata()?.len() > limit { Err(too_large(limit)) } else { Ok(file) }
}

pub fn read(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let (file, mut bytes) = (open_within(path, limit)?, Vec::new());
    let limit = if file.metadata()?.is_file() { limit } else { limit.min(MAX_PIPED) };
    file.take(limit + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > limit { Err(too_large(limit)) } else { Ok(bytes) }
}

/// UTF-8, without its byte order mark. No error quotes the file, which may be a key.
pub fn read_text(path: &Path, limit: u64) -> io::Result<String> {
    let bytes = read(path, limit)?;
    let invalid = |cause| io::Error::new(ErrorKind::InvalidData, cause);
    check_encoding(&bytes).map_err(|cause| invalid(cause.to_owned()))?;
    let text = str::from_utf8(&bytes).map_err(|error| {
        let line = bytes[..error.valid_up_to()].split(|byte| *byte == b'\n').count();
        invalid(format!("line {line} is not UTF-8 text. Save the file as UTF-8"))
    })?;
    Ok(text.trim_start_matches('\u{feff}').into())
}

/// Refuses text that begins with UTF-16's byte order mark.
pub fn check_encoding(start: &[u8]) -> Result<(), &'static str> {
    match start {
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => {
            Err("it is UTF-16, as Windows PowerShell's `>` writes. Save it as UTF-8")
        }
        _ => Ok(()),
    }
}
