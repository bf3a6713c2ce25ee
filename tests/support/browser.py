"""Headless Chromium, on the page of `profctl serve` or `record --format html`."""

import os
import shutil
import urllib.parse

from selenium import webdriver
from selenium.webdriver.chrome.service import Service

from .rig import wait_for

QUIET = ["--no-first-run", "--disable-background-networking", "--disable-component-update", "--disable-sync"]


class Browser(webdriver.Chrome):
    def __init__(self):
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        for flag in "--headless", "--disable-gpu", "--disable-quic", *QUIET, *["--no-sandbox"] * (os.getuid() == 0):
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
        super().__init__(service=Service(shutil.which("chromedriver")), options=options)
        laptop = {"width": 1366, "height": 768, "deviceScaleFactor": 1, "mobile": False}
        self.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", laptop)

    def settle(self):
        """Waits until all that was asked for is drawn."""
        script = """requestAnimationFrame(() => requestAnimationFrame(() => arguments[0](
            !!document.querySelector("main [aria-busy]") && !document.querySelector("[aria-busy=true]"))))"""
        wait_for(lambda: self.execute_async_script(script), 60)

    def sign_in(self, gateway):
        self.get(gateway.link)
        wait_for(lambda: self.current_url.endswith("?"))
        self.settle()

    def show(self, **state):
        self.execute_script("location.hash = arguments[0]", urllib.parse.urlencode(state))
        self.settle()

    @property
    def state(self):
        return dict(urllib.parse.parse_qsl(urllib.parse.urlsplit(self.current_url).fragment))

    def find(self, selector):
        return self.find_element("css selector", selector)

    def text(self, selector="main"):
        return self.find(selector).get_attribute("textContent")

    def press(self, label):
        self.find_element("xpath", f"//*[self::button or self::a][.='{label}']").click()
        self.settle()

    def rows(self, selector=".scroll"):
        script = "return [...arguments[0].querySelectorAll('tbody tr')].map(r => [...r.cells].map(c => c.textContent))"
        return self.execute_script(script, self.find(selector))

    def drag(self, selector, start, end):
        """Along the middle of an element, between distances from its left edge."""
        left = self.find(selector).rect
        y, actions = round(left["y"] + left["height"] / 2), webdriver.ActionChains(self)
        pointer = actions.w3c_actions.pointer_action
        pointer.move_to_location(round(left["x"] + start), y).pointer_down()
        pointer.move_to_location(round(left["x"] + end), y).pointer_up()
        actions.perform()
        self.settle()

    def errors(self):
        return [entry["message"] for entry in self.get_log("browser")]
