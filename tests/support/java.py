"""The JDKs to test with: Debian's, and those whose homes are in PROFD_JDKS, with colons between them."""

import functools
import os
import pathlib
import re

from .programs import BUILD, WORKLOADS, run

SOURCES = WORKLOADS / "java"
DEBIAN = pathlib.Path("/usr/lib/jvm/default-java")
H2 = "/usr/share/java/h2.jar"


class Jdk:
    def __init__(self, home):
        self.home = pathlib.Path(home)
        self.java = self.home / "bin/java"
        text = run("sh", "-c", '"$0" -version 2>&1', self.java)
        self.version = int(re.search(r'version "(?:1\.)?(\d+)', text)[1])

    def __repr__(self):
        return f"jdk{self.version}"

    def command(self, *arguments, flags=()):
        return [self.java, *flags, "-cp", f"{classes()}:{H2}", *arguments]

    def javac_loop(self, seconds, directory, flags=()):
        return self.command("Compile", seconds, SOURCES, directory / "classes", flags=flags)


@functools.cache
def jdks():
    return [Jdk(home) for home in [DEBIAN, *filter(None, os.environ.get("PROFD_JDKS", "").split(":"))]]


@functools.cache
def classes():
    output = BUILD / "workloads/java"
    run(DEBIAN / "bin/javac", "--release", 8, "-encoding", "UTF-8", "-nowarn", "-d", output, *SOURCES.glob("*.java"))
    return output


@functools.cache
def async_profiler():
    """Its library, from the jar that PROFD_ASYNC_PROFILER names."""
    directory = BUILD / "async-profiler"
    directory.mkdir(exist_ok=True)
    run(DEBIAN / "bin/jar", "xf", os.environ["PROFD_ASYNC_PROFILER"], "linux-x64", cwd=directory)
    return directory / "linux-x64/libasyncProfiler.so"


def tell_async_profiler(pid, arguments):
    output = run(DEBIAN / "bin/jcmd", pid, "JVMTI.agent_load", async_profiler(), f'"{arguments}"')
    assert "return code: 0" in output, output


def read_collapsed(path):
    """async-profiler's stacks, root first, each with its count."""
    lines = (line.rsplit(" ", 1) for line in path.read_text().splitlines())
    return [(stack.replace("/", ".").split(";"), int(count)) for stack, count in lines]
