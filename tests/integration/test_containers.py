"""Units and containers: their labels, selecting them, excluding them, and the real runtimes."""

import json
import os
import pathlib
import shutil
import time

import pytest
from support.java import classes, jdks
from support.programs import WORKLOADS, build, run
from support.rig import wait_for

ID = "0123456789abcdef" * 4
UID = "11111111-2222-3333-4444-555555555555"
POD = "pod" + UID.replace("-", "_")
KUBE = f"kubepods.slice/kubepods-burstable.slice/kubepods-burstable-{POD}.slice"

# A cgroup, and its container, pod and unit.
LAYOUTS = [
    ("system.slice/shop.service/worker", "", "", "shop.service"),
    ("user.slice/user-7.slice/user@7.service/app.slice/own.service", "", "", "user@7.service"),
    (f"docker/{ID}", ID, "", ""),
    (f"docker/{ID}/system.slice/inner.service", ID, "", ""),
    (f"system.slice/docker-{ID}.scope", ID, "", f"docker-{ID}.scope"),
    (f"kubepods/besteffort/pod{UID}/{ID}", ID, UID, ""),
    (f"{KUBE}/cri-containerd-{ID}.scope", ID, UID, f"cri-containerd-{ID}.scope"),
    (
        f"system.slice/containerd.service/kubepods-besteffort-{POD}.slice:cri-containerd:{ID}",
        ID,
        UID,
        "containerd.service",
    ),
    (f"{KUBE}/crio-{ID}.scope", ID, UID, f"crio-{ID}.scope"),
    (f"{KUBE}/crio-conmon-{ID}.scope", "", UID, f"crio-conmon-{ID}.scope"),
    (f"machine.slice/libpod-{ID}.scope/container", ID, "", f"libpod-{ID}.scope"),
    (f"machine.slice/libpod-conmon-{ID}.scope", "", "", f"libpod-conmon-{ID}.scope"),
    ("machine.slice/systemd-nspawn@web.service/payload", "web", "", "systemd-nspawn@web.service"),
    ("machine.slice/systemd-nspawn@web.service/supervisor", "", "", "systemd-nspawn@web.service"),
    ("machine.slice/machine-my\\x2dbox.scope/payload/init.scope", "my-box", "", "machine-my\\x2dbox.scope"),
    ("something/else", "", "", ""),
]


def work(rig, below, seconds=0.05):
    child = rig.spawn(build("chain.c"), seconds, below=below)
    child.wait()
    return child.pid


def pids(rig, *selection):
    return {row["pid"] for row in rig.json("top", "--by", "process", *selection)["rows"]}


def test_layouts(fast_rig):
    expected = {work(fast_rig, below): tuple(labels) for below, *labels in LAYOUTS}
    rows = fast_rig.json("ps")["rows"]
    assert {row["pid"]: (row["container"], row["pod"], row["unit"]) for row in rows} == expected
    labels = {s.labels["pid"]: s.labels for s in fast_rig.record().samples if s.labels["comm"] == "chain"}
    assert {
        pid: tuple(own.get(key, "") for key in ("container", "pod", "unit")) for pid, own in labels.items()
    } == expected


def test_selecting(fast_rig):
    rig, other = fast_rig, ID[:5] + "f" * 59
    first, second = work(rig, f"docker/{ID}"), work(rig, f"docker/{other}")
    shop, getty = work(rig, "system.slice/shop.service"), work(rig, "system.slice/system-getty.slice/getty@1.service")
    path = rig.record().path
    for source in [], ["-i", path]:
        assert (
            pids(rig, *source, "--container", ID[:6]) == pids(rig, *source, "--container", f"docker://{ID}") == {first}
        )
        assert pids(rig, *source, "--unit", "shop") == pids(rig, *source, "--unit", " shop.service\n") == {shop}
        assert pids(rig, *source, "--unit", "getty@*") == {getty}
        result = rig.ask("top", *source, "--container", ID[:4])
        assert result.returncode == 1 and ID in result.stderr and other in result.stderr
    assert pids(rig, "--unit", "system.slice") == {shop, getty} and pids(rig, "--container", other[:12]) == {second}
    assert {row["name"] for row in rig.json("top", "--by", "container")["rows"]} == {ID, other, "[none]"}


