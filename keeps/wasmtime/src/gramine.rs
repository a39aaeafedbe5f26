//! Gramine's attestation files, through which an enclave has itself quoted.

use crate::Error;
use splitbft_evidence::MAX_QUOTE;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;

/// Fails at once outside an enclave, so that a keep never runs unprotected by mistake.
pub fn check(folder: &Path) -> Result<(), Error> {
    let kind = fs::read_to_string(folder.join("attestation_type"));
    if kind.is_ok_and(|kind| kind.trim() == "dcap") { Ok(()) } else { Err(Error::NoEnclave) }
}

pub fn quote(folder: &Path, data: &[u8; 64]) -> Result<Vec<u8>, Error> {
    let exchange = || {
        // Gramine takes the data when the file is closed.
        File::options().write(true).open(folder.join("user_report_data"))?.write_all(data)?;
        let mut quote = Vec::new();
        File::open(folder.join("quote"))?.take(MAX_QUOTE as u64).read_to_end(&mut quote)?;
        io::Result::Ok(quote)
    };
    exchange().map_err(Error::Quote)
}
