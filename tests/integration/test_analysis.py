"""Trees, filters, margins, lines, annotation, differences and comparisons."""
import json
import os
import re
import shutil
import time

import pytest

from support.java import SOURCES, jdks
from support.programs import GO, REAL_PROGRAMS, WORKLOADS, build, run
from support.rig import profctl, read_profile


def ask(*arguments):
    result = profctl(arguments[0], "--json", *arguments[1:])
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def line_of(path, mark):
    return next(number for number, line in enumerate(path.read_text().splitlines(), 1) if mark in line)


def pprof_values(path, *options):
    text = run(GO, "tool", "pprof", "-top", "-symbolize=none", "-unit=ns", "-nodefraction=0", *options, path)
    rows = re.findall(
        r"^ *(\d+)(?:ns)? +\S+% +\S+% +(\d+)(?:ns)? +\S+% +(.*?)(?: \((?:partial-)?inline\))?$", text, re.M
    )
    return {name: (int(own), int(total)) for own, total, name in rows if int(total)}


@pytest.mark.parametrize("sieve", [[], ["--focus=json"], ["--ignore=alloc|free"], ["--hide=^_?Py"]], ids=str)
def test_values_are_those_of_pprof(rig, sieve):
    path = rig.profile(*REAL_PROGRAMS["python3"](0.5)).path
    theirs, top = pprof_values(path, *sieve), ask("top", "-i", path, *sieve)
    assert {row["name"]: (row["self"], row["total"]) for row in top["rows"]} == theirs != {}
    assert top["total"] == ask("top", "-i", path)["total"]
    if "--focus=json" in sieve:
        return
    leaves = ask("tree", "--inverted", "--min", "0", "-i", path, *sieve)["rows"]
    assert {row["name"]: row["total"] for row in leaves if not row["depth"]} == {
        n: v[0] for n, v in theirs.items() if v[0]
    }
    totals, above = {}, []
    for row in ask("tree", "--min", "0%", "-i", path, *sieve)["rows"]:
        above[row["depth"] :] = [row["name"]]
        totals[row["name"]] = totals.get(row["name"], 0) + row["total"] * (above.count(row["name"]) == 1)
    assert totals == {name: values[1] for name, values in theirs.items()}
    stacks = ask("top", "--by", "stack", "-i", path, *sieve)["rows"]
    assert sum(row["self"] for row in stacks) == sum(own for own, _ in theirs.values())


def test_callers_and_callees(rig):
    path = rig.profile(build("chain.c"), 0.3).path
    report = ask("tree", "--focus", "^middle$", "-i", path)
    assert [row["name"] for row in report["callers"][:3]] == ["middle", "outer", "main"]
    assert [row["name"] for row in report["rows"][:2]] == ["middle", "leaf"]
    assert re.search(r"CALLERS\n.* middle\n.* outer\n", profctl("tree", "--focus", "middle", "-i", path).stdout)
    for command in ["tree", "--focus", "midle"], ["annotate", "midle"]:
        result = profctl(*command, "-i", path)
        assert result.returncode == 1 and "the nearest are middle" in result.stderr
    for wrong in (
        ["tree", "--focus", "("],
        ["tree", "--min", "x"],
        ["annotate"],
        ["compare", "true"],
        ["diff", "a", "b"],
    ):
        assert profctl(*wrong, "-i", path).returncode == 2


def test_margins(rig):
    few, many = (rig.profile(build("lines.c"), seconds, 0).path for seconds in (0.03, 2))
    assert "too few to act on" in profctl("top", "-i", few).stdout
    report = ask("top", "-i", many)
    share = report["rows"][0]["self_percent"] / 100
    expected = 196 * (share * (1 - share) / report["samples"]) ** 0.5
    assert not report["is_scant"] and report["rows"][0]["self_margin_percent"] == pytest.approx(expected, rel=0.05)
    faults = rig.json("top", "--kind", "faults", "--", "/usr/bin/python3", "-c", "b'x' * 10**8")
    assert 10 < faults["samples"] < faults["total"] / 31 and faults["rows"][0]["self_margin_percent"] > 0


