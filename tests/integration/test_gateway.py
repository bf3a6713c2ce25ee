"""What a collector gets over HTTP."""

import base64
import collections
import concurrent.futures
import contextlib
import gzip
import json
import os
import resource
import signal
import socket
import ssl
import time
import urllib.parse

import pytest
from support import stores
from support.gateway import Gateway, certify
from support.java import jdks
from support.programs import GO, build, run
from support.rig import status_of, wait_for
from support.wire import encode

ID = "ab" * 32
UID = "11111111-2222-3333-4444-555555555555"


@pytest.fixture
def gateway(fast_rig):
    with Gateway(fast_rig) as gateway:
        yield gateway


def test_go_tool_pprof(gateway, tmp_path):
    gateway.rig.spawn(build("chain.c"), 60)
    url = f"http://any:{gateway.token}@{gateway.address}/debug/pprof/profile"
    environment = {**os.environ, "PPROF_TMPDIR": str(tmp_path)}
    assert (
        run(GO, "tool", "pprof", "-top", "-seconds", 1, url, env=environment)
        .split("cum%\n")[1]
        .splitlines()[0]
        .endswith(" leaf")
    )
    assert "no parameter 'colour'" in run("sh", "-c", f"! {GO} tool pprof -top '{url}?colour=1' 2>&1", env=environment)


def test_windows_and_default_paths(gateway):
    child = gateway.rig.spawn(build("chain.c"), 60)
    start, used = time.monotonic(), gateway.rig.cpu_seconds()
    profile = gateway.profile(f"profile?seconds=1&seconds=1&pid={child.pid}")
    share = (gateway.rig.cpu_seconds() - used) / (time.monotonic() - start)
    assert profile.duration == 1 and share / 2 < profile.weight() / 1e9 < 1.1 and profile.modules[1].endswith("/chain")
    assert gateway.profile("profile?since=0.5s&comm=chain").duration == pytest.approx(0.5, abs=0.05)
    assert gateway.profile("profile?kind=faults").types == [("faults", "count")]
    for path, last in ("allocs", "alloc_space"), ("block", "delay"), ("mutex", "delay"), ("goroutine", "goroutine"):
        profile = gateway.profile(f"{path}?seconds=14")
        assert (
            (profile.types[-1][0], profile.duration) == (last, 0)
            and profile.message.number(9)
            and profile.message.fields[11]
        )
    assert gateway.profile("profile?unit=gone").samples == gateway.profile(f"allocs?container={ID}").samples == []
    assert b"allocs" in gateway.get("/debug/pprof/").body and not gateway.rig.has_breakpoints(child.pid)


def test_targets_divide_the_machine(gateway):
    for below in (
        "system.slice/shop.service",
        f"containerd.service/kubepods/pod{UID}/{ID}",
        "containerd.service/own",
        "plain",
    ):
        gateway.rig.run(build("chain.c"), 0.1, below=below)
    targets = json.loads(gateway.get("/targets").body)
    assert {target["labels"]["service"] for target in targets} == {"shop", ID, "containerd", "host"}
    assert {tuple(target["targets"]) for target in targets} == {(gateway.address,)}
    assert {target["labels"].get("pod") for target in targets} == {UID, None}
    assert {target["labels"]["host"] for target in targets} == {socket.gethostname()}
    queries = [
        {key[8:]: value for key, value in target["labels"].items() if key.startswith("__param_")} for target in targets
    ]
    weights = [gateway.profile(f"profile?{urllib.parse.urlencode(query)}").weight() for query in queries]
    assert min(weights) > 0 and sum(weights) == gateway.profile("profile").weight()
    saved = gateway.profile("profile").path
    for selection in ["--unit", "-"], ["--container", "-"], ["--unit", "shop"]:
        assert (
            gateway.rig.json("top", "-i", saved, *selection)["total"]
            == gateway.rig.json("top", *selection)["total"]
            > 0
        )
    assert "which slice" in gateway.rig.ask("top", "-i", saved, "--unit", "system.slice").stderr


def by_identity(profile):
    """As Alloy tells samples apart."""
    addresses = {location.number(1): location.number(3) for location in profile.message.messages(4)}
    values = collections.Counter()
    for message, sample in zip(profile.message.messages(2), profile.samples):
        values[tuple(addresses[id] for id in message.numbers(1)), tuple(sorted(sample.labels.items()))] += sample.weight
    return values


def fits(profile):
    return len(profile.samples) <= 16000 and len(gzip.decompress(profile.path.read_bytes())) < 2_000_000


@pytest.mark.full
@pytest.mark.full
def test_cumulative_never_falls_and_fits(gateway):
    rig, before = gateway.rig, collections.Counter()
    child = rig.spawn(*jdks()[0].javac_loop(200, rig.directory))

    def scrape():
        nonlocal before
        time.sleep(1)
        profile = gateway.profile("allocs")
        now = by_identity(profile)
        assert fits(profile) and not before - now
        before = now
        return profile

    scrape()
    rig.stop()
    assert gateway.get("/debug/pprof/allocs").status == 503
    rig.start("--frequency", 999)
    wait_for(lambda: any("folded" in comment for comment in scrape().comments), 150)
    scrape(), child.kill(), child.wait()
    profile = scrape()
    assert profile.weight() == rig.json("top", "--kind", "alloc", "--since", "1h")["total"] > 0


