//! What Linux enforces on a keep, in case a module escapes from wasmtime.

use crate::Error;
use rustix::process::{
    DumpableBehavior, Signal, set_dumpable_behavior, set_parent_process_death_signal,
};
use seccompiler::SeccompCmpOp::{self, Eq, Le, MaskedEq};
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCondition, SeccompFilter,
    SeccompRule,
};
use std::collections::BTreeMap;

/// The ioctl by which wasmtime finds the pages that an application wrote.
const PAGEMAP_SCAN: u64 = 0xc060_6610;

/// Memory, signal handling for traps, locks, and leaving.
const ALLOWED: &[libc::c_long] = &[
    libc::SYS_brk,
    libc::SYS_clock_gettime,
    libc::SYS_close,
    libc::SYS_exit,
    libc::SYS_exit_group,
    libc::SYS_futex,
    libc::SYS_getrandom,
    libc::SYS_madvise,
    libc::SYS_mremap,
    libc::SYS_munmap,
    libc::SYS_restart_syscall,
    // The cache's thread may only now be starting, and glibc aborts if this fails.
    libc::SYS_rseq,
    libc::SYS_rt_sigaction,
    libc::SYS_rt_sigprocmask,
    libc::SYS_rt_sigreturn,
    libc::SYS_sched_yield,
    libc::SYS_sigaltstack,
];

/// A parent that died before this call has closed stdin, which also ends the keep.
pub fn die_with_parent() -> Result<(), Error> {
    set_parent_process_death_signal(Some(Signal::KILL))
        .map_err(Error::system("tie itself to its parent"))
}

/// Every other system call now fails with EPERM, on every thread. Only a keep that `compiles`
/// applications can still make memory executable.
pub fn confine(compiles: bool) -> Result<(), Error> {
    // The size limit alone does not stop a dump that is piped to a crash reporter.
    set_dumpable_behavior(DumpableBehavior::NotDumpable)
        .map_err(Error::system("disable core dumps"))?;
    let filter = filter(compiles).map_err(Error::system("build its seccomp filter"))?;
    seccompiler::apply_filter_all_threads(&filter)
        .map_err(Error::system("confine itself with seccomp"))
}

fn filter(compiles: bool) -> Result<BpfProgram, BackendError> {
    let only_if = |argument: u8, comparison: SeccompCmpOp, value: u64| {
        let condition = SeccompCondition::new(argument, SeccompCmpArgLen::Dword, comparison, value);
        SeccompRule::new(vec![condition?]).map(|rule| vec![rule])
    };
    let not_executable = only_if(2, MaskedEq(libc::PROT_EXEC as u64), 0)?;
    let mut rules: BTreeMap<_, _> = ALLOWED.iter().map(|call| (*call, Vec::new())).collect();
    rules.extend([
        (libc::SYS_read, only_if(0, Eq, 0)?),
        (libc::SYS_write, only_if(0, Le, 2)?),
        (libc::SYS_ioctl, only_if(1, Eq, PAGEMAP_SCAN)?),
        (libc::SYS_mmap, not_executable.clone()),
        (libc::SYS_mprotect, not_executable.clone()),
    ]);
    if compiles {
        let not_writable = only_if(2, MaskedEq(libc::PROT_WRITE as u64), 0)?;
        rules.insert(libc::SYS_mprotect, [not_executable, not_writable].concat());
        // On Arm, this is how other cores learn of new code.
        rules.insert(libc::SYS_membarrier, Vec::new());
    }
    let refuse = SeccompAction::Errno(libc::EPERM as u32);
    let architecture = std::env::consts::ARCH.try_into()?;
    SeccompFilter::new(rules, refuse, SeccompAction::Allow, architecture)?.try_into()
}
