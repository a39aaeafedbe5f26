//! Reads a transaction in etcdctl's text format.
//!
//! Whatever etcdctl runs means the same here. Where it would ignore a line, or
//! stop at a stray blank one, this takes the one possible meaning or refuses.

use super::arguments::{self, lease_id};
use crate::exit::Usage;
use anyhow::Context;
use clap::Parser;
use splitbft_client::kv::api::limits::MAX_TXN_OPERATIONS;
use splitbft_client::kv::api::{
    self, Compare, CompareResult, CompareTarget, Operation, Request, Txn,
};
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

const COMPARISON: &str = r#"a comparison looks like value("key") = "text""#;

#[derive(Parser)]
#[command(no_binary_name = true, disable_help_flag = true, disable_help_subcommand = true)]
enum Line {
    Put(arguments::Put),
    Get(arguments::Range),
    #[command(alias = "delete")]
    Del(arguments::Del),
}

pub fn parse(text: &[u8]) -> anyhow::Result<Txn> {
    splitbft_durable::check_encoding(text).map_err(|cause| Usage(format!("stdin: {cause}")))?;
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    let mut txn = Txn::default();
    let mut blanks = 0;
    for (index, line) in text.split(|&byte| byte == b'\n').enumerate() {
        match line.trim_ascii() {
            [] => blanks += 1,
            line if line.contains(&b'\r') => {
                let fix = r"end lines with LF or CRLF, and write \r for one in a value";
                return Err(
                    Usage(format!("line {}: a lone carriage return; {fix}", index + 1)).into()
                );
            }
            [b'#', ..] => {}
            line => {
                add(&mut txn, line, blanks).with_context(|| format!("line {}", index + 1))?;
                blanks = 0;
            }
        }
    }
    if txn == Txn::default() {
        let message = "the transaction on stdin is empty; `splitbft txn --help` has an example";
        return Err(Usage(message.into()).into());
    }
    Ok(txn)
}

/// Adds a line that came after `blanks` blank ones.
fn add(txn: &mut Txn, mut line: &[u8], blanks: usize) -> anyhow::Result<()> {
    let name = take_while(&mut line, |byte| !byte.is_ascii_whitespace() && byte != b'(');
    let name = String::from_utf8_lossy(name).to_lowercase();
    let is_operation = matches!(&*name, "put" | "get" | "del" | "delete");
    let mut alone = Txn::default();
    if is_operation {
        alone.success.push(operation(name, line).map_err(Usage)?);
        branch(txn, blanks).map_err(Usage)?.extend(alone.success.clone());
    } else {
        alone.compare.push(comparison(&name, line).map_err(Usage)?);
        if !txn.success.is_empty() || !txn.failure.is_empty() {
            return Err(Usage("comparisons must come before all operations".into()).into());
        }
        txn.compare.extend(alone.compare.clone());
    }
    if txn.compare.len().max(txn.success.len()).max(txn.failure.len()) > MAX_TXN_OPERATIONS {
        return Err(api::Error::TooManyOperations.into());
    }
    Ok(Request::Txn(alone).check()?)
}

fn branch(txn: &mut Txn, blanks: usize) -> Result<&mut Vec<Operation>, String> {
    let is_failure = match (txn.success.is_empty(), txn.failure.is_empty()) {
        (true, true) => blanks > 1 && !txn.compare.is_empty(),
        (false, true) => blanks > 0,
        (_, false) if blanks == 0 => true,
        (_, false) => {
            return Err("this starts a fourth part, after the comparisons and both lists of \
                        operations; put exactly one blank line between parts, and none inside"
                .into());
        }
    };
    if is_failure && txn.compare.is_empty() {
        return Err("this would never run: after a blank line come the operations for a failed \
                    comparison, and there are no comparisons; remove the blank line"
            .into());
    }
    Ok(if is_failure { &mut txn.failure } else { &mut txn.success })
}

