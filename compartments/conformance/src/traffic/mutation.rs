//! Spoils a value's bytes, or one part of it so that it still decodes.

use super::Dice;
use crate::harness::*;
use crate::notation::{Shape, Shaped, Term};

pub fn garbled(dice: &mut Dice, mut bytes: Bytes) -> Bytes {
    if bytes.is_empty() {
        return dice.bytes(4);
    }
    // Tags, versions and counts are near the front.
    let reach = dice.pick(&[8, 128, usize::MAX, usize::MAX]).min(bytes.len());
    let at = dice.below(reach);
    match dice.below(9) {
        0 => bytes.truncate(at),
        1 => drop(bytes.pop()),
        2 => bytes.push(0),
        3 => bytes.insert(at, dice.below(256) as u8),
        4 => drop(bytes.remove(at)),
        5 => bytes.iter_mut().skip(at).take(dice.pick(&[4, 8])).for_each(|byte| *byte = 0xff),
        6 => bytes[at] = dice.below(4) as u8,
        _ => bytes[at] ^= 1 << dice.below(8),
    }
    bytes
}

pub fn mutated<T: Shaped>(dice: &mut Dice, value: &T) -> T {
    let mut term = value.term();
    let mut digests = vec![vec![0; 32]];
    collect_digests(&term, &mut digests);
    // Two faults at once show the order of the checks.
    for _ in 0..dice.pick(&[1, 1, 1, 2, 3]) {
        mutate(dice, T::SHAPE, &mut term, &digests);
    }
    T::from_term(&term).expect("a mutation keeps the shape")
}

fn collect_digests(term: &Term, digests: &mut Vec<Bytes>) {
    match term {
        Term::Bytes(bytes) if bytes.len() == 32 => digests.push(bytes.clone()),
        Term::List(items) => items.iter().for_each(|item| collect_digests(item, digests)),
        Term::Named(_, fields) => fields.iter().for_each(|(_, it)| collect_digests(it, digests)),
        _ => {}
    }
}

fn zero(shape: Shape) -> Term {
    shape.read(&mut [0; 1024].as_slice()).expect("zeros decode as any part of a frame")
}

fn mutate(dice: &mut Dice, shape: Shape, term: &mut Term, digests: &[Bytes]) {
    match (shape, term) {
        (Shape::Option(inner), term) if term.is("none") => *term = zero(*inner),
        (Shape::Option(_), term) if dice.percent(15) => *term = Term::word("none"),
        (Shape::Option(inner), term) => mutate(dice, *inner, term, digests),
        (Shape::Bool, term) => *term = term.is("false").term(),
        (Shape::Number(width), Term::Number(number)) => {
            *number = (dice.stray(*number as u64) & u64::MAX >> (64 - 8 * width)).into();
        }
        (Shape::Signed, Term::Number(number)) => {
            *number = (dice.stray(*number as u64) as i64).into();
        }
        (Shape::Array(32, _), Term::Bytes(bytes)) if dice.percent(50) => {
            *bytes = dice.pick(digests)
        }
        (Shape::Array(length, _), Term::Bytes(bytes)) => {
            bytes[dice.below(length)] ^= 1 << dice.below(8);
        }
        (_, Term::Bytes(bytes)) => *bytes = garbled(dice, std::mem::take(bytes)),
        (Shape::List(item), Term::List(items)) if items.is_empty() => items.push(zero(*item)),
        (Shape::List(_), Term::List(items)) if dice.percent(30) => {
            let [a, b] = [dice.below(items.len()), dice.below(items.len())];
            match dice.below(5) {
                0 => drop(items.remove(a)),
                1 => items.insert(a, items[b].clone()),
                2 => items[a] = items[b].clone(),
                3 => items.truncate(a),
                _ => items.swap(a, b),
            }
        }
        (Shape::List(item) | Shape::Array(_, item), Term::List(items)) => {
            let at = dice.below(items.len());
            mutate(dice, *item, &mut items[at], digests);
        }
        (Shape::Fields(fields), Term::Named(_, values)) if !values.is_empty() => {
            let at = dice.below(values.len());
            mutate(dice, fields[at].1, &mut values[at].1, digests);
        }
        (Shape::Variants(variants), term @ Term::Named(..)) => {
            let is_its = |known: &str| matches!(&*term, Term::Named(name, _) if name == known);
            let (_, _, fields) = variants.iter().find(|it| is_its(it.0)).expect("it has the shape");
            mutate(dice, Shape::Fields(fields), term, digests);
        }
        _ => {}
    }
}

/// Has the same seats sign the claim as it now is.
pub fn sign_again(cluster: &Cluster, kind: Kind, certificate: &mut Certificate) {
    let seats = certificate.signers.iter().map(|signer| signer.seat);
    *certificate = cluster.certificate_by(kind, certificate.claim, seats);
}
