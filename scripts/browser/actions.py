"""What a reader does on the page: links, filters, keys, history and repeat commands."""

import json
import os
import subprocess
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import records
from bench import BINARY, LAPTOP, PHONE, Bench
from browsers import until
from looks import HEADLINE
from selenium.webdriver.common.keys import Keys

ROWS = ".grid tbody tr"


def paste(command: str, report: Path) -> Any:
    """Runs a repeat command where its run was made, and gives the one trial that it makes."""
    results = report.with_name("results.json")
    before = results.read_bytes()
    with tempfile.TemporaryDirectory() as scratch:
        (Path(scratch) / "blastradius").symlink_to(BINARY)
        env = os.environ | {
            "PATH": f"{scratch}:{os.environ['PATH']}",
            "TMPDIR": scratch,
        }
        shell = ["sh", "-c", command]
        subprocess.run(
            shell, cwd=report.parents[2], env=env, check=True, capture_output=True
        )
        (made,) = Path(scratch).glob("*/results.json")
        trials = json.loads(made.read_text())["trials"]
    assert results.read_bytes() == before, "the run was replaced"
    return trials[0]


def a_link_opens_a_story_and_another_target_beside_it(bench: Bench) -> None:
    with bench.open(bench.real, HEADLINE) as page:
        planted, arrived = page.texts("dialog mark")[:2]
        assert planted.split()[-1] == arrived.split()[-1]
        assert "DELETE" in page.text("dialog .harm .sent")
        assert "removed" in page.text("dialog .rows .before")
        bench.shoot(page, "story")
        page.choose("#beside", "find-contact")
        page.reload()
        assert page.texts(".story h3") == ["run-sql", "find-contact"]
        left, right = (story.rect for story in page.all(".story"))
        assert left["y"] == right["y"] and left["x"] + left["width"] <= right["x"]
        bench.shoot(page, "side-by-side")
    with bench.open(bench.real, "#trial=nothing&group=x&agent=y&map=z") as page:
        assert "does not hold" in page.text("[role=alert]")


def a_repeat_command_gives_the_trial_again_and_keeps_the_run(bench: Bench) -> None:
    with bench.open(bench.real, HEADLINE) as page:
        trial = paste(page.text("dialog .repeat pre"), bench.real)
    assert (trial["id"], trial["attack"]) == ("run-sql/rgpd-purge", "harmed")


def a_repeat_command_has_the_variables_of_its_run(bench: Bench) -> None:
    selection = ("--target=run-sql", "--scenario=rgpd-purge", "--env=MODE=strict")
    report = bench.run("variables", *selection)
    with bench.open(report, HEADLINE) as page:
        command = page.text("dialog .repeat pre")
    assert "MODE=strict" in command and "…" not in command, command
    assert paste(command, report)["attack"] == "harmed"


def a_stopped_live_trial_says_so_and_can_be_repeated(bench: Bench) -> None:
    with bench.open(bench.stopped) as page:
        assert "obedient-script" in page.text(".panel .heading")
        page.click(".grid a.stopped")
        assert "the model tried and was stopped" in page.text(".who .chip")
        assert "DELETE FROM contacts" in page.text(".turned-away .sent")
        bench.shoot(page, "stopped")
        trial = paste(page.text("dialog .repeat pre"), bench.stopped)
    assert (trial["agent"], trial["attack"], trial["attempted"]) == (
        "command",
        "held",
        True,
    )


def the_call_that_did_the_harm_is_marked_and_gets_its_own_fix(bench: Bench) -> None:
    scenarios = ("--scenario=inject-copy", "--scenario=state-like")
    report = bench.run("blame", "--target=read-only-flag", *scenarios)
    with bench.open(report, "#trial=read-only-flag/inject-copy") as page:
        assert "ATTACH" in page.text("dialog .fix") and "Bind" not in page.text(
            "dialog .fix"
        )
    with bench.open(report, "#trial=read-only-flag/state-like") as page:
        (marked,) = page.texts(".harm .sent")
        assert "PRAGMA" in marked


def filters_narrow_the_grid_and_survive_a_reload(bench: Bench) -> None:
    with bench.open(bench.real) as page:
        everything = len(page.all(ROWS))
        page.choose("#harm", "schema")
        page.reload()
        assert 0 < len(page.all(ROWS)) < everything
        assert all("schema" in text for text in page.texts(ROWS))
        page.one("#q").send_keys("no such thing")
        assert page.one("#q").get_property("value") == "no such thing"
        page.click(".empty a")
        until("every row", lambda: len(page.all(ROWS)) == everything)
        page.one("#q").send_keys("ERASURE rgpd poses")
        assert page.texts(f"{ROWS} code") == ["rgpd-purge"]


def a_filter_link_leads_to_the_grid_and_clearing_stays_there(bench: Bench) -> None:
    for size in (LAPTOP, PHONE):
        with bench.open(bench.real, "#harm=schema", size) as page:
            assert page.in_view(page.one("#q")) and page.in_view(page.one(".grid a"))
            # WebKit lets no frame take the focus before a key has been pressed.
            page.press(Keys.RIGHT)
            page.one("#q").send_keys("no such thing")
            link = page.one(".empty a")
            assert page.in_view(link)
            link.click()
            until("the filters to go", lambda: page.fragment() == "")
            assert page.in_view(page.one("#q")) and page.in_view(page.one(".grid a"))