fn operation(name: String, mut rest: &[u8]) -> Result<Operation, String> {
    let mut words = vec![OsString::from(name)];
    while !rest.trim_ascii_start().is_empty() {
        words.push(OsString::from_vec(spaced_word(&mut rest)?));
    }
    match Line::try_parse_from(words) {
        Ok(Line::Put(put)) if put.lacks_value() => {
            Err(r#"put needs a key and a value; write "" for an empty value"#.into())
        }
        Ok(Line::Put(put)) => Ok(Operation::Put(put.into())),
        Ok(Line::Get(range)) => Ok(Operation::Range(range.into())),
        Ok(Line::Del(del)) => Ok(Operation::DeleteRange(del.into())),
        Err(error) => {
            let text = error.to_string();
            let cause = text.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default();
            let cause = cause.split_whitespace().collect::<Vec<_>>().join(" ");
            Err(format!(
                "{cause:.200}; quote a word with spaces, and put -- before one that starts with -"
            ))
        }
    }
}

fn comparison(name: &str, rest: &[u8]) -> Result<Compare, String> {
    let Some(mut rest) = rest.trim_ascii_start().strip_prefix(b"(") else {
        return Err(format!("{name:.40?} is not put, get or del, and {COMPARISON}"));
    };
    let key = word(&mut rest, |byte| byte != b')')?;
    rest = rest.trim_ascii_start().strip_prefix(b")").ok_or(COMPARISON)?.trim_ascii_start();
    let result = match take_while(&mut rest, |byte| b"=!<>".contains(&byte)) {
        b"=" | b"==" => CompareResult::Equal,
        b"!=" => CompareResult::NotEqual,
        b"<" => CompareResult::Less,
        b">" => CompareResult::Greater,
        _ => return Err(format!("the operator must be =, !=, < or >; {COMPARISON}")),
    };
    if rest.is_empty() {
        return Err(format!("there is nothing to compare with; {COMPARISON}"));
    }
    let operand = spaced_word(&mut rest)?;
    if !rest.is_empty() {
        return Err("there is more after the comparison; quote a value with spaces".into());
    }
    let text = String::from_utf8_lossy(&operand);
    let number =
        || text.parse().map_err(|_| format!("{name} needs a whole number, not {text:.40?}"));
    let target = match name {
        "value" | "val" => CompareTarget::Value(operand),
        "version" | "ver" => CompareTarget::Version(number()?),
        "create" | "c" => CompareTarget::Create(number()?),
        "mod" | "m" => CompareTarget::Mod(number()?),
        "lease" => CompareTarget::Lease(lease_id(&text)?),
        _ => return Err(format!("{name:.40?} is not value, version, create, mod or lease")),
    };
    Ok(Compare::new(key, result, target))
}

fn take_while<'a>(rest: &mut &'a [u8], wanted: impl Fn(u8) -> bool) -> &'a [u8] {
    let taken;
    (taken, *rest) = rest.split_at(rest.iter().take_while(|&&byte| wanted(byte)).count());
    taken
}

