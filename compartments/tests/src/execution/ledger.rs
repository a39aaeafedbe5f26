//! [`Executor::run`] checks each checkpoint's root against the leaves. These check the leaves.

use crate::harness::{Outcome::*, probe::*, *};
use splitbft_primitives::{hmac, sha256};

#[test]
fn a_bundles_leaf_commits_to_each_operation_under_a_secret_salt_r9() {
    let (mut executor, mut root) = installed(1 << 30);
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
    let reply =
        Reply::Outcomes(5, outcomes, Some(Ticket { index: 3, principal: "ann".into(), salt_seed }));
    for answer in &executed.answers[1..] {
        assert_eq!(ann.whole_reply(answer), reply);
    }
}

#[test]
fn any_principal_can_have_its_batch_end_in_a_checkpoint() {
    let (mut executor, mut root) = Executor::with_client();
    let mut ann = executor.add(&mut root, "ann", 2, &[]);
    for size in 2..10 {
        executor.extra_checkpoint = Some(None);
        executor.arrange(&mut ann, &[Action::Checkpoint.into()]);
        assert_eq!(executor.last().checkpoint.as_ref().unwrap().0.ledger.0, size);
    }
}

#[test]
fn publications_count_toward_the_batchs_budget_r4() {
    let (mut executor, mut root) = installed(1 << 30);
    let most = execute(&[Step(PUBLISH, Zeros(256 * KIB - 128), Zeros(0))]);
    assert_eq!(executor.execute(&mut root, &vec![most; 17])[15..], [done(), Deferred]);
}
