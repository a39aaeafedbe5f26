//! `splitbft ledger`: what outsiders can check, with no key.

mod audit;
mod files;
mod reading;
mod source;

use source::Source;
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(clap::Args)]
#[group(skip)]
#[command(after_help = "\
None of these needs a key. What fails to verify exits 4.

Examples:
  splitbft put deed mine --receipt deed.receipt
  splitbft ledger verify deed.receipt --cluster-id $CLUSTER_ID
  splitbft ledger list --cluster-id $CLUSTER_ID --endpoint 10.0.0.1:7400")]
pub struct Options {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    source: Source,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Check a receipt, a checkpoint, an export or a proof of extension, offline
    #[command(
        after_help = "Example:\n  splitbft ledger verify deed.receipt --cluster-id $CLUSTER_ID"
    )]
    Verify {
        /// The file to check
        file: PathBuf,
    },
    /// Turn a saved reply into a receipt, in place
    #[command(after_help = "\
Example:
  splitbft put deed mine --save-reply deed.receipt
  splitbft ledger complete deed.receipt")]
    Complete {
        /// What --save-reply wrote
        file: PathBuf,
    },
    /// Print what applications have published
    #[command(after_help = "Example:\n  splitbft ledger list --app receivables --json")]
    List(reading::Selection),
    /// Print the same, and then each new entry, until Ctrl-C
    #[command(after_help = "Example:\n  splitbft ledger follow --from 1200")]
    Follow(reading::Selection),
    /// Save the latest signed root, to hold the cluster to it later
    #[command(after_help = "Example:\n  splitbft ledger checkpoint monday.checkpoint")]
    Checkpoint {
        /// The file to write
        file: PathBuf,
    },
    /// Save the whole ledger, as lines of JSON that verify offline
    #[command(after_help = "Example:\n  splitbft ledger export ledger.jsonl")]
    Export {
        /// The file to write
        file: PathBuf,
    },
    /// Prove that today's ledger begins with an earlier one
    #[command(after_help = "Example:\n  splitbft ledger extends monday.checkpoint --save proof")]
    Extends {
        /// A checkpoint, receipt, export or earlier proof
        earlier: PathBuf,
        /// Save the proof, which verifies offline
        #[arg(long, value_name = "FILE")]
        save: Option<PathBuf>,
    },
    /// Check a replica's disk for altered and missing entries, offline
    #[command(after_help = "\
Example:
  splitbft ledger audit replica-2 --cluster-id $CLUSTER_ID --against monday.checkpoint")]
    Audit {
        /// The replica's directory, or a copy of its `log/`
        directory: PathBuf,
        /// A file whose checkpoint the disk must hold. Only this shows a disk that was rolled back
        #[arg(long, value_name = "FILE")]
        against: Option<PathBuf>,
    },
    /// Compare two checkpoints, and name the seats that signed both if they conflict, offline
    #[command(after_help = "\
Each may also be a receipt, an export or a proof. Ledgers of different sizes are compared in full \
only if the larger is an export.

Example:
  splitbft ledger fork mine.checkpoint yours.checkpoint --cluster-id $CLUSTER_ID")]
    Fork {
        /// One checkpoint
        first: PathBuf,
        /// The other
        second: PathBuf,
    },
}

pub async fn run(Options { command, source }: Options, json: bool) -> anyhow::Result<ExitCode> {
    let done = match command {
        Command::Verify { file } => files::verify(&source, &file, json),
        Command::Fork { first, second } => files::fork(&source, [&first, &second], json),
        Command::Audit { directory, against } => audit::run(&source, &directory, against, json),
        Command::Complete { file } => reading::complete(&source, &file, json).await,
        Command::List(selection) => reading::list(&source, &selection, json).await,
        Command::Follow(selection) => reading::follow(&source, &selection, json).await,
        Command::Checkpoint { file } => reading::checkpoint(&source, &file, json).await,
        Command::Export { file } => reading::export(&source, &file, json).await,
        Command::Extends { earlier, save } => reading::extends(&source, &earlier, save, json).await,
    };
    done.map(|()| ExitCode::SUCCESS)
}
