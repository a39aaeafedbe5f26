"""TLS, credentials, and the pages of other sites."""

import json
import socket
import ssl

import trustme
from support import Case, Http, b64, eventually, next_event


def login(name, password):
    return {"name": name, "password": password}


def files_of(folder):
    return {path: path.read_bytes() for path in folder.iterdir()}


class Access(Case):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.authority = trustme.CA()
        cls.authority.cert_pem.write_to_path(cls.folder / "ca.pem")
        cls.save("server", cls.authority.issue_cert("127.0.0.1"))
        cls.splitbft("principal add gateway --dir gateway --delegate * --read=")
        cls.splitbft("principal add blind --dir blind --delegate *")
        for name in ("alice", "bob", "carol"):
            cls.splitbft(f"principal add {name} --no-key --read {name}/ --write {name}/")
        cls.token = cls.splitbft("gateway token alice --users users.toml").stdout.strip()
        cls.splitbft("gateway password bob --users users.toml", stdin="hunter2\r\n")
        cls.options = [
            f"--{flag}={cls.folder / name}"
            for flag, name in [
                ("users", "users.toml"),
                ("client-ca", "ca.pem"),
                ("tls-cert", "server.pem"),
                ("tls-key", "server.key"),
            ]
        ]
        cls.secure, _ = cls.start_gateway(cls.lasting, *cls.options, cluster=cls.folder / "gateway")

    @classmethod
    def save(cls, name, issued):
        issued.cert_chain_pems[0].write_to_path(cls.folder / f"{name}.pem")
        issued.private_key_pem.write_to_path(cls.folder / f"{name}.key")

    def client(self, token=None, certificate=None, url=None):
        context = ssl.create_default_context(cafile=self.folder / "ca.pem")
        if certificate:
            certificate.configure_cert(context)
        return Http(url or self.secure, context, token and {"Authorization": f"Bearer {token}"})

    def test_the_cluster_holds_a_token_to_its_principals_grants(self):
        alice = self.client(self.token)
        alice("PUT", "/v1/kv/alice/a", "v")
        for path in ("kv/bob/a", "kv/?prefix", "watch/bob/a"):
            self.assert_problem(alice("GET", f"/v1/{path}", status=403), "denied")
        denied = alice.etcd("kv/range", {"key": b64("bob/a")}, status=403)
        self.assertEqual(denied["message"], "etcdserver: permission denied")

    def test_a_stranger_gets_only_what_clients_need_to_log_in(self):
        for stranger in (self.client(), self.client(self.token[:-1]), self.client("1/bob/9/00")):
            for path in ("kv/alice/a", "status", "ledger", "watch/a", "apps/a/b"):
                self.assert_problem(stranger("GET", f"/v1/{path}", status=401), "unauthenticated")
            for method in ("kv/range", "watch", "lease/leases", "maintenance/status"):
                self.assertIn(stranger.etcd(method, {}, status=None)["code"], (3, 16))
            stranger("GET", "/metrics", status=401)
        self.client(self.token)("GET", "/metrics")
        for path in ("/version", "/livez", "/readyz", "/ui"):
            self.client()("GET", path)
        self.client().etcd("cluster/member/list", {})

    def test_neither_the_log_nor_the_metrics_hold_what_a_caller_sent(self):
        options = [self.options[0], "--log-level=debug", "--log-format=json", "--sites=sites.test"]
        url, gateway = self.start_gateway(self.stack, *options, cluster=self.folder / "gateway")
        alice = Http(url, None, {"Authorization": self.token, "Idempotency-Key": "MARKER"})
        self.watch("alice/MARKER", http=alice)
        for method, path, body in [
            ("PUT", "/v1/kv/alice/MARKER", "MARKER"),
            ("GET", "/v1/kv/MARKER", None),
            ("GET", "/v1/kv/alice/?MARKER", None),
            ("GET", "/v1/apps/MARKER/MARKER?arg=MARKER", None),
            ("POST", "/v1/txn", {"MARKER": 1}),
            ("POST", "/v3/MARKER", None),
            ("POST", "/v3/auth/authenticate", login("MARKER", "MARKER")),
            ("MARKER", "/MARKER", None),
        ]:
            alice(method, path, body, status=None)
        alice("GET", "/MARKER", headers={"Host": "marker.sites.test"}, status=None)
        alice("GET", "/v1/status", headers={"Authorization": "MARKER"}, status=401)
        self.etcdctl("--user=bob:hunter2 put bob/MARKER MARKER", url=url)

        events = [json.loads(line) for line in gateway.lines() if '"answered"' in line]
        seen = {(it["protocol"], it["route"], it["status"], it.get("problem")) for it in events}
        for event in [
            ("http", "/v1/kv/*", 403, "denied"),
            ("etcd_json", "unknown", 404, "no-route"),
            ("grpc", "KV/Put", 200, None),
        ]:
            self.assertIn(event, seen)
        told = f"{gateway.lines()}{alice.metrics()}".lower()
        for secret in ("marker", b64("MARKER").lower(), "alice", "bob", "hunter2", self.token[9:]):
            self.assertNotIn(secret, told)

    def test_strangers_and_a_greedy_principal_leave_room_for_others(self):
        url, _ = self.start_gateway(self.stack, self.options[0], cluster=self.folder / "gateway")
        token = Http(url).etcd("auth/authenticate", login("bob", "hunter2"))["token"]
        bob, alice = (Http(url, None, {"Authorization": it}) for it in (token, self.token))
        head = (
            b"POST /v3/auth/authenticate HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n"
        )
        for _ in range(300):
            self.stack.enter_context(socket.create_connection(bob.address)).sendall(head)
        eventually(
            "strangers are refused", lambda: Http(url)("GET", "/", status=None).status == 503
        )

        create = json.dumps({"create_request": {"key": b64("bob/idle")}})
        for _ in range(8):
            stream = self.stack.enter_context(bob.open("POST", "/v3/watch", create * 1024))
            self.assertFalse(any(b"canceled" in stream.readline() for _ in range(1024)))
        self.assert_problem(bob("GET", "/v1/watch/bob/a", status=429), "too-many")
        self.watch("alice/a", http=alice)

    def test_no_token_makes_a_caller_an_admin(self):
        token = self.splitbft("gateway token root --users users.toml").stdout.strip()
        root = self.client(token)
        eventually("it is known", lambda: root("GET", "/v1/kv/a", status=None).status != 401)
        root("GET", "/v1/kv/a", status=403)

    def test_a_certificate_names_its_principal_only_under_the_authority(self):
        self.save("alice", self.authority.issue_cert("alice.test", common_name="alice"))
        flags = f"--cacert={self.folder}/ca.pem --cert={self.folder}/alice.pem"
        flags += f" --key={self.folder}/alice.key"
        self.etcdctl(f"{flags} put alice/b v", url=self.secure)
        self.assertIn("permission denied", self.etcdctl(f"{flags} put bob/b v", 1, url=self.secure))
        nameless = self.client(certificate=self.authority.issue_cert("alice.test"))
        nameless("GET", "/v1/kv/alice/b", status=401)
        forged = trustme.CA().issue_cert("alice.test", common_name="alice")
        with self.assertRaises(OSError):
            self.client(certificate=forged)("GET", "/v1/kv/alice/b")

    def test_no_session_is_resumed_so_every_handshake_checks_the_certificate(self):
        client = self.client(certificate=self.authority.issue_cert("a.test", common_name="alice"))
        plain = socket.create_connection(client.address)
        with client.context.wrap_socket(plain, server_hostname="127.0.0.1") as link:
            link.sendall(b"GET /version HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n")
            self.assertIn(b" 200 ", link.recv(100))
            self.assertFalse(link.session and link.session.has_ticket)

    def test_an_edit_reaches_the_users_file_behind_a_link_and_keeps_its_groups_rights(self):
        self.splitbft("gateway token alice --users shared.toml")
        real = self.folder / "shared.toml"
        real.chmod(0o640)
        (self.folder / "link.toml").symlink_to(real)
        self.splitbft("gateway forget alice --users link.toml")
        self.assertEqual(("alice" in real.read_text(), real.stat().st_mode & 0o777), (False, 0o640))

    def test_a_password_logs_in_for_every_gateway_with_the_same_key(self):
        flags = f"--cacert={self.folder}/ca.pem --user=bob"
        self.etcdctl(f"{flags}:hunter2 put bob/a v", url=self.secure)
        for name, password in [("bob", "hunter3"), ("alice", "hunter2"), ("nobody", "")]:
            wrong = self.client().etcd("auth/authenticate", login(name, password), status=400)
            self.assertIn("invalid user ID or password", wrong["message"])
        token = self.client().etcd("auth/authenticate", login("bob", "hunter2"))["token"]
        before = files_of(self.folder / "gateway")
        twin, _ = self.start_gateway(self.stack, *self.options, cluster=self.folder / "gateway")
        self.client(token, url=twin)("PUT", "/v1/kv/bob/a", "w")
        self.assertEqual(files_of(self.folder / "gateway"), before)

    def test_a_watch_ends_with_its_grant_whether_or_not_the_poll_is_shared(self):
        carol = self.authority.issue_cert("carol.test", common_name="carol")
        blind, _ = self.start_gateway(self.stack, *self.options, cluster=self.folder / "blind")
        clients = [self.client(certificate=carol, url=url) for url in (self.secure, blind)]
        streams = [self.watch("carol/a", http=client) for client in clients]
        for value in ("one", "two"):
            self.splitbft(f"put carol/a {value}")
            self.assertEqual([next_event(it)["data"]["kv"]["value"] for it in streams], [value] * 2)
        self.splitbft("principal revoke carol --read carol/")
        self.splitbft("put carol/a secret")
        self.assertEqual([next_event(it)["data"].get("code") for it in streams], ["denied"] * 2)

    def test_forgetting_a_user_ends_its_streams(self):
        self.splitbft("principal add dave --no-key --read dave/")
        dave = self.client(self.splitbft("gateway token dave --users users.toml").stdout.strip())
        eventually("he is known", lambda: dave("GET", "/v1/kv/dave/", status=None).status == 404)
        stream = self.watch("dave/a", http=dave)
        self.splitbft("gateway forget dave --users users.toml")
        self.assertRaises((AssertionError, OSError), next_event, stream)
        dave("GET", "/v1/kv/dave/", status=401)
        self.assertEqual((self.folder / "users.toml").stat().st_mode & 0o777, 0o600)

    def test_off_loopback_it_starts_only_with_tls_and_credentials(self):
        users, _, certificate, key = self.options
        for flags, cause in [
            ("--json", "TLS (--tls-cert, --tls-key) and authentication"),
            (users, "needs TLS"),
            (f"{certificate} {key}", "needs authentication"),
            (f"{certificate} {key} {users}", "--advertise"),
            (f"--tls-cert=ca.pem {key} {users}", "--tls-cert with --tls-key"),
            (f"{certificate} --tls-key=ca.pem", "no unencrypted private key"),
        ]:
            self.assertIn(cause, self.splitbft(f"gateway --listen=0.0.0.0:0 {flags}", 2).stderr)

    def test_a_page_of_another_site_cannot_reach_it(self):
        put = json.dumps({"key": b64("planted")})
        for headers, status in [
            ({"Host": f"rebound.test:{self.http.address[1]}"}, 421),
            ({"Origin": "http://evil.test", "Content-Type": "text/plain"}, 403),
            ({"Origin": "http://evil.test", "Content-Type": "application/grpc"}, 403),
            ({"Sec-Fetch-Site": "cross-site"}, 403),
        ]:
            self.http("PUT", "/v1/kv/planted", "v", headers, status)
            self.http("POST", "/v3/kv/put", put, headers, status=403)
        self.http("GET", "/v1/kv/planted", headers={"Origin": self.url}, status=404)
