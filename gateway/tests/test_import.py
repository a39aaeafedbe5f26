"""`splitbft import etcd`, from a real etcd."""

import json

import clusters
import trustme
from support import ETCD, Case, Http, b64, start_etcd


def contents(http):
    kvs = http.etcd("kv/range", {"key": "AA==", "range_end": "AA=="}).get("kvs", [])
    return [(kv["key"], kv.get("value"), kv.get("lease")) for kv in kvs]


class Import(Case):
    def setUp(self):
        super().setUp()
        self.http("DELETE", "/v1/kv/?prefix")

    def test_keys_and_leases_are_copied_and_nothing_is_overwritten_unasked(self):
        etcd = Http(start_etcd(self.stack, ETCD, self.folder))
        for lease in (7, 8):
            etcd.etcd("lease/grant", {"ID": lease, "TTL": 600})
        for start in range(0, 10_100, 100):
            keys = [b64(b"\xff\x00%d" % index) for index in range(start, start + 100)]
            etcd.etcd(
                "kv/txn", {"success": [{"request_put": {"key": k, "value": k}} for k in keys]}
            )
        etcd.etcd("kv/put", {"key": b64("leased"), "lease": 7})

        done = json.loads(self.splitbft(f"import etcd {etcd.url} --json").stdout)
        self.assertEqual((done["keys"], done["leases"], done["etcd_revision"]), (10_101, 2, 103))
        self.assertEqual(contents(self.http), contents(etcd))
        self.assertEqual(self.http.etcd("lease/timetolive", {"ID": 8})["grantedTTL"], "600")

        self.splitbft("put ours v")
        self.assertIn("--replace", self.splitbft(f"import etcd {etcd.url}", 1).stderr)
        etcd.etcd("kv/put", {"key": b64("z" * 4097)})
        self.assertIn("4 KiB", self.splitbft(f"import etcd {etcd.url} --replace", 1).stderr)
        self.splitbft("get ours")
        etcd.etcd("kv/deleterange", {"key": b64("z" * 4097)})
        self.splitbft(f"import etcd {etcd.url} --replace")
        self.assertEqual(contents(self.http), contents(etcd))

    def test_one_prefix_is_copied_over_tls_with_a_password(self):
        authority, pem = trustme.CA(), self.folder / "etcd.pem"
        authority.cert_pem.write_to_path(self.folder / "ca.pem")
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
        flags = [f"--cert-file={pem}", f"--key-file={pem}"]
        url = start_etcd(self.stack, ETCD, self.folder, *flags, scheme="https")
        for line in ("put app/a 1", "put other 2", "user add root:secret", "auth enable"):
            self.etcdctl(f"--cacert={self.folder}/ca.pem {line}", url=url)

        line = f"import etcd {url} --user root --prefix app/"
        self.assertIn("--cacert", self.splitbft(line, 3, "secret\n").stderr)
        line += " --cacert ca.pem"
        self.assertIn("invalid user ID or password", self.splitbft(line, 1, "wrong\n").stderr)
        self.splitbft(line, stdin="secret\n")
        self.assertEqual(contents(self.http), [(b64("app/a"), b64("1"), None)])

    def test_a_cluster_is_not_emptied_to_import_from_itself(self):
        self.splitbft("put ours v")
        self.assertIn("same cluster", self.splitbft(f"import etcd {self.url} --replace", 1).stderr)
        self.splitbft("get ours")

    def test_an_etcd_that_is_not_there_is_named(self):
        url = f"http://{clusters.free_addresses(1)[0]}"
        self.assertIn(f"cannot reach etcd at {url}", self.splitbft(f"import etcd {url}", 3).stderr)
