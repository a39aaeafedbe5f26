//! No frame that a host sees, and nothing on its disk, holds a user's key or value.

use super::Violation;

/// Starts every key and value that users write.
pub const MARKER: &[u8] = b"plaintext-marker";

pub fn check(place: &'static str, bytes: &[u8]) -> Result<(), Violation> {
    match bytes.windows(MARKER.len()).any(|window| window == MARKER) {
        true => Err(Violation::Secrecy(place)),
        false => Ok(()),
    }
}

#[test]
fn a_marker_anywhere_in_a_frame_is_found() {
    assert_eq!(check("here", &[b"xx", MARKER].concat()), Err(Violation::Secrecy("here")));
    assert_eq!(check("here", &MARKER[1..]), Ok(()));
}
