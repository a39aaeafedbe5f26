//! The files and secrets that a gateway is given.

use crate::exit::Usage;
use crate::store::read_stdin;
use splitbft_gateway::Users;
use splitbft_gateway::limits::{MAX_PASSWORD, MAX_USERS_FILE};
use splitbft_owner::with_suggestion;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
#[group(skip)]
pub struct Credentials {
    /// Accept the tokens and passwords in this file, which is read again when it changes
    #[arg(long, value_name = "FILE")]
    pub users: Option<PathBuf>,
    /// Accept client certificates from these authorities, in PEM. The common name is the principal
    #[arg(long, value_name = "FILE")]
    client_ca: Option<PathBuf>,
}

impl Credentials {
    pub fn users(&self) -> anyhow::Result<Option<Users>> {
        self.users.as_deref().map(read_users).transpose()
    }

    pub fn client_ca(&self) -> anyhow::Result<Option<String>> {
        self.client_ca.as_deref().map(read_text).transpose()
    }
}

pub fn read_text(path: &Path) -> anyhow::Result<String> {
    Ok(splitbft_owner::read_text(path, MAX_USERS_FILE as u64)?)
}

pub fn read_users(path: &Path) -> anyhow::Result<Users> {
    let wrong = |cause: String| Usage(format!("{}: {}", path.display(), with_suggestion(&cause)));
    Ok(Users::parse(&read_text(path)?).map_err(wrong)?)
}

/// A password, without the line break after it.
pub fn read_secret() -> anyhow::Result<String> {
    if io::stdin().is_terminal() {
        let fix = "pipe the password in, as with `systemd-ask-password | splitbft …`";
        return Err(Usage(format!("a terminal would show what you type; {fix}")).into());
    }
    let bytes = read_stdin(2 * MAX_PASSWORD)?;
    splitbft_durable::check_encoding(&bytes)
        .map_err(|fix| Usage(format!("the password: {fix}")))?;
    let text = String::from_utf8(bytes);
    let text = text.map_err(|_| Usage("the password is not UTF-8; save it as that".into()))?;
    Ok(text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']).into())
}
