//! The life of a proposal file, which `admit` and `recover` share.

use super::{note_public_file, print_cluster, reporter};
use crate::exit::{self, Usage};
use anyhow::{bail, ensure};
use serde_json::json;
use splitbft_owner::{Owner, Proposal, Review};
use splitbft_wire::roster::Roster;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
#[group(id = "stage", multiple = false)]
#[command(next_help_heading = "With more than one owner")]
pub struct Stage {
    /// Write a signed proposal for the other owners, and change nothing yet
    #[arg(long, value_name = "FILE")]
    pub propose: Option<PathBuf>,
    /// Check a proposal, and say what it does
    #[arg(long, value_name = "FILE", conflicts_with = "change")]
    show: Option<PathBuf>,
    /// Check a proposal, and add this owner's signature to the file. On a terminal it asks first
    #[arg(long, value_name = "FILE", conflicts_with = "change")]
    sign: Option<PathBuf>,
    /// Carry out a proposal, from one or more signed copies
    #[arg(long, value_name = "FILE", num_args = 1.., conflicts_with = "change")]
    apply: Vec<PathBuf>,
}

/// The command that carries out a proposal for `roster`.
fn command_for(roster: &Roster) -> &'static str {
    if roster.kept.is_some() { "recover" } else { "admit" }
}

/// Reads a proposal. Each command takes only its own kind, so none passes for the other.
fn read(path: &Path, command: &str) -> anyhow::Result<Proposal> {
    let proposal = Proposal::read(path)?;
    match command_for(proposal.roster()) {
        own if own == command => Ok(proposal),
        other => Err(Usage(format!("{} is for `splitbft {other}`", path.display())).into()),
    }
}

impl Stage {
    /// Whether the command is about a proposal that already exists.
    pub fn has_proposal(&self) -> bool {
        self.show.is_some() || self.sign.is_some() || !self.apply.is_empty()
    }

    /// Refuses, before anything is signed, a decision that could go nowhere.
    pub async fn check(&self, owner: &mut Owner, command: &str) -> anyhow::Result<()> {
        if let Some(path) = &self.propose {
            let is_other_file = path.exists() && Proposal::read(path).is_err();
            ensure!(!is_other_file, "{} exists, and is no proposal; name another", path.display());
            return Ok(());
        }
        let threshold =
            |owner: &Owner| owner.chain().map(|chain| chain.last().roster().owner_threshold);
        if threshold(owner)? > 1 {
            owner.follow().await?;
        }
        match threshold(owner)? {
            1 => Ok(()),
            needed => bail!(
                "this takes {needed} owners. Add `--propose FILE`, have the others run \
                 `splitbft {command} --sign FILE`, then run `splitbft {command} --apply FILE`"
            ),
        }
    }

    /// Shows, signs or applies an existing proposal. `into` is a restore's new owner directory.
    pub async fn run(
        &self,
        mut owner: Owner,
        command: &str,
        without: &[u16],
        into: Option<&Path>,
        json: bool,
    ) -> anyhow::Result<()> {
        if let Some(path) = self.show.as_ref().or(self.sign.as_ref()) {
            let mut proposal = read(path, command)?;
            let mut review = owner.review(&proposal, without, &reporter()).await?;
            if self.sign.is_some() {
                confirm(&review, "Sign this?")?;
                owner.sign(&mut proposal, &mut review)?;
                proposal.write(path)?;
            }
            return print_review(path, &proposal, &review, json);
        }
        let mut proposal = read(&self.apply[0], command)?;
        for path in &self.apply[1..] {
            proposal.merge(read(path, command)?)?;
        }
        match into {
            Some(directory) => {
                let restored = owner.apply_restore(&proposal, directory, &reporter()).await?;
                note_public_file(&restored)?;
                let id = hex::encode(restored.chain()?.cluster_id());
                print_cluster(&restored, &format!("restored as cluster {id}"), json)
            }
            None => {
                owner.apply(&proposal, &reporter()).await?;
                print_applied(&owner, &proposal, json)
            }
        }
    }
}

/// Asks a user at a terminal. A script has already decided.
pub fn confirm(review: &Review, question: &str) -> anyhow::Result<()> {
    if !(io::stdin().is_terminal() && io::stderr().is_terminal()) {
        return Ok(());
    }
    exit::note(review.changes.join("\n"));
    ask(question)
}

/// Fails unless the user says yes.
pub fn ask(question: &str) -> anyhow::Result<()> {
    exit::note(format_args!("{question} [y/N]"));
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    ensure!(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"), "nothing was changed");
    Ok(())
}

pub fn write(owner: &Owner, proposal: &Proposal, path: &Path, json: bool) -> anyhow::Result<()> {
    proposal.write(path)?;
    print_review(path, proposal, &owner.explain(proposal)?, json)
}

fn print_review(
    path: &Path,
    proposal: &Proposal,
    review: &Review,
    json: bool,
) -> anyhow::Result<()> {
    let Review { changes, signers, threshold, .. } = review;
    let file = path.to_string_lossy();
    if json {
        let shown =
            json!({"file": file, "changes": changes, "signers": signers, "threshold": threshold});
        return Ok(exit::print(shown)?);
    }
    let changes = if changes.is_empty() { "No change.".into() } else { changes.join("\n") };
    exit::print(format_args!("{changes}\nSigned by {signers:?}; it takes {threshold}."))?;
    let (command, file) = (command_for(proposal.roster()), shlex::try_quote(&file)?);
    let (who, flag) = match signers.len() < usize::from(*threshold) {
        true => ("another owner", "sign"),
        false => ("the proposer", "apply"),
    };
    exit::note(format_args!("Next, {who} runs: splitbft {command} --{flag} {file}"));
    Ok(())
}

pub fn print_applied(owner: &Owner, proposal: &Proposal, json: bool) -> anyhow::Result<()> {
    let roster = proposal.roster();
    let previous = owner.chain()?.find(&roster.predecessor).map(|epoch| epoch.roster());
    if previous.is_some_and(|previous| proposal.deals_shares(previous)) {
        note_public_file(owner)?;
    }
    let outcome = roster.kept.map(|kept| format!("recovered up to height {}", kept.height));
    print_cluster(owner, outcome.as_deref().unwrap_or("applied"), json)
}
