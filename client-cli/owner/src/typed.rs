//! TOML that a person has typed, and what to tell them about a mistake in it.

use serde::Deserialize;
use serde::de::DeserializeOwned;

/// The Jaro-Winkler similarity above which one key may be a slip for another.
const ALIKE: f64 = 0.8;
/// How serde's message goes on: the key, `EXPECTED`, and the keys that it knows, in backticks.
const UNKNOWN: &str = "unknown field `";
const EXPECTED: &str = "`, expected ";

/// Reads a file that must have this `version`, into a `T` that denies unknown fields.
///
/// The error shows the line, and for an unknown key what may have been meant.
pub fn parse_toml<T: DeserializeOwned>(text: &str, version: u32) -> Result<T, String> {
    #[derive(Deserialize)]
    struct Header {
        /// `T` tells a misspelt one from a missing one.
        version: Option<u32>,
    }
    let explain = |error: toml::de::Error| match unknown_key(error.message()) {
        Some((key, _)) if is_top_level::<T>(key) => {
            format!("{error}`{key}` is for the whole file, so move it above the first [table]")
        }
        _ => with_suggestion(&error.to_string()),
    };
    match toml::from_str::<Header>(text).map_err(explain)?.version {
        Some(other) if other != version => Err(format!(
            "it has version {other}, but this build reads version {version}. \
             Mend that, or use a newer splitbft"
        )),
        _ => toml::from_str(text).map_err(explain),
    }
}

/// A TOML parser's message, with the known key that is near an unknown one, or another likely cause.
pub fn with_suggestion(message: &str) -> String {
    let message = message.trim_end();
    let suggested = unknown_key(message).and_then(|(key, known)| {
        let likeness = |other| strsim::jaro_winkler(&key.to_lowercase(), other);
        let scored = known.split('`').skip(1).step_by(2).map(|other| (likeness(other), other));
        let (_, meant) = scored.filter(|it| it.0 > ALIKE).max_by(|a, b| a.0.total_cmp(&b.0))?;
        let start = message.strip_suffix(known)?.strip_suffix(EXPECTED)?;
        Some(format!("{start}`; did you mean `{meant}`?"))
    });
    match suggested {
        Some(suggested) => suggested,
        // Text that was pasted from a web page has these, and the parser blames something else.
        None if message.contains('\u{a0}') => {
            format!("{message}\nthat line has a no-break space; type a plain one in its place")
        }
        None => message.into(),
    }
}

/// The key, and the list of those that were expected.
fn unknown_key(message: &str) -> Option<(&str, &str)> {
    message.rsplit_once(UNKNOWN)?.1.rsplit_once(EXPECTED)
}

/// A key that is added at the end of a file lands in its last table.
fn is_top_level<T: DeserializeOwned>(key: &str) -> bool {
    let alone = toml::Table::from_iter([(key.to_owned(), toml::Value::from(0))]);
    alone.try_into::<T>().err().is_none_or(|error| unknown_key(error.message()).is_none())
}