@pytest.mark.parametrize(
    "source, compiler, flags",
    [("lines.c", "gcc", ["-g"]), ("lines.c", "clang", ["-gdwarf-4", "-w", "-no-pie"]), ("busy.rs", None, ["-g"])],
    ids=str,
)
def test_lines_agree_with_addr2line(rig, figure, source, compiler, flags):
    program = build(source, *flags, compiler=compiler)
    profile = rig.record("--lines", "--frequency", 4000, "--", program, 0.5, 0)
    (segment,) = re.findall(r"LOAD +(\w+) (\w+) .* R E", run("readelf", "-lW", program))
    shift = int(segment[1], 16) - int(segment[0], 16)
    ours = {offset + shift: frames for offset, frames in profile.locations if frames[0].module == str(program)}
    text = run("addr2line", "-a", "-i", "-e", program, *map(hex, ours))
    n_compared = 0
    for address, lines in re.findall(r"^(0x\w+)\n((?:[^0].*\n)+)", text, re.M):
        theirs = [(path.split("/")[-1], int(number)) for path, number in re.findall(r"(\S+):(\d+)", lines)]
        if len(theirs) == lines.count("\n") and all(number for _, number in theirs):
            assert [(frame.file.split("/")[-1], frame.line) for frame in ours[int(address, 16)]] == theirs
            n_compared += 1
    assert figure("addresses", n_compared) > 10


def test_annotate_c(rig):
    program = shutil.copy(build("lines.c", "-g"), rig.directory)
    path, hot = rig.profile(program, 1, 0).path, line_of(WORKLOADS / "lines.c", "/* hot */")
    assert ask("top", "--by", "line", "-i", path)["rows"][0]["name"] == f"scramble (lines.c:{hot})"
    lines = ask("annotate", "work", "-i", path)["files"][0]["lines"]
    assert "calls it" in max(lines, key=lambda line: line.get("total", 0))["text"]
    assert re.search(rf"(100|9\d).\d% +{hot} .* hot", profctl("annotate", "scramble", "-i", path).stdout)
    (piece,) = ask("annotate", "first", "--asm", "-i", path)["pieces"]
    assert sum(each.get("self_percent", 0) for each in piece["instructions"]) == pytest.approx(100, abs=8)
    assert sum(each.get("self_percent", 0) for each in piece["instructions"] if each["lines"][0][2] == hot) > 60
    assert "imul" in profctl("annotate", "first", "--asm", "-i", path).stdout
    shutil.copy(build("lines.c", "-g", "-O1"), program)
    changed = profctl("top", "--by", "line", "-i", path)
    assert "has changed" in changed.stderr and "lines.c" not in changed.stdout and "first" in changed.stdout


def test_debug_information_that_is_apart_or_damaged(rig):
    program = shutil.copy(build("lines.c", "-g", "-ffile-prefix-map=/=/gone/"), rig.directory)
    run("objcopy", "--only-keep-debug", "--compress-debug-sections", program, f"{program}.debug")
    run("objcopy", "--strip-all", f"--add-gnu-debuglink={program}.debug", program)
    path = rig.profile(program, 0.3, 0).path
    missing = profctl("annotate", "scramble", "-i", path).stdout
    assert "--source DIR" in missing and re.search(rf"100.0% +{line_of(WORKLOADS / 'lines.c', '/* hot */')}", missing)
    assert "/* hot */" in profctl("annotate", "scramble", "--source", WORKLOADS.parent, "-i", path).stdout
    (rig.directory / "rubbish").write_bytes(bytes(range(256)) * 20)
    run("objcopy", "--decompress-debug-sections", f"{program}.debug")
    run("objcopy", "--update-section", f".debug_info={rig.directory}/rubbish", f"{program}.debug")
    assert ask("top", "--by", "line", "-i", path)["rows"][0]["name"] in ("first", "second", "third")


