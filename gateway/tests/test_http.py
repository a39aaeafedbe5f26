"""The plain HTTP routes."""

import json
import re
from pathlib import Path

from openapi_spec_validator import validate
from support import ROOT, Case, Http, b64, eventually, next_event


class PlainHttp(Case):
    def test_any_bytes_come_back_whole_and_no_browser_would_run_them(self):
        value = b"<script>\x00\xff\r\n"
        put = self.http("PUT", "/v1/kv/a%20b/../%FF+", value)
        got = self.http("GET", "/v1/kv/a%20b/../%ff+")
        self.assertEqual((got.body, got.headers["etag"]), (value, f'"{put.json["revision"]}"'))
        self.assertEqual(got.headers["content-type"], "application/octet-stream")
        self.assertEqual(got.headers["x-content-type-options"], "nosniff")
        head = self.http("HEAD", "/v1/kv/a%20b/../%ff+")
        self.assertEqual((head.body, head.headers["content-length"]), (b"", str(len(value))))
        listed = self.http("GET", "/v1/kv/a%20?prefix").json["kvs"][0]
        self.assertEqual(listed["key_base64"], b64(b"a b/../\xff+"))

        self.http("DELETE", "/v1/kv/a%20b/../%ff+")
        for method in ("GET", "DELETE"):
            self.assert_problem(self.http(method, "/v1/kv/a%20b/../%ff+", status=404), "no-key")
        old = self.http("GET", f"/v1/kv/a%20b/../%ff+?revision={put.json['revision']}")
        self.assertEqual(old.body, value)

    def test_a_condition_guards_a_write_and_spares_a_read(self):
        path = "/v1/kv/guarded"
        self.http("PUT", path, "0", {"If-Match": "*"}, status=412)
        first = self.http("PUT", path, "1", {"If-None-Match": "*"}).headers["etag"]
        self.http("PUT", path, "x", {"If-None-Match": "*"}, status=412)
        self.http("GET", path, headers={"If-None-Match": first}, status=304)
        second = self.http("PUT", path, "2", {"If-Match": first}).headers["etag"]
        for method in ("GET", "PUT", "DELETE"):
            self.http(method, path, headers={"If-Match": first}, status=412)
        for tag in ('W/"1"', '"1", "2"', '"0"', ""):
            self.http("PUT", path, "x", {"If-Match": tag}, status=400)
        self.assertEqual(self.http("GET", path, headers={"If-None-Match": first}).body, b"2")
        self.http("DELETE", path, headers={"If-Match": second.strip('"')})

    def test_pages_are_of_one_revision(self):
        for index in range(5):
            self.http("PUT", f"/v1/kv/page/{index}", "v")
        page = self.http("GET", "/v1/kv/page/?prefix&limit=2&keys_only").json
        self.assertEqual(self.http("DELETE", "/v1/kv/page/?prefix").json["deleted"], 5)
        self.http("GET", f"/v1/kv/other?prefix&page={page['next']}", status=400)
        keys = [kv["key"] for kv in page["kvs"]]
        while page["more"]:
            page = self.http("GET", f"/v1/kv/page/?prefix&limit=2&page={page['next']}").json
            keys += [kv["key"] for kv in page["kvs"]]
        self.assertEqual(keys, [f"page/{index}" for index in range(5)])

    def test_a_transaction_takes_one_branch(self):
        txn = {
            "compare": [{"key": "job", "create_revision": 0}],
            "success": [{"put": {"key": "job", "value_base64": b64("mine")}}],
            "failure": [{"get": {"key": "job"}}, {"del": {"key": "jo", "prefix": True}}],
        }
        self.assertTrue(self.http("POST", "/v1/txn", txn).json["succeeded"])
        saved = ("\ufeff" + json.dumps(txn, indent=1)).replace("\n", "\r\n").encode()
        get, delete = self.http("POST", "/v1/txn", saved).json["responses"]
        self.assertEqual((get["get"]["kvs"][0]["value"], delete["del"]["deleted"]), ("mine", 1))
        for body, cause in [
            ({"sucess": []}, "unknown field `sucess`"),
            ({"compare": [{"key": "a"}]}, "one of value"),
            ({"success": [{"put": {"key": "a"}}]}, "`value_base64`"),
            ({"success": [{"put": {"key": "a", "value": ""}}] * 2}, "one key twice"),
        ]:
            self.assertIn(cause, self.http("POST", "/v1/txn", body, status=400).json["detail"])

    def test_a_watch_resumes_inside_a_revision_on_another_gateway(self):
        stream = self.watch("seen/?prefix&prev_kv")
        puts = [{"put": {"key": f"seen/{name}", "value": "\n\ndata: 1"}} for name in "abc"]
        self.http("POST", "/v1/txn", {"success": puts})
        self.http("PUT", "/v1/kv/unseen", "v")
        self.http("DELETE", "/v1/kv/seen/a")
        events = [next_event(stream) for _ in range(4)]
        self.assertEqual([it["data"]["kv"]["key"][-1] for it in events], list("abca"))
        self.assertEqual(events[3]["data"]["prev_kv"]["value"], "\n\ndata: 1")

        other = Http(self.start_gateway(self.stack)[0])
        stream = self.watch("seen/?prefix&prev_kv", {"Last-Event-ID": events[0]["id"]}, other)
        self.assertEqual([next_event(stream) for _ in range(3)], events[1:])

    def test_a_revision_larger_than_a_response_is_watched_whole(self):
        for index in range(6):
            self.http("PUT", f"/v1/kv/large/{index}", "v" * 1_000_000)
        stream = self.watch("large/?prefix&prev_kv")
        self.http("DELETE", "/v1/kv/large/?prefix")
        self.http("PUT", "/v1/kv/large/after", "v")
        keys = [next_event(stream)["data"]["kv"]["key"] for _ in range(7)]
        self.assertEqual(keys, [f"large/{name}" for name in [*range(6), "after"]])

    def test_an_idempotency_key_makes_a_retry_safe_through_any_gateway(self):
        self.deploy("counter")
        other = Http(self.start_gateway(self.stack)[0])
        once = {"Idempotency-Key": "order-1"}
        for http in (self.http, other):
            self.assertEqual(http("POST", "/v1/apps/counter/increment", headers=once).body, b"1")
        self.assertEqual(self.http("GET", "/v1/apps/counter/get").body, b"1")
        reused = other("PUT", "/v1/kv/k", "v", once, status=422)
        self.assert_problem(reused, "idempotency-key-reused")
        self.assertIn("reason", self.http("POST", "/v1/apps/counter/nothing", status=422).json)
        self.assert_problem(self.http("POST", "/v1/apps/none/get", status=404), "no-application")
        self.http("GET", "/v1/apps/counter/increment", status=422)

    def test_each_mistake_is_a_problem_that_names_it(self):
        revision = self.http("PUT", "/v1/kv/mistakes", "v").json["revision"]
        self.http.etcd("kv/compaction", {"revision": revision})
        for method, path, status, code in [
            ("GET", "/v2/keys", 404, "no-route"),
            ("POST", "/v1/kv/a", 405, "wrong-method"),
            ("GET", "/v1/kv/", 400, "invalid"),
            ("DELETE", "/v1/kv/", 400, "invalid"),
            ("GET", "/v1/kv/a?prefx", 400, "invalid"),
            ("GET", "/v1/kv/a?prefix&limit=5001", 400, "invalid"),
            ("GET", "/v1/kv/a?revision=1", 410, "compacted"),
            ("GET", "/v1/watch/a?revision=1", 410, "compacted"),
            ("PUT", "/v1/kv/a?lease=ff", 422, "no-lease"),
            ("PUT", "/v1/kv/" + "%ff" * 4097, 413, "too-large"),
            ("POST", "/v1/apps/kv/put", 400, "invalid"),
        ]:
            self.assert_problem(self.http(method, path, status=status), code)

    def test_status_says_that_nothing_protects_the_cluster(self):
        status = self.http("GET", "/v1/status").json
        self.assertEqual((status["gateway"], len(status["replicas"])), (self.url, 4))
        self.assertIn("No hardware protection", status["warning"])
        self.assertEqual(self.http("GET", "/health").json["health"], "true")

    def test_metrics_count_each_protocols_outcomes_and_leave_out_upkeep(self):
        url, _ = self.start_gateway(self.stack)
        http = Http(url)
        for path in ("/livez", "/readyz", "/health", "/ui", "/v1/status", "/v1/ledger"):
            http("GET", path)
        http("PUT", "/v1/kv/counted", "v")
        for headers in ({}, {"Splitbft-Receipt": "later"}):
            http("GET", "/v1/kv/missing", headers=headers, status=404)
        http.etcd("kv/range", {"key": b64("counted")})
        http.etcd("kv/range", {}, status=400)
        self.etcdctl("get counted", url=url)
        self.etcdctl("put counted v --lease=ff", 1, url=url)
        with self.watch("counted", http=http):
            eventually("only the watch is open", lambda: http.metrics()["connections"] == 2)
            self.assertEqual(http.metrics()["watchers"], 1)
        eventually("the stream is counted", lambda: http.requests("http") == [2, 2, 0])
        self.assertEqual([http.requests(it) for it in ("etcd_json", "grpc")], [[1, 1, 0]] * 2)
        metrics = http.metrics()
        timed = metrics['request_duration_seconds_count{protocol="http"}']
        self.assertEqual((timed, metrics["watchers"]), (3, 0))

    def test_the_console_is_embedded_whole_and_may_be_linked_to(self):
        link = {"Sec-Fetch-Site": "cross-site"}
        page = self.http(
            "GET", self.http("GET", "/", None, link, 302).headers["location"], None, link
        )
        policy = page.headers["content-security-policy"]
        self.assertIn("default-src 'none'; script-src 'self';", policy)
        self.assertIn("frame-ancestors 'none'", policy)
        folder = ROOT / "gateway/ui"
        self.assertEqual(page.body, (folder / "index.html").read_bytes())
        for file in set(folder.rglob("*.*")) - {folder / "tsconfig.json"}:
            served = self.http("GET", f"/ui/{file.relative_to(folder)}")
            self.assertEqual(served.body, file.read_bytes())
        self.assert_problem(self.http("GET", "/ui/../Cargo.toml", status=404), "no-route")
        self.http("GET", "/ui", headers={"Host": "rebound.test"}, status=421)
        self.http("GET", "/v1/status", headers=link, status=403)

    def test_the_openapi_document_is_valid_and_has_every_route_and_problem(self):
        document = self.http("GET", "/v1/openapi.json").json
        validate(document)
        for path, item in document["paths"].items():
            refusal = self.http("PATCH", re.sub("[{}]", "", path), status=405)
            allowed = set(refusal.headers["allow"].lower().split(", ")) - {"head"}
            self.assertEqual(allowed, set(item) - {"parameters"}, path)
        source = Path(ROOT, "gateway/src/rest/problem.rs").read_text()
        codes = document["components"]["schemas"]["Problem"]["properties"]["code"]["enum"]
        self.assertEqual(set(re.findall(r'\(\d{3}, "([a-z-]+)"\)', source)), set(codes))
