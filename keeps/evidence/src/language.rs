//! The languages of the built-in compartments.

use std::str::FromStr;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    Rust,
    C,
    AssemblyScript,
}

impl Language {
    pub const ALL: [Self; 3] = [Self::Rust, Self::C, Self::AssemblyScript];

    /// As a policy and the source folders spell it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Rust => "rust",
            Self::C => "c",
            Self::AssemblyScript => "assemblyscript",
        }
    }
}

/// Which language each replica runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mix {
    /// The languages take turns, by replica id.
    #[default]
    Diverse,
    Only(Language),
}

impl Mix {
    pub fn name(self) -> &'static str {
        match self {
            Self::Diverse => "diverse",
            Self::Only(language) => language.name(),
        }
    }

    pub fn language(self, replica: u16) -> Language {
        match self {
            Self::Diverse => Language::ALL[usize::from(replica) % Language::ALL.len()],
            Self::Only(language) => language,
        }
    }
}

impl FromStr for Language {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let named = |language: &Self| language.name().eq_ignore_ascii_case(text.trim());
        Self::ALL.into_iter().find(named).ok_or("give rust, c or assemblyscript")
    }
}

impl FromStr for Mix {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text.trim().eq_ignore_ascii_case(Self::Diverse.name()) {
            return Ok(Self::Diverse);
        }
        text.parse().map(Self::Only).map_err(|_| "give diverse, rust, c or assemblyscript")
    }
}
