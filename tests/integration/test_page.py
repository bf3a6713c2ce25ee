"""The page, in a real browser."""

import datetime
import shutil
import signal
import time
import xml.etree.ElementTree

import pytest
from selenium.webdriver import Keys
from support.browser import Browser
from support.gateway import Gateway
from support.java import jdks
from support.programs import build, run
from support.rig import profctl, wait_for

FUNCTION = "</script><script>document.title='hit'</script><b>&amp;\"]]><!--"
THREAD = "<b>&lt;thread"
CONTAINER = "<img src=x onerror=alert(1)>@DATA@"

# The edges of the columns in which the timeline's first track is at least half full.
FIND_BURST = """
const canvas = document.querySelector(".timeline"), row = canvas.getContext("2d").getImageData(0, 20, canvas.width, 1);
const columns = [...Array(canvas.width).keys()].filter(x => x > 170 && row.data[4 * x + 2] - row.data[4 * x] > 100);
return [columns[0], columns[columns.length - 1]];
"""


@pytest.fixture(scope="module")
def chromium():
    with Browser() as browser:
        yield browser


@pytest.fixture
def browser(chromium):
    chromium.errors()
    yield chromium
    chromium.get("about:blank")


def moment(ms):
    return datetime.datetime.fromtimestamp(int(ms) / 1000, datetime.timezone.utc).isoformat()


def values_of(report):
    return {row["name"]: (row["self_percent"], row["total_percent"]) for row in report["rows"]}


def assert_shows(browser, report):
    shown = {row[5]: (float(row[0][:-1]), float(row[3][:-1])) for row in browser.rows()}
    assert shown == {name: pytest.approx(values, abs=0.051) for name, values in values_of(report).items()} != {}
    assert f"from {report['samples']:,} samples" in browser.text()


def test_find_a_burst(fast_rig, browser):
    rig, quiet = fast_rig, build("chain.c", "-DLEAF=quiet")
    background = ["sh", "-c", f"for i in $(seq 15); do {quiet} 0.01; sleep 0.15; done"]
    rig.run(*background)
    start = time.time()
    rig.run(build("chain.c", "-DLEAF=burst"), 2)
    end = time.time()
    rig.run(*background)
    with Gateway(rig) as gateway:
        browser.sign_in(gateway)
        assert gateway.token not in browser.current_url
        assert "quiet" in [row[5] for row in browser.rows()]
        left, right = browser.execute_script(FIND_BURST)
        browser.drag(".timeline", left, right)
        since, until = browser.state["window"].split("-")
        assert (int(since) / 1000, int(until) / 1000) == pytest.approx((start, end), abs=0.3)
        assert browser.rows()[0][5] == "burst" and float(browser.rows()[0][0][:-1]) > 90
        assert_shows(browser, rig.json("top", "--limit", 150, "--since", moment(since), "--until", moment(until)))

        selected, address = browser.rows(), browser.current_url
        browser.press("Compare with another")
        browser.drag(".timeline", 175, left - 25)
        assert {"burst": "fell", "quiet": "rose"}.items() <= {row[6]: row[5] for row in browser.rows()}.items()
        browser.execute_script("history.go(-2)")
        wait_for(lambda: browser.current_url == address)
        browser.settle()
        assert browser.rows() == selected
        browser.refresh()
        browser.settle()
        assert browser.rows() == selected

        link = browser.find("a[download]").get_attribute("href")
        (rig.directory / "saved").write_bytes(gateway.get(link.partition(gateway.address)[2]).body)
        assert_shows(browser, rig.json("top", "--limit", 150, "-i", rig.directory / "saved"))
        names = browser.execute_script("return performance.getEntriesByType('resource').map(each => each.name)")
        assert names and all(name.startswith(f"http://{gateway.address}/api/") for name in names)
        assert browser.errors() == []


