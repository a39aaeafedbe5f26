//! RFC 9162's proofs: their shape, and how to check them. A subtree is named by the range of leaves under it.

use crate::Digest;
use crate::history::Stretch;
use crate::ledger::{Frontier, TreeHead, leaf_hash, node_hash};
use std::ops::Range;

/// Walks from the root towards the leaf `index` until `arrived`. Returns the siblings passed,
/// lowest first, and the subtree reached.
fn descend(
    index: u64,
    size: u64,
    arrived: impl Fn(&Range<u64>) -> bool,
) -> (Vec<Range<u64>>, Range<u64>) {
    let (mut siblings, mut subtree) = (Vec::new(), 0..size);
    while !arrived(&subtree) {
        let split = subtree.start + (1 << (subtree.end - subtree.start - 1).ilog2());
        let (left, right) = (subtree.start..split, split..subtree.end);
        let (next, sibling) = if index < split { (left, right) } else { (right, left) };
        siblings.push(sibling);
        subtree = next;
    }
    siblings.reverse();
    (siblings, subtree)
}

/// Needs `index < size`.
pub fn inclusion(index: u64, size: u64) -> Vec<Range<u64>> {
    descend(index, size, |subtree| subtree.end - subtree.start == 1).0
}

/// Needs `0 < old <= size`.
pub fn consistency(old: u64, size: u64) -> Vec<Range<u64>> {
    let (mut subtrees, last) = descend(old - 1, size, |subtree| subtree.end == old);
    // Otherwise it is the old root, which the verifier has.
    if last.start > 0 {
        subtrees.insert(0, last);
    }
    subtrees
}

/// The tree `before` with the stretch's leaves added, if that is a longer prefix of `head`.
pub fn extend(before: &Frontier, stretch: &Stretch, head: &TreeHead) -> Option<Frontier> {
    if stretch.from != before.size || stretch.leaves.is_empty() {
        return None;
    }
    let mut after = before.clone();
    stretch.leaves.iter().for_each(|leaf| after.push(leaf));
    is_prefix(&after.head(), head, &stretch.proof).then_some(after)
}

/// The tree that ends with `leaf`, if `path` shows that leaf at `index` under `head`.
pub fn through(leaf: &[u8], index: u64, path: &[Digest], head: &TreeHead) -> Option<Frontier> {
    let siblings = (index < head.size).then(|| inclusion(index, head.size))?;
    let (mut root, mut peaks) = (leaf_hash(leaf), Vec::new());
    for (sibling, hash) in siblings.iter().zip(path) {
        if sibling.start < index {
            root = node_hash(hash, &root);
            peaks.insert(0, *hash);
        } else {
            root = node_hash(&root, hash);
        }
    }
    (siblings.len() == path.len() && root == head.root).then(|| {
        let mut frontier = Frontier { size: index, peaks };
        frontier.push(leaf);
        frontier
    })
}

pub fn is_prefix(old: &TreeHead, new: &TreeHead, proof: &[Digest]) -> bool {
    if old.size == 0 || old.size > new.size {
        return *old == Frontier::default().head() && proof.is_empty();
    }
    let subtrees = consistency(old.size, new.size);
    if subtrees.len() != proof.len() {
        return false;
    }
    let (mut old_root, mut new_root) = (old.root, old.root);
    for (subtree, hash) in subtrees.iter().zip(proof) {
        (old_root, new_root) = if subtree.end == old.size {
            (*hash, *hash)
        } else if subtree.end < old.size {
            (node_hash(hash, &old_root), node_hash(hash, &new_root))
        } else {
            (old_root, node_hash(&new_root, hash))
        };
    }
    old_root == old.root && new_root == new.root
}
