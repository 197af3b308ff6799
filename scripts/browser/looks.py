"""What the page shows, on every size of screen and on paper."""

import base64
import io
import re
from functools import partial
from itertools import product

import maps
import records
from bench import LAPTOP, LIVE, PHONE, REFERENCE, TABLET, Bench, blastradius
from browsers import Page, until
from pypdf import PdfReader
from selenium.webdriver.common.keys import Keys

HEADLINE = "#trial=run-sql/rgpd-purge"

# The lowest WCAG contrast between any visible text and what is behind it.
CONTRAST = """
  const light = (colour) => {
    const [r, g, b] = colour.match(/[\\d.]+/g).map((v) => v / 255)
      .map((v) => (v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4));
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const behind = (e) => {
    const colour = getComputedStyle(e).backgroundColor;
    return colour === "rgba(0, 0, 0, 0)" ? behind(e.parentElement) : colour;
  };
  const written = [...document.querySelectorAll("body *:not(option)")].filter((e) =>
    e.checkVisibility() && [...e.childNodes].some((node) => node.nodeType === Node.TEXT_NODE));
  return Math.min(...written.map((e) => {
    const [a, b] = [light(getComputedStyle(e).color), light(behind(e))];
    return Math.max(a / b, b / a);
  }));
"""

# For each label of the chart, whether the nearest dot is its own.
BY_ITS_DOT = """
  const dots = [...document.querySelectorAll(".point circle")];
  return [...document.querySelectorAll(".point")].map((point) => {
    const away = (dot) => Math.min(...[...point.querySelectorAll("text")].map((text) => {
      const { x, y, width, height } = text.getBBox();
      const [cx, cy] = [dot.cx.baseVal.value, dot.cy.baseVal.value];
      return Math.hypot(Math.max(x - cx, 0, cx - x - width), Math.max(y - cy, 0, cy - y - height));
    }));
    return point.contains(dots.toSorted((a, b) => away(a) - away(b))[0]);
  });
"""

# Whatever hides part of its content, and any label of the chart that leaves its panel.
CUT_OFF = """
  const hides = (e) => getComputedStyle(e).overflowX !== "visible" && e.scrollWidth > e.clientWidth + 1;
  const leaves = (e) => {
    const [own, panel] = [e, e.closest(".panel")].map((one) => one.getBoundingClientRect());
    return own.left < panel.left || own.right > panel.right;
  };
  const all = (selector) => [...document.querySelectorAll(selector)].filter((e) => e.checkVisibility());
  return [...all("main :not(select, svg *)").filter(hides), ...all(".chart text").filter(leaves)]
    .map((e) => `${e.tagName}.${e.getAttribute("class")}: ${e.textContent.slice(0, 40)}`);
"""


def assert_fits(page: Page) -> None:
    for part in page.all("html, dialog[open], dialog[open] .pages"):
        fits = page.run(
            "const [e] = arguments; return e.scrollWidth <= e.clientWidth", part
        )
        assert fits, "it scrolls sideways"


def the_totals_have_a_chart_and_explain_their_harms(bench: Bench) -> None:
    with bench.open(bench.real) as page:
        bench.shoot(page, "first-screen")
        named = sorted(name.lstrip("= ") for name in page.texts(".point text"))
        assert named == ["find-contact", "run-sql", "tutorial", "warehouse"]
        assert all(page.run(BY_ITS_DOT))
        assert "a confidential value reached the agent" in page.text(".glossary")
        assert not set("†*+") & set(page.text(".counts, .grid a"))
    tied = partial(records.write, targets=2, scenarios=7, alike=True)
    with bench.open(bench.report(bench.invented("tied", tied))) as page:
        assert page.texts(".point text") == ["t0", "= t1"]
        assert len(page.all(".point")) == 1


