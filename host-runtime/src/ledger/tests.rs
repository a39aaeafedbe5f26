use super::tree::{LEAVES, NODES};
use super::*;
use ct_merkle::mem_backed_tree::MemoryBackedTree;
use ct_merkle::{ConsistencyProof, InclusionProof, RootHash};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use sha2::Sha256;
use splitbft_wire::ledger::{Frontier, Published};
use splitbft_wire::{Version, encode};
use std::collections::BTreeMap;

#[derive(Clone, Default)]
struct Memory {
    files: BTreeMap<String, Vec<u8>>,
    synced: BTreeMap<String, Vec<u8>>,
    reads: usize,
    /// If set, a third of all calls fail, and a failed write leaves half of its bytes.
    faults: Option<Xoshiro256PlusPlus>,
    /// The next sync fails, and what it should have written is gone.
    loses_a_sync: bool,
}

impl Memory {
    fn attempt(&mut self) -> io::Result<()> {
        let fails = self.faults.as_mut().is_some_and(|random| random.random_ratio(1, 3));
        if fails { Err(ErrorKind::StorageFull.into()) } else { Ok(()) }
    }

    fn file(&mut self, name: &str) -> &mut Vec<u8> {
        self.files.entry(name.into()).or_default()
    }
}

impl Files for Memory {
    fn list(&mut self) -> io::Result<BTreeMap<String, u64>> {
        Ok(self.files.iter().map(|(name, bytes)| (name.clone(), bytes.len() as u64)).collect())
    }

    fn write(&mut self, name: &str, offset: u64, bytes: &[u8]) -> io::Result<()> {
        let result = self.attempt();
        let bytes = if result.is_ok() { bytes } else { &bytes[..bytes.len() / 2] };
        let (file, end) = (self.file(name), offset as usize + bytes.len());
        file.resize(file.len().max(end), 0);
        file[offset as usize..end].copy_from_slice(bytes);
        result
    }

    fn truncate(&mut self, name: &str, length: u64) -> io::Result<()> {
        self.attempt().map(|()| self.file(name).resize(length as usize, 0))
    }

    fn sync(&mut self, name: &str) -> io::Result<()> {
        self.attempt()?;
        if std::mem::take(&mut self.loses_a_sync) {
            let kept = self.synced[name].len();
            self.file(name)[kept..].fill(0);
            return Err(ErrorKind::StorageFull.into());
        }
        self.synced.insert(name.into(), self.files.get(name).ok_or(ErrorKind::NotFound)?.clone());
        Ok(())
    }

    fn read(&mut self, name: &str, offset: u64, length: usize) -> io::Result<Vec<u8>> {
        self.reads += 1;
        let file = self.files.get(name).ok_or(ErrorKind::NotFound)?;
        let range = offset as usize..offset as usize + length;
        Ok(file.get(range).ok_or(ErrorKind::UnexpectedEof)?.to_vec())
    }

    fn remove(&mut self, name: &str) -> io::Result<()> {
        self.files.remove(name).map(drop).ok_or(ErrorKind::NotFound.into())
    }
}

/// Three to a height, from height 1, each publishing up to `published` bytes.
fn leaves(seed: u64, count: u64, published: usize) -> Vec<Vec<u8>> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    let leaf = |index| {
        let bytes = vec![7; random.random_range(0..=published)];
        encode(&Leaf {
            version: Version,
            height: 1 + index / 3,
            stamp: 0,
            operations: random.random(),
            published: vec![Published { application: b"app".to_vec(), bytes }],
        })
    };
    (0..count).map(leaf).collect()
}

fn head(leaves: &[Vec<u8>]) -> TreeHead {
    let mut frontier = Frontier::default();
    leaves.iter().for_each(|leaf| frontier.push(leaf));
    frontier.head()
}

struct Host {
    files: Memory,
    ledger: Ledger,
}

impl Host {
    fn open(mut files: Memory) -> Self {
        Self { ledger: Ledger::open(&mut files).unwrap(), files }
    }

    fn with(leaves: &[Vec<u8>]) -> Self {
        let mut host = Self::open(Memory::default());
        host.append(0, leaves);
        host.certify(&head(leaves));
        host
    }

    fn append(&mut self, from: u64, leaves: &[Vec<u8>]) {
        self.ledger.append(&mut self.files, from, leaves).unwrap();
    }

