//! Why an owner's operation failed.

use splitbft_durable::remedy;
use splitbft_evidence::{PolicyError, Rejection};
use splitbft_wire::Height;
use splitbft_wire::chain::Broken;
use splitbft_wire::limits::{MAX_REPLICAS, MIN_REPLICAS};
use std::io;
use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("cannot read {}: {}{}", .0.display(), .1, remedy(.1))]
    Read(PathBuf, io::Error),
    #[error("cannot write {}: {}{}", .0.display(), .1, remedy(.1))]
    Write(PathBuf, io::Error),
    #[error("{}: {}", .0.display(), .1)]
    File(PathBuf, String),
    /// What was asked for makes no sense. The text names the fix.
    #[error("{0}")]
    Invalid(String),
    #[error(transparent)]
    Policy(#[from] PolicyError),
    #[error("a cluster has {MIN_REPLICAS} to {MAX_REPLICAS} replicas, and this would have {0}")]
    Replicas(usize),
    #[error("the cluster's replicas have different backends, so name one with --backend")]
    WhichBackend,
    #[error("the roster is out of bounds, or holds one key twice")]
    Roster,
    #[error(
        "{} holds no owner's key. Name your owner's directory with --owner, \
         or make one with `splitbft owner new DIR`",
        .0.display()
    )]
    NoKey(PathBuf),
    #[error("{} holds no cluster; run `splitbft init` or `splitbft owner join`", .0.display())]
    NoCluster(PathBuf),
    #[error("{} already holds a cluster; each needs an owner's directory of its own", .0.display())]
    Occupied(PathBuf),

    #[error("this key is not among the owners who must decide this; name another with --owner")]
    NotOwner,
    #[error(
        "this takes {needed} owners' signatures and has {signed}; nothing was changed. \
         Have more owners add theirs with --sign"
    )]
    Unapproved { signed: usize, needed: usize },
    #[error("the proposal is stale: {0}. Make a new one")]
    Stale(String),
    #[error("the proposal has already been applied, so its file can be deleted")]
    Applied,
    #[error("the signers sealed their shares to {0:?}, so only that owner can apply this")]
    NotProposer(String),
    #[error(
        "this owner has no share for these owners and threshold; get the public file from \
         whoever last changed them, and run `splitbft owner join FILE`"
    )]
    NoShare,
    #[error(
        "the owners' shares do not make this cluster's secret; one of them is damaged or false. \
         Have another owner sign too"
    )]
    BadShares,
    #[error(
        "that file deals this owner another share than the one it has, so one of them is false. \
         If you trust the file's sender, join it into a new directory with --into"
    )]
    OtherShare,
    #[error(
        "replicas {0} and {1} show the same keep; one's address leads to the other's node. \
         Give each its own"
    )]
    SameKeep(u16, u16),
    #[error("cannot seal a secret to a key that was given: {0}")]
    Seal(hpke::HpkeError),
    #[error(
        "this would leave {live} live replicas where a quorum is {quorum}; \
         bring back or remove those that are down first"
    )]
    WouldStall { live: usize, quorum: usize },
    #[error("replica {0} still runs a module that this retires; restart it on another one first")]
    StillRuns(u16),
    #[error(
        "some nodes run other modules than the file's mix gives them. \
         Change the file, or start them again like this:{0}"
    )]
    OtherLayout(String),
    #[error("replica {0} would be locked out: {1}. Move or remove it first")]
    LocksOut(u16, Rejection),
    #[error("the node at {0} {1}")]
    Unfit(String, &'static str),
    #[error("the node at {0} refused: {1}")]
    Refused(String, String),
    #[error("a quorum of replicas still hold their seats, so `splitbft admit` can seat the others")]
    Serving,
    #[error(
        "the keeps of replicas {0:?} still hold seats, and would be a fork. \
         Restart those nodes, or leave one that will not restart out with --without"
    )]
    StillSeated(Vec<u16>),
    #[error(
        "this owner has already signed recovery number {0}; \
         have the proposer run `splitbft recover --above {0}`"
    )]
    CountUsed(u32),
    #[error("no disk holds a history of this cluster; restore it from a backup")]
    NoHistory,
    #[error(
        "no disk holds any write, so the cluster would start empty. Check each node's --dir, or \
         restore a backup. If nothing was ever written, add --accept-empty"
    )]
    NothingWritten,
    #[error(
        "the disks end before the owners' threshold was raised, and too few can sign a recovery \
         from there. Start a node with a later disk, or restore a backup"
    )]
    BeforeThreshold,

    #[error("no answer from the node at {0}: {1}. Check that `splitbft node` runs there")]
    Unreachable(String, String),
    #[error(
        "no answer from the node at {0} in time; it may be starting, stuck or cut off. See its log"
    )]
    Slow(String),
    #[error(
        "{seated} replicas hold their seats, and a quorum is {quorum}. Check that the others' \
         nodes run and can be reached. If their keeps have stopped, only `splitbft recover` can help"
    )]
    NoQuorum { seated: usize, quorum: usize },
    #[error("{read} disks were read, and a recovery needs {quorum}; start more nodes")]
    TooFewDisks { read: usize, quorum: usize },
    #[error("no collateral from the PCCS at {0}: {1}. Mend that, or give a file with --collateral")]
    Pccs(String, String),
    #[error("no progress for {seconds} s while waiting for {what}. A longer --timeout may help")]
    TimedOut { what: String, seconds: u64 },
    #[error(
        "gave up after {seconds} s of waiting for {what}; a node may be feigning progress. \
         Look for it in `splitbft status`"
    )]
    Endless { what: String, seconds: u64 },

    #[error("replica {0}: evidence refused: {1}{fix}", fix = mend(.1))]
    Evidence(u16, Rejection),
    #[error("epoch {0} seated replica {1} on evidence that is refused: {2}")]
    Archive(u64, u16, Rejection),
    #[error("the proposal is not sound: {0}. Ask its proposer for a new one")]
    Unsound(&'static str),
    #[error(
        "the proposal keeps epoch {} up to height {}, but a disk holds epoch {} up to height {}. \
         Signing it would lose writes; make a new one",
        .kept.0, .kept.1, .seen.0, .seen.1
    )]
    KeepsLess { kept: (u64, Height), seen: (u64, Height) },
    #[error(
        "it forks from the rosters known here, and is older or lacks today's owners' approval. \
         Ask the other owners where it came from"
    )]
    Rival,
    #[error(
        "it is for another cluster, whose id is {}. Check the file, and --owner",
        hex::encode(.0)
    )]
    OtherCluster(splitbft_wire::Digest),
    #[error(transparent)]
    Broken(#[from] Broken),
}

/// What kind of failure an [`Error`] is, as exit codes tell them apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    Refused,
    Usage,
    Unavailable,
    Trust,
}

impl Error {
    pub fn failure(&self) -> Failure {
        use Error::*;
        match self {
            Read(..) | File(..) | Invalid(_) | Policy(_) | WhichBackend | NoKey(_)
            | NoCluster(_) => Failure::Usage,
            Unreachable(..)
            | Slow(_)
            | Pccs(..)
            | NoQuorum { .. }
            | TooFewDisks { .. }
            | TimedOut { .. }
            | Endless { .. } => Failure::Unavailable,
            Evidence(..)
            | Archive(..)
            | Unsound(_)
            | KeepsLess { .. }
            | OtherCluster(_)
            | Broken(_)
            | BadShares
            | OtherShare
            | Rival => Failure::Trust,
            _ => Failure::Refused,
        }
    }
}

fn mend(rejection: &Rejection) -> &'static str {
    match rejection {
        Rejection::ModuleNotInPolicy(..) | Rejection::ModuleNotInRoster(..) => {
            ". Restart its node on an allowed module, or see --allow and --allow-builtin"
        }
        _ => "",
    }
}
