"""Input far past each limit that the command line reaches, under hard caps on memory and CPU."""

import os
import re
import resource
import shlex
import shutil
import signal
import socket
import ssl
import struct
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import support
from support import PATIENCE, SPLITBFT

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30
MEMORY = 384 * MIB
CPU_SECONDS = 3
REFUSED, USAGE, TRUST = 1, 2, 4


class Huge(NamedTuple):
    """A sparse file of 8 GiB: this beginning, and then zeros."""

    start: bytes = b""


class Endless(NamedTuple):
    """A pipe that gives `start`, and then `unit` for ever."""

    unit: str
    start: str = ""


class Past(NamedTuple):
    """A command, and how it must refuse.

    It runs beside `huge`, copies of `client/` and `owner/`, and `fresh/`, an owner of no cluster.
    """

    line: str
    code: int
    says: str
    files: tuple = ()
    stdin: str | Endless = ""


def over(limit):
    return f"over {limit} bytes"


def nested(key):
    """TOML that fits the smallest limit on a file, and is 30,000 deep."""
    return f"version = 1\n{key} = {'[' * 30_000}{']' * 30_000}\n"


def wasm(*sections):
    """A module. Each section is its id, its number of items, and those. Code has one item."""

    def number(value):
        return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + number(value >> 7)

    def sized(content):
        return number(len(content)) + content

    return b"\0asm\1\0\0\0" + b"".join(
        bytes([kind]) + sized(number(count) + (sized(items) if kind == 10 else items))
        for kind, count, items in sections
    )


def function(body):
    """A module with one function."""
    return wasm((1, 1, b"\x60\0\0"), (3, 1, b"\0"), (10, 1, body + b"\x0b"))


def cluster_file(replicas=4, owners=1, top=""):
    owner = '[[owner]]\nname = "o{}"\nkey = "{{key}}"\n'
    return (
        f"version = 1\nthreshold = 1\naccept_unprotected = true\n{top}\n"
        + "".join(owner.format(index) for index in range(owners))
        + "".join(f'[[replica]]\naddress = "{{node{it % 4}}}"\n' for it in range(replicas))
    )


def holding(path, content=None):
    """A file for a case. Its content may be a function of the test, and is `Huge` by default."""
    return ((path, Huge() if content is None else content),)


# Linux takes no argument over 128 KiB.
LONG = "a" * 120_000
MANY = "9" * 18
ZEROS = Endless("\0")
ID = "0" * 64
SETTINGS = over(64 * KIB)
MODULE = over(64 * MIB)
PEM = over(4 * MIB)
LOG_FILE = over(288 * MIB)
SEGMENT = "log/000000000000.log"
NOT_JSON = "none of the ledger's files"
INIT = "init cluster.toml --owner fresh --client made"
NODE = "node --dir replica --listen 127.0.0.1:0"
DEV = "dev --dir made --port 0"
GATEWAY = "gateway --listen 127.0.0.1:0"
DEEP_JSON = '{"format":"splitbft receipt 1","content":' + "[" * 1_000_000

STORE = {
    "key": Past(f"put {LONG} v", REFUSED, "4 KiB"),
    "key to read": Past(f"get {LONG}", REFUSED, "4 KiB"),
    "key to delete": Past(f"del {LONG}", REFUSED, "4 KiB"),
    "key to watch": Past(f"watch {LONG}", REFUSED, "4 KiB"),
    "name of a lock": Past(f"lock {LONG}", REFUSED, "4 KiB"),
    "value": Past("put k", REFUSED, "1.5 MiB", stdin=ZEROS),
    "script": Past("txn", REFUSED, "8 MiB", stdin=Endless("put k v\n", "\n")),
    "value in a script": Past("txn", REFUSED, "1.5 MiB", stdin=f"\nput k {'v' * 7 * MIB}\n"),
    "request": Past(
        "txn", REFUSED, "2096128", stdin="".join(f"\nput {key} {'v' * MIB}" for key in range(7))
    ),
    "comparisons": Past("txn", REFUSED, "128", stdin='mod("k") = "0"\n' * 500_000),
    "operations": Past("txn", REFUSED, "128", stdin="\n" + "get k\n" * 1_300_000),
    "words of an operation": Past("txn", USAGE, "line 2", stdin="\nget" + " k" * 4_000_000),
    "time to live": Past(f"lease grant {MANY}", USAGE, "9000000000"),
    "idempotency key": Past(f"put k v --idempotency-key {LONG}", USAGE, "128"),
    "timeout": Past(f"put k v --timeout {MANY}", USAGE, "86400"),
    "bench's values": Past(f"bench --value-size {MANY}", USAGE, "1572864"),
    "bench's keys": Past(f"bench --keys {MANY}", USAGE, "1000000"),
    "bench's calls": Past(f"bench --in-flight {MANY}", USAGE, "65536"),
    "bench's time": Past(f"bench --seconds {MANY}", USAGE, "3600"),
    "bench's rate": Past(f"bench --rate {MANY}", USAGE, "10000000"),
    "bench's clients": Past(f"bench --clients {MANY}", USAGE, "150"),
    "bench's warehouses": Past(f"bench --warehouses {MANY}", USAGE, "100"),
}

