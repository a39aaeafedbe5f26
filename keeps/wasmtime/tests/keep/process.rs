//! `serve`, in a child process: this test program, running [`child`].

use crate::{RUNNER, SERVE, builtins, compartment};
use splitbft_evidence::{Evidence, Opening};
use splitbft_wire::crypto::sha256;
use splitbft_wire::frame::{self, Hello};
use splitbft_wire::roster::Compartment;
use splitbft_wire::{Version, decode};
use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{self, Child, ChildStdout, Command, Stdio};
use std::{env, fs};
use tempfile::NamedTempFile;

const MODULE_VARIABLE: &str = "KEEP_TEST_MODULE";
const CACHE_VARIABLE: &str = "KEEP_TEST_CACHE";

#[test]
#[ignore = "the other tests run this as their keep process"]
fn child() {
    let Some(path) = env::var_os(MODULE_VARIABLE) else { return };
    let (wasm, program) = (fs::read(&path).unwrap(), env::current_exe().unwrap());
    // The test harness has written no NUL, so this marks where the keep's output starts.
    let mut stdout = std::io::stdout();
    stdout.write_all(&[0]).and_then(|()| stdout.flush()).unwrap();
    let cache = env::var_os(CACHE_VARIABLE).map(PathBuf::from);
    if let Err(error) = splitbft_keep::serve(&wasm, &builtins(), cache.as_deref()) {
        eprintln!("{error}");
        process::exit(1);
    }
    let attempts = [
        ("file", fs::File::open(&path).map(drop)),
        ("socket", std::os::unix::net::UnixDatagram::unbound().map(drop)),
        ("program", Command::new(&program).arg("--list").spawn().map(drop)),
        (
            "exec",
            Err(std::os::unix::process::CommandExt::exec(Command::new(program).arg("--list"))),
        ),
        ("code", protect_a_page(libc::PROT_READ | libc::PROT_EXEC)),
        ("writable code", protect_a_page(libc::PROT_WRITE | libc::PROT_EXEC)),
    ];
    for (what, outcome) in attempts {
        eprintln!("{what}: {:?}", outcome.map_err(|error| error.kind()));
    }
    process::exit(0);
}

#[allow(unsafe_code)]
fn protect_a_page(protection: libc::c_int) -> std::io::Result<()> {
    // SAFETY: the page is newly mapped here, and nothing ever refers to it.
    let status = unsafe {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        libc::mprotect(libc::mmap(std::ptr::null_mut(), 1, 0, flags, -1, 0), 1, protection)
    };
    if status == 0 { Ok(()) } else { Err(std::io::Error::last_os_error()) }
}

struct Keep {
    process: Child,
    stdout: BufReader<ChildStdout>,
    _module: NamedTempFile,
}

impl Keep {
    fn start(wasm: &[u8]) -> Self {
        Self::cached(wasm, None)
    }

    fn cached(wasm: &[u8], cache: Option<&Path>) -> Self {
        let mut module = NamedTempFile::new().unwrap();
        module.write_all(wasm).unwrap();
        let mut process = Command::new(env::current_exe().unwrap())
            .args(["process::child", "--exact", "--ignored", "--nocapture"])
            .env(MODULE_VARIABLE, module.path())
            .envs(cache.map(|folder| (CACHE_VARIABLE, folder)))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut stdout = BufReader::new(process.stdout.take().unwrap());
        stdout.skip_until(0).unwrap();
        Self { process, stdout, _module: module }
    }

    fn read(&mut self, length: usize) -> Vec<u8> {
        let mut bytes = vec![0; length];
        self.stdout.read_exact(&mut bytes).unwrap();
        bytes
    }

    fn frame(&mut self) -> Vec<u8> {
        let length = u32::from_le_bytes(self.read(4).try_into().unwrap());
        self.read(length as usize)
    }

    fn send(&mut self, bytes: &[u8]) {
        self.process.stdin.as_mut().unwrap().write_all(bytes).unwrap();
    }

