"""Unmodified etcd clients."""

import json
import os
import re
import signal
import sys
import time
from contextlib import ExitStack
from pathlib import Path

from support import Case, Http, b64, eventually, next_event, run


class Etcdctl(Case):
    def test_put_get_del_txn_and_compact(self):
        self.assertEqual(self.etcdctl("put fruit/a apple"), "OK\n")
        self.assertEqual(self.etcdctl("put fruit/a apricot --prev-kv"), "OK\nfruit/a\napple\n")
        script = 'value("fruit/a") = "apricot"\n\nput fruit/b banana\n\nget fruit/a\n\n'
        self.assertEqual(self.etcdctl("txn", stdin=script), "SUCCESS\n\nOK\n")
        listed = self.etcdctl("get fruit/ --prefix --order=DESCEND")
        self.assertEqual(listed, "fruit/b\nbanana\nfruit/a\napricot\n")
        self.assertEqual(self.etcdctl("del fruit/ --prefix"), "2\n")
        revision = json.loads(self.etcdctl("get fruit -w json"))["header"]["revision"]
        self.assertEqual(self.etcdctl(f"compact {revision}"), f"compacted revision {revision}\n")
        self.assertIn("required revision has been compacted", self.etcdctl("get a --rev=2", 1))

    def test_a_range_and_a_revision_larger_than_a_response_come_whole(self):
        for index in range(6):
            put = self.http("PUT", f"/v1/kv/large/{index}", "v" * 1_000_000)
        self.assertEqual(len(self.etcdctl("get large/ --prefix").splitlines()), 12)
        start = f"--rev={put.json['revision'] + 1}"
        _, lines = self.follow("watch", "large/", "--prefix", "--prev-kv", start, "-w=json")
        self.etcdctl("del large/ --prefix")
        first = eventually("the watch prints", lambda: [it for it in lines() if it.endswith("}")])
        self.assertEqual(len(json.loads(first[0])["Events"]), 6)

    def test_watch_and_lease(self):
        lease = self.etcdctl("lease grant 600").split()[1]
        revision = self.http("PUT", f"/v1/kv/leased?lease={lease}", "v").json["revision"]
        _, lines = self.follow("watch", "leased", f"--rev={revision}")
        self.assertIn("keepalived with TTL(600)", self.etcdctl(f"lease keep-alive --once {lease}"))
        self.assertIn("keys([leased])", self.etcdctl(f"lease timetolive --keys {lease}"))
        self.assertIn(lease, self.etcdctl("lease list"))
        self.etcdctl(f"lease revoke {lease}")
        self.assertIn("already expired", self.etcdctl(f"lease timetolive {lease}"))
        expected = ["PUT", "leased", "v", "DELETE", "leased", ""]
        eventually("the watch has both changes", lambda: lines() == expected)

    def test_a_lock_and_an_election_pass_on_only_when_the_holder_leaves(self):
        for name, arguments in [("lock", []), ("elect", ["proposal"])]:
            holder, held = self.follow(name, name, *arguments)
            eventually("the first holds it", held)
            _, waiting = self.follow(name, name, *arguments)
            path = f"/v1/kv/{name}/?prefix"
            eventually("both contend", lambda it=path: self.http("GET", it).json["count"] == 2)
            self.assertEqual(waiting(), [])
            holder.send_signal(signal.SIGINT)
            self.assertNotEqual(eventually("the second holds it", waiting)[0], held()[0])

    def test_members_status_health_and_what_is_not_offered(self):
        self.assertIn(self.url, self.etcdctl("member list"))
        self.assertRegex(self.etcdctl("endpoint status"), r", 3\.6\.0, .*true")
        self.assertIn("is healthy", self.etcdctl("endpoint health"))
        self.assertEqual(self.etcdctl("alarm list"), "")
        self.assertIn("Unimplemented", self.etcdctl("user list", 1))
        self.assertEqual(self.http.etcd("maintenance/snapshot", {}, status=501)["code"], 12)

    def test_progress_is_reported_for_all_of_a_streams_watches_after_their_events(self):
        revision = self.http("PUT", "/v1/kv/progress", "v").json["revision"]
        latest = self.http("PUT", "/v1/kv/elsewhere", "v").json["revision"]
        create = {"key": b64("progress"), "start_revision": revision, "progress_notify": True}
        body = json.dumps({"create_request": create}) + '{"progress_request": {}}'
        with self.http.open("POST", "/v3/watch", body) as stream:
            _, events, asked, periodic = (json.loads(stream.readline())["result"] for _ in range(4))
        self.assertEqual(len(events["events"]), 1)
        self.assertEqual((asked["watch_id"], periodic.get("watch_id")), ("-1", None))
        for report in (asked, periodic):
            self.assertGreaterEqual(int(report["header"]["revision"]), latest)