APPLICATIONS = {
    "name": Past(f"app deploy {LONG} m", REFUSED, "1 to 64", holding("m", wasm())),
    "module": Past("app deploy a huge", REFUSED, "1.5 MiB"),
    "endless module": Past("app deploy a /dev/zero", REFUSED, "1.5 MiB"),
    "module to test": Past(
        "app test huge --script s",
        REFUSED,
        "1.5 MiB",
        holding("s", "version = 1\nsteps = [{ call = 'a' }]"),
    ),
    "nested blocks": Past(
        "app deploy a m",
        REFUSED,
        "1024 nested",
        holding("m", function(b"\0" + b"\2\x40" * 400_000 + b"\x0b" * 400_000)),
    ),
    "locals": Past(
        "app deploy a m",
        REFUSED,
        "too many locals",
        holding("m", function(b"\1\xff\xff\xff\xff\x0f\x7f")),
    ),
    "types": Past(
        "app deploy a m",
        REFUSED,
        "1024 types",
        holding("m", wasm((1, 400_000, b"\x60\0\0" * 400_000))),
    ),
    "input": Past("call a m --stdin", REFUSED, "2 MiB|2096128", stdin=ZEROS),
    "script": Past("app test m --script /dev/zero", USAGE, over(4 * MIB), holding("m", wasm())),
    "nested script": Past(
        "app test m --script s",
        USAGE,
        "recurs",
        holding("m", wasm()) + holding("s", nested("steps")),
    ),
    "wait": Past(
        "app test m --script s",
        USAGE,
        "3600000",
        holding("m", wasm()) + holding("s", f"version = 1\nsteps = [{{ wait = {MANY} }}]"),
    ),
}

PRINCIPALS = {
    "name": Past(f"principal add {LONG} --dir made", REFUSED, "1 to 64"),
    "prefix": Past(f"principal add p --dir made --read {LONG}", REFUSED, "1 KiB"),
    "grants": Past(
        "principal add q --dir made" + "".join(f" --read {it}" for it in range(5000)),
        REFUSED,
        "64 grants",
    ),
}

CLIENT = {
    "settings": Past("put k v", USAGE, SETTINGS, holding("client/client.toml")),
    "nested settings": Past(
        "put k v", USAGE, "recurs", holding("client/client.toml", nested("endpoints"))
    ),
    "endpoints": Past(
        "put k v",
        USAGE,
        "1 to 16",
        holding(
            "client/client.toml",
            f'version = 1\ncluster_id = "{ID}"\nendpoints = {["{node0}"] * 2000}',
        ),
    ),
    "key": Past("put k v", USAGE, SETTINGS, holding("client/principal.key")),
    "point": Past("put k v", TRUST, "seen-.* last saw", holding("client/seen-*")),
}

