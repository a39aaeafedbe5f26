//! Bytes, and Borsh. An encoder writes one field at a time, which shows the fields of any type.

use crate::dice::Dice;
use borsh::{BorshDeserialize, BorshSerialize};
use splitbft_wire::{decode, encode};
use std::io;

const TRIES: usize = 16;

pub fn garble(dice: &mut Dice, bytes: &mut Vec<u8>) {
    if bytes.is_empty() {
        return bytes.extend(dice.digest().iter().take(1 + dice.below(32)));
    }
    // Tags, versions and counts are near the front.
    let reach = dice.pick(&[16, usize::MAX, usize::MAX, usize::MAX]).min(bytes.len());
    let at = dice.below(reach);
    let end = bytes.len().min(at + dice.pick(&[1, 1, 2, 4, 8]));
    match dice.below(10) {
        0 => bytes.truncate(at),
        1 => bytes.push(dice.digest()[0]),
        2 => drop(bytes.splice(at..at, bytes[at..end].to_vec())),
        3 => drop(bytes.drain(at..end)),
        4..7 => change_number(dice, &mut bytes[at..end]),
        7 => bytes[at] = dice.digest()[0],
        _ => bytes[at] ^= 1 << dice.below(8),
    }
}

fn number(field: &[u8]) -> u64 {
    field.iter().rfold(0, |number, byte| number << 8 | u64::from(*byte))
}

fn change_number(dice: &mut Dice, field: &mut [u8]) {
    field.copy_from_slice(&dice.stray(number(field)).to_le_bytes()[..field.len()]);
}

fn count(items: u64) -> Vec<u8> {
    (items as u32).to_le_bytes().into()
}

struct Fields(Vec<Vec<u8>>);

impl io::Write for Fields {
    fn write(&mut self, field: &[u8]) -> io::Result<usize> {
        self.0.push(field.into());
        Ok(field.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn change_field(dice: &mut Dice, fields: &mut Vec<Vec<u8>>) {
    let at = dice.below(fields.len());
    let (width, rest) = (fields[at].len(), fields.len() - at - 1);
    if at > 0 && fields[at - 1] == count(width as u64) {
        garble(dice, &mut fields[at]);
        fields[at - 1] = count(fields[at].len() as u64);
    } else if rest > 0 && matches!(width, 1 | 4) && dice.percent(50) {
        // It may count the items of a list or an option. How many fields one has is a guess.
        let most = dice.pick(&[2, 8, rest]).min(rest);
        let (items, span) = (number(&fields[at]), at + 1..at + 2 + dice.below(most));
        let (items, replacement) = match dice.below(3) {
            0 => (items + 1, [&fields[span.clone()]; 2].concat()),
            1 => (items.saturating_sub(1), Vec::new()),
            _ => (0, Vec::new()),
        };
        fields.splice(span, replacement);
        fields[at] = count(items)[..width].into();
    } else if dice.percent(25) {
        let alike: Vec<_> = fields.iter().filter(|field| field.len() == width).collect();
        fields[at] = dice.pick(&alike).clone();
    } else if width <= 8 {
        change_number(dice, &mut fields[at]);
    } else if dice.percent(20) {
        fields[at].fill(dice.pick(&[0, 0xff]));
    } else {
        fields[at][dice.below(width)] ^= 1 << dice.below(8);
    }
}

fn with_changed_fields(dice: &mut Dice, value: &impl BorshSerialize) -> Vec<u8> {
    let mut fields = Fields(Vec::new());
    value.serialize(&mut fields).expect("a sample encodes");
    (0..dice.changes()).for_each(|_| change_field(dice, &mut fields.0));
    fields.0.concat()
}

/// Another value of the type. Rarely, none is found and it is the same.
pub fn altered<T: BorshSerialize + BorshDeserialize>(dice: &mut Dice, value: &T) -> T {
    let own = encode(value);
    let others = (0..TRIES).map(|_| with_changed_fields(dice, value)).filter(|it| *it != own);
    others.filter_map(|it| decode(&it)).next().or_else(|| decode(&own)).expect("a sample decodes")
}

/// A hostile encoding, which mostly still decodes.
pub fn spoiled<T: BorshSerialize + BorshDeserialize>(dice: &mut Dice, value: &T) -> Vec<u8> {
    match dice.below(10) {
        0..7 => encode(&altered(dice, value)),
        7 => with_changed_fields(dice, value),
        _ => {
            let mut bytes = encode(value);
            garble(dice, &mut bytes);
            bytes
        }
    }
}
