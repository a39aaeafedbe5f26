use super::fixture::*;
use crate::connect::dial;
use crate::verifier::Verifier;
use crate::*;
use rustls::sign::CertifiedKey;
use splitbft_evidence::{Applicant, Backend, Policy, QuoteFault, Rejection, report_data};
use splitbft_mock_sgx::{Authority, EXPIRY, Machine};
use splitbft_wire::roster::Compartment::{Confirmation, Execution, Preparation};
use std::sync::Arc;

fn cause<T: std::fmt::Debug>(result: Result<T, Error>) -> Distrust {
    match result {
        Err(Error::Distrusted(cause)) => cause,
        other => panic!("expected a refusal, got {other:?}"),
    }
}

/// Checks that a client, a dialling peer and a listening peer each refuse `suspect`,
/// and that the suspect's own handshake fails too.
async fn assert_refused(suspect: Identity, policy: Policy, expected: Distrust) {
    let (strict, honest) = (trust(&policy), identity(keeps(0)));
    let lenient = trust(&super::fixture::policy());

    let (address, accepted) = listen(&suspect, &lenient).await;
    assert_eq!(cause(connect_client(&address, &strict).await), expected);
    assert!(accepted.await.unwrap().is_err());

    let (address, accepted) = listen(&suspect, &lenient).await;
    assert_eq!(cause(connect_peer(&address, &honest, &strict).await), expected);
    assert!(accepted.await.unwrap().is_err());

    let (address, accepted) = listen(&honest, &strict).await;
    let error = connect_peer(&address, &suspect, &lenient).await.unwrap_err();
    assert!(matches!(error, Error::RefusedByPeer) && error.is_trust_failure(), "{error}");
    assert_eq!(cause(accepted.await.unwrap()), expected);
}

async fn assert_rejected(keeps: [Keep; 3], policy: Policy, expected: Rejection) {
    assert_refused(identity(keeps), policy, Distrust::Evidence(expected)).await;
}

#[tokio::test]
async fn another_module_is_refused_by_its_hash_with_or_without_a_seat() {
    let expected = Rejection::ModuleNotInPolicy(Execution, [0xee; 32]);
    assert!(expected.to_string().contains(&"ee".repeat(32)));
    for index in [1, 9] {
        let mut keeps = keeps(index);
        keeps[2].evidence.measurement = [0xee; 32];
        assert_rejected(keeps, policy(), expected.clone()).await;
    }
}

#[tokio::test]
async fn a_module_that_only_the_policy_allows_is_refused() {
    let (mut keeps, mut policy) = (keeps(1), policy());
    keeps[1].evidence.measurement = [0xcc; 32];
    policy.implementations.push(implementation(&keeps[1].evidence));
    assert_rejected(keeps, policy, Rejection::ModuleNotInRoster(Confirmation, [0xcc; 32])).await;
}

#[tokio::test]
async fn unprotected_keeps_need_a_policy_that_says_so() {
    let mut policy = policy();
    policy.attestation.accept_unprotected = false;
    assert_rejected(keeps(1), policy, Rejection::Unprotected(Preparation)).await;
}

#[tokio::test]
async fn another_backend_than_the_replicas_is_refused() {
    let (keeps, mut policy) = (keeps(1), policy());
    let (found, expected) = (Backend::Wasmtime, Backend::Enarx);
    policy.replicas[1].backend = expected;
    let expected = Rejection::Backend { compartment: Preparation, found, expected };
    assert_rejected(keeps, policy, expected).await;
}

#[tokio::test]
async fn a_seated_keep_is_judged_by_its_quote_and_the_archived_collateral() {
    let (authority, mut policy) = (Authority::default(), policy());
    let quoted = |machine| {
        keeps(1).map(|mut keep| {
            let evidence = &mut keep.evidence;
            let data = report_data(&evidence.measurement, &evidence.hello);
            (evidence.backend, evidence.quote) =
                (Backend::GramineSgx, authority.quote(machine, &data));
            keep
        })
    };
    policy.attestation.sgx = Some(authority.policy());
    policy.replicas[1].backend = Backend::GramineSgx;
    let keeps = quoted(Machine::default()).map(|keep| keep.evidence);
    let applicant = Applicant { keeps, collateral: Some(authority.collateral()) };
    policy.admit(&policy.replicas[1].clone(), &applicant, EXPIRY).unwrap();
    assert_eq!(trust(&policy).judge(&applicant.keeps).unwrap(), 1);

    let debugged = quoted(Machine { debug: true, ..Machine::default() });
    assert_rejected(debugged, policy, Rejection::Quote(Preparation, QuoteFault::Debug)).await;
}

