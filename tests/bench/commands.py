"""The time that every command and gateway path takes, at the usual size and at ten times that."""

import contextlib
import datetime
import resource
import signal
import statistics
import subprocess
import time

from support.gateway import Gateway
from support.java import jdks
from support.programs import PROFCTL, build

from .measure import new_rig

# At the usual size, so many seconds at this frequency have the samples of a minute at 49 Hz.
SECONDS = 6
FREQUENCY = 490
ROUNDS = 5

# WINDOW is the time in which the workloads ran, and HALVES is its later part with the earlier as the base.
COMMANDS = [
    "top WINDOW",
    "top WINDOW --pid JAVAC",
    "top WINDOW --json",
    "top WINDOW --by line",
    "top WINDOW --by stack",
    "top WINDOW --by thread",
    "top WINDOW --kind alloc --by class",
    "top WINDOW --kind wall --by state",
    "top WINDOW --kind lock --by holder",
    "top -i FILE",
    "record WINDOW -o - --format pprof",
    "record WINDOW -o - --format folded",
    "record WINDOW -o - --format html",
    "record WINDOW -o - --format svg",
    "ps WINDOW",
    "ps WINDOW --timeline",
    "status",
    "tree WINDOW",
    "tree WINDOW --inverted",
    "tree WINDOW --focus Attr.attribTree",
    "annotate WINDOW Attr.attribTree",
    "annotate WINDOW --asm Attr.attribTree",
    "diff HALVES",
    "diagnose WINDOW",
    "compare --runs RUNS true true",
    "threads --pid SLEEPERS",
    "jvm --pid JAVAC",
    "jvm --pid JAVAC --compiled",
    "jvm --pid JAVAC WINDOW",
]
PATHS = [
    "/debug/pprof/profile?WINDOW",
    "/debug/pprof/profile?WINDOW&fit=0",
    "/debug/pprof/allocs?WINDOW",
    "/debug/pprof/allocs",
    "/debug/pprof/block",
    "/debug/pprof/mutex",
    "/debug/pprof/goroutine",
    "/debug/pprof/",
    "/targets",
    "/metrics",
    "/healthz",
    "/",
    *(f"/api/{view}?WINDOW" for view in "about subjects timeline profile locks jvms findings pprof".split()),
]
PATHS_OF_FILE = ["/api/profile", "/api/findings"]
# These watch their target for a while, so they are charged their CPU time and the daemon's.
WATCHERS = ("threads",)


def now():
    return datetime.datetime.now(datetime.timezone.utc)


def cpu_seconds(pid):
    """Of a process, with its threads that have ended. The clock is that of clock_getcpuclockid."""
    return time.clock_gettime(~pid << 3 | 2)


class Machine(contextlib.ExitStack):
    """A daemon that has seen javac, many short processes, and threads that sleep or contend. Then all is at rest."""

    def __init__(self, scale):
        super().__init__()
        self.scale = scale

    def fill(self):
        self.rig = rig = self.enter_context(new_rig())
        waits, brief, compiler = build("waits.c"), build("chain.c"), jdks()[0].javac_loop(600, rig.directory)
        rig.start("--frequency", FREQUENCY * self.scale, config="wall.units = waits.service")
        start = now()
        sleepers = rig.spawn(waits, "idle", 100 * self.scale, below="waits.service")
        javac = rig.spawn(*compiler, below="javac.service")
        time.sleep(SECONDS)
        javac.send_signal(signal.SIGSTOP)
        rivals = rig.spawn(waits, "contention", 4 * self.scale, below="waits.service")
        for number in range(30 * self.scale):
            rig.run(brief, 0.003, below=f"job{number // 10}.service")
        time.sleep(1)
        rivals.kill()
        end, saved = now(), rig.directory / "saved.pb.gz"
        since, middle, until = (
            moment.strftime("%FT%T.%fZ") for moment in (start, start + datetime.timedelta(seconds=SECONDS / 2), end)
        )
        self.window = ["--since", since, "--until", until]
        self.query = f"since={since}&until={until}"
        self.words = {
            "WINDOW": self.window,
            "HALVES": ["--since", middle, "--until", until, "--base-since", since, "--base-until", middle],
            "JAVAC": [javac.pid],
            "SLEEPERS": [sleepers.pid],
            "FILE": [saved],
            "RUNS": [3 * self.scale],
        }
        assert rig.ask("record", *self.window, "-o", saved).returncode == 0
        self.gateway = self.enter_context(Gateway(rig))
        self.viewer = self.enter_context(Gateway(rig, "-i", saved))
        return self

    def count_rows(self, by):
        return self.rig.json("top", *self.window, "--by", by, "-n", 1)["row_count"]

    def count_samples(self):
        return self.rig.json("top", *self.window, "-n", 1)["samples"]

    def cpu_seconds(self):
        clients = resource.getrusage(resource.RUSAGE_CHILDREN)
        servers = self.rig.daemon, self.gateway.process, self.viewer.process
        return clients.ru_utime + clients.ru_stime + sum(cpu_seconds(server.pid) for server in servers)

    def clock(self, what):
        return self.cpu_seconds() if what.startswith(WATCHERS) else time.monotonic()

    def run(self, command):
        given = [str(word) for name in command.split() for word in self.words.get(name, [name])]
        words = [PROFCTL, "--socket", self.rig.socket, *given]
        enter = self.rig.enter if command.startswith("compare") else None
        result = subprocess.run(words, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, preexec_fn=enter)
        assert result.returncode == 0, (command, result.stderr)

    def get(self, path, gateway=None):
        reply = (gateway or self.gateway).get(path.replace("WINDOW", self.query))
        assert reply.status == 200, (path, reply.body)

    def get_of_file(self, path):
        self.get(path, self.viewer)

    def milliseconds(self, action, what):
        start = self.clock(what)
        action(self, what)
        return (self.clock(what) - start) * 1000


def row(name, usual, large):
    return {"Command": name, "ms at the usual size": usual, "ms at ten times": large, "Growth": large / usual}


def rows():
    """The first rows are the sizes of the input, which no time may outgrow."""
    with Machine(1) as usual, Machine(10) as large:
        machines = usual.fill(), large.fill()
        yield row("(the number of samples)", *(machine.count_samples() for machine in machines))
        for name, by in ("stacks", "stack"), ("processes", "process"):
            yield row(f"(the number of {name})", *(machine.count_rows(by) for machine in machines))
        for action, subjects, note in [
            (Machine.run, COMMANDS, ""),
            (Machine.get, PATHS, ""),
            (Machine.get_of_file, PATHS_OF_FILE, " of `serve -i`, asked again"),
        ]:
            for what in subjects:
                rounds = [[machine.milliseconds(action, what) for machine in machines] for _ in range(ROUNDS)]
                yield row(f"`{what}`{note}", *map(statistics.median, zip(*rounds)))
