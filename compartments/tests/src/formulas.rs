//! Keys, digests and salts. [`Executor`] also checks each session id, record and ledger root.

use crate::executor::Executor;
use crate::keep::Keep;
use splitbft_conformance::harness::{Outcome::*, probe::*, *};
use splitbft_modules::Language;
use splitbft_primitives::{ExchangeKey, hmac, sha256};

/// Runs `test` on each language's Execution, with the probe deployed and root's session open.
fn with_probe(test: impl Fn(Executor, Client)) {
    for language in Language::ALL {
        let (mut executor, mut root) = Executor::with_client(language);
        executor.arrange(&mut root, &[deploy("probe", &[])]);
        test(executor, root);
    }
}

#[test]
fn hello_has_the_keys_that_the_seed_derives_r16() {
    for (language, compartment) in
        Language::ALL.into_iter().flat_map(|it| COMPARTMENTS.map(|c| (it, c)))
    {
        let exchange = if compartment == Execution { exchange_key(2).public() } else { [0; 32] };
        let hello = (1u16, compartment as u8, signing_key(compartment, 2).public(), exchange);
        assert_eq!(Keep::boot(language, compartment, 2).hello, frame(&encode(&hello)));
    }
}

#[test]
fn one_executions_answer_key_opens_no_others_answer_r13() {
    with_probe(|mut executor, client| {
        let answer = executor.run(vec![client.open()]).answers.remove(0);
        let opens = |key: Digest| unseal(&key, &answer.header, &answer.ciphertext).is_some();
        assert_eq!(
            [0, 1, 2, 3].map(|seat| opens(client.answer_key(seat))),
            [false, true, false, false]
        );
        let shared = client.key.agree(&executor.cluster.roster.secret_commitment).unwrap();
        assert!(!opens(derive(&shared, "answer")) && !opens(derive(&shared, "request")));
    });
}

#[test]
fn a_bundles_leaf_commits_to_each_operation_under_a_secret_salt_r9() {
    with_probe(|mut executor, mut root| {
        let mut ann = executor.add(&mut root, "ann", 2, &[Grant::Delegate(Some("root".into()))]);
        let operations = [
            execute(&[call(PUBLISH, b"1"), call(PUBLISH, b"2")]).acting_as("root"),
            execute(&[call(PUBLISH, b"undone"), REFUSE]).acting_as("root"),
            get("a"),
        ];
        let outcomes = vec![done(), Refused(vec![]), Denied];
        let bundle = ann.next_bundle(&operations);
        executor.stamp = 77;
        let executed = executor.run(vec![root.next_bundle(&[]), bundle.clone(), bundle.clone()]);

        let salt_seed = hmac(&derive(&SECRET, "salt"), &[&request_digest(&bundle)]);
        let commitments = [0u32, 1, 2].map(|position| {
            let salt = sha256(&[b"splitbft salt", &salt_seed, &encode(&position)]);
            let opened = ("ann", &operations[position as usize], &outcomes[position as usize]);
            sha256(&[b"splitbft operation", &salt, &encode(&opened)])
        });
        let leaf = |commitments: &[Digest], published| {
            let operations = sha256(&[b"splitbft operations", commitments.as_flattened()]);
            encode(&Leaf { version: 1, height: 5, stamp: 77, operations, published })
        };
        let published = ["1", "2"].map(|bytes| ("probe".into(), bytes.into()));
        assert_eq!(executed.leaves, [leaf(&[], vec![]), leaf(&commitments, published.into())]);
        let ticket = Ticket { index: 3, principal: "ann".into(), salt_seed };
        let reply = Reply::Outcomes(5, outcomes, Some(ticket));
        assert_eq!([1, 2].map(|at| ann.reply(&executed.answers[at])), [reply.clone(), reply]);
    });
}

#[test]
fn a_cached_reply_and_a_remembered_outcome_carry_the_digest_of_what_was_asked_r14() {
    with_probe(|mut executor, mut root| {
        let operation = execute(&[]).keyed("key");
        let bundle = root.next_bundle(std::slice::from_ref(&operation));
        let reply = executor.order(&root, &bundle).unwrap();
        let map = &executor.model.map;
        let cached = &map[&encode(&(b'r', 1u64.to_be_bytes()))];
        assert_eq!(*cached, encode(&(request_digest(&bundle), encode(&reply))));
        let remembered = &map[&encode(&(b'i', "root", "key"))];
        assert_eq!(*remembered, encode(&(sha256(&[&encode(&operation.action)]), done())));
    });
}

#[test]
fn randomness_is_keyed_by_the_secret_and_counts_what_was_undone() {
    with_probe(|mut executor, mut root| {
        let (key, roster) = (derive(&SECRET, "random"), executor.cluster.hash());
        let draws = [ECHO, REFUSE, ECHO].map(|ending| execute(&[bare(RANDOM), ending]));
        for height in [3u64, 4] {
            let drawn = |n: u64| Done(encode(&hmac(&key, &[&encode(&(roster, height, n))])[..]));
            assert_eq!(executor.execute(&mut root, &draws), [drawn(1), Refused(vec![]), drawn(3)]);
        }
    });
}

#[test]
fn a_replaces_wraps_have_ephemeral_keys_that_only_the_secret_gives_r18() {
    with_probe(|mut executor, _| {
        let next = executor.cluster.successor();
        let requests = vec![executor.cluster.decision(&next, [0]).request()];
        let output = executor.keep.ask(executor.cluster.commit(3, Batch { stamp: 0, requests }));
        let Output::Executed(executed) = output else { panic!("{output:?}") };
        let ephemeral = |member: &Member| {
            let private = hmac(&derive(&SECRET, "wrap"), &[&next.hash(), &member.exchange_key]);
            ExchangeKey::from_seed(&private).public()
        };
        let encapsulated = executed.wraps.iter().map(|wrap| wrap.0);
        assert!(encapsulated.eq(next.roster.members.iter().map(ephemeral)));
    });
}
