"""Real collectors, with the example configurations, pull from two hosts. The variables name their binaries."""

import base64
import collections
import contextlib
import json
import os
import subprocess
import time
import types
import urllib.parse

import pytest
from support.gateway import Gateway, certify
from support.java import jdks
from support.programs import ROOT, build, run
from support.rig import Rig, read_profile, wait_for

pytestmark = pytest.mark.full
SECONDS = 300
ALLOY_START_SECONDS = 130  # its first scrape of a target comes after one to two intervals
ALLOY_ROUND_SECONDS = 75
# At several GB a second, smaller ones would make the probes take themselves off.
LARGE_TLABS = ["-XX:+UseParallelGC", "-Xms1g", "-Xmn768m", "-XX:TLABSize=8m", "-XX:-ResizeTLAB"]
HOSTS = {"one.example": "10.7.1.2", "two.example": "10.7.2.2"}


def binary(variable):
    return os.environ.get(variable) or pytest.skip(f"{variable} is not set")


def new_network(rig):
    """The words that run a command in a network namespace of its own, and the process that holds that."""
    holder = rig.spawn("unshare", "--net", "sh", "-c", "ip link set lo up; echo; exec sleep 3600")
    holder.stdout.readline()
    return ["nsenter", f"--net=/proc/{holder.pid}/ns/net"], holder.pid


class Fleet:
    """A collector's machine, wired to two hosts. One runs the service `shop`, and the other `books`."""

    def __init__(self, rig, stack):
        self.rig, self.hosts = rig, []
        self.within, _ = new_network(rig)
        for number, address in enumerate(HOSTS.values()):
            (rig.directory / address).mkdir()
            host = stack.enter_context(Rig(rig.directory / address))
            within, pid = new_network(rig)
            run(*self.within, "ip", "link", "add", f"v{number}", "type", "veth", "peer", "name", "v", "netns", pid)
            for side, device, own in (self.within, f"v{number}", address[:-1] + "1"), (within, "v", address):
                run(*side, "sh", "-c", f"ip address add {own}/24 dev {device} && ip link set {device} up")
            for directory in rig.directory, host.directory:
                (directory / "token").write_text("shared-secret\n")
            certificate, key = certify(rig.directory, address, address)
            options = ["--tls-cert", certificate, "--tls-key", key]
            stack.enter_context(Gateway(host.start(before=within), *options, listen=":7071", before=within))
            self.hosts.append(host)
        self.hosts[0].run(build("chain.c"), 0.2, below="shop.service")
        self.jvm = self.hosts[1].spawn(*jdks()[0].command("Allocate", 1, flags=LARGE_TLABS), below="books.service")
        self.jvm.stdout.readline()

    def configure(self, example):
        text = (ROOT / "packaging/examples" / example).read_text().replace("/etc/profd-fleet", str(self.rig.directory))
        for name, address in HOSTS.items():
            text = text.replace(name, address)
        (self.rig.directory / example).write_text(text)
        return self.rig.directory / example

    def start(self, *command):
        return self.rig.spawn(*self.within, *command, cwd=self.rig.directory, stdout=None)

    def get(self, url, **parameters):
        command = [*self.within, "curl", "-sf", "--noproxy", "*", f"{url}?{urllib.parse.urlencode(parameters)}"]
        return json.loads(subprocess.run(command, capture_output=True).stdout or "{}")

    def work(self):
        """Returns what the kernel and the JVM counted."""
        before = [host.cpu_seconds() for host in self.hosts]
        shop, end = self.hosts[0].spawn(build("chain.c"), SECONDS, below="shop.service"), time.monotonic() + SECONDS
        while time.monotonic() < end:
            print(file=self.jvm.stdin)
            allocated = sum(json.loads(self.jvm.stdout.readline()).values())
            time.sleep(1)
        shop.kill(), shop.wait()
        shop, books = (host.cpu_seconds() - earlier for host, earlier in zip(self.hosts, before))
        return types.SimpleNamespace(cpu={"shop": shop, "books": books}, allocated=allocated)


