"""Every feature at once, for PROFD_SOAK_SECONDS, while processes, containers, JVMs and queries come and go."""

import collections
import concurrent.futures
import contextlib
import itertools
import json
import os
import pathlib
import resource
import shutil
import statistics
import time

import pytest
from support.gateway import Gateway
from support.health import check_the_books, cpu_seconds_of, is_sanitized, status_number
from support.java import jdks
from support.programs import WORKLOADS, build, run
from support.rig import serials, wait_for

SECONDS = float(os.environ.get("PROFD_SOAK_SECONDS", 0))
CORES = 1 / 3  # that it uses on average, so that it can run beside other work
TIMING_DESCRIPTORS = 6  # of the probes by which the daemon times a hit, which stay
# The stores are as small as they can be, so that they are full early on.
CONFIG = """
    recent.minutes = 1
    recent.memory_mb = 4
    jvm.precise = on
    wall.units = resident.service passing-*.service
    exclude.units = secret.service
"""

pytestmark = pytest.mark.skipif(not SECONDS, reason="PROFD_SOAK_SECONDS is not set")

Reading = collections.namedtuple("Reading", "seconds memory_mb descriptors threads")


class Churn:
    """Each of its steps runs something to its end."""

    def __init__(self, rig):
        self.rig, self.bundle = rig, rig.directory / "bundle"
        self.template = build("chain.c", "-DLEAF=leaf_XXXXXX", "-Wl,--build-id=none").read_bytes()
        self.library = build("chain.c", "-shared", "-fPIC")
        self.jdks = itertools.cycle(jdks())
        self.shapes = itertools.cycle(["unloading", "chain", "deep", "names"])
        (self.bundle / "rootfs").mkdir(parents=True)
        shutil.copy(build("chain.c", "-static", compiler="musl-gcc"), self.bundle / "rootfs")
        run("runc", "spec", cwd=self.bundle)
        self.spec = json.loads((self.bundle / "config.json").read_text())
        self.spec["process"].update(args=["/chain", "0.05"], terminal=False, rlimits=[])
        self.spec["mounts"] = [mount for mount in self.spec["mounts"] if mount["destination"] in ("/proc", "/dev")]
        self.steps = [self.programs, self.container, self.jvm, self.shaped, self.container, self.node, self.secret]

    def in_a_new_unit(self, *command):
        unit = f"passing-{next(serials)}.service"
        self.rig.run(*command, below=unit)
        wait_for(lambda: "populated 0" in (self.rig.cgroup / unit / "cgroup.events").read_text())
        (self.rig.cgroup / unit).rmdir()

    def programs(self):
        """Files and names that have never been seen before."""
        paths = [self.rig.directory / f"{next(serials):06}" for _ in range(10)]
        for path in paths:
            path.write_bytes(self.template.replace(b"XXXXXX", path.name.encode()))
        self.in_a_new_unit("sh", "-ec", 'for path; do chmod +x "$path"; "$path" 0.01; rm "$path"; done', "sh", *paths)

    def shaped(self):
        shapes = ["threads", "signal", "coroutine", "fork", "kernel", "deep 300", f"libraries {self.library}"]
        lines = [f"{build('shapes.c')} {shape} 0.02 {rest}" for shape, _, rest in (s.partition(" ") for s in shapes)]
        self.in_a_new_unit("sh", "-ec", "\n".join([*lines, f"{build('allocate.c')} touch 20"]))

    def container(self):
        name = f"{self.rig.cgroup.name}-{next(serials)}"
        self.spec["linux"]["cgroupsPath"] = f"/{self.rig.cgroup.name}/{name}"
        (self.bundle / "config.json").write_text(json.dumps(self.spec))
        run("runc", "run", name, cwd=self.bundle, input="")

    def jvm(self):
        self.in_a_new_unit(*next(self.jdks).command("Shapes", next(self.shapes), 0.4, flags=["-Xmx64m"]))

    def node(self):
        script = "mount -t tmpfs none /tmp && node --perf-basic-prof --no-logfile-per-isolate --logfile=/dev/null "
        self.in_a_new_unit("unshare", "-m", "sh", "-c", f"cd {WORKLOADS} && {script} - 0.2 <busy.js")

    def secret(self):
        self.rig.run(build("chain.c", "-DLEAF=secret"), 0.01, below="secret.service")


