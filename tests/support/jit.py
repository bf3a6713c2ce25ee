"""A run of jit.c, with a /tmp of its own for its perf map."""

import pathlib
import time

from .programs import build

UNKNOWN = "[unknown JIT code]"


class Jit:
    def __init__(self, rig, memory="private"):
        self.rig = rig
        self.child = rig.spawn(
            "unshare", "-m", "sh", "-c", f"mount -t tmpfs none /tmp && exec ./jit {memory}", cwd=build("jit.c").parent
        )
        self.address = int(self.child.stdout.readline(), 16)
        self.map = pathlib.Path(f"/proc/{self.child.pid}/root/tmp/perf-{self.child.pid}.map")

    def line(self, name):
        return f"{self.address:x} b {name}\n"

    def append(self, text):
        with self.map.open("a") as file:
            file.write(text)

    def name(self, request=""):
        """Runs the code, and returns what it is called."""
        start = time.time()
        print(request, file=self.child.stdin)
        self.child.stdout.readline()
        profile = self.rig.record("--pid", self.child.pid, "--since", f"{time.time() - start - 0.05:f}s")
        heaviest = max(profile.samples, key=lambda sample: sample.weight)
        assert heaviest.is_complete and heaviest.stack[1:3] == ["run_code", "main"]
        return heaviest.stack[0]
