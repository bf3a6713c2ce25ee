"""What processes cost."""

import collections
import contextlib
import pathlib
import re
import resource
import statistics
import subprocess
import tempfile
import time

from support.programs import PROFCTL
from support.rig import Rig

ONLY_CPU = "jvm.alloc = off\nfaults = off"
Cost = collections.namedtuple("Cost", "wall cpu megabytes output")


class Spread:
    """Several rounds' figures, shown as their median and their range."""

    def __init__(self, values):
        self.values = sorted(values)
        self.median = statistics.median(self.values)


@contextlib.contextmanager
def new_rig():
    with tempfile.TemporaryDirectory() as directory, Rig(pathlib.Path(directory)) as rig:
        yield rig


def cost_of(*command):
    """A child inherits its parent's peak memory, so a small program is put in between."""
    start = time.monotonic()
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    result = subprocess.run(["/usr/bin/time", "-f", "\n%M", *map(str, command)], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return Cost(time.monotonic() - start, cpu, int(result.stderr.splitlines()[-1]) / 1000, result.stdout)


def megabytes(pid, key):
    return int(re.search(rf"{key}:\s*(\d+)", pathlib.Path(f"/proc/{pid}/status").read_text())[1]) / 1000


def cpu_seconds(pid):
    return time.clock_gettime(~pid << 3 | 2)  # the id of a process's clock


def all_megabytes(pid):
    """What is resident, with BPF maps and programs. A ring is mapped twice over, and counts once."""
    process = pathlib.Path(f"/proc/{pid}")
    mappings = re.findall(r"^\w+-\w+ (.*)\n(?:.*\n)*?Rss: +(\d+)", (process / "smaps").read_text(), re.M)
    objects = {}
    for path in (process / "fdinfo").iterdir():
        with contextlib.suppress(FileNotFoundError):
            if found := re.search(r"memlock:\s*(\d+)\n((?:map|prog)_id:.*)", path.read_text()):
                objects[found[2]] = int(found[1])
    return (sum(int(kb) * 1024 for what, kb in mappings if "bpf-map" not in what) + sum(objects.values())) / 1e6


class Meter:
    """The daemon's work from now on."""

    def __init__(self, rig):
        self.rig = rig
        self.before = rig.json("status")

    def read(self):
        after = self.rig.json("status")
        samples, bpf_ns, daemon_ns = (
            after[key] - self.before[key] for key in ("samples_taken", "bpf_cpu_ns", "daemon_cpu_ns")
        )
        return samples, bpf_ns / 1e9, daemon_ns / 1e9


def top_cost(rig, *options):
    return cost_of(PROFCTL, "top", "--socket", rig.socket, *options)
