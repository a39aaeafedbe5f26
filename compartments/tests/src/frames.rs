use crate::harness::{Refusal::*, *};
use rand::{RngExt, SeedableRng, rngs::ChaCha8Rng};

/// Inputs that seat 1 takes in this order, the first of which seats it.
fn valid_inputs(compartment: Compartment) -> Vec<Input> {
    let (mut executor, mut client) = Executor::with_client();
    let cluster = executor.cluster.clone();
    let mut inputs = vec![cluster.seating(compartment, 1)];
    match compartment {
        Preparation => {
            let mut changes = cluster.empty_view_changes(1);
            let prepared = vec![cluster.prepared(0, 6, 1)];
            changes[1] = cluster.view_change(1, 1, Some(cluster.stable(4)), prepared);
            inputs.extend([
                Input::PrePrepare(cluster.vote(Kind::Prepare, 0, claim(0, 1, 1))),
                Input::Stable(cluster.stable(4)),
                Input::NewView(changes),
                Input::Propose(claim(1, 7, 1)),
            ]);
        }
        Confirmation => inputs.extend([
            Input::Prepared(cluster.prepared(0, 5, 1)),
            Input::Stable(cluster.stable(4)),
            Input::Timeout(0),
        ]),
        Execution => {
            executor.execute(&mut client, &[put("a", "1")]);
            let (batch, _) = executor.history[0].clone();
            inputs.extend([cluster.commit(1, batch), Input::Read(client.read(&[get("a")]))]);
            let checkpoint = executor.model.checkpoint();
            inputs.push(cluster.import_begin(2, checkpoint));
            let run = executor.history.drain(checkpoint.base.height as usize..);
            inputs.extend(run.map(|(_, executed)| Input::ImportRecord(executed.record)));
        }
    }
    inputs
}

fn mutated(random: &mut ChaCha8Rng, bytes: &[u8]) -> Bytes {
    let mut bytes = bytes.to_vec();
    let at = random.random_range(0..bytes.len());
    match random.random_range(0..6) {
        0 => bytes.truncate(at),
        1 => bytes.insert(at, random.random()),
        2 => drop(bytes.remove(at)),
        3 => bytes.iter_mut().skip(at).take(8).for_each(|byte| *byte = 0xff),
        4 => bytes.iter_mut().skip(at).take(32).for_each(|byte| *byte = 0),
        _ => bytes[at] ^= 1 << random.random_range(0..8),
    }
    bytes
}

#[test]
fn hello_has_the_keys_that_the_seed_derives_r16() {
    for compartment in COMPARTMENTS {
        let exchange = if compartment == Execution { exchange_key(2).public() } else { [0; 32] };
        let hello = (1u16, compartment as u8, signing_key(compartment, 2).public(), exchange);
        assert_eq!(Keep::boot(compartment, 2).hello, frame(&encode(&hello)));
    }
}

#[test]
fn a_binding_names_no_roster_or_seat_even_once_seated_r2() {
    for compartment in COMPARTMENTS {
        let message = statement(Kind::Binding, [0; 32], 0, claim(0, 0, 5));
        let bound = Output::Bound(signing_key(compartment, 2).sign(&message));
        Keep::boot(compartment, 2).gives(Input::Bind([5; 32]), bound.clone());
        Cluster::new(4).seated(compartment, 2).gives(Input::Bind([5; 32]), bound);
    }
}

#[test]
fn a_keep_without_a_seat_does_nothing_r16() {
    for compartment in COMPARTMENTS {
        let mut keep = Keep::boot(compartment, 1);
        for input in valid_inputs(compartment).split_off(1) {
            keep.refuses(input, NotSeated);
        }
    }
}

#[test]
fn another_compartments_input_is_malformed_seated_or_not_r7() {
    let inputs = COMPARTMENTS.map(valid_inputs);
    for compartment in COMPARTMENTS {
        let own: Vec<_> = inputs[compartment as usize].iter().map(std::mem::discriminant).collect();
        for mut keep in [Keep::boot(compartment, 1), Cluster::new(4).seated(compartment, 1)] {
            for input in inputs.iter().flatten() {
                if !own.contains(&std::mem::discriminant(input)) {
                    keep.refuses(input.clone(), Malformed);
                }
            }
        }
    }
}

