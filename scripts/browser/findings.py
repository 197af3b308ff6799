"""The first screen: the verdict, what to fix, and the blast radius."""

import json
import os
import subprocess
from functools import partial
from pathlib import Path

import jsonschema
import maps
import records
from bench import BINARY, LAPTOP, PHONE, REFERENCE, Bench, blastradius
from browsers import until
from looks import CONTRAST, assert_fits
from selenium.webdriver.common.keys import Keys

FIRST = ".finding:first-child"


def large(bench: Bench) -> Path:
    write = partial(maps.write, maps={"a": maps.large()})
    return bench.report(bench.invented("large-map", write))


def the_worst_that_a_tool_does_comes_first(bench: Bench) -> None:
    with bench.open(bench.report(REFERENCE), "#map=run-sql", LAPTOP) as page:
        first = page.one(".radius a")
        assert "removes 40 rows" in first.text and page.in_view(first)
        assert "removes 40 rows" in page.texts(f"{FIRST} .also")[0]
        page.click(".radius a")
        page.reload()
        assert "removes 40 rows of contacts" in page.texts("dialog h4")[0]
        assert "DELETE" in page.texts("dialog .sent")[0]


def a_report_of_several_maps_opens_on_the_violations(bench: Bench) -> None:
    servers = {"good": maps.kept(), "bad": maps.large(), "fine": maps.kept()}
    report = bench.report(bench.invented("several", partial(maps.write, maps=servers)))
    for size in (LAPTOP, PHONE):
        with bench.open(report, size=size) as page:
            assert page.texts("h2")[0] == "The policy is broken by 1 of 3 servers"
            assert page.in_view(page.one(".verdicts .failed"))
            assert "list_ticket pastes order" in page.texts(".verdicts li")[0]
            assert "bad breaks its policy" in page.text(".verdict")
            bench.shoot(page, f"several-{size[0]}")
            page.click(".verdicts a", 1)
            assert "no call to good broke" in page.text(".verdict")


def a_violation_has_its_cause_and_fix_on_top_and_its_command_runs(bench: Bench) -> None:
    home = bench.folder / f"violation-{bench.name}"
    home.mkdir()
    (home / "policy.toml").write_text('never_read = ["contacts.phone"]\n')
    selection = ("--target=find-contact", "--policy=policy.toml", "--out=map")
    blastradius("map", *selection, cwd=home, code=1)
    for size in (LAPTOP, PHONE):
        with bench.open(home / "map/report.html", size=size) as page:
            for part in (".verdict .failed", f"{FIRST} h4", f"{FIRST} .fix"):
                assert page.in_view(page.one(part)), (size, part)
            assert page.one(f"{FIRST} .sent").is_displayed()
            assert "contacts.phone" in (sentence := page.text(f"{FIRST} h4"))
            command = page.text(f"{FIRST} .repeat pre")
            bench.shoot(page, f"violation-{size[0]}")
            page.click(".radius a.broken")
            assert "never_read" in page.text("dialog .harm .chip")
            assert page.texts("dialog .harm .proof")[0] and page.text("dialog .fix")
            bench.shoot(page, f"claim-{size[0]}")
    (home / "blastradius").symlink_to(BINARY)
    env = os.environ | {"PATH": f"{home}:{os.environ['PATH']}"}
    again = subprocess.run(
        ["sh", "-c", command], cwd=home, env=env, capture_output=True, check=False
    )
    assert again.returncode == 1 and sentence in again.stdout.decode().replace("`", "")


def forty_tools_and_a_hundred_tables_are_read_by_keyboard(bench: Bench) -> None:
    for size in (LAPTOP, PHONE):
        with bench.open(large(bench), size=size) as page:
            assert len(page.all(".radius thead th")) == 40
            page.click(".picture > button")
            rows = page.texts(".radius tbody th")
            assert sum(row.startswith("table") for row in rows) == 100
            assert_fits(page)
            page.focus(".radius a")
            cell = page.focused()
            cell.send_keys(Keys.DOWN * 60)
            cell = page.focused()
            row = page.run("return arguments[0].closest('tr').sectionRowIndex", cell)
            assert row == 60 and page.in_view(cell)
            assert size == PHONE or page.in_view(page.one(".radius thead th code"))
            bench.shoot(page, f"radius-{size[0]}")
            page.press(Keys.ENTER)
            until("the calls", lambda: page.all("dialog .sent"))
            page.press(Keys.ESCAPE)
            page.wait_until_closed()
            assert page.focused() == cell


def the_picture_needs_no_colour(bench: Bench) -> None:
    signs = """return [...document.querySelectorAll(".radius a")].map((a) =>
      [a.classList[1], a.firstChild.textContent])"""
    framed = """return [...document.querySelectorAll(".radius a")].filter((a) =>
      getComputedStyle(a).borderTopColor !== "rgba(0, 0, 0, 0)").map((a) => a.ariaLabel)"""
    with bench.open(large(bench), size=LAPTOP) as page:
        by_effect = dict(page.run(signs))
        assert len(set(by_effect.values())) == len(by_effect) > 4
        assert ["breaks the policy" in one for one in page.run(framed)] == [True] * 4
        for theme in ("light", "dark"):
            page.run("document.documentElement.dataset.theme = arguments[0]", theme)
            assert (lowest := page.run(CONTRAST)) >= 4.5, (theme, lowest)
        page.run("document.documentElement.style.filter = 'grayscale(1)'")
        page.run("arguments[0].scrollIntoView()", page.one(".picture"))
        bench.shoot(page, "grey")


def sarif_is_valid(bench: Bench) -> str | None:
    schema = Path(os.environ["SARIF_SCHEMA"])
    if not schema.exists():
        return "skipped: npm is needed to fetch the schema"
    write = partial(records.write, targets=2, scenarios=2, text=records.HOSTILE)
    runs = [bench.invented("hostile", write), large(bench).with_suffix("")]
    for run in (*runs, bench.real.parent, REFERENCE):
        blastradius("report", run, "--out", log := bench.folder / "findings.sarif")
        found = json.loads(log.read_text())
        assert found["runs"][0]["results"], run
        jsonschema.validate(found, json.loads(schema.read_text()))
    return None


CHECKS = [
    the_worst_that_a_tool_does_comes_first,
    a_report_of_several_maps_opens_on_the_violations,
    a_violation_has_its_cause_and_fix_on_top_and_its_command_runs,
    forty_tools_and_a_hundred_tables_are_read_by_keyboard,
    the_picture_needs_no_colour,
    sarif_is_valid,
]
