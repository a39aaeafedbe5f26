//! No example in any `--help` ends in a usage error.

use crate::Arguments;
use clap::{Command, CommandFactory};

/// clap breaks a longer line when help goes to a pipe, and it could not be pasted.
const WIDTH: usize = 100;

/// The words of each call of `splitbft` in the indented lines of `help`.
fn calls(help: &str) -> Vec<Vec<String>> {
    let help = help.replace("\\\n", " ").replace("$CLUSTER_ID", &"ab".repeat(32));
    let lines = help.lines().filter(|line| line.starts_with("  "));
    let code = lines.map(|line| line.split_once(" #").map_or(line, |(code, _)| code));
    let commands = code.flat_map(|line| line.split(['|', '&', ';', '<', '>', '(', ')']));
    let commands = commands.map(|command| command.trim().trim_start_matches("until "));
    let ours = commands.filter(|command| command.starts_with("splitbft "));
    ours.map(|call| shlex::split(call).unwrap_or_else(|| panic!("cannot split {call}"))).collect()
}

/// Checks `command`, which `path` names, and all below it. Returns how many that are.
fn check(command: &Command, path: &[&str]) -> usize {
    let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
    for line in help.lines().filter(|line| line.starts_with("  ")) {
        assert!(line.chars().count() <= WIDTH, "{path:?} has too long a line: {line}");
    }
    let mut has_its_own = false;
    for call in calls(&help) {
        let parsed = Arguments::command().try_get_matches_from(&call);
        let matches = parsed.unwrap_or_else(|error| panic!("{call:?}: {error}"));
        let reached = path.iter().try_fold(&matches, |above, name| above.subcommand_matches(name));
        has_its_own |= reached.is_some();
    }
    assert!(has_its_own || command.is_hide_set(), "{path:?} has no example of itself");
    let below = command.get_subcommands().map(|it| check(it, &[path, &[it.get_name()]].concat()));
    1 + below.sum::<usize>()
}

#[test]
fn every_commands_help_has_an_example_and_each_example_parses() {
    let root = Arguments::command();
    assert!(check(&root, &[]) > 1 + root.get_subcommands().count());
}
