"""Real programs that keep busy until their rig ends. Each function starts one, and returns its JVM's PID, if any."""

import shutil
import socket
import time

from support.java import jdks
from support.programs import BUILD, REAL_PROGRAMS, ROOT, repeat
from support.rig import wait_for

FOR_EVER = 36000
FIXED_HEAP = ["-Xms512m", "-Xmx512m", "-XX:+AlwaysPreTouch"]
WARM_UP_SECONDS = 15


def javac(rig):
    child = rig.spawn(*jdks()[0].javac_loop(FOR_EVER, rig.directory, FIXED_HEAP))
    time.sleep(WARM_UP_SECONDS)
    return child.pid


def h2(rig):
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    arguments = "org.h2.tools.Server", "-tcp", "-tcpPort", port, "-ifNotExists"
    server = rig.spawn(*jdks()[0].command(*arguments, flags=[*FIXED_HEAP, "-Dh2.bindAddress=127.0.0.1"]))
    server.stdout.readline()
    rig.spawn(*jdks()[0].command("Clients", port)).stdout.readline()
    time.sleep(WARM_UP_SECONDS)
    return server.pid


def redis(rig):
    """The server is the checker of its files under another name. Its own package would start one."""
    path = rig.directory / "redis"
    server = shutil.copy("/usr/bin/redis-check-rdb", rig.directory / "redis-server")
    rig.spawn(server, "--port", 0, "--unixsocket", path, "--save", "", "--loglevel", "warning", cwd=rig.directory)
    wait_for(path.exists)
    rig.spawn(*repeat(FOR_EVER, f"redis-benchmark -s {path} -q -r 100000 -P 16 -t set,get,zadd,hset >/dev/null"))


def parallel_build(rig):
    """Compiles this project's small files, two at a time."""
    script = f"ninja -C {rig.directory} -j2 >/dev/null || exit; rm {rig.directory}/*.o"
    options = f"-O1 -D_GNU_SOURCE -I{ROOT}/base -I{ROOT}/bpf -I{ROOT}/proto -I{ROOT}/daemon/health -I{BUILD}/generated"
    sources = [*ROOT.glob("base/*.c"), *ROOT.glob("daemon/store/*.c")]
    (rig.directory / "build.ninja").write_text(
        f"rule cc\n  command = gcc {options} $$(pkg-config --cflags glib-2.0) -c $in -o $out\n"
        + "".join(f"build {number}.o: cc {source}\n" for number, source in enumerate(sources))
    )
    rig.spawn(*repeat(FOR_EVER, script))


def loop(name):
    def start(rig):
        rig.spawn(*REAL_PROGRAMS[name](FOR_EVER))

    return start


WORK = {
    "python3": loop("python3"),
    "node": loop("node"),
    "Redis": redis,
    "clang++": loop("clang++"),
    "gcc, in parallel": parallel_build,
    "javac": javac,
    "H2": h2,
}
