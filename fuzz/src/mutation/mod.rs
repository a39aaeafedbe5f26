//! Ways to spoil a valid sample, each of which knows some structure.

mod binary;
pub mod framed;
mod json;
mod text;

pub use binary::{altered, garble, spoiled};
pub use json::mutate_json;
pub use text::garble_text;

use crate::dice::Dice;

/// Drops, repeats or moves items.
pub fn rearrange<T: Clone>(dice: &mut Dice, items: &mut Vec<T>) {
    if items.is_empty() {
        return;
    }
    let [a, b] = [dice.below(items.len()), dice.below(items.len())];
    match dice.below(7) {
        0 | 1 => drop(items.remove(a)),
        2 | 3 => items.insert(a, items[b].clone()),
        4 => items[a] = items[b].clone(),
        5 => items.truncate(a),
        _ => items.swap(a, b),
    }
}
