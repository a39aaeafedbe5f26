//! DCAP quotes: a real one, and made-up ones under a test root. No test here touches hardware.

use serde_json::Value;
use splitbft_evidence::QuoteFault::*;
use splitbft_evidence::{
    Applicant, Attestation, Backend, Collateral, Enclave, Implementation, Origin, Platform, Policy,
    Protection, QuoteFault, Rejection, Replica, Sgx, report_data,
};
use splitbft_mock_sgx::{Authority, ENCLAVE, EXPIRY, Machine};
use splitbft_wire::Version;
use splitbft_wire::frame::Hello;
use splitbft_wire::roster::Compartment::{self, Execution, Preparation};
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

const NOW: u64 = 1_800_000_000;
static AUTHORITY: LazyLock<Authority> = LazyLock::new(Authority::default);

/// The quote of a real enclave that Phala Network ships in `dcap-qvl`, with Intel's collateral.
fn sample() -> (Vec<u8>, Collateral) {
    let arguments = ["metadata", "--format-version=1", "--locked", "--filter-platform=host-tuple"];
    let output = Command::new(env!("CARGO")).args(arguments).output().unwrap();
    let metadata: Value = serde_json::from_slice(&output.stdout).unwrap();
    let package =
        metadata["packages"].as_array().unwrap().iter().find(|it| it["name"] == "dcap-qvl");
    let folder =
        Path::new(package.unwrap()["manifest_path"].as_str().unwrap()).with_file_name("sample");
    let read = |name| std::fs::read(folder.join(name)).unwrap();
    (read("sgx_quote"), serde_json::from_slice(&read("sgx_quote_collateral.json")).unwrap())
}

#[test]
fn a_real_quote_verifies_under_intels_root_while_its_collateral_lasts() {
    const THEN: u64 = 1_751_000_000;
    let (quote, collateral) = sample();
    let sgx = Sgx {
        enclaves: vec![Enclave(quote[112..144].try_into().unwrap())],
        tcb_statuses: vec!["ConfigurationAndSWHardeningNeeded".into()],
        advisories: vec!["INTEL-SA-00289".into(), "intel-sa-00615".into()],
        ..Sgx::default()
    };
    let (data, since) = sgx.verify_enclave(&quote, &collateral, THEN).unwrap();
    assert!(data.starts_with(b"Hello, world!"));
    assert!(Platform::of(&quote).unwrap().is_covered_by(&collateral));
    assert!(sgx.verify_enclave(&quote, &collateral, since).is_ok());
    assert!(matches!(sgx.verify_enclave(&quote, &collateral, since - 1), Err(Invalid(_))));
    assert_eq!(sgx.verify_enclave(&quote, &collateral, NOW), Err(Expired));

    let mut forged = quote.clone();
    forged[368] ^= 1;
    assert!(matches!(sgx.verify_enclave(&forged, &collateral, THEN), Err(Invalid(_))));
    let strict = Sgx { advisories: vec!["INTEL-SA-00289".into()], ..sgx.clone() };
    let open = Advisory("INTEL-SA-00615".into());
    assert_eq!(strict.verify_enclave(&quote, &collateral, THEN), Err(open));
    for cut in (0..quote.len() - 1).step_by(97) {
        assert!(matches!(sgx.verify_enclave(&quote[..cut], &collateral, THEN), Err(Invalid(_))));
    }
}

fn applicant(node: u8, machine: Machine) -> Applicant {
    let keeps = Compartment::ALL.map(|compartment| {
        let (measurement, key) = ([compartment as u8; 32], [node * 3 + compartment as u8; 32]);
        let hello = Hello { version: Version, compartment, key, exchange_key: [node; 32] };
        let quote = AUTHORITY.quote(machine, &report_data(&measurement, &hello));
        Origin::new(Backend::GramineSgx, measurement, quote).with(hello)
    });
    Applicant { keeps, collateral: Some(AUTHORITY.collateral()) }
}

fn good() -> Applicant {
    applicant(0, Machine::default())
}

fn replica() -> Replica {
    Replica { backend: Backend::GramineSgx, ..Replica::new(0, "a:1") }
}

fn policy() -> Policy {
    let module = |compartment, hash| Implementation {
        compartment,
        language: "rust".into(),
        measurement: [hash; 32],
    };
    let mut modules = Compartment::ALL.map(|it| module(it, it as u8)).to_vec();
    modules.push(module(Execution, 0xee));
    let mut policy = Policy::unprotected(modules, vec![replica()]);
    policy.attestation = Attestation { sgx: Some(AUTHORITY.policy()), ..Attestation::default() };
    policy
}

#[track_caller]
fn assert_refused(applicant: Applicant, compartment: Compartment, fault: QuoteFault) {
    let mut policy = policy();
    assert_eq!(
        policy.admit(&replica(), &applicant, NOW),
        Err(Rejection::Quote(compartment, fault))
    );
    assert!(policy.admissions.is_empty());
}

