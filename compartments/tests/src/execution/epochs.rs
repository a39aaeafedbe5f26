use crate::harness::{Refusal::*, *};

const EMPTY: Batch = Batch { stamp: 0, requests: vec![] };

/// Runs the Replace, and returns the closing checkpoint with its certificate.
fn close(executor: &mut Executor, next: &Cluster) -> (Checkpoint, Certificate) {
    executor.extra_checkpoint = Some(Some(next.hash()));
    let (checkpoint, _) = executor.run(vec![next.replace(&OWNER)]).checkpoint.unwrap();
    executor.cluster.certified(executor.slot, checkpoint)
}

fn advance(executor: &mut Executor, next: &Cluster) {
    let closing = close(executor, next);
    executor.keep.accepts(Input::Advance(closing.into(), next.roster.clone()));
    (executor.cluster, executor.slot) = (next.clone(), 0);
}

fn recovery(of: &Cluster, height: u64, revision_floor: u64) -> Cluster {
    of.successor()
        .with(|roster| (roster.recoveries, roster.kept) = (1, Some((height, revision_floor))))
}

/// A fresh Execution in `cluster`, which has replayed `source` from genesis up to `height`.
fn replayed(source: &Executor, cluster: &Cluster, height: usize) -> Executor {
    let mut target = Executor::new(cluster, 2);
    target.model = Model::new(&source.cluster);
    let begin = Input::ImportBegin(vec![source.cluster.roster.clone()], None);
    target.keep.gives(begin, Output::Imported(None, None));
    for (slot, (batch, first)) in (1..).zip(&source.history[..height]) {
        target.keep.refuses(Input::Reopen, WrongPhase);
        let silent = Executed { answers: vec![], checkpoint: None, ..first.clone() };
        target
            .keep
            .gives(source.cluster.commit(slot, batch.clone()), Output::Executed(silent.into()));
        target.model.follow(&first.record);
        target.model.leaves.extend(first.leaves.clone());
        target.answers_made += first.answers.len() as u64;
    }
    target
}

fn reopen(target: &mut Executor) {
    target.extra_checkpoint = Some(None);
    target.take(Input::Reopen, EMPTY);
}

#[test]
fn a_replace_that_is_not_the_owners_or_not_alone_is_skipped_r17() {
    let (mut executor, _) = Executor::with_client();
    let next = executor.cluster.successor();
    for requests in [
        vec![next.replace(&ROOT)],
        vec![next.replace(&OWNER), vec![]],
        vec![next.successor().replace(&OWNER)],
        vec![next.with(|roster| roster.quota -= 1).replace(&OWNER)],
        vec![recovery(&executor.cluster, 1, 0).replace(&OWNER)],
    ] {
        assert!(executor.run(requests).wraps.is_empty());
        assert_eq!(executor.journal, [clock_item(0, 0)]);
    }
}

#[test]
fn a_replace_ends_the_epoch_and_only_its_certificate_begins_the_next_r17() {
    let (mut executor, client) = Executor::with_client();
    let (old, next) = (executor.cluster.clone(), executor.cluster.successor());
    let (checkpoint, certificate) = close(&mut executor, &next);
    executor.keep.refuses(old.commit(3, EMPTY), WrongPhase);
    executor.keep.refuses(Input::Read(client.read(&[])), WrongPhase);
    let advance = |certificate, next: &Cluster| {
        Input::Advance((checkpoint, certificate).into(), next.roster.clone())
    };
    executor.keep.refuses(advance(forged(certificate.clone()), &next), BadSigner(2));
    executor.keep.refuses(advance(certificate.clone(), &next.twin()), WrongDigest);
    executor.keep.accepts(advance(certificate, &next));
    executor.keep.refuses(old.commit(1, EMPTY), BadSigner(0));
    executor.keep.ask(next.commit(1, EMPTY));
    executor.keep.refuses(next.commit(1, EMPTY), WrongSlot);
}