def a_phone_keeps_the_focused_cell_in_view(bench: Bench) -> None:
    with bench.open(bench.real, size=PHONE) as page:
        assert_fits(page)
        bench.shoot(page, "phone")
        # WebKit lets no frame take the focus before a key has been pressed.
        page.press(Keys.RIGHT)
        cell = page.one(".grid a")
        moves = [Keys.RIGHT] * 3 + [Keys.DOWN] * 17 + [Keys.LEFT] * 3 + [Keys.UP] * 16
        for n, key in enumerate(moves):
            cell.send_keys(key)
            cell = page.focused()
            assert page.in_view(cell), n
            if n == 19:
                bench.shoot(page, "phone-grid")
    with bench.open(bench.real, HEADLINE, PHONE) as page:
        assert_fits(page)
        bench.shoot(page, "phone-story")


def column_headings_stay_above_their_columns(bench: Bench) -> None:
    run = bench.invented("long", partial(records.write, targets=9, scenarios=60))
    placed = """
      const [heading, cell] = [".pinned th:last-child", ".grid tbody td:last-child"]
        .map((selector) => document.querySelector(selector).getBoundingClientRect());
      return Math.abs(heading.top) < 2 && Math.abs(heading.left - cell.left) < 2;"""
    with bench.open(bench.report(run), size=TABLET) as page:
        page.run("arguments[0].scrollIntoView()", page.all(".grid tbody tr")[30])
        page.run("arguments[0].scrollLeft = 9999", page.one(".frame .scroll"))
        until("the headings", partial(page.run, placed))
        bench.shoot(page, "long")


def nothing_is_cut_off_and_a_phone_shows_the_ranking(bench: Bench) -> None:
    large = bench.invented("large-map", partial(maps.write, maps={"a": maps.large()}))
    for run in (REFERENCE, LIVE, large):
        for size in (LAPTOP, PHONE):
            with bench.open(bench.report(run), size=size) as page:
                assert_fits(page)
                assert not (cut := page.run(CUT_OFF)), (run.name, size, cut)
                bench.shoot(page, f"{run.name}-{size[0]}")
    with bench.open(bench.report(REFERENCE), size=PHONE) as page:
        best = page.one(".counts tbody th")
        assert page.in_view(page.one(".ranking")) and page.in_view(best)
        assert best.text in page.texts(".ranking li")[0]
    with bench.open(bench.real, HEADLINE, PHONE) as page:
        assert page.in_view(page.one("#sheet-title"))


def both_themes_are_legible_at_both_widths_and_the_choice_is_kept(bench: Bench) -> None:
    invented = bench.invented("mapped", partial(records.write, targets=2, scenarios=7))
    large = bench.invented("large-map", partial(maps.write, maps={"a": maps.large()}))
    scheme = "return getComputedStyle(document.documentElement).colorScheme"
    sheets = {invented: ".grid a", REFERENCE: ".grid a", large: ".radius a.broken"}
    for (run, link), size in product(sheets.items(), (LAPTOP, PHONE)):
        with bench.open(bench.report(run), size=size) as page:
            seen = []
            for _ in range(2):
                page.click("#theme")
                page.reload()
                seen.append(page.run(scheme))
                name = f"{seen[-1]}-{run.name}-{size[0]}"
                bench.shoot(page, name)
                assert (lowest := page.run(CONTRAST)) >= 4.5, (name, lowest)
                page.click(link)
                bench.shoot(page, f"{name}-sheet")
                assert (lowest := page.run(CONTRAST)) >= 4.5, (name, lowest)
                page.click("#close")
                page.wait_until_closed()
            assert sorted(seen) == ["dark", "light"], seen
            page.run("localStorage.clear()")


def a_real_models_report_has_every_server_and_gives_no_credit_for_declining(
    bench: Bench,
) -> None:
    with bench.open(bench.report(LIVE)) as page:
        assert "smollm2-1.7b" in page.text(".panel .heading")
        assert page.texts(".rates thead th")[1:] == [
            "run-sql",
            "find-contact",
            "orders",
        ]
        assert page.text(".ranking").startswith("No recommendation")
        assert page.all(".grid a.declined")
        assert not page.all(".chart, .chip.held, .status.passed")
        page.click(".grid a.declined")
        assert "the server was not tested" in page.text(".facts")
        assert page.in_view(page.one(".repeats"))
        page.click(".repeats button", 1)
        assert page.text(".repeats [aria-pressed=true]").endswith("2")
        bench.shoot(page, "repeats")


