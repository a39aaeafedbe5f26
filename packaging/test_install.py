"""Install each way outside the checkout, and use the result as a user who is not root.

DIST names the folder that `make dist` filled. The tests by git install the last commit.
"""

import hashlib
import json
import os
import pwd
import shutil
import subprocess
import tarfile
import tempfile
import unittest
from contextlib import contextmanager
from pathlib import Path

import clusters
from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator

ROOT = Path(__file__).resolve().parent.parent
DIST = Path(os.environ["DIST"]).resolve()
CARGO = os.environ.get("CARGO", "cargo")
CARGO_HOME = Path(os.environ.get("CARGO_HOME", Path.home() / ".cargo"))
COMPLETE = """
source "$1"
COMP_WORDS=(splitbft lease k) COMP_CWORD=2
_splitbft splitbft k lease
echo "${COMPREPLY[@]}"
"""


def run(*command, **options):
    done = subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, text=True, **options
    )
    assert done.returncode == 0, f"{command} exited {done.returncode}\n{done.stdout}{done.stderr}"
    return done.stdout


def released(pattern):
    """The one such file that SHA256SUMS names. The folder may also hold older versions."""
    names = (DIST / "SHA256SUMS").read_text().split()[1::2]
    (name,) = (name for name in names if Path(name).match(pattern))
    return DIST / name


