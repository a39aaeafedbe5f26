"""`deploy` through a real sshd, to five network namespaces that each have their own disks."""

import json
import shutil
import subprocess

from support import HERE, ROOT, SPLITBFT, Case, eventually, shell

OPENSSH = ROOT / ".tools/openssh"
HOSTS = range(5)
DISKS = ("opt", "var/lib", "etc/systemd/system")
UNIT = "etc/systemd/system/splitbft-7400.service"


def address(host):
    return f"10.77.0.{host + 10}"


class OverSsh(Case):
    def setUp(self):
        super().setUp()
        self.environment["PATH"] = f"{OPENSSH}/bin:{self.environment['PATH']}"
        folder = self.folder
        shell(f"""
            cd {folder}
            {OPENSSH}/bin/ssh-keygen -q -t ed25519 -N '' -f host_key
            {OPENSSH}/bin/ssh-keygen -q -t ed25519 -N '' -f user_key
            echo "* $(cat host_key.pub)" > known_hosts
            printf 'root:*:0:0::/:/bin/sh\\nsshd:*:99:99::/:/bin/false\\n' > passwd
            mount -t tmpfs none /run
            ip link add switch type bridge
            ip address add 10.77.0.1/24 dev switch
            ip link set switch up
        """)
        (folder / "ssh_config").write_text(
            f"IdentityFile {folder}/user_key\nUserKnownHostsFile {folder}/known_hosts\n"
        )
        (folder / "sshd_config").write_text(
            f"HostKey {folder}/host_key\nAuthorizedKeysFile {folder}/user_key.pub\n"
            f"StrictModes no\nPidFile none\nSetEnv PATH={folder}/bin:/usr/bin:/bin\n"
        )
        (folder / "bin").mkdir()
        shutil.copy(HERE / "systemctl", folder / "bin")
        for host in HOSTS:
            self.boot(host)

    def boot(self, host):
        name, disks = f"host{host}", self.folder / f"host{host}"
        shell(f"""
            ip netns add {name}
            ip link add cable{host} type veth peer name eth0 netns {name}
            ip link set cable{host} master switch up
            ip -n {name} address add {address(host)}/24 dev eth0
            ip -n {name} link set eth0 up
        """)
        mounts = [f"mkdir -p {disks}/{it}; mount --bind {disks}/{it} /{it}" for it in DISKS]
        script = f"""
            mount --bind {self.folder}/passwd /etc/passwd
            mount -t tmpfs none /var
            mkdir /var/empty /var/lib
            {"; ".join(mounts)}
            exec {OPENSSH}/bin/sshd -D -E {disks}/sshd.log -f {self.folder}/sshd_config
        """
        sshd = subprocess.Popen(["ip", "netns", "exec", name, "sh", "-ec", script])
        self.addCleanup(sshd.wait)
        self.addCleanup(shell, f"ip netns pids {name} | xargs -r kill -9")
        log = disks / "sshd.log"
        eventually("sshd has started", lambda: log.exists() and log.read_text())
        self.assertIn("listening", log.read_text())

    def deploy(self, flags, code=0):
        return self.splitbft(f"deploy --ssh-config=ssh_config {flags}", code)

    def plan(self):
        return json.loads(self.deploy("--plan --json").stdout)["plan"]

    def verify_unit(self, host):
        """systemd wants the unit's program to exist, so this sees the host's /opt."""
        disks = self.folder / f"host{host}"
        script = f"mount --bind {disks}/opt /opt; systemd-analyze verify {disks}/{UNIT} 2>&1"
        self.assertEqual(shell(f"unshare --mount sh -ec '{script}'"), "")

    def test_five_replicas_come_up_and_survive_a_partition_and_a_rolling_upgrade(self):
        replicas = [f"address = '{address(host)}:7400'" for host in HOSTS]
        self.write_cluster(replicas)
        self.assertEqual(len(self.plan()), 6)
        self.assertIn("--yes", self.deploy("", code=2).stderr)
        self.assertEqual(list(self.folder.glob("host*/opt/*")), [])
        self.deploy("--yes")
        self.await_all_ready()
        self.verify_unit(0)
        self.assertEqual(self.plan(), [])
        self.assertIn("already so: epoch 0", self.deploy("--yes").stdout)

        with self.load() as await_more:
            primary = next(replica["id"] for replica in self.replicas() if replica["primary"])
            shell(f"ip link set cable{primary} nomaster")
            await_more()
            shell(f"ip link set cable{primary} master switch")
            self.await_all_ready()

            # Another binary, and another module for one seat.
            self.program = self.folder / "splitbft"
            self.program.write_bytes(SPLITBFT.read_bytes() + b"\0")
            self.program.chmod(0o755)
            self.splitbft(f"build {ROOT}/compartments/confirmation/c --output=.")
            with (self.folder / "confirmation-c.wasm").open("ab") as module:
                module.write(b"\0\2\1x")
            replicas[1] += "\nconfirmation = 'confirmation-c.wasm'"
            self.write_cluster(replicas)
            self.assertEqual([line.split()[0] for line in self.plan()], ["Allow", *["Upgrade"] * 5])
            self.assertIn("deployed: epoch 6", self.deploy("--yes").stdout)
        self.assertEqual(self.replicas()[1]["keeps"][1]["language"], "custom")
        self.assertEqual(len(list(self.folder.glob("host*/opt/splitbft/7400/*/splitbft"))), 5)

        # With one replica down, five have none to spare: it is mended first.
        shell(f"kill -9 $(cat {self.folder}/host4/var/lib/splitbft-7400.pid)")
        self.write_cluster([f"{replicas[0]}\nexecution = 'c'", *replicas[1:]])
        plan = [line.split(" on ")[0] for line in self.plan()]
        self.assertEqual(plan, ["Start replica 4", "Upgrade and restart replica 0"])
        self.deploy("--yes")
        self.assertEqual(self.replicas()[0]["keeps"][2]["language"], "c")

        secret = (self.folder / "ada/owner.key").read_text().split()[1].encode()
        for path in self.folder.glob("host*/**/*"):
            content = path.read_bytes() if path.is_file() else b""
            self.assertFalse(secret in content or bytes.fromhex(secret.decode()) in content, path)

        # Mistakes in the file or the owner must restart nothing.
        swapped = [f"{replicas[2]}\nhost = '{address(3)}'", f"{replicas[3]}\nhost = '{address(2)}'"]
        self.write_cluster([*replicas[:2], *swapped, replicas[4]])
        self.assertIn("Check `host`", self.deploy("--yes", code=1).stderr)
        self.write_cluster(replicas, "vouch_for_launch = true")
        self.assertIn("may vouch for a launch from false to true", self.plan()[0])
        self.write_cluster(replicas[:4])
        self.assertIn("admit --remove 4", self.deploy("--yes", code=2).stderr)
        self.write_cluster(replicas, owners=["eve"])
        refusal = self.deploy("--yes --owner=eve --client=other", code=1)
        self.assertIn("belongs to another cluster", refusal.stderr)
        shell("ip rule add dport 7400 prohibit")
        refusal = self.deploy("--yes --owner=eve --client=other", code=1)
        self.assertIn("does not answer as a blank one", refusal.stderr)
