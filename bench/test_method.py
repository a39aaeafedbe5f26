"""How loads are chosen and targets judged."""

import contextlib
import io
import sys
import unittest

from clusters import BenchError, Cluster, Load, Sample
from report import Row, at_least, at_most
from rounds import fastest_within, sweep

# Answers 1,000 operations a second, and refuses more than 100 in flight.
CLIENT = """
import sys
if "--in-flight=200" in sys.argv:
    sys.exit("too many requests")
print('{"ops_per_second": 1000, "p50_ms": 1, "p99_ms": 2}')
"""


class ChoosingALoad(unittest.TestCase):
    def test_a_faster_load_is_passed_over_if_its_tail_is_too_long(self) -> None:
        samples = {
            Load(1): Sample(10, 1, 20),
            Load(2): Sample(30, 1, 99),
            Load(3): Sample(20, 1, 50),
            Load(4): Sample(90, 1, 100),
        }
        self.assertEqual(fastest_within(samples, 100), Load(2))
        self.assertEqual(fastest_within(samples, 10), Load(1))

    def test_a_sweep_skips_a_refused_load_but_not_a_lost_member(self) -> None:
        def lost() -> None:
            raise BenchError("lost a member")

        cluster = Cluster("mock", [sys.executable, "-c", CLIENT], lambda: None)
        with contextlib.redirect_stderr(io.StringIO()):
            self.assertEqual(list(sweep(cluster, [Load(100), Load(200)], 1)), [Load(100)])
            with self.assertRaisesRegex(BenchError, "lost a member"):
                sweep(cluster._replace(check=lost), [Load(200)], 1)

    def test_the_wait_for_a_lagging_replica_counts_against_the_rate(self) -> None:
        cluster = Cluster("mock", [sys.executable, "-c", CLIENT], lambda: None, lambda: 1.0)
        self.assertEqual(cluster.measure(Load(100), 3).ops_per_second, 750)


class JudgingARow(unittest.TestCase):
    def test_the_medians_decide_and_the_range_is_shown(self) -> None:
        ours, theirs = [9000, 20_000, 90_000], [2000, 2000, 0.5]
        self.assertEqual(
            Row("Work", "ms", ours, theirs, at_least(10, ours, theirs)).cells()[1:6],
            [
                "20,000 ms (9,000 to 90,000)",
                "2,000 ms (0.500 to 2,000)",
                "10.0",
                "at least 10",
                "met",
            ],
        )
        self.assertFalse(at_least(11, ours, theirs).is_met)
        self.assertFalse(at_most(9, ours, theirs).is_met)
