//! `node.toml`: what a replica's operator chooses.

use crate::exit::Usage;
use anyhow::{Context, ensure};
use serde::Deserialize;
use splitbft_wire::roster::Compartment;
use std::fs::{self, File};
use std::io::{self, Read};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

const FILE: &str = "node.toml";
const VERSION: u32 = 1;
const MAX_FILE: u64 = 64 * 1024;

pub struct Settings {
    pub listen: SocketAddr,
    pub modules: Modules,
}

/// Module files to run in place of the built-in ones.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Modules {
    preparation: Option<PathBuf>,
    confirmation: Option<PathBuf>,
    execution: Option<PathBuf>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Typed {
    #[serde(rename = "version")]
    _version: u32,
    listen: String,
    #[serde(default)]
    modules: Modules,
}

impl Modules {
    pub fn get(&self, compartment: Compartment) -> Option<&Path> {
        [&self.preparation, &self.confirmation, &self.execution][compartment as usize].as_deref()
    }
}

impl Settings {
    pub fn read(directory: &Path) -> Result<Self, Usage> {
        let path = directory.join(FILE);
        let text = File::open(&path).and_then(|file| io::read_to_string(file.take(MAX_FILE + 1)));
        let text = text.map_err(|error| {
            let fix = "--dir names one replica's directory, like D/replica-0";
            Usage(format!("cannot read {}: {error}. {fix}", path.display()))
        })?;
        Self::parse(&text, directory)
            .map_err(|error| Usage(format!("{}: {error:#}", path.display()).trim_end().into()))
    }

    pub fn write(directory: &Path, listen: SocketAddr) -> io::Result<()> {
        fs::write(directory.join(FILE), format!("version = {VERSION}\nlisten = \"{listen}\"\n"))
    }

    fn parse(text: &str, directory: &Path) -> anyhow::Result<Self> {
        #[derive(Deserialize)]
        struct Header {
            version: u32,
        }
        ensure!(text.len() as u64 <= MAX_FILE, "it is over {MAX_FILE} bytes");
        let Header { version } = toml::from_str(text)?;
        ensure!(
            version == VERSION,
            "it has version {version}, but this build reads version {VERSION}"
        );
        let Typed { listen, mut modules, .. } = toml::from_str(text)?;
        let listen = listen.trim().parse().ok().with_context(|| {
            format!("listen = {listen:?} must be an IP address and a port, like \"127.0.0.1:7400\"")
        })?;
        let Modules { preparation, confirmation, execution } = &mut modules;
        for path in [preparation, confirmation, execution].into_iter().flatten() {
            *path = directory.join(&*path);
            ensure!(path.is_file(), "the module {} is not a file", path.display());
        }
        Ok(Self { listen, modules })
    }
}
