"""How the daemon's cost grows with the machine."""

import time

from support.programs import BUILD, build, run

from .measure import Meter, Spread, all_megabytes, new_rig
from .options import OPTIONS
from .work import WORK

SECONDS = 10
LOSSES = "samples_lost_ring", "stacks_lost", "events_lost", "timeline_events_lost"


def rows():
    for what, large in ("processes", 10000), ("threads", 10000), ("execs", 1000):
        for count in large // 10, large:
            with new_rig() as rig:
                assert rig.start().spawn(build("crowd.c"), what, count).stdout.readline() == "ready\n"
                time.sleep(2)
                meter = Meter(rig)
                time.sleep(SECONDS)
                _, bpf, daemon = meter.read()
                status = rig.json("status")
                yield {
                    "Load": f"{count} {what}" + " a second" * (what == "execs"),
                    "% of a core": 100 * (bpf + daemon) / SECONDS,
                    "MB": all_megabytes(rig.daemon.pid),
                    "Samples": status["samples_taken"],
                    "Complete": status["samples_complete"],
                    "Anything lost": sum(status[key] for key in LOSSES),
                }


def replay(rig, number):
    """The samples recorded, the share of them that is complete, and the rate of their replay."""
    output = run(BUILD / "replay_samples", rig.cgroup, rig.directory / f"state-{number}")
    (rig.cgroup / "cgroup.freeze").write_text("0")
    recorded, replayed, complete, cpu_ns = map(int, output.split())
    return recorded, complete / replayed, replayed / cpu_ns * 1e9


def replay_rows():
    for name in OPTIONS.work or ["python3", "node", "Redis", "clang++", "javac"]:
        with new_rig() as rig:
            WORK[name](rig)
            recorded, complete, rates = zip(*(replay(rig, number) for number in range(OPTIONS.rounds)))
        yield {
            "Work": name,
            "Samples recorded": min(recorded),
            "Complete, %": 100 * min(complete),
            "Replayed in a second of CPU": Spread(rates),
        }
