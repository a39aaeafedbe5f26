//! A replica's systemd unit.

use super::Placement;

/// `MemoryDenyWriteExecute` is absent because a keep compiles its module.
const HARDENING: &str = "\
DynamicUser=yes
StateDirectoryMode=0700
UMask=0077
LimitCORE=0
NoNewPrivileges=yes
LockPersonality=yes
PrivateTmp=yes
ProtectSystem=strict
ProtectHome=yes
ProtectClock=yes
ProtectControlGroups=yes
ProtectHostname=yes
ProtectKernelLogs=yes
ProtectKernelModules=yes
ProtectKernelTunables=yes
ProtectProc=invisible
RestrictAddressFamilies=AF_INET AF_INET6 AF_UNIX
RestrictNamespaces=yes
RestrictRealtime=yes
SystemCallArchitectures=native
SystemCallFilter=@system-service seccomp
SystemCallErrorNumber=EPERM
";
const WITH_SGX: &str =
    "DevicePolicy=closed\nDeviceAllow=/dev/sgx_enclave rw\nSupplementaryGroups=sgx";

/// The line by which a unit says whose it is.
pub fn mark(placement: &Placement) -> String {
    format!("X-Replica={} {}", placement.replica.id, placement.replica.address)
}

/// `release` is the folder of the binary.
pub fn text(placement: &Placement, service: &str, release: &str) -> String {
    let (id, sgx) = (placement.replica.id, placement.replica.backend.needs_sgx());
    let arguments = placement.arguments(&format!("/var/lib/{service}"), release).join(" ");
    let (after, devices) =
        if sgx { (" aesmd.service", WITH_SGX) } else { ("", "PrivateDevices=yes") };
    let mark = mark(placement);
    let capability = if placement.listen.port() < 1024 { "CAP_NET_BIND_SERVICE" } else { "" };
    format!(
        "# Written by `splitbft deploy`. Put your own settings in a drop-in.
[Unit]
Description=SplitBFT replica {id}
{mark}
Wants=network-online.target
After=network-online.target{after}

[Service]
ExecStart={release}/splitbft {arguments}
Restart=always
RestartSec=2
StateDirectory={service}
CapabilityBoundingSet={capability}
AmbientCapabilities={capability}
{HARDENING}{devices}

[Install]
WantedBy=multi-user.target
"
    )
}
