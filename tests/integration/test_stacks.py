"""Stacks are whole and right, and those that are not say so."""

import json

import pytest
from support.programs import BUILD, REAL_PROGRAMS, build


def is_complete(sample):
    return sample.is_complete


@pytest.mark.parametrize("name", REAL_PROGRAMS)
def test_real_program_is_complete(rig, figure, name):
    profile = rig.profile(*REAL_PROGRAMS[name](4), frequency=2000)
    assert figure("samples", profile.count) > 4000
    assert figure("complete", profile.share(is_complete)) >= 0.995, profile.failures()


@pytest.mark.parametrize("name", REAL_PROGRAMS)
@pytest.mark.full
def test_frames_agree_with_elfutils(idle_rig, figure, name):
    child = idle_rig.spawn(*REAL_PROGRAMS[name](100))
    n_stops = {"node": 1200, "go": 600}.get(name, 400)  # elfutils cannot follow all of theirs
    result = json.loads(idle_rig.run(BUILD / "compare_walks", idle_rig.cgroup, n_stops))
    assert child.poll() is None
    assert figure("stops compared", result["compared"]) >= 200
    assert figure("frames", result["frames"]) > 3 * result["compared"]
    assert result["differences"] == []


@pytest.mark.parametrize(
    "shape, argument, chain",
    [
        ("deep", 3000, ["main", "shape_deep", *["recurse"] * 3000, "leaf"]),
        ("realigned", "x" * 100, ["main", "shape_realigned", "leaf"]),
        ("threads", "two", ["start_thread", "run_thread", "leaf"]),
        ("orphan", "", ["start_thread", "run_thread", "leaf"]),
        ("coroutine", "", ["__start_context", "body", "leaf"]),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_hard_stack(rig, shape, argument, chain):
    profile = rig.profile(build("shapes.c"), shape, 0.4, argument)
    assert profile.share(lambda sample: sample.has(*chain) and sample.is_complete) > 0.95, profile.failures()


@pytest.mark.parametrize("compiler", ["gcc", "musl-gcc"])
@pytest.mark.parametrize("stack", [[], ["alternate"]], ids=["own", "alternate"])
def test_signal_handler(rig, compiler, stack):
    profile = rig.profile(build("shapes.c", "-static", compiler=compiler), "signal", 0.4, *stack)
    share = profile.share(lambda s: s.has("handler", "leaf") and s.has("main", "shape_signal") and s.is_complete)
    assert share > 0.95, profile.failures()


@pytest.mark.parametrize("flags", [["-static"], []], ids=["static", "dynamic"])
def test_musl_threads(rig, flags):
    profile = rig.profile(build("shapes.c", *flags, compiler="musl-gcc"), "threads", 0.3)
    assert profile.share(lambda sample: sample.has("run_thread", "leaf") and sample.is_complete) > 0.95


@pytest.mark.parametrize("flags", [["-g"], ["-fno-omit-frame-pointer"], []], ids=["debug_frame", "pointers", "nothing"])
def test_no_eh_frame(rig, flags):
    profile = rig.profile(build("chain.c", "-fno-asynchronous-unwind-tables", *flags), 0.4)
    assert profile.share(lambda sample: sample.has("main", "outer", "middle", "leaf") and sample.is_complete) > 0.95


@pytest.mark.parametrize(
    "edge, chains",
    [
        ("noreturn", [["main", "edge_noreturn", "never_return", "leaf"]]),
        ("trap", [["main", "edge_trap", "trap_at_once"], ["handler", "never_return", "leaf"]]),
        ("signals", [["main", "edge_signals"], ["outer_handler"], ["inner_handler", "leaf"]]),
    ],
    ids=["noreturn", "trap", "signals"],
)
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.full
def test_edge_of_a_function(rig, compiler, edge, chains):
    """With no padding between functions, an address that is one off gets another name."""
    profile = rig.profile(build("edges.c", "-w", "-falign-functions=1", compiler=compiler), edge, 0.25)
    share = profile.share(lambda sample: sample.is_complete and all(sample.has(*chain) for chain in chains))
    assert share > 0.9, profile.failures()


@pytest.mark.full
def test_resolver_of_the_dynamic_linker(rig):
    profile = rig.profile("env", "LD_BIND_NOT=1", build("edges.c", "-Wl,-z,lazy"), "plt", 0.4, frequency=3000)
    assert profile.share_of("_dl_fixup") > 0.05
    assert profile.share(lambda s: s.has("main", "edge_plt") and s.is_complete) > 0.97, profile.failures()


@pytest.mark.full
def test_thread_of_io_uring_is_counted(fast_rig):
    if fast_rig.spawn(build("edges.c"), "uring", 0.4).wait() == 77:
        pytest.skip("io_uring is switched off")
    profile = fast_rig.record()
    assert profile.share(lambda sample: "io_sq_thread" in sample.stack and sample.is_complete) > 0.9
    assert profile.weight() / 1e9 == pytest.approx(fast_rig.cpu_seconds(), rel=0.15)


def test_assembly_with_expressions(rig):
    profile = rig.profile("openssl", "speed", "-seconds", 1, "-bytes", 16384, "sha512", "rsa2048")
    assert profile.share(is_complete) >= 0.995, profile.failures()


def test_kernel_and_user_frames_are_one_stack(rig):
    profile = rig.profile(build("shapes.c"), "kernel", 0.4)
    assert profile.share(lambda sample: "vfs_read" in sample.stack and sample.has("main", "shape_kernel", "read")) > 0.9


def test_stack_past_the_limit_says_so(rig):
    profile = rig.profile(build("shapes.c"), "large", 0.3)
    assert profile.share_of("[incomplete: stack too large]", "shape_large", "leaf") > 0.95


def test_stack_too_deep_says_so(rig):
    profile = rig.profile(build("shapes.c"), "deep", 0.3, 12000, frequency=200)
    assert profile.share_of("[incomplete: too deep]", "recurse") > 0.9


def test_go_system_stack_leads_to_its_goroutine(rig):
    profile = rig.profile(build("busy.go", "-ldflags=-s -w"), 1.5)
    assert profile.share_of("runtime.goexit", "main.main.func1", "main.shuffleText", "main.fibonacci") > 0.05
    assert profile.weight(lambda sample: "runtime.systemstack" in sample.stack and "main.shuffleText" in sample.stack)