OWNERS = {
    "cluster.toml": Past(INIT, USAGE, SETTINGS, holding("cluster.toml")),
    "cluster.toml to deploy": Past("deploy /dev/zero --plan", USAGE, SETTINGS),
    "cluster.toml to attest by": Past("admit --attestation /dev/zero", USAGE, SETTINGS),
    "nested cluster.toml": Past(INIT, USAGE, "recurs", holding("cluster.toml", nested("owner"))),
    "replicas": Past(INIT, USAGE, "4 to 16", holding("cluster.toml", cluster_file(replicas=1000))),
    "owners": Past(INIT, USAGE, "1 to 16", holding("cluster.toml", cluster_file(owners=300))),
    "quota": Past(
        INIT, USAGE, "1024MiB", holding("cluster.toml", cluster_file(top=f"quota = {MANY}"))
    ),
    "checkpoint interval": Past(
        INIT, USAGE, "128", holding("cluster.toml", cluster_file(top="checkpoint_interval = 60000"))
    ),
    "module": Past(
        INIT, USAGE, MODULE, holding("cluster.toml", cluster_file(top='execution = "./huge"'))
    ),
    "module to allow": Past("admit --allow execution=/dev/zero --language c", USAGE, MODULE),
    "proposal to show": Past("admit --show /dev/zero", USAGE, over(4 * MIB)),
    "proposal to sign": Past("admit --sign huge", USAGE, over(4 * MIB)),
    "proposal to apply": Past("recover --apply huge", USAGE, over(4 * MIB)),
    "cluster.pub": Past("owner join huge --owner fresh", USAGE, over(GIB)),
    "endless cluster.pub": Past("owner join /dev/zero --owner fresh", USAGE, over(64 * MIB)),
    "own cluster.pub": Past("owner audit", USAGE, over(GIB), holding("owner/cluster.pub")),
    "key": Past("owner show", USAGE, over(4 * KIB), holding("owner/owner.key")),
}

NODES = {
    "node.toml": Past(NODE, USAGE, SETTINGS, holding("replica/node.toml")),
    "nested node.toml": Past(NODE, USAGE, "recurs", holding("replica/node.toml", nested("mix"))),
    "module": Past(f"{NODE} --module execution=huge", USAGE, MODULE),
    "chain": Past(NODE, REFUSED, f"chain.* {LOG_FILE}", holding("replica/log/chain")),
    "segment": Past(NODE, REFUSED, f"log.* {LOG_FILE}", holding(f"replica/{SEGMENT}")),
    "module of a keep": Past("keep execution /dev/zero", USAGE, MODULE),
    "module to judge": Past("conform /dev/zero", USAGE, MODULE),
    "module of dev": Past(f"{DEV} --module all:execution=/dev/zero", USAGE, MODULE),
    "replicas of dev": Past(f"{DEV} --replicas 60000", USAGE, "4..=16"),
    "quota of dev": Past(f"{DEV} --quota 1000000GiB", USAGE, "1024MiB"),
}

GATEWAYS = {
    "users": Past(f"{GATEWAY} --users /dev/zero", USAGE, PEM),
    "users to add to": Past("gateway token root --users huge", USAGE, PEM),
    "nested users": Past(f"{GATEWAY} --users u", USAGE, "recurs", holding("u", nested("users"))),
    "certificate": Past(
        f"{GATEWAY} --tls-cert /dev/zero --tls-key e", USAGE, PEM, holding("e", "")
    ),
    "private key": Past(
        f"{GATEWAY} --tls-cert e --tls-key /dev/zero", USAGE, PEM, holding("e", "")
    ),
    "authorities": Past(
        f"{GATEWAY} --tls-cert e --tls-key e --client-ca huge", USAGE, PEM, holding("e", "")
    ),
    "password": Past("gateway password root --users made", USAGE, "1024", stdin=Endless("p")),
    "[sgx] table": Past(
        "gateway attest https://{node0} --sgx /dev/zero --principal root --save made",
        USAGE,
        over(MIB),
    ),
    "PCCS's certificate": Past(
        "gateway attest https://{node0} --sgx s --principal root --save made",
        USAGE,
        over(16 * KIB),
        holding("s", f'[sgx]\nenclaves = ["{ID}"]\npccs_certificate = "huge"\n'),
    ),
    "etcd's authority": Past("import etcd https://{node0} --cacert /dev/zero", USAGE, PEM),
    "etcd's client": Past("import etcd https://{node0} --cert huge --key huge", USAGE, PEM),
}

