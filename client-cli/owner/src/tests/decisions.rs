use super::fixture::{Fixture, keeps, module, replica};
use crate::draft::Draft;
use crate::watch::{Allowances, is_gone};
use crate::{Error, NamedOwner};
use splitbft_evidence::{Backend, Enclave, Sgx};
use splitbft_wire::link::HostStatus;
use splitbft_wire::roster::Compartment::Execution;
use std::time::{Duration, Instant};

/// What bob reads in alice's proposal.
fn read(fixture: &Fixture, edit: impl FnOnce(&mut Draft)) -> String {
    let mut draft = fixture.draft();
    edit(&mut draft);
    let proposal = fixture.owners[0].put_forward(draft.finish().unwrap(), fixture.epoch()).unwrap();
    fixture.owners[1].explain(&proposal).unwrap().changes.join("\n")
}

#[test]
fn a_signer_reads_exactly_what_changes() {
    let fixture = Fixture::new();
    assert_eq!(
        read(&fixture, |draft| draft.reseat(2, &keeps(9)).unwrap()),
        "Give replica 2's seats to the new keeps at 127.0.0.1:7402."
    );
    assert_eq!(
        read(&fixture, |draft| draft.allow(&module(Execution, 0xee))),
        format!("Allow the execution module {} (rust).", "ee".repeat(32))
    );
    let swapped = read(&fixture, |draft| {
        draft.remove(0);
        draft.add(replica(4), &keeps(4)).unwrap();
    });
    assert!(swapped.starts_with("Remove replica 0 at 127.0.0.1:7400.\nAdd replica 4 at"));
    assert!(!swapped.contains("replica 1"), "a shifted seat is no change: {swapped}");
}

#[test]
fn nothing_can_be_slipped_into_a_proposal_unread() {
    let fixture = Fixture::new();
    fn sgx(draft: &mut Draft) -> &mut Sgx {
        draft.policy.attestation.sgx.get_or_insert_default()
    }
    type Edit = fn(&mut Draft);
    let edits: [(Edit, &str); 14] = [
        (
            |draft| {
                let mut fresh = keeps(9);
                fresh.keeps.iter_mut().for_each(|keep| keep.backend = Backend::Enarx);
                draft.policy.replicas[1].backend = Backend::Enarx;
                draft.reseat(1, &fresh).unwrap();
            },
            "from wasmtime to enarx",
        ),
        (|draft| draft.policy.attestation.vouch_for_launch = true, "may vouch"),
        (|draft| sgx(draft).enclaves.push(Enclave([0xab; 32])), "enclaves from [] to [abab"),
        (|draft| sgx(draft).test_root.push(1), "chain to from Intel's to one"),
        (|draft| draft.roster.root_principal[0] ^= 1, "root's public key"),
        (|draft| draft.roster.owner_threshold = 1, "must sign from 2 to 1"),
        (|draft| draft.roster.owner_threshold = 3, "It is not rotated"),
        (|draft| draft.roster.behaviour += 1, "behaviour"),
        (|draft| draft.roster.members[1].exchange_key[0] ^= 1, "replica 1's seats"),
        (|draft| draft.roster.members[3].holders[0].measurements.push([7; 32]), "may run"),
        (|draft| draft.policy.owners[2].exchange_key = [9; 32], "Add the owner \"carol\""),
        (|draft| draft.policy.replicas[0].address = "127.0.0.1:9".into(), "Move replica 0"),
        (
            |draft| draft.policy.implementations[2].language = "c".into(),
            "3's execution from rust to c",
        ),
        (|draft| draft.policy.implementations[0].language = "\x1b[2J".into(), "\\u{1b}[2J"),
    ];
    for (edit, words) in edits {
        let text = read(&fixture, edit);
        assert!(text.contains(words), "no {words:?} in {text:?}");
    }
}

#[test]
fn seated_keys_cannot_be_relabelled_as_another_backends() {
    let fixture = Fixture::new();
    let mut draft = fixture.draft();
    draft.policy.replicas[2].backend = Backend::GramineSgx;
    let proposal = fixture.owners[0].put_forward(draft.finish().unwrap(), fixture.epoch()).unwrap();
    let refusal = fixture.owners[1].explain(&proposal).unwrap_err().to_string();
    assert!(refusal.contains("keeps of its former backend"), "{refusal}");
}

