use super::*;
use crate::notation::{Shape, Shaped};
use crate::{DEFAULT_SEEDS, Wasm, opened};
use std::collections::BTreeSet;

fn name(value: &impl Shaped) -> String {
    let Term::Named(name, _) = value.term() else { panic!("not a variant") };
    name
}

fn variants<T: Shaped>() -> Vec<String> {
    let Shape::Variants(variants) = T::SHAPE else { panic!("not variants") };
    variants.iter().map(|(name, ..)| name.to_string()).collect()
}

fn note_replies(input: &Input, answers: &[Answer], identity: u8, seen: &mut BTreeSet<String>) {
    let requests = opened::requests_in(input);
    for answer in answers {
        let (_, request) = requests.iter().find(|it| it.0 == answer.header.request).unwrap();
        let reply = request.reply(identity, answer).unwrap();
        seen.insert(format!("reply {}", name(&reply)));
        let Reply::Outcomes(_, outcomes, _) = reply else { continue };
        for (operation, outcome) in request.operations().unwrap().iter().zip(outcomes) {
            seen.insert(format!("outcome {}", name(&outcome)));
            seen.extend(match outcome {
                Outcome::Done(_) => Some(format!("done {}", name(&operation.action))),
                Outcome::Failed(fault) => Some(format!("fault {}", name(&fault))),
                Outcome::Invalid(mistake) => Some(format!("mistake {}", name(&mistake))),
                _ => None,
            });
        }
    }
}

#[test]
fn the_default_seeds_reach_every_input_refusal_action_and_outcome() {
    let mut seen = BTreeSet::new();
    let mut watcher = |input: &Input, output: &Output, identity| {
        seen.insert(match output {
            Output::Refused(refusal) => format!("refusal {}", name(refusal)),
            _ => format!("taken {}", name(input)),
        });
        match (input, output) {
            (_, Output::Executed(it)) => note_replies(input, &it.answers, identity, &mut seen),
            (_, Output::Answered(it)) => {
                note_replies(input, std::slice::from_ref(it), identity, &mut seen);
            }
            (Input::ImportBegin(past, snapshot), Output::Accepted | Output::Imported(..)) => {
                let closes = snapshot.as_ref().map(|it| it.0.next.is_some());
                seen.insert(format!("import {} {closes:?}", past.len()));
            }
            _ => {}
        }
    };
    for compartment in COMPARTMENTS {
        for seed in 0..DEFAULT_SEEDS {
            run_watched(Wasm::reference(compartment), compartment, seed, &mut watcher)
                .unwrap_or_else(|failure| panic!("{failure}"));
        }
    }
    let imports = ["0 Some(false)", "1 Some(true)", "1 Some(false)", "1 None", "2 Some(true)"];
    let groups = [
        ("taken", variants::<Input>()),
        ("refusal", variants::<Refusal>()),
        ("reply", variants::<Reply>()),
        ("done", variants::<Action>()),
        ("outcome", variants::<Outcome>()),
        ("fault", variants::<Fault>()),
        ("mistake", variants::<Mistake>()),
        ("import", imports.map(String::from).into()),
    ];
    let all =
        groups.iter().flat_map(|(group, it)| it.iter().map(move |it| format!("{group} {it}")));
    // These take more seeds, or only the transcripts reach them.
    let is_rare =
        |it: &str| ["TooMany", "TooDeep", "Unsupported"].iter().any(|rare| it.contains(rare));
    let missed: Vec<_> = all.filter(|it| !seen.contains(it) && !is_rare(it)).collect();
    assert!(missed.is_empty(), "{missed:?}");
}