LEDGER = {
    "zeros": Past("ledger verify /dev/zero", TRUST, NOT_JSON),
    "endless string": Past(
        "ledger verify /dev/stdin", TRUST, "64 MiB", stdin=Endless("a", '{"format":"')
    ),
    "nesting": Past("ledger verify f", TRUST, NOT_JSON, holding("f", DEEP_JSON)),
    "line of an export": Past(
        "ledger verify f", TRUST, NOT_JSON, holding("f", lambda it: Huge(it.export))
    ),
    "reply": Past("ledger complete huge", TRUST, NOT_JSON),
    "earlier checkpoint": Past("ledger extends huge --save made", TRUST, NOT_JSON),
    "rival checkpoints": Past("ledger fork huge huge", TRUST, NOT_JSON),
    "chain on a disk": Past(
        "ledger audit disk", TRUST, f"chain.* {LOG_FILE}", holding("disk/log/chain")
    ),
    "segment on a disk": Past(
        "ledger audit disk",
        TRUST,
        f"log.* {LOG_FILE}",
        holding("disk/log/chain", lambda it: it.chain) + holding(f"disk/{SEGMENT}"),
    ),
    "leaves on a disk": Past(
        "ledger audit disk",
        TRUST,
        "leaf 0 is altered",
        holding("disk/log/chain", lambda it: it.chain)
        + holding("disk/log/ledger.leaves", lambda it: Huge(it.leaves + b"\xff" * 8)),
    ),
}

BACKUPS = {
    "endless": Past("backup verify /dev/zero", USAGE, "not a regular file"),
    "zeros": Past("backup verify huge", TRUST, "not a .*backup"),
    "part": Past(
        "backup verify f",
        TRUST,
        "part at byte 25",
        holding("f", lambda it: Huge(it.backup[:25] + b"\xff" * 8)),
    ),
    "tail": Past(
        "backup verify f", TRUST, "bytes after it", holding("f", lambda it: Huge(it.backup))
    ),
    "to restore": Past(
        "backup restore f --dir made",
        TRUST,
        "bytes after it",
        holding("f", lambda it: Huge(it.backup)),
    ),
    "to seed": Past(
        "backup seed f --dir made",
        TRUST,
        "bytes after it",
        holding("f", lambda it: Huge(it.backup)),
    ),
    "revision floor": Past(
        f"backup restore f --dir made --revision-floor 9{MANY}",
        USAGE,
        "4611686018427387904",
        holding("f", lambda it: it.backup),
    ),
}

FEED = """
import os, sys
start, unit = (bytes.fromhex(it) for it in sys.argv[1:])
os.write(1, start)
while True:
    sys.stdout.buffer.write(unit * 65536)
"""


def listing(folder):
    """Each file's size and time, but for locks and the point that a client saw."""
    return {
        str(path.relative_to(folder)): path.is_file()
        and (path.stat().st_size, path.stat().st_mtime_ns)
        for path in folder.rglob("*")
        if not path.match("seen-*") and path.suffix != ".lock"
    }