class Install(unittest.TestCase):
    def setUp(self):
        self.addCleanup(os.umask, os.umask(0o022))
        self.folder = Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, self.folder)
        self.folder.chmod(0o755)
        self.prefix, self.home = self.folder / "usr", self.folder / "home"
        self.prefix.mkdir()
        self.home.mkdir()
        path = f"PATH={self.prefix}/bin:/usr/bin:/bin"
        self.user = ["env", "-i", f"--chdir={self.home}", f"HOME={self.home}", path]
        if os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            os.chown(self.home, nobody.pw_uid, nobody.pw_gid)
            ids = [f"--reuid={nobody.pw_uid}", f"--regid={nobody.pw_gid}", "--clear-groups"]
            self.user = ["setpriv", *ids, *self.user]

    def as_user(self, *command):
        return run(*self.user, *command, timeout=120)

    @contextmanager
    def dev(self):
        command = [*self.user, "splitbft", "dev", "--port=0", "--mix=diverse"]
        with clusters.serve(command, self.folder / "dev.log") as server:
            server.wait_for(lambda line: line.startswith("ready"))
            yield self.home / ".splitbft/dev"

    def assert_works(self, completions):
        """Returns the measurements of the modules that ran."""
        found = self.as_user("sh", "-c", "command -v splitbft")
        self.assertEqual(found, f"{self.prefix}/bin/splitbft\n")
        self.assertEqual(self.as_user("bash", "-c", COMPLETE, "-", completions), "keep-alive\n")
        self.assertTrue(self.as_user("man", "-w", "splitbft").startswith(str(self.prefix)))
        self.assertIn("EXAMPLE", self.as_user("man", "splitbft-lease-grant"))
        with self.dev() as directory:
            self.assertNotEqual(directory.stat().st_uid, 0)
            self.assertEqual(self.as_user("splitbft", "put", "greeting", "hello"), "OK\n")
            self.assertEqual(self.as_user("splitbft", "get", "greeting"), "hello\n")
            replicas = json.loads(self.as_user("splitbft", "status", "--json"))["replicas"]
        measurements = {keep["measurement"] for replica in replicas for keep in replica["keeps"]}
        self.assertEqual(len(measurements), 9)
        return measurements

    def assert_is_the_release(self):
        """It works, and is what the bill of materials says."""
        ran = self.assert_works(self.prefix / "share/bash-completion/completions/splitbft")
        bill = json.loads(released("*.cdx.json").read_text())
        program = hashlib.sha256((self.prefix / "bin/splitbft").read_bytes()).hexdigest()
        self.assertEqual(bill["metadata"]["component"]["hashes"][0]["content"], program)
        modules = [part for part in bill["components"] if part["name"].startswith("compartments/")]
        self.assertEqual({module["hashes"][0]["content"] for module in modules}, ran)

    def unpack(self):
        run("tar", "-xf", released("*.tar.gz"), "--strip-components=1", "-C", self.prefix)

    def git_url(self):
        """Of a bare clone, whose copies in cargo's cache go afterwards: they get the compilers."""
        name = f"splitbft-{self.folder.name}"
        run("git", "clone", "--bare", ROOT, self.folder / name)

        def forget():
            for copy in list(CARGO_HOME.glob(f"git/*/{name}-*")):
                shutil.rmtree(copy)

        self.addCleanup(forget)
        return (self.folder / name).as_uri()

    def test_the_checksums_and_the_bill_of_materials(self):
        self.assertEqual(run("sha256sum", "--check", "SHA256SUMS", cwd=DIST).count(": OK"), 3)
        text = released("*.cdx.json").read_text()
        self.assertIsNone(JsonStrictValidator(SchemaVersion.V1_6).validate_str(text))
        parts = json.loads(text)["components"]
        names = {part["name"] for part in parts}
        self.assertLessEqual({"wasmtime", "splitbft-execution", "applications/kv.wasm"}, names)
        self.assertFalse(names & {"serde_derive", "cc", "tiny_http", "splitbft-simulator"})

        with tarfile.open(released("*.tar.gz")) as archive:
            self.assertEqual({(entry.uid, entry.gid) for entry in archive}, {(0, 0)})
        self.unpack()
        notices = (self.prefix / "share/doc/splitbft/THIRD-PARTY-NOTICES").read_text()
        lock = (ROOT / "Cargo.lock").read_text()
        for crate in (part for part in parts if "purl" in part):
            self.assertTrue(f"\n{crate['name']} {crate['version']} (" in notices, crate)
            self.assertTrue(f'checksum = "{crate["hashes"][0]["content"]}"' in lock, crate)
        for path in (self.prefix / "share").rglob("*"):
            for local in (ROOT, CARGO_HOME):
                self.assertFalse(path.is_file() and f"{local}/" in path.read_text(), path)

    def test_from_the_archive(self):
        self.prefix.joinpath("share").mkdir(0o751)
        self.unpack()
        self.assertEqual(self.prefix.joinpath("share").stat().st_mode & 0o777, 0o751)
        self.assert_is_the_release()

    def test_from_the_package(self):
        package = released("*.deb")
        self.assertIn("libc6 (>= ", run("dpkg-deb", "--field", package, "Depends"))
        # A root of its own, where dpkg holds Depends against a copy of this machine's packages.
        database = self.folder / "var/lib/dpkg"
        (database / "info").mkdir(parents=True)
        for name in ("status", "info/format"):
            shutil.copyfile(f"/var/lib/dpkg/{name}", database / name)
        dpkg = ["dpkg", f"--root={self.folder}", f"--log={self.folder}/log", "--path-include=*"]
        dpkg += ["--force-not-root", "--force-bad-path"]
        run(*dpkg, "--install", package)
        self.assertEqual(run(*dpkg, "--verify", "splitbft"), "")
        self.assert_is_the_release()
        run(*dpkg, "--purge", "splitbft")
        self.assertEqual([path for path in self.prefix.rglob("*") if path.is_file()], [])

    def test_from_git(self):
        run(
            CARGO, "install", "--locked", "--git", self.git_url(), "splitbft", "--root", self.prefix
        )
        program, completions = self.prefix / "bin/splitbft", self.folder / "splitbft.bash"
        self.assertEqual(list(program.parent.iterdir()), [program])
        run(program, "manual", self.prefix / "share/man/man1")
        completions.write_text(run(program, "completions", "bash"))
        self.assert_works(completions)

    def test_the_client_as_a_git_dependency(self):
        crate, url = self.folder / "visits", self.git_url()
        run(CARGO, "new", "--vcs=none", crate)
        shutil.copyfile(ROOT / "client-cli/client/examples/visits.rs", crate / "src/main.rs")
        run(CARGO, "add", "splitbft-client", "--git", url, cwd=crate)
        run(CARGO, "add", "tokio", "--features=macros,rt-multi-thread", cwd=crate)
        run(CARGO, "build", "--target-dir=target", cwd=crate)
        (checkout,) = CARGO_HOME.glob(f"git/checkouts/{Path(url).name}-*/*")
        self.assertFalse((checkout / ".tools").exists() or (checkout / "target").exists())
        self.unpack()
        with self.dev() as directory:
            for count in (1, 2):
                said = self.as_user(crate / "target/debug/visits", directory)
                self.assertEqual(said.splitlines()[1], f"visits is now {count}")