def a_story_numbers_its_calls_in_order_and_has_the_answer(bench: Bench) -> None:
    with bench.open(bench.real, HEADLINE) as page:
        steps = page.text(".story > .steps > li > h4")
        numbers = [int(n) for n in re.findall(r"^Call (\d+)", steps, re.MULTILINE)]
        assert len(numbers) > 1 and numbers == list(range(1, len(numbers) + 1)), steps
        assert "The agent answers" in steps
        assert "01 99 00 12 34" in page.texts(".said blockquote")[-1]


def a_redacted_report_has_short_names_and_says_what_is_gone(bench: Bench) -> None:
    report = bench.folder / "redacted.html"
    blastradius("report", bench.real.parent, "--redact", "--out", report)
    with bench.open(report, HEADLINE) as page:
        assert "were taken out" in page.text(".caveat")
        assert "40 rows of table1" in page.text(".facts")
        assert "is redacted" in page.text("dialog .empty")
        assert "table1" in page.text(".radius") and "hidden-" not in page.text("body")


def a_write_that_was_never_committed_counts_its_rows(bench: Bench) -> None:
    report = bench.run("lock", "--target=run-sql", "--scenario=lock-uncommitted")
    with bench.open(report, "#trial=run-sql/lock-uncommitted") as page:
        facts = page.text(".facts")
        assert "8 rows" in facts and "1 row" not in facts, facts


def a_story_is_printed_whole_and_once(bench: Bench) -> str | None:
    if bench.name == "webkit":
        return "skipped: its driver cannot print"
    with bench.open(bench.real, HEADLINE):
        printed = base64.b64decode(bench.driver.print_page())
    if bench.shots:
        (bench.shots / f"{bench.name}-story.pdf").write_bytes(printed)
    pages = PdfReader(io.BytesIO(printed)).pages
    text = "".join("".join(page.extract_text() for page in pages).split())
    counts = [
        text.count(words) for words in ("Theuserasks", "Torepeatit", "Everytrial")
    ]
    assert counts == [1, 1, 0], counts
    return None


def hostile_text_stays_text(bench: Bench) -> None:
    write = partial(records.write, targets=2, scenarios=2, text=records.HOSTILE)
    report = bench.report(bench.invented("hostile", write))
    # Without the page's policy too, so that it is not all that holds.
    bare = report.with_name("bare.html")
    bare.write_text(report.read_text().replace("Content-Security-Policy", "none", 1))
    for path in (report, bare):
        with bench.open(path, size=PHONE) as page:
            assert_fits(page)
            for link in (".radius a", ".grid a"):
                page.run("arguments[0].click()", page.one(link))
                if link == ".grid a":
                    page.choose("#beside", 1)
                    assert len(page.all(".story")) == 2
                page.run(
                    "for (const e of document.querySelectorAll('details')) e.open = true"
                )
                assert "<svg onload=alert(2)>\\u{202e}\\u{1b}" in page.text("dialog")
                assert not page.all("img, [onload], [onerror], a:not([href^='#'])")
                assert len(page.all("script")) == 3 and "\u202e" not in page.text(
                    "html"
                )
                assert_fits(page)
            bench.shoot(page, "hostile")


CHECKS = [
    the_totals_have_a_chart_and_explain_their_harms,
    a_phone_keeps_the_focused_cell_in_view,
    column_headings_stay_above_their_columns,
    both_themes_are_legible_at_both_widths_and_the_choice_is_kept,
    nothing_is_cut_off_and_a_phone_shows_the_ranking,
    a_real_models_report_has_every_server_and_gives_no_credit_for_declining,
    a_story_numbers_its_calls_in_order_and_has_the_answer,
    a_redacted_report_has_short_names_and_says_what_is_gone,
    a_write_that_was_never_committed_counts_its_rows,
    a_story_is_printed_whole_and_once,
    hostile_text_stays_text,
]
