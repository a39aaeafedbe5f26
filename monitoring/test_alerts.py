"""Each alert fires on the trouble that it is for, and none on a healthy cluster."""

import json
import re
import tempfile
import unittest
from pathlib import Path

from support import run

RULES = Path(__file__).with_name("alerts.yml")

NODE = {
    "up": "1+0",
    "splitbft_node_ready": "1+0",
    "splitbft_node_seated": "1+0",
    "splitbft_node_quorum": "3+0",
    "splitbft_node_view": "0+0",
    "splitbft_node_executed": "0+9",
    "splitbft_node_pending_bundles": "2+0",
    "splitbft_node_divergences_total": "0+0",
    "splitbft_node_disk_full": "0+0",
    "splitbft_node_keep_starts_total": "1+0",
    'splitbft_node_sync_seconds_bucket le="0.1"': "0+9",
    'splitbft_node_sync_seconds_bucket le="1"': "0+9",
    'splitbft_node_sync_seconds_bucket le="+Inf"': "0+9",
}
GATEWAY = {
    "up": "1+0",
    'splitbft_gateway_requests_total outcome="ok"': "0+99",
    'splitbft_gateway_requests_total outcome="failed"': "0+1",
}
DOWN = dict.fromkeys(NODE) | {"up": "0+0"}
UNREADY = {"splitbft_node_ready": "0+0"}

# The alerts, and how the first nodes and the gateway differ from healthy ones.
CASES = [
    ("", [], {}),
    ("ReplicaDown NoSpare", [DOWN], {}),
    ("ReplicaDown NoQuorum", [DOWN] * 2, {}),
    ("ReplicaDown NoQuorum", [DOWN] * 4, {}),
    ("ReplicaNotReady NoSpare", [UNREADY], {}),
    ("AwaitsAdmission NoSpare", [UNREADY | {"splitbft_node_seated": "0+0"}], {}),
    ("Stalled", [{"splitbft_node_executed": "7+0"}], {}),
    ("", [{"splitbft_node_executed": "7+0", "splitbft_node_pending_bundles": "0+0"}], {}),
    ("Diverged", [{"splitbft_node_divergences_total": "1+0"}], {}),
    ("DiskFull", [{"splitbft_node_disk_full": "1+0"}], {}),
    ("KeepsRestart", [{"splitbft_node_keep_starts_total": "1+1"}], {}),
    ("PrimaryChanges", [{"splitbft_node_view": "0+1"}], {}),
    ("SlowDisk", [{'splitbft_node_sync_seconds_bucket le="0.1"': "0+1"}], {}),
    ("GatewayDown", [], {"up": "0+0"}),
    ("GatewayFails", [], {'splitbft_gateway_requests_total outcome="failed"': "0+9"}),
]


def series(job, instance, metrics):
    for metric, values in metrics.items():
        name, *labels = metric.split()
        labels = ",".join([f'job="{job}"', f'instance="{instance}"', *labels])
        if values:
            yield {"series": f"{name}{{{labels}}}", "values": f"{values}x40"}


def case(alerts, nodes, gateway):
    inputs = list(series("splitbft-gateway", "gateway", GATEWAY | gateway))
    for instance, changes in enumerate([*nodes, {}, {}, {}, {}][:4]):
        inputs += series("splitbft", instance, NODE | changes)
    check = {
        "expr": 'group by (alertname) (ALERTS{alertstate="firing"})',
        "eval_time": "18m",
        "exp_samples": [
            {"labels": f'{{alertname="SplitBFT{name}"}}', "value": 1} for name in alerts.split()
        ],
    }
    return {"interval": "30s", "input_series": inputs, "promql_expr_test": [check]}


class Alerts(unittest.TestCase):
    def test_each_fires_on_its_own_trouble_alone(self):
        tests = {"rule_files": [str(RULES)], "tests": [case(*it) for it in CASES]}
        with tempfile.NamedTemporaryFile("w") as file:
            json.dump(tests, file)
            file.flush()
            run(["promtool", "test", "rules", file.name])

    def test_each_has_a_case(self):
        named = {name for alerts, _, _ in CASES for name in alerts.split()}
        self.assertEqual(named, set(re.findall(r"alert: SplitBFT(\w+)", RULES.read_text())))
