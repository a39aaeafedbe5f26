"""The same seeded requests go to a real etcd and to the gateway, and all that comes back agrees."""

import base64
import json
import os
import random
import re
import sys
from collections import Counter

from support import ROOT, Case, Http, b64, start_etcd

ROUNDS = 10
REQUESTS = 300
WATCHES = 12
# Over twelve, etcd's sort no longer keeps ties in key order.
KEYS = [b"\x00", b"a", b"a\x00", b"a/1", b"a/2", b"ab", b"b", b"b/1", b"c", b"\xff", b"\xff\xff"]
LEASES = [1, 2, 3, -4, 1 << 62]
TOO_LARGE = b64("v" * 1_600_000)
OF_THE_MEMBER = ("cluster_id", "member_id", "raft_term")


class Requests:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.revision = 1

    def pick(self, *choices):
        return self.random.choice(choices)

    def sometimes(self, chance, **fields):
        return {name: value for name, value in fields.items() if self.random.random() < chance}

    def key(self):
        return b64(self.pick(*KEYS) if self.random.random() < 0.98 else b"")

    def keys(self):
        return {"key": self.key()} | self.sometimes(0.6, range_end=b64(self.pick(*KEYS, b"\0")))

    def some_revision(self):
        near = self.revision + self.random.randint(-6, 1)
        number = self.pick(near, near, self.random.randint(-1, self.revision + 2))
        return self.pick(number, str(number))

    def value(self):
        return b64(self.pick(b"", b"x", b"y", b"xy", b"\xff\x00"))

    def range(self):
        bounds = (f"{end}_{of}_revision" for end in ("min", "max") for of in ("mod", "create"))
        return (
            self.keys()
            | self.sometimes(0.1, **{name: self.some_revision() for name in bounds})
            | self.sometimes(0.15, keys_only=True, count_only=True, serializable=True, unknown=[1])
            | self.sometimes(
                0.35,
                limit=self.random.randint(-1, 4),
                revision=self.some_revision(),
                sort_order=self.pick("NONE", "ASCEND", "DESCEND", 2, None),
                sort_target=self.pick("KEY", "VERSION", "CREATE", "MOD", "VALUE", 3),
            )
        )

    def put(self):
        return (
            {"key": self.key()}
            | self.sometimes(0.9, value=self.value())
            | self.sometimes(0.25, lease=self.pick(*LEASES), prev_kv=True)
            | self.sometimes(0.06, ignore_value=True, ignore_lease=True)
        )

    def delete(self):
        return self.pick(self.keys(), {"key": self.key()}) | self.sometimes(0.5, prevKv=True)

    def compare(self):
        operands = {
            "VERSION": {"version": self.random.randint(0, 3)},
            "CREATE": {"create_revision": self.pick(0, self.some_revision())},
            "MOD": {"mod_revision": self.some_revision()},
            "VALUE": {"value": self.value()},
            "LEASE": {"lease": self.pick(0, *LEASES)},
        }
        target = self.pick(*operands)
        operand = self.pick(*[operands[target]] * 20, *operands.values(), {})
        result = self.pick("EQUAL", "GREATER", "LESS", "NOT_EQUAL")
        return self.keys() | {"target": target, "result": result} | operand

    def operation(self, depth):
        kind = self.pick(*["range", "put", "put", "delete_range"] * 12, *["txn"] * 6)
        if kind == "txn":
            return {"request_txn": self.txn(depth + 1) if depth < 3 else {}}
        make = {"range": self.range, "put": self.put, "delete_range": self.delete}[kind]
        return {f"request_{kind}": make()}

    def txn(self, depth=0):
        def some(make):
            return [make() for _ in range(self.pick(0, 1, 1, 2, 3))]

        if self.random.random() < 0.01:
            return {"success": [{"request_range": self.keys()}] * self.pick(126, 128, 129)}
        branches = {name: some(lambda: self.operation(depth)) for name in ("success", "failure")}
        return {"compare": some(self.compare)} | branches

    def survivable_txn(self):
        """etcd 3.7.5 panics if a put keeps part of a key that an endless delete removed."""
        while True:
            text = json.dumps(txn := self.txn())
            if "ignore_" not in text or not re.search('delete_range[^}]*"range_end": "AA=="', text):
                return txn

    def next(self):
        lease = {"ID": self.pick(*LEASES)}
        return self.pick(
            *[("kv/range", self.range())] * 12,
            *[("kv/put", self.put())] * 12,
            *[("kv/txn", self.survivable_txn())] * 12,
            *[("kv/deleterange", self.delete())] * 2,
            *[("lease/grant", lease | {"TTL": self.pick(3600, 7200, 9_000_000_001)})] * 3,
            self.pick(
                ("kv/txn", {"failure": [{}]}),
                ("kv/put", {"key": b64("a"), "value": TOO_LARGE}),
                *[("kv/txn", {})] * 20,
            ),
            ("lease/revoke", lease),
            ("lease/keepalive", lease),
            ("lease/timetolive", lease | self.sometimes(0.7, keys=True)),
            ("lease/leases", {}),
        )

    def watch(self):
        start = self.sometimes(0.6, start_revision=self.some_revision())
        filters = self.sometimes(0.3, filters=[self.pick("NOPUT", "NODELETE")])
        return self.keys() | start | filters | self.sometimes(0.5, prev_kv=True, watch_id=7)


