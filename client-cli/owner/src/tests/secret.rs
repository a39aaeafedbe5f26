use super::fixture::{Fixture, SECRET};
use crate::draft::Draft;
use crate::key::PrivateKey;
use crate::shares::{Dealing, combine};
use crate::{Error, Owner, approve, recovery_step};
use std::fs;
use std::os::unix::fs::PermissionsExt;

#[test]
fn any_two_of_three_shares_make_the_secret_and_one_does_not() {
    let fixture = Fixture::new();
    let roster = fixture.epoch().roster();
    let shares = fixture.owners.each_ref().map(|owner| owner.share(roster).unwrap());
    for (first, second) in (0..9).map(|pair| (pair / 3, pair % 3)) {
        let secret = combine(&[shares[first].clone(), shares[second].clone()], roster);
        assert_eq!(secret.ok(), (first != second).then_some(SECRET));
    }
    let mut false_share = shares[1].clone();
    false_share[5] ^= 1;
    let mut shares = vec![false_share, shares[0].clone(), shares[2].clone()];
    assert_eq!(combine(&shares, roster).ok(), Some(SECRET));
    shares.pop();
    assert!(matches!(combine(&shares, roster), Err(Error::BadShares)));
}

#[test]
fn dealing_again_gives_the_same_shares_and_other_owners_get_others() {
    let Fixture { owners, named, chain, scratch: _scratch } = Fixture::new();
    let mut roster = chain.last().roster().clone();
    let first = owners[1].share(&roster).unwrap();
    let dealt = |roster: &_| {
        let dealing = Dealing::new(&SECRET, roster, &named, &owners[2].key).unwrap();
        dealing.open(roster, &owners[1].key).unwrap()
    };
    assert_eq!(dealt(&roster), first);
    roster.owners.pop();
    assert_ne!(dealt(&roster), first);
}

#[test]
fn shares_from_a_dealer_who_is_no_owner_are_not_taken() {
    let fixture = Fixture::new();
    let (roster, outsider) = (fixture.epoch().roster(), PrivateKey::from_seed(&[1; 32]));
    let dealing = Dealing::new(&[0; 32], roster, &fixture.named, &outsider).unwrap();
    let mut forger = Owner::create(fixture.scratch.path().join("forger")).unwrap();
    forger.store_genesis(fixture.chain.clone(), dealing).unwrap();
    let mut bob = fixture.owners[1].branch(fixture.scratch.path().join("bob again")).unwrap();
    assert!(matches!(bob.join(&forger.public_file(), None), Err(Error::NoShare)));
}

#[test]
fn a_recovery_needs_the_threshold_and_only_its_proposer_gets_the_secret() {
    let mut fixture = Fixture::new();
    let epoch = fixture.epoch().clone();
    let mut proposal = fixture.owners[2].put_forward(fixture.recovery(7, 1), &epoch).unwrap();
    let step = |proposal: &crate::Proposal| {
        recovery_step(proposal.decision.clone(), epoch.roster(), &SECRET, &mut rand::rng())
    };
    assert!(matches!(step(&proposal), Err(Error::Unapproved { signed: 1, needed: 2 })));
    assert!(fixture.owners[2].secret(&proposal, &epoch).is_err());

    for signer in &fixture.owners[..2] {
        let mut copy = proposal.clone();
        signer.sign(&mut copy, &mut signer.explain(&proposal).unwrap()).unwrap();
        proposal.merge(copy).unwrap();
    }
    assert_eq!(fixture.owners[2].secret(&proposal, &epoch).unwrap(), SECRET);
    assert!(matches!(fixture.owners[0].secret(&proposal, &epoch), Err(Error::NotProposer(_))));
    fixture.chain.graft(step(&proposal).unwrap().into()).unwrap();
    assert_eq!((fixture.chain.rank(), fixture.chain.last().start()), ((1, 1), 7));

    // A process that has not heard of the recovery does not undo it.
    let mut slow = Owner::open(fixture.owners[0].directory()).unwrap();
    fixture.owners[0].store(fixture.chain.clone(), Vec::new()).unwrap();
    slow.store(slow.chain().unwrap().clone(), Vec::new()).unwrap();
    assert_eq!(Owner::open(slow.directory()).unwrap().chain().unwrap(), &fixture.chain);
}

