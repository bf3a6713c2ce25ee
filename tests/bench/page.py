"""The time until the page has drawn a large profile, in headless Chromium with no GPU."""

import statistics

from support.browser import Browser
from support.gateway import Gateway

from .measure import new_rig
from .synthetic import write_profile

# From a click on the flame graph, or from the start of loading, to the end of the frame that shows the result.
TIME = """
const [x, y, done] = arguments, start = y ? performance.now() : 0;
const canvas = () => document.querySelector(".flame canvas");
const check = () => canvas() && canvas().height > 150 && !document.querySelector("[aria-busy=true]")
    ? setTimeout(() => done(performance.now() - start)) : requestAnimationFrame(check);
if (!y) return check();
const {left, top} = canvas().getBoundingClientRect(), hash = location.hash;
addEventListener("hashchange", () => requestAnimationFrame(check), {once: true});
canvas().dispatchEvent(new MouseEvent("click", {clientX: left + x, clientY: top + y}));
if (location.hash === hash) done(null);
"""


def rows():
    for n_stacks in 10_000, 100_000:
        with new_rig() as rig, Browser() as browser:
            path = write_profile(rig.directory / "profile", n_stacks, n_stacks)
            with Gateway(rig, "-i", path) as gateway:
                browser.sign_in(gateway)
                draws, zooms = [], []
                for x in range(100, 1200, 220):
                    browser.get(f"http://{gateway.address}/?{x}")
                    draws.append(browser.execute_async_script(TIME, 0, 0))
                    zooms += [browser.execute_async_script(TIME, x, y) for y in (100, 5, 60, 5)]
            zooms = list(filter(None, zooms))
            yield {
                "Distinct stacks": n_stacks,
                "Load and draw, ms": float(statistics.median(draws)),
                "Zoom, ms": float(statistics.median(zooms)),
                "Slowest zoom, ms": float(max(zooms)),
            }
