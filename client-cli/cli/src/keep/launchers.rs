//! Finds the programs that launch keeps. A backend that is missing is an error, never a fallback.

use crate::exit::Usage;
use splitbft_evidence::Backend;
use std::env;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

/// What `keeps/gramine/sign` puts beside the binary.
pub const ENCLAVE_FILES: [&str; 3] = ["splitbft.manifest.sgx", "splitbft.sig", "libgcc_s.so.1"];

pub struct Launchers {
    /// As in `PATH`.
    pub path: OsString,
    /// The folder of this binary.
    pub beside: PathBuf,
    /// The folder of the signed enclave.
    pub enclave: PathBuf,
}

impl Launchers {
    /// What `make enarx` builds.
    pub const STAND_IN: &str = "splitbft-enarx";

    pub fn here() -> io::Result<Self> {
        let beside = env::current_exe()?.parent().map(Path::to_owned).unwrap_or_default();
        let enclave = env::var_os("SPLITBFT_ENCLAVE").map_or_else(|| beside.clone(), Into::into);
        Ok(Self { path: env::var_os("PATH").unwrap_or_default(), beside, enclave })
    }

    pub fn on_path(&self, name: &str) -> Option<PathBuf> {
        let folders = env::split_paths(&self.path).filter(|folder| folder.is_absolute());
        folders.map(|folder| folder.join(name)).find(|program| program.is_file())
    }

    /// The program that runs a keep on `backend`.
    pub fn find(&self, backend: Backend) -> Result<PathBuf, Usage> {
        let stand_in = Some(self.beside.join(Self::STAND_IN)).filter(|program| program.is_file());
        let (found, fix) = match backend {
            Backend::Wasmtime => return Ok(self.beside.join("splitbft")),
            Backend::Enarx => (
                self.on_path("enarx").or(stand_in),
                "`enarx` on the PATH, or the launcher that `make enarx` builds beside splitbft",
            ),
            Backend::EnarxSgx => (self.on_path("enarx"), "`enarx` on the PATH; install Enarx"),
            Backend::GramineSgx => {
                self.check_enclave()?;
                (self.on_path("gramine-sgx"), "`gramine-sgx` on the PATH; install Gramine")
            }
        };
        found.ok_or_else(|| Usage(format!("the backend {backend} needs {fix}")))
    }

    pub fn check_enclave(&self) -> Result<(), Usage> {
        let missing = ENCLAVE_FILES.into_iter().find(|name| !self.enclave.join(name).is_file());
        missing.map_or(Ok(()), |name| {
            Err(Usage(format!(
                "the backend gramine-sgx needs {name} in {}; run keeps/gramine/sign on that \
                 folder, or name another in SPLITBFT_ENCLAVE",
                self.enclave.display()
            )))
        })
    }
}
