use super::records::churn;
use crate::harness::{Refusal::*, *};
use splitbft_kv::api as kv;

/// An Execution in mid-sweep with a lease running, and the run of records that rebuilds it.
fn source() -> (Executor, Client, Vec<Record>) {
    let (mut source, mut client) = Executor::with_client();
    source.execute(&mut client, &[store(kv::Request::LeaseGrant { id: 7, ttl: 5 })]);
    while source.slot < 40 || source.model.sweep.cursor.is_empty() {
        churn(&mut source, &mut client);
    }
    let run = &source.history[source.model.checkpoint().base.height as usize..];
    let run: Vec<_> = run.iter().map(|(_, executed)| executed.record.clone()).collect();
    assert!((3..35).contains(&run.len()));
    (source, client, run)
}

fn begin(source: &Executor) -> Input {
    source.cluster.import_begin(source.slot, source.model.checkpoint())
}

#[track_caller]
fn feed(keep: &mut Keep, run: &[Record]) {
    run.iter().for_each(|record| keep.accepts(Input::ImportRecord(record.clone())));
}

#[track_caller]
fn finish(source: &Executor, target: &mut Executor, run: &[Record]) {
    let (last, rest) = run.split_last().unwrap();
    feed(&mut target.keep, rest);
    let imported = Output::Imported(source.last().deadline, Some(target.vote_for(source)));
    target.keep.gives(Input::ImportRecord(last.clone()), imported);
    (target.model, target.slot) = (source.model.clone(), source.slot);
}

/// Runs both through a whole sweep, which would show any entry that only one has.
fn assert_in_step(source: &mut Executor, client: &mut Client, target: &mut Executor) {
    let imported = source.model.head.height;
    while source.model.sweep.snapshot_base.height <= imported {
        churn(source, client);
        let (batch, expected) = source.history.last().unwrap();
        target.stamp = batch.stamp;
        let executed = target.run(batch.requests.clone());
        assert_eq!((&executed.record, executed.deadline), (&expected.record, expected.deadline));
    }
}

#[test]
fn an_importer_drops_what_it_had_and_then_emits_the_same_records_r15() {
    for batches_run in [0, 6] {
        let (mut source, mut client, run) = source();
        assert!(source.last().deadline.is_some());
        let mut target = Executor::new(&source.cluster, 2);
        for (batch, _) in &source.history[..batches_run] {
            target.stamp = batch.stamp;
            target.run(batch.requests.clone());
        }
        target.keep.accepts(begin(&source));
        finish(&source, &mut target, &run);
        let (batch, executed) = source.history.last().unwrap().clone();
        let cached = Some(client.reply(&executed.answers[0]));
        assert_eq!(target.order(&client, &batch.requests[0]), cached);
        source.stamp = target.stamp;
        source.run(batch.requests);
        assert_in_step(&mut source, &mut client, &mut target);
    }
}

#[test]
fn an_importer_runs_and_answers_nothing_until_the_last_record_r15() {
    let (mut source, client, run) = source();
    let mut target = Executor::new(&source.cluster, 2);
    target.keep.refuses(Input::ImportRecord(run[0].clone()), WrongPhase);
    target.keep.accepts(begin(&source));
    for record in &run {
        target.keep.refuses(Input::Read(client.read(&[get("1")])), WrongPhase);
        for slot in [1, source.slot + 1] {
            let batch = Batch { stamp: 0, requests: vec![] };
            target.keep.refuses(source.cluster.commit(slot, batch), WrongPhase);
        }
        target.keep.ask(Input::ImportRecord(record.clone()));
    }
    target.keep.refuses(Input::ImportRecord(run[0].clone()), WrongPhase);
    target.model = source.model.clone();
    assert_eq!(target.value(&client, "1"), source.value(&client, "1"));
}

#[test]
fn an_import_never_goes_backwards_and_needs_both_ends_certified_r15() {
    let (mut source, client, run) = source();
    let (cluster, slot, checkpoint) =
        (source.cluster.clone(), source.slot, source.model.checkpoint());
    source.keep.refuses(cluster.import_begin(slot, checkpoint), Stale);
    source.keep.refuses(cluster.import_begin(slot - 1, checkpoint), Stale);

    let claim = checkpoint.claim(slot + 1);
    let certificate = cluster.certificate(Kind::Checkpoint, claim);
    let in_a_view = cluster.certificate(Kind::Checkpoint, Claim { view: 1, ..claim });
    for (checkpoint, certificate, refusal) in [
        (checkpoint, forged(certificate.clone()), BadSigner(2)),
        (Checkpoint { base: run[0].link(), ..checkpoint }, certificate.clone(), WrongDigest),
        (Checkpoint { head: run[0].link(), ..checkpoint }, certificate, WrongDigest),
        (checkpoint, in_a_view, WrongDigest),
    ] {
        source.keep.refuses(Input::ImportBegin(vec![], Some((checkpoint, certificate))), refusal);
    }
    assert!(source.value(&client, "1").0 > 1);
}

