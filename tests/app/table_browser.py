"""Real Chromium, and a person's way of using the page."""

import contextlib
import json
import shutil

import pytest

from tests.app.table_server import PATIENCE

DESKTOP = {"viewport": {"width": 1280, "height": 760}}
PHONE = {"viewport": {"width": 375, "height": 700}, "is_mobile": True, "has_touch": True}
SMALL_PHONE = {**PHONE, "viewport": {"width": 375, "height": 600}}
PHONE_ON_ITS_SIDE = {**PHONE, "viewport": {"width": 667, "height": 320}}

OTHER_NAME = "cards.test"
"""A name of the loopback that a page takes for another computer's."""

_NAMES = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")
_UNWANTED = [
    # Chromium heeds one such list, so these repeat Playwright's.
    *("HttpsUpgrades", "LensOverlay", "MediaRouter", "NetworkTimeServiceQuerying", "PaintHolding"),
    *("OptimizationHints", "AvoidUnnecessaryBeforeUnloadCheckSync", "DestroyProfileOnBrowserClose"),
    # The hidden window's own pages, and spare renderers, would nearly double the tests' CPU time.
    *("WebUIOmniboxPopup", "WebUIOmniboxAimPopup", "WebUIOmniboxFullPopup", "InitialWebUI"),
    *("PreloadTopChromeWebUI", "SpareRendererForSitePerProcess", "RenderDocument"),
]
_FLAGS = [
    f"--disable-features={','.join(_UNWANTED)}",
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"),
    *("--disable-component-update", "--disable-sync", "--no-proxy-server"),
    f"--host-resolver-rules=MAP localhost 127.0.0.1, MAP {OTHER_NAME} 127.0.0.1, "
    "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@contextlib.contextmanager
def chromium():
    how = "`apt install chromium` and `pip install playwright`, then `pytest tests/app -k web_page`"
    reason = f"the browser's tests need Chromium on PATH, and Playwright: run {how}"
    playwright = pytest.importorskip("playwright.sync_api", reason=reason)
    path = next(filter(None, map(shutil.which, _NAMES)), None)
    if path is None:
        pytest.skip(reason)
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=path, args=_FLAGS, timeout=1000 * PATIENCE)
        yield browser
        browser.close()


class Visitor:
    """A browser of its own. It notes each error, and each address and frame on the wire."""

    def __init__(self, browser, device=DESKTOP):
        self.context = browser.new_context(**device, reduced_motion="reduce")
        self.context.set_default_timeout(1000 * PATIENCE)
        self.context.add_init_script("try { localStorage.pace ??= 'instant' } catch {}")
        self.page = page = self.context.new_page()
        self.errors, self.addresses, self.frames = [], [], []
        page.on("pageerror", lambda error: self.errors.append(str(error)))
        page.on("console", lambda line: line.type == "error" and self.errors.append(line.text))
        page.on("request", lambda request: self.addresses.append(request.url))
        page.on("websocket", self._opened)

    def _opened(self, socket):
        self.addresses.append(socket.url)
        socket.on("framereceived", lambda frame: self.frames.append(frame))

    def forget_all(self):
        self.page.evaluate("localStorage.clear(); sessionStorage.clear()")
        self.page.goto("about:blank")
        self.errors, self.addresses, self.frames = [], [], []

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()

    def sit_down(self):
        """Answer that an invitation is this person's."""
        self.page.get_by_role("button", name="Sit down as").click()
        return self

    def double_click(self, name):
        self.page.get_by_role("button", name=name, exact=True).dblclick()

    def heard(self, kind):
        """The messages of one type that the page has had."""
        messages = map(json.loads, self.frames)
        return [message for message in messages if message["type"] == kind]

    def wait(self, *states, move=0):
        """Wait until every step up to `move` has been shown. Returns the state and the move."""
        found = self.page.wait_for_function(
            """([states, least]) => {
                const { state, move } = document.body.dataset;
                return states.includes(state) && +move >= least && [state, +move];
            }""",
            arg=[states, move],
            polling=20,
        )
        return found.json_value()

    def click(self, selector):
        """A real click at the element's middle, for a tenth of the CPU time of `locator.click`."""
        where = self.page.eval_on_selector(
            selector,
            """element => {
                element.scrollIntoView({ block: "nearest" });
                const box = element.getBoundingClientRect();
                return [box.x + box.width / 2, box.y + box.height / 2];
            }""",
        )
        self.page.mouse.click(*where)

    def ask(self, turn=0):
        """Click a card, and then a player."""
        cards = '.hand button[aria-disabled="false"]'
        self.click(f"{cards} >> nth={turn % self.page.locator(cards).count()}")
        self.click('.opponents button[aria-disabled="false"]')

    def hand(self):
        return self.page.eval_on_selector_all(".hand .rank", "all => all.map(one => one.ariaLabel)")

    def log(self):
        return self.page.locator("#log p").all_text_contents()

    def see(self, text):
        self.page.get_by_text(text).filter(visible=True).first.wait_for()

    def reload(self, *states):
        self.page.reload()
        return self.wait(*states)

    def in_view(self, selector):
        """Whether there are such elements, each whole on the screen with nothing over it."""
        return self.page.eval_on_selector_all(
            selector,
            """all => all.length > 0 && all.every(one => {
                const { x, y, width, height } = one.getBoundingClientRect();
                return x >= 0 && y >= -1 && x + width <= innerWidth && y + height <= innerHeight + 1
                    && one.contains(document.elementFromPoint(x + width / 2, y + height / 2));
            })""",
        )

    def allow(self, *problems):
        """Forget the errors that a test has caused on purpose."""
        self.errors = [error for error in self.errors if not any(p in error for p in problems)]