    /// Closes stdin. Returns the exit code and stderr.
    fn finish(self) -> (Option<i32>, String) {
        let output = self.process.wait_with_output().unwrap();
        (output.status.code(), String::from_utf8(output.stderr).unwrap())
    }
}

/// An Execution that writes its Hello in two pieces, with the seed as its exchange key.
fn execution() -> Vec<u8> {
    greeting(RUNNER, SERVE)
}

fn greeting(fields: &str, then: &str) -> Vec<u8> {
    let (version, compartment_type) = (Version, Compartment::Execution);
    let hello =
        Hello { version, compartment: compartment_type, key: [7; 32], exchange_key: [0; 32] };
    let mut bytes = Vec::new();
    frame::put(&mut bytes, &hello);
    let escaped: String = bytes.iter().map(|byte| format!("\\{byte:02x}")).collect();
    let seed = 100 + bytes.len() - 32;
    let body = format!(
        "(drop (call $random (i32.const {seed}) (i32.const 32)))
         (call $write (i32.const 100) (i32.const 2))
         (call $write (i32.const 102) (i32.const {}))
         {then}",
        bytes.len() - 2
    );
    compartment(&format!(r#"{fields} (data (i32.const 100) "{escaped}")"#), &body)
}

fn booted() -> Keep {
    boot(&execution())
}

fn boot(wasm: &[u8]) -> Keep {
    let mut keep = Keep::start(wasm);
    keep.frame();
    keep.frame();
    keep
}

#[test]
fn evidence_comes_first_and_binds_the_module_to_fresh_keys() {
    let wasm = execution();
    let [first, second] = [(); 2].map(|()| {
        let mut keep = Keep::start(&wasm);
        let opening: Opening = decode(&keep.frame()).unwrap();
        let hello: Hello = decode(&keep.frame()).unwrap();
        assert_eq!(opening.unwrap().with(hello), Evidence::unprotected(sha256(&[&wasm]), hello));
        assert_eq!(hello.key, [7; 32]);
        assert_eq!(keep.finish().0, Some(0));
        hello.exchange_key
    });
    assert_ne!(first, second);
}

#[test]
fn a_module_without_a_hello_gets_no_evidence() {
    let bodies = [
        "",
        "(drop (call $read))",
        "(call $write (i32.const 100) (i32.const 8))",
        "(i32.store (i32.const 100) (i32.const -1)) (call $write (i32.const 100) (i32.const 5000))",
    ];
    for body in bodies {
        let mut keep = Keep::start(&compartment("", body));
        assert_eq!(keep.stdout.fill_buf().unwrap(), b"");
        let (code, stderr) = keep.finish();
        assert!(code == Some(1) && stderr.contains("must write a Hello"), "{stderr}");
    }
}

#[test]
fn a_confined_keep_runs_and_resets_applications_and_reports_their_traps() {
    let mut keep = booted();
    for input in ["one", "two", "six"] {
        keep.send(input.as_bytes());
        assert_eq!(keep.read(4), format!("{input}!").as_bytes());
    }
    keep.send(b"?");
    let (code, stderr) = keep.finish();
    assert!(code == Some(1) && stderr.contains("`shout`"), "{stderr}");
}

const LOAD_EACH_READ: &str = "(loop $next
      (if (local.tee $count (call $read)) (then
        (i64.store (i32.const 200) (i64.const 10_000_000))
        (call $write_byte (call $run (call $load (i32.const 1000) (local.get $count)) (i32.const 0)
          (i32.const 0) (i32.const 0) (i32.const 2000) (i32.const 2000) (i32.const 200)))
        (br $next))))";

/// The inode of each module's file under `folder`.
fn compiled_in(folder: &Path) -> BTreeMap<PathBuf, u64> {
    let entries = |folder: &Path| fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let files = entries(&folder.join("modules")).flat_map(|compiler| entries(&compiler));
    let modules = files.filter(|file| file.extension().is_none());
    modules.map(|file| (file.clone(), file.metadata().unwrap().ino())).collect()
}

#[test]
fn the_cache_is_used_again_is_mended_and_holds_no_deployed_application() {
    let application = r#"(module (memory (export "memory") 1)
      (func (export "splitbft_app_1") (param i32 i32) (result i32) (i32.const 0)))"#;
    let launch = |cache: &Path| {
        let mut keep = Keep::cached(&greeting(RUNNER, LOAD_EACH_READ), Some(cache));
        keep.frame();
        keep.frame();
        keep.send(&wat::parse_str(application).unwrap());
        assert_eq!(keep.read(1), [0]);
        assert_eq!(keep.finish().0, Some(0));
    };
    let scratch = tempfile::tempdir().unwrap();
    let folder = scratch.path().join("splitbft/compiled");
    launch(&folder);
    let first = compiled_in(&folder);
    assert_eq!(first.len(), 2, "the compartment and its builtin: {first:?}");
    launch(&folder);
    assert_eq!(compiled_in(&folder), first);

    let file = first.keys().next().unwrap();
    fs::write(file, "torn").unwrap();
    launch(&folder);
    assert_ne!(fs::read(file).unwrap(), b"torn");
    // No folder can be made under a file.
    launch(&file.join("cache"));
}

