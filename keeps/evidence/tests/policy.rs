//! The policy's format. The handshake tests in `channels/` hold each rejection.

use splitbft_evidence::{
    Implementation, MAX_POLICY, Owner, Policy, PolicyError, Replica, check_address,
};
use splitbft_wire::roster::Compartment;

fn document(version: u32, extra: &str) -> Vec<u8> {
    let measurement = "ab".repeat(32);
    format!(
        r#"{{"version": {version}, "admissions": {{}}, {extra}
            "attestation": {{"accept_unprotected": true, "vouch_for_launch": false, "sgx": null}},
            "replicas": [{{"id": 0, "address": "a:1", "backend": "wasmtime"}},
                         {{"id": 7, "address": "b:1", "backend": "wasmtime"}}],
            "owners": [{{"name": "ada", "exchange_key": "{measurement}"}}],
            "implementations": [
              {{"compartment": "execution", "language": "rust", "measurement": "{measurement}"}}]}}"#
    )
    .into_bytes()
}

#[test]
fn the_documented_form_is_read_and_written() {
    let (compartment, language) = (Compartment::Execution, "rust".into());
    let modules = vec![Implementation { compartment, language, measurement: [0xab; 32] }];
    let replicas = [(0, "a:1"), (7, "b:1")].map(|(id, address)| Replica::new(id, address));
    let mut policy = Policy::unprotected(modules, replicas.into());
    policy.owners.push(Owner { name: "ada".into(), exchange_key: [0xab; 32] });
    assert_eq!((policy.seat_of(7), policy.seat_of(1)), (Some(1), None));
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

#[test]
fn replicas_share_no_id_or_address() {
    for (from, to, cause) in [
        (r#""id": 7"#, r#""id": 0"#, "the id 0"),
        ("b:1", "A:1", "the address A:1"),
        ("b:1", "b", "host:port"),
    ] {
        let edited = String::from_utf8(document(1, "")).unwrap().replace(from, to);
        let error = Policy::parse(edited.as_bytes()).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}

#[test]
fn an_address_is_a_host_and_a_port_that_can_be_dialled() {
    for good in ["10.0.0.1:7400", "[::1]:7400", "node-1.example.org:65535"] {
        check_address(good).unwrap();
    }
    for bad in
        ["", ":1", "a:0", "127.0.0.1:0", "a:65536", "::1:7400", "a b:1", "tcp://a:1", "\x1b:1"]
    {
        assert!(check_address(bad).is_err(), "{bad:?}");
    }
}
