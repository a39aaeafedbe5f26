//! The calling module's memory.

use crate::errno::{Errno, Result};
use std::borrow::Cow;
use std::ops::Range;

/// A range outside the memory fails with [`Errno::GuestError`], and nothing is written.
///
/// A native engine lends the memory as a slice. A provider that is linked into a module
/// has a memory of its own, and so has to copy.
pub trait Memory {
    fn read(&self, pointer: u32, length: u32) -> Result<Cow<'_, [u8]>>;

    fn write(&mut self, pointer: u32, bytes: &[u8]) -> Result;

    /// Copies the `source` range to the start of the `target` range, which is no shorter
    /// and may overlap it, and then lets `change` rewrite the target.
    fn transform(
        &mut self,
        source: (u32, u32),
        target: (u32, u32),
        change: impl FnOnce(&mut [u8]) -> Result,
    ) -> Result;
}

impl Memory for &mut [u8] {
    fn read(&self, pointer: u32, length: u32) -> Result<Cow<'_, [u8]>> {
        Ok(Cow::Borrowed(&self[within(self, pointer, length as usize)?]))
    }

    fn write(&mut self, pointer: u32, bytes: &[u8]) -> Result {
        let range = within(self, pointer, bytes.len())?;
        self[range].copy_from_slice(bytes);
        Ok(())
    }

    fn transform(
        &mut self,
        source: (u32, u32),
        target: (u32, u32),
        change: impl FnOnce(&mut [u8]) -> Result,
    ) -> Result {
        let source = within(self, source.0, source.1 as usize)?;
        let target = within(self, target.0, target.1 as usize)?;
        if source.start != target.start {
            self.copy_within(source, target.start);
        }
        change(&mut self[target])
    }
}

fn within(memory: &[u8], pointer: u32, length: usize) -> Result<Range<usize>> {
    let start = pointer as usize;
    let end = start.checked_add(length).filter(|end| *end <= memory.len());
    Ok(start..end.ok_or(Errno::GuestError)?)
}

/// Reads a value of a fixed size. Any other `length` fails with `wrong_length`.
pub(crate) fn read_array<const N: usize>(
    memory: &impl Memory,
    pointer: u32,
    length: u32,
    wrong_length: Errno,
) -> Result<[u8; N]> {
    (*memory.read(pointer, length)?).try_into().map_err(|_| wrong_length)
}

/// Reads an `opt_options` or `opt_symmetric_key`: a tag byte, padding, and a handle.
pub(crate) fn read_optional(memory: &impl Memory, pointer: u32) -> Result<Option<u32>> {
    match read_array::<8>(memory, pointer, 8, Errno::GuestError)? {
        [0, _, _, _, handle @ ..] => Ok(Some(u32::from_le_bytes(handle))),
        [1, _, _, _, _, _, _, _] => Ok(None),
        _ => Err(Errno::GuestError),
    }
}

pub(crate) fn write_number(memory: &mut impl Memory, pointer: u32, number: u32) -> Result {
    memory.write(pointer, &number.to_le_bytes())
}
