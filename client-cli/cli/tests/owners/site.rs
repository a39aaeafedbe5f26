//! Nodes and owners in one scratch directory, with no `dev` to look after them.

use crate::common::{
    Node, Output, PATIENCE, Process, Signal, backend, mix, run, splitbft, take_turn,
};
use splitbft_client::Config;
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;
use std::sync::MutexGuard;
use tempfile::TempDir;

pub struct Site {
    pub nodes: BTreeMap<u16, Node>,
    scratch: TempDir,
    _turn: MutexGuard<'static, ()>,
}

impl Site {
    /// Four waiting nodes, the owners' directories, and a cluster.toml for them.
    pub fn new(owners: &[&str], threshold: u8) -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let mut site = Self { nodes: BTreeMap::new(), scratch, _turn: take_turn() };
        let mut text = format!("version = 1\nthreshold = {threshold}\naccept_unprotected = true\n");
        text += &format!("mix = {:?}\nbackend = {:?}\n", mix().name(), backend().name());
        for name in owners {
            text += &format!("[[owner]]\nname = {name:?}\nkey = {:?}\n", site.new_owner(name));
        }
        for id in 0..4 {
            text += &format!("[[replica]]\naddress = {:?}\n", site.start(id));
        }
        fs::write(site.path("cluster.toml"), text).unwrap();
        site
    }

    /// A cluster that the first owner founded and the others joined.
    pub fn founded(owners: &[&str], threshold: u8) -> Self {
        let site = Self::new(owners, threshold);
        site.by(owners[0], "init").exits(0);
        for name in &owners[1..] {
            site.by(name, &format!("owner join {}/cluster.pub", owners[0])).exits(0);
        }
        site
    }

    /// Returns its public key.
    pub fn new_owner(&self, name: &str) -> String {
        self.run(&format!("owner new {name}")).exits(0).text().trim().into()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    pub fn directory(&self, id: u16) -> PathBuf {
        self.path(&format!("replica-{id}"))
    }

    /// Starts a node, at its old address if it had one, and returns the address.
    pub fn start(&mut self, id: u16) -> String {
        let listen = self.nodes.get(&id).map_or("127.0.0.1:0", Node::address);
        let mut arguments = vec!["--listen", listen];
        if !self.path("cluster.toml").exists() {
            arguments.extend(["--mix", mix().language(id).name(), "--backend", backend().name()]);
        }
        let node = Node::start(&self.directory(id), &arguments);
        let address = node.address().into();
        self.nodes.insert(id, node);
        address
    }

    pub fn kill(&mut self, id: u16) {
        self.nodes.get_mut(&id).unwrap().stop(Signal::KILL);
    }

    pub fn restart(&mut self, id: u16) {
        self.kill(id);
        self.start(id);
    }

    fn command(&self, line: &str) -> Command {
        let mut command = splitbft(&line.split(' ').collect::<Vec<_>>());
        command.current_dir(self.scratch.path()).env("SPLITBFT_CLUSTER", "client");
        command
    }

    /// Runs a command in the scratch directory. Its words are split at spaces.
    pub fn run(&self, line: &str) -> Output {
        let mut command = self.command(line);
        if !line.contains("--timeout") {
            command.args(["--timeout", &PATIENCE.as_secs().to_string()]);
        }
        run(&mut command)
    }

    pub fn by(&self, owner: &str, line: &str) -> Output {
        self.run(&format!("{line} --owner {owner}"))
    }

    /// Runs `admit --watch`. Its stdout and stderr go to the returned file.
    pub fn watch(&self, owner: &str) -> (Process, PathBuf) {
        let path = self.path(&format!("{owner}.log"));
        let log = File::create(&path).unwrap();
        let mut command = self.command(&format!("admit --watch --owner {owner}"));
        command.stdout(log.try_clone().unwrap()).stderr(log);
        (Process(command.spawn().unwrap()), path)
    }

    pub fn config(&self) -> Config {
        Config { timeout: PATIENCE, ..Config::load(self.path("client")).unwrap() }
    }

    /// The `replicas` of `status --json`.
    pub fn replicas(&self) -> Vec<serde_json::Value> {
        self.run("status --json").json()["replicas"].as_array().unwrap().clone()
    }

    #[track_caller]
    pub fn assert_holds(&self, key: &str, value: &str) {
        assert_eq!(self.run(&format!("get {key} --raw")).exits(0).text(), value);
    }
}
