"""An application as a site, and receipts over HTTP."""

import json
from urllib.parse import urlsplit

from support import ROOT, Case, Http, eventually

FORM = {"Content-Type": "application/x-www-form-urlencoded"}


class Applications(Case):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.splitbft(f"app build {ROOT}/examples/wiki -o wiki.wasm")
        for name in ("wiki", "closed"):
            cls.splitbft(f"app deploy {name} wiki.wasm --timeout 90")
        cls.splitbft("principal add visitor --no-key --call wiki")

    def site(self, name, url=None, domain="localhost"):
        host = f"{name}.{domain}:{urlsplit(url or self.url).port}"
        return Http(url or self.url, headers={"Host": host}), f"http://{host}"

    def test_a_site_has_an_origin_of_its_own(self):
        wiki, origin = self.site("wiki")
        self.http("PUT", "/v1/kv/secret", "hunter2")
        saved = wiki("POST", "/page?title=A", "edits=0&text=hi", FORM | {"Origin": origin}, 303)
        page = wiki("GET", saved.headers["location"], headers={"Sec-Fetch-Site": "cross-site"})
        self.assertIn(b"<article>hi</article><p>Edit 1, by visitor", page.body)
        self.assertEqual(page.headers["content-type"], "text/html; charset=utf-8")
        self.assertIn("default-src 'self'", page.headers["content-security-policy"])
        self.assertEqual(wiki("HEAD", "/").body, b"")

        # Its pages reach neither the store nor another site, and no other page writes to it.
        for method, path in (("GET", "/v1/kv/secret"), ("POST", "/v3/kv/range")):
            self.assertIn(b"<h1>Not found", wiki(method, path, status=404).body)
        stolen = self.http("GET", "/v1/kv/secret", headers={"Origin": origin}, status=403)
        self.assert_problem(stolen, "cross-site")
        for foreign in (self.url, self.site("closed")[1], "null"):
            forged = wiki("POST", "/page?title=A", "edits=1", FORM | {"Origin": foreign}, 403)
            self.assert_problem(forged, "cross-site")

    def test_only_what_the_visitor_may_call_is_a_site(self):
        self.assert_problem(self.site("closed")[0]("GET", "/", status=403), "denied")
        self.assert_problem(self.site("kv")[0]("GET", "/", status=404), "no-application")
        foreign = self.site("wiki", domain="localhost.test")[0]
        self.assert_problem(foreign("GET", "/", status=421), "foreign-host")
        wiki, _ = self.site("wiki")
        self.assert_problem(wiki("POST", "/", "a&" * 1025, FORM, 400), "invalid")
        too_long = {"Content-Length": str(2**20 + 1)}
        self.assert_problem(wiki("POST", "/", headers=too_long, status=413), "too-large")

    def test_with_credentials_there_are_sites_only_where_asked_and_a_user_is_itself(self):
        self.splitbft("principal add ann --no-key --call closed")
        token = self.splitbft("gateway token ann --users users.toml").stdout.strip()
        users = f"--users={self.folder}/users.toml"
        plain, _ = self.start_gateway(self.stack, users)
        self.site("wiki", plain)[0]("GET", "/", status=421)
        url, _ = self.start_gateway(self.stack, users, "--sites=Apps.Test")
        self.site("wiki", url, "apps.test")[0]("GET", "/")
        closed, _ = self.site("closed", url, "apps.test")
        closed("GET", "/", status=403)
        closed("GET", "/", headers={"Authorization": f"Bearer {token}"})
        closed("GET", "/", headers={"Authorization": "Bearer wrong"}, status=401)
        Http(url)("GET", "/v1/kv/secret", status=401)

    def test_the_ledger_shows_what_was_published_and_reading_it_adds_nothing(self):
        text = self.publish()
        [entry] = eventually(
            "it is signed", lambda: self.http("GET", "/v1/ledger").json["published"]
        )
        self.assertEqual((entry["application"], entry["text"]), ("orders", text))
        self.assertEqual(json.loads(self.splitbft("ledger list --json").stdout), entry)
        signed = json.loads(self.splitbft("ledger checkpoint head --json").stdout)["checkpoint"]
        index, size = entry["index"], signed["size"]
        for start, first, found in [
            (index, index, [entry]),
            (index + 1, index + 1, []),
            (10**9, size, []),
        ]:
            page = self.http("GET", f"/v1/ledger?from={start}").json
            self.assertEqual(
                page, {"checkpoint": signed, "from": first, "next": size, "published": found}
            )
        self.assert_problem(self.http("GET", "/v1/ledger?from=-1", status=400), "invalid")

    def ledger_size(self):
        """Asking adds a leaf."""
        return self.dev.ask("ledger", "checkpoint", self.folder / "head")["checkpoint"]["size"]

    def verify(self, receipt, code=0):
        (self.folder / "receipt").write_text(json.dumps(receipt))
        return json.loads(self.splitbft("ledger verify receipt --json", code).stdout or "null")

    def test_a_receipt_comes_with_the_answer_or_later(self):
        now, later = ({"Splitbft-Receipt": when} for when in ("now", "Later"))
        put = self.http("PUT", "/v1/kv/deed", "mine", now)
        self.assertEqual(put.headers["etag"], f'"{put.json["revision"]}"')
        verified = self.verify(put.json["receipt"])
        written = verified["operation"]["txn"]["success"]
        self.assertEqual(written, [{"put": {"key": "deed", "value": "mine"}}])
        self.assertEqual(
            self.http("POST", "/v1/receipts/verify", put.json["receipt"]).json, verified
        )

        keyed = self.http("PUT", "/v1/kv/other", "", now | {"Idempotency-Key": "\xff"})
        self.verify(keyed.json["receipt"])
        self.assertIn(
            'idempotency key base64 "/w=="', self.splitbft("ledger verify receipt").stdout
        )

        read = self.http("GET", "/v1/kv/deed", headers=later).json
        self.assertEqual((read["result"], "receipt" in read), ("mine", False))
        receipt = self.http("POST", "/v1/receipts/complete", read["reply"]).json
        self.assertEqual(self.verify(receipt)["outcome"]["result"]["kvs"][0]["value"], "mine")
        before = self.ledger_size()
        self.http("POST", "/v1/receipts/complete", read["reply"])
        self.assertEqual(self.ledger_size(), before + 1, "a covered reply needs no checkpoint")

        refusal = self.http("POST", "/v1/apps/wiki/get", "", now, 422)
        self.assertIn("this is a site", self.verify(refusal.json["receipt"])["outcome"]["refused"])

        read["reply"]["content"]["principal"] = receipt["content"]["reply"]["principal"] = "ann"
        self.verify(receipt, code=4)
        for route, body in (("complete", read["reply"]), ("verify", receipt), ("verify", "")):
            refused = self.http("POST", f"/v1/receipts/{route}", body, status=422)
            self.assert_problem(refused, "not-verified")
        read["reply"]["content"]["index"] = 10**9
        self.http("POST", "/v1/receipts/complete", read["reply"], status=422)
        self.http("GET", "/v1/watch/deed", headers=now, status=400)
        self.http("PUT", "/v1/kv/deed", "yours", {"Splitbft-Receipt": "maybe"}, 400)
        self.assertEqual(self.http("GET", "/v1/kv/deed").body, b"mine")
