use super::fixture::{module, replica};
use crate::key::PrivateKey;
use crate::{Choice, ClusterFile, Error};
use splitbft_evidence::Language;
use splitbft_wire::crypto::sha256;
use splitbft_wire::roster::Compartment;
use std::fs;

const MODULE: &[u8] = b"\0asm\x01\0\0\0";

fn sample() -> ClusterFile {
    let key = PrivateKey::from_seed(&[1; 32]).public();
    let modules = vec![module(Compartment::Execution, 0xab)];
    ClusterFile { modules, ..ClusterFile::single(key, (0..4).map(replica).collect()) }
}

fn read_edited(edit: impl Fn(String) -> String) -> Result<ClusterFile, Error> {
    let scratch = tempfile::tempdir().unwrap();
    let path = scratch.path().join(ClusterFile::NAME);
    fs::write(scratch.path().join("new.wasm"), MODULE).unwrap();
    sample().write(&path).unwrap();
    fs::write(&path, edit(fs::read_to_string(&path).unwrap())).unwrap();
    ClusterFile::read(&path)
}

#[test]
fn a_bom_crlf_upper_case_hex_units_and_default_ids_change_nothing() {
    let retyped = |text: String| {
        let text = text
            .replace("abab", "ABAB")
            .replace("diverse", " Diverse")
            .replace("1073741824", "\"1 GiB\"");
        format!("\u{feff}\n{}", text.replace("id = 2\n", "")).replace('\n', "\r\n")
    };
    assert_eq!(read_edited(retyped).unwrap(), sample());
}

#[test]
fn a_module_file_is_found_beside_it() {
    let file = read_edited(|text| text.replace(&"ab".repeat(32), "new.wasm")).unwrap();
    assert_eq!(file.modules[0].measurement, sha256(&[MODULE]));
}

#[test]
fn each_mistake_is_named_with_its_file() {
    for (from, to, cause) in [
        ("quota =", "quorum =", "line 4"),
        ("id = 3", "seat = 3", "unknown field `seat`"),
        ("version = 1", "version = 2\nnew = 1", "version 2"),
        ("accept_unprotected = true", "", "put `accept_unprotected = true`"),
        ("wasmtime", "sgx", "give wasmtime, enarx"),
        ("wasmtime", "enarx-sgx", "put `vouch_for_launch = true`"),
        ("id = 3", "id = 3\nbackend = 'gramine-sgx'", "replica 3 runs on gramine-sgx"),
        ("[[owner]]", "[sgx]\nenclaves = ['ab']\n[[owner]]", "64 hexadecimal"),
        ("[[owner]]", "[sgx]\nenclaves = []\n[[owner]]", "enclaves must list"),
        ("[[owner]]", &format!("{}tcb_statuses = ['Revoked']\n[[owner]]", sgx()), "no TCB status"),
        ("[[owner]]", &format!("{}pccs = 'host:8081'\n[[owner]]", sgx()), "must be a URL"),
        ("[[owner]]", &format!("{}test_root = 'new.wasm'\n[[owner]]", sgx()), "no PEM"),
        ("threshold = 1", "threshold = 2", "must be 1 to 1"),
        ("1073741824", "\"3MiB\"", "from 4MiB"),
        ("1073741824", "-1", "from 4MiB"),
        ("interval = 32", "interval = 0", "1 to 128"),
        ("owner1:", "owner1:00", "mistyped"),
        ("diverse", "mixed", "give diverse, rust"),
        ("language = \"rust\"", "", "missing field `language`"),
        ("id = 3", "id = 0", "the id 0"),
        (":7403", ":7402", "the address"),
        (":7403", "", "host:port"),
        ("[[replica]]\nid = 3\naddress = \"127.0.0.1:7403\"", "", "4 to 16 replicas"),
        ("\"execution\"", "\"executor\"", "is not preparation"),
        (&"ab".repeat(32), ClusterFile::NAME, "not a wasm module"),
    ] {
        let error = read_edited(|text| text.replace(from, to)).unwrap_err().to_string();
        assert!(error.contains(cause) && error.contains(ClusterFile::NAME), "{error}");
    }
}