def test_names_that_runtimes_keep(fast_rig):
    """In a mount namespace of the daemon's own, in which it is process 1."""
    ids = [digit * 64 for digit in "abc"]
    files = {
        f"/var/lib/docker/containers/{ids[0]}/config.v2.json": {"Name": "/from-docker"},
        f"/run/containerd/io.containerd.runtime.v2.task/k8s.io/{ids[1]}/config.json": {
            "annotations": {"io.kubernetes.cri.container-name": "from-containerd"}
        },
        "/var/lib/containers/storage/overlay-containers/containers.json": [
            {"id": ids[2], "names": [f"k8s_from-crio_pod_default_{UID}_0"]}
        ],
    }
    rig = fast_rig
    rig.stop()
    script = "mount -t tmpfs none /var/lib; mount -t tmpfs none /run; "
    script += "".join(f"install -D /dev/stdin {path} <<<'{json.dumps(text)}'; " for path, text in files.items())
    for id in ids:
        (rig.cgroup / id).mkdir()
        script += f"(echo 0 >{rig.cgroup / id}/cgroup.procs; exec {build('chain.c')} 60) & "
    rig.start(
        "--frequency",
        999,
        before=["unshare", "-pfm", "--mount-proc", "--kill-child", "bash", "-ec", script + 'exec "$@"', "-"],
    )
    try:
        rows = rig.json("top", "--by", "container", "--seconds", 0.5)["rows"]
        assert {row["container_id"]: row["name"] for row in rows} == dict(
            zip(ids, ["from-docker", "from-containerd", "from-crio"])
        )
        assert len(pids(rig, "--container", "from-crio")) == 1
    finally:
        rig.kill()


def test_excluded_is_never_copied(idle_rig):
    places = ["a.service", "secret.service", f"docker/{ID}", "hidden/below"]
    config = f"exclude.units = secret\nexclude.containers = {ID[:12]}\nexclude.cgroups = {idle_rig.cgroup}/hidden/"
    old = [idle_rig.spawn(build("chain.c"), 60, below=below) for below in places[1:]]
    rig = idle_rig.start("--frequency", 999, config=config)
    for below in places[1:]:
        work(rig, below, 0.1)
    assert rig.json("status")["samples_taken"] == 0 and rig.json("ps", "--timeline")["rows"] == []
    assert not [path for path in rig.open_files() if path.endswith("/chain")]
    assert "is excluded" in rig.ask("top", "--pid", old[0].pid).stderr
    assert "is excluded" in rig.ask("top", "--kind", "live", "--pid", old[0].pid).stderr
    wanted = work(rig, places[0], 0.1), work(rig, f"docker/01{'f' * 62}", 0.1)
    assert pids(rig) == set(wanted) and rig.record().share_of("main") > 0.8

    rig.reload("include.containers = 01")  # too short for an id
    work(rig, f"docker/01{'f' * 62}", 0.1)
    rig.reload("exclude.containers = payments")  # which a container with no name may be
    work(rig, f"docker/01{'f' * 62}", 0.1)
    assert not pids(rig) - {*wanted, *(child.pid for child in old)} and old[1].pid not in pids(rig)

    rig.reload("include.units = secret.service")
    assert pids(rig, "--seconds", 0.3) == {old[0].pid}
    rig.reload("include.units = a\nnonsense")
    assert pids(rig, "--seconds", 0.3) == {old[0].pid} and "config:2: " in rig.log.read_text()
    rig.reload("")
    assert pids(rig, "--seconds", 0.3) == {child.pid for child in old}


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    """A root with a musl program, Node and a JVM, at paths that the machine does not have."""
    root = tmp_path_factory.mktemp("image")
    shutil.copytree(
        jdks()[0].home.resolve(),
        root / "app/jdk",
        ignore_dangling_symlinks=True,
        ignore=shutil.ignore_patterns("jmods", "*.zip"),
    )
    shutil.copytree(classes(), root / "app/classes")
    programs = [build("chain.c", compiler="musl-gcc"), "/usr/bin/node", "/usr/bin/bash"]
    for file in *programs, WORKLOADS / "busy.js":
        shutil.copy(file, root / "app")
    libraries = {
        word
        for word in run(
            "ldd", *programs[1:], root / "app/jdk/lib/libjli.so", root / "app/jdk/lib/server/libjvm.so"
        ).split()
        if word.startswith(("/lib", "/usr/lib"))
    }
    for path in *libraries, "/lib/ld-musl-x86_64.so.1", *pathlib.Path("/usr/share/nodejs").rglob("*.js"):
        (root / f".{path}").parent.mkdir(parents=True, exist_ok=True)
        if os.path.isfile(path):
            shutil.copy(path, root / f".{path}")
    (root / "tmp").mkdir()
    (root / "tmp").chmod(0o1777)
    root.chmod(0o755)
    return root