    fn certify(&mut self, head: &TreeHead) {
        self.ledger.certify(&mut self.files, head).unwrap();
    }

    fn stretch(&mut self, from: u64, size: u64) -> Stretch {
        self.ledger.stretch(&mut self.files, from, size).unwrap()
    }

    fn fill(&mut self, stretch: &Stretch, head: &TreeHead) -> bool {
        self.ledger.fill(&mut self.files, stretch, head).unwrap()
    }

    /// Returns how many fetches it took.
    fn fetch(&mut self, peer: &mut Self, head: &TreeHead) -> usize {
        let mut fetches = 0;
        while self.ledger.len() < head.size {
            self.fill(&peer.stretch(self.ledger.len(), head.size), head);
            fetches += 1;
            assert!(fetches < 100, "stuck at {}", self.ledger.len());
        }
        fetches
    }

    /// Its files must be those of a host that never met any trouble.
    fn assert_holds(&mut self, leaves: &[Vec<u8>]) {
        self.certify(&head(leaves));
        assert_eq!(self.ledger.len(), leaves.len() as u64);
        assert!(self.files.files == Self::with(leaves).files.files);
    }
}

#[test]
fn an_independent_library_accepts_every_root_and_proof() {
    let leaves = leaves(1, 1100, 40);
    let mut host = Host::with(&leaves[..1030]);
    // These stay in the write buffer.
    host.append(1030, &leaves[1030..]);
    let Host { files, ledger } = &mut host;
    let mut theirs = MemoryBackedTree::<Sha256, Vec<u8>>::new();
    let mut roots = Vec::new();
    for (size, leaf) in (1..).zip(&leaves) {
        theirs.push(leaf.clone());
        let ours = ledger.tree.frontier(files, 0..size).unwrap().head();
        roots.push(RootHash::<Sha256>::new(ours.root.into(), size));
        let root = roots.last().unwrap();
        assert_eq!(*root, theirs.root());
        for index in (0..size).rev().step_by(if size <= 70 { 1 } else { 97 }) {
            let (leaf, path) = ledger.inclusion(files, index, size).unwrap().unwrap();
            assert_eq!(leaf, leaves[index as usize]);
            let path = InclusionProof::from_bytes(path.concat());
            root.verify_inclusion(&leaf, index, &path).unwrap();
            let proof = ledger.consistency(files, index + 1, size).unwrap().unwrap();
            let proof = ConsistencyProof::try_from_bytes(proof.concat()).unwrap();
            root.verify_consistency(&roots[index as usize], &proof).unwrap();
        }
    }
}

#[test]
fn a_query_outside_the_tree_has_no_answer() {
    let Host { files, ledger } = &mut Host::with(&leaves(2, 20, 0));
    for (first, size) in [(0, 21), (21, 20), (0, u64::MAX), (u64::MAX, 20), (1, 0)] {
        assert_eq!(ledger.inclusion(files, first, size).unwrap(), None);
        assert_eq!(ledger.consistency(files, first, size).unwrap(), None);
        assert!(ledger.stretch(files, first, size).unwrap().leaves.is_empty());
    }
    assert_eq!(ledger.inclusion(files, 20, 20).unwrap(), None);
    assert_eq!(ledger.consistency(files, 0, 20).unwrap(), Some(Vec::new()));
}

#[test]
fn a_proof_takes_few_reads_and_the_tree_little_room() {
    let Host { files, ledger } = &mut Host::with(&leaves(3, 1 << 16, 0));
    for index in [0, 12_345, 65_534] {
        files.reads = 0;
        ledger.inclusion(files, index, 65_535).unwrap().unwrap();
        assert!(files.reads <= 4 * 16, "{} reads", files.reads);
    }
    assert!(files.files[NODES].len() < 5 << 16);
}

#[test]
fn certified_leaves_survive_a_power_cut() {
    let leaves = leaves(4, 3000, 2000);
    let mut host = Host::with(&leaves[..2500]);
    host.append(2500, &leaves[2500..]);
    let mut host = Host::open(Memory { files: host.files.synced, ..Memory::default() });
    assert_eq!(host.ledger.len(), 2500);
    host.append(2400, &leaves[2400..]);
    host.assert_holds(&leaves);
}

