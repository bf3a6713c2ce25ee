"""The product, the workloads, and the real programs that are profiled."""

import functools
import hashlib
import os
import pathlib
import subprocess

ROOT = pathlib.Path(__file__).resolve().parents[2]
BUILD = pathlib.Path(os.environ.get("PROFD_BUILD", ROOT / "build"))
WORKLOADS = ROOT / "tests/workloads"
PROFD = BUILD / "profd"
PROFCTL = BUILD / "profctl"
GO = "/usr/lib/go/bin/go"


def run(*command, **options):
    """Runs a command that must succeed, and returns its output."""
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **{"timeout": 600, **options})
    assert result.returncode == 0, f"{command}: {result.stderr}"
    return result.stdout


@functools.cache
def build(source, *flags, compiler=None):
    """Builds a workload as distributions do: optimised, and with no frame pointers."""
    path = WORKLOADS / source
    output = BUILD / "workloads" / hashlib.sha1(repr((source, flags, compiler)).encode()).hexdigest()[:12] / path.stem
    output.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".go":
        run(compiler or GO, "build", "-o", output, *flags, path, env={"GOCACHE": BUILD / "go", "PATH": "/usr/bin"})
    elif path.suffix == ".rs":
        run("/usr/bin/rustc", "-O", "-o", output, *flags, path)
    else:
        usual = "gcc" if path.suffix == ".c" else "g++"
        run(compiler or usual, "-O2", "-D_GNU_SOURCE", "-pthread", "-o", output, path, *flags)
    return output


def repeat(seconds, script):
    return ["/bin/bash", "-c", f"while (( SECONDS < {seconds} )); do {script}; done"]


# For each, a command that is busy for about so many seconds.
REAL_PROGRAMS = {
    "python3": lambda seconds: ["/usr/bin/python3", WORKLOADS / "busy.py", seconds],
    "perl": lambda seconds: ["/usr/bin/perl", WORKLOADS / "busy.pl", seconds],
    "xz": lambda seconds: repeat(seconds, "head -c 4000000 /usr/bin/python3 | /usr/bin/xz -T2 >/dev/null"),
    "clang++": lambda seconds: repeat(seconds, f"/usr/bin/clang++ -O2 -c -o /dev/null {WORKLOADS}/heavy.cpp"),
    "node": lambda seconds: ["/usr/bin/node", WORKLOADS / "busy.js", seconds],
    "go": lambda seconds: [build("busy.go"), seconds],
    "rust": lambda seconds: [build("busy.rs"), seconds],
}