class Etcd3gw(Case):
    def test_its_own_functional_tests_pass_with_none_skipped(self):
        port = str(self.http.address[1])
        environment = os.environ | {"TOOZ_TEST_HTTP_URL": self.url, "TOOZ_TEST_ETCD_PORT": port}
        command = [sys.executable, "-m", "unittest", "etcd3gw.tests.test_etcd3gw"]
        report = run(command, env=environment).stderr
        self.assertRegex(report, re.compile(r"^Ran 23 tests .*\n\nOK$", re.MULTILINE))


class Full(Case):
    @classmethod
    def dev_options(cls):
        return ["--quota=4MiB"]

    def test_the_alarm_follows_the_quota(self):
        keys = (f"/v1/kv/fill/{index}" for index in range(1000))
        for size in (500_000, 20_000):
            while (put := self.http("PUT", next(keys), "v" * size, status=None)).status == 200:
                pass
            self.assert_problem(put, "full")
        self.assertIn("database space exceeded", self.etcdctl("put k", 1, "v" * 50_000))
        self.assertIn("NOSPACE", self.etcdctl("alarm list"))
        self.etcdctl("del fill/ --prefix")
        self.etcdctl("put k v")
        eventually("the alarm is off", lambda: self.etcdctl("alarm list") == "")


class Changes(Case):
    def test_a_lease_runs_out_while_the_primary_changes_every_few_seconds(self):
        lease = self.etcdctl("lease grant 10").split()[1]
        self.etcdctl(f"put holder me --lease={lease}")
        start, changes = time.monotonic(), 0
        while self.etcdctl("get holder"):
            self.assertLess(changes, 20, "new primaries keep the lease alive")
            paused = eventually("there is a primary", self.primary)
            os.kill(paused, signal.SIGSTOP)
            try:
                self.etcdctl("put only-a-new-primary orders-this")
            finally:
                os.kill(paused, signal.SIGCONT)
            changes += 1
            time.sleep(1)
        self.assertGreaterEqual(changes, 2)
        print(f"gone after {time.monotonic() - start:.1f} s, {changes} changes", file=sys.stderr)

    def test_a_watch_that_requires_a_leader_ends_in_an_outage_and_another_waits(self):
        url, gateway = self.start_gateway(self.stack, "--timeout=3")
        patient = self.watch("outage", http=Http(url))
        create = json.dumps({"create_request": {"key": b64("outage")}})
        strict = Http(url).open("POST", "/v3/watch", create, {"hasleader": "true"})
        self.addCleanup(strict.close)
        self.assertIn(b"created", strict.readline())
        with ExitStack() as outage:
            for replica in self.dev.ask("status")["replicas"][1:3]:
                os.kill(replica["pid"], signal.SIGSTOP)
                outage.callback(os.kill, replica["pid"], signal.SIGCONT)
            self.assertIn(b"etcdserver: no leader", strict.readline())
            Http(url)("GET", "/livez")
            Http(url)("GET", "/readyz", status=503)
            self.assertIn("timed out", self.etcdctl("put lost v", 1, url=url))
        self.etcdctl("put outage over")
        self.assertIn("over", str(next_event(patient)))
        self.assertEqual([Http(url).requests(it) for it in ("etcd_json", "grpc")], [[0, 0, 1]] * 2)
        gateway.wait_for(lambda line: "serves this gateway again" in line)
        self.assertEqual(sum("does not serve this gateway" in it for it in gateway.lines()), 1)

    def test_a_new_epoch_costs_no_error_and_no_event(self):
        stream, written = self.watch("epochs"), 0
        before = self.dev.ask("status")
        node = before["replicas"][2]["pid"]
        keep = Path(f"/proc/{node}/task/{node}/children").read_text().split()[0]
        os.kill(int(keep), signal.SIGKILL)

        def write_and_look():
            nonlocal written
            for _ in range(20):
                self.http("PUT", "/v1/kv/epochs", str(written))
                written += 1
            return self.http("GET", "/v1/status").json["epoch"] > before["epoch"]

        eventually("the keep is replaced", write_and_look)
        write_and_look()
        seen = [int(next_event(stream)["data"]["kv"]["value"]) for _ in range(written)]
        self.assertEqual(seen, list(range(written)))