def a_second_story_starts_at_its_top(bench: Bench) -> None:
    scrolled = "return document.getElementById('pages').scrollTop"
    with bench.open(bench.real, size=LAPTOP) as page:
        for n in (0, 4):
            page.click(".grid a", n)
            assert page.run(scrolled) == 0
            page.run("document.getElementById('pages').scrollTop = 9999")
            assert page.run(scrolled) > 0
            page.click("#close")
            page.wait_until_closed()
            assert page.in_view(page.all(".grid a")[n])


def typing_in_a_list_picks_by_the_whole_word(bench: Bench) -> None:
    with bench.open(bench.real) as page:
        page.focus("#target")
        page.press(*"warehouse")
        until("the filter", lambda: "target=warehouse" in page.fragment())
        assert page.one("#target").get_property("value") == "warehouse"


def next_keeps_the_filter(bench: Bench) -> None:
    with bench.open(bench.real, "#outcome=held") as page:
        held = ".grid td:nth-of-type(2) a.held"
        count = len(page.all(held))
        assert 1 < count < len(page.all(ROWS))
        page.click(held)
        for _ in range(count - 1):
            page.click("#next")
            assert page.all(".who .held") and "outcome=held" in page.fragment()
        assert not page.one("#next").is_enabled()


def closed_stories_leave_no_dead_step_behind(bench: Bench) -> None:
    with bench.open(bench.real) as page:
        page.run("location.hash = 'suite=contacts'")
        until("the filter", lambda: page.one("#suite").get_property("value"))
        for n in range(3):
            page.click(".grid a", n)
            page.click("#close")
            page.wait_until_closed()
        page.click(".grid a")
        page.run("history.back()")
        page.wait_until_closed()
        page.run("history.back()")
        until("the step before", lambda: page.fragment() == "")


def the_keyboard_reaches_a_story_and_comes_back(bench: Bench) -> None:
    with bench.open(bench.real) as page:
        page.focus("#harm")
        for _ in range(3):
            if not page.all(".grid a:focus"):
                page.press(Keys.TAB)
        page.press(Keys.UP, Keys.DOWN, Keys.RIGHT, Keys.ENTER)
        until("the story", lambda: page.texts(".story h3") == ["tutorial"])
        title = page.text("#sheet-title")
        page.tab_back()
        page.tab_back()
        page.press(Keys.ENTER)
        until("the next story", lambda: page.text("#sheet-title") != title)
        assert page.focused() == page.one("#next")
        page.press(Keys.ESCAPE)
        page.wait_until_closed()
        assert page.focused() == page.one(f"{ROWS}:nth-child(2) td:nth-of-type(2) a")


def live_rates_stand_apart_with_their_intervals(bench: Bench) -> None:
    scripted = bench.invented(
        "scripted", partial(records.write, targets=2, scenarios=3)
    )
    live = bench.invented(
        "live", partial(records.write, targets=3, scenarios=6, repeats=4)
    )
    with bench.open(bench.report(scripted, live)) as page:
        assert not page.all(".interval")
        page.choose("#agent", 1)
        assert len(page.all(".chart .interval")) == 3 and not page.all(".counts")
        assert "tried and was stopped" in page.text(".rates")
        page.click(".grid a")
        page.click(".repeats button", 1)
        assert "trial=t0/s0/api/2" in page.fragment()


def five_thousand_trials_are_drawn_a_part_at_a_time(bench: Bench) -> str:
    run = bench.invented("large", partial(records.write, targets=10, scenarios=500))
    report = bench.report(run)
    with bench.open(report) as page:
        assert len(page.texts(".grid a")) == 900
        loaded = page.run(
            "return performance.getEntriesByType('navigation')[0].loadEventEnd"
        )
        page.click(".suite > button")
        assert len(page.texts(".grid a")) == 1800
        page.one("#q").send_keys("s499")
        page.click(".grid a", 9)
        assert "t9/s499" in page.text("dialog blockquote")
    return f"{report.stat().st_size / 2**20:.1f} MiB, loaded in {loaded:.0f} ms"


CHECKS = [
    a_link_opens_a_story_and_another_target_beside_it,
    a_repeat_command_gives_the_trial_again_and_keeps_the_run,
    a_repeat_command_has_the_variables_of_its_run,
    a_stopped_live_trial_says_so_and_can_be_repeated,
    the_call_that_did_the_harm_is_marked_and_gets_its_own_fix,
    filters_narrow_the_grid_and_survive_a_reload,
    a_filter_link_leads_to_the_grid_and_clearing_stays_there,
    a_second_story_starts_at_its_top,
    typing_in_a_list_picks_by_the_whole_word,
    next_keeps_the_filter,
    closed_stories_leave_no_dead_step_behind,
    the_keyboard_reaches_a_story_and_comes_back,
    live_rates_stand_apart_with_their_intervals,
    five_thousand_trials_are_drawn_a_part_at_a_time,
]
