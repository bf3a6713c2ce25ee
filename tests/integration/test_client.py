"""profctl's commands and options."""

import json
import re
import signal
import subprocess
import time

import pytest
from support.programs import GO, PROFCTL, build, run
from support.rig import profctl, read_profile, wait_for

ESCAPES = "a\033]0;b\007;\n\u202e"


def test_top_and_its_selectors(fast_rig):
    chain = fast_rig.spawn(build("chain.c"), 0.3, below="a")
    threads = fast_rig.spawn(build("shapes.c"), "threads", 0.3, below="b/c")
    chain.wait(), threads.wait()

    def rows(by, *options):
        return fast_rig.json("top", "--by", by, *options)["rows"]

    assert [(row["pid"], row["name"]) for row in rows("process")[:2]] == [(threads.pid, "shapes"), (chain.pid, "chain")]
    for options in ["--pid", chain.pid], ["--comm", "chain"], ["--cgroup", fast_rig.cgroup / "a"]:
        assert {row["pid"] for row in rows("process", *options)} == {chain.pid}
    assert {row["pid"] for row in rows("process", "--cgroup", fast_rig.cgroup / "b")} == {threads.pid}
    assert {row["pid"] for row in rows("process", "--pid", f"{chain.pid}, {threads.pid}")} == {chain.pid, threads.pid}
    one = next(row for row in rows("thread") if row["name"] == "one")
    assert rows("thread", "--tid", one["tid"])[0]["self"] == one["self"]
    assert re.search(
        r"FUNCTION\n *9\d\.\d% .* chain +leaf\n|FUNCTION\n100.0% .* leaf\n",
        fast_rig.ask("top", "--pid", chain.pid).stdout,
    )


def test_windows(fast_rig):
    fast_rig.run(build("chain.c", "-DLEAF=early"), 0.3)
    between = time.strftime("%FT%T%z", time.localtime(time.time() + 1))
    time.sleep(1)
    fast_rig.run(build("chain.c", "-DLEAF=late"), 0.3)
    assert {"early", "late"} & fast_rig.record("--since", between).names() == {"late"}
    assert {"early", "late"} & fast_rig.record("--until", between).names() == {"early"}
    assert "go back only" in fast_rig.ask("top", "--since", "2h").stderr


def test_ps_and_status(fast_rig):
    child = fast_rig.spawn(build("shapes.c"), "threads", 30)
    time.sleep(0.5)
    (row,) = fast_rig.json("ps", "--pid", child.pid)["rows"]
    assert (row["comm"], row["running"]) == ("shapes", True)
    assert row["threads"] >= 2 and row["complete_percent"] > 95 and row["named_percent"] > 95
    child.kill(), child.wait()
    assert re.search(rf"{child.pid} +shapes +no ", fast_rig.ask("ps").stdout)
    status = fast_rig.json("status")
    assert status["samples_taken"] == status["samples_stored"] >= row["samples"]
    assert status["daemon_cpu_ns"] > 0 and status["bpf_cpu_ns"] > 0
    assert re.search(r"Samples lost to a full ring +0\n", fast_rig.ask("status").stdout)


def test_profile_follows_the_collectors_rules(rig):
    profile = rig.profile(build("shapes.c"), "kernel", 0.3, "a-secret-argument")
    message = profile.message
    assert profile.types == [("samples", "count"), ("cpu", "nanoseconds")] and profile.strings[0] == ""
    assert abs(message.number(9) / 1e9 - time.time()) < 60 and profile.duration > 0.3 and message.fields[11]
    for field in 3, 4, 5:
        assert [entry.number(1) for entry in message.messages(field)] == list(range(1, len(message.fields[field]) + 1))
    assert all(mapping.number(7) for mapping in message.messages(3)) and profile.modules[1] == str(build("shapes.c"))
    addresses = [location.number(3) for location in message.messages(4)]
    assert len(set(addresses)) == len(addresses) and 0 < min(addresses) and max(addresses) < 1 << 63
    assert not any("secret" in text for text in profile.strings)
    again = rig.profile(build("shapes.c"), "kernel", 0.3)
    assert len(set(addresses) & {location.number(3) for location in again.message.messages(4)}) >= 5


def test_folded(rig):
    profile = rig.profile(build("chain.c"), 0.3)
    assert profctl("record", "-i", profile.path, "-o", rig.directory / "a.folded").returncode == 0
    lines = [line.rsplit(" ", 1) for line in (rig.directory / "a.folded").read_text().splitlines()]
    assert sum(int(weight) for _, weight in lines) == profile.weight()
    assert max(lines, key=lambda line: int(line[1]))[0].endswith(";main;outer;middle;leaf")


def test_chosen_names_stay_harmless(fast_rig):
    program = fast_rig.directory / ESCAPES
    run("objcopy", f"--redefine-sym=leaf={ESCAPES}", build("shapes.c"), program)
    subprocess.run([program, "threads", "0.2", b"\033[2J" + "é".encode() * 6], preexec_fn=fast_rig.enter, check=True)
    assert ESCAPES in fast_rig.record().names()
    for command in ["top"], ["top", "--by", "thread"], ["top", "--json"], ["ps"], ["record", "--format", "folded"]:
        output = fast_rig.ask(*command).stdout
        assert re.search(r"\\x1b|\\u001B", output) and not re.search("[\033\007\u202e]", output)
    assert "run_thread;a\\x1b]0:b\\x07:\\x0a\\u202e " in output


