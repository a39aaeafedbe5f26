//! Users' files: read within a limit, and written so that they outlast a power cut.

mod read;
mod write;

pub use read::{check_encoding, open_within, read, read_text};
pub use write::{Staged, create_directory, write};

use std::io::{self, ErrorKind};

/// What to do about a file's error, to follow its text. It is empty if the text says all.
pub fn remedy(error: &io::Error) -> &'static str {
    match error.kind() {
        ErrorKind::NotFound | ErrorKind::NotADirectory => ". Check the path",
        ErrorKind::IsADirectory => ". Name a file",
        ErrorKind::AlreadyExists => ". Choose another name",
        ErrorKind::PermissionDenied => ". Check the permissions, or run this as another user",
        ErrorKind::ReadOnlyFilesystem => ". Choose a place that can be written",
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded => ". Make room on that disk",
        _ => "",
    }
}
