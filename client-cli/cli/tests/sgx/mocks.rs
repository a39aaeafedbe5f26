//! Stand-ins for Gramine, Enarx and a PCCS. They run ordinary processes, and protect nothing.

use crate::common::read;
use splitbft_mock_sgx::{Authority, ENCLAVE, Machine};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;
use std::time::Duration;
use tempfile::TempDir;
use tiny_http::{Header, Response, Server};

/// Gives the keep an attestation folder of two pipes, and hands that to [`Mocks::quote_all`].
const GRAMINE: &str = r#"
[ $# = 1 ] && command=$(sed -n 's/^loader.argv = .*"\(.*\)"]$/\1/p' "$1.manifest.sgx") || exit 9
folder=$(mktemp -d -p "$MOCKS")
echo dcap > "$folder/attestation_type"
mkfifo "$folder/user_report_data" "$folder/quote"
touch "$folder/wanted"
exec "$SPLITBFT" "${command:-enclave}" --attestation "$folder""#;

/// Has Enarx's real runtime run the module, with no TEE, if it is asked for SGX.
const ENARX: &str = r#"
[ "$1 $2 $3" = "run --backend sgx" ] || exit 9
shift 3
exec "$SPLITBFT-enarx" run --backend nil "$@""#;

pub struct Mocks {
    authority: Arc<Authority>,
    pccs: Arc<Server>,
    folder: TempDir,
}

impl Mocks {
    pub fn new() -> Self {
        let (authority, folder) = (Arc::new(Authority::default()), tempfile::tempdir().unwrap());
        let mocks = Self { authority, pccs: Server::http("127.0.0.1:0").unwrap().into(), folder };
        mocks.program("gramine-sgx", GRAMINE);
        mocks.program("enarx", ENARX);
        mocks.program("gramine-sgx-gen-private-key", r#"touch "$1""#);
        mocks.program("gramine-manifest", r#"cp "$1" "$2""#);
        mocks.program(
            "gramine-sgx-sign",
            r#"cp "$4" "$6" && cp "$MOCKS/splitbft.sig" "${4%.*}.sig""#,
        );
        let write = |name, content: &[u8]| fs::write(mocks.path(name), content).unwrap();
        write("splitbft.sig", &[&[0; 960][..], &ENCLAVE, &[0; 816]].concat());
        write("splitbft.manifest.sgx", b"");
        write("libgcc_s.so.1", b"");
        write("root.pem", mocks.authority.root_pem().as_bytes());
        write("collateral.json", &serde_json::to_vec(&[mocks.authority.collateral()]).unwrap());

        let (authority, folder) = (mocks.authority.clone(), mocks.path(""));
        thread::spawn(move || Self::quote_all(&authority, &folder));
        let (authority, server) = (mocks.authority.clone(), mocks.pccs.clone());
        thread::spawn(move || Self::serve(&authority, &server));
        mocks
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn program(&self, name: &str, script: &str) {
        let variables =
            format!("MOCKS={:?} SPLITBFT={:?}", self.path(""), env!("CARGO_BIN_EXE_splitbft"));
        fs::write(self.path(name), format!("#!/bin/sh\n{variables}\n{script}\n")).unwrap();
        fs::set_permissions(self.path(name), fs::Permissions::from_mode(0o755)).unwrap();
    }

    /// The environment in which a node finds these.
    pub fn environment(&self) -> Vec<(&'static str, String)> {
        let folder = self.folder.path().display();
        let path = format!("{folder}:{}", std::env::var("PATH").unwrap());
        vec![("PATH", path), ("SPLITBFT_ENCLAVE", folder.to_string())]
    }

    /// The lines of an `[sgx]` table, less its enclaves.
    pub fn rules(&self) -> String {
        let (address, root) = (self.pccs.server_addr(), self.path("root.pem"));
        format!("pccs = \"http://{address}\"\ntest_root = {root:?}\n")
    }

    /// What is wrong with the enclaves that start from now on: `debug`, `outdated`, `replayed`.
    pub fn set_flaw(&self, flaw: &str) {
        fs::write(self.path("flaw"), flaw).unwrap();
    }

    fn quote_all(authority: &Authority, mocks: &Path) {
        while let Ok(entries) = fs::read_dir(mocks) {
            for folder in entries.flatten().map(|entry| entry.path()) {
                if fs::remove_file(folder.join("wanted")).is_ok() {
                    let flaw = read(&mocks.join("flaw"));
                    let (debug, outdated) = (flaw == "debug", flaw == "outdated");
                    let mut data = fs::read(folder.join("user_report_data")).unwrap();
                    data[63] ^= u8::from(flaw == "replayed");
                    let machine = Machine { debug, outdated, ..Machine::default() };
                    let quote = authority.quote(machine, &data.try_into().unwrap());
                    fs::write(folder.join("quote"), quote).unwrap();
                }
            }
            thread::sleep(Duration::from_millis(10));
        }
    }

    fn serve(authority: &Authority, server: &Server) {
        let all = authority.collateral();
        let signed = |name, document: &str, signature: &[u8]| {
            format!(r#"{{"{name}":{document},"signature":"{}"}}"#, hex::encode(signature)).into()
        };
        for request in server.incoming_requests() {
            let (body, header, chain): (Vec<u8>, _, &str) =
                match request.url().strip_prefix("/sgx/certification/v4/").unwrap() {
                    "pckcrl?ca=processor&encoding=der" => {
                        (all.pck_crl.clone(), "SGX-PCK-CRL-Issuer-Chain", &all.pck_crl_issuer_chain)
                    }
                    "tcb?fmspc=0F1E2D000000" => (
                        signed("tcbInfo", &all.tcb_info, &all.tcb_info_signature),
                        "TCB-Info-Issuer-Chain",
                        &all.tcb_info_issuer_chain,
                    ),
                    "qe/identity" => (
                        signed("enclaveIdentity", &all.qe_identity, &all.qe_identity_signature),
                        "SGX-Enclave-Identity-Issuer-Chain",
                        &all.qe_identity_issuer_chain,
                    ),
                    "rootcacrl" => (hex::encode(&all.root_ca_crl).into(), "Request-ID", "1"),
                    other => panic!("a PCCS has no {other}"),
                };
            let header = Header::from_bytes(header, chain.replace('\n', "%0A").replace(' ', "%20"));
            request.respond(Response::from_data(body).with_header(header.unwrap())).unwrap();
        }
    }
}

impl Drop for Mocks {
    fn drop(&mut self) {
        self.pccs.unblock();
    }
}
