"""What must hold of any window. tests/unit/test_properties.c has the same for profiles that are drawn at random."""

import collections
import itertools
import random
import time

import pytest
from support.profiles import Profile
from support.programs import build


def iso(ms):
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(ms // 1000)) + f".{ms % 1000:03}Z"


def now_ms():
    return time.time_ns() // 10**6


def window(since_ms, until_ms):
    return "--since", iso(since_ms), "--until", iso(until_ms)


def weights(rig, kind, since_ms, until_ms):
    """By stack and labels. Start times move with the clock."""
    path, found = rig.directory / "window.pb.gz", collections.Counter()
    result = rig.ask("record", "-o", path, "--kind", kind, *window(since_ms, until_ms))
    assert result.returncode == 0, result.stderr
    for sample in Profile(path).samples:
        labels = frozenset(pair for pair in sample.labels.items() if pair[0] != "started_ms")
        found[tuple(sample.frames), labels] += sample.weight
    return found


def start(rig):
    """With two processes that wait throughout, since the rounds of looks can miss a short one."""
    rig.spawn("sleep", 600)
    rig.spawn("cat")
    rig.start("--frequency", 999, config=f"wall.cgroups = {rig.cgroup}")


def work(rig):
    """Some stacks, some faults and a wait. Returns when it began and ended."""
    program, since_ms = build("chain.c"), now_ms()
    rig.run(
        "/bin/sh", "-c", f"sleep 0.6 & {program} 0.2; /usr/bin/python3 -c 'b\"a\" * (40 << 20)'; {program} 0.2; wait"
    )
    return since_ms, now_ms()


def check_windows(rig, chance, since_ms, until_ms):
    cuts = [since_ms, *sorted(chance.sample(range(since_ms + 1, until_ms), 5)), until_ms]
    wholes = {}
    for kind in "cpu", "faults", "wall":
        wholes[kind] = weights(rig, kind, since_ms, until_ms)
        parts = [weights(rig, kind, *pair) for pair in itertools.pairwise(cuts)]
        assert wholes[kind] and sum(parts, collections.Counter()) == wholes[kind], (kind, cuts)
    return wholes


def test_adjoining_windows_add_up(idle_rig):
    rig, chance = idle_rig, random.Random(1)
    start(rig)
    first = work(rig)
    in_memory = check_windows(rig, chance, *first)
    rig.stop()
    start(rig)
    assert check_windows(rig, chance, *first) == in_memory
    # Partly on disk, and partly in memory.
    check_windows(rig, chance, first[0], work(rig)[1])


@pytest.mark.parametrize("kind", ["cpu", "wall"])
def test_reports_agree_on_the_total(idle_rig, kind):
    rig = idle_rig
    start(rig)
    since_ms, until_ms = work(rig)
    question = "--kind", kind, *window(since_ms, until_ms)
    total = weights(rig, kind, since_ms, until_ms).total()

    def top(*options):
        report = rig.json("top", *question, *options)
        assert report["total"] == total
        return sum(row["self"] for row in report["rows"])

    for by in "function", "line", "stack", "thread", "process", "container", "unit", "tier", "class", "state":
        assert top("--by", by) == total, by
    some = "^main$|nanosleep"
    assert 0 < top("--focus", some) == total - top("--ignore", some) < total
    assert top("--hide", some) == total
    folded = rig.ask("record", "-o", "-", "--format", "folded", *question).stdout
    assert sum(int(line.rsplit(" ", 1)[1]) for line in folded.splitlines()) == total