#[test]
fn a_proposal_that_was_changed_after_signing_is_refused() {
    let fixture = Fixture::new();
    let decision = fixture.draft().finish().unwrap();
    let mut proposal = fixture.owners[0].put_forward(decision, fixture.epoch()).unwrap();
    let mut review = fixture.owners[1].explain(&proposal).unwrap();
    proposal.decision.roster.root_principal[0] ^= 1;
    assert!(matches!(fixture.owners[1].explain(&proposal), Err(Error::Unsound(_))));
    assert!(matches!(fixture.owners[1].sign(&mut proposal, &mut review), Err(Error::Unsound(_))));
}

#[test]
fn a_draft_out_of_bounds_is_refused() {
    let fixture = Fixture::new();
    let finish = |edit: &dyn Fn(&mut Draft)| {
        let mut draft = fixture.draft();
        edit(&mut draft);
        draft.finish()
    };
    assert!(matches!(finish(&|draft| draft.remove(0)), Err(Error::Replicas(3))));
    let grow = |draft: &mut Draft| {
        (4..17).for_each(|id| draft.add(replica(id.into()), &keeps(id)).unwrap());
    };
    assert!(matches!(finish(&grow), Err(Error::Replicas(17))));
    assert!(finish(&|draft| draft.retire(&[Execution as u8; 32]).unwrap()).is_err());

    let copied = finish(&|draft| draft.reseat(3, &keeps(1)).unwrap());
    assert!(matches!(copied, Err(Error::SameKeep(1, 3))));
    let mut endless = fixture.recovery(7, 1);
    endless.roster.kept.as_mut().unwrap().revision_floor = (1 << 62) + 1;
    let proposed = fixture.owners[0].put_forward(endless, fixture.epoch());
    assert!(matches!(proposed, Err(Error::Unsound(_))));

    let modules = || (100..120).map(|hash| module(Execution, hash));
    assert!(finish(&|draft| modules().for_each(|module| draft.allow(&module))).is_err());
    let rotated = finish(&|draft| modules().for_each(|new| draft.allow_making_room(&new).unwrap()));
    let allowed = &rotated.unwrap().roster.members[0].holders[2].measurements;
    assert_eq!((allowed[0], allowed.len()), ([104; 32], 16));

    let twice = [fixture.named[0].clone(), NamedOwner { name: "x".into(), ..fixture.named[0] }];
    assert!(fixture.draft().set_owners(&twice, 1).is_err());
}

#[test]
fn a_module_in_another_language_is_allowed_on_no_seat_until_the_owners_seat_it() {
    let mut draft = Fixture::new().draft();
    let (before, mut other, mut newcomer) =
        (draft.roster.members.clone(), module(Execution, 0xcc), keeps(9));
    other.language = "c".into();
    draft.allow(&other);
    assert_eq!(draft.roster.members, before);
    newcomer.keeps[2].measurement = other.measurement;
    draft.reseat(1, &newcomer).unwrap();
    assert_eq!(draft.roster.members[1].holder(Execution).measurements, [other.measurement]);
}

#[test]
fn one_liar_in_four_can_neither_evict_a_seat_nor_protect_it() {
    let rules = Fixture::new().epoch().roster().rules();
    let gone = |hearing: &[bool]| {
        let status = |&hears: &bool| HostStatus {
            pid: 0,
            roster: rules.roster,
            epoch: 0,
            view: 0,
            primary: false,
            ready: true,
            executed: 0,
            checkpoint: 0,
            state_digest: [0; 32],
            ledger: Default::default(),
            signed: None,
            importing: None,
            hears: if hears { vec![3] } else { Vec::new() },
        };
        is_gone(3, hearing.iter().map(status).collect::<Vec<_>>().iter(), rules)
    };
    assert!(gone(&[true, false, false]));
    assert!(!gone(&[false, true, true]));
    assert!(!gone(&[false]));
}

#[test]
fn a_replica_that_keeps_restarting_is_admitted_twenty_times_and_then_hourly() {
    let (mut allowances, start) = (Allowances::default(), Instant::now());
    let mut admitted = |replica, hours: u64| {
        let now = start + Duration::from_secs(3600 * hours);
        let mut admit =
            || (!allowances.is_spent(replica, now)).then(|| allowances.spend(replica, now));
        std::iter::from_fn(&mut admit).count()
    };
    assert_eq!([admitted(0, 0), admitted(1, 0), admitted(0, 1), admitted(0, 99)], [20, 20, 1, 20]);
}
