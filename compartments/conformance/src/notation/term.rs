//! A value as a tree, and its text.

use std::fmt::{self, Display, Formatter};

/// Text shows this many runs of a list, and this many bytes of a string.
const MAX_RUNS: usize = 48;
const MAX_TEXT: usize = 72;
const COLUMNS: usize = 100;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Term {
    Number(i128),
    Bytes(Vec<u8>),
    List(Vec<Term>),
    /// A variant or a word, or with an empty name a structure. Its fields' labels may be empty.
    Named(String, Vec<(String, Term)>),
}

impl Term {
    pub fn word(word: impl Into<String>) -> Self {
        Self::Named(word.into(), Vec::new())
    }

    pub fn named<'a>(name: &str, fields: impl IntoIterator<Item = (&'a str, Self)>) -> Self {
        Self::Named(name.into(), fields.into_iter().map(|(it, term)| (it.into(), term)).collect())
    }

    pub fn is(&self, word: &str) -> bool {
        matches!(self, Self::Named(name, fields) if name == word && fields.is_empty())
    }

    pub fn length(&self) -> usize {
        match self {
            Self::Number(_) => 0,
            Self::Bytes(bytes) => bytes.len(),
            Self::List(items) => items.len(),
            Self::Named(_, fields) => fields.len(),
        }
    }

    /// The part at a path of labels and positions, such as `signers.2.seat`.
    pub fn part(&mut self, path: &str) -> Option<&mut Self> {
        path.split('.').try_fold(self, |term, step| match (term, step.parse::<usize>()) {
            (Self::List(items), Ok(at)) => items.get_mut(at),
            (Self::Named(_, fields), Ok(at)) => fields.get_mut(at).map(|(_, term)| term),
            (Self::Named(_, fields), Err(_)) => {
                fields.iter_mut().find(|(label, _)| label == step).map(|(_, term)| term)
            }
            _ => None,
        })
    }

    /// Says where `got` differs: in each field, and in the first item of each list that does.
    pub fn differences(&self, got: &Self, path: &str, found: &mut Vec<String>) {
        match (self, got) {
            _ if self == got => {}
            (Self::Named(name, ours), Self::Named(other, theirs))
                if name == other && ours.len() == theirs.len() =>
            {
                for (at, ((label, ours), (_, theirs))) in ours.iter().zip(theirs).enumerate() {
                    let path = match (label.is_empty(), self.length()) {
                        (false, _) => format!("{path}.{label}"),
                        (true, 1) => path.into(),
                        (true, _) => format!("{path}.{at}"),
                    };
                    ours.differences(theirs, &path, found);
                }
            }
            (Self::List(ours), Self::List(theirs)) => {
                let at = ours.iter().zip(theirs).take_while(|(a, b)| a == b).count();
                let end = Self::word("the end of the list");
                let [ours, theirs] = [ours, theirs].map(|items| items.get(at).unwrap_or(&end));
                ours.differences(theirs, &format!("{path}.{at}"), found);
            }
            (Self::Bytes(ours), Self::Bytes(theirs)) if ours.len().max(theirs.len()) > 8 => {
                let at = ours.iter().zip(theirs).take_while(|(a, b)| a == b).count();
                let [ours, theirs] = [ours, theirs].map(|bytes| {
                    let rest = &bytes[at..bytes.len().min(at + 12)];
                    format!("0x{} of {} bytes", hex::encode(rest), bytes.len())
                });
                found.push(format!("{path}, from byte {at}: expected {ours}, got {theirs}"));
            }
            _ => found.push(format!("{path}: expected {self}, got {got}")),
        }
    }
}

impl Display for Term {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) if *number == u64::MAX.into() => write!(out, "max"),
            Self::Number(number) => write!(out, "{number}"),
            Self::Bytes(bytes) => write_bytes(bytes, out),
            Self::List(items) => {
                let mut runs = items.chunk_by(|a, b| a == b);
                let shown = runs.by_ref().take(MAX_RUNS).map(|run| match run {
                    [item] => item.to_string(),
                    _ => format!("{} × {}", run[0], run.len()),
                });
                let mut shown: Vec<_> = shown.collect();
                let hidden: usize = runs.map(<[_]>::len).sum();
                shown.extend((hidden > 0).then(|| format!("{hidden} more")));
                write!(out, "[{}]", shown.join(", "))
            }
            Self::Named(name, fields) if fields.is_empty() => write!(out, "{name}"),
            Self::Named(name, fields) => {
                let fields = fields.iter().map(|(label, term)| match label.as_str() {
                    "" => term.to_string(),
                    _ => format!("{label}={term}"),
                });
                let fields = fields.collect::<Vec<_>>().join(", ");
                match name.as_str() {
                    "" => write!(out, "{{{fields}}}"),
                    _ => write!(out, "{name}({fields})"),
                }
            }
        }
    }
}

fn write_bytes(bytes: &[u8], out: &mut Formatter<'_>) -> fmt::Result {
    let unpadded = &bytes[..bytes.iter().rposition(|byte| *byte != 0).map_or(0, |last| last + 1)];
    let plain =
        bytes.iter().take(MAX_TEXT).filter(|byte| byte.is_ascii() || **byte == 0xff).count();
    if bytes.len() > 4 && unpadded.is_empty() {
        write!(out, "zeros({})", bytes.len())
    } else if bytes.len() > 8 && bytes.iter().all(|byte| *byte == bytes[0]) {
        write!(out, "\"{}\" * {}", bytes[0].escape_ascii(), bytes.len())
    } else if bytes.len() == 32 && unpadded.len() <= 8 && unpadded.iter().all(u8::is_ascii_graphic)
    {
        write!(out, "\"{}\"", unpadded.escape_ascii())
    } else if bytes.len() <= 8 || bytes.len() <= MAX_TEXT && plain * 8 >= bytes.len() * 7 {
        write!(out, "\"{}\"", bytes.escape_ascii().to_string().replace("\\x00", "\\0"))
    } else {
        write!(out, "0x{}…({})", hex::encode(&bytes[..4]), bytes.len())
    }
}

/// Breaks `text` after commas, where they are least nested. Its first line begins with `prefix`,
/// and the rest with spaces.
pub fn wrapped(prefix: &str, indent: usize, text: &str) -> String {
    let (mut done, mut rest) = (prefix.to_owned(), text);
    let mut room = COLUMNS - prefix.len();
    while rest.chars().count() > room {
        let mut depth = 0;
        let commas = rest.char_indices().enumerate().filter_map(|(column, (at, character))| {
            depth += i32::from("([{".contains(character)) - i32::from(")]}".contains(character));
            rest[at..].starts_with(", ").then_some((column, depth, at))
        });
        let (fitting, beyond): (Vec<_>, Vec<_>) = commas.take(COLUMNS).partition(|it| it.0 < room);
        let best =
            fitting.iter().rev().min_by_key(|(column, depth, _)| (*column < room / 3, *depth));
        let Some(&(_, _, at)) = best.or(beyond.first()) else { break };
        done += &format!("{}\n{:indent$}", &rest[..=at], "");
        (rest, room) = (&rest[at + 2..], COLUMNS - indent);
    }
    done + rest
}
