"""The package on a whole machine. The tests of one guest run in order, from installing to purging."""

import json
import pathlib
import re
import shutil
import tempfile

import pytest
from support.guest import Guest, package
from support.java import classes
from support.programs import build, run
from support.rig import serials, wait_for


@pytest.fixture(scope="module", params=["6.1", pytest.param("6.12", marks=pytest.mark.full)])
def guest(request):
    with tempfile.TemporaryDirectory() as directory:
        payload = pathlib.Path(directory) / "payload"
        shutil.copytree(classes(), payload / "classes")
        for file in package(), build("chain.c"), build("allocate.c"), build("shapes.c"), build("waits.c", "-g"):
            shutil.copy(file, payload)
        with Guest(request.param, pathlib.Path(directory), payload) as guest:
            guest.run("useradd -m alice; install -o alice -m 700 /payload/chain /home/alice; chmod 700 /home/alice")
            guest.run("systemd-run --unit early -p User=alice -p CPUQuota=40% /home/alice/chain 9000")
            guest.run("dpkg -i /payload/profd_*.deb")
            yield guest


def ask(guest, arguments):
    return json.loads(guest.run(f"profctl {arguments} --json 2>/dev/null"))


def hottest(guest, arguments):
    return ask(guest, f"top {arguments}")["rows"][0]["name"]


def test_service_that_ran_before(guest):
    assert guest.run("systemctl is-active profd; systemctl is-enabled profd-gateway || true") == "active\ndisabled\n"
    assert hottest(guest, "--unit early --seconds 3") == "leaf"
    (row,) = ask(guest, "ps --unit early.service")["rows"]
    assert (row["comm"], row["unit"]) == ("chain", "early.service") and row["complete_percent"] > 95
    assert "early.service" in [row["name"] for row in ask(guest, "top --by unit --unit system.slice")["rows"]]
    assert "early.service" in guest.run("runuser -u alice -- profctl ps")
    entry = json.loads(guest.run("journalctl -u profd -t profd -o json").splitlines()[0])
    assert (entry["PRIORITY"], entry["CODE_FILE"], entry["_TRANSPORT"]) == ("6", "main.c", "journal")


def test_exposure(guest, figure):
    for unit in "profd", "profd-gateway":
        output = guest.run(f"systemd-analyze security --no-pager {unit}.service")
        assert figure(unit, float(re.search(r"exposure level for \S+ ([\d.]+)", output)[1])) <= 3.0


def test_kernel_and_its_threads(guest):
    guest.run("systemd-run --unit busy /payload/shapes kernel 600")
    assert "do_syscall_64" in guest.run("profctl record --unit busy --seconds 2 --format folded")
    guest.run("systemctl stop busy")
    guest.run(
        "(dd if=/dev/zero of=/big bs=1M count=100 conv=fsync; rm /big) & profctl top --seconds 3 --frequency 300; wait"
    )
    assert "kworker" in guest.run("profctl ps")


@pytest.mark.full
def test_modules_that_take_each_other_s_place(guest):
    """The guest has no insmod or rmmod, so Perl makes their system calls."""

    def load(name):
        guest.run(f"""perl -e 'open F, "/payload/{name}.ko"; syscall(313, fileno F, $_ = "", 0) == 0 or die $!'""")

    def stacks_of_reading(device):
        read = f"timeout 1 sh -c 'while dd if={device} of=/dev/null bs=4k iflag=direct status=none; do :; done'"
        return guest.run(f'profctl record --format folded --frequency 500 -- sh -c "{read} || true"')

    def has_only_loop():
        stacks = stacks_of_reading(device)
        assert ";brd_" not in stacks
        return ";loop_queue_rq" in stacks

    load("brd")
    wait_for(lambda: ";brd_submit_bio" in stacks_of_reading("/dev/ram0"), 90)
    guest.run("""perl -e 'syscall(176, $_ = "brd", 0) == 0 or die $!'""")
    load("loop")
    device = guest.run("losetup --find --show --read-only /bin/bash 2>/dev/null").strip()
    wait_for(has_only_loop, 90)
    guest.run(f"losetup --detach {device}")


