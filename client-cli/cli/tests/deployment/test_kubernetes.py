"""`deploy --image`: its manifests against Kubernetes' schema, and its steps against a mock."""

import json
import shutil
import subprocess
import sys

from support import HERE, ROOT, SPLITBFT, Case, shell

sys.path.insert(0, str(ROOT / ".tools/kubernetes-schema"))
import kubernetes_validate

VERSION = "1.34"
REPLICAS = [f"address = '127.0.0.1:{7500 + id}'\nhost = 'node{id}'" for id in range(5)]


class OnKubernetes(Case):
    def test_the_manifests_fit_the_schema_with_and_without_sgx(self):
        sgx = f"backend = 'gramine-sgx'\n[sgx]\nenclaves = ['{'ab' * 32}']"
        for settings in ("", sgx):
            self.write_cluster(REPLICAS, settings)
            text = self.splitbft("deploy --image=splitbft:1 --manifests").stdout
            items = json.loads(text)["items"]
            kinds = ["Namespace", "Service", "PodDisruptionBudget", *["StatefulSet"] * 5]
            self.assertEqual([item["kind"] for item in items], kinds)
            for item in items:
                kubernetes_validate.validate(item, VERSION, strict=True)
            self.assertEqual(text.count("sgx.intel.com/epc"), 5 if settings else 0)
        items[-1]["spec"]["template"]["spec"]["containers"][0]["misspelt"] = True
        with self.assertRaises(kubernetes_validate.ValidationError):
            kubernetes_validate.validate(items[-1], VERSION, strict=True)

    def test_what_cannot_be_deployed_is_named(self):
        for old, new, cause in [
            ("node4", "node3", "shares its node"),
            ("node4", "root@node4", "must name its node"),
            ("node4", "-oProxyCommand=x", "must be like"),
            ("node4'", "node4'\nexecution = 'mine.wasm'", "which the image lacks"),
        ]:
            self.write_cluster([replica.replace(old, new) for replica in REPLICAS])
            self.assertIn(cause, self.splitbft("deploy --image=i --manifests", code=2).stderr)

    def test_two_owners_found_and_upgrade_a_cluster(self):
        (self.folder / "bin").mkdir()
        shutil.copy(HERE / "kubectl", self.folder / "bin")
        self.environment["PATH"] = f"{self.folder}/bin:{SPLITBFT.parent}:{self.environment['PATH']}"
        self.addCleanup(shell, f"for it in {self.folder}/objects/*.pid; do kill $(cat $it); done")
        self.write_cluster(REPLICAS[:4], "mix = 'c'", owners=["ada", "bob"])
        self.splitbft("deploy --image=splitbft:1 --yes")
        self.splitbft("owner join ada/cluster.pub --owner=bob")
        self.await_all_ready()
        stateful = json.loads((self.folder / "objects/splitbft-0.json").read_text())
        probe = stateful["spec"]["template"]["spec"]["containers"][0]["readinessProbe"]
        subprocess.run(probe["exec"]["command"], env=self.environment, check=True)

        # Alone, one owner restarts one replica, and goes no further.
        alone = [SPLITBFT, "deploy", "--image=splitbft:2", "--yes", "--timeout=20"]
        done = subprocess.run(alone, cwd=self.folder, env=self.environment, capture_output=True)
        self.assertEqual(done.returncode, 3, done.stderr)
        self.assertEqual([it["ready"] for it in self.replicas()], [False, True, True, True])
        self.assertEqual(
            subprocess.run(probe["exec"]["command"], env=self.environment).returncode, 3
        )

        watcher = subprocess.Popen(self.command("admit --watch --owner=bob"), cwd=self.folder)
        self.addCleanup(watcher.wait)
        self.addCleanup(watcher.kill)
        with self.load():
            upgrade = self.splitbft("deploy --image=splitbft:2 --yes")
        self.assertIn("deployed: epoch 4", upgrade.stdout)