#[tokio::test]
async fn keys_without_a_seat_are_turned_away_but_are_no_trust_failure() {
    let (trust, seated) = (trust(&policy()), identity(keeps(0)));
    let mut other_exchange_key = keeps(1);
    other_exchange_key[2].evidence.hello.exchange_key = [0x77; 32];
    for stranger in [keeps(9), other_exchange_key].map(identity) {
        let (address, _accepted) = listen(&stranger, &trust).await;
        let error = connect_client(&address, &trust).await.unwrap_err();
        assert!(matches!(error, Error::Unseated) && !error.is_trust_failure(), "{error}");

        let (address, accepted) = listen(&seated, &trust).await;
        let error = connect_peer(&address, &stranger, &trust).await.unwrap_err();
        assert!(matches!(error, Error::OtherRoster), "{error}");
        assert!(matches!(accepted.await.unwrap(), Err(Error::Unseated)));
    }
}

#[tokio::test]
async fn keeps_of_two_replicas_are_refused() {
    let ([preparation, confirmation, _], [.., execution]) = (keeps(1), keeps(2));
    assert_rejected([preparation, confirmation, execution], policy(), Rejection::MixedSeats).await;
}

#[tokio::test]
async fn keeps_out_of_order_are_refused() {
    let mut keeps = keeps(1);
    keeps.swap(0, 1);
    let expected = Rejection::Misplaced { expected: Preparation, found: Confirmation };
    assert_rejected(keeps, policy(), expected).await;
}

#[tokio::test]
async fn evidence_bound_to_another_tls_key_is_refused() {
    let key = TlsKey::generate();
    let mut bound = bind(&key, keeps(1));
    bound[2] = bind(&TlsKey::generate(), keeps(1))[2].clone();
    let suspect = Identity::new(key, bound).unwrap();
    let (address, _accepted) = listen(&suspect, None).await;
    assert_eq!(cause(connect_owner(&address).await), Distrust::Binding(Execution));
    assert_refused(suspect, policy(), Distrust::Binding(Execution)).await;
}

#[tokio::test]
async fn evidence_changed_after_binding_is_refused() {
    let (key, mut changed) = (TlsKey::generate(), keeps(1));
    changed[1].evidence.measurement = [0xcc; 32];
    let mut bound = bind(&key, changed);
    bound[1].0 = keeps(1)[1].evidence.clone();
    let suspect = Identity::new(key, bound).unwrap();
    assert_refused(suspect, policy(), Distrust::Binding(Confirmation)).await;
}

#[tokio::test]
async fn a_copied_certificate_is_useless_without_its_key() {
    let (victim, thief) = (identity(keeps(1)), identity(keeps(9)));
    let copy = CertifiedKey::new(victim.0.cert.clone(), thief.0.key.clone());
    assert_refused(Identity(Arc::new(copy)), policy(), Distrust::HandshakeSignature).await;
}

#[tokio::test]
async fn an_ordinary_certificate_is_refused() {
    let plain = Identity::with_extensions(TlsKey::generate(), Vec::new()).unwrap();
    assert_refused(plain, policy(), Distrust::Certificate("it carries no evidence".into())).await;
}

#[tokio::test]
async fn a_peer_must_show_a_certificate() {
    let (address, accepted) = listen(&identity(keeps(0)), &trust(&policy())).await;
    let _dialled = dial(&address, tls::PEER, None, Verifier::Anyone).await;
    assert_eq!(cause(accepted.await.unwrap()), Distrust::Certificate("none was sent".into()));
}

#[test]
fn a_policy_must_list_one_replica_for_each_seat() {
    let mut policy = policy();
    policy.replicas.pop();
    let refused = cause(Trust::new(genesis(&policy)));
    assert!(refused.to_string().contains("lists 3 replicas"), "{refused}");
}
