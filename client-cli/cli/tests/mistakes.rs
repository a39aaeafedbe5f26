//! The usual mistakes, and what the command says to each. None needs a cluster.

mod common;

use common::{run, splitbft};
use splitbft_client::Config;
use std::fs::{self, File};

#[test]
fn each_mistake_with_a_file_names_the_cause_and_the_next_step() {
    let scratch = tempfile::tempdir().unwrap();
    let path = |name: &str| scratch.path().join(name);
    let utf_16: Vec<_> = "\u{feff}{}".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for name in ["keyless", "misspelt", "windows"] {
        Config::new([1; 32], vec!["127.0.0.1:1".into()], [2; 32]).save(path(name)).unwrap();
    }
    fs::remove_file(path("keyless/principal.key")).unwrap();
    fs::write(path("misspelt/client.toml"), "version = 1\nendpoint = []").unwrap();
    fs::write(path("windows/client.toml"), &utf_16).unwrap();
    fs::write(path("wide"), &utf_16).unwrap();
    fs::write(path("sgx.toml"), "[sgx]\nenclave = []").unwrap();

    let attest = "gateway attest https://127.0.0.1:1 --principal p --save s --sgx sgx.toml";
    for (line, code, cause, step) in [
        ("get k", 2, "no cluster in", "--cluster"),
        ("get k --cluster keyless", 2, "principal.key is missing", "ask an admin"),
        ("get k --cluster misspelt", 2, "line 2", "did you mean `endpoints`?"),
        ("ledger list --cluster misspelt", 2, "line 2", "did you mean `endpoints`?"),
        ("get k --cluster windows", 2, "UTF-16", "Save it as UTF-8"),
        (attest, 2, "line 2", "did you mean `enclaves`?"),
        ("get k --limit -1", 2, "--limit", "is not in 0.."),
        ("init", 2, "cluster.toml: No such file", "Check the path"),
        ("init keyless", 2, "Is a directory", "Name a file"),
        ("admit 2 --cluster keyless", 2, "no owner's key", "--owner"),
        ("admit 2 --as bob", 2, "--as", "takes neither"),
        ("owner new wide", 1, "File exists", "Choose another name"),
        ("app deploy a gone.wasm", 2, "gone.wasm: No such file", "Check the path"),
        ("app new wide/app", 1, "Not a directory", "Check the path"),
        ("backup verify gone", 2, "gone: No such file", "Check the path"),
        ("backup verify wide", 4, "not a SplitBFT backup", "the right file"),
        ("put k v --receipt gone/receipt", 2, "gone/receipt: No such file", "Check the path"),
        ("ledger verify wide", 2, "no cluster in", "--cluster-id"),
        ("ledger verify wide --cluster keyless", 4, "UTF-16", "Save it as UTF-8"),
    ] {
        let mut command = splitbft(&line.split(' ').collect::<Vec<_>>());
        run(command.current_dir(&scratch)).exits(code).says(cause).says(step);
    }
}

#[test]
fn a_closed_pipe_is_quiet_and_a_full_stdout_is_an_error() {
    let scratch = tempfile::tempdir().unwrap();
    let mut command = splitbft(&["owner", "new", "alice"]);
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    assert_eq!(run(command.current_dir(&scratch).stdout(writer)).exits(0).stderr, "");
    let full = File::options().write(true).open("/dev/full").unwrap();
    run(command.stdout(full)).exits(1).says("cannot write to stdout").says("Make room");
}

#[test]
fn help_and_errors_have_no_colour_in_a_pipe() {
    for arguments in [["put", "--help"], ["put", "--hlep"]] {
        let output = run(splitbft(&arguments).env_remove("CLICOLOR_FORCE"));
        let all = output.text() + &output.stderr;
        assert!(all.contains("Usage:") && !all.contains('\x1b'), "{all:?}");
    }
}
