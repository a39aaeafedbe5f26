//! The checks that an enclave needs.

use super::{Check, Machine, Verdict};
use splitbft_evidence::Backend;
use std::fs::File;
use std::os::unix::net::UnixStream;

const DEVICE: &str = "dev/sgx_enclave";
const QUOTING_SOCKET: &str = "var/run/aesmd/aesm.socket";
/// Execution at the full quota, while its memory is being moved to grow.
const AMPLE_MEMORY: u64 = 4 << 30;

fn either(holds: bool, good: &str, bad: &str) -> Result<String, String> {
    if holds { Ok(good.into()) } else { Err(bad.into()) }
}

pub(super) fn checks(machine: &Machine, backend: Backend) -> Vec<Check> {
    let severity = |verdict| if backend.needs_sgx() { verdict } else { Verdict::Unused };
    let (processor, needed) = (machine.processor, severity(Verdict::Failed));
    let mebibytes = format!("{} MiB", processor.enclave_memory >> 20);
    let device = File::options().read(true).write(true).open(machine.root.join(DEVICE));
    let service = UnixStream::connect(machine.root.join(QUOTING_SOCKET));
    vec![
        Check::new(
            "sgx",
            either(
                processor.sgx && processor.launch_control,
                "present, with flexible launch control",
                if processor.sgx { "it lacks flexible launch control" } else { "absent, or off" },
            ),
            needed,
            "Enable SGX and unlocked launch control in the firmware, or use a machine that has them.",
        ),
        Check::new(
            "sgx2",
            either(processor.sgx2, "present", "absent"),
            needed,
            "A keep's memory grows as it runs. Use an Ice Lake Xeon or later.",
        ),
        Check::new(
            "device",
            device.map(|_| format!("/{DEVICE} opens")).map_err(|it| format!("/{DEVICE}: {it}")),
            needed,
            "Run Linux 6.0 or later, and put this user in the device's group, usually `sgx`.",
        ),
        Check::new(
            "enclave memory",
            either(processor.enclave_memory >= AMPLE_MEMORY, &mebibytes, &mebibytes),
            severity(Verdict::Warning),
            "With under 4 GiB a large state is paged, slowly. Reserve more in the firmware (PRMRR).",
        ),
        Check::new(
            "quoting service",
            service
                .map(|_| "aesmd answers".into())
                .map_err(|it| format!("/{QUOTING_SOCKET}: {it}")),
            needed,
            "Install sgx-aesm-service with its ECDSA plugin, name your PCCS in \
             /etc/sgx_default_qcnl.conf, and start aesmd.",
        ),
    ]
}