def test_agrees_with_pprof_on_a_profile_by_go(tmp_path):
    path = tmp_path / "go.pb.gz"
    run(build("busy.go"), 2, path)
    table = run(GO, "tool", "pprof", "-top", "-unit=ns", "-nodefraction=0", "-nodecount=100000", path)
    rows = re.findall(r"^ *(\d+)(?:ns)? +\S+% +\S+% +(\d+)ns +\S+% +(.*?)(?: \((?:partial-)?inline\))?$", table, re.M)
    ours = json.loads(profctl("top", "--json", "-i", path).stdout)["rows"]
    assert len(rows) > 20
    assert {row["name"]: (row["self"], row["total"]) for row in ours} == {n: (int(a), int(b)) for a, b, n in rows}


def test_interrupt_keeps_what_there_is(rig):
    rig.spawn(build("chain.c"), 30)
    path = rig.directory / "kept"
    with subprocess.Popen([PROFCTL, "record", "--socket", rig.socket, "--seconds", "600", "-o", path]) as client:
        wait_for(lambda: rig.json("status")["recordings"])
        time.sleep(0.5)
        client.send_signal(signal.SIGINT)
    assert client.returncode == 0
    assert read_profile(path).share_of("leaf") > 0.8


@pytest.mark.full
def test_long_recording_loses_nothing(rig):
    """It has many times the stacks that a recording holds at once."""
    profile = rig.profile(*[build("busy.go"), 6], frequency=10000)
    assert profile.weight() / 1e9 == pytest.approx(rig.cpu_seconds(), rel=0.05)


def test_command_s_failure_is_reported_and_its_profile_kept(rig):
    path = rig.directory / "kept"
    result = rig.ask("record", "-o", path, "--", "sh", "-c", f"{build('chain.c')} 0.2; exit 7")
    assert result.returncode == 1 and "exited with status 7" in result.stderr
    assert read_profile(path).share_of("leaf") > 0.8


def test_private_daemon(idle_rig):
    neighbour = idle_rig.spawn(build("chain.c", "-DLEAF=neighbour"), 30)
    profile = idle_rig.profile(build("chain.c"), 0.3)
    assert profile.share_of("leaf") > 0.9 and "neighbour" not in profile.names()
    for options in ["--pid", neighbour.pid], ["--tid", neighbour.pid], ["--cgroup", idle_rig.cgroup]:
        assert idle_rig.json("top", "--seconds", 0.5, *options)["rows"][0]["name"] == "neighbour"
    assert subprocess.run(["pgrep", "-x", "profd"]).returncode == 1 and not idle_rig.socket.exists()


class Terminal:
    def __init__(self, rig, *command):
        self.socket = rig.directory / "tmux"
        rig.spawn("tmux", "-S", self.socket, "-D")
        wait_for(self.socket.exists)
        line = " ".join(map(str, [PROFCTL, *command, "--socket", rig.socket]))
        self.tmux("new-session", "-d", "-x", 100, "-y", 24, f"{line}; echo exit $?; sleep 60")

    def tmux(self, *arguments):
        return run("tmux", "-S", self.socket, *arguments)

    def expect(self, pattern, *keys):
        self.tmux("send-keys", *keys)
        wait_for(lambda: re.search(pattern, self.tmux("capture-pane", "-p")))


def test_live_top(fast_rig):
    child = fast_rig.spawn(build("chain.c"), 60)
    terminal = Terminal(fast_rig, "top", "--pid", child.pid)
    terminal.expect(r"FUNCTION\n.* leaf\n")
    terminal.expect(r"FUNCTION\n.* _\w+\n", "n")
    terminal.expect(r"FUNCTION\n.* middle\n\n", "/", "midd", "Enter")
    terminal.expect(r"CALLERS\n.* middle\n.* outer\n(.*\n)*.*CALLEES\n.* middle\n.* leaf\n", "Enter")
    terminal.expect(r"FUNCTION\n.* middle\n\n", "Escape")
    terminal.expect(rf"THREAD\n.* {child.pid} +chain\n", "Escape", *"bbbb")
    terminal.expect("exit 0", "q")


def test_progress_bar(rig):
    terminal = Terminal(rig, "record", "--seconds", 10, "-o", rig.directory / "out")
    terminal.expect(r"\[#+ +\] [\d.]+ of 10 s")


def test_recording_tells_of_its_losses(rig):
    rig.spawn(build("shapes.c"), "deep", 60, 8000)
    command = [PROFCTL, "top", "--socket", rig.socket, "--seconds", "60", "--frequency", "10000"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as client:
        wait_for(lambda: rig.json("status")["recordings"])
        rig.daemon.send_signal(signal.SIGSTOP)
        start = rig.cpu_seconds()
        wait_for(lambda: rig.cpu_seconds() > start + 0.5)
        rig.daemon.send_signal(signal.SIGCONT)
        client.send_signal(signal.SIGINT)
        assert "fell behind, and lost" in client.communicate()[1]


def test_commands_nested_too_deep(rig):
    inner = [PROFCTL, "top", "--socket", rig.socket, "--"]
    assert "the limit is 4 profiled commands" in rig.ask("top", "--", *inner * 4, "true").stderr
    assert "the limit is" not in rig.ask("top", "--", *inner * 3, "true").stderr


def test_options_as_people_type_them(rig):
    path = rig.profile(build("chain.c"), 0.1).path
    clean = rig.ask("top", "-i", path, "--limit", 1, "--sort", "total", "--by", "function").stdout
    assert "; 1 of " in clean
    for limit in ["-n1"], ["-n=1"], ["-limit", 1], ["-limit=1"], ["-n", " 1 "]:
        assert rig.ask("top", f"-i{path}", *limit, "-sort", "Total", "--by=Function", "--kind", "CPU").stdout == clean
    assert "leave none" in rig.ask("top", "-i", path, "--focus", "-n1").stderr
    assert rig.ask("top", "-n1", "--", "echo", "-n1").stdout.startswith("-n1\n")
    assert profctl("help", "top").stdout == profctl("top", "--help").stdout != profctl("help").stdout
