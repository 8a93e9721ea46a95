import re
import shlex
import shutil
from dataclasses import replace

import pandas as pd
import pytest
from helpers import cli, groups, stored, unavailable
from marionette_driver.marionette import Marionette
from servers import free_port

import segmentation

HOSTILE = '<img src=x onerror="document.title=1"></script><a href="#">{{7*7}}%{x}'
CUT_OFF = """[...document.querySelectorAll('td, dd, .chart text')].filter(each => {
    const box = each.getBoundingClientRect();
    return box.width && (box.left < 0 || box.right > document.documentElement.clientWidth);
}).map(each => each.textContent)"""
LIGHTNESS = "Number(getComputedStyle(document.querySelector('{}')).{}.match(/\\d+/)[0])"
MAP = "document.getElementById('customer-map')"


@pytest.fixture(scope="module")
def refit(shop, tmp_path_factory):
    folder = tmp_path_factory.mktemp("refit")
    segmentation.segment(shop, k=9, as_of="2024-11-30").save(folder)
    segmentation.segment(shop, k=12, previous=folder, profile="Country").save(folder)
    return folder


def test_the_maps_controls(open_page, shop_run):
    page = open_page(shop_run / "report.html")
    page.locator("#customer-map").scroll_into_view_if_needed()
    dot = page.locator("#customer-map .point").first.bounding_box()
    page.mouse.move(dot["x"] + dot["width"] / 2, dot["y"] + dot["height"] / 2)
    assert re.search(r"Days since last purchase: \d+.*Orders: \d+", page.text_content(".hovertext"))
    whole, dots = page.evaluate(f"{MAP}.layout.xaxis.range"), page.locator("#customer-map .point")
    everyone = dots.count()
    page.get_by_role("button", name="Zoom in").press("Enter")
    assert page.evaluate(f"{MAP}.layout.xaxis.range")[1] < whole[1]
    page.get_by_role("button", name="Champions").press("Space")
    assert page.evaluate(f"{MAP}.data.map(trace => trace.visible)")[0] is False
    page.get_by_role("button", name="Reset").click()
    assert (page.evaluate(f"{MAP}.layout.xaxis.range"), dots.count()) == (whole, everyone)
    ticks = page.evaluate(f"{MAP}.layout.xaxis")
    leftmost = min(x for trace in page.evaluate(f"{MAP}.data") for x in trace["x"])
    assert leftmost == ticks["tickvals"][ticks["ticktext"].index("0")]


def test_a_phone_in_the_dark(open_page, refit, tastes_run):
    for run in (refit, tastes_run):
        page = open_page(run / "report.html", 390, color_scheme="dark")
        page.locator("#analysts summary").press("Enter")
        page.wait_for_function(f"!{CUT_OFF}.length")
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        assert page.evaluate(LIGHTNESS.format("body", "backgroundColor")) < 50
        assert page.evaluate(LIGHTNESS.format("#shares .ytick text", "fill")) > 200
        assert all(
            len(chart.get_attribute("aria-label")) > 30 for chart in page.locator(".chart").all()
        )


def test_print(open_page, refit):
    page = open_page(refit / "report.html", color_scheme="dark")
    assert page.pdf(prefer_css_page_size=True).count(b"/MediaBox [0 0 59") > 3  # A4
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 703, "height": 1000})
    assert page.evaluate(CUT_OFF) == []
    assert page.evaluate(LIGHTNESS.format("body", "backgroundColor")) == 255
    style = "getComputedStyle(document.querySelector('{}')).{}"
    rules = [(".swatch", "printColorAdjust"), ("h2", "breakAfter"), ("figure", "breakInside")]
    assert [page.evaluate(style.format(*rule)) for rule in rules] == ["exact", "avoid", "avoid"]
    assert page.locator("[data-toggle]").first.is_visible()