def test_large_profile_is_folded(idle_rig, figure):
    stores.simulate(idle_rig, 15)
    with Gateway(idle_rig.start()) as gateway:
        whole, folded = gateway.profile("profile?fit=0"), gateway.profile("profile")
    assert not fits(whole) and fits(folded) and "folded" in folded.comments[-1]
    assert (folded.count, folded.weight(), folded.duration) == (
        whole.count,
        whole.weight(),
        pytest.approx(whole.duration, abs=30),
    )
    assert figure("bytes", len(gzip.decompress(folded.path.read_bytes()))) > 800_000
    # A folded stack is the start of a true one, and the largest are untouched.
    true = collections.Counter()
    for sample in whole.samples:
        true[tuple(sample.stack)] += sample.weight
    starts = {stack[cut:] for stack in true for cut in range(len(stack))}
    assert all(tuple(sample.stack) in starts or sample.stack == ["[folded]"] for sample in folded.samples)
    for stack, weight in true.most_common(10):
        assert folded.weight(lambda sample: tuple(sample.stack) == stack) >= weight


def test_metrics(gateway):
    gateway.rig.run(build("chain.c"), 0.2)
    text = gateway.get("/metrics").body.decode()
    run(os.environ.get("PROFD_PROMTOOL", "promtool"), "check", "metrics", input=text)
    values = {name: float(value) for name, value in (line.split() for line in text.splitlines() if line[0] != "#")}
    assert values["profd_complete_stacks_ratio"] > 0.9 and values["profd_samples_stored_total"] > 100
    assert 0 < values["profd_daemon_cpu_seconds_total"] < 30 and values["profd_samples_lost_ring_total"] == 0


def test_token(gateway):
    def basic(text):
        return {"Authorization": "Basic " + base64.b64encode(text.encode()).decode()}

    assert gateway.token_file.stat().st_mode & 0o777 == 0o600 and len(gateway.token) >= 32
    wrong = [
        {},
        {"Authorization": "Bearer "},
        {"Authorization": f"Bearer {gateway.token[:-1]}"},
        basic(f"{gateway.token}:"),
        basic(""),
    ]
    for path in "/metrics", "/targets", "/debug/pprof/", "/debug/pprof/allocs", "/elsewhere":
        assert {gateway.get(path, headers).status for headers in wrong} == {401}
    assert gateway.get("/metrics", basic(f"anyone:{gateway.token}")).status == gateway.get("/healthz", {}).status == 200
    gateway.token_file.write_bytes(b"\xef\xbb\xbf chosen-secret \r\n")
    with Gateway(gateway.rig) as second:
        assert second.get("/metrics", {"Authorization": "Bearer chosen-secret"}).status == 200


def test_refusals(gateway):
    native = gateway.rig.spawn(build("allocate.c"), "steady", 60)
    time.sleep(0.1)
    for query, cause in [
        ("seconds=soon", "seconds must be"),
        ("seconds=601", "600 at most"),
        ("since=1m&seconds=1", "one or the other"),
        ("kind=colour", "no kind"),
        ("pid=0", "pid must be"),
        ("pid=4000000", "no process"),
        ("frequency=999", "no parameter"),
        ("input=/etc/passwd", "no parameter"),
        ("since=%1b[31m%ff", "as a time"),
        (f"kind=live&pid={native.pid}", "only on request"),
        (f"kind=alloc&pid={native.pid}", "only on request"),
    ]:
        reply = gateway.get(f"/debug/pprof/profile?{query}")
        assert (
            (reply.status, reply.headers["X-Go-Pprof"]) == (400, "1")
            and cause in reply.body.decode()
            and b"\x1b" not in reply.body
        )
    assert gateway.get("/debug/pprof/heap").status == 404 and not gateway.rig.has_breakpoints(native.pid)


def test_daemon_busy(gateway):
    resource.setrlimit(resource.RLIMIT_NOFILE, [resource.getrlimit(resource.RLIMIT_NOFILE)[1]] * 2)
    with contextlib.ExitStack() as stack:
        for _ in range(1024):
            stack.enter_context(socket.socket(socket.AF_UNIX)).connect(str(gateway.rig.socket))
        reply = gateway.get("/metrics")
    assert reply.status == 503 and b"too many clients" in reply.body


def test_daemon_down_and_back(gateway):
    gateway.rig.stop()
    assert {gateway.get(path).status for path in ("/healthz", "/metrics", "/targets", "/debug/pprof/profile")} == {503}
    gateway.rig.start()
    wait_for(lambda: gateway.get("/healthz").status == 200, 2)
    gateway.profile("profile")


