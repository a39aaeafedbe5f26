//! `doctor` on mock hosts.

use super::*;
use crate::keep::ENCLAVE_FILES;
use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixListener;
use std::time::Duration;

struct Mock {
    machine: Machine,
    options: Options,
    service: Option<UnixListener>,
    _folder: tempfile::TempDir,
}

impl Mock {
    fn good(backend: Backend) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().to_owned();
        for name in ["dev", "var/run/aesmd"] {
            fs::create_dir_all(root.join(name)).unwrap();
        }
        for name in ["dev/sgx_enclave", "enarx", "gramine-sgx"].into_iter().chain(ENCLAVE_FILES) {
            fs::write(root.join(name), "").unwrap();
        }
        let service = UnixListener::bind(root.join("var/run/aesmd/aesm.socket")).ok();
        let processor =
            Processor { sgx: true, sgx2: true, launch_control: true, enclave_memory: 8 << 30 };
        let launchers =
            Launchers { path: root.clone().into(), beside: root.clone(), enclave: root.clone() };
        let options = Options { backend, dir: root.clone(), listen: "127.0.0.1:0".parse().ok() };
        let machine = Machine { root, processor, launchers };
        let mock = Self { machine, options, service, _folder: folder };
        mock.clock_says("yes");
        mock
    }

    fn clock_says(&self, answer: &str) {
        let program = self.machine.root.join("timedatectl");
        fs::write(&program, format!("#!/bin/sh\necho {answer}\n")).unwrap();
        fs::set_permissions(program, fs::Permissions::from_mode(0o755)).unwrap();
    }

    fn remove(&self, name: &str) {
        fs::remove_file(self.machine.root.join(name)).unwrap();
    }

    /// What is amiss, but for a slow disk, which is the real one's affair.
    fn complaints(&self) -> Vec<(&'static str, Verdict)> {
        let checks = examine(&self.machine, &self.options);
        assert!(checks.iter().all(|check| check.fix.is_some() == (check.verdict != Verdict::Ok)));
        let all = checks.into_iter().map(|check| (check.name, check.verdict));
        all.filter(|it| it.1 != Verdict::Ok && *it != ("disk", Verdict::Warning)).collect()
    }
}

/// One test, since a script that one thread is writing cannot be run while another forks.
#[test]
fn a_good_host_passes_and_each_fault_is_named_alone() {
    use Verdict::{Failed, Unused, Warning};
    for backend in Backend::ALL {
        assert_eq!(Mock::good(backend).complaints(), []);
    }
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    type Fault<'a> = &'a dyn Fn(&mut Mock);
    let faults: [(Fault, _); 11] = [
        (&|mock| mock.machine.processor.sgx = false, ("sgx", Failed)),
        (&|mock| mock.machine.processor.launch_control = false, ("sgx", Failed)),
        (&|mock| mock.machine.processor.sgx2 = false, ("sgx2", Failed)),
        (&|mock| mock.machine.processor.enclave_memory = 94 << 20, ("enclave memory", Warning)),
        (&|mock| mock.remove("dev/sgx_enclave"), ("device", Failed)),
        (&|mock| mock.service = None, ("quoting service", Failed)),
        (&|mock| mock.remove("gramine-sgx"), ("launcher", Failed)),
        (&|mock| mock.remove("splitbft.sig"), ("launcher", Failed)),
        (&|mock| mock.clock_says("no"), ("clock", Warning)),
        (&|mock| mock.options.listen = taken.local_addr().ok(), ("port", Failed)),
        (&|mock| mock.options.dir.push("missing"), ("disk", Failed)),
    ];
    for (fault, complaint) in faults {
        let mut mock = Mock::good(Backend::GramineSgx);
        fault(&mut mock);
        assert_eq!(mock.complaints(), [complaint]);
    }

    // The launcher that has no TEE serves for `enarx`, and never for `enarx-sgx`.
    let mut mock = Mock::good(Backend::EnarxSgx);
    mock.remove("enarx");
    mock.remove("dev/sgx_enclave");
    fs::write(mock.machine.root.join(Launchers::STAND_IN), "").unwrap();
    assert_eq!(mock.complaints(), [("device", Failed), ("launcher", Failed)]);
    mock.options.backend = Backend::Enarx;
    assert_eq!(mock.complaints(), [("device", Unused)]);

    let verdicts = [1, 50].map(|time| host::sync_time(Duration::from_millis(time)).verdict);
    assert_eq!(verdicts, [Verdict::Ok, Warning]);
}