def test_lines_within_a_container(rig):
    script = f"mount -t tmpfs none /mnt; cp {build('lines.c', '-g')} /mnt; exec /mnt/lines 30 0"
    child = rig.spawn("unshare", "--mount", "sh", "-c", script)
    rows = rig.json("top", "--by", "line", "--pid", child.pid, "--seconds", 0.5, "--frequency", 999)["rows"]
    assert rows[0]["name"].startswith("scramble (lines.c:")


@pytest.mark.parametrize("jdk", jdks(), ids=repr)
def test_annotate_java(idle_rig, jdk):
    rig = idle_rig.start("--frequency", 999, config="jvm.precise = on")
    child, hot = rig.spawn(*jdk.command("Faults", "plain")), line_of(SOURCES / "Faults.java", "// hot")
    time.sleep(2.5)
    whose = ["--pid", child.pid, "--since", "1s"]
    line = max(
        rig.json("annotate", "plain", "--source", SOURCES, *whose)["files"][0]["lines"],
        key=lambda each: each.get("self", 0),
    )
    assert line["line"] == hot and line["self_percent"] > 70 and "// hot" in line["text"]
    piece = rig.json("annotate", "Faults.plain", "--asm", *whose)["pieces"][0]
    on_it = [each for each in piece["instructions"] if each["lines"][:1] == [["Faults.plain", "Faults.java", hot]]]
    assert piece["tier"] == "C2" and sum(each.get("self_percent", 0) for each in on_it) > 0.7 * piece["self_percent"]
    assert any("imul" in each["text"] for each in on_it)


@pytest.mark.full
def test_diff_finds_a_planted_rise(rig, figure):
    before, after = (rig.profile(build("lines.c"), 5.2, extra, frequency=10000).path for extra in (0, 10))
    report = ask("diff", before, after)
    assert figure("samples", min(report["before"]["samples"], report["after"]["samples"])) >= 50000
    (first,) = (row for row in report["rows"] if row["name"] == "first")
    assert first["is_real"] and figure("points", first["share"]["change"]) == pytest.approx(2.15, abs=1.2)
    assert re.search(r"Rose\n.*\n.* first\n", profctl("diff", before, after).stdout)
    assert "No measurable difference" in profctl("diff", before, "-i", before).stdout


def test_diff_of_windows_and_processes(fast_rig):
    rig = fast_rig
    old = rig.spawn(build("chain.c", "-DLEAF=early"), 1)
    old.wait()
    began = time.time()
    new = rig.spawn(build("chain.c", "-DLEAF=late"), 1)
    new.wait()
    for sides in ["--since", f"{time.time() - began:.2f}s"], ["--base-pid", old.pid, "--pid", new.pid]:
        rows = {row["name"]: row for row in rig.json("diff", *sides)["rows"] if row["is_real"]}
        assert rows["late"]["share"]["change"] > 80 and rows["early"]["share"]["change"] < -80
        assert 0.3e9 < rows["late"]["rate"]["after"] < 1.2e9
    for base_since, milliseconds in ("2s", 300), ("0.4s", 100):
        before = rig.json("diff", "--since", "0.3s", "--base-since", base_since)["before"]
        assert before["duration_ns"] / 1e6 == pytest.approx(milliseconds, abs=50)
    faults = rig.record("--kind", "faults").path
    assert "one side weighs faults" in rig.ask("diff", faults).stderr


def compare(rig, *arguments):
    result = profctl("compare", "--socket", rig.socket, *arguments, preexec_fn=rig.enter)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout) if "--json" in arguments else result.stdout


