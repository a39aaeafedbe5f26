//! Replicas as systemd services, installed over ssh.

use super::{Placement, State, Target, program, unit};
use crate::exit::Usage;
use crate::keep::{ENCLAVE_FILES, Launchers};
use anyhow::Context;
use splitbft_evidence::Backend;
use splitbft_owner::{Choice, read_module};
use splitbft_wire::crypto::sha256;
use splitbft_wire::roster::Compartment;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use tokio::process::Command;

/// A host must get neither this user's agent nor a way back through a forwarded port.
const SETTINGS: [&str; 6] = [
    "BatchMode=yes",
    "ClearAllForwardings=yes",
    "ConnectTimeout=10",
    "ForwardAgent=no",
    "ForwardX11=no",
    "ServerAliveInterval=10",
];
const AS_ROOT: &str = r#"[ "$(id -u)" = 0 ] && exec sh -ec "$0"; exec sudo -n sh -ec "$0""#;

struct File {
    name: String,
    content: Vec<u8>,
    hash: String,
}

impl File {
    fn new(name: impl Into<String>, content: Vec<u8>) -> Rc<Self> {
        Rc::new(Self { name: name.into(), hash: hex::encode(sha256(&[&content])), content })
    }
}

/// What one replica's host gets. Names go by the port, which no two nodes of a host share.
struct Release {
    files: Vec<Rc<File>>,
    /// Holds `folder`, and the hash of the unit that was last started.
    home: String,
    /// Named for its content, so that a running node's files never change.
    folder: String,
    service: String,
    unit: Rc<File>,
}

pub struct Ssh {
    config: Option<PathBuf>,
    releases: BTreeMap<u16, Release>,
}

fn read(path: &Path) -> anyhow::Result<Vec<u8>> {
    std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))
}

impl Release {
    fn new(placement: &Placement, binary: &Rc<File>) -> anyhow::Result<Self> {
        let (launchers, mut files) = (Launchers::here()?, vec![binary.clone()]);
        let stand_in = launchers.beside.join(Launchers::STAND_IN);
        match placement.replica.backend {
            Backend::Enarx if stand_in.is_file() => {
                files.push(File::new(Launchers::STAND_IN, read(&stand_in)?));
            }
            Backend::GramineSgx => {
                launchers.check_enclave()?;
                for name in ENCLAVE_FILES {
                    files.push(File::new(name, read(&launchers.enclave.join(name))?));
                }
            }
            _ => {}
        }
        for (compartment, choice) in Compartment::ALL.into_iter().zip(&placement.modules) {
            if let Choice::File(path) = choice {
                files.push(File::new(format!("{}.wasm", compartment.name()), read_module(path)?));
            }
        }
        let listing: String = files.iter().flat_map(|file| [&*file.name, &file.hash]).collect();
        let port = placement.listen.port();
        let (home, service) = (format!("/opt/splitbft/{port}"), format!("splitbft-{port}"));
        let folder = format!("{home}/{}", hex::encode(&sha256(&[listing.as_bytes()])[..8]));
        let text = unit::text(placement, &service, &folder);
        let unit = File::new(format!("/etc/systemd/system/{service}.service"), text.into());
        Ok(Self { files, home, folder, service, unit })
    }
}

impl Ssh {
    pub fn new(config: Option<&Path>, placements: &[Placement]) -> anyhow::Result<Self> {
        let mut places = BTreeSet::new();
        if let Some(twice) =
            placements.iter().find(|it| !places.insert((&it.host, it.listen.port())))
        {
            let cause = format!("two replicas have the host {} and one port; mend one", twice.host);
            return Err(Usage(cause).into());
        }
        let binary = File::new("splitbft", read(Path::new("/proc/self/exe"))?);
        let releases = placements.iter().map(|it| Ok((it.replica.id, Release::new(it, &binary)?)));
        let releases = releases.collect::<anyhow::Result<_>>()?;
        Ok(Self { config: config.map(Path::to_owned), releases })
    }

    /// Runs `script` as root.
    async fn run(&self, host: &str, script: &str, input: &[u8]) -> anyhow::Result<String> {
        let mut command = Command::new("ssh");
        command.args(self.config.iter().flat_map(|config| [Path::new("-F"), config]));
        command.args(SETTINGS.map(|setting| format!("-o{setting}"))).args(["-T", "--", host]);
        program::run(command.arg(shlex::try_join(["sh", "-c", AS_ROOT, script])?), input).await
    }
}

/// A script that puts its input at `path` whole, or not at all.
fn install(path: &str, file: &File, mode: &str) -> String {
    let hash = &file.hash;
    format!(
        "cat > {path}.new; echo '{hash}  {path}.new' | sha256sum -c --quiet -
         chmod {mode} {path}.new; sync {path}.new; mv {path}.new {path}\n"
    )
}

impl Target for Ssh {
    async fn state(&self, placement: &Placement) -> anyhow::Result<State> {
        let Release { home, service, unit, .. } = &self.releases[&placement.replica.id];
        let File { name: path, hash, .. } = &**unit;
        let mark = shlex::try_quote(&unit::mark(placement))?.into_owned();
        let script = format!(
            r#"if ! [ -e {path} ]; then echo missing
               elif ! grep -qxF {mark} {path}; then echo foreign
               elif ! systemctl is-active --quiet {service}; then echo stopped
               elif [ "$(sha256sum < {path})" = '{hash}  -' ] && grep -qs {hash} {home}/started
               then echo current
               else echo outdated; fi"#
        );
        match self.run(&placement.host, &script, &[]).await?.lines().last() {
            Some("missing") => Ok(State::Missing),
            Some("outdated") => Ok(State::Outdated),
            Some("stopped") => Ok(State::Stopped),
            Some("current") => Ok(State::Current),
            Some("foreign") => anyhow::bail!(
                "its {path} is not replica {}'s. Check `host`, or remove that unit if it is stale",
                placement.replica.id
            ),
            other => anyhow::bail!("it answered {other:?}; check that its login runs a shell"),
        }
    }

    async fn prepare(&self, placement: &Placement) -> anyhow::Result<()> {
        let Release { files, folder, .. } = &self.releases[&placement.replica.id];
        let (host, backend) = (&placement.host, placement.replica.backend);
        let list = format!("umask 022; mkdir -p {folder}; ls {folder}");
        let present = self.run(host, &list, &[]).await?;
        for file in files.iter().filter(|file| present.lines().all(|name| name != file.name)) {
            let script = install(&format!("{folder}/{}", file.name), file, "755");
            self.run(host, &script, &file.content).await?;
        }
        let doctor = format!("{folder}/splitbft doctor --backend {backend} --dir /var/lib");
        self.run(host, &doctor, &[]).await.map(drop)
    }

    async fn start(&self, placement: &Placement) -> anyhow::Result<()> {
        let Release { home, folder, service, unit, .. } = &self.releases[&placement.replica.id];
        let script = format!(
            "{}systemctl daemon-reload; systemctl enable --quiet {service}
             systemctl restart {service}; echo {} > {home}/started
             sync -f {folder} {}
             for old in {home}/*/; do [ $old = {folder}/ ] || rm -r $old; done",
            install(&unit.name, unit, "644"),
            unit.hash,
            unit.name,
        );
        self.run(&placement.host, &script, &unit.content).await.map(drop)
    }
}
