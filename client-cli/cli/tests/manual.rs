//! `completions` and `manual`.

mod common;

use common::{read, run, splitbft};
use std::process::Command;

/// What bash offers for the last of `words`.
fn offers(words: &str) -> Vec<String> {
    let script = r#"source <("$0" completions BASH)
        COMP_WORDS=(splitbft $1) COMP_CWORD=$(wc -w <<< "$1")
        _splitbft splitbft "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
        echo "${COMPREPLY[@]}""#;
    let program = env!("CARGO_BIN_EXE_splitbft");
    let offered = run(Command::new("bash").args(["-c", script, program, words])).exits(0).text();
    offered.split_whitespace().map(String::from).collect()
}

#[test]
fn bash_offers_what_a_command_takes_and_nothing_hidden() {
    assert_eq!(offers("gate"), ["gateway"]);
    assert_eq!(offers("lease keep-alive --onc"), ["--once"]);
    assert_eq!(offers("lease grant --clu"), ["--cluster"]);
    assert_eq!(offers("dev --js"), ["--json"]);
    assert!(offers("dev --clu").is_empty());

    let zsh = run(&mut splitbft(&["completions", "zsh", "--json"])).exits(0).json();
    assert!(zsh["script"].as_str().unwrap().starts_with("#compdef splitbft\n"));
}

#[test]
fn each_visible_command_has_a_page_with_its_examples() {
    let scratch = tempfile::tempdir().unwrap();
    let folder = scratch.path().join("man/man1");
    let written = run(splitbft(&["manual", "--json"]).arg(&folder)).exits(0).json();
    for file in written["files"].as_array().unwrap() {
        let page = read(file.as_str().unwrap().as_ref()).replace('"', "");
        assert!(page.contains("\n.SH EXAMPLE"), "{file} has no example");
        assert!(!page.contains("\n.SH  "), "{file} has a line of an example as a heading");
    }
    assert!(read(&folder.join("splitbft.1")).contains("\n.SH \"EXIT CODES\"\n"));
    let page = read(&folder.join("splitbft-app-list.1"));
    assert!(page.contains("\n.nf\nsplitbft app list\n"), "{page}");
    assert!(!folder.join("splitbft-keep.1").exists());

    run(splitbft(&["manual"]).arg(folder.join("splitbft.1"))).exits(1).says("cannot write in");
}

#[test]
fn a_closed_pipe_is_quiet() {
    let scratch = tempfile::tempdir().unwrap();
    for arguments in [["completions", "fish"], ["manual", scratch.path().to_str().unwrap()]] {
        let (_, writer) = std::io::pipe().unwrap();
        assert_eq!(run(splitbft(&arguments).stdout(writer)).exits(0).stderr, "");
    }
}
