//! A running cluster's ledger, judged by an RFC 9162 library that is not ours.

use crate::common::{Cluster, Load, eventually};
use ct_merkle::mem_backed_tree::MemoryBackedTree;
use ct_merkle::{ConsistencyProof, InclusionProof, RootHash};
use sha2::Sha256;
use splitbft_client::{Client, ask_ledger, status};
use splitbft_kv::api::{APPLICATION, Put, Request};
use splitbft_wire::decode;
use splitbft_wire::ledger::{Leaf, commitment, operations_digest, salt};
use splitbft_wire::link::{LedgerAnswer, LedgerQuery};
use splitbft_wire::operation::{Action, Operation, Outcome};
use tokio::runtime::Runtime;

struct Auditor<'a> {
    cluster: &'a Cluster,
    runtime: Runtime,
    client: Client,
}

impl Auditor<'_> {
    /// Waits until the host has an answer.
    fn ask(&self, seat: usize, query: LedgerQuery) -> LedgerAnswer {
        let now = self.runtime.block_on(status(&self.cluster.config())).unwrap();
        eventually(&format!("seat {seat} answers {query:?}"), || {
            let asked = ask_ledger(&now.replicas[seat].address, &now.trust, query);
            self.runtime.block_on(asked).ok().filter(|it| *it != LedgerAnswer::Unavailable)
        })
    }

    /// A root that a quorum has signed, over all that was acknowledged so far.
    fn certified_root(&self) -> RootHash<Sha256> {
        let height = self.runtime.block_on(self.client.checkpoint()).unwrap().height;
        let (roster, stable) = eventually("the checkpoint is certified", || {
            let LedgerAnswer::Head(roster, stable) = self.ask(0, LedgerQuery::Head) else {
                panic!("no head")
            };
            (stable.checkpoint.head.height >= height).then_some((roster, stable))
        });
        let now = self.runtime.block_on(status(&self.cluster.config())).unwrap();
        assert!(now.trust.chain().find(&roster).unwrap().has_certified_checkpoint(&stable));
        RootHash::new(stable.checkpoint.ledger.root.into(), stable.checkpoint.ledger.size)
    }

    fn included(&self, seat: usize, index: u64, root: &RootHash<Sha256>) -> Leaf {
        let query = LedgerQuery::Inclusion { index, size: root.num_leaves() };
        let LedgerAnswer::Inclusion { leaf, path } = self.ask(seat, query) else {
            panic!("no inclusion proof")
        };
        let path = InclusionProof::from_bytes(path.concat());
        root.verify_inclusion(&leaf, index, &path).unwrap();
        assert!(root.verify_inclusion(&leaf[1..].to_vec(), index, &path).is_err());
        decode(&leaf).unwrap()
    }

    fn assert_extends(&self, seat: usize, old: &RootHash<Sha256>, new: &RootHash<Sha256>) {
        assert!(old.num_leaves() < new.num_leaves());
        let query = LedgerQuery::Consistency { old: old.num_leaves(), size: new.num_leaves() };
        let LedgerAnswer::Consistency(proof) = self.ask(seat, query) else {
            panic!("no consistency proof")
        };
        let proof = ConsistencyProof::try_from_bytes(proof.concat()).unwrap();
        new.verify_consistency(old, &proof).unwrap();
    }

    fn assert_serves_every_leaf(&self, seat: usize, root: &RootHash<Sha256>) {
        let (mut tree, size) = (MemoryBackedTree::<Sha256, Vec<u8>>::new(), root.num_leaves());
        while tree.len() < size {
            let query = LedgerQuery::Leaves { from: tree.len(), size };
            let LedgerAnswer::Leaves(stretch) = self.ask(seat, query) else { panic!("no leaves") };
            stretch.leaves.into_iter().for_each(|leaf| tree.push(leaf));
        }
        assert_eq!(tree.root(), *root);
    }
}

#[test]
fn an_independent_library_accepts_the_roots_and_proofs_through_restarts_and_a_recovery() {
    let (mut cluster, runtime) = (Cluster::start(4), Runtime::new().unwrap());
    let client = runtime.block_on(cluster.client());
    let auditor = Auditor { cluster: &cluster, runtime, client };
    let grow = |cluster: &Cluster| {
        let load = Load::start(cluster, 64);
        load.wait_for_more(500);
        load.finish();
    };

    let input = Request::Put(Put::new("audited", "yes")).encode();
    let operation = Operation::from(Action::Execute { application: APPLICATION.into(), input });
    let response = auditor.runtime.block_on(auditor.client.perform(operation.clone())).unwrap();
    let place = response.leaf.unwrap();
    let (ticket, outcome) = (place.ticket, Outcome::Done(response.output));
    let opened = commitment(&salt(&ticket.salt_seed, 0), b"root", &operation, &outcome);

    let first = auditor.certified_root();
    grow(&cluster);
    let second = auditor.certified_root();
    for seat in 0..4 {
        let leaf = auditor.included(seat, ticket.index, &second);
        assert_eq!((leaf.height, leaf.operations), (response.height, operations_digest(&[opened])));
        auditor.included(seat, second.num_leaves() - 1, &second);
        auditor.assert_extends(seat, &first, &second);
        auditor.assert_serves_every_leaf(seat, &second);
    }

    cluster.kill_replica(3);
    std::fs::remove_dir_all(cluster.replica_directory(3).join("log")).unwrap();
    let blank = cluster.start_node(3);
    cluster.wait_until_all_serve();
    grow(&cluster);
    let third = auditor.certified_root();
    auditor.included(3, ticket.index, &first);
    auditor.assert_extends(3, &second, &third);
    auditor.assert_serves_every_leaf(3, &third);

    let runtime = auditor.runtime;
    drop(blank);
    cluster.crash();
    cluster.resume();
    let client = runtime.block_on(cluster.client());
    let auditor = Auditor { cluster: &cluster, runtime, client };
    let fourth = auditor.certified_root();
    for seat in 0..4 {
        auditor.assert_extends(seat, &third, &fourth);
        auditor.assert_serves_every_leaf(seat, &fourth);
    }
}
