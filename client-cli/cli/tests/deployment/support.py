"""What the tests of `splitbft deploy` share. `make deployment` gives them their namespaces."""

import json
import os
import subprocess
import tempfile
import time
import unittest
from contextlib import contextmanager
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[3]
SPLITBFT = ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "release/splitbft"
PATIENCE = 180


def shell(script):
    return subprocess.run(
        ["sh", "-ec", script], check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def eventually(what, holds):
    deadline = time.monotonic() + PATIENCE
    while not holds():
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.1)


class Case(unittest.TestCase):
    """A scratch folder with one owner, in which commands run."""

    def setUp(self):
        assert os.getpid() == 1, "these tests change mounts and networks: run `make deployment`"
        shell("ip link set lo up")
        self.folder = Path(tempfile.mkdtemp())
        self.addCleanup(shell, f"rm -rf {self.folder}")
        self.program = SPLITBFT
        self.environment = os.environ | {"SPLITBFT_CLUSTER": "client", "SPLITBFT_OWNER": "ada"}

    def command(self, line):
        return [self.program, *line.split(), f"--timeout={PATIENCE}"]

    def splitbft(self, line, code=0):
        done = subprocess.run(
            self.command(line),
            cwd=self.folder,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        self.assertEqual(done.returncode, code, done.stdout + done.stderr)
        return done

    def write_cluster(self, replicas, settings="", owners=("ada",)):
        text = f"version = 1\nthreshold = {len(owners)}\naccept_unprotected = true\n{settings}\n"
        for name in owners:
            key = self.splitbft(f"owner new {name}").stdout.strip()
            text += f"[[owner]]\nname = '{name}'\nkey = '{key}'\n"
        text += "".join(f"[[replica]]\n{replica}\n" for replica in replicas)
        (self.folder / "cluster.toml").write_text(text)

    def replicas(self):
        return json.loads(self.splitbft("status --json").stdout)["replicas"]

    def await_all_ready(self):
        eventually("all are ready", lambda: all(replica["ready"] for replica in self.replicas()))

    @contextmanager
    def load(self):
        """Writes one key after another. None may fail, and all must be there afterwards."""
        script = 'n=0; until [ -e stop ]; do "$@" put load/$n $n || exit; n=$((n+1)); done'
        log = self.folder / "acknowledged"
        with log.open("w") as output:
            writer = subprocess.Popen(
                ["sh", "-c", script, "sh", *self.command("")],
                cwd=self.folder,
                env=self.environment,
                stdout=output,
            )

        def acknowledged():
            self.assertIsNone(writer.poll(), "a write failed")
            return len(log.read_text().splitlines())

        def await_more():
            goal = acknowledged() + 10
            eventually("more writes succeed", lambda: acknowledged() >= goal)

        try:
            yield await_more
            await_more()
        finally:
            (self.folder / "stop").touch()
            writer.wait()
        self.assertEqual(writer.returncode, 0)
        stored = self.splitbft("get load/ --prefix").stdout.count("load/")
        self.assertEqual(stored, len(log.read_text().splitlines()))