@pytest.mark.full
def test_interrupts_of_an_idle_cpu(guest):
    """One CPU sends packets, and the other, which has no task to run, is made to receive them."""
    steering = "/sys/class/net/lo/queues/rx-0/rps_cpus"
    sender = (
        "$s = IO::Socket::INET->new(Proto => q(udp), LocalAddr => q(127.0.0.1)); $s->send(1, 0, $s->sockname) while 1"
    )
    guest.run(f"systemctl freeze early; echo 2 >{steering}")
    guest.run(
        f"echo '{sender}' >/run/sender; systemd-run -u sender -p CPUAffinity=0 perl -MIO::Socket::INET /run/sender"
    )
    record = "profctl record --comm swapper/1 --seconds 2 --frequency 500 --format folded 2>/dev/null"
    try:
        stacks = wait_for(lambda: re.fullmatch(r"(?s).*;net_rx_action;\S*udp.*", guest.run(record)), 90)[0]
    finally:
        guest.run(f"systemctl stop sender; echo 0 >{steering}; systemctl thaw early")
    assert all(re.search("sysvec|interrupt|irq", line) for line in stacks.splitlines()), stacks


def test_probes_in_a_private_tmp(guest):
    guest.run(
        "systemd-run --unit leaky -p User=alice -p PrivateTmp=yes "
        "sh -c 'cp /payload/allocate /tmp; exec /tmp/allocate steady 600'"
    )
    pid = wait_for(lambda: guest.attempt("pgrep -x allocate")[1].strip())
    assert hottest(guest, f"--kind alloc --pid {pid} --seconds 2 --budget 100") == "by_malloc"
    assert "the probes took" in guest.run(f"profctl top --kind live --pid {pid} --seconds 2 --budget 100")
    guest.run("systemctl stop leaky")


def test_waits_and_lines(guest):
    guest.run("systemd-run --unit stuck -p User=alice sh -c 'sleep 600 | /payload/waits deadlock 0'")
    pid = wait_for(lambda: guest.attempt("pgrep -x waits")[1].strip())
    wait_for(lambda: ask(guest, f"threads --pid {pid}")["deadlocks"])
    assert "waits.c:" in guest.run(f"profctl top --kind wall --by line --sort total --pid {pid} --seconds 1")
    rows = ask(guest, "top --kind wall --unit early --seconds 3")["rows"]
    assert {row["name"]: row["total_percent"] for row in rows}["leaf"] > 80
    guest.run("systemctl stop stuck")


def test_jvm(guest):
    guest.run("echo 'jvm.precise = on' >>/etc/profd.conf; systemctl reload profd")
    guest.run(
        "systemd-run --unit shop -p User=alice java -XX:+UseSerialGC -Xmx64m -cp /payload/classes Shapes exceptions 600"
    )
    folded = "profctl record --unit shop --seconds 3 --format folded"
    wait_for(lambda: "JavaMain" in guest.run(f"{folded} | grep Shapes.main.*Shapes.exceptions || true"), 120)
    wait_for(lambda: "Shapes.exceptions" in guest.attempt(f"{folded} --kind alloc")[1], 120)
    pid = guest.run("pgrep -x java").strip()
    assert ask(guest, f"jvm --pid {pid}")["precise"]
    assert ask(guest, f"jvm --pid {pid} --since 5m")["readings"]
    guest.run("systemctl stop shop")


