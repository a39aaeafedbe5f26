"""etcd's Go client on two gateways, while the primary is killed and one Execution lies."""

import json
import os
import signal
import subprocess
import sys

from support import PATIENCE, ROOT, SPLITBFT, Case, eventually, run

LIAR = 4


class Histories(Case):
    @classmethod
    def dev_options(cls):
        build = [SPLITBFT, "build", ROOT / "examples/backdoor", f"--output={cls.folder}", "--json"]
        module = json.loads(run(build).stdout)["modules"][0]["file"]
        # Seven have room for both faults at once.
        return ["--replicas=7", f"--module={LIAR}:execution={module}"]

    def revision(self):
        return self.http("GET", "/v1/kv/none?prefix").json["revision"]

    def await_writes(self):
        goal = self.revision() + 1000
        eventually("the clients have written", lambda: self.revision() >= goal)

    def test_the_history_is_linearizable_and_watches_miss_and_repeat_nothing(self):
        second, _ = self.start_gateway(self.stack)
        command = [ROOT / "target/history", self.url, second]
        pipe = subprocess.PIPE
        checker = self.stack.enter_context(subprocess.Popen(command, stdin=pipe, stdout=pipe))
        self.stack.callback(checker.kill)
        self.await_writes()
        primary = eventually("there is a primary", self.primary)
        self.assertNotEqual(primary, self.dev.ask("status")["replicas"][LIAR]["pid"])
        os.kill(primary, signal.SIGKILL)
        self.await_writes()

        report = checker.communicate(timeout=2 * PATIENCE)[0].decode().splitlines()[-1]
        print(report, file=sys.stderr)
        self.assertEqual(checker.returncode, 0)
        self.assertEqual(json.loads(report)["errors"], 0)