class Queries:
    """Each of its steps asks one question, which must be answered."""

    def __init__(self, rig, gateway):
        self.rig, self.gateway = rig, gateway
        jdk, output = jdks()[0], rig.directory / "output"
        self.allocator, deadlocked, native = (
            rig.spawn(*command, below="resident.service")
            for command in (
                jdk.command("Allocate", 0.02, flags=["-Xmx256m", "-XX:+ExitOnOutOfMemoryError"]),
                jdk.command("Waits", "deadlock", 0),
                [build("waits.c"), "idle", 20],
            )
        )
        assert {child.stdout.readline() for child in (self.allocator, deadlocked, native)} == {"ready\n"}
        commands = [
            *(["top", "--by", by] for by in ("function", "line", "container")),
            *(["top", "--kind", kind, "--since", "1m"] for kind in ("alloc", "faults", "wall", "lock")),
            *(["top", "--kind", kind, "--seconds", 0.3] for kind in ("cpu", "wall", "lock")),
            *(["top", "--kind", kind, "--", build("allocate.c"), "leak", 0.05] for kind in ("alloc", "live")),
            *(["record", "--format", form, "--since", "20s", "-o", output] for form in ("pprof", "html", "svg")),
            *(["threads", "--pid", child.pid] for child in (deadlocked, native)),
            ["top", "--since", "5m", "--comm", "chain"],
            ["top", "--frequency", 2000, "--", build("chain.c"), 0.05],
            ["tree", "--since", "20s"],
            ["diff", "--since", "2s"],
            ["diagnose", "--since", "20s"],
            ["ps"],
            ["ps", "--timeline"],
            ["jvm", "--pid", self.allocator.pid, "--compiled"],
            ["jvm", "--pid", self.allocator.pid, "--since", "1m"],
        ]
        paths = [f"/debug/pprof/{name}" for name in ("profile", "profile?seconds=1", "allocs", "block", "mutex")]
        paths += ["/targets", "/metrics", "/healthz"]
        paths += [f"/api/{view}" for view in ("subjects", "timeline", "profile", "locks", "jvms")]
        self.steps = [self.allocate, lambda: rig.reload(CONFIG)]
        self.steps += [lambda command=command: self.ask(command) for command in commands]
        self.steps += [lambda path=path: self.get(path) for path in paths]

    def allocate(self):
        print(file=self.allocator.stdin)
        assert self.allocator.stdout.readline()

    def ask(self, command):
        result = self.rig.ask(*command)
        assert result.returncode == 0, (command, result.stderr)

    def get(self, path):
        reply = self.gateway.get(path)
        assert reply.status == 200, (path, reply.body)


@contextlib.contextmanager
def tidying_after_runc(rig):
    """It makes the parent of a container's cgroup in each legacy hierarchy too, and leaves it there."""
    try:
        yield
    finally:
        for directory in pathlib.Path("/sys/fs/cgroup").glob(f"*/{rig.cgroup.name}"):
            if directory != rig.cgroup and directory.exists():
                directory.rmdir()


def open_beside_the_history(rig):
    passing = str(rig.history.parent), "socket:"
    return collections.Counter(link for link in rig.open_files() if not link.startswith(passing))


def read(rig, start):
    pid = rig.daemon.pid
    memory_mb = status_number(pid, "RssAnon") / 1024
    return Reading(time.monotonic() - start, memory_mb, len(rig.open_files()), status_number(pid, "Threads"))


def soak(rig, gateway):
    """Returns a reading for each round of steps, and how many steps there were."""

    def spent():
        own = sum(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
        return own + cpu_seconds_of(rig.daemon.pid) + cpu_seconds_of(gateway.process.pid)

    churn, queries = Churn(rig), Queries(rig, gateway)
    for step in churn.steps + queries.steps:
        step()
    steps, questions = itertools.cycle(churn.steps), itertools.cycle(queries.steps)
    readings, start, spent_before = [], time.monotonic(), spent()
    with concurrent.futures.ThreadPoolExecutor(1) as background:
        while time.monotonic() - start < SECONDS:
            running = background.submit(next(steps))
            for _ in range(3):
                next(questions)()
            running.result()
            time.sleep(max(0, start + (spent() - spent_before) / CORES - time.monotonic()))
            readings.append(read(rig, start))
    return readings


def test_soak(idle_rig, figure):
    rig = idle_rig.start("--frequency", 997, config=CONFIG)
    start = time.monotonic()
    rig.json("status")
    at_first, open_at_first = read(rig, start), open_beside_the_history(rig)
    with tidying_after_runc(rig), Gateway(rig) as gateway:
        readings = soak(rig, gateway)
        figure("the gateway's memory_mb", status_number(gateway.process.pid, "RssAnon") / 1024)
    status = check_the_books(rig)
    figure("rounds", len(readings))
    for key, value in status.items():
        if key.startswith(("samples_", "stacks_")) or key.endswith("_lost"):
            figure(key, value)

    def usual(field, since, until):
        return statistics.median(
            getattr(r, field) for r in readings[len(readings) * since // 6 : len(readings) * until // 6]
        )

    figure("memory_mb at first", at_first.memory_mb)
    for field, sixth in itertools.product(("memory_mb", "descriptors"), range(6)):
        figure(f"{field} in part {sixth + 1} of 6", usual(field, sixth, sixth + 1))
    assert usual("descriptors", 4, 6) <= max(reading.descriptors for reading in readings[: len(readings) // 2])
    # A short run ends before the stores and the history's cache are full.
    assert is_sanitized(rig) or usual("memory_mb", 4, 6) <= 1.1 * usual("memory_mb", 2, 4) + (8 if SECONDS < 600 else 0)

    with contextlib.suppress(AssertionError):
        wait_for(lambda: (open_beside_the_history(rig) - open_at_first).total() <= TIMING_DESCRIPTORS)
    assert (left_open := open_beside_the_history(rig) - open_at_first).total() <= TIMING_DESCRIPTORS, left_open

    # The counters could agree with each other and still be wrong.
    everything = rig.json("top", "--by", "unit", "--since", f"{time.monotonic() - start:.0f}s")
    assert "secret.service" not in {row["name"] for row in everything["rows"]}
    share = figure("of the kernel's CPU time", everything["total"] / 1e9 / rig.cpu_seconds())
    assert share == pytest.approx(1, abs=0.1)
