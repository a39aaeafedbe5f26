"""What the gateway's tests share. Every cluster, gateway and etcd is their own, on loopback."""

import base64
import http.client
import json
import os
import subprocess
import tempfile
import time
import unittest
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlsplit

import clusters

ROOT = Path(__file__).resolve().parents[2]
SPLITBFT = Path(os.environ["SPLITBFT"])
ETCD = ROOT / ".tools/etcd/bin/etcd"
ETCDCTL = os.environ.get("ETCDCTL", ETCD.with_name("etcdctl"))
PATIENCE = 90


def eventually(what, check):
    deadline = time.monotonic() + PATIENCE
    while not (value := check()):
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.05)
    return value


def b64(data):
    return base64.b64encode(data.encode() if isinstance(data, str) else data).decode()


def run(command, code=0, stdin="", **options):
    done = subprocess.run(
        command, input=stdin, capture_output=True, text=True, timeout=PATIENCE, **options
    )
    assert done.returncode == code, (
        f"{command} exited {done.returncode}\n{done.stdout}{done.stderr}"
    )
    return done


class Http:
    """A client that makes a connection for each request."""

    def __init__(self, url, context=None, headers=None):
        self.url, self.context, self.headers = url, context, headers or {}
        self.address = (urlsplit(url).hostname, urlsplit(url).port)

    def open(self, method, path, body=None, headers=None):
        if self.context:
            link = http.client.HTTPSConnection(
                *self.address, timeout=PATIENCE, context=self.context
            )
        else:
            link = http.client.HTTPConnection(*self.address, timeout=PATIENCE)
        body = json.dumps(body) if isinstance(body, dict) else body
        link.connect()
        # The response has a hold of its own on the socket.
        with link.sock:
            link.request(method, path, body, self.headers | (headers or {}))
            return link.getresponse()

    def __call__(self, method, path, body=None, headers=None, status=200):
        with self.open(method, path, body, headers) as response:
            response.body = response.read()
        assert status in (None, response.status), f"{path:.99}: {response.status} {response.body}"
        is_json = response.body and "json" in response.headers.get("content-type", "")
        response.json = json.loads(response.body) if is_json else None
        return response

    def metrics(self):
        """By name and labels, less the prefix that they share."""
        lines = self("GET", "/metrics").body.decode().splitlines()
        pairs = (line.split(" ") for line in lines if not line.startswith("#"))
        return {name.removeprefix("splitbft_gateway_"): float(value) for name, value in pairs}

    def requests(self, protocol):
        """How many were ok, refused and failed."""
        metrics, name = self.metrics(), 'requests_total{{protocol="{}",outcome="{}"}}'
        return [metrics[name.format(protocol, it)] for it in ("ok", "refused", "failed")]

    def etcd(self, method, body, status=200):
        return self("POST", f"/v3/{method}", body, status=status).json


def next_event(stream):
    """The fields of the next server-sent event that has data."""
    fields = {}
    while "data" not in fields:
        while line := stream.readline().decode().rstrip("\n"):
            name, value = line.split(": ", 1)
            fields[name] = json.loads(value) if name == "data" else value
        assert fields, "the stream ended"
    return fields


def start_etcd(stack, program, folder, *options, scheme="http"):
    """One member. Returns its URL."""
    client, peer = clusters.free_addresses(2)
    command = [
        str(program),
        f"--data-dir={tempfile.mkdtemp(dir=folder)}",
        f"--listen-client-urls={scheme}://{client}",
        f"--advertise-client-urls={scheme}://{client}",
        f"--listen-peer-urls=http://{peer}",
        *options,
    ]
    server = stack.enter_context(clusters.serve(command, folder / "etcd.log"))
    server.wait_for(lambda line: "serving" in line and "client" in line)
    return f"{scheme}://{client}"


