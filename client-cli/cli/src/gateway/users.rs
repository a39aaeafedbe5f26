//! Editing the users file, and following it in a running gateway.

use super::files::{read_secret, read_users};
use crate::exit::{self, Usage};
use anyhow::{Context, ensure};
use serde_json::json;
use splitbft_gateway::limits::MAX_USERS_FILE;
use splitbft_gateway::{Gateway, Users};
use std::convert::Infallible;
use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

const LOOK_PERIOD: Duration = Duration::from_secs(1);

#[derive(clap::Subcommand)]
pub enum Command {
    /// Make a bearer token for a principal, and print it
    #[command(after_help = "Example:\n  splitbft gateway token alice --users users.toml")]
    Token(Target),
    /// Set a principal's password for etcd's clients, from stdin
    #[command(
        after_help = "Example:\n  splitbft gateway password alice --users users.toml < secret"
    )]
    Password(Target),
    /// Remove a principal's tokens and password
    #[command(after_help = "Example:\n  splitbft gateway forget alice --users users.toml")]
    Forget(Target),
}

#[derive(clap::Args)]
pub struct Target {
    /// The principal that the caller will act as
    principal: String,
    /// The users file, which is made if it is missing
    #[arg(long, value_name = "FILE")]
    users: PathBuf,
}

pub fn run(command: Command, json: bool) -> anyhow::Result<()> {
    let (Command::Token(target) | Command::Password(target) | Command::Forget(target)) = &command;
    // A symbolic link would be replaced, and the file that the gateway reads left as it was.
    let path = target.users.canonicalize().or_else(|_| std::path::absolute(&target.users))?;
    let name = target.principal.as_str();
    let password = matches!(command, Command::Password(_)).then(read_secret).transpose()?;
    // The file is replaced, so another holds the lock that keeps two edits from losing one.
    let lock =
        File::create(path.with_added_extension("lock")).and_then(|it| it.lock().map(|()| it));
    let _lock = lock.with_context(|| format!("cannot write beside {}", path.display()))?;
    let mut users = if path.exists() { read_users(&path)? } else { Users::default() };
    let (mut object, mut text) = (json!({ "principal": name }), "OK".to_owned());
    match (&command, password) {
        (Command::Token(_), _) => {
            text = users.add_token(name).map_err(Usage)?;
            object["token"] = text.as_str().into();
        }
        (_, Some(password)) => users.set_password(name, &password).map_err(Usage)?,
        (_, None) => ensure!(users.remove(name), "{} has no user {name:?}", path.display()),
    }
    let content = users.to_text();
    ensure!(
        content.len() <= MAX_USERS_FILE,
        "the file would pass its limit of 4 MiB; forget some users"
    );
    splitbft_owner::replace_secret(&path, &content)?;
    Ok(exit::print(if json { object.to_string() } else { text })?)
}

pub struct Follower {
    path: PathBuf,
    seen: Option<(u64, i64, i64)>,
}

impl Follower {
    pub fn new(path: &Path) -> Self {
        Self { path: path.into(), seen: None }
    }

    fn stamp(&self) -> Option<(u64, i64, i64)> {
        self.path.metadata().ok().map(|file| (file.ino(), file.ctime(), file.ctime_nsec()))
    }

    pub fn read(&mut self) -> anyhow::Result<Users> {
        self.seen = self.stamp();
        read_users(&self.path)
    }

    pub async fn follow(mut self, gateway: &Gateway) -> Infallible {
        loop {
            tokio::time::sleep(LOOK_PERIOD).await;
            if self.stamp() != self.seen {
                match self.read() {
                    Ok(users) => gateway.set_users(users),
                    Err(error) => tracing::warn!(
                        error = format!("{error:#}"),
                        "keeping the users as they were"
                    ),
                }
            }
        }
    }
}
