//! The checks that every node needs.

use super::{Check, Machine, Verdict};
use splitbft_evidence::Backend;
use std::io::{self, Write};
use std::net::{SocketAddr, TcpListener};
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

const SYNCS: usize = 15;
/// Every write waits for a sync on a quorum of replicas.
const SLOW_SYNC: Duration = Duration::from_millis(10);

pub(super) fn launcher(machine: &Machine, backend: Backend) -> Check {
    let finding = match machine.launchers.find(backend) {
        Ok(_) if backend == Backend::Wasmtime => Ok("built in".into()),
        Ok(program) => Ok(program.display().to_string()),
        Err(missing) => Err(missing.to_string()),
    };
    Check::new("launcher", finding, Verdict::Failed, "docs/attestation.md says what to install.")
}

pub(super) fn clock(machine: &Machine) -> Check {
    let question = ["show", "--property=NTPSynchronized", "--value"];
    let program = machine.launchers.on_path("timedatectl");
    let answer = program.and_then(|program| Command::new(program).args(question).output().ok());
    let finding = match answer.as_ref().map(|output| output.stdout.trim_ascii()) {
        Some(b"yes") => Ok("synchronized".into()),
        Some(b"no") => Err("not synchronized".into()),
        _ => Err("timedatectl cannot tell whether it is synchronized".into()),
    };
    let fix =
        "Peers refuse a primary whose clock is off. Run `timedatectl set-ntp true`, or chrony.";
    Check::new("clock", finding, Verdict::Warning, fix)
}

pub(super) fn port(address: SocketAddr) -> Check {
    let finding = TcpListener::bind(address).map(|_| format!("{address} is free"));
    let fix = "Stop what listens there, or choose another port or one of this machine's addresses.";
    Check::new("port", finding.map_err(|it| format!("{address}: {it}")), Verdict::Failed, fix)
}

pub(super) fn disk(directory: &Path) -> Check {
    match median_sync(directory) {
        Ok(time) => sync_time(time),
        Err(error) => {
            let finding = Err(format!("cannot write in {}: {error}", directory.display()));
            let fix = "Give --dir a directory that exists, has room, and this user may write.";
            Check::new("disk", finding, Verdict::Failed, fix)
        }
    }
}

pub(super) fn sync_time(time: Duration) -> Check {
    let found = format!("a sync takes {:.1} ms", time.as_secs_f64() * 1e3);
    let finding = if time <= SLOW_SYNC { Ok(found) } else { Err(found) };
    Check::new("disk", finding, Verdict::Warning, "Every write waits for that. Use a local SSD.")
}

fn median_sync(directory: &Path) -> io::Result<Duration> {
    let (mut file, mut times) = (tempfile::tempfile_in(directory)?, [Duration::ZERO; SYNCS]);
    for time in &mut times {
        let start = Instant::now();
        file.write_all(&[1; 4096]).and_then(|()| file.sync_data())?;
        *time = start.elapsed();
    }
    times.sort();
    Ok(times[SYNCS / 2])
}
