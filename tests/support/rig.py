"""A cgroup for workloads, and a daemon that sees nothing else."""

import contextlib
import itertools
import json
import os
import pathlib
import re
import signal
import subprocess
import time
import types

from .profiles import Profile
from .programs import GO, PROFCTL, PROFD, run

serials = itertools.count()


def wait_for(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)
    return result


def status_of(pid):
    return pathlib.Path(f"/proc/{pid}/status").read_text()


def profctl(*arguments, **options):
    command = [PROFCTL, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=600, **options)


def read_profile(path):
    """Google's pprof must accept every profile, too."""
    run(GO, "tool", "pprof", "-top", "-symbolize=none", path)
    return Profile(path)


class Rig:
    def __init__(self, directory):
        hierarchy = run("findmnt", "-n", "-t", "cgroup2", "-o", "TARGET").split()[0]
        self.directory = directory
        self.cgroup = pathlib.Path(hierarchy) / f"profd-test-{time.time_ns()}"
        self.cgroup.mkdir()
        self.socket = directory / "socket"
        self.log = directory / "log"
        self.history = directory / "state/history.db"
        self.daemon = None
        self.children = []

    def __enter__(self):
        return self

    def __exit__(self, *error):
        (self.cgroup / "cgroup.kill").write_text("1")
        for child in self.children:
            child.kill()
            child.communicate()
        wait_for(lambda: "populated 0" in (self.cgroup / "cgroup.events").read_text())
        try:
            self.stop()
        finally:
            for directory, _, _ in os.walk(self.cgroup, topdown=False):
                os.rmdir(directory)

    def start(self, *options, config="", scope=None, before=()):
        (self.directory / "config").write_text(config)
        command = [*before, PROFD, "--socket", self.socket, "--config", self.directory / "config", *options]
        command += ["--state-dir", self.directory / "state", *(["--cgroup", self.cgroup] if scope is None else scope)]
        with self.log.open("w") as log:
            self.daemon = subprocess.Popen([str(word) for word in command], stderr=log)
        wait_for(lambda: "listening" in self.log.read_text() or self.daemon.poll() is not None)
        assert self.daemon.poll() is None, self.log.read_text()
        return self

    def stop(self):
        daemon, self.daemon = self.daemon, None
        if daemon:
            daemon.terminate()
            assert daemon.wait(30) == 0, self.log.read_text()

    def kill(self):
        self.daemon.kill()
        self.daemon.wait()
        self.daemon = None

    def reload(self, config):
        (self.directory / "config").write_text(config)
        before = self.log.read_text().count(" the settings")
        self.daemon.send_signal(signal.SIGHUP)
        wait_for(lambda: self.log.read_text().count(" the settings") > before)

    def enter(self, below=""):
        (self.cgroup / below).mkdir(exist_ok=True, parents=True)
        (self.cgroup / below / "cgroup.procs").write_text("0")

    def spawn(self, *command, below="", **options):
        """Starts a workload within the cgroup."""
        options = {"stdout": subprocess.PIPE, "stdin": subprocess.PIPE, "text": True, "bufsize": 1, **options}
        child = subprocess.Popen([str(word) for word in command], preexec_fn=lambda: self.enter(below), **options)
        self.children.append(child)
        return child

    def run(self, *command, below="", **options):
        return run(*command, preexec_fn=lambda: self.enter(below), **options)

    def ask(self, command, *arguments):
        """Runs profctl outside the cgroup, unless it is to start a command."""
        return profctl(
            command, "--socket", self.socket, *arguments, preexec_fn=self.enter if "--" in arguments else None
        )

    def json(self, command, *arguments):
        result = self.ask(command, "--json", *arguments)
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)

    def record(self, *arguments):
        path = self.directory / f"{next(serials)}.pb.gz"
        result = self.ask("record", "-o", path, *arguments)
        assert result.returncode == 0, result.stderr
        profile = read_profile(path)
        profile.output = result.stdout
        return profile

    @contextlib.contextmanager
    def recording(self, *arguments):
        """Records for as long as the block runs. What it yields then has the profile."""
        path, holder = self.directory / f"{next(serials)}.pb.gz", types.SimpleNamespace()
        command = [PROFCTL, "record", "--socket", self.socket, "-o", path, "--seconds", 600, *arguments]
        with subprocess.Popen([str(word) for word in command], stderr=subprocess.PIPE, text=True) as client:
            try:
                # It starts to catch the signal once the daemon has started.
                wait_for(lambda: client.poll() is not None or "SigBlk:\t0000000000004003" in status_of(client.pid))
                yield holder
            finally:
                client.send_signal(signal.SIGINT)
                messages = client.communicate()[1]
        assert client.returncode == 0, messages
        holder.profile = read_profile(path)

    @staticmethod
    def has_breakpoints(pid, function=None):
        """Whether the code of a process's libc or JVM differs from its file, anywhere or in one function of libc."""
        with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
            for line in pathlib.Path(f"/proc/{pid}/maps").read_text().splitlines():
                if not (match := re.match(r"(\w+)-(\w+) r-xp (\w+) .* (/\S*/(libc.so.6|libjvm.so))$", line)):
                    continue
                start, end, offset = (int(number, 16) for number in match.groups()[:3])
                if function:
                    skip = int(re.search(rf"(\w+) T {function}@", run("nm", "-D", match[4]))[1], 16) - offset
                    start, end, offset = start + skip, start + skip + 16, offset + skip
                with open(match[4], "rb") as file:
                    if os.pread(memory.fileno(), end - start, start) != os.pread(file.fileno(), end - start, offset):
                        return True
        return False

    def profile(self, *command, frequency=999):
        return self.record("--frequency", frequency, "--", *command)

    def cpu_seconds(self):
        """Of the cgroup, by the kernel's accounting."""
        return int((self.cgroup / "cpu.stat").read_text().split()[1]) / 1e6

    def open_files(self):
        links = []
        for descriptor in pathlib.Path(f"/proc/{self.daemon.pid}/fd").iterdir():
            with contextlib.suppress(FileNotFoundError):
                links.append(os.readlink(descriptor))
        return links
