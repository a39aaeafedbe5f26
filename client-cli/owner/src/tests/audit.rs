use super::fixture::{Fixture, keep_key};
use crate::{Audit, Reach, approve, successor};
use splitbft_wire::batch::Batch;
use splitbft_wire::history::{Certified, Fetch, History};
use splitbft_wire::roster::Compartment;
use splitbft_wire::vote::{Certificate, Checkpoint, Claim, Kind, Signer, StableCheckpoint};

fn certify(fixture: &Fixture, slot: u64, request: Vec<u8>) -> Certified {
    let batch = Batch { stamp: slot, requests: vec![request] };
    let claim = Claim { view: 0, slot, digest: batch.digest() };
    let sign = |seat| {
        let statement = claim.statement(Kind::Commit, &fixture.epoch().hash, seat);
        Signer { seat, signature: keep_key(seat, Compartment::Confirmation).sign(&statement) }
    };
    let certificate = Certificate { claim, signers: (0..3).map(sign).collect() };
    Certified { certificate, batch: batch.into() }
}

fn five_batches(fixture: &Fixture) -> Vec<Certified> {
    (1..=5).map(|slot| certify(fixture, slot, b"request".into())).collect()
}

/// The verified height of a disk that claims `top`, and serves `disk` two batches at a time.
fn audit(fixture: &Fixture, disk: &[Certified], top: u64) -> u64 {
    let history = History { roster: fixture.epoch().hash, snapshot: None, top };
    let mut audit = Audit::begin(&fixture.chain, &history).unwrap();
    while let Some(Fetch::Batches { after }) = audit.wanted() {
        audit.take(disk[after as usize..].chunks(2).next().unwrap_or_default());
    }
    audit.reach().height
}

#[test]
fn a_disk_counts_for_what_it_proves_and_not_for_what_it_claims() {
    let fixture = Fixture::new();
    assert_eq!(audit(&fixture, &five_batches(&fixture), 5), 5);
    assert_eq!(audit(&fixture, &five_batches(&fixture), u64::MAX), 5);
}

#[test]
fn an_audit_stops_before_the_first_bad_batch() {
    let fixture = Fixture::new();
    let damages: [fn(&mut Vec<Certified>); 4] = [
        |disk| disk[3].batch = Batch::default().into(),
        |disk| disk[3].certificate.signers[1].signature[0] ^= 1,
        |disk| disk[3].certificate.signers.truncate(2),
        |disk| disk.swap(3, 4),
    ];
    for damage in damages {
        let mut disk = five_batches(&fixture);
        damage(&mut disk);
        assert_eq!(audit(&fixture, &disk, 5), 3);
    }
}

#[test]
fn an_audit_stops_before_a_replace_only_if_that_is_approved() {
    let fixture = Fixture::new();
    let (mut disk, mut decision) = (five_batches(&fixture), successor(fixture.epoch()));
    for (owner, height) in fixture.owners.iter().zip([5, 2]) {
        approve(&mut decision, fixture.epoch().roster(), &owner.key.signing).unwrap();
        disk[2] = certify(&fixture, 3, decision.to_replace());
        assert_eq!(audit(&fixture, &disk, 5), height);
    }
}

#[test]
fn a_snapshot_without_its_certificate_is_not_audited() {
    let fixture = Fixture::new();
    let certificate = certify(&fixture, 32, Vec::new()).certificate;
    let snapshot = Some(StableCheckpoint { checkpoint: Checkpoint::default(), certificate });
    let history = History { roster: fixture.epoch().hash, snapshot, top: 32 };
    assert!(Audit::begin(&fixture.chain, &history).is_none());
}

#[test]
fn a_later_recovery_outranks_a_longer_history() {
    let reach = |recoveries, epoch, height| Reach { recoveries, epoch, height, roster: [0; 32] };
    assert!([reach(0, 1, 900), reach(0, 7, 800), reach(1, 2, 10), reach(1, 2, 11)].is_sorted());
}