class Case(unittest.TestCase):
    """The tests of a class share a `dev` cluster and its gateway."""

    @classmethod
    def dev_options(cls):
        return []

    @classmethod
    def setUpClass(cls):
        cls.lasting = ExitStack()
        cls.addClassCleanup(cls.lasting.close)
        cls.folder = Path(cls.lasting.enter_context(tempfile.TemporaryDirectory()))
        cls.dev = cls.lasting.enter_context(clusters.dev(SPLITBFT, cls.folder, *cls.dev_options()))
        cls.url = cls.dev.ask("status")["gateway"]
        cls.http = Http(cls.url)

    def setUp(self):
        self.stack = ExitStack()
        self.addCleanup(self.stack.close)

    @classmethod
    def splitbft(cls, line, code=0, stdin=""):
        environment = os.environ | {"SPLITBFT_CLUSTER": str(cls.dev.directory)}
        return run([SPLITBFT, *line.split(" ")], code, stdin, cwd=cls.folder, env=environment)

    @classmethod
    def deploy(cls, name, *options):
        """An example that was built for the tests."""
        built = SPLITBFT.parent.glob(
            f"build/splitbft-example-modules-*/out/examples/**/{name}.wasm"
        )
        newest = max(built, key=lambda it: it.stat().st_mtime)
        cls.splitbft(" ".join([f"app deploy {name} {newest} --timeout 90", *options]))

    @classmethod
    def publish(cls):
        """Has the shop announce an order in the ledger. Returns what it published."""
        cls.deploy("stock", "--migrate tea=1")
        cls.deploy("orders")
        cls.splitbft("principal grant app/orders --call stock --app stock --write tea")
        return "order " + cls.splitbft("call orders place tea --raw").stdout

    @classmethod
    def start_gateway(cls, stack, *options, cluster=None):
        """Returns its URL and its process."""
        command = [SPLITBFT, "gateway", "--json", "--listen=127.0.0.1:0", *options]
        command.append(f"--cluster={cluster or cls.dev.directory}")
        log = Path(tempfile.mkdtemp(dir=cls.folder)) / "gateway.log"
        server = stack.enter_context(clusters.serve(command, log))
        server.wait_for(lambda line: '"ready"' in line)
        return json.loads(next(it for it in server.lines() if '"ready"' in it))["gateway"], server

    @classmethod
    def primary(cls):
        """Its process id, or none during a view change."""
        status = subprocess.run(cls.dev.command("status"), capture_output=True).stdout
        replicas = [it for it in json.loads(status)["replicas"] if it["up"]]
        view = max(it["view"] for it in replicas)
        return next((it["pid"] for it in replicas if it["primary"] and it["view"] == view), None)

    def etcdctl_command(self, *arguments, url=None):
        endpoint = url or self.url.removeprefix("http://")
        return [ETCDCTL, f"--endpoints={endpoint}", "--command-timeout=60s", *arguments]

    def etcdctl(self, line, code=0, stdin="", url=None):
        done = run(self.etcdctl_command(*line.split(" "), url=url), code, stdin)
        return done.stdout + (done.stderr if code or not done.stdout else "")

    def follow(self, *arguments, url=None):
        """An etcdctl that goes on running, and a function that returns its output so far."""
        log = Path(tempfile.mkdtemp(dir=self.folder)) / "etcdctl.log"
        server = self.stack.enter_context(
            clusters.serve(self.etcdctl_command(*arguments, url=url), log)
        )
        return server.process, server.lines

    def watch(self, path, headers=None, http=None):
        """A stream of server-sent events, once it is ready."""
        stream = (http or self.http).open("GET", f"/v1/watch/{path}", headers=headers)
        self.addCleanup(stream.close)
        self.assertEqual(stream.headers["content-type"], "text/event-stream")
        self.assertEqual(next_event(stream)["event"], "ready")
        return stream

    def assert_problem(self, response, code):
        self.assertEqual(response.headers["content-type"], "application/problem+json")
        self.assertEqual((response.json["status"], response.json["code"]), (response.status, code))