def test_gateway(guest):
    guest.run("systemctl start profd-gateway")
    fetch = "curl -sf -u :$(cat /var/lib/profd-gateway/token) http://127.0.0.1:7071"
    wait_for(lambda: "early" in guest.attempt(f"{fetch}/targets")[1])
    assert "leaf" in guest.run(f"{fetch}'/debug/pprof/profile?unit=early&seconds=2' | profctl top -i -")
    assert int(guest.run("ps -o uid= -C profd-gateway")) != 0
    guest.run(
        r"""mkdir -p -m 700 /etc/profd-gateway /run/systemd/system/profd-gateway.service.d
        echo chosen >/etc/profd-gateway/token
        printf '%s\n' [Service] LoadCredential=token:/etc/profd-gateway/token \
            'Environment="OPTIONS=--token-file %d/token"' >/run/systemd/system/profd-gateway.service.d/token.conf
        systemctl daemon-reload; systemctl restart profd-gateway"""
    )
    wait_for(lambda: guest.attempt("curl -sf -u :chosen http://127.0.0.1:7071/metrics")[0] == 0)
    guest.run("rm -r /etc/profd-gateway /run/systemd/system/profd-gateway.service.d")


def test_reload(guest):
    guest.run(r"printf 'frequency = 97\r\nexclude.units = early\r\n' >>/etc/profd.conf; systemctl reload profd")
    wait_for(lambda: ask(guest, "status")["frequency_hz"] == 97)
    assert "early.service" not in guest.run("profctl top --seconds 1 --by unit")
    guest.run("sed -i 's/^exclude.units.*/frequency = fast/' /etc/profd.conf")
    assert guest.attempt("systemctl reload profd")[0] != 0
    assert re.search(r"/etc/profd.conf:\d+: frequency must be", guest.run("journalctl -u profd --no-pager"))
    assert ask(guest, "status")["frequency_hz"] == 97
    guest.run("sed -i /fast/d /etc/profd.conf; systemctl reload profd")


@pytest.mark.full
def test_nspawn(guest):
    guest.run("mkdir -p /box/usr /box/payload; ln -s usr/lib usr/lib64 usr/bin /box")
    guest.run(
        "systemd-run --unit boxed systemd-nspawn -q -D /box -M my-box "
        "--bind-ro /usr --bind-ro /payload /payload/chain 600"
    )
    wait_for(lambda: guest.attempt("profctl ps --container my-box --comm chain | grep -q chain")[0] == 0, 90)
    assert hottest(guest, "--container my-box --seconds 2") == "leaf"
    guest.run("machinectl terminate my-box")


def test_cpu_hotplug(guest):
    guest.run("echo 0 >/sys/devices/system/cpu/cpu1/online; sleep 1; echo 1 >/sys/devices/system/cpu/cpu1/online")
    guest.run("sleep 4; systemd-run --unit pinned --wait -p CPUAffinity=1 /payload/chain 1")
    assert ask(guest, "top --unit pinned")["total"] / 1e9 == pytest.approx(1, abs=0.5)


def switch_cpu(number, state):
    return f"echo {state} >/sys/devices/system/cpu/cpu{number}/online"


def is_sampled_on(guest, cpu):
    unit = f"pinned{next(serials)}"
    guest.run(f"systemd-run --unit {unit} --wait -p CPUAffinity={cpu} /payload/chain 0.5")
    return "main;outer;middle;leaf" in guest.attempt(f"profctl record --unit {unit} --format folded")[1]


@pytest.mark.full
def test_new_cpu_and_a_gap_in_their_list(guest):
    guest.run(f"{switch_cpu(2, 1)}; {switch_cpu(1, 0)}")
    wait_for(lambda: is_sampled_on(guest, 2), 90)
    guest.run("systemctl restart profd")
    wait_for(lambda: is_sampled_on(guest, 2), 90)
    command = "profctl record --format folded --frequency 200 -- taskset -c 2 /payload/chain 0.5"
    assert "main;outer;middle;leaf" in guest.run(command)
    guest.run(f"{switch_cpu(1, 1)}; {switch_cpu(2, 0)}")
    wait_for(lambda: is_sampled_on(guest, 1), 90)