class Limits(support.Case):
    @classmethod
    def dev_options(cls):
        return ["--mix=rust"]

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        for line in "put k v", "ledger export export", "backup backup", "owner new fresh":
            done = cls.splitbft(line)
        cls.key = done.stdout.strip()
        cls.export = (cls.folder / "export").read_bytes().splitlines(keepends=True)[0]
        cls.backup = (cls.folder / "backup").read_bytes()
        cls.chain = (cls.dev.directory / "replica-0/log/chain").read_bytes()
        cls.leaves = (cls.dev.directory / "replica-0/log/ledger.leaves").read_bytes()[:21]
        cls.nodes = cls.dev.ask("status")["replicas"]
        cls.node = cls.nodes[0]

    def state(self):
        lines = "get k", "lease list", "app list", "principal list"
        return [self.dev.ask(*line.split()) for line in lines], self.dev.ask("status")["epoch"]

    def fill(self, text):
        """Puts in an owner's key, and the addresses of this cluster's nodes."""
        for index, node in enumerate(self.nodes):
            text = text.replace(f"{{node{index}}}", node["address"])
        return text.replace("{key}", self.key)

    def prepare(self, folder, files):
        for source in self.dev.directory / "client", self.dev.directory / "owner":
            shutil.copytree(source, folder / source.name)
        shutil.copytree(self.folder / "fresh", folder / "fresh")
        for name, content in holding("huge") + files:
            path = next(folder.glob(name)) if "*" in name else folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            content = content(self) if callable(content) else content
            if isinstance(content, Huge):
                path.write_bytes(content.start)
                os.truncate(path, 8 * GIB)
            else:
                path.write_bytes(
                    self.fill(content).encode() if isinstance(content, str) else content
                )

    def capped(self, line, folder, stdin="", memory=MEMORY, seconds=CPU_SECONDS):
        """Returns the exit code, and all that it printed."""

        def cap():
            resource.setrlimit(resource.RLIMIT_DATA, (memory, memory))
            resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds + 1))
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

        # Threads' stacks count as data, so their number must not follow the machine's cores.
        environment = {
            "SPLITBFT_CLUSTER": str(folder),
            "TOKIO_WORKER_THREADS": "2",
            "RAYON_NUM_THREADS": "2",
        }
        with ExitStack() as stack:
            if isinstance(stdin, Endless):
                command = [
                    sys.executable,
                    "-Sc",
                    FEED,
                    stdin.start.encode().hex(),
                    stdin.unit.encode().hex(),
                ]
                feeder = stack.enter_context(
                    subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
                )
                source = {"stdin": feeder.stdout}
            else:
                source = {"input": stdin.encode()}
            done = subprocess.run(
                [SPLITBFT, *shlex.split(self.fill(line))],
                cwd=folder,
                env=environment,
                preexec_fn=cap,
                capture_output=True,
                timeout=PATIENCE,
                **source,
            )
        return done.returncode, (done.stdout + done.stderr).decode(errors="replace")

    def refuses(self, table):
        state = self.state()
        for name, case in table.items():
            with self.subTest(name), tempfile.TemporaryDirectory(dir=self.folder) as scratch:
                folder = Path(scratch)
                self.prepare(folder, case.files)
                before = listing(folder)
                code, said = self.capped(case.line, folder, case.stdin)
                # A random name must not pass for a limit.
                said = said.replace(scratch, ".")
                self.assertEqual(code, case.code, said[-500:])
                self.assertTrue(re.search(case.says, said), f"no {case.says!r} in {said[-500:]}")
                self.assertEqual(listing(folder), before)
        self.assertEqual(self.state(), state)

    def test_the_store(self):
        self.refuses(STORE)

    def test_applications(self):
        self.refuses(APPLICATIONS)

    def test_principals(self):
        self.refuses(PRINCIPALS)

    def test_a_clients_directory(self):
        self.refuses(CLIENT)

    def test_owners_files(self):
        self.refuses(OWNERS)

    def test_nodes_and_keeps(self):
        self.refuses(NODES)

    def test_gateways_and_import(self):
        self.refuses(GATEWAYS)

    def test_the_ledgers_files(self):
        self.refuses(LEDGER)

    def test_backups(self):
        self.refuses(BACKUPS)

    def test_a_node_hangs_up_on_a_frame_past_its_limit_and_goes_on(self):
        resource.prlimit(self.node["pid"], resource.RLIMIT_DATA, (MEMORY, MEMORY))
        host, port = self.node["address"].rsplit(":", 1)
        for protocol in "client", "owner", "roster":
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            # A node's certificate is signed by itself.
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
            context.set_alpn_protocols([f"splitbft-{protocol}/1"])
            with (
                self.subTest(protocol),
                socket.create_connection((host, port), PATIENCE) as plain,
                context.wrap_socket(plain) as link,
            ):
                self.assertEqual(link.selected_alpn_protocol(), f"splitbft-{protocol}/1")
                link.sendall(struct.pack("<I", 4 * GIB - 1))
                with self.assertRaises((ConnectionError, ssl.SSLError)):
                    # More than the sockets' buffers hold.
                    for _ in range(64):
                        link.sendall(bytes(MIB))
        node = self.dev.ask("status")["replicas"][0]
        self.assertEqual((node["up"], node["pid"]), (True, self.node["pid"]))

    def test_the_cap_on_memory_stops_a_command_that_needs_more(self):
        line = "conform /dev/zero"
        self.assertRegex(self.capped(line, self.folder)[1], MODULE)
        self.assertRegex(self.capped(line, self.folder, memory=48 * MIB)[1], "memory")

    def test_the_cap_on_time_stops_a_command_that_needs_more(self):
        code, said = self.capped(
            "conform --builtin --seeds 100000", self.folder, memory=16 * GIB, seconds=1
        )
        self.assertEqual(code, -signal.SIGXCPU, said)
