//! The policy's format. The handshake tests in `channels/` hold each rejection.

use splitbft_evidence::{Implementation, MAX_POLICY, Policy, PolicyError};
use splitbft_wire::roster::Compartment;

fn document(version: u32, extra: &str) -> Vec<u8> {
    let measurement = "ab".repeat(32);
    format!(
        r#"{{"version": {version}, "backends": ["wasmtime"], "accept_unprotected": true, {extra}
            "implementations": [
              {{"compartment": "execution", "language": "rust", "measurement": "{measurement}"}}]}}"#
    )
    .into_bytes()
}

#[test]
fn the_documented_form_is_read_and_written() {
    let policy = Policy::unprotected(vec![Implementation {
        compartment: Compartment::Execution,
        language: "rust".into(),
        measurement: [0xab; 32],
    }]);
    assert_eq!(Policy::parse(&document(1, "")).unwrap(), policy);
    assert_eq!(Policy::parse(&policy.to_document()).unwrap(), policy);
}

#[test]
fn an_unknown_rule_is_refused_by_name() {
    let error = Policy::parse(&document(1, r#""minimum_tcb": 7,"#)).unwrap_err();
    assert!(error.to_string().contains("minimum_tcb"), "{error}");
}

#[test]
fn a_later_version_is_named_before_its_new_fields() {
    let error = Policy::parse(&document(2, r#""minimum_tcb": 7,"#));
    assert!(matches!(error, Err(PolicyError::Version(2))));
}

#[test]
fn an_oversized_document_is_refused() {
    let error = Policy::parse(&document(1, &" ".repeat(MAX_POLICY)));
    assert!(matches!(error, Err(PolicyError::TooLarge(_))));
}
