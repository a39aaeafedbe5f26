//! The checksummed frames of a log file or a backup.

use super::{rearrange, spoiled};
use crate::dice::Dice;
use borsh::{BorshDeserialize, BorshSerialize};
use splitbft_wire::{decode, encode, frame};

/// The payloads, whatever their checksums.
pub fn split(mut file: &[u8]) -> Vec<Vec<u8>> {
    let mut payloads = Vec::new();
    while let Some((payload, rest)) = file.get(4..).and_then(frame::take) {
        payloads.push(payload.into());
        file = rest;
    }
    payloads
}

/// With a good checksum.
pub fn frame(payload: &[u8]) -> Vec<u8> {
    let framed = encode(&payload);
    [&crc32fast::hash(&framed).to_le_bytes(), &framed[..]].concat()
}

pub fn join(payloads: &[Vec<u8>]) -> Vec<u8> {
    payloads.iter().flat_map(|payload| frame(payload)).collect()
}

/// Changes the order of a file's frames, or one that holds a `T`, or its header.
pub fn mutate<T: BorshSerialize + BorshDeserialize>(dice: &mut Dice, payloads: &mut Vec<Vec<u8>>) {
    if payloads.is_empty() || dice.percent(25) {
        return rearrange(dice, payloads);
    }
    let at = dice.below(payloads.len());
    match decode::<T>(&payloads[at]) {
        // Some variants differ only in their tags.
        Some(_) if dice.percent(10) => payloads[at][0] = dice.below(6) as u8,
        Some(value) => payloads[at] = spoiled(dice, &value),
        None => super::garble(dice, &mut payloads[at]),
    }
}
