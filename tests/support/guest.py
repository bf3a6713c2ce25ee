"""A Debian machine under QEMU's software emulation, with systemd and no network."""

import base64
import functools
import os
import pathlib
import re
import shutil
import socket
import subprocess
import tempfile

from .programs import BUILD, ROOT, run
from .rig import wait_for

CACHE = pathlib.Path(os.environ.get("XDG_CACHE_HOME", pathlib.Path.home() / ".cache")) / "profd-tests"
KERNELS = {"6.1": "linux-image-cloud-amd64", "6.12": "linux-image-6.12-cloud-amd64"}
MODULES = "brd", "loop"  # which need no others
DISK_ID = "70726f66"

# It runs each line that comes over the second serial port, and answers with the status and the output.
AGENT = """#!/bin/bash
exec <>/dev/ttyS1 >&0
stty raw -echo
mkdir -p /payload && mount "$(blkid -L payload)" /payload
echo ready
while read -r line; do
    bash -ec "$(base64 -d <<<"$line")" </dev/null >/run/agent.out 2>&1
    echo "$? $(base64 -w0 /run/agent.out)"
done
"""
UNIT = "[Unit]\nAfter=basic.target\n[Service]\nExecStart=/agent\n"


@functools.cache
def package():
    return pathlib.Path(run(ROOT / "packaging/build-deb.sh", BUILD / "package").strip())


@functools.cache
def kernel(version):
    """A directory with `vmlinuz` and a few modules."""
    name = re.search(r"Depends: (\S+)", run("apt-cache", "depends", KERNELS[version]))[1]
    home = CACHE / "-".join([name, *MODULES])
    if not home.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory() as directory:
            script = f"apt-get download {name}; dpkg-deb -x *.deb all; mkdir few; mv all/boot/vmlinuz-* few/vmlinuz"
            script += "".join(f"; xzcat -f $(find all -name '{each}.ko*') >few/{each}.ko" for each in MODULES)
            run("sh", "-ec", script, cwd=directory, input="")
            shutil.move(f"{directory}/few", home)
    return home


@functools.cache
def root_image():
    """With what the package depends on, but not the package."""
    needs = re.findall(r"(?:^|, )([^ ,]+)", run("dpkg-deb", "-f", package(), "Depends").strip())
    packages = ",".join(sorted({*needs, "systemd-sysv", "dbus", "default-jre-headless", "systemd-container", "curl"}))
    image = CACHE / f"root-{run('md5sum', input=packages + DISK_ID + AGENT + UNIT)[:12]}.img"
    if not image.exists():
        with tempfile.TemporaryDirectory() as directory:
            root = pathlib.Path(directory) / "root"
            run("mmdebstrap", "--variant=apt", f"--include={packages}", "bookworm", root)
            (root / "agent").write_text(AGENT)
            (root / "agent").chmod(0o755)
            (root / "etc/systemd/system/agent.service").write_text(UNIT)
            run("systemctl", "--root", root, "add-wants", "multi-user.target", "agent.service")
            run("systemctl", "--root", root, "mask", "getty.target", "apt-daily.timer", "apt-daily-upgrade.timer")
            run("mke2fs", "-q", "-t", "ext4", "-E", f"offset={1 << 20}", "-d", root, f"{directory}/image", "2G")
            # The disks come up in any order, and only a partition has a name that the kernel knows by itself.
            run(
                "sfdisk",
                "--quiet",
                "--wipe=never",
                f"{directory}/image",
                input=f"label: dos\nlabel-id: 0x{DISK_ID}\nstart=2048",
            )
            shutil.move(f"{directory}/image", image)
    return image


class Guest:
    """The files of `payload`, a directory, appear in /payload, beside the kernel's modules."""

    def __init__(self, version, directory, payload, options=""):
        for module in kernel(version).glob("*.ko"):
            shutil.copy(module, payload)
        run("mke2fs", "-q", "-t", "ext4", "-L", "payload", "-d", payload, directory / "payload.img", "200M")
        self.console = directory / "console"
        command = ["qemu-system-x86_64", "-accel", "tcg", "-cpu", "qemu64", "-smp", 3, "-m", 2048, "-nodefaults"]
        command += ["-display", "none", "-kernel", kernel(version) / "vmlinuz", "-serial", f"file:{self.console}"]
        options += " maxcpus=2"  # the third stays offline until a test wants it
        command += ["-append", f"root=PARTUUID={DISK_ID}-01 rootwait rw console=ttyS0 quiet mitigations=off {options}"]
        command += ["-serial", f"unix:{directory}/port,server=on,wait=on", "-device", "nvme,id=disks,serial=1"]
        for number, image in enumerate([root_image(), directory / "payload.img"], 1):
            command += ["-drive", f"file={image},format=raw,if=none,id=disk{number},snapshot=on"]
            command += ["-device", f"nvme-ns,drive=disk{number},nsid={number}"]
        self.qemu = subprocess.Popen([str(word) for word in command], stderr=subprocess.DEVNULL)
        self.port = socket.socket(socket.AF_UNIX)
        wait_for(lambda: self.port.connect_ex(f"{directory}/port") == 0)
        self.port.settimeout(240)
        self.lines = self.port.makefile()

    def __enter__(self):
        self.await_boot()
        return self

    def __exit__(self, *error):
        self.qemu.kill()
        self.qemu.wait()
        self.lines.close()
        self.port.close()

    def await_boot(self):
        assert self.lines.readline().strip() == "ready", self.console.read_text()

    def attempt(self, script):
        self.port.sendall(base64.b64encode(script.encode()) + b"\n")
        try:
            status, _, output = self.lines.readline().partition(" ")
        except TimeoutError as error:
            raise AssertionError(f"the guest is silent; its console has:\n{self.console.read_text()}") from error
        return int(status), base64.b64decode(output).decode(errors="replace")

    def run(self, script):
        status, output = self.attempt(script)
        assert status == 0, output + self.attempt("journalctl -n 30 -u profd -u profd-gateway --no-pager")[1]
        return output

    def reboot(self):
        self.run("systemd-run --on-active=1 systemctl reboot")
        self.await_boot()