#[test]
fn a_session_and_its_replies_outlive_the_epoch_r14() {
    let (mut executor, client) = Executor::with_client();
    let bundle = client.bundle(0, 0, &[put("a", "1")]);
    let reply = executor.order(&client, &bundle);
    let next = executor.cluster.successor();
    advance(&mut executor, &next);
    executor.order_in_vain(&client, &bundle, reply);
    assert_eq!(executor.value(&client, "a"), (2, Some(b"1".to_vec())));
}

#[test]
fn a_newcomer_opens_its_wrap_and_imports_the_closing_run_r18() {
    let (mut source, mut client) = Executor::with_client();
    source.arrange(&mut client, &[put("a", "1")]);
    let next =
        source.cluster.successor().with(|roster| roster.members = Cluster::new(5).roster.members);
    let closing = close(&mut source, &next);
    let (encapsulated, ciphertext) = source.last().wraps[4];
    let mut keep = Keep::boot(Execution, 4);
    keep.accepts(Input::Provision(next.roster.clone(), encapsulated, ciphertext));

    let begin =
        |past: &Cluster| Input::ImportBegin(vec![past.roster.clone()], Some(closing.clone()));
    keep.refuses(begin(&source.cluster.twin()), Malformed);
    keep.accepts(begin(&source.cluster));
    let run = source.history[closing.0.base.height as usize..].iter();
    let outputs: Vec<_> =
        run.map(|(_, ran)| keep.ask(Input::ImportRecord(ran.record.clone()))).collect();
    let vote = next.vote(Kind::Checkpoint, 4, closing.0.claim(0));
    assert_eq!(outputs.last(), Some(&Output::Imported(None, Some(vote))));
    let Output::Answered(answer) = keep.ask(Input::Read(client.read(&[get("a")]))) else {
        panic!()
    };
    let Reply::Outcomes(3, outcomes, None) = client.whole_reply(&answer) else { panic!() };
    assert_eq!(found(&outcomes[0]), (2, Some(b"1".to_vec())));
}

#[test]
fn a_new_root_key_displaces_the_old_one_and_whoever_held_it_r17() {
    let (mut executor, mut root) = Executor::with_client();
    let ann = executor.add(&mut root, "ann", 2, &[]);
    let next = executor.cluster.successor().with(|roster| roster.root_principal = public_key(2));
    advance(&mut executor, &next);
    assert_eq!(executor.read(&root, root.read(&[])), Reply::Denied);
    let all = vec![("ann", None, vec![]), ("root", Some(public_key(2)), vec![Grant::Admin])];
    assert_eq!(executor.query(&ann, &[Action::Principals.into()]), [Outcome::Done(encode(&all))]);
}

#[test]
fn a_recovery_replays_in_silence_up_to_the_point_kept_and_no_further_r20() {
    let (mut source, mut client) = Executor::with_client();
    for value in ["1", "2", "3", "lost"] {
        source.arrange(&mut client, &[put("a", value)]);
    }
    let mut target = replayed(&source, &recovery(&source.cluster, 4, 0), 4);
    target.keep.refuses(source.cluster.commit(5, source.history[4].0.clone()), WrongPhase);
    target.keep.refuses(Input::Read(client.read(&[])), WrongPhase);
    reopen(&mut target);
    assert_eq!(target.value(&client, "a"), (4, Some(b"3".to_vec())));
    target.keep.refuses(Input::Reopen, WrongPhase);
    target.keep.refuses(Input::ImportBegin(vec![source.cluster.roster], None), Stale);
}

#[test]
fn a_restore_raises_the_revision_even_at_the_quota_and_voids_old_requests_r20() {
    let mut source = Executor::new(&Cluster::new(4).with(|roster| roster.quota = 0), 1);
    let old = source.open(1);
    let restore = recovery(&source.cluster, 1, 1000).with(|roster| roster.cluster = None);
    let mut target = replayed(&source, &restore, 1);
    reopen(&mut target);
    assert_eq!(target.order(&old, &old.bundle(0, 0, &[])), None);
    let client = target.open(2);
    assert_eq!(target.value(&client, "a"), (1000, None));
}
