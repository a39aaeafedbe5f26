"""Input past each limit is refused, and the gateway goes on serving."""

import json
import re
import resource
import socket
from pathlib import Path

from support import PATIENCE, Case, Http, b64, eventually, next_event

MIB = 1 << 20


class Limits(Case):
    def setUp(self):
        super().setUp()
        _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
        self.url, self.gateway = self.start_gateway(self.stack)
        self.http = Http(self.url)

    def send(self, text):
        link = self.stack.enter_context(socket.socket())
        link.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        link.settimeout(PATIENCE)
        link.connect(self.http.address)
        link.sendall(text.replace("\n", "\r\n").encode())
        return link

    def peak_memory(self):
        status = Path(f"/proc/{self.gateway.process.pid}/status").read_text()
        return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024

    def test_bodies_headers_and_nesting(self):
        head = "PUT /v1/kv/a HTTP/1.1\nHost: localhost\n"
        self.assertIn(b" 413 ", self.send(f"{head}Content-Length: {1 << 40}\n\n").recv(99))
        chunked = f"{head}Transfer-Encoding: chunked\n\n{3 * MIB + 1:x}\n{'v' * (3 * MIB + 1)}"
        self.assertIn(b" 413 ", self.send(chunked).recv(99))
        self.assertIn(b" 431 ", self.send(f"{head}X: {'v' * 33_000}").recv(99))
        self.assert_problem(self.http("PUT", "/v1/kv/a", "v" * (2 * MIB), status=413), "too-large")
        self.http("PUT", "/v1/kv/" + "%ff" * 4096, "v" * (3 * MIB // 2))
        self.http("POST", "/v3/auth/authenticate", " " * 33_000, status=400)

        for depth, cause in [(17, "nested deeper"), (50_000, "recursion limit")]:
            body = '{"success":[{"request_txn":' * depth + "{}" + "}]}" * depth
            self.assertIn(cause, self.http.etcd("kv/txn", body, status=400)["message"])
        self.assertIn("1024 messages", self.http.etcd("watch", "{}" * 1025, status=400)["message"])

    def test_a_connection_past_the_limit_is_closed_until_others_end(self):
        request = "GET /version HTTP/1.1\nHost: localhost\n\n"
        links = [self.send(request) for _ in range(4096)]
        self.assertTrue(all(b" 200 " in link.recv(999) for link in links))
        self.assertEqual(self.send("").recv(1), b"")
        for link in links:
            link.close()

        def answers():
            try:
                return self.http("GET", "/version")
            except OSError:
                return None

        eventually("there is room again", answers)

    def test_watchers_past_the_limit_are_refused(self):
        create = json.dumps({"create_request": {"key": b64("idle")}})
        streams = [self.http.open("POST", "/v3/watch", create * 1024) for _ in range(16)]
        for stream in streams:
            self.addCleanup(stream.close)
            self.assertFalse(any(b"canceled" in stream.readline() for _ in range(1024)))
        for _ in range(2):
            self.assert_problem(self.http("GET", "/v1/watch/a", status=503), "overloaded")
        [warning] = [line for line in self.gateway.lines() if "WARN" in line]
        self.assertIn('limit="watchers"', warning)
        streams[0].close()
        eventually(
            "there is room", lambda: self.http("HEAD", "/v1/watch/a", status=None).status == 200
        )

    def test_readers_that_stall_cost_bounded_memory_and_are_dropped_and_delay_nobody(self):
        for index in range(16):
            self.http("PUT", f"/v1/kv/big/{index}", "v" * MIB)
        stream = self.watch("small")
        body = json.dumps({"key": b64("big/"), "range_end": b64("big0")})
        head = f"POST /v3/kv/range HTTP/1.1\nHost: localhost\nContent-Length: {len(body)}\n\n"
        silent, slow = self.send(""), self.send(head)
        answers = []
        while len(answers) < 40 and b"HTTP/1.1 503" not in answers:
            answers.append(self.send(head + body).recv(12))
        self.assertEqual((answers[0], answers[-1]), (b"HTTP/1.1 200", b"HTTP/1.1 503"))
        self.assertLess(self.peak_memory(), 1024 * MIB)

        self.assertEqual(silent.recv(1), b"")
        self.assertIn(b" 504 ", slow.recv(99))
        eventually("they are dropped", lambda: self.send(head + body).recv(12).endswith(b"200"))
        self.splitbft("put small v")
        self.assertEqual(next_event(stream)["data"]["kv"]["value"], "v")
