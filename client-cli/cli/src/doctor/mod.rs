//! `splitbft doctor`: whether this machine can run a replica, and how to mend it if not.

mod host;
mod processor;
mod sgx;
#[cfg(test)]
mod tests;

use crate::exit;
use crate::keep::Launchers;
use processor::Processor;
use serde::Serialize;
use splitbft_evidence::Backend;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(clap::Args)]
#[command(after_help = "\
Exits 1 if a check fails. A warning costs speed or is worth a look, and fails nothing.

Examples:
  splitbft doctor
  splitbft doctor --backend gramine-sgx --dir /var/lib --listen 0.0.0.0:7400")]
#[group(skip)]
pub struct Options {
    /// The backend to check for: wasmtime, enarx, enarx-sgx or gramine-sgx
    #[arg(long, default_value = "wasmtime")]
    backend: Backend,
    /// A directory on the disk that will hold the log
    #[arg(long, value_name = "DIR", default_value = ".")]
    dir: PathBuf,
    /// An address that the node will listen on
    #[arg(long, value_name = "ADDRESS")]
    listen: Option<SocketAddr>,
}

struct Machine {
    /// Where `/dev` and `/var/run` are.
    root: PathBuf,
    processor: Processor,
    launchers: Launchers,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Verdict {
    Ok,
    Warning,
    Failed,
    /// It would fail, but this backend does without it.
    Unused,
}

#[derive(Debug, Serialize)]
struct Check {
    name: &'static str,
    verdict: Verdict,
    found: String,
    fix: Option<&'static str>,
}

impl Check {
    /// `finding` is the good news or the bad. The bad has the verdict `severity`, and `fix`.
    fn new(
        name: &'static str,
        finding: Result<String, String>,
        severity: Verdict,
        fix: &'static str,
    ) -> Self {
        match finding {
            Ok(found) => Self { name, verdict: Verdict::Ok, found, fix: None },
            Err(found) => Self { name, verdict: severity, found, fix: Some(fix) },
        }
    }

    fn line(&self) -> String {
        let Self { name, verdict, found, fix } = self;
        let fix = fix.filter(|_| *verdict != Verdict::Unused);
        let fix = fix.map(|fix| format!("\n{:26}{fix}", "")).unwrap_or_default();
        format!("{:9}{name:17}{found}{fix}", format!("{verdict:?}").to_lowercase())
    }
}

fn examine(machine: &Machine, options: &Options) -> Vec<Check> {
    let mut checks = sgx::checks(machine, options.backend);
    checks.extend([host::launcher(machine, options.backend), host::clock(machine)]);
    checks.extend(options.listen.map(host::port));
    checks.push(host::disk(&options.dir));
    checks
}

pub fn run(options: Options, json: bool) -> anyhow::Result<ExitCode> {
    let (processor, launchers) = (Processor::here(), Launchers::here()?);
    let checks = examine(&Machine { root: "/".into(), processor, launchers }, &options);
    let failed = checks.iter().filter(|check| check.verdict == Verdict::Failed).count();
    let backend = options.backend;
    exit::print(if json {
        serde_json::json!({"backend": backend, "ready": failed == 0, "checks": checks}).to_string()
    } else {
        checks.iter().map(Check::line).collect::<Vec<_>>().join("\n")
    })?;
    anyhow::ensure!(failed == 0, "this machine is not ready for {backend}; see what failed above");
    if !backend.needs_sgx() {
        exit::note(format_args!("Ready for {backend}, which gives no hardware protection."));
    }
    Ok(ExitCode::SUCCESS)
}