#[test]
fn a_good_quote_is_admitted_and_archived_alike_whatever_the_owners_clock() {
    let (applicant, mut policies) = (good(), [policy(), policy()]);
    policies[0].admit(&replica(), &applicant, NOW).unwrap();
    policies[1].admit(&replica(), &applicant, NOW + 999).unwrap();
    assert_eq!(policies[0].to_document(), policies[1].to_document());
    let archived = Policy::parse(&policies[0].to_document()).unwrap();
    assert_eq!(archived.admissions[&0].keeps, applicant.keeps);

    // A later signer goes by its own clock, and by what the node shows it.
    archived.confirm(&replica(), &applicant.keeps, NOW).unwrap();
    let late = archived.confirm(&replica(), &applicant.keeps, EXPIRY + 1);
    assert_eq!(late, Err(Rejection::Quote(Preparation, Expired)));
    let other = self::applicant(1, Machine::default());
    assert_eq!(archived.confirm(&replica(), &other.keeps, NOW), Err(Rejection::OtherArchive));
}

#[test]
fn a_test_root_is_never_called_protection_and_its_quotes_fail_under_intels() {
    let mut policy = policy();
    assert_eq!(policy.attestation.protection(Backend::GramineSgx), Protection::None);
    policy.attestation.sgx.as_mut().unwrap().test_root.clear();
    assert_eq!(policy.attestation.protection(Backend::GramineSgx), Protection::Sgx);
    assert!(matches!(policy.admit(&replica(), &good(), NOW), Err(Rejection::Quote(_, Invalid(_)))));
}

#[test]
fn a_quote_for_another_module_is_refused() {
    let mut applicant = good();
    applicant.keeps[2].measurement = [0xee; 32];
    assert_refused(applicant, Execution, OtherModule([Execution as u8; 32]));
}

#[test]
fn a_quote_for_other_keys_is_refused() {
    let (mut signing, mut exchange) = (good(), good());
    signing.keeps[0].hello.key[0] ^= 1;
    exchange.keeps[2].hello.exchange_key[0] ^= 1;
    assert_refused(signing, Preparation, OtherKeys);
    assert_refused(exchange, Execution, OtherKeys);
}

#[test]
fn another_keeps_quote_is_refused() {
    let mut thief = good();
    thief.keeps[2].quote = applicant(1, Machine::default()).keeps[2].quote.clone();
    assert_refused(thief, Execution, OtherKeys);
}

#[test]
fn a_debug_enclave_another_enclave_and_an_outdated_platform_are_refused() {
    let sound = Machine::default();
    assert_ne!(ENCLAVE, [9; 32]);
    for (machine, fault) in [
        (Machine { debug: true, ..sound }, Debug),
        (Machine { enclave: [9; 32], ..sound }, OtherEnclave([9; 32])),
        (Machine { outdated: true, ..sound }, Tcb("OutOfDate".into())),
    ] {
        assert_refused(applicant(0, machine), Preparation, fault);
    }
}

#[test]
fn the_allowed_enclave_is_refused_as_32_bit_code_or_with_the_platforms_keys() {
    for flags in [0x01, 0x04, 0x15, 0x25] {
        let keeps = applicant(0, Machine { flags, ..Machine::default() });
        let refusal = policy().admit(&replica(), &keeps, NOW).unwrap_err().to_string();
        assert!(refusal.contains("not 64-bit, or may use"), "{refusal}");
    }
}

#[test]
fn expired_or_missing_collateral_is_refused() {
    let late = policy().admit(&replica(), &good(), EXPIRY + 1);
    assert_eq!(late, Err(Rejection::Quote(Preparation, Expired)));
    assert_refused(good().keeps.into(), Preparation, NoCollateral);
}

#[test]
fn weaker_evidence_is_refused_under_an_sgx_policy_and_on_an_sgx_seat() {
    let on = |backend| {
        let mut applicant = good();
        applicant.keeps[2].backend = backend;
        applicant
    };
    let refusal = policy().admit(&replica(), &on(Backend::Wasmtime), NOW);
    assert_eq!(refusal, Err(Rejection::Unprotected(Execution)));
    let refusal = policy().admit(&replica(), &on(Backend::EnarxSgx), NOW).unwrap_err();
    assert!(refusal.to_string().contains("vouch_for_launch"), "{refusal}");

    let mut lenient = policy();
    (lenient.attestation.accept_unprotected, lenient.attestation.vouch_for_launch) = (true, true);
    for found in [Backend::Wasmtime, Backend::Enarx, Backend::EnarxSgx] {
        let (compartment, expected) = (Execution, Backend::GramineSgx);
        let refusal = lenient.admit(&replica(), &on(found), NOW);
        assert_eq!(refusal, Err(Rejection::Backend { compartment, found, expected }));
    }
}
