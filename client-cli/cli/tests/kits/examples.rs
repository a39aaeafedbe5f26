//! Each example's steps, and its one command. The gateway's tests visit the wiki.

use crate::common::{run, take_turn};
use crate::{app, repository};
use std::process::Command;

fn show(name: &str, arguments: &[&str]) -> String {
    let _turn = take_turn();
    let mut script = Command::new(repository().join("examples").join(name).join("run"));
    run(script.arg(env!("CARGO_BIN_EXE_splitbft")).args(arguments)).exits(0).text()
}

#[test]
fn the_blockchain_publishes_a_header_for_each_five_messages() {
    app(&repository(), "test examples/blockchain").exits(0);
    assert!(show("blockchain", &[]).contains("ok: 2 blocks match their public headers"));
}

#[test]
fn the_supply_chain_shows_an_auditor_its_public_fields_and_no_other() {
    app(&repository(), "test examples/supply-chain/finance").exits(0);
    let shown = show("supply-chain", &[]);
    let settled = r#"{"saved":"Receivable","fields":{"id":"r2","parent":"r1","state":"settled"}}"#;
    assert!(shown.contains(settled) && shown.contains("ok: no party and no amount"), "{shown}");
}

#[test]
fn the_securities_show_an_auditor_their_pool_and_no_loan() {
    app(&repository(), "test examples/securities").exits(0);
    let shown = show("securities", &[]);
    let pool = r#"{"saved":"Pool","fields":{"id":"cars","class":"auto","assets":2}}"#;
    assert!(shown.contains(pool) && shown.contains("ok: no borrower"), "{shown}");
}

#[test]
fn the_wiki_keeps_what_users_write_as_text() {
    app(&repository(), "test examples/wiki").exits(0);
    assert!(show("wiki", &["echo"]).contains("http://wiki.localhost:"));
}
