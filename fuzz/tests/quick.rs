//! The first few cases of each target. Every parser must accept some inputs, and refuse some.

use splitbft_fuzz::{Tally, Target};

fn fuzz(name: &str, cases: u64, parsers: usize, events: &[&str]) {
    let (target, mut tally) = (Target::named(name).unwrap(), Tally::default());
    for number in 0..cases {
        target.run(number, &mut tally).unwrap_or_else(|failure| panic!("{failure}"));
    }
    let both_ways = tally.verdicts.values().filter(|verdicts| !verdicts.contains(&0));
    assert_eq!([both_ways.count(), tally.verdicts.len()], [parsers; 2], "\n{tally}");
    assert!(events.iter().all(|event| tally.events.contains_key(event)), "\n{tally}");
}

#[test]
fn the_languages_agree_on_hostile_frames() {
    fuzz("frames", 1, 3, &[]);
}

#[test]
fn the_imports_keep_to_open_handles_and_the_given_memory() {
    fuzz("imports", 5, 37, &[]);
}

#[test]
fn a_cluster_and_its_client_outlast_spoilt_messages() {
    fuzz("wire", 4, 5, &["views started", "snapshots imported", "inputs that a keep refused"]);
}

#[test]
fn a_spoilt_disk_opens_and_what_a_clean_audit_covers_is_true() {
    let kinds = ["batches", "records", "leaves"].map(|kind| format!("{kind} served and checked"));
    fuzz("disk", 8, 1, &kinds.each_ref().map(String::as_str));
}

#[test]
fn no_altered_document_proves_a_falsehood() {
    fuzz("receipts", 4, 7, &["refused for what they claim", "forks shown"]);
}

#[test]
fn no_altered_backup_holds_a_falsehood() {
    fuzz("backups", 6, 1, &["refused for what they hold", "refused for their framing"]);
}

#[test]
fn the_gateway_answers_every_spoilt_request() {
    fuzz("gateway", 3, 6, &["altered tokens refused"]);
}
