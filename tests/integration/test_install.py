"""Installing from source, and what comes with it."""

import re

import pytest
from support.programs import PROFCTL, PROFD, ROOT, build, run
from support.rig import wait_for


@pytest.mark.full
def test_from_a_clone_that_is_then_deleted(idle_rig):
    source, prefix = idle_rig.directory / "source", idle_rig.directory / "prefix"
    run("git", "-c", "safe.directory=*", "clone", f"file://{ROOT}", source)
    assert "leaf" in idle_rig.run(source / "packaging/quickstart.sh", "--", build("chain.c"), 0.5)
    run("cmake", "--install", source / "build", "--prefix", prefix)
    (prefix / "etc/profd.conf").write_text("frequency = 7")
    run("cmake", "--install", source / "build", "--prefix", prefix)
    run("rm", "-r", source)
    assert (prefix / "etc/profd.conf").read_text() == "frequency = 7"
    assert f"ExecStart={prefix}/sbin/profd\n" in (prefix / "lib/systemd/system/profd.service").read_text()
    assert "leaf" in idle_rig.run(
        prefix / "bin/profctl", "top", "--socket", idle_rig.socket, "--", build("chain.c"), 0.5
    )


def test_every_setting_is_documented(tmp_path):
    (tmp_path / "wrong").write_text("x = 1")
    names = re.search(r"there are (.*)\)", run("sh", "-c", f"! {PROFD} --check --config {tmp_path}/wrong 2>&1"))[
        1
    ].split(", ")
    template = (ROOT / "packaging/profd.conf").read_text()
    for page in "packaging/profd.conf", "packaging/man/profd.conf.5", "docs/configuration.md":
        assert [name for name in names if name not in (ROOT / page).read_text()] == [], page
    (tmp_path / "all").write_text(re.sub(r"^#(?=[a-z])", "", template, flags=re.M))
    run(PROFD, "--check", "--config", tmp_path / "all")


def test_every_command_is_documented():
    commands = re.findall(r"^  (\w+) ", run(PROFCTL, "--help"), re.M)
    for page, form in ("packaging/man/profctl.1", ".B {}\n"), ("docs/commands.md", "| [`{}`]"):
        assert [name for name in commands if form.format(name) not in (ROOT / page).read_text()] == [], page


@pytest.mark.parametrize(
    "line, expected", [("re", "record"), ("top --cont", "--container"), ("top --kind al", "alloc")]
)
@pytest.mark.parametrize("shell", ["bash", "zsh"])
def test_completion(tmp_path, shell, line, expected):
    folder = ROOT / "packaging/completions"
    (tmp_path / "_profctl").symlink_to(folder / "profctl.zsh")
    setup = {"bash": f". {folder}/profctl.bash", "zsh": f"fpath+={tmp_path}; autoload compinit; compinit -u -D"}[shell]
    tmux = ["tmux", "-S", tmp_path / "tmux"]
    run(*tmux, "new", "-d", "-x", 200, {"bash": "bash --norc", "zsh": "zsh -f"}[shell])
    try:
        run(*tmux, "send-keys", f"PATH={PROFCTL.parent}:$PATH; {setup}; echo ready$?", "Enter")
        wait_for(lambda: "ready0" in run(*tmux, "capture-pane", "-p"))
        run(*tmux, "send-keys", f"profctl {line}", "Tab")
        wait_for(lambda: run(*tmux, "capture-pane", "-p").rstrip().endswith(expected), 5)
    finally:
        run(*tmux, "kill-server")
