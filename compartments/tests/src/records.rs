//! [`Executor::run`] checks every record's bytes against the model. These give it harder work.

use crate::executor::Executor;
use rand::{RngExt, SeedableRng, rngs::ChaCha8Rng};
use splitbft_conformance::harness::*;
use splitbft_kv::api as kv;
use splitbft_modules::Language;

/// Runs one batch of random writes, over more keys than one record sweeps.
fn churn(executor: &mut Executor, client: &mut Client) {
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
    for language in Language::ALL {
        let (mut executor, mut client) = Executor::with_client(language);
        let mut longest_run = 0;
        for _ in 0..150 {
            churn(&mut executor, &mut client);
            let Some((checkpoint, _)) = executor.last().checkpoint else { continue };
            let run = &executor.history[checkpoint.base.height as usize..];
            assert_eq!(run[0].1.record.header.previous, checkpoint.base);
            let mut map = Map::new();
            for item in run.iter().flat_map(|(_, executed)| open_record(&executed.record).unwrap())
            {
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
}

/// Has `follower` run the batch at this height, which must give the leader's record.
fn follow(leader: &Executor, follower: &mut Executor, height: u64) {
    let (batch, expected) = &leader.history[height as usize - 1];
    follower.stamp = batch.stamp;
    let executed = follower.run(batch.requests.clone());
    assert_eq!((&executed.record, executed.deadline), (&expected.record, expected.deadline));
}

#[test]
fn each_language_emits_the_others_records_and_imports_them_r15_r21() {
    for leading in Language::ALL {
        let (mut leader, mut client) = Executor::with_client(leading);
        let lease = store(kv::Request::LeaseGrant { id: 7, ttl: 9 });
        leader.arrange(&mut client, &[lease, probe::deploy("probe", &[probe::set(b"a", b"1")])]);
        while leader.slot < 40 || leader.model.sweep.cursor.is_empty() {
            churn(&mut leader, &mut client);
            // What only one seat is asked must not show in its records.
            leader.query(&client, &[get("1")]);
        }
        let (slot, model, deadline) = (leader.slot, leader.model.clone(), leader.last().deadline);
        let checkpoint = model.checkpoint();
        // A whole pass of the sweep would show any entry that only one of them has.
        while leader.model.sweep.snapshot_base.height <= slot {
            churn(&mut leader, &mut client);
        }
        for following in Language::ALL {
            let mut follower = Executor::new(following, &leader.cluster, 2);
            (1..=leader.slot).for_each(|height| follow(&leader, &mut follower, height));

            let mut importer = Executor::new(following, &leader.cluster, 3);
            importer.keep.gives(leader.cluster.import_begin(slot, checkpoint), Output::Accepted);
            let vote = leader.cluster.vote(Kind::Checkpoint, 3, checkpoint.claim(slot));
            for (_, executed) in &leader.history[checkpoint.base.height as usize..slot as usize] {
                let imported = Output::Imported(deadline, Some(vote.clone()));
                let output = if executed.height == slot { imported } else { Output::Accepted };
                importer.keep.gives(Input::ImportRecord(executed.record.clone()), output);
            }
            (importer.model, importer.slot) = (model.clone(), slot);
            (slot + 1..=leader.slot).for_each(|height| follow(&leader, &mut importer, height));
            let asking = probe::query(&[probe::call(probe::GET, b"a"), probe::ECHO]);
            assert_eq!(importer.query(&client, &[asking]), [Outcome::Done(encode("1"))]);
        }
    }
}

#[test]
fn no_key_or_value_leaves_in_the_clear_r9() {
    for language in Language::ALL {
        let (mut executor, mut client) = Executor::with_client(language);
        executor.execute(&mut client, &[put("password", "password"), get("password")]);
        let shows = |bytes: Bytes| bytes.windows(8).any(|window| window == b"password");
        assert!(shows(encode(&executor.journal)));
        assert!(!shows(encode(&executor.history)));
    }
}
