"""The report in a real browser, and a front in a notebook."""

import shutil
from pathlib import Path

import pytest
from helpers import sensor_table
from playwright.sync_api import sync_playwright

from nearsense import compress, tune

HOSTILE = {"sit": "</script><img src=x onerror=window.hit=1>", "walk": '"><b>walk'}


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def opened(browser):
    """Opens a report, and fails the test on a console error or a request for anything else."""
    page, problems = browser.new_page(), []
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))
    page.on("pageerror", lambda error: problems.append(error))
    page.on("request", lambda each: each.is_navigation_request() or problems.append(each.url))

    def open_report(path):
        page.goto(Path(path).resolve().as_uri())
        page.wait_for_selector(".chart .point")
        return page

    yield open_report
    page.close()
    assert problems == []


def test_choosing_a_point_by_row_or_on_the_chart(opened, walks_run, walks_front):
    page, first = opened(walks_run / "report.html"), walks_front.points[0]
    shown = page.locator(".detail:visible")
    assert f"{100 * walks_front.recommended.test_accuracy:.1f} %" in page.inner_text(".answer")
    assert shown.get_attribute("data-id") == walks_front.recommended_id != "p0"
    page.click("tr[data-id=p0]")
    for fact in ("--point p0 -o firmware", f"{first.flash_bytes:,} bytes", "Accuracy by subject"):
        assert fact in shown.inner_text()
    box = page.locator(".trace:has(.errorbar)").first.locator(".point").nth(1).bounding_box()
    page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2, delay=100)
    page.wait_for_selector(".detail[data-id=p1]:visible")
    ring = page.eval_on_selector(".chart", "chart => chart.data.at(-1).x")
    assert ring == [walks_front.points[1].power]
    page.set_viewport_size({"width": 375, "height": 700})
    page.wait_for_function("document.documentElement.scrollWidth <= 375")


def test_hostile_text_stays_text_in_a_comparison(opened, command):
    table = sensor_table().replace(HOSTILE).rename(columns={"gyro": "<i>gyro"})
    tune(table, method="paper").save("<b>one")
    compress(table, measurements=2, head="lda").save("it's two")
    assert command("report", "<b>one", "it's two").stdout == "comparison.html\n"
    page = opened("comparison.html")
    assert all(text in page.inner_text(".detail:visible") for text in HOSTILE.values())
    assert "<b>one: fixed settings" in page.locator(".legend").first.text_content()
    assert page.evaluate("[window.hit, document.querySelectorAll('b, i, img').length]") == [None, 0]
    Path("mine.html").write_text("mine")
    assert command("report", "<b>one", "-o", "mine.html").returncode == 2


def test_images_show_their_patterns(opened, tmp_path):
    compress("digits", measurements=5, sensing="lfsr", head="lda").save(tmp_path)
    widths = opened(tmp_path / "report.html").eval_on_selector_all(
        ".pattern", "images => images.map(image => image.naturalWidth)"
    )
    assert widths == [8] * 5


def test_a_front_in_a_notebook(walks_front):
    powers = [point.power for point in walks_front.points]
    assert walks_front.to_frame()["power"].to_list() == powers
    assert powers in [list(trace.x) for trace in walks_front.plot().data]
    assert walks_front._repr_html_().count("<tr") == 1 + len(powers) + len(walks_front.policies)
