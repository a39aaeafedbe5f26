//! Compartment modules that an owner names by their file or their hash.

use crate::{Error, parse_compartment};
use splitbft_evidence::Implementation;
use splitbft_wire::Digest;
use splitbft_wire::crypto::sha256;
use std::path::Path;

const MAX_FILE: u64 = 64 << 20;
const MAX_LANGUAGE: usize = 32;

/// A module to allow. `source` is its SHA-256 in hexadecimal, or its path from `directory`.
pub fn module(
    compartment: &str,
    source: &str,
    language: &str,
    directory: &Path,
) -> Result<Implementation, Error> {
    let compartment = parse_compartment(compartment)?;
    let language = language.trim().to_ascii_lowercase();
    if !(1..=MAX_LANGUAGE).contains(&language.len())
        || !language.bytes().all(|byte| byte.is_ascii_graphic())
    {
        let cause = format!("a language is one word of at most {MAX_LANGUAGE} letters, like rust");
        return Err(Error::Invalid(cause));
    }
    let measurement = match hex::FromHex::from_hex(source.trim()) {
        Ok(hash) => hash,
        Err(_) => measure(&directory.join(source))?,
    };
    Ok(Implementation { compartment, language, measurement })
}

pub fn measure(module: &Path) -> Result<Digest, Error> {
    let bytes = read_module(module)?;
    if !bytes.starts_with(b"\0asm") {
        let cause = "it is not a wasm module; `splitbft build` makes one from its source";
        return Err(Error::File(module.into(), cause.into()));
    }
    Ok(sha256(&[&bytes]))
}

pub fn read_module(module: &Path) -> Result<Vec<u8>, Error> {
    splitbft_durable::read(module, MAX_FILE).map_err(|error| Error::Read(module.into(), error))
}

/// Checks that [`read_module`] could open it and would take its size, and reads none of it.
pub fn check_module_size(module: &Path) -> Result<(), Error> {
    let opened = splitbft_durable::open_within(module, MAX_FILE);
    opened.map(drop).map_err(|error| Error::Read(module.into(), error))
}