@pytest.mark.full
def test_cpu_goes_offline_during_recordings(guest):
    daemon = ask(guest, "status")["pid"]
    output = guest.run(
        f"""profctl top --unit early --seconds 6 --frequency 200 >/run/cpu & first=$!
        profctl top --unit early --seconds 6 --kind wall >/run/wall & second=$!
        for _ in 1 2 3 4; do {switch_cpu(1, 0)}; sleep 0.7; {switch_cpu(1, 1)}; sleep 0.7; done
        wait $first; wait $second; grep -c leaf /run/cpu; grep -c leaf /run/wall"""
    )
    assert output.split()[-2:] == ["1", "1"] and ask(guest, "status")["pid"] == daemon
    wait_for(lambda: is_sampled_on(guest, 1), 90)


@pytest.mark.full
def test_limit_of_the_unit_s_memory(guest):
    """The kernel ends the daemon, and nothing else."""
    before, target = ask(guest, "status")["pid"], guest.run("systemctl show -P MainPID early")
    guest.run("sleep 6; echo 1M >/sys/fs/cgroup/system.slice/profd.service/memory.max")
    wait_for(lambda: guest.run("systemctl show -P MainPID profd").strip() not in ("0", str(before)), 90)
    wait_for(lambda: is_sampled_on(guest, 0), 90)
    assert hottest(guest, "--unit pinned --since 30m") == "leaf"
    assert guest.run("systemctl show -P MainPID early") == target


def test_killed_daemon_comes_back_with_its_history(guest):
    before = ask(guest, "status")
    guest.run(f"sysctl kernel.kptr_restrict=2; sleep 6; kill -9 {before['pid']}; sleep 1")
    assert ask(guest, "status")["pid"] != before["pid"]
    assert hottest(guest, "--unit pinned --since 10m") == "leaf"
    # Hidden symbols cost the kernel's names, and nothing else.
    guest.run("systemd-run --unit hidden /payload/shapes kernel 3")
    stacks = guest.run("profctl record --unit hidden --seconds 2 --format folded")
    assert ";main;" in stacks and "[unknown kernel code]" in stacks and "do_syscall_64" not in stacks


@pytest.mark.full
def test_step_of_the_clock(guest):
    before = ask(guest, "top --unit pinned --since 30m")["total"]
    for step in "+1 year", "-2 years", "+1 year":
        guest.run(f"date -s '{step}'; sleep 6")
        assert ask(guest, "top --unit pinned --since 30m")["total"] == before


@pytest.mark.full
def test_upgrade_keeps_settings_and_data(guest):
    guest.run("dpkg -i /payload/profd_*.deb")
    assert ask(guest, "status")["frequency_hz"] == 97
    assert hottest(guest, "--unit pinned --since 30m") == "leaf"


@pytest.mark.full
def test_history_outlives_a_reboot(guest):
    before = guest.run("profctl record --unit pinned --since 1h --format folded 2>/dev/null")
    guest.reboot()
    assert guest.run("profctl record --unit pinned --since 1h --format folded 2>/dev/null") == before != ""
    assert "there is a gap" in guest.run("profctl top --since 1h")


@pytest.mark.full
def test_lockdown_is_named(guest):
    """Nothing but a reboot undoes it."""
    guest.run("systemctl stop profd; echo confidentiality >/sys/kernel/security/lockdown")
    status, output = guest.attempt("timeout 60 profd --socket /tmp/socket --set history=off")
    assert status == 1 and "kernel lockdown is set to confidentiality" in output


def test_purge_leaves_nothing(guest):
    guest.run("dpkg --purge profd")
    searches = (
        "find /etc /usr /var /run | grep -e profd -e profctl",
        "pgrep -a 'prof[dc]'",
        "grep profd /etc/passwd /etc/group",
    )
    assert [guest.attempt(search)[1] for search in searches] == ["", "", ""]


def test_lintian():
    assert run("lintian", "--fail-on", "error,warning", "--allow-root", package()) == ""