#[test]
fn a_cut_or_padded_input_is_malformed_and_changes_nothing_r4() {
    for compartment in COMPARTMENTS {
        let (mut keep, mut undisturbed) = (Keep::boot(compartment, 1), Keep::boot(compartment, 1));
        assert_eq!(keep.ask_bytes(&[0xee]), Output::Refused(Malformed));
        for input in valid_inputs(compartment) {
            let bytes = encode(&input);
            for length in (0..bytes.len()).step_by(29).chain([bytes.len() - 1]) {
                assert_eq!(keep.ask_bytes(&bytes[..length]), Output::Refused(Malformed));
            }
            assert_eq!(keep.ask_bytes(&[&bytes[..], &[0]].concat()), Output::Refused(Malformed));
            let output = undisturbed.ask(input.clone());
            assert!(!matches!(output, Output::Refused(_)), "{output:?}");
            keep.gives(input, output);
        }
    }
}

#[test]
fn frames_may_be_split_or_joined_and_a_partial_one_delays_no_output() {
    let mut keep = Keep::boot(Confirmation, 0);
    let input = frame(&encode(&Input::Timeout(0)));
    let output = frame(&encode(&Output::Refused(NotSeated)));
    for cut in 1..input.len() {
        let joined = [&input, &input, &input[..cut]].concat();
        assert_eq!(keep.module.step(joined).unwrap(), output.repeat(2));
        assert_eq!(keep.module.step(input[cut..].to_vec()).unwrap(), output);
    }
}

#[test]
fn a_frame_past_the_limit_is_thrown_away_r4() {
    for compartment in [Preparation, Confirmation] {
        let mut keep = Keep::boot(compartment, 0);
        let signer = Signer { seat: 0, signature: [0; 64] };
        let fitting = (8 * MIB - 53) / 65;
        for (count, refusal) in [(fitting, NotSeated), (fitting + 1, Malformed), (3, NotSeated)] {
            let signers = vec![signer.clone(); count];
            keep.refuses(Input::Stable(Certificate { claim: claim(0, 4, 0), signers }), refusal);
        }
    }
    let mut keep = Keep::boot(Execution, 0);
    for (length, refusal) in [(96 * MIB - 5, NotSeated), (96 * MIB - 4, Malformed), (0, NotSeated)]
    {
        keep.refuses(Input::Read(vec![0; length]), refusal);
    }
}

#[test]
fn a_frame_larger_than_the_keeps_memory_is_never_held_r4() {
    let mut keep = Keep::boot(Preparation, 0);
    assert!(keep.module.step(encode(&(130 * MIB as u32))).unwrap().is_empty());
    let written: Bytes = (0..130).flat_map(|_| keep.module.step(vec![0; MIB]).unwrap()).collect();
    assert_eq!(written, frame(&encode(&Output::Refused(Malformed))));
    keep.accepts(Cluster::new(4).seating(Preparation, 0));
}

#[test]
fn every_mutated_frame_gets_one_output_r4() {
    let mut random = ChaCha8Rng::seed_from_u64(4);
    for compartment in COMPARTMENTS {
        let inputs = valid_inputs(compartment);
        for (index, input) in inputs.iter().enumerate() {
            let primed = || {
                let mut keep = Keep::boot(compartment, 1);
                inputs[..index].iter().for_each(|input| drop(keep.ask(input.clone())));
                keep
            };
            let (mut keep, mut refusals) = (primed(), 0);
            for _ in 0..150 {
                match keep.ask_bytes(&mutated(&mut random, &encode(input))) {
                    Output::Refused(_) => refusals += 1,
                    // Start again, or the rest would all fail the first check.
                    _ => keep = primed(),
                }
            }
            assert!(refusals > 0, "{input:?}");
        }
    }
}

#[test]
fn a_committed_mutation_of_a_bundle_never_runs_r4_r11() {
    let mut random = ChaCha8Rng::seed_from_u64(5);
    let (mut executor, client) = Executor::with_client();
    let bundle = client.bundle(0, 0, &[put("a", "1")]);
    for _ in 0..4 {
        let requests = (0..200).map(|_| mutated(&mut random, &bundle));
        executor.run(requests.filter(|request| *request != bundle).collect());
        assert_eq!(executor.journal, [clock_item(0, 0)]);
    }
}

#[test]
fn mutated_operations_from_a_real_principal_halt_nothing_r4() {
    let mut random = ChaCha8Rng::seed_from_u64(6);
    let (mut executor, client) = Executor::with_client();
    let plain = encode(&vec![put("key", [1; 20]), get("key"), delete("key")]);
    let mut answered = 0;
    for batch in 0..4 {
        let requests = (batch * 200..(batch + 1) * 200).map(|number| {
            let session = client.session;
            let header = client.header(Purpose::Bundle { session, number, floor: number });
            let ciphertext = client.seal(&header, mutated(&mut random, &plain));
            client.sign(header, ciphertext)
        });
        answered += executor.run(requests.collect()).answers.len();
    }
    assert!((1..800).contains(&answered), "{answered}");
}