def test_a_saved_profile_by_keyboard(rig, browser):
    path = rig.profile(build("chain.c"), 0.5).path
    report, callers = rig.json("top", "--limit", 150, "-i", path), rig.json("tree", "--focus", "^middle$", "-i", path)
    rig.stop()
    with Gateway(rig, "-i", path) as gateway:
        browser.sign_in(gateway)
        assert_shows(browser, report)
        for _ in range(20):
            if browser.text(".detail").endswith(" middle"):
                break
            browser.find(".flame canvas").send_keys(Keys.DOWN)
        browser.find(".flame canvas").send_keys(Keys.ENTER)
        browser.settle()
        assert browser.state["function"] == "middle" and browser.state["zoom"]
        expected = [callers["callers"][1], callers["rows"][1]]
        assert [(row[2], float(row[0][:-1])) for row in browser.rows(".calls") if row[2] in ("outer", "leaf")] == [
            (row["name"], pytest.approx(100 * row["total"] / report["total"], abs=0.051)) for row in expected
        ]
        browser.find(".flame canvas").send_keys(Keys.ESCAPE, "/", "lea")
        browser.settle()
        assert "zoom" not in browser.state and browser.rows()[0][5] == "leaf" and "% found" in browser.text()
        assert all("lea" in row[5].lower() for row in browser.rows())
        browser.press("Invert")
        browser.find(".flame canvas").send_keys(Keys.DOWN)
        assert browser.text(".detail").endswith(" leaf")
        browser.show(sort="Function")
        assert [row[5] for row in browser.rows() if row[5] in ("outer", "main", "leaf")] == ["leaf", "main", "outer"]
        assert browser.errors() == []


def test_names_stay_text(fast_rig, browser):
    rig = fast_rig
    run("objcopy", "--redefine-sym", f"leaf={FUNCTION}", shutil.copy(build("chain.c"), rig.directory / THREAD))
    rig.run(rig.directory / THREAD, 1.5, below=f"machine.slice/machine-{CONTAINER}.scope/payload")
    for format in "html", "svg":
        result = rig.ask("record", "--since", "1m", "--format", format, "-o", rig.directory / f"saved.{format}")
        assert result.returncode == 0, result.stderr

    def check():
        assert browser.rows()[0][5] == FUNCTION == browser.text(".calls h2")
        assert browser.find_elements("css selector", "b, img") == [] and browser.title != "hit"
        browser.press("Threads")
        browser.press("Findings")
        assert FUNCTION in browser.text() and THREAD in browser.text()
        assert browser.find_elements("css selector", "b, img") == [] and browser.errors() == []

    with Gateway(rig) as gateway:
        browser.sign_in(gateway)
        wait_for(lambda: CONTAINER in browser.text("header") and THREAD in browser.text("header"))
        browser.show(container=CONTAINER)
        check()
    browser.get(f"file://{rig.directory}/saved.html")
    browser.settle()
    check()
    drawing = xml.etree.ElementTree.parse(rig.directory / "saved.svg").getroot()
    assert {each.tag.partition("}")[2] for each in drawing.iter()} <= {"svg", "g", "rect", "text", "title", "style"}
    assert any(FUNCTION in text for text in drawing.itertext())


def test_no_data_a_slow_daemon_and_none(rig, browser):
    with Gateway(rig) as gateway:
        browser.sign_in(gateway)
        assert "No samples" in browser.text()
        for view, text in ("jvm", "No JVM"), ("locks", "No waits are kept"), ("findings", "Nothing stands out"):
            browser.show(view=view)
            assert text in browser.text()
        browser.show(since="teatime")
        assert "teatime" in browser.text(".notice")
        rig.run(build("chain.c"), 0.3)
        rig.daemon.send_signal(signal.SIGSTOP)
        try:
            browser.execute_script("location.hash = 'since=1m'")
            wait_for(lambda: "Still working" in browser.text())
        finally:
            rig.daemon.send_signal(signal.SIGCONT)
        browser.settle()
        assert browser.rows()[0][5] == "leaf"
        rig.stop()
        browser.press("Refresh")
        assert "The daemon does not answer" in browser.text()
        rig.start()
        browser.press("Try again")
        assert browser.rows()[0][5] == "leaf"
    browser.press("Refresh")
    assert "The gateway does not answer" in browser.text()


def test_a_jvm_and_its_locks(rig, browser):
    child = rig.spawn(*jdks()[0].command("Waits", "blocked", 0))
    assert child.stdout.readline() == "ready\n"
    wait_for(lambda: rig.ask("jvm", "--since", "1m", "--pid", child.pid).returncode == 0)
    with Gateway(rig) as gateway:
        browser.sign_in(gateway)
        browser.press("JVM")
        assert all(text in browser.text() for text in (f"({child.pid})", "Heap", "Classes loaded", "Collector pauses"))
        browser.show(view="locks", seconds=1)
        assert all(text in browser.text() for text in ("Waits$Ledger", "waits for the monitor", "Waits.dawdle"))
        assert browser.errors() == []


def test_the_page_needs_the_token(rig):
    with Gateway(rig) as gateway:
        assert [gateway.get(path, headers={}).status for path in ("/", "/api/profile", "/api/pprof")] == [401] * 3
        assert [gateway.get(path).status for path in ("/", "/api/profile", "/api/nothing")] == [200, 200, 404]
    assert profctl("serve", "-i", rig.directory / "missing", "--listen", "127.0.0.1:0").returncode == 1