def test_firefox(shop_run, tmp_path):
    if not (program := shutil.which("firefox-esr") or shutil.which("firefox")):
        unavailable("needs Firefox on the PATH")
    dark = {"ui.systemUsesDarkTheme": 1, "layout.css.prefers-color-scheme.content-override": 0}
    log = str(tmp_path / "log")
    firefox = Marionette(bin=program, port=free_port(), headless=True, prefs=dark, gecko_log=log)
    try:
        firefox.start_session()
        # Its windows cannot be as narrow as a phone, but a frame can.
        shutil.copy(shop_run / "report.html", tmp_path)
        (tmp_path / "phone.html").write_text('<iframe src="report.html" width="390" height="800">')
        firefox.navigate((tmp_path / "phone.html").as_uri())
        assert firefox._send_message("WebDriver:Print", {}, key="value").startswith("JVBER")  # %PDF
        firefox.switch_to_frame(0)

        def evaluate(script):
            return firefox.execute_script(f"return {script}", sandbox=None)

        whole = evaluate(f"{MAP}.layout.xaxis.range")
        firefox.find_element("css selector", "[data-zoom]").click()
        firefox.find_element("css selector", "[data-toggle]").click()
        assert evaluate(f"[{MAP}.layout.xaxis.range[1] < {whole[1]}, {MAP}.data[0].visible]") == [
            True,
            False,
        ]
        firefox.find_element("id", "reset").click()
        assert evaluate(f"{MAP}.layout.xaxis.range") == whole
        assert evaluate(CUT_OFF) == []
        assert evaluate(LIGHTNESS.format("body", "backgroundColor")) < 50
    finally:
        firefox.cleanup()


def test_a_refit_shows_its_moves(open_page, refit):
    page = open_page(refit / "report.html")
    text = page.inner_text("#changes")
    assert all(
        words in text
        for words in ("was not there before", "The largest move", "Not yet a customer")
    )
    assert page.inner_text("#moves tr:last-child td:last-child") == f"{len(stored(refit)):,}"
    assert pd.read_csv(refit / "segments.csv").colour.is_unique


def test_text_stays_text_and_no_id_appears(open_page, frame, shop_result, tmp_path):
    ids = "secret-" + frame.CustomerID.astype("Int64").astype("string")
    log = frame.assign(CustomerID=ids, Description=HOSTILE + frame.Description, Currency=HOSTILE)
    first, *others = shop_result.model.segments
    model = replace(shop_result.model, segments=(replace(first, name=HOSTILE), *others))
    (result := segmentation.assign(log, model)).save(tmp_path)
    page = open_page(tmp_path / "report.html")
    assert page.title().startswith("Customer segments")
    assert page.locator("img, .chart a").count() == 0
    assert page.inner_text("#segments").count(HOSTILE) > 3
    assert "secret-" not in (tmp_path / "report.html").read_text()
    assert (tmp_path / "report.html").stat().st_size < 6_000_000
    assert "<img" not in result._repr_html_()


def test_a_cards_command_makes_a_campaign_that_gets_a_page(open_page, shop, tmp_path):
    segmentation.segment(shop, k=5, as_of="2024-09-30").save(tmp_path)
    command = shlex.split(open_page(tmp_path / "report.html").inner_text("article pre"))
    cli(*command[1:], cwd=tmp_path)
    campaign = tmp_path / command[-1]
    assert len(groups(campaign)) == (stored(tmp_path).segment == 0).sum()
    segmentation.measure(campaign, shop)
    page = open_page(campaign / "effect.html", 390)
    assert "cannot tell" in page.inner_text(".verdict")
    assert page.evaluate(CUT_OFF) == []


def test_a_tiny_log_says_that_it_cannot_tell(open_page, tmp_path):
    log = pd.DataFrame(
        {"customer": list("abc"), "date": "2024-01-02", "amount": ["£1", "£2", "£3"]}
    )
    segmentation.segment(log, k=3, features="monetary").save(tmp_path)
    page = open_page(tmp_path / "report.html")
    assert re.match("Partly.*too short", page.inner_text("#evidence .verdict"))
    assert page.inner_text("#revenue") == "£6.00"
    assert "1 customers" not in page.inner_text("main")