def test_compare(idle_rig):
    early, late = (
        f"{build('chain.c', f'-DLEAF={name}')} {seconds}" for name, seconds in (("early", 0.05), ("late", 0.1))
    )
    report = compare(
        idle_rig, "--json", "--runs", 6, f"echo a >>{idle_rig.log}; {early}", f"echo b >>{idle_rig.log}; {late}"
    )
    assert "".join(idle_rig.log.read_text().split()) == "baabbaabbaabba"
    assert report["is_real"] and report["cpu"]["low"] < report["cpu"]["ratio"] == pytest.approx(1.9, abs=0.2)
    assert [row["name"] for row in report["functions"]["rows"] if row["is_real"]][:2] == ["late", "early"]
    failed = profctl("compare", "--socket", idle_rig.socket, "true", "exit 3")
    assert failed.returncode == 1 and "exit 3 exited with status 3" in failed.stderr


def test_compare_points_out_a_cold_jvm(rig):
    command = " ".join(map(str, jdks()[0].command("Report", "slow", 20000)))
    assert "interpreting and compiling" in compare(rig, "--runs", 2, "--warmup", 0, command, command)


@pytest.mark.full
def test_identical_runs_seldom_differ(rig, figure):
    command = ["/usr/bin/perl", WORKLOADS / "busy.pl", 0.25]

    def record(name):
        assert rig.ask("record", "-o", rig.directory / name, "--frequency", 4000, "--", *command).returncode == 0
        return rig.directory / name

    reports = [ask("diff", record("a"), record("b")) for _ in range(100)]
    assert figure("claims of diff", sum(each["real_count"] > 0 or each["overall"]["is_real"] for each in reports)) <= 12
    same = "head -c 300000 /usr/bin/perl | gzip"
    assert figure("claims of compare", sum(compare(rig, "--json", same, same)["is_real"] for _ in range(100))) <= 12


@pytest.mark.full
def test_the_tutorial(rig):
    slow, fast = (jdks()[0].command("Report", way, 1500000) for way in ("slow", "fast"))
    child = rig.spawn(*jdks()[0].command("Report", "slow", 10**9))
    time.sleep(8)
    whose = ["--pid", child.pid, "--since", "4s"]
    rows = {row["name"]: row["total_percent"] for row in rig.json("top", *whose)["rows"]}
    assert rows["java.lang.String.format"] > 50 > 25 > rows.get("java.util.TreeMap.merge", 0)
    classes = [row["name"] for row in rig.json("top", "--kind", "alloc", "--by", "class", *whose)["rows"][:8]]
    assert any(name.startswith("java.util.Formatter") for name in classes)
    findings = rig.json("diagnose", *whose)["findings"]
    blamed = {each["rule"]: each.get("function") for each in findings}
    assert blamed["function"] == blamed["allocation"] == findings[0]["function"] == "java.lang.String.format"
    child.kill()
    report = compare(
        rig,
        "--json",
        "--runs",
        3,
        "--warmup",
        0,
        "--sort",
        "total",
        *(" ".join(map(str, each)) for each in (slow, fast)),
    )
    assert report["cpu"]["ratio"] < 0.6
    assert (
        next(row for row in report["functions"]["rows"] if row["name"] == "java.lang.String.format")["rate"]["after"]
        == 0
    )


def test_record_with_a_sieve(rig):
    path = rig.profile(build("lines.c"), 0.3, 0).path
    assert (
        profctl("record", "-i", path, "--focus", "first", "--hide", "^main$", "-o", rig.directory / "out").returncode
        == 0
    )
    assert {"first", "second", "main"} & read_profile(rig.directory / "out").names() == {"first"}


def test_annotate_names_its_limits(rig):
    source = rig.directory / "huge.c"
    source.write_text(
        'int main(void) {\n    for (int i = 0; i < 500; i++)\n        asm(".fill 1100000, 1, 0x90");\n}\n'
    )
    run("gcc", "-g", "-o", rig.directory / "huge", source)
    path = rig.profile(rig.directory / "huge").path
    assert "the function is larger than the limit of 1 MB" in profctl("annotate", "main", "--asm", "-i", path).stderr
    os.truncate(source, 65 << 20)
    assert "huge.c is larger than the limit of 64 MB" in profctl("annotate", "main", "-i", path).stdout