/// A word that a space, or the end of the line, must follow.
fn spaced_word(rest: &mut &[u8]) -> Result<Vec<u8>, String> {
    let word = word(rest, |_| true)?;
    match rest.first() {
        Some(byte) if !byte.is_ascii_whitespace() => {
            Err(r#"a space must follow a closing quote; write \" for a quote inside quotes"#.into())
        }
        _ => Ok(word),
    }
}

/// A word in double quotes with Go's escapes, in single quotes with none, or bare.
fn word(rest: &mut &[u8], allowed_bare: fn(u8) -> bool) -> Result<Vec<u8>, String> {
    *rest = rest.trim_ascii_start();
    if ["“", "„", "‘"].iter().any(|quote| rest.starts_with(quote.as_bytes())) {
        return Err("a word starts with a typographic quote; use straight quotes".into());
    }
    let Some(&quote @ (b'"' | b'\'')) = rest.first() else {
        return Ok(
            take_while(rest, |byte| !byte.is_ascii_whitespace() && allowed_bare(byte)).into()
        );
    };
    *rest = &rest[1..];
    let mut word = Vec::new();
    loop {
        match *rest.split_off_first().ok_or("a quote is not closed on this line")? {
            byte if byte == quote => return Ok(word),
            b'\\' if quote == b'"' => unescape(rest, &mut word).ok_or(
                r#"unknown escape; write \\ for a backslash, or \", \n, \t, \xff or \u00e9"#,
            )?,
            byte => word.push(byte),
        }
    }
}

/// Reads what follows a backslash.
fn unescape(rest: &mut &[u8], word: &mut Vec<u8>) -> Option<()> {
    let kind = *rest.split_off_first()?;
    let mut digits = |count: usize, radix: u32| {
        let mut digits = rest.split_off(..count)?.iter();
        digits.try_fold(0, |sum, &digit| Some(sum * radix + char::from(digit).to_digit(radix)?))
    };
    match kind {
        b'x' => word.push(digits(2, 16)? as u8),
        b'0'..=b'3' => word.push((kind - b'0') * 64 + digits(2, 8)? as u8),
        b'u' => word.extend(char::from_u32(digits(4, 16)?)?.to_string().bytes()),
        b'U' => word.extend(char::from_u32(digits(8, 16)?)?.to_string().bytes()),
        _ => word
            .push(b"\x07\x08\x0c\n\r\t\x0b\\\""[b"abfnrtv\\\"".iter().position(|&b| b == kind)?]),
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use splitbft_client::kv::api::{DeleteRange, KeyRange, Put, Range};

    fn put(key: &str, value: impl Into<Vec<u8>>) -> Operation {
        Operation::Put(Put::new(key, value))
    }

    fn read(text: &str) -> Txn {
        parse(text.as_bytes()).unwrap()
    }

    #[test]
    fn reads_etcdctls_three_parts_however_they_were_saved() {
        let expected = Txn {
            compare: vec![
                Compare::new("a b", CompareResult::Greater, CompareTarget::Mod(0)),
                Compare::new("c", CompareResult::NotEqual, CompareTarget::Lease(0x1f)),
            ],
            success: vec![
                put("a", "x y"),
                Operation::Range(Range {
                    sort_order: api::SortOrder::Ascend,
                    ..Range::new(KeyRange::prefix("p"))
                }),
            ],
            failure: vec![Operation::DeleteRange(DeleteRange::new(KeyRange::between("a", "b")))],
        };
        let plain = "mod(\"a b\") > \"0\"\nlease(\"c\") != \"1f\"\n\nput a \"x y\"\nget p --prefix\n\ndel a b\n\n";
        let loose = "\n\n# note\n MOD ( 'a b' )>0\n\nLease(c) != 1F \nPUT\ta 'x y'\nGet --prefix p\n \n\nDELETE a b";
        for text in [plain, loose, &format!("\u{feff}{}", plain.replace('\n', "\r\n"))] {
            assert_eq!(read(text), expected, "{text:?}");
        }
    }

    #[test]
    fn two_blank_lines_after_the_comparisons_skip_the_success_list() {
        let txn = read("ver(\"a\") = \"1\"\n\n\nput a b\n");
        assert_eq!((txn.success, txn.failure), (vec![], vec![put("a", "b")]));
    }

    #[test]
    fn without_comparisons_the_operations_run() {
        for text in ["put a b", "\nput a b\n\n\n", "\n\n\nput a b"] {
            assert_eq!(read(text).success, [put("a", "b")]);
        }
    }

    #[test]
    fn quotes_and_escapes_give_any_bytes() {
        let txn = read(concat!(
            r#"put a "\x00\xff\n\"\\\u00e9\101""#,
            "\nput b '\\n'\nput c {\"it's\":1}"
        ));
        let expected =
            [put("a", b"\0\xff\n\"\\\xc3\xa9A"), put("b", "\\n"), put("c", "{\"it's\":1}")];
        assert_eq!(txn.success, expected);
    }

    #[test]
    fn utf_16_is_named() {
        let text: Vec<_> = "\u{feff}put a b".encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert!(parse(&text).unwrap_err().to_string().contains("it is UTF-16"));
    }

    #[test]
    fn a_mistake_is_refused_with_its_line() {
        for (text, expected) in [
            ("\n\nput a", "line 3: put needs a key and a value"),
            ("# note\rput a b\r", "line 1: a lone carriage return"),
            ("put a b c", "line 1: unexpected argument 'c'"),
            ("put a \"b", "line 1: a quote is not closed"),
            ("put a \"b\"c", "line 1: a space must follow"),
            ("put a \"\\q\"", "line 1: unknown escape"),
            ("put a “b”", "line 1: a word starts with a typographic quote"),
            ("put \"\" b", "line 1: the key is empty"),
            ("set a b", "line 1: \"set\" is not put, get or del"),
            ("size(\"a\") = \"1\"", "line 1: \"size\" is not value"),
            ("mod(\"a\") >= \"1\"", "line 1: the operator must be"),
            ("mod(\"a\") = \"x\"", "line 1: mod needs a whole number"),
            ("value(\"a\") =", "line 1: there is nothing to compare with"),
            ("value(\"a\") = b c", "line 1: there is more after"),
            ("put a b\nmod(\"a\") = \"1\"", "line 2: comparisons must come before"),
            ("put a b\n\nput c d", "line 3: this would never run"),
            ("m(a) = 1\n\nget a\n\nget b\n\nget c", "line 7: this starts a fourth part"),
            (&"get a\n".repeat(129), "line 129: the transaction passes the limit of 128"),
            (" \r\n# nothing\n", "is empty"),
        ] {
            let error = format!("{:#}", parse(text.as_bytes()).unwrap_err());
            assert!(error.contains(expected), "{text:?} gave {error:?}");
        }
    }
}
