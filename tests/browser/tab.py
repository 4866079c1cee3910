"""A browser tab on the dashboard, read and driven as an operator would."""

import base64
import json
import shutil

from harness import eventually
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select

PAGES = ["overview", "fleet", "tenants", "keys", "usage", "cache", "rollouts", "decisions", "playground"]
CONTROLS = {"button", "link", "textbox", "searchbox", "combobox", "checkbox", "slider", "meter", "image", "table"}


def start_chromium():
    browser, driver = shutil.which("chromium"), shutil.which("chromedriver")
    assert browser and driver, "install Debian's chromium and chromium-driver"
    options = webdriver.ChromeOptions()
    options.binary_location = browser
    # The sandbox cannot start as root or in most containers. No name resolves, so the browser stays on loopback.
    flags = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage", "--hide-scrollbars"]
    for flag in [*flags, "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]:
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    return webdriver.Chrome(options, webdriver.ChromeService(driver))


class Tab:
    def __init__(self, driver):
        self.driver = driver
        self.origins = set()
        self.expected_failures = []
        self.emulate()

    def emulate(self, width=1360, theme="light"):
        screen = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False}
        scheme = {"name": "prefers-color-scheme", "value": theme}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": [scheme]})

    def set_offline(self, offline):
        self.driver.set_network_conditions(offline=offline, latency=0, throughput=-1)

    def open(self, router, page):
        origin = f"http://127.0.0.1:{router.admin_port}/"
        self.origins.add(origin)
        self.driver.get(f"{origin}#/{page}")
        self.await_page(page.split("?")[0])

    def await_page(self, page):
        eventually(
            lambda: self.text("h1").lower() == page and self.script("!document.querySelector('.stack[aria-busy=true]')")
        )

    def script(self, expression, *arguments):
        return self.driver.execute_script(f"return {expression}", *arguments)

    def find(self, selector):
        return eventually(lambda: self.driver.find_elements(By.CSS_SELECTOR, selector))[0]

    def texts(self, selector):
        """What is visible of each match, with its white space collapsed."""
        visible = "[...document.querySelectorAll(arguments[0])].filter(e => e.checkVisibility()).map(e => e.innerText)"
        return [" ".join(text.split()) for text in self.script(visible, selector)]

    def text(self, selector="main"):
        return " ".join(self.texts(selector))

    def sees(self, wanted, selector="main"):
        """Waits for the text, since pages refresh by themselves."""
        try:
            return eventually(lambda: wanted in self.text(selector), seconds=15)
        except AssertionError:
            raise AssertionError(f"{wanted!r} is not in {self.text(selector)!r}") from None

    def pairs(self, selector):
        """Terms and their values, read in one go since a refresh can come at any time."""
        texts = self.texts(f"{selector} :is(dt, dt + dd)")
        return dict(zip(texts[::2], texts[1::2], strict=True))

    def figures(self, within="main"):
        return self.pairs(f"{within} .figure")

    def facts(self, within):
        return self.pairs(f"{within} .facts")

    def rows(self, table):
        """Each row as a dictionary, by its columns' titles."""
        titles, cells = (self.texts(f"table[aria-label='{table}'] {tag}") for tag in ("th", "td"))
        return [dict(zip(titles, cells[at:], strict=False)) for at in range(0, len(cells), len(titles) or 1)]

    def press(self, label):
        """Clicks the button or link with this name; that of the dialog, if one is open."""
        candidates = "[...(document.querySelector('dialog[open]') ?? document).querySelectorAll('button, a')]"
        named = f"{candidates}.find(e => (e.ariaLabel ?? e.innerText) === arguments[0])"
        eventually(lambda: self.script(named, label)).click()

    def act(self, action, target):
        self.press(f"{action} {target}")
        self.press(action)
        eventually(lambda: not self.texts("dialog"))

    def choose(self, selector, value):
        Select(self.find(selector)).select_by_value(value)

    def paste(self, selector, text):
        """The driver cannot type characters beyond the first plane."""
        self.script("arguments[0].select()", self.find(selector))
        self.driver.execute_cdp_cmd("Input.insertText", {"text": text})

    def type(self, *keys):
        webdriver.ActionChains(self.driver, duration=0).send_keys(*keys).perform()

    def focused(self):
        return self.driver.switch_to.active_element.accessible_name

    def unnamed_controls(self):
        """The roles of those that a screen reader would have no name for."""
        nodes = self.driver.execute_cdp_cmd("Accessibility.getFullAXTree", {})["nodes"]
        named = [(node["role"]["value"], node.get("name", {}).get("value")) for node in nodes if not node["ignored"]]
        return [role for role, name in named if role in CONTROLS and not name]

    def screenshot(self, path):
        width, height = self.script("[innerWidth, document.documentElement.scrollHeight]")
        whole = {"captureBeyondViewport": True, "clip": {"x": 0, "y": 0, "width": width, "height": height, "scale": 1}}
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(base64.b64decode(self.driver.execute_cdp_cmd("Page.captureScreenshot", whole)["data"]))

    def close(self):
        """Also checks that the console is clean, and that no request left the router's origin."""
        self.driver.get("about:blank")
        console = [entry["message"] for entry in self.driver.get_log("browser")]
        events = [json.loads(entry["message"])["message"] for entry in self.driver.get_log("performance")]
        urls = [e["params"]["request"]["url"] for e in events if e["method"] == "Network.requestWillBeSent"]
        assert [line for line in console if not any(known in line for known in self.expected_failures)] == []
        assert urls or not self.origins
        # Chromium draws a date field's icon from a data: URL, which goes nowhere.
        assert [url for url in urls if not url.startswith((*self.origins, "data:"))] == []