#[test]
fn an_owner_never_signs_two_recoveries_with_one_number() {
    let fixture = Fixture::new();
    let sign = |height, number| {
        let owner = Owner::open(fixture.owners[0].directory()).unwrap();
        owner.put_forward(fixture.recovery(height, number), fixture.epoch())
    };
    sign(7, 2).unwrap();
    sign(7, 2).unwrap();
    assert!(matches!(sign(8, 2), Err(Error::CountUsed(2))));
    assert!(matches!(sign(8, 1), Err(Error::CountUsed(2))));
    sign(8, 3).unwrap();
}

#[test]
fn the_key_is_private_is_never_replaced_and_survives_retyping() {
    let scratch = tempfile::tempdir().unwrap();
    let (directory, file) = (scratch.path().join("o"), scratch.path().join("o/owner.key"));
    let key = Owner::create(&directory).unwrap().public_key();
    for path in [&directory, &file] {
        assert_eq!(fs::metadata(path).unwrap().permissions().mode() & 0o077, 0);
    }
    let text = fs::read_to_string(&file).unwrap();
    let (header, digits) = text.trim().split_once('\n').unwrap();
    fs::write(&file, format!("\u{feff}{header}\r\n\r\n{}\r\n", digits.to_uppercase())).unwrap();
    assert_eq!(Owner::create(&directory).unwrap().public_key(), key);

    for (damaged, cause) in [(&text[..50], "cut short"), ("splitbft-owner-2\n", "version 1")] {
        fs::write(&file, damaged).unwrap();
        let error = Owner::create(&directory).err().unwrap().to_string();
        assert!(error.contains(cause) && !error.contains(&digits[..16]), "{error}");
    }
}

#[test]
fn an_owner_keeps_its_share_when_a_file_deals_it_another() {
    let Fixture { mut owners, named, chain, scratch } = Fixture::new();
    let dealing = Dealing::new(&[0; 32], chain.last().roster(), &named, &owners[2].key).unwrap();
    let mut carol = owners[2].branch(scratch.path().join("false")).unwrap();
    carol.store_genesis(chain, dealing).unwrap();
    assert!(matches!(owners[1].join(&carol.public_file(), None), Err(Error::OtherShare)));
}

#[test]
fn no_one_can_divert_the_shares_by_renaming_the_proposer() {
    let fixture = Fixture::new();
    let mut proposal =
        fixture.owners[0].put_forward(fixture.recovery(7, 1), fixture.epoch()).unwrap();
    proposal.proposer = 2;
    assert!(matches!(fixture.owners[1].explain(&proposal), Err(Error::Unsound(_))));
}

#[test]
fn a_removed_owner_gets_no_share_by_proposing_a_recovery_from_its_own_time() {
    let mut fixture = Fixture::new();
    let epoch = fixture.epoch().clone();
    let mut proposal = fixture.owners[0].put_forward(fixture.recovery(7, 2), &epoch).unwrap();
    let mut draft = Draft::new(fixture.recovery(7, 1)).unwrap();
    draft.set_owners(&fixture.named[1..], 2).unwrap();
    let mut removal = draft.finish().unwrap();
    for owner in &fixture.owners {
        approve(&mut removal, epoch.roster(), &owner.key.signing).unwrap();
    }
    let step = recovery_step(removal, epoch.roster(), &SECRET, &mut rand::rng()).unwrap();
    let signers: Vec<_> = step.decision.approvals.iter().map(|approval| approval.owner).collect();
    assert_eq!(signers, [1, 2], "the approvals of those who stay are the ones kept");
    fixture.chain.graft(step.into()).unwrap();

    let bob = &mut fixture.owners[1];
    bob.store(fixture.chain, Vec::new()).unwrap();
    let mut review = bob.explain(&proposal).unwrap();
    assert!(bob.sign(&mut proposal, &mut review).unwrap_err().to_string().contains("removed"));
}
