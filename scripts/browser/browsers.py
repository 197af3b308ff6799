"""Starting each browser, and the few things that the checks do to a page."""

import os
import shutil
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from selenium import webdriver
from selenium.webdriver.common.action_chains import ActionChains
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.select import Select

DRIVERS = {
    "chromium": "chromedriver",
    "firefox": "geckodriver",
    "webkit": "WebKitWebDriver",
}
PATIENCE = 20

# The element is wholly in the window, and nothing is drawn over its corners.
IN_VIEW = """
  const [element] = arguments;
  const { left, top, right, bottom } = element.getBoundingClientRect();
  return [[left + 4, top + 4], [right - 4, bottom - 4]]
    .every(([x, y]) => element.contains(document.elementFromPoint(x, y)));
"""


def start(name: str) -> Any:
    path = shutil.which(DRIVERS[name])
    if name == "chromium":
        chromium = webdriver.ChromeOptions()
        for flag in ("--headless", "--disable-background-networking", "--no-first-run"):
            chromium.add_argument(flag)
        if os.geteuid() == 0:
            chromium.add_argument("--no-sandbox")
        chromium.binary_location = shutil.which(os.getenv("CHROMIUM", "chromium")) or ""
        return webdriver.Chrome(chromium, webdriver.ChromeService(path))
    if name == "firefox":
        firefox = webdriver.FirefoxOptions()
        firefox.add_argument("-headless")
        firefox.binary_location = shutil.which("firefox-esr") or ""
        return webdriver.Firefox(firefox, webdriver.FirefoxService(path))
    return webdriver.WebKitGTK(
        options=webdriver.WebKitGTKOptions(), service=webdriver.WebKitGTKService(path)
    )


def until(what: str, holds: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not holds():
        assert time.monotonic() < deadline, f"waited in vain for {what}"
        time.sleep(0.05)


class Page:
    """Elements are named by CSS selectors."""

    def __init__(self, driver: Any, framed: bool) -> None:
        self.driver = driver
        self.framed = framed
        self.watch()

    def watch(self) -> None:
        until(
            "the page", lambda: self.run("return !window.faults") and self.all("main")
        )
        self.run("""
          window.faults = [];
          for (const kind of ["error", "unhandledrejection", "securitypolicyviolation"]) {
            addEventListener(kind, (event) => window.faults.push(`${kind}: ${event.message}`));
          }""")

    def faults(self) -> list[str]:
        """Script errors and policy violations since the page was loaded, and every request."""
        found: list[str] = self.run("""
          const requests = performance.getEntriesByType("resource").map(({ name }) => name);
          return [...window.faults, ...requests.filter((name) => !name.startsWith("data:"))];""")
        return found

    def run(self, script: str, *args: Any) -> Any:
        return self.driver.execute_script(script, *args)

    def all(self, selector: str) -> list[Any]:
        return list(self.driver.find_elements("css selector", selector))

    def one(self, selector: str) -> Any:
        until(selector, lambda: self.all(selector))
        return self.all(selector)[0]

    def texts(self, selector: str) -> list[str]:
        script = "return [...document.querySelectorAll(arguments[0])].map((e) => e.textContent)"
        return list(self.run(script, selector))

    def text(self, selector: str) -> str:
        return "\n".join(self.texts(selector))

    def click(self, selector: str, nth: int = 0) -> None:
        self.one(selector)
        element = self.all(selector)[nth]
        self.run("arguments[0].scrollIntoView({ block: 'center' })", element)
        element.click()

    def choose(self, selector: str, value: str | int) -> None:
        options = Select(self.one(selector))
        if isinstance(value, int):
            options.select_by_index(value)
        else:
            options.select_by_value(value)

    def focus(self, selector: str) -> None:
        self.run("arguments[0].focus()", self.one(selector))

    def press(self, *keys: str) -> None:
        ActionChains(self.driver).send_keys(*keys).perform()

    def tab_back(self) -> None:
        keys = ActionChains(self.driver)
        keys.key_down(Keys.SHIFT).send_keys(Keys.TAB).key_up(Keys.SHIFT).perform()

    def focused(self) -> Any:
        return self.run("return document.activeElement")

    def fragment(self) -> str:
        return str(self.run("return decodeURIComponent(location.hash)"))

    def in_view(self, element: Any) -> bool:
        return bool(self.run(IN_VIEW, element))

    def reload(self) -> None:
        assert not self.faults()
        self.driver.refresh()
        if self.framed:
            self.driver.switch_to.frame(0)
        self.watch()

    def wait_until_closed(self) -> None:
        until("the sheet to close", lambda: not self.all("dialog[open]"))
        until(
            "the address to follow",
            lambda: "trial=" not in self.fragment() and "claim=" not in self.fragment(),
        )

    def photograph(self, path: Path) -> None:
        if not self.framed:
            self.driver.save_screenshot(path)
            return
        self.driver.switch_to.default_content()
        frame = self.one("iframe")
        frame.screenshot(str(path))
        self.driver.switch_to.frame(frame)