#[test]
fn a_leaf_larger_than_a_stretch_is_stored_and_served() {
    let mut leaves = leaves(5, 20, 0);
    leaves[3] = vec![1; 3 * STRETCH_BYTES];
    let mut peer = Host::open(Host::with(&leaves).files);
    let mut host = Host::with(&[]);
    assert_eq!(host.fetch(&mut peer, &head(&leaves)), 2);
    host.assert_holds(&leaves);
}

#[test]
fn any_flipped_byte_or_cut_costs_only_the_leaves_from_there_on() {
    let leaves = leaves(6, 35, 3);
    let mut peer = Host::with(&leaves);
    let ends = leaves.iter().scan(file::HEADER as usize, |end, leaf| {
        *end += format::LEAF_PREFIX + leaf.len();
        Some(*end)
    });
    let ends: Vec<_> = ends.collect();
    for name in [LEAVES, NODES] {
        for offset in 0..peer.files.files[name].len() {
            let (mut flipped, mut cut) = (peer.files.clone(), peer.files.clone());
            flipped.file(name)[offset] ^= 0x40;
            cut.file(name).truncate(offset);
            for (files, harmless) in [(flipped, offset < file::HEADER as usize), (cut, false)] {
                let before = ends.partition_point(|&end| end <= offset);
                let kept = if harmless || name == NODES { leaves.len() } else { before };
                let mut host = Host::open(files);
                assert_eq!(host.ledger.len(), kept as u64, "{name} at {offset}");
                host.fetch(&mut peer, &head(&leaves));
                host.assert_holds(&leaves);
            }
        }
    }
}

#[test]
fn damage_to_a_running_ledger_is_never_served_and_is_repaired() {
    let leaves = leaves(7, 100, 3);
    let mut peer = Host::with(&leaves);
    let damages: [fn(&mut Memory, &str); 3] = [
        |files, name| files.file(name)[100] ^= 1,
        |files, name| files.file(name).clear(),
        |files, name| files.remove(name).unwrap(),
    ];
    for damage in damages {
        for (name, served) in [(LEAVES, &[][..]), (NODES, &leaves)] {
            let mut host = Host::with(&leaves);
            damage(&mut host.files, name);
            assert_eq!(host.stretch(0, 100).leaves, served);
            host.fetch(&mut peer, &head(&leaves));
            host.assert_holds(&leaves);
        }
    }
}

#[test]
fn a_file_of_another_version_is_refused_and_left_alone() {
    let mut files = Host::with(&leaves(8, 5, 0)).files;
    files.write(LEAVES, 0, &file::header(2)).unwrap();
    let before = files.files.clone();
    let error = Ledger::open(&mut files).err().unwrap();
    assert!(error.to_string().contains("format version 2"), "{error}");
    assert_eq!(files.files, before);
}

#[test]
fn leaves_beyond_a_gap_join_once_it_is_filled() {
    let leaves = leaves(9, 3000, 2000);
    let mut host = Host::with(&leaves[..7]);
    host.append(2900, &leaves[2900..]);
    host.certify(&head(&leaves[..2950]));
    assert_eq!(host.ledger.len(), 7);
    assert!(host.fetch(&mut Host::with(&leaves), &head(&leaves[..2950])) > 1);
    host.assert_holds(&leaves);
}

#[test]
fn only_the_newest_leaves_wait_beyond_a_gap() {
    let leaves: Vec<_> = (0..9).map(|fill| vec![fill; waiting::WAITING_BYTES / 4]).collect();
    let mut host = Host::with(&[]);
    host.append(1, &leaves[1..]);
    host.append(0, &leaves[..5]);
    assert_eq!(host.ledger.len(), 5);
    host.append(5, &leaves[5..6]);
    assert_eq!(host.ledger.len(), 9);
}

#[test]
fn a_recovery_cuts_held_and_waiting_leaves_for_good() {
    let leaves = leaves(10, 70, 3);
    for height in 0..=20 {
        let mut host = Host::with(&leaves[..60]);
        host.append(61, &leaves[61..]);
        host.ledger.cut_above(&mut host.files, height).unwrap();
        let kept = 3 * height as usize;
        assert_eq!(host.files.synced[LEAVES], Host::with(&leaves[..kept]).files.files[LEAVES]);
        host.append(kept as u64, &leaves[kept..61]);
        host.assert_holds(&leaves[..61]);
    }
}

