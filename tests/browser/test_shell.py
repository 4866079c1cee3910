"""What holds on every page: text stays text, the keyboard and small screens work, and failures are shown."""

from pathlib import Path

import pytest
from harness import SECRET, chat, eventually, key_of
from scenes import HOSTILE, PROMPTS
from selenium.webdriver import Keys
from tab import PAGES

# Anything that scrolls sideways, be it the page or a table in it.
TOO_WIDE = """[document.documentElement, ...document.querySelectorAll('.table, .card, dialog')]
    .filter(e => e.scrollWidth > e.clientWidth).map(e => e.className || e.tagName)"""


def brightness(tab):
    colour = tab.script("getComputedStyle(document.body).backgroundColor")
    return sum(map(int, colour.removeprefix("rgb(").removesuffix(")").split(","))) / 3


def test_markup_in_names_and_prompts_stays_text(tab, serve):
    config = {"secret": SECRET, "tenants": [{"name": HOSTILE, "api_keys": ["key-a"]}]}
    rules = [{"name": HOSTILE, "then": {"prompt": "shop"}}]
    rollouts = [{"name": HOSTILE, "weight": 0.5, "prompt": "shop", "version": "v2"}]
    router = serve(prompts=PROMPTS, rules=rules, rollouts=rollouts, **config)
    router.send(chat(HOSTILE), headers={**key_of("a"), "x-request-id": "one"})
    router.audit(1)

    def stays_text(selector):
        tab.sees(HOSTILE, selector)
        return tab.script("document.images.length") == 1 and tab.driver.title != "run"

    for page, button in (
        ("tenants", f"Forget {HOSTILE}"),
        ("rollouts", f"Promote {HOSTILE}"),
        ("decisions", "Why one"),
    ):
        tab.open(router, page)
        assert stays_text("main")
        tab.press(button)
        assert stays_text("dialog")
    tab.open(router, "playground")
    tab.paste("textarea", f"{HOSTILE} jo@example.com </mark></pre>{HOSTILE}")
    assert stays_text(".quoted") and stays_text("pre")


def test_the_keyboard_alone_drains_a_replica(tab, serve):
    router = serve()
    drain = f"Drain {router.replicas[0].url}"

    def tab_to(name):
        for _ in range(12):
            tab.type(Keys.TAB)
            if tab.focused() == name:
                return
        pytest.fail(f"Tab does not reach {name!r}")

    tab.open(router, "overview")
    tab.type(Keys.TAB)
    assert tab.focused() == "Skip to the content"
    tab_to("Fleet")
    tab.type(Keys.ENTER)
    tab.await_page("fleet")
    assert tab.script("document.activeElement.tagName") == "H1"
    tab_to(drain)
    assert tab.script("getComputedStyle(document.activeElement).outlineStyle") == "solid"

    # A refresh must leave the focus where it is.
    router.send(chat("Some text. " * 99))
    eventually(lambda: tab.figures()["Cached tokens"] != "0")
    assert tab.focused() == drain
    tab.type(Keys.ENTER)
    assert tab.focused() == "Cancel"
    tab.type(Keys.TAB, Keys.ENTER)
    tab.sees("drained")


@pytest.mark.parametrize(("width", "theme"), [(1360, "light"), (1024, "dark"), (340, "light")])
def test_every_page_fits_the_screen_and_names_its_controls(tab, busy, request, width, theme):
    tab.emulate(width, theme)
    for page in PAGES:
        tab.open(busy, page)
        if page == "playground":
            tab.press("Personal data")
            tab.find("mark")
        if folder := request.config.getoption("--screenshots"):
            tab.screenshot(Path(folder) / f"{page}-{theme}-{width}.png")
        assert tab.script(TOO_WIDE) == [], page
        assert tab.unnamed_controls() == [], page
    assert (brightness(tab) < 128) == (theme == "dark")


def test_a_chosen_theme_beats_the_systems_and_is_remembered(tab, serve):
    tab.emulate(theme="dark")
    tab.open(serve(), "fleet")
    tab.choose("#theme", "light")
    assert brightness(tab) > 128
    tab.driver.refresh()
    tab.await_page("fleet")
    assert brightness(tab) > 128
    tab.choose("#theme", "system")
    assert brightness(tab) < 128


def test_a_lost_router_is_reported_until_it_answers_again(tab, serve, request):
    router = serve()
    tab.expected_failures = ["net::ERR_"]
    tab.open(router, "fleet")
    request.addfinalizer(lambda: tab.set_offline(False))
    tab.set_offline(True)
    tab.sees("Reckon does not answer", "[role=alert]")
    assert tab.text("#connection") == "Not updating" and tab.figures()["Replicas up"] == "1 of 1"
    tab.set_offline(False)
    tab.sees("Live", "#connection")
    assert not tab.texts("[role=alert]")

    router.stop()
    tab.press("Decisions")
    tab.sees(f"Reckon does not answer at 127.0.0.1:{router.admin_port}", "[role=alert]")
    assert "No requests yet" not in tab.text()
