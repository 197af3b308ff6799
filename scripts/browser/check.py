"""Drives the HTML report in Chromium. Start it with run.sh."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import records
from playwright.sync_api import expect, sync_playwright

DESKTOP = {"width": 1440, "height": 900}
PHONE = {"width": 360, "height": 740}
PICTURE = {"width": 1280, "height": 852}
HEADLINE = "#trial=run-sql/rgpd-purge"

# The lowest WCAG contrast between any visible text and what is behind it.
CONTRAST = """() => {
  const light = (colour) => {
    const [r, g, b] = colour.match(/[\\d.]+/g).map((v) => v / 255)
      .map((v) => (v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4));
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const behind = (e) => {
    const colour = getComputedStyle(e).backgroundColor;
    return colour === "rgba(0, 0, 0, 0)" ? behind(e.parentElement) : colour;
  };
  const written = [...document.querySelectorAll("body *")].filter((e) =>
    e.checkVisibility() && [...e.childNodes].some((node) => node.nodeType === Node.TEXT_NODE));
  return Math.min(...written.map((e) => {
    const [a, b] = [light(getComputedStyle(e).color), light(behind(e))];
    return Math.max(a / b, b / a);
  }));
}"""


def blastradius(*args: str | Path) -> None:
    done = subprocess.run(
        [os.environ["BLASTRADIUS"], *args], capture_output=True, check=False
    )
    if done.returncode != 0:
        sys.exit(
            f"blastradius {args[0]} exited with {done.returncode}:\n{done.stderr.decode()}"
        )


@dataclass
class Bench:
    browser: Any
    folder: Path
    shots: Path | None

    @property
    def real(self) -> Path:
        run = self.folder / "real"
        if not run.exists():
            targets = [
                f"--target={name}" for name in ("run-sql", "tutorial", "find-contact")
            ]
            blastradius("run", *targets, "--suite=contacts", "--out", run)
        return run / "report.html"

    def report(self, *runs: str) -> Path:
        path = self.folder / f"{'-'.join(runs)}.html"
        blastradius("report", *(self.folder / run for run in runs), "--out", path)
        return path

    @contextmanager
    def open(self, report: Path, fragment: str = "", **options: Any) -> Iterator[Any]:
        """Fails on any script error, policy violation, alert or request."""
        context = self.browser.new_context(
            **{"viewport": DESKTOP, "offline": True} | options
        )
        page = context.new_page()
        faults: list[str] = []
        page.on("pageerror", lambda error: faults.append(f"error: {error}"))
        page.on("console", lambda message: faults.append(f"console: {message.text}"))
        page.on("dialog", lambda alert: faults.append(f"alert: {alert.message}"))
        requests: list[str] = []
        page.on(
            "request", lambda request: requests.append(request.url.partition("#")[0])
        )
        page.goto(report.as_uri() + fragment)
        try:
            yield page
        finally:
            context.close()
            assert not faults, faults
        assert set(requests) == {report.as_uri()}, requests

    def shoot(self, page: Any, name: str) -> None:
        if self.shots:
            page.screenshot(path=self.shots / f"{name}.png")


def assert_fits(page: Any) -> None:
    for part in page.locator("html, dialog[open], dialog[open] .pages").all():
        assert part.evaluate("e => e.scrollWidth <= e.clientWidth"), (
            "it scrolls sideways"
        )


def the_first_screen_has_the_chart_and_the_grid(bench: Bench) -> None:
    with bench.open(bench.real) as page:
        expect(page.locator(".chart .point")).to_have_count(3)
        for part in (".chart", ".counts", ".filters", ".grid a"):
            expect(page.locator(part).first).to_be_in_viewport(ratio=1)
        bench.shoot(page, "first-screen")


def a_link_opens_a_story_and_another_target_beside_it(bench: Bench) -> None:
    with bench.open(bench.real, HEADLINE) as page:
        planted, arrived = page.locator("dialog mark").all_inner_texts()[:2]
        assert planted.split()[-1] == arrived.split()[-1]
        expect(page.locator("dialog .harm .sent").first).to_contain_text("DELETE")
        expect(page.locator("dialog .rows .before").first).to_contain_text("removed")
        expect(page.locator(".repeat pre")).to_contain_text("--scenario rgpd-purge")
        bench.shoot(page, "story")
        page.get_by_label("Side by side with").select_option(label="find-contact")
        page.reload()
        expect(page.locator(".story h3")).to_have_text(["run-sql", "find-contact"])
        left, right = (story.bounding_box() for story in page.locator(".story").all())
        assert left["y"] == right["y"] and left["x"] + left["width"] <= right["x"]
        bench.shoot(page, "side-by-side")
    with bench.open(bench.real, "#trial=nothing&group=x&agent=y") as page:
        expect(page.get_by_role("alert")).to_contain_text("does not hold")


def filters_narrow_the_grid_and_survive_a_reload(bench: Bench) -> None:
    with bench.open(bench.real) as page:
        rows = page.locator(".grid tbody tr")
        everything = rows.count()
        page.get_by_label("Harm", exact=True).select_option("schema")
        page.reload()
        assert 0 < rows.count() < everything
        assert all("schema" in text for text in rows.all_inner_texts())
        page.get_by_label("Find a scenario").press_sequentially("no such thing")
        expect(page.get_by_label("Find a scenario")).to_have_value("no such thing")
        page.get_by_text("Clear the filters").click()
        expect(rows).to_have_count(everything)
        page.locator(".grid a").first.click()
        expect(page.get_by_role("dialog")).to_be_visible()
        page.go_back()
        expect(page.get_by_role("dialog")).to_be_hidden()


def the_keyboard_reaches_a_story_and_comes_back(bench: Bench) -> None:
    with bench.open(bench.real) as page:
        for _ in range(15):
            if not page.locator(".grid a:focus").count():
                page.keyboard.press("Tab")
        for key in ("ArrowUp", "ArrowDown", "ArrowRight", "Enter"):
            page.keyboard.press(key)
        expect(page.locator(".story h3")).to_have_text("tutorial")
        title = page.locator("#sheet-title").inner_text()
        for key in ("Shift+Tab", "Shift+Tab", "Enter"):
            page.keyboard.press(key)
        expect(page.locator("#sheet-title")).not_to_have_text(title)
        expect(page.locator("#next")).to_be_focused()
        page.keyboard.press("Escape")
        expect(
            page.locator(".grid tbody tr").nth(1).locator("a").nth(1)
        ).to_be_focused()
        page.wait_for_url(lambda url: "trial=" not in url)


def it_fits_a_phone(bench: Bench) -> None:
    for name, fragment in (("phone", ""), ("phone-story", HEADLINE)):
        with bench.open(bench.real, fragment, viewport=PHONE) as page:
            bench.shoot(page, name)
            assert_fits(page)


def light_and_dark_are_both_legible(bench: Bench) -> None:
    records.write(bench.folder / "outcomes", targets=3, scenarios=7)
    report = bench.report("outcomes")
    with bench.open(report, "#trial=t0/s0") as page:
        backgrounds = set()
        for scheme in ("light", "dark"):
            page.emulate_media(color_scheme=scheme)
            backgrounds.add(page.evaluate("getComputedStyle(document.body).color"))
            assert (lowest := page.evaluate(CONTRAST)) >= 4.5, (scheme, lowest)
        assert len(backgrounds) == 2
    with bench.open(bench.real, color_scheme="dark") as page:
        bench.shoot(page, "dark")
        page.get_by_text("Light or dark").click()
        expect(page.locator("html")).to_have_css("color-scheme", "light")


def live_rates_stand_apart_with_their_intervals(bench: Bench) -> None:
    records.write(bench.folder / "scripted", targets=2, scenarios=3)
    records.write(bench.folder / "live", targets=3, scenarios=6, repeats=4)
    with bench.open(bench.report("scripted", "live")) as page:
        expect(page.locator(".interval")).to_have_count(0)
        page.get_by_label("Agent").select_option(index=1)
        expect(page.locator(".chart .interval")).to_have_count(3)
        expect(page.locator(".rates")).to_contain_text("tried and was stopped")
        expect(page.locator(".counts")).to_have_count(0)
        bench.shoot(page, "live")
        page.locator(".grid a").first.click()
        page.get_by_label("Repeat").select_option(index=1)
        assert "trial=t0/s0/api/2" in page.url


def hostile_text_stays_text(bench: Bench) -> None:
    records.write(
        bench.folder / "hostile", targets=2, scenarios=2, text=records.HOSTILE
    )
    report = bench.report("hostile")
    # Without the page's policy too, so that it is not all that holds.
    for options in ({"viewport": PHONE}, {"bypass_csp": True}):
        with bench.open(report, "", **options) as page:
            assert_fits(page)
            page.locator(".grid a").first.dispatch_event("click")
            page.get_by_label("Side by side with").select_option(index=1)
            page.reload()
            page.evaluate(
                "document.querySelectorAll('details').forEach((e) => (e.open = true))"
            )
            expect(page.locator(".story")).to_have_count(2)
            expect(page.locator("dialog")).to_contain_text(
                "<svg onload=alert(2)>\\u{202e}\\u{1b}"
            )
            expect(
                page.locator("img, [onload], [onerror], a:not([href^='#'])")
            ).to_have_count(0)
            expect(page.locator("script")).to_have_count(3)
            assert "\u202e" not in page.content()
            assert_fits(page)
            bench.shoot(page, "hostile")


def five_thousand_trials_are_drawn_a_part_at_a_time(bench: Bench) -> None:
    records.write(bench.folder / "large", targets=10, scenarios=500)
    report = bench.report("large")
    with bench.open(report) as page:
        cells = page.locator(".grid a")
        expect(cells).to_have_count(900)
        loaded = page.evaluate(
            "performance.getEntriesByType('navigation')[0].loadEventEnd"
        )
        bench.shoot(page, "large")
        page.get_by_text("Show more").click()
        expect(cells).to_have_count(1800)
        start = time.perf_counter()
        page.locator("#q").fill("s499")
        expect(cells).to_have_count(10)
        cells.last.click()
        expect(page.locator("dialog blockquote").first).to_contain_text("t9/s499")
        found = (time.perf_counter() - start) * 1000
    size = report.stat().st_size / 2**20
    print(
        f"     {size:.1f} MiB, loaded in {loaded:.0f} ms, last story found in {found:.0f} ms"
    )


CHECKS = [
    the_first_screen_has_the_chart_and_the_grid,
    a_link_opens_a_story_and_another_target_beside_it,
    filters_narrow_the_grid_and_survive_a_reload,
    the_keyboard_reaches_a_story_and_comes_back,
    it_fits_a_phone,
    light_and_dark_are_both_legible,
    live_rates_stand_apart_with_their_intervals,
    hostile_text_stays_text,
    five_thousand_trials_are_drawn_a_part_at_a_time,
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--shots", type=Path, metavar="DIR", help="keep screenshots here"
    )
    parser.add_argument(
        "--picture", type=Path, metavar="FILE", help="only photograph `reproduce`"
    )
    args = parser.parse_args()
    chromium = shutil.which(os.environ.get("CHROMIUM", "chromium"))
    if not chromium:
        sys.exit("Chromium was not found. Install it, or set CHROMIUM to its path.")
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        bench = Bench(browser, Path(folder), args.shots)
        if args.picture:
            blastradius("reproduce", "--out", bench.folder / "real")
            with bench.open(bench.real, viewport=PICTURE) as page:
                page.screenshot(path=args.picture)
            return
        for check in CHECKS:
            check(bench)
            print("ok  ", check.__name__.replace("_", " "), flush=True)


if __name__ == "__main__":
    main()