#[test]
fn a_replicas_choice_overrides_the_clusters_which_overrides_the_mix() {
    let file = read_edited(|text| {
        let text = text.replace("mix =", "execution = \"C\"\nmix =");
        text.replace("id = 2\n", "id = 2\nexecution = \"new.wasm\"\n")
    });
    let layout = file.unwrap().layout;
    let builtin = Choice::Builtin;
    assert_eq!(layout.choice(2, Compartment::Preparation), builtin(Language::AssemblyScript));
    assert_eq!(layout.choice(3, Compartment::Execution), builtin(Language::C));
    let own = layout.choice(2, Compartment::Execution);
    assert!(matches!(own, Choice::File(path) if path.is_absolute() && path.ends_with("new.wasm")));
}

fn sgx() -> String {
    format!("[sgx]\nenclaves = [' {}']\n", "AB".repeat(32))
}

#[test]
fn sgx_rules_are_strict_unless_widened_and_take_any_letter_case() {
    let read = |extra: &str| {
        let table = format!("{}{extra}[[owner]]", sgx());
        let file =
            read_edited(|it| it.replace("[[owner]]", &table).replace("wasmtime", "Gramine-SGX"));
        file.unwrap().attestation.sgx.unwrap()
    };
    assert_eq!((read("").tcb_statuses, read("").advisories), (vec!["UpToDate".into()], vec![]));
    let wider = read("tcb_statuses = ['swhardeningneeded']\nadvisories = ['intel-sa-00615']\n");
    assert_eq!([wider.tcb_statuses, wider.advisories], [["SWHardeningNeeded"], ["INTEL-SA-00615"]]);
    assert_eq!(wider.enclaves[0].0, [0xab; 32]);
}

#[test]
fn a_misspelt_key_at_any_depth_gets_its_line_and_a_suggestion() {
    let sgx = format!("{}advisorys = []\n[[owner]]", sgx());
    for (from, to, line, advice) in [
        ("version", "verison", 1, "did you mean `version`?"),
        ("threshold", "THRESHOLD", 2, "did you mean `threshold`?"),
        ("accept_unprotected", "accept-unprotected", 3, "did you mean `accept_unprotected`?"),
        ("[[owner]]", "[[owners]]", 9, "did you mean `owner`?"),
        ("[[owner]]", &sgx, 11, "did you mean `advisories`?"),
        ("name", "nme", 10, "did you mean `name`?"),
        ("[[replica]]", "[[replicas]]", 13, "did you mean `replica`?"),
        ("address", "addr", 15, "did you mean `address`?"),
        ("source", "sorce", 31, "did you mean `source`?"),
        ("id = 0", "mix = 'c'", 14, "move it above the first [table]"),
        ("quota = ", "quota =\u{a0}", 4, "type a plain one in its place"),
        ("name", "colour", 10, "expected `name` or `key`"),
    ] {
        let error = read_edited(|text| text.replacen(from, to, 1)).unwrap_err().to_string();
        assert!(error.contains(&format!("line {line},")) && error.ends_with(advice), "{error}");
    }
}

#[test]
fn another_encoding_is_named_with_its_fix() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let utf_16 = || "\u{feff}version = 1\r\n".encode_utf16();
    for (bytes, cause) in [
        (utf_16().flat_map(u16::to_le_bytes).collect(), "it is UTF-16"),
        (utf_16().flat_map(u16::to_be_bytes).collect(), "it is UTF-16"),
        (b"version = 1\r\n# caf\xe9\r\n".to_vec(), "line 2 is not UTF-8"),
    ] {
        fs::write(&file, bytes).unwrap();
        let error = ClusterFile::read(file.path()).unwrap_err().to_string();
        assert!(error.contains(cause) && error.ends_with("as UTF-8"), "{error}");
    }
}