#[test]
fn no_forged_stretch_is_taken_or_costs_a_leaf() {
    let leaves = leaves(11, 45, 3);
    let (mut peer, head) = (Host::with(&leaves), head(&leaves));
    let mut host = Host::with(&leaves[..10]);
    let stored = host.files.files.clone();
    for end in 11..=45 {
        let proof = peer.ledger.consistency(&mut peer.files, end, 45).unwrap().unwrap();
        let good = Stretch { from: 10, leaves: leaves[10..end as usize].to_vec(), proof };
        assert!(Host::with(&leaves[..10]).fill(&good, &head));
        let mut refuse = |forge: &dyn Fn(&mut Stretch)| {
            let mut forged = good.clone();
            forge(&mut forged);
            assert!(!Host::with(&leaves[..10]).fill(&forged, &head), "{forged:?}");
            assert!(!host.fill(&forged, &head));
        };
        refuse(&|stretch| stretch.from = 9);
        refuse(&|stretch| stretch.from = u64::MAX);
        refuse(&|stretch| stretch.leaves[0][12] ^= 1);
        refuse(&|stretch| stretch.leaves.push(Vec::new()));
        refuse(&|stretch| drop(stretch.leaves.pop()));
        refuse(&|stretch| stretch.proof.push([0; 32]));
        for position in 0..good.proof.len() {
            refuse(&|stretch| stretch.proof[position][0] ^= 1);
            refuse(&|stretch| stretch.proof.truncate(position));
        }
    }
    host.certify(&head);
    assert_eq!(host.files.files, stored);
}

#[test]
fn leaves_of_another_history_are_replaced() {
    let (good, other) = (leaves(12, 90, 3), leaves(13, 90, 3));
    let forked = [&good[..20], &other[20..50]].concat();
    let mut peer = Host::with(&good);

    let mut behind = Host::with(&forked);
    assert_eq!(behind.fetch(&mut peer, &head(&good)), PATIENCE + 1);
    behind.assert_holds(&good);

    let mut level = Host::with(&forked);
    level.certify(&head(&good[..40]));
    assert!(level.stretch(0, 40).leaves.is_empty());
    level.fetch(&mut peer, &head(&good[..40]));
    level.assert_holds(&good[..40]);

    let mut replaying = Host::with(&forked);
    replaying.append(15, &good[15..30]);
    replaying.assert_holds(&good[..30]);
}

#[test]
fn every_call_that_a_full_disk_fails_works_when_it_is_made_again() {
    fn retry<T>(mut call: impl FnMut() -> io::Result<T>) -> T {
        (0..1000).find_map(|_| call().ok()).expect("it never worked")
    }
    let (good, other) = (leaves(14, 600, 2000), leaves(15, 600, 2000));
    let stretch = Host::with(&good).stretch(90, 400);
    for seed in 0..40 {
        let mut files =
            Memory { faults: Some(Xoshiro256PlusPlus::seed_from_u64(seed)), ..Memory::default() };
        let mut ledger = retry(|| Ledger::open(&mut files));
        retry(|| ledger.append(&mut files, 0, &good[..90]));
        retry(|| ledger.append(&mut files, 90, &other[90..]));
        retry(|| ledger.cut_above(&mut files, 30));
        retry(|| ledger.append(&mut files, 400, &good[400..]));
        files.file(NODES)[30] ^= 1;
        assert_eq!(retry(|| ledger.stretch(&mut files, 0, 90)).leaves, good[..90]);
        assert!(retry(|| ledger.fill(&mut files, &stretch, &head(&good[..400]))));
        retry(|| ledger.certify(&mut files, &head(&good)));
        files.faults = None;
        Host { files, ledger }.assert_holds(&good);
    }
}

#[test]
fn leaves_that_a_failed_sync_lost_are_not_counted_after_the_next_one() {
    let all = leaves(1, 20, 10);
    let mut host = Host::with(&all[..12]);
    host.append(12, &all[12..]);
    host.files.loses_a_sync = true;
    assert!(host.ledger.certify(&mut host.files, &head(&all)).is_err());
    host.certify(&head(&all));
    assert_eq!(host.ledger.len(), 12);
}