def comparable(reply):
    """Without what differs between any two etcds."""
    if isinstance(reply, list):
        return [comparable(item) for item in reply]
    if not isinstance(reply, dict):
        return reply
    reply = {name: comparable(it) for name, it in reply.items() if name not in OF_THE_MEMBER}
    if "grantedTTL" in reply:
        reply["TTL"] = 0 < int(reply["TTL"]) <= int(reply["grantedTTL"])
    if "message" in reply:
        # We repeat the text for older clients.
        reply.pop("error", None)
    for kv in reply.get("kvs", []):
        if "value" not in kv:
            # With keys_only we tell the lease, as etcd did before 3.7.
            kv.pop("lease", None)
    for name in {"keys", "leases"} & set(reply):
        reply[name] = sorted(reply[name], key=str)
    return reply


def is_watched(key, request):
    start, end = (base64.b64decode(request.get(name, "")) for name in ("key", "range_end"))
    start = start or b"\0"
    return start <= key and (end == b"\0" or key < end) if end else key == start


class Differential(Case):
    maxDiff = None

    def both(self, method, body):
        try:
            replies = [peer("POST", f"/v3/{method}", body, status=None) for peer in self.peers]
        except OSError:
            said = (self.folder / "etcd.log").read_text().splitlines()[-20:]
            self.fail(
                "\n".join([f"no reply to {method} {json.dumps(body):.4000}; etcd said:", *said])
            )
        theirs, ours = [(reply.status, comparable(reply.json)) for reply in replies]
        self.assertEqual(theirs, ours, f"{method} {json.dumps(body):.4000}")
        self.seen[theirs[1].get("message", method)] += 1
        if revision := theirs[1].get("header", {}).get("revision"):
            self.requests.revision = int(revision)
        return theirs[1]

    def open_watch(self, request):
        """Both streams, unless the watch is refused."""
        streams = [it.open("POST", "/v3/watch", {"create_request": request}) for it in self.peers]
        for stream in streams:
            self.addCleanup(stream.close)
        theirs, ours = (comparable(json.loads(it.readline())["result"]) for it in streams)
        self.assertEqual(theirs, ours, request)
        self.seen[theirs.get("cancel_reason", "watch")] += 1
        return None if "canceled" in theirs else streams

    def read_watch(self, stream, last):
        """Its events up to the revision `last`, or how it ended."""
        events = []
        while not events or int(events[-1]["kv"]["mod_revision"]) < last:
            result = json.loads(stream.readline())["result"]
            if "canceled" in result:
                self.seen["watch compacted"] += 1
                return [comparable(result)]
            events += result["events"]
        stream.close()
        return events

    def play_round(self):
        watches = []
        for index in range(REQUESTS):
            self.both(*self.requests.next())
            if index % (REQUESTS // WATCHES) == 0:
                request = self.requests.watch()
                watches.append((request, self.open_watch(request)))
        # Every watch of any key ends with one of these two, whatever its filter.
        for _ in range(3):
            self.both("kv/txn", {"success": [{"request_put": {"key": b64(key)}} for key in KEYS]})
        self.both("kv/deleterange", {"key": "AA==", "range_end": "AA=="})
        for request, streams in watches:
            if streams and any(is_watched(key, request) for key in KEYS):
                last = self.requests.revision - (request.get("filters") == ["NODELETE"])
                theirs, ours = (self.read_watch(stream, last) for stream in streams)
                self.assertEqual(theirs, ours, request)
                self.seen["events"] += len(theirs)
        for _ in range(3):
            self.both(
                "kv/compaction", {"revision": self.requests.some_revision(), "physical": True}
            )

    def test_replies_errors_and_events_agree(self):
        etcd = Http(start_etcd(self.stack, ROOT / "target/bench/etcd", self.folder))
        self.peers, self.seen = [etcd, self.http], Counter()
        for seed in range(int(os.environ["SEEDS"])):
            self.requests = Requests(seed)
            self.both("kv/range", {"key": "AA=="})
            for _ in range(ROUNDS):
                self.play_round()
        for what, count in self.seen.most_common():
            print(f"{count:>8} {what}", file=sys.stderr)
        self.assertGreaterEqual(sum("etcdserver: " in what for what in self.seen), 11)
        self.assertTrue(self.seen["events"] and self.seen["watch compacted"])
