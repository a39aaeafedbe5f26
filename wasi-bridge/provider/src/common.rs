//! `wasi_ephemeral_crypto_common`: options and array outputs.

use crate::Provider;
use crate::errno::{Errno, Result, require};
use crate::memory::{Memory, read_array, write_number};
use crate::signatures::Signature;

// The standard's `algorithm_type`.
pub(crate) const SIGNATURES: u32 = 0;
pub(crate) const SYMMETRIC: u32 = 1;
pub(crate) const KEY_EXCHANGE: u32 = 2;

/// Every encoding type of the standard gives `raw` the number 0.
pub(crate) fn require_raw(encoding: u32) -> Result {
    require(encoding == 0, Errno::UnsupportedEncoding)
}

pub(crate) struct Options {
    pub nonce: Option<[u8; 12]>,
}

pub(crate) struct ArrayOutput {
    bytes: [u8; 64],
    length: usize,
    pulled: usize,
}

impl ArrayOutput {
    pub fn new<const N: usize>(content: [u8; N]) -> Self {
        let mut bytes = [0; 64];
        bytes[..N].copy_from_slice(&content);
        Self { bytes, length: N, pulled: 0 }
    }
}

impl Provider {
    pub fn options_open(&mut self, memory: &mut impl Memory, kind: u32, result: u32) -> Result {
        require(kind <= KEY_EXCHANGE, Errno::GuestError)?;
        require(kind == SYMMETRIC, Errno::UnsupportedFeature)?;
        self.table.open(memory, result, Options { nonce: None })
    }

    pub fn options_set(
        &mut self,
        memory: &mut impl Memory,
        options: u32,
        name: u32,
        name_length: u32,
        value: u32,
        value_length: u32,
    ) -> Result {
        let options = self.table.get::<Options>(options)?;
        require(*memory.read(name, name_length)? == *b"nonce", Errno::UnsupportedOption)?;
        options.nonce = Some(read_array(memory, value, value_length, Errno::InvalidNonce)?);
        Ok(())
    }

    pub fn options_close(&mut self, _: &mut impl Memory, options: u32) -> Result {
        self.table.close::<Options>(options)
    }

    pub fn array_output_len(
        &mut self,
        memory: &mut impl Memory,
        output: u32,
        result: u32,
    ) -> Result {
        let length = match self.table.get::<Signature>(output) {
            Ok(signature) => signature.0.len(),
            Err(_) => self.table.get::<ArrayOutput>(output)?.length,
        };
        write_number(memory, result, length as u32)
    }

    /// Closes the output once all of it has been pulled.
    pub fn array_output_pull(
        &mut self,
        memory: &mut impl Memory,
        output: u32,
        buffer: u32,
        length: u32,
        result: u32,
    ) -> Result {
        // The standard types the result of `signature_state_sign` as an array output, and
        // its reference implementation returns a signature. Ours serves as either.
        if let Ok(&mut Signature(bytes)) = self.table.get(output) {
            deliver(memory, &bytes, buffer, length, result)?;
            return self.table.close::<Signature>(output);
        }
        let array = self.table.get::<ArrayOutput>(output)?;
        let count = (array.length - array.pulled).min(length as usize);
        deliver(memory, &array.bytes[array.pulled..][..count], buffer, length, result)?;
        array.pulled += count;
        if array.pulled == array.length {
            self.table.close::<ArrayOutput>(output)?;
        }
        Ok(())
    }
}

/// Writes all of `bytes` to a buffer of `length` bytes, and their count at `result`.
pub(crate) fn deliver(
    memory: &mut impl Memory,
    bytes: &[u8],
    buffer: u32,
    length: u32,
    result: u32,
) -> Result {
    require(bytes.len() <= length as usize, Errno::Overflow)?;
    memory.write(buffer, bytes)?;
    write_number(memory, result, bytes.len() as u32)
}
