"""Times the interrupts of any sampler from outside, so that all are counted alike."""

import functools
import json
import os
import re
import signal
import subprocess

from support.programs import run

TRACING = "/sys/kernel/debug"
# A timer's callback has the BPF program or perf's copying. Timers from other PID namespaces are not ours.
SCRIPT = """
tracepoint:timer:hrtimer_expire_entry /cgroup == $1 && args->function == kaddr("perf_swevent_hrtimer")/ {
    $event = (struct perf_event *)((uint64)args->hrtimer - $2);
    if ($event->ns->ns.inum == $3) { @ticks = sum(1); @since[cpu] = nsecs; }
}
tracepoint:timer:hrtimer_expire_exit /cgroup == $1/ {
    $now = nsecs;
    if (@since[cpu]) { @total = sum($now - @since[cpu]); @since[cpu] = 0; }
}
BEGIN { @ticks = sum(0); @total = sum(0); printf("ready"); }
"""


def mount_tracing():
    """The benchmarks have a mount namespace of their own."""
    if not os.path.ismount(TRACING):
        run("mount", "-t", "debugfs", "none", TRACING)


@functools.cache
def timer_offset():
    """In the kernel's perf_event. The timer is the first member of `hw`."""
    types = run("/usr/sbin/bpftool", "btf", "dump", "file", "/sys/kernel/btf/vmlinux")
    return int(re.search(r"STRUCT 'perf_event' .*\n(?:\t.*\n)*?\t'hw' .*bits_offset=(\d+)", types)[1]) // 8


class Stopwatch:
    """Of those that hit a rig's processes."""

    def __init__(self, rig):
        mount_tracing()
        parameters = rig.cgroup.stat().st_ino, timer_offset(), os.stat("/proc/self/ns/pid").st_ino
        command = ["bpftrace", "-q", "-B", "line", "-f", "json", "-e", SCRIPT, *map(str, parameters)]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        assert any("ready" in line for line in self.process.stdout)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.process.terminate()
        self.process.communicate()

    def read(self):
        """The ticks so far, and their seconds."""
        maps = {}
        self.process.send_signal(signal.SIGUSR1)
        while not {"@ticks", "@total"} <= maps.keys():
            maps.update(json.loads(self.process.stdout.readline().strip() or "{}").get("data", {}))
        return maps["@ticks"], maps["@total"] / 1e9