SCRIPT = """
    /app/chain 600 &
    /app/node --perf-basic-prof --no-logfile-per-isolate --logfile=/dev/null \
        --interpreted-frames-native-stack /app/busy.js 600 &
    /app/jdk/bin/java -cp /app/classes Shapes chain 600
"""


def check_container(rig, name, figure):
    """Runtimes put containers where they like, so the daemon is confined by the tests' PID namespace alone."""
    time.sleep(2)
    assert os.readlink("/proc/self/ns/pid") != "pid:[4026531836]", "run the tests with tests/run.sh"
    profile = rig.start(scope=[]).record("--container", name, "--seconds", 3, "--frequency", 1000)
    for comm, function in ("chain", "leaf"), ("node", "fibonacci"), ("java", "Shapes.main"):
        own = lambda sample: sample.labels["comm"] == comm  # noqa: E731
        assert profile.share(lambda sample: any(function in frame for frame in sample.stack), among=own) > 0.2
        assert figure(f"{comm} complete", profile.share(lambda sample: sample.is_complete, among=own)) > 0.99
    assert {sample.labels["container"] for sample in profile.samples} == {name}


@pytest.mark.parametrize("user_namespace", [False, True])
def test_runc(idle_rig, image, figure, user_namespace):
    bundle, name = idle_rig.directory, f"profd-test-{os.getpid()}-{time.time_ns()}"
    bundle.chmod(0o755)
    for part in "upper", "work", "rootfs", "upper/proc", "upper/dev", "upper/sys":
        (bundle / part).mkdir()
    run("runc", "spec", cwd=bundle)
    spec = json.loads((bundle / "config.json").read_text())
    spec["process"].update(args=["/app/bash", "-c", SCRIPT], terminal=False, rlimits=[])
    spec["root"]["readonly"] = False
    spec["mounts"] = [mount for mount in spec["mounts"] if mount["destination"] in ("/proc", "/dev")]
    if user_namespace:
        spec["linux"]["namespaces"].append({"type": "user"})
        spec["linux"]["uidMappings"] = spec["linux"]["gidMappings"] = [
            {"containerID": 0, "hostID": 200000, "size": 65536}
        ]
    (bundle / "config.json").write_text(json.dumps(spec))
    run(
        "mount",
        "-t",
        "overlay",
        "-o",
        f"lowerdir={image},upperdir={bundle}/upper,workdir={bundle}/work",
        "none",
        bundle / "rootfs",
    )
    try:
        run(
            "sh",
            "-c",
            f"runc run --detach {name} </dev/null >{bundle}/output 2>&1 || cat {bundle}/output >&2",
            cwd=bundle,
        )
        check_container(idle_rig, name, figure)
    finally:
        run("runc", "delete", "--force", name)
        run("umount", bundle / "rootfs")
    wait_for(lambda: not [path for path in idle_rig.open_files() if path.startswith("/app")], 2)


def test_podman(idle_rig, image, figure):
    podman = ["podman", "--cgroup-manager=cgroupfs", "--events-backend=none", "--runtime=runc"]
    name = f"profd-test-{time.time_ns()}"
    limits = ["--ulimit", "nofile=1024:1024", "--ulimit", "nproc=1024:1024"]
    run(
        *podman,
        "run",
        "--detach",
        "--network=none",
        *limits,
        "--name",
        name,
        "--rootfs",
        f"{image}:O",
        "/app/bash",
        "-c",
        SCRIPT,
    )
    try:
        check_container(idle_rig, name, figure)
    finally:
        run(*podman, "rm", "--force", "--time", 0, name)
    wait_for(lambda: not [path for path in idle_rig.open_files() if path.startswith("/app")], 2)
    assert idle_rig.json("top", "--container", name)["total"] > 0
