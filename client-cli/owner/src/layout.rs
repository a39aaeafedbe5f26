//! Which module each seat is meant to run.

use crate::Error;
use splitbft_evidence::{Language, Mix, Policy};
use splitbft_wire::roster::{Compartment, Roster};
use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Choice {
    Builtin(Language),
    File(PathBuf),
}

impl Choice {
    /// A language's name, or else a module's path.
    pub fn parse(text: &str) -> Self {
        text.parse().map_or_else(|_| Self::File(text.trim().into()), Self::Builtin)
    }

    /// Takes a path as relative to `directory`.
    pub fn within(self, directory: &Path) -> Self {
        match self {
            Self::File(path) => Self::File(directory.join(path)),
            builtin => builtin,
        }
    }
}

impl fmt::Display for Choice {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Builtin(language) => formatter.write_str(language.name()),
            Self::File(path) => path.display().fmt(formatter),
        }
    }
}

/// A mix, and its exceptions.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Layout {
    pub mix: Mix,
    /// By replica id, or for all replicas. The former wins.
    pub exceptions: BTreeMap<(Option<u16>, Compartment), Choice>,
}

impl Layout {
    /// The languages that a roster's seats run. A seat with none that is built in gets Rust.
    pub fn of(roster: &Roster, policy: &Policy) -> Self {
        let seats = roster.members.iter().zip(&policy.replicas).flat_map(|(member, replica)| {
            Compartment::ALL.map(|compartment| {
                let mut languages = policy.languages(compartment, member.holder(compartment));
                let language = languages.find_map(|name| name.parse().ok());
                (replica.id, compartment, language.unwrap_or(Language::Rust))
            })
        });
        let seats: Vec<_> = seats.collect();
        let with = |mix: Mix| {
            let others = seats.iter().filter(|(id, _, language)| mix.language(*id) != *language);
            let exceptions =
                others.map(|&(id, it, language)| ((Some(id), it), Choice::Builtin(language)));
            Self { mix, exceptions: exceptions.collect() }
        };
        let layouts = Language::ALL.map(Mix::Only).into_iter().chain([Mix::Diverse]).map(with);
        layouts.min_by_key(|layout| layout.exceptions.len()).unwrap_or_default()
    }

    pub fn choice(&self, replica: u16, compartment: Compartment) -> Choice {
        let exception = |scope| self.exceptions.get(&(scope, compartment)).cloned();
        let exception = exception(Some(replica)).or_else(|| exception(None));
        exception.unwrap_or(Choice::Builtin(self.mix.language(replica)))
    }

    /// Adds the exceptions that a file has typed, in the order of [`Compartment::ALL`].
    pub(crate) fn except(
        &mut self,
        scope: Option<u16>,
        typed: [&Option<String>; 3],
        directory: &Path,
    ) {
        for (compartment, text) in Compartment::ALL.into_iter().zip(typed) {
            let choice = text.as_deref().map(|text| Choice::parse(text).within(directory));
            self.exceptions.extend(choice.map(|choice| ((scope, compartment), choice)));
        }
    }

    /// The TOML lines of one scope's exceptions, for a file in `directory`.
    pub(crate) fn lines(&self, scope: Option<u16>, directory: &Path) -> String {
        let line = |compartment: Compartment| {
            let text = match self.exceptions.get(&(scope, compartment))? {
                Choice::File(path) => path.strip_prefix(directory).unwrap_or(path).to_str()?,
                Choice::Builtin(language) => language.name(),
            };
            Some(format!("{} = {}\n", compartment.name(), toml::Value::from(text)))
        };
        Compartment::ALL.into_iter().filter_map(line).collect()
    }
}

pub fn parse_compartment(text: &str) -> Result<Compartment, Error> {
    let named = |known: &Compartment| known.name().eq_ignore_ascii_case(text.trim());
    Compartment::ALL.into_iter().find(named).ok_or_else(|| {
        Error::Invalid(format!("{text:?} is not preparation, confirmation or execution"))
    })
}
