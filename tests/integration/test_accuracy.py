"""Time goes where it was spent."""

import json
import math

import pytest
from support.programs import build


def errors(profile, output):
    """For each function, its share in the profile minus its true one, and the standard error."""
    spent = json.loads(output)
    for name, seconds in spent.items():
        truth = seconds / sum(spent.values())
        yield abs(profile.share_of("main", name) - truth), math.sqrt(truth * (1 - truth) / profile.count)


def test_three_way_split(rig, figure):
    profile = rig.profile(build("split.c"), 7, frequency=2000)
    assert figure("samples", profile.count) >= 10000
    assert figure("worst error", max(error for error, _ in errors(profile, profile.output))) < 0.02


@pytest.mark.parametrize(
    "frequency, period, seconds",
    [(100, 0.01, 10), (1000, 0.001, 5), pytest.param(49, 1 / 49, 40, marks=pytest.mark.full)],
)
def test_work_locked_to_the_period(idle_rig, figure, frequency, period, seconds):
    rig = idle_rig.start("--frequency", frequency)
    output = rig.run(build("split.c"), seconds, period)
    profile = rig.record()
    assert figure("samples", profile.count) > 0.7 * frequency * seconds
    assert (
        figure("worst error in standard errors", max(error / spread for error, spread in errors(profile, output))) < 4
    )


@pytest.mark.parametrize("frequency, seconds", [(49, 5), (999, 2)])
def test_total_agrees_with_the_kernel(idle_rig, figure, frequency, seconds):
    rig = idle_rig.start("--frequency", frequency)
    for child in [rig.spawn(build("shapes.c"), "kernel", seconds), rig.spawn(build("chain.c"), seconds)]:
        child.wait()
    assert figure("ratio", rig.record().weight() / 1e9 / rig.cpu_seconds()) == pytest.approx(1, abs=0.03)


def test_a_closer_look_does_not_count_twice(rig):
    profile = rig.profile(build("chain.c"), 2, frequency=3000)
    assert profile.weight() / 2e9 == pytest.approx(1, abs=0.03)
    assert rig.record().count < 2 * 49 * 2