@pytest.fixture
def fleet(idle_rig):
    with contextlib.ExitStack() as stack:
        yield Fleet(idle_rig, stack)


def check_cpu(figure, truth, weights_of):
    """That function gives a service's nanoseconds by the function at the leaf."""
    for service, hottest in ("shop", "leaf"), ("books", "Allocate.allocate"):
        weights = weights_of(service)
        assert weights.most_common(1)[0][0] == hottest
        assert figure(f"CPU of {service}", weights.total() / 1e9 / truth.cpu[service]) == pytest.approx(1, abs=0.05)


def test_parca(fleet, figure):
    api = "http://127.0.0.1:7070/api"

    def targets():
        return [
            target for pool in fleet.get(f"{api}/targets").get("targets", {}).values() for target in pool["targets"]
        ]

    def now():
        return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())

    def cpu_of(service):
        query = f'process_cpu:cpu:nanoseconds:cpu:nanoseconds:delta{{service="{service}"}}'
        window = {"merge.query": query, "merge.start": start, "merge.end": now()}
        answer = fleet.get(f"{api}/profiles/query", mode="MODE_MERGE", report_type="REPORT_TYPE_PPROF", **window)
        (fleet.rig.directory / "answer.pb.gz").write_bytes(base64.b64decode(answer["pprof"]))
        weights = collections.Counter()
        for sample in read_profile(fleet.rig.directory / "answer.pb.gz").samples:
            weights[sample.stack[0]] += sample.weight
        return weights

    fleet.start(binary("PROFD_PARCA"), "--config-path", fleet.configure("parca.yaml"), "--debuginfod-upstream-servers=")
    start = now()
    wait_for(lambda: sum(target.get("health") == "HEALTH_GOOD" for target in targets()) == 10, 120)
    truth = fleet.work()
    time.sleep(25)
    assert {target["health"] for target in targets()} == {"HEALTH_GOOD"}
    check_cpu(figure, truth, cpu_of)
    query = 'memory:alloc_space:bytes:space:bytes{service="books"}'
    series = fleet.get(f"{api}/profiles/query_range", query=query, start=start, end=now(), step="10s")["series"]
    allocated = sum(int(each["samples"][-1]["value"]) for each in series)
    assert figure("allocated", allocated / truth.allocated) == pytest.approx(1, abs=0.05)


def test_alloy_and_pyroscope(fleet, figure):
    def weights_of(kind, service):
        query = f'{kind}{{service_name="{service}"}}'
        graph = fleet.get("http://127.0.0.1:4040/pyroscope/render", query=query, **{"from": "now-1h"})["flamebearer"]
        weights = collections.Counter()
        for level in graph["levels"]:
            for own, name in zip(level[2::4], level[3::4]):
                weights[graph["names"][name]] += own
        return weights

    alloy, pyroscope = binary("PROFD_ALLOY"), binary("PROFD_PYROSCOPE")
    fleet.start(pyroscope, "-usage-stats.enabled=false", "-self-profiling.disable-push")
    ready = [*fleet.within, "curl", "-sf", "--noproxy", "*", "http://127.0.0.1:4040/ready"]
    wait_for(lambda: time.sleep(1) or subprocess.run(ready, capture_output=True).returncode == 0, 180)
    agent = fleet.start(alloy, "run", "--disable-reporting", fleet.configure("profd.alloy"))
    time.sleep(ALLOY_START_SECONDS)
    assert agent.poll() is None
    truth = fleet.work()
    time.sleep(ALLOY_ROUND_SECONDS)
    check_cpu(figure, truth, lambda service: weights_of("process_cpu:cpu:nanoseconds:cpu:nanoseconds", service))
    allocated = weights_of("memory:alloc_space:bytes:space:bytes", "books").total()
    assert figure("allocated", allocated / truth.allocated) == pytest.approx(1, abs=0.05)
