"""A real Prometheus, with the shipped settings, watches a cluster that loses a replica."""

import json
import os
import re
import shutil
import signal
import socket
from pathlib import Path
from urllib.parse import urlencode

import clusters
from support import ROOT, SPLITBFT, Case, Http, eventually

HERE = Path(__file__).parent
SECRET = "plaintext-marker"


class Monitoring(Case):
    @classmethod
    def dev_options(cls):
        return ["--log-level=debug", "--log-format=json"]

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.replicas = cls.dev.ask("status")["replicas"]
        cls.nodes = [Http(f"http://{replica['address']}") for replica in cls.replicas]
        eventually("all serve", lambda: cls.dev.ask("status")["health"]["state"] == "healthy")

    def start_prometheus(self):
        settings = (HERE / "prometheus.yml").read_text().replace("5s", "1s")
        for number, replica in enumerate(self.replicas):
            settings = settings.replace(f'"127.0.0.1:740{number}"', repr(replica["address"]))
        settings = settings.replace('"127.0.0.1:7416"', repr(self.url.removeprefix("http://")))
        (self.folder / "prometheus.yml").write_text(settings)
        shutil.copy(HERE / "alerts.yml", self.folder)
        [address] = clusters.free_addresses(1)
        command = [
            "prometheus",
            f"--config.file={self.folder}/prometheus.yml",
            f"--storage.tsdb.path={self.folder}/series",
            f"--web.listen-address={address}",
        ]
        server = self.stack.enter_context(clusters.serve(command, self.folder / "prometheus.log"))
        server.wait_for(lambda line: "Server is ready" in line)
        http = Http(f"http://{address}")
        return lambda query: http("GET", f"/api/v1/query?{urlencode({'query': query})}").json[
            "data"
        ]["result"]

    def test_logs_are_json_with_levels_and_hold_no_plaintext(self):
        self.http("PUT", f"/v1/kv/{SECRET}", SECRET)
        self.splitbft(f"get {SECRET}")
        log = (self.dev.directory / "replica-0/node.log").read_text()
        events = [json.loads(line) for line in log.split("\n")[:-1]]
        self.assertLessEqual({"INFO", "DEBUG"}, {event["level"] for event in events})
        seated = next(event for event in events if event["message"] == "seated")
        self.assertEqual((seated["seat"], seated["epoch"]), (0, 0))
        for text in [log, self.nodes[0]("GET", "/metrics").body.decode()]:
            self.assertNotIn(SECRET, text)

    def test_a_node_without_seats_is_live_and_not_ready(self):
        command = [SPLITBFT, "node", f"--dir={self.folder}/blank", "--listen=127.0.0.1:0"]
        server = self.stack.enter_context(clusters.serve(command, self.folder / "blank.log"))
        server.wait_for(lambda line: "waiting for admission" in line)
        node = Http("http://" + re.search(r"listening on (\S+)", server.log.read_text())[1])
        node("GET", "/livez")
        self.assertIn(b"splitbft admit", node("GET", "/readyz", status=503).body)
        self.assertIn(b"\nsplitbft_node_seated 0", node("GET", "/metrics").body)
        self.assertIn(b"splitbft gateway", node("GET", "/v1/kv/key", status=404).body)
        self.assertEqual(node("HEAD", "/livez").body, b"")
        with socket.create_connection(node.address) as link:
            link.sendall(b"GET /livez HTTP/1.1\r\nlong: ".ljust(8 << 10, b"x"))
            self.assertIn(b" 431 ", link.recv(100))

    def test_a_node_answers_while_its_keeps_start(self):
        launcher = self.folder / "enarx"
        launcher.write_text("#!/bin/sh\nexec sleep 600\n")
        launcher.chmod(0o755)
        command = ["env", f"PATH={self.folder}:{os.environ['PATH']}", SPLITBFT, "node"]
        command += [f"--dir={self.folder}/slow", "--listen=127.0.0.1:0", "--backend=enarx"]
        server = self.stack.enter_context(clusters.serve(command, self.folder / "slow.log"))
        server.wait_for(lambda line: line.startswith("listening on"))
        node = Http("http://" + re.search(r"listening on (\S+)", server.log.read_text())[1])
        node("GET", "/livez")
        node("GET", "/readyz", status=503)
        self.assertIn(b"\nsplitbft_node_keep_starts_total 0", node("GET", "/metrics").body)
        with socket.create_connection(node.address, timeout=60) as link:
            link.sendall(b"\x16")
            self.assertRaises(ConnectionResetError, link.recv, 1)

    def test_prometheus_has_every_documented_metric_and_alerts_when_a_replica_is_down(self):
        query = self.start_prometheus()
        dashboard = (HERE / "grafana.json").read_text()
        panels = json.loads(dashboard.replace("$cluster", ".*").replace("$__rate_interval", "1m"))
        self.http("PUT", "/v1/kv/key", "value")
        for target in (target for panel in panels["panels"] for target in panel["targets"]):
            eventually(f"{target['expr']} has data", lambda target=target: query(target["expr"]))
        eventually("all are scraped", lambda: query("sum(splitbft_node_ready) == 4"))
        self.assertEqual(query('ALERTS{alertstate="firing"}'), [])
        self.assertTrue(query('splitbft_node_cluster_info{protection="none"}'))

        def metrics_in(text):
            names = re.findall(r"splitbft_(?:node|gateway)_\w+", text)
            return {re.sub(r"_(bucket|sum|count)$", "", name) for name in names}

        scraped = metrics_in(json.dumps(query('{__name__=~"splitbft_.*"}')))
        self.assertEqual(metrics_in((ROOT / "docs/monitoring.md").read_text()), scraped)
        self.assertLessEqual(metrics_in((HERE / "alerts.yml").read_text()), scraped)

        victim = self.replicas[3]
        self.nodes[3]("GET", "/readyz")
        os.kill(victim["pid"], signal.SIGKILL)
        firing = eventually("an alert fires", lambda: query('ALERTS{alertstate="firing"}'))
        alerts = [(it["metric"]["alertname"], it["metric"]["instance"]) for it in firing]
        self.assertEqual(alerts, [("SplitBFTReplicaDown", victim["address"])])
        health = self.dev.ask("status")["health"]
        self.assertEqual((health["state"], health["spare"]), ("degraded", 0))

        os.kill(self.replicas[2]["pid"], signal.SIGKILL)
        eventually(
            "a node says that it is cut off",
            lambda: b"no quorum" in self.nodes[0]("GET", "/readyz", status=None).body,
        )
