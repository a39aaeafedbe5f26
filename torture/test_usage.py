"""The judgement of flatness can fail."""

import unittest
from collections.abc import Callable

from clusters import BenchError
from usage import Sample, Trend, trend

SECONDS = 3600


def judge(
    memory: Callable[[int], int] = lambda _: 50_000,
    descriptors: Callable[[int], int] = lambda _: 20,
    pid: Callable[[int], int] = lambda _: 7,
) -> Trend:
    """The trend of a process whose figures are these functions of time."""
    samples = [Sample(at, "host", pid(at), memory(at), descriptors(at)) for at in range(SECONDS)]
    return trend(samples, "host", SECONDS)


class Flatness(unittest.TestCase):
    def test_warming_up_and_spikes_are_flat(self) -> None:
        found = judge(lambda at: min(at, 1000), lambda at: 90 if at % 10 == 0 else 20)
        self.assertTrue(found.is_memory_flat() and found.are_descriptors_flat())

    def test_a_leak_of_memory_is_not(self) -> None:
        self.assertFalse(judge(memory=lambda at: 50_000 + 5 * at).is_memory_flat())

    def test_a_descriptor_leaked_every_five_minutes_is_not(self) -> None:
        self.assertFalse(judge(descriptors=lambda at: 20 + at // 300).are_descriptors_flat())

    def test_a_process_that_restarted_is_not_judged_flat(self) -> None:
        with self.assertRaises(BenchError):
            judge(pid=lambda at: at // 2500)