#[test]
fn a_confined_keep_compiles_applications_and_outlives_their_failures() {
    let mut keep = boot(&greeting(RUNNER, LOAD_EACH_READ));
    for (body, status) in [
        ("unreachable", 4),
        ("(loop (br 0)) unreachable", 5),
        ("(call 0 (i32.const 0) (i32.const 0))", 6),
        ("(loop (br_if 0 (memory.grow (i32.const 1)))) unreachable", 7),
        ("(i32.load (i32.const -1))", 8),
        ("(i32.ne (i32.load8_u (i32.const 0)) (i32.const 42))", 0),
    ] {
        let text = format!(
            r#"(module (memory (export "memory") 1) (data (i32.const 0) "*")
              (func (export "splitbft_app_1") (param i32 i32) (result i32) {body}))"#
        );
        keep.send(&wat::parse_str(text).unwrap());
        assert_eq!(keep.read(1), [status], "{body}");
    }
    assert_eq!(keep.finish().0, Some(0));
}

#[test]
#[cfg(target_os = "linux")]
fn only_a_keep_that_runs_applications_can_map_code_and_never_writable() {
    for (wasm, code) in [(execution(), "Ok(())"), (greeting("", ""), "Err(PermissionDenied)")] {
        let (_, stderr) = boot(&wasm).finish();
        let expected = format!("\ncode: {code}\nwritable code: Err(PermissionDenied)\n");
        assert!(stderr.ends_with(&expected), "{stderr}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_keep_can_open_no_file_or_socket_and_start_no_program() {
    let refusals = ["file", "socket", "program", "exec"]
        .map(|what| format!("{what}: Err(PermissionDenied)\n"));
    let (code, stderr) = booted().finish();
    assert!(code == Some(0) && stderr.starts_with(&refusals.concat()), "{stderr}");
}

#[test]
#[cfg(target_os = "linux")]
fn a_keep_dumps_no_core() {
    let keep = booted();
    let limits = fs::read_to_string(format!("/proc/{}/limits", keep.process.id())).unwrap();
    let core = limits.lines().find_map(|line| line.strip_prefix("Max core file size")).unwrap();
    assert_eq!(core.split_whitespace().collect::<Vec<_>>(), ["0", "0", "bytes"]);
    keep.finish();
}

#[test]
#[cfg(target_os = "linux")]
fn a_keep_dies_with_its_parent_though_stdin_stays_open() {
    use std::os::unix::process::ExitStatusExt;
    // To Linux, the parent is the thread that spawned the process.
    let mut keep = std::thread::spawn(booted).join().unwrap();
    let _stdin = keep.process.stdin.take();
    assert_eq!(keep.process.wait().unwrap().signal(), Some(libc::SIGKILL));
}
