//! Text, as words and the marks between them.

use super::{garble, rearrange};
use crate::dice::Dice;

const MAX_REPEATED_BYTES: usize = 9000;

/// What means something in a URL, a header, JSON or TOML. Spaces divide it.
const WORDS: &str = r#"% %00 %2F %2e%2e %ff %c3 %0d%0a + & = ? # / // .. . : :: @ [ ] { } , ; * - _
    " ' """ \ \u0000 \ud800 \n é 𝄞 İ true false null prefix keys_only limit page revision lease
    prev_kv arg now later Bearer localhost [::1] 0x1 1e400 -0 +1 1.5 00 == ffffffffffffffff
    8000000000000000 18446744073709551616 -9223372036854775809"#;

pub fn word(dice: &mut Dice) -> &'static str {
    let others = [" ", "\t", "\n", "\u{feff}", ""];
    dice.pick(&WORDS.split_whitespace().chain(others).collect::<Vec<_>>())
}

pub fn garble_text(dice: &mut Dice, text: &mut Vec<u8>) {
    let is_one_word = |a: &u8, b: &u8| a.is_ascii_alphanumeric() && b.is_ascii_alphanumeric();
    let mut words: Vec<Vec<u8>> = text.chunk_by(is_one_word).map(Vec::from).collect();
    if words.is_empty() {
        return text.extend(word(dice).bytes());
    }
    let number = |word: &[u8]| str::from_utf8(word).ok()?.parse::<u64>().ok();
    let numbers: Vec<_> =
        (0..).zip(&words).filter_map(|(at, it)| Some((at, number(it)?))).collect();
    let at = dice.below(words.len());
    match dice.below(12) {
        0..3 if !numbers.is_empty() => {
            let (at, number) = dice.pick::<(usize, _)>(&numbers);
            let sign = dice.pick(&["", "", "", "-"]);
            words[at] = format!("{sign}{}", dice.stray(number)).into();
        }
        0..5 => words[at] = word(dice).into(),
        5 | 6 => words.insert(at + dice.below(2), word(dice).into()),
        7 => words[at].make_ascii_uppercase(),
        8 => words[at] = words[at].repeat(dice.below(MAX_REPEATED_BYTES) / words[at].len()),
        9 => rearrange(dice, &mut words),
        _ => garble(dice, &mut words[at]),
    }
    *text = words.concat();
}
