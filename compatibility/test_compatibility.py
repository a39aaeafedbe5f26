"""The binary in $SPLITBFT opens what every release stored, and answers as each did."""

import os
import re
import unittest
from collections.abc import Callable
from pathlib import Path

import fixture
from fixture import Copy
from transcript import Mismatch, Step

SPLITBFT = Path(os.environ["SPLITBFT"])

# No command reads these without a cluster.
NOT_READ_OFFLINE = ["cluster.toml", "node.toml", "gateway.url", "recoveries", "*.token"]


class Releases(unittest.TestCase):
    def for_each_release(self, check: Callable[[Copy], None]) -> None:
        for release in fixture.releases():
            copying = fixture.working_copy(release, SPLITBFT)
            with self.subTest(release.name), fixture.ports(), copying as copy:
                check(copy)

    def test_this_version_has_fixtures_unless_it_is_a_prerelease(self) -> None:
        names = [release.name for release in fixture.releases()]
        self.assertIn("0.1.0", names)
        if fixture.RELEASE.fullmatch(version := fixture.version_of(SPLITBFT)):
            self.assertIn(version, names, "run `make fixtures`")

    def test_no_fixture_was_changed_added_or_lost(self) -> None:
        for release in fixture.releases():
            self.assertEqual(fixture.checksums(release), (release / fixture.SUMS).read_text())

    def test_the_files_open_with_no_cluster(self) -> None:
        self.for_each_release(Copy.open_offline)

    def test_the_cluster_resumes_whole_and_serves_old_programs(self) -> None:
        self.for_each_release(Copy.resume)

    def test_the_backup_is_restored_whole(self) -> None:
        self.for_each_release(Copy.restore)

    def test_a_damaged_byte_in_any_file_fails_the_steps_that_read_it(self) -> None:
        def check(copy: Copy) -> None:
            for name in fixture.files_in(copy.folder):
                if any(map(name.match, NOT_READ_OFFLINE)):
                    continue
                # A command is given the file, or the directory that it is part of.
                given = str(Path(*name.parts[: 2 if name.parts[0] == "cluster" else 1]))
                steps = [
                    step
                    for step in copy.steps("offline")
                    if given in re.split("[ )]", step.command)
                ]
                whole = (copy.folder / name).read_bytes()
                damaged = bytearray(whole)
                damaged[len(whole) // 2] ^= 0xFF
                (copy.folder / name).write_bytes(damaged)
                with self.subTest(str(name)), self.assertRaises(Mismatch):
                    copy.run(steps)
                (copy.folder / name).write_bytes(whole)

        self.for_each_release(check)


class Transcripts(unittest.TestCase):
    def test_json_may_gain_a_field_but_not_lose_one_or_change_its_type_or_value(self) -> None:
        step = Step("", "", '{"kvs": [{"version": 1}]}', 0)
        printed = '{"kvs": [{"version": 1, "key": "a", "lease": null}], "more": false}'
        recorded = step.check(printed.encode(), {})
        step.check(printed.replace("null", '"7", "new": 0').encode(), recorded)
        for old, new in [
            ("1", "2"),
            ("1", "true"),
            ('"a"', "null"),
            ("false", "0"),
            ("lease", "lease_id"),
            ("}]", "}, {}]"),
            (printed, ""),
        ]:
            with self.subTest(new), self.assertRaises(Mismatch):
                step.check(printed.replace(old, new).encode(), recorded)

    def test_other_output_and_the_exit_code_must_be_exact(self) -> None:
        step = Step("", r"printf 'é\xff\n'; exit 3", r"é\xff", 3)
        step.run(fixture.HERE, os.environ, {})
        for wrong in (step._replace(expected="é"), step._replace(code=0)):
            self.assertRaises(Mismatch, wrong.run, fixture.HERE, os.environ, {})