def test_tls(rig):
    result = rig.ask("serve", "--listen", "0.0.0.0:0", "--token-file", rig.directory / "token")
    assert result.returncode == 2 and "--insecure" in result.stderr
    certificate, key = certify(rig.directory, "server", "127.0.0.1")
    with Gateway(
        rig, "--tls-cert", certificate, "--tls-key", key, "--tls-client-ca", rig.directory / "ca.pem"
    ) as gateway:
        for authority, status in (None, 401), ("other", 401), ("ca", 200):
            context = ssl.create_default_context(cafile=rig.directory / "ca.pem")
            if authority:
                context.load_cert_chain(*certify(rig.directory, "client", authority=authority))
            assert gateway.get("/metrics", context=context).status == status
        assert gateway.get("/metrics", {}, context).status == 401


def test_one_address_cannot_take_every_connection(gateway):
    host, port = gateway.address.split(":")
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with contextlib.ExitStack() as crowd:
        for _ in range(513):
            last = crowd.enter_context(socket.create_connection((host, int(port)), 10, ("127.0.0.2", 0)))
        assert last.recv(1) == b""
        assert gateway.get("/healthz").status == 200


def test_answers_about_a_file_follow_the_question(fast_rig):
    children = [fast_rig.spawn(build("chain.c"), 0.1) for _ in range(2)]
    [child.wait() for child in children]
    path = fast_rig.record().path
    with Gateway(fast_rig, "-i", path) as gateway:
        for child in children * 2:
            answer = json.loads(gateway.get(f"/api/profile?pid={child.pid}").body)
            assert answer["table"]["total"] == fast_rig.json("top", "-i", path, "--pid", child.pid)["total"]
            assert "flame" in answer
            assert "inverted" in json.loads(gateway.get(f"/api/profile?pid={child.pid}&inverted=1").body)


def test_crowds_and_stalls_cost_nothing(gateway, figure):
    rig = gateway.rig
    rig.spawn(build("chain.c"), 600)

    def use():
        return [
            len(os.listdir(f"/proc/{p.pid}/{what}")) for p in (gateway.process, rig.daemon) for what in ("task", "fd")
        ]

    def storm():
        request = (
            f"GET /debug/pprof/profile?seconds=500 HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {gateway.token}\r\n\r\n"
        )
        host, port = gateway.address.split(":")
        clients = [socket.create_connection((host, int(port))) for _ in range(60)]
        for client, text in zip(clients, [request, request[:30], request.replace("seconds=500", "")] * 20):
            client.sendall(text.encode())
        with concurrent.futures.ThreadPoolExecutor(100) as pool:
            paths = ["/debug/pprof/profile?seconds=1"] * 80 + ["/debug/pprof/allocs"] * 20
            assert {reply.status for reply in pool.map(gateway.get, paths)} == {200}
        [client.close() for client in clients]
        wait_for(lambda: all(now <= then for now, then in zip(use(), before)), 10)
        return int(status_of(gateway.process.pid).split("RssAnon:")[1].split()[0])

    time.sleep(0.5)
    rig.json("top")  # by now it has opened the workload's files
    before = use()
    before[-1] += 4  # SQLite keeps a descriptor for each query that ran at the same time
    sizes = [storm() for _ in range(4)]
    status = rig.json("status")
    assert status["samples_lost_ring"] == status["stacks_lost"] == 0
    assert figure("kB grown over 480 further clients", sizes[-1] - sizes[0]) < 4000 or "sanitized" in str(
        gateway.process.args[0]
    )


def test_stopped_daemon(rig, monkeypatch):
    """There are far more requests than turns, and none waits for all those before it."""
    monkeypatch.setenv("PROFD_TIMEOUT", "0.3")
    paths = ["/api/findings", "/healthz"] + ["/debug/pprof/profile", "/metrics", "/api/profile"] * 8
    with Gateway(rig) as gateway, concurrent.futures.ThreadPoolExecutor(len(paths)) as pool:
        rig.daemon.send_signal(signal.SIGSTOP)
        try:
            replies = list(pool.map(gateway.get, paths))
        finally:
            rig.daemon.send_signal(signal.SIGCONT)
        assert {reply.status for reply in replies} == {503}
        for cause in b"no sign of life for 0.3 s", b"puts 4 requests to the daemon at once":
            assert any(cause in reply.body for reply in replies)
        wait_for(lambda: gateway.get("/metrics").status == 200)


def test_the_page_is_told_what_limits_leave_out(idle_rig):
    """One function calls 2,000 others."""
    parts = [{1: {1: 1, 2: 2}}, *({6: text} for text in ["", "samples", "count", "main"])]
    for n in range(1, 2002):
        parts += [{4: {1: n, 4: {1: n}}, 5: {1: n, 2: n + 2}, 6: f"f{n}"}]
    samples = (encode({1: n}) + encode({1: 1}) + encode({2: 1}) for n in range(2, 2002))
    data = b"".join(map(encode, parts)) + b"".join(b"\x12" + bytes([len(each)]) + each for each in samples)
    (idle_rig.directory / "wide").write_bytes(data)
    with Gateway(idle_rig, "-i", idle_rig.directory / "wide") as gateway:
        table = json.loads(gateway.get("/api/profile").body)["table"]
    (main,) = (row for row in table["rows"] if row["name"] == "main")
    assert len(table["rows"]) < table["row_count"] == 2001
    assert (len(main["callees"]), main["further_callees"]) == (12, 1988)
