"""The page of a recording, in a browser."""

import calendar

import pytest
from harness import run
from harness.formats import WebPage
from harness.inputs.recordings import MadeUp, latencies, processes, profile, sweep

pytestmark = pytest.mark.unprivileged

START = calendar.timegm((2026, 3, 1, 3, 0, 0))
FIRST, SECOND = START + 100, START + 400
HOSTILE = "</script><img src=x>"


def a_second(second):
    name = "backup" if FIRST <= second < FIRST + 30 else \
        HOSTILE if SECOND <= second < SECOND + 20 else "db"
    return [sweep(second, *((0.2,) if name == "db" else (1.0, "saturated"))),
            processes(second, {(name, 7): 5 * 10**8}),
            latencies(second, [1_000_000 if name == "db" else 50_000_000] * 10),
            profile(second, name, {("main", f"in_{name}"): 2, ("main", "other"): 1})]


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    made = MadeUp(tmp_path_factory.mktemp("page"))
    made.segment(START, START + 200, a_second)
    made.session, made.boot = 2, "second"
    made.segment(START + 300, START + 500, a_second)
    made.incident(SECOND, SECOND + 20, "cpu is saturated",
                  {"cause": "hot-thread", "comm": HOSTILE, "summary": f"{HOSTILE} spins"})
    made.session, made.boot = 1, "first"
    made.incident(FIRST, FIRST + 30, "cpu is saturated",
                  {"cause": "cpu-saturation", "comm": "backup", "summary": "backup hogs"})
    run("report", made.folder, "-o", made.folder / "page.html")
    return made.folder / "page.html"


@pytest.fixture
def page(browser, written):
    yield WebPage(browser, written)
    assert browser.get_log("browser") == []


def names(page):
    return [row[0] for row in page.rows("#processes")]


def test_it_opens_on_the_latest_incident_and_names_stay_text(page):
    assert len(page.texts(".mark")) == 2 and len(page.texts(".seam")) == 1
    assert page.texts(".incident.current b") == ["hot-thread"]
    assert page.rows("#processes") == [[f"{HOSTILE} (PID 7)", "50%", "10s", "4 KiB", "-", "-"]]
    assert not page.texts("img") and "the machine rebooted" in page.texts("#breaks")[0]


def test_the_keyboard_selects_spans_and_zooms_the_flame_graph(page):
    from selenium.webdriver import ActionChains, Keys

    def press(*keys):
        page.browser.switch_to.active_element.send_keys(*keys)

    ActionChains(page.browser).send_keys(Keys.TAB).perform()
    press("p")
    assert names(page) == ["backup (PID 7)"]
    [counts] = page.texts(".histogram p")
    assert counts.startswith("count 300, p50 ") and float(counts.split()[3][:-3]) == pytest.approx(
        50, rel=0.02)
    assert "in_backup: 60 (66.7%)" in page.texts(".frames title")
    press(Keys.SHIFT, Keys.ARROW_RIGHT)
    assert [row[:3] for row in page.rows("#processes")] == [
        ["backup (PID 7)", "42.9%", "15s"], ["db (PID 7)", "7.14%", "2.5s"]]
    press(Keys.ENTER)
    assert not page.texts(".seam")
    press(Keys.ESCAPE)
    assert page.texts(".seam")

    for _ in range(20):
        if page.browser.switch_to.active_element.tag_name != "rect":
            ActionChains(page.browser).send_keys(Keys.TAB).perform()
    ActionChains(page.browser).send_keys(Keys.ARROW_UP, Keys.ARROW_RIGHT, Keys.ENTER).perform()
    assert [title.split(":")[0] for title in page.texts(".frames title")] == [
        "all", "db", "main", "in_db", "other"]


def test_dragging_selects_a_span(page):
    from selenium.webdriver import ActionChains

    picture = page.find("#timeline svg")
    half = picture.size["width"] // 2
    actions = ActionChains(page.browser)
    actions.move_to_element_with_offset(picture, 2 - half, 0).click_and_hold()
    actions.move_to_element_with_offset(picture, -half // 4, 0).release().perform()
    assert names(page) == ["db (PID 7)", "backup (PID 7)"]
    assert page.rows("#processes")[1][2] == "15s"


def test_it_fits_a_phone(browser, written):
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride",
                            {"width": 360, "height": 740, "deviceScaleFactor": 2, "mobile": True})
    try:
        page = WebPage(browser, written)
        page.find(".controls button").click()
        assert names(page) == ["backup (PID 7)"]
        page.find(".incident summary").click()
        assert page.find(".finding .summary").text == "backup hogs"
        assert browser.execute_script("return document.documentElement.scrollWidth") == 360
        assert 300 < page.find("#span svg").size["width"] < 360
    finally:
        browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
