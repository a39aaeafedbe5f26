//! What /proc says of the processes that a test started.

use std::fs;

/// Its state letter and its parent, or none once it has been reaped.
pub fn state_and_parent(pid: u32) -> Option<(String, u32)> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let mut fields = stat.rsplit_once(") ")?.1.split(' ');
    Some((fields.next()?.into(), fields.next()?.parse().ok()?))
}

/// An orphan is reaped by init, which a container may lack, so a zombie counts as dead.
pub fn is_dead(pid: u32) -> bool {
    state_and_parent(pid).is_none_or(|(state, _)| state == "Z")
}

/// The living children of `parent`: the nodes of a `dev`, or the keeps of a node.
pub fn children(parent: u32) -> Vec<u32> {
    let entries = fs::read_dir("/proc").unwrap();
    let all = entries.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    let is_child = |pid: &u32| {
        state_and_parent(*pid).is_some_and(|(state, its)| its == parent && state != "Z")
    };
    all.filter(is_child).collect()
}

/// `root` and all that descend from it.
pub fn family(root: u32) -> Vec<u32> {
    [root].into_iter().chain(children(root).into_iter().flat_map(family)).collect()
}

/// The keep that runs a node's built-in `compartment`.
pub fn keep_of(node: u32, compartment: &str) -> u32 {
    let runs_it =
        |pid: &u32| super::read(format!("/proc/{pid}/cmdline").as_ref()).contains(compartment);
    super::eventually("the node has that keep", || children(node).into_iter().find(runs_it))
}

/// Sends each a SIGKILL. Some die with their parents first.
pub fn kill_all(pids: &[u32]) {
    use rustix::process::{Pid, Signal, kill_process};
    for pid in pids {
        let _ = kill_process(Pid::from_raw(*pid as i32).unwrap(), Signal::KILL);
    }
}
