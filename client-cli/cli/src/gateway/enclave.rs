//! A gateway under Gramine. Its host chooses its settings, and its quote tells which.

use super::{Options, announce, connect, listen, runtime};
use crate::exit::Usage;
use crate::keep::{self, EnclaveOptions, Launchers};
use crate::signals;
use crate::store::read_stdin;
use anyhow::{Context, bail, ensure};
use serde::{Deserialize, Serialize};
use splitbft_client::Config;
use splitbft_gateway::limits::MAX_USERS_FILE;
use splitbft_gateway::tls::{Tls, attested};
use splitbft_gateway::{Settings, Url, Users};
use splitbft_wire::crypto::{SigningKey, sha256};
use splitbft_wire::{Digest, encode};
use std::fs::File;
use std::net::SocketAddr;
use std::process::{Command, ExitCode};
use std::time::Duration;

/// The manifest's name, in the folder of the keep's.
const ENCLAVE: &str = "splitbft-gateway";
const MAX_LAUNCH: usize = 5 * MAX_USERS_FILE;

/// What decides whom a gateway serves, and which cluster it believes.
#[derive(Serialize, Deserialize)]
pub struct Trusted {
    cluster_id: Digest,
    users: Option<String>,
    client_ca: Option<String>,
    /// etcd's clients dial these, and send their credentials there.
    advertise: Vec<Url>,
}

/// The enclave's stdin. The same binary writes and reads it.
#[derive(Serialize, Deserialize)]
struct Launch {
    trusted: Trusted,
    endpoints: Vec<String>,
    timeout: Duration,
    listen: SocketAddr,
    json: bool,
}

impl Trusted {
    pub fn new(
        cluster_id: Digest,
        advertise: Vec<Url>,
        credentials: &super::files::Credentials,
    ) -> anyhow::Result<Self> {
        let users = credentials.users()?.map(|users| users.to_text());
        let client_ca = credentials.client_ca()?.map(|pem| pem.trim().replace('\r', ""));
        let trusted = Self { cluster_id, users, client_ca, advertise };
        trusted.check()?;
        Ok(trusted)
    }

    fn check(&self) -> anyhow::Result<()> {
        if self.users.is_none() && self.client_ca.is_none() {
            bail!(Usage(
                "a gateway in an enclave needs --users or --client-ca, or its host could call it"
                    .into()
            ));
        }
        if self.advertise.is_empty() || self.advertise.iter().any(|url| !url.is_secure) {
            bail!(Usage(
                "a gateway in an enclave needs --advertise, with only https:// URLs".into()
            ));
        }
        Ok(())
    }

    pub fn digest(&self) -> Digest {
        let urls: Vec<_> = self.advertise.iter().map(Url::to_string).collect();
        let fields = encode(&(&self.cluster_id, &self.users, &self.client_ca, urls));
        sha256(&[b"splitbft gateway settings 1", &fields])
    }
}

pub(super) fn launch(options: &Options, json: bool) -> anyhow::Result<()> {
    options.connection.refuse_request_options()?;
    let Config { cluster_id, endpoints, timeout, .. } = options.connection.config()?;
    let trusted = Trusted::new(cluster_id, options.advertise.clone(), &options.credentials)?;
    let launchers = Launchers::here()?;
    let folder = launchers.enclave.display();
    if !launchers.enclave.join(format!("{ENCLAVE}.manifest.sgx")).is_file() {
        bail!(Usage(format!(
            "--gramine needs a signed enclave; run `keeps/gramine/sign {folder} gateway`"
        )));
    }
    let missing = || Usage("--gramine needs `gramine-sgx` on the PATH; install Gramine".into());
    let mut command = Command::new(launchers.on_path("gramine-sgx").ok_or_else(missing)?);
    let launch =
        serde_json::to_vec(&Launch { trusted, endpoints, timeout, listen: options.listen, json })?;
    command
        .arg(ENCLAVE)
        .current_dir(&launchers.enclave)
        .stdin(File::open(keep::inherited(&launch)?)?);
    keep::become_launcher(command)
}

/// Makes the TLS key and the principal's key, which never leave this process.
pub fn run(options: EnclaveOptions) -> anyhow::Result<ExitCode> {
    splitbft_keep::gramine::check(&options.attestation)?;
    let input = read_stdin(MAX_LAUNCH)?;
    ensure!(input.len() <= MAX_LAUNCH, "the settings pass their limit of {MAX_LAUNCH} bytes");
    let Launch { trusted, endpoints, timeout, listen: address, json } =
        serde_json::from_slice(&input).context("start this with `splitbft gateway --gramine`")?;
    trusted.check()?;
    crate::logging::Options::default().start();

    let advertise = trusted.advertise.clone();
    let seed = rand::random();
    let claims = (trusted.digest(), SigningKey::from_seed(&seed).public());
    let quote = |data: &_| {
        splitbft_keep::gramine::quote(&options.attestation, data).map_err(|it| it.to_string())
    };
    let (chain, key) = attested::make(&advertise, claims, quote)?;
    let tls = Some(Tls::new(&chain, &key, trusted.client_ca.as_deref())?);
    let users = trusted.users.as_deref().map(Users::parse).transpose().map_err(Usage)?;
    let config = Config { timeout, ..Config::new(trusted.cluster_id, endpoints, seed) };
    runtime()?.block_on(async {
        let stop = signals::stop_requested()?;
        let listener = listen(address, "--listen").await?;
        let gateway =
            connect(listener, Settings { tls, users, advertise, sites: None }, config).await?;
        announce(&gateway, false, json)?;
        crate::exit::note("It serves once an admin has run `splitbft gateway attest`.");
        gateway.serve(stop).await;
        Ok(ExitCode::SUCCESS)
    })
}
