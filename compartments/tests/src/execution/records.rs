//! [`Executor::run`] checks every record's bytes against the model. These give it harder work.

use crate::harness::*;
use rand::{RngExt, SeedableRng, rngs::ChaCha8Rng};
use splitbft_kv::api as kv;

/// Runs one batch of random writes, over more keys than one record sweeps.
pub fn churn(executor: &mut Executor, client: &mut Client) {
    let mut random = ChaCha8Rng::seed_from_u64(executor.slot);
    let mut operation = |_| {
        let key = random.random_range(0..40).to_string();
        match random.random_range(0..8) {
            0 | 1 => delete(&key),
            2 => store(kv::Request::Compact { revision: executor.slot as i64 }),
            _ => put(&key, vec![b'v'; random.random_range(0..600)]),
        }
    };
    let operations = [0, 1].map(&mut operation);
    executor.stamp += 100;
    executor.execute(client, &operations);
}

#[test]
fn every_checkpoints_run_of_records_rebuilds_the_map_r9() {
    let (mut executor, mut client) = Executor::with_client();
    let mut longest_run = 0;
    for _ in 0..150 {
        churn(&mut executor, &mut client);
        let Some((checkpoint, _)) = executor.last().checkpoint else { continue };
        let run = &executor.history[checkpoint.base.height as usize..];
        assert_eq!(run[0].1.record.header.previous, checkpoint.base);
        let mut map = Map::new();
        for item in run.iter().flat_map(|(_, executed)| open_record(&executed.record)) {
            match item {
                Item::Put(key, value) => map.insert(key, value),
                Item::Delete(key) => map.remove(&key),
                Item::End(_) => None,
            };
        }
        assert!(map == executor.model.map);
        longest_run = longest_run.max(run.len());
    }
    assert!((8..75).contains(&longest_run), "{longest_run}");
}

#[test]
fn two_executions_emit_the_same_records_whatever_else_one_was_asked_r21() {
    let (mut busy, mut client) = Executor::with_client();
    for _ in 0..30 {
        churn(&mut busy, &mut client);
        busy.value(&client, "1");
        busy.read(&Client::new(&busy.cluster, 2), Client::new(&busy.cluster, 2).read(&[]));
        busy.keep.refuses(Input::Read(vec![]), Refusal::BadRequest);
    }
    let mut quiet = Executor::new(&busy.cluster, 3);
    for (batch, expected) in busy.history {
        quiet.stamp = batch.stamp;
        let executed = quiet.run(batch.requests);
        assert_eq!(executed.record, expected.record);
        assert_eq!(client.reply(&executed.answers[0]), client.reply(&expected.answers[0]));
    }
}

#[test]
fn no_key_or_value_leaves_in_the_clear_r9() {
    let (mut executor, mut client) = Executor::with_client();
    executor.execute(&mut client, &[put("password", "password"), get("password")]);
    let shows = |bytes: Bytes| bytes.windows(8).any(|window| window == b"password");
    assert!(shows(encode(&executor.journal)));
    assert!(!shows(encode(&executor.history)));
}
