use crate::harness::{Refusal::*, *};

/// Written out, so that the formula is not checked against itself.
const QUORUMS: [u8; 13] = [3, 4, 4, 5, 6, 6, 7, 8, 8, 9, 10, 10, 11];

fn clusters() -> impl Iterator<Item = Cluster> {
    (4..=16).zip(QUORUMS).map(|(replicas, quorum)| {
        let cluster = Cluster::new(replicas);
        assert_eq!(cluster.quorum(), quorum);
        cluster
    })
}

/// Offers every kind of bad certificate, and returns the output for a good one from the last seats.
fn offer(
    cluster: &Cluster,
    compartment: Compartment,
    (kind, claim): (Kind, Claim),
    input: impl Fn(Certificate) -> Input,
) -> Output {
    let mut keep = cluster.seated(compartment, 0);
    let (replicas, quorum) = (cluster.roster.members.len() as u8, cluster.quorum());
    let all: Vec<_> = (0..=replicas).map(|seat| cluster.vote(kind, seat, claim).signer).collect();
    let last = quorum - 1;
    let short = &all[..last as usize];
    let ending = |signer: Signer| [short, &[signer]].concat();

    let mut cases = vec![
        (vec![], Malformed),
        (short.to_vec(), Malformed),
        (all[..=quorum as usize].to_vec(), Malformed),
        (ending(all[0].clone()), Malformed),
        (ending(all[last as usize - 1].clone()), Malformed),
        (all[..quorum as usize].iter().rev().cloned().collect(), Malformed),
        (ending(all[replicas as usize].clone()), BadSigner(replicas)),
    ];
    let mut impostors = vec![
        Signer { seat: last, ..all[0].clone() },
        cluster.twin().vote(kind, last, claim).signer,
        cluster.vote(kind, last, Claim { view: claim.view + 1, ..claim }).signer,
        cluster.vote(kind, last, Claim { slot: claim.slot + 1, ..claim }).signer,
        cluster.vote(kind, last, Claim { digest: [0; 32], ..claim }).signer,
    ];
    for other in [Kind::Prepare, Kind::Commit, Kind::Checkpoint, Kind::ViewChange, Kind::Binding] {
        impostors
            .extend((other != kind).then(|| cluster.sign_as(kind.signer(), other, last, claim)));
    }
    for other in COMPARTMENTS {
        impostors
            .extend((other != kind.signer()).then(|| cluster.sign_as(other, kind, last, claim)));
    }
    cases.extend(impostors.into_iter().map(|signer| (ending(signer), BadSigner(last))));
    for (signers, refusal) in cases {
        keep.refuses(input(Certificate { claim, signers }), refusal);
    }
    let signers = all[(replicas - quorum) as usize..replicas as usize].to_vec();
    keep.ask(input(Certificate { claim, signers }))
}

#[test]
fn a_commit_needs_exactly_a_quorum_of_prepares_r1_r2_r6() {
    for cluster in clusters() {
        let claim = claim(0, 1, 1);
        let output = offer(&cluster, Confirmation, (Kind::Prepare, claim), Input::Prepared);
        assert_eq!(output, Output::Voted(cluster.vote(Kind::Commit, 0, claim)));
    }
}

#[test]
fn a_batch_needs_exactly_a_quorum_of_commits_r1_r2_r10() {
    let batch = Batch { stamp: 0, requests: vec![] };
    let commit = (Kind::Commit, Claim { view: 3, slot: 1, digest: batch.digest() });
    for cluster in clusters() {
        let output =
            offer(&cluster, Execution, commit, |commits| Input::Execute(commits, batch.clone()));
        assert!(matches!(output, Output::Executed(executed) if executed.height == 1));
    }
}

#[test]
fn a_checkpoint_needs_exactly_a_quorum_of_executions_r1_r2_r9() {
    for cluster in clusters() {
        let mut checkpoint = Model::new(&cluster).checkpoint();
        checkpoint.head.height = 4;
        for compartment in COMPARTMENTS {
            let input = |certificate| match compartment {
                Execution => Input::ImportBegin(vec![], Some((checkpoint, certificate))),
                _ => Input::Stable(certificate),
            };
            let output =
                offer(&cluster, compartment, (Kind::Checkpoint, checkpoint.claim(4)), input);
            assert_eq!(output, Output::Accepted);
        }
    }
}

#[test]
fn a_view_needs_exactly_a_quorum_of_view_changes_r1_r8() {
    for cluster in clusters() {
        let mut keep = cluster.seated(Preparation, 0);
        let (good, last) = (cluster.empty_view_changes(1), cluster.quorum() - 1);
        let short = &good[..last as usize];
        let ending = |change| Input::NewView([short, &[change]].concat());
        let extra = cluster.view_change(last + 1, 1, None, vec![]);
        keep.refuses(Input::NewView(vec![]), Malformed);
        keep.refuses(Input::NewView(short.to_vec()), Malformed);
        keep.refuses(Input::NewView([&good[..], &[extra]].concat()), Malformed);
        keep.refuses(ending(good[last as usize - 1].clone()), Malformed);
        keep.refuses(ending(cluster.view_change(16, 1, None, vec![])), BadViewChange(16));
        keep.refuses(
            ending(cluster.twin().view_change(last, 1, None, vec![])),
            BadViewChange(last),
        );
        keep.gives(Input::NewView(good), Output::Started(0, vec![]));
    }
}
