use splitbft_conformance::Wasm;
use splitbft_conformance::harness::*;
use splitbft_conformance::transcript::{PRELUDE, TRANSCRIPTS, Transcript};
use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/transcripts");

/// The rules that each compartment enforces. R19 is the host's alone.
const RULES: [&[u8]; 3] = [
    &[1, 2, 3, 4, 5, 8, 9, 16, 17],
    &[1, 2, 3, 4, 6, 7, 8, 9, 16, 17],
    &[1, 2, 3, 4, 7, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 20, 21, 22],
];

fn named(rules: impl IntoIterator<Item = u8>) -> BTreeSet<String> {
    rules.into_iter().map(|rule| format!("R{rule}")).collect()
}

/// With `UPDATE_TRANSCRIPTS` set, this writes the outputs anew instead of checking them.
#[test]
fn the_rust_modules_give_each_output_and_each_rule_has_an_acceptance_and_a_refusal() {
    let is_updating = std::env::var_os("UPDATE_TRANSCRIPTS").is_some();
    for compartment in COMPARTMENTS {
        let (mut accepted, mut refused) = (BTreeSet::new(), BTreeSet::new());
        for transcript in TRANSCRIPTS {
            let performance = transcript
                .play(&PRELUDE, Wasm::reference(compartment), compartment, !is_updating)
                .unwrap_or_else(|failure| panic!("{failure}"));
            if performance.cases > 0 && performance.text != transcript.text {
                assert!(is_updating, "{} has an output line without an input", transcript.name);
                fs::write(Path::new(FOLDER).join(transcript.name), performance.text).unwrap();
            }
            accepted.extend(performance.accepted);
            refused.extend(performance.refused);
        }
        let rules = named(RULES[compartment as usize].iter().copied());
        assert_eq!(accepted, rules, "the acceptances of {compartment:?}");
        assert_eq!(refused, rules, "the refusals of {compartment:?}");
    }
}

#[test]
fn every_rule_of_the_protocol_is_some_compartments_or_the_hosts() {
    let page = include_str!("../../../../docs/protocol.md");
    let rows = page.lines().filter_map(|line| line.strip_prefix("| R")?.split_once(" |"));
    let listed = named(rows.filter_map(|(number, _)| number.parse().ok()));
    assert_eq!(listed, named(RULES.concat().into_iter().chain([19])));
}

#[test]
fn every_transcript_is_embedded_and_names_its_compartments() {
    let files = fs::read_dir(FOLDER).unwrap().map(|entry| entry.unwrap().file_name());
    let embedded = TRANSCRIPTS.iter().chain([&PRELUDE]).map(|it| it.name.into());
    assert_eq!(files.collect::<BTreeSet<_>>(), embedded.collect());
    for Transcript { name, text } in TRANSCRIPTS {
        let names = text.lines().next().unwrap().strip_prefix("compartments ").expect(name);
        let is_known = |word| COMPARTMENTS.iter().any(|it| it.name() == word);
        assert!(names.split(' ').all(is_known), "{name}");
    }
}

#[test]
fn a_wrong_transcript_fails_at_its_line() {
    for (lines, problem) in [
        ("> Timeout(0)\n< Accepted", "the output was\n< Refused(NotSeated)"),
        ("> Timeout(0)", "the output was"),
        ("> Timeout(0", "expected `,`"),
        ("> Timeout(\"a\")", "\"a\" is not a u64"),
        ("> Timeout(0 - 1)", "-1 is not a u64"),
        ("> Timeout(later)", "later: there is no such value"),
        ("> seat(genesis{size=1})", "no part `size`"),
        ("> Stable(checkpoints(1, 2))", "`checkpoints` takes (slot)"),
        ("given Timeout(0)", "must be taken: Refused(NotSeated)"),
    ] {
        let text = &format!("compartments confirmation\ncase trial\n{lines}\n");
        let transcript = Transcript { name: "trial.txt", text };
        let failure = transcript.check(Wasm::reference(Confirmation), Confirmation).err();
        let failure = failure.expect(lines);
        assert!(failure.check.starts_with("trial.txt:3"), "{failure}");
        assert!(failure.problem.contains(problem), "{failure}");
    }
}
