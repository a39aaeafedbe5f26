//! Each example's steps, and its one command. The gateway's tests visit the wiki.

use crate::common::{read, run, splitbft, take_turn};
use crate::{app, folder, repository};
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
fn the_script_in_the_guide_is_the_shops_and_passes() {
    let [guide, script] =
        ["docs/kits.md", "examples/shop/orders/test.toml"].map(|it| read(&repository().join(it)));
    assert!(guide.contains(&format!("```toml\n{script}```")));
    app(&repository(), "test examples/shop/orders").exits(0);
}

#[test]
fn the_wiki_keeps_what_users_write_as_text() {
    // The longest page, all of it markup, must still be shown within an operation's fuel.
    let (folder, text) = (folder(), "%3C".repeat(20_000));
    let longest = format!(
        "{{ visit = 'POST /page?title=Z', form = 'edits=0&text={text}', contains = '303' }},
         {{ visit = 'GET /page?title=Z', contains = '200 text/html' }}]"
    );
    let steps = read(&repository().join("examples/wiki/test.toml"));
    let script = folder.path().join("test.toml");
    std::fs::write(&script, steps.trim_end().trim_end_matches(']').to_owned() + &longest).unwrap();
    run(splitbft(&["app", "test", "--script"]).arg(script).arg(repository().join("examples/wiki")))
        .exits(0);
    assert!(show("wiki", &["echo"]).contains("http://wiki.localhost:"));
}