#[test]
fn a_short_reordered_or_spoiled_run_starts_the_import_again_r15() {
    let (mut source, mut client, run) = source();
    let mut target = Executor::new(&source.cluster, 2);
    target.keep.accepts(begin(&source));
    target.keep.refuses(Input::ImportRecord(run[1].clone()), BadRecord);

    let (mut spoiled, mut renamed) = (run[1].clone(), run[1].clone());
    spoiled.ciphertext[0] ^= 1;
    renamed.header.nonce[0] ^= 1;
    let (previous, end) = (run[0].link(), Item::End(source.model.sweep.clone()));
    let stray = Item::Put(b"stray".to_vec(), vec![]);
    for record in [
        run[0].clone(),
        run[2].clone(),
        spoiled,
        renamed,
        Record { ciphertext: vec![], ..run[1].clone() },
        seal_record(previous, &[]),
        seal_record(previous, &[end.clone(), end.clone()]),
        seal_record(previous, &[end, stray.clone()]),
        seal_record(previous, &[stray]),
    ] {
        feed(&mut target.keep, &run[..1]);
        target.keep.refuses(Input::ImportRecord(record), BadRecord);
        target.keep.refuses(Input::Read(client.read(&[])), WrongPhase);
    }
    finish(&source, &mut target, &run);
    assert_in_step(&mut source, &mut client, &mut target);
}

#[test]
fn a_run_that_a_faulty_execution_sealed_fails_at_its_end_and_leaves_nothing_r4_r15() {
    let (mut source, mut client, run) = source();
    let mut target = Executor::new(&source.cluster, 2);
    target.keep.accepts(begin(&source));
    // No table can hold these, so reading one before the run is certified would halt the keep.
    let keys: [&[u8]; _] = [b"", b"akv", b"c", b"d", b"l", b"n", b"r", b"s", b"x", b"\xff"];
    let mut items = keys.map(|key| Item::Put(key.to_vec(), vec![0xff])).to_vec();
    items.push(Item::Delete(b"absent".to_vec()));
    items.push(Item::End(Sweep { balance: i64::MIN, ..source.model.sweep.clone() }));
    let mut previous = source.model.checkpoint().base;
    for remaining in (0..run.len()).rev() {
        let record = seal_record(previous, &items);
        previous = record.link();
        let expected = if remaining > 0 { Output::Accepted } else { Output::Refused(BadRecord) };
        target.keep.gives(Input::ImportRecord(record), expected);
    }
    finish(&source, &mut target, &run);
    assert_in_step(&mut source, &mut client, &mut target);
}

#[test]
fn an_import_can_be_begun_again_midway_r15() {
    let (mut source, mut client, run) = source();
    let mut target = Executor::new(&source.cluster, 2);
    target.keep.accepts(begin(&source));
    feed(&mut target.keep, &run[..2]);
    target.keep.accepts(begin(&source));
    finish(&source, &mut target, &run);
    assert_in_step(&mut source, &mut client, &mut target);
}

#[test]
fn an_import_cannot_grow_the_map_without_bound_r4() {
    let cluster = Cluster::new(4).with(|roster| roster.quota = 8000);
    let model = Model::new(&cluster);
    let mut keep = cluster.seated(Execution, 1);
    let head = Link { height: 100, digest: [1; 32] };
    keep.accepts(cluster.import_begin(100, Checkpoint { head, ..model.checkpoint() }));
    let mut previous = model.head;
    let sizes = [32 * MIB; 12].into_iter().chain([9000]);
    let mut record = |key: u8, size: usize| {
        let items = [Item::Put(vec![key], vec![0; size - 129]), Item::End(model.sweep.clone())];
        let record = seal_record(previous, &items);
        previous = record.link();
        Input::ImportRecord(record)
    };
    (0..).zip(sizes).for_each(|(key, size)| keep.accepts(record(key, size)));
    keep.refuses(record(12, 9001), BadRecord);
}
