"""Flame graphs under a real mouse and keyboard, in Chromium with no network."""

import pytest

from harness import run, workload
from harness.pictures import MARK, Picture, towers_with_function_named

ESCAPE = "\ue00c"  # as WebDriver names the key


class Graph:
    def __init__(self, browser):
        self.browser = browser

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def tooltips(self, selector="rect"):
        return self.browser.execute_script(
            "return [...document.querySelectorAll(arguments[0])].map(tip => tip.textContent)",
            f".frames {selector} title")

    def names(self, selector="rect"):
        return sorted(tooltip.rsplit(": ", 1)[0] for tooltip in self.tooltips(selector))

    def frame(self, tooltip):
        """The last whose tooltip starts so: of one stack's frames, that is the highest."""
        return self.browser.execute_script(
            "return [...document.querySelectorAll('.frames title')]"
            ".findLast(tip => tip.textContent.startsWith(arguments[0])).parentNode", tooltip)

    def share_of_width(self, tooltip):
        return self.frame(tooltip).rect["width"] / self.frame("all:").rect["width"]

    def press(self, keys):
        from selenium.webdriver import ActionChains
        ActionChains(self.browser).send_keys(keys).perform()


@pytest.fixture
def show(browser, tmp_path):
    def draw_and_open(program, command):
        run("-o", tmp_path / "x.svg", "-e", program, command=command)
        browser.get((tmp_path / "x.svg").as_uri())
        return Graph(browser)

    yield draw_and_open
    assert browser.get_log("browser") == []
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []


def test_a_click_zooms_and_the_button_resets(show):
    graph = show(f"{MARK}: count() by ustack", workload("towers", "counts", 10))
    assert graph.share_of_width("right: 20 ") == pytest.approx(2 / 6, abs=0.01)
    graph.frame("left: 50 ").click()
    assert graph.share_of_width("left: 50 ") == pytest.approx(1, abs=0.01)
    assert graph.share_of_width("right: 20 ") == pytest.approx(2 / 5, abs=0.01)
    assert graph.names().count("right") == 1 and "main" in graph.names(".caller")
    graph.find("button").click()
    assert graph.names().count("right") == 2 and not graph.names(".caller")


def test_search_marks_frames_and_counts_each_stack_once(show):
    graph = show(f"{MARK}: count() by ustack", workload("towers", "counts", 10))
    graph.press("/right")
    assert graph.names(".found") == ["right", "right"]
    assert graph.find("output").text == "matched 30 (50%)"
    graph.press("|^left")
    assert graph.find("output").text == "matched 60 (100%)"
    graph.press("(")
    assert graph.find("output").text == "matched 0 (0%)"
    graph.press(ESCAPE)
    assert not graph.names(".found") and not graph.find("output").text


@pytest.mark.parametrize("unit, amount", [("1ms", "20.3s"), ("1KiB", "19.8 MiB")])
def test_the_script_gives_the_same_figures_as_the_file(show, tmp_path, unit, amount):
    graph = show(f"{MARK}: sum(arg0) * {unit} by ustack", workload("towers", "counts", 100))
    saved = Picture((tmp_path / "x.svg").read_text())
    assert graph.tooltips() == saved.tooltips("frames")
    graph.frame("left:").click()
    assert graph.find(".details").text.startswith(f"{amount} (95.3%), itself 0")


def test_frames_too_narrow_to_draw_are_searched_and_reached(show):
    graph = show(f"{MARK}: count() by ustack", workload("towers", "forks", 4096))
    assert "mark" not in graph.names()
    graph.press("/k")
    assert graph.find("output").text == "matched 4096 (100%)"
    graph.frame("branch_zero: 128 ").click()
    assert graph.names(".found").count("mark") == 128


def test_a_rare_deep_stack_is_cut_short_until_it_is_zoomed(show):
    graph = show(f"{MARK}: count() by ustack", workload("towers", "deep", 100))
    assert graph.names().count("branch_zero") < 40
    for _ in range(4):
        graph.browser.execute_script(
            "arguments[0].dispatchEvent(new MouseEvent('click', {bubbles: true}))",
            graph.frame("branch_zero"))
    assert graph.share_of_width("mark: 1 ") == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("name, shown", [
    (b'<script>&"', '<script>&"'),
    (b"]]></metadata><script>alert(1)</script>", "]]></metadata><script>alert(1)</script>"),
    (b"a\n\x01\xff\xef\xbf\xbf \xc3\xa9;", "a\\x0a\\x01\\xff\\xef\\xbf\\xbf é;"),
])
def test_a_name_stays_text(show, tmp_path, name, shown):
    command = towers_with_function_named(name, tmp_path)
    graph = show(f"uprobe:{command[0]}:mark: count(), hist(arg0) by ustack", command)
    saved = Picture((tmp_path / "x.svg").read_text())
    assert shown in saved.texts("label") and shown in saved.texts("key")[0]
    graph.press("/" + shown[:10])
    assert graph.names(".found") == [shown]
    graph.frame(shown).click()
    assert graph.find(".details").text.endswith(shown)
    assert len(graph.browser.find_elements("css selector", "script")) == 1
