"""The console in a real browser, used as a person would."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.harness import ADMIN_KEY, NODE_MODULES, eventually, to_csv

AXE = NODE_MODULES / "axe-core" / "axe.min.js"
MARKUP = "<img src=x onerror=alert(1)>"
PHONE, DESK = {"width": 390, "height": 800}, {"width": 1200, "height": 800}
_VIOLATIONS = """async () => (await axe.run({resultTypes: ["violations"]})).violations
  .filter(x => ["serious", "critical"].includes(x.impact)).map(x => [x.id, x.nodes[0].html])"""
_OFF_SCREEN = """() => [...document.querySelectorAll("html, main button, main .button, nav a")]
  .filter(x => !x.closest(".dense") && x.checkVisibility())
  .filter(x => Math.max(x.getBoundingClientRect().right, x.scrollWidth) > innerWidth + 1)
  .map(x => x.textContent.slice(0, 40))"""
expect.set_options(timeout=60_000)


class Console:
    """Any error in the browser's log, but that of a refused request, is a fault."""

    def __init__(self, page, folder, downloads):
        self.page, self._folder, self._downloads, self.faults = page, folder, downloads, []
        page.on("console", self._note)
        page.on("pageerror", lambda error: self.faults.append(str(error)))
        page.on("dialog", lambda dialog: (self.faults.append("alert"), dialog.dismiss()))
        page.set_default_timeout(60_000)

    def _note(self, message):
        if message.type == "error" and not re.search(r"status of 4\d\d", message.text):
            self.faults.append(message.text)

    def sign_in(self, url, key=ADMIN_KEY):
        self.url = str(url).rstrip("/")
        self.page.goto(self.url)
        self.fill({"Key": key})
        self.page.keyboard.press("Enter")
        expect(self.page.get_by_role("heading", name="Models", exact=True)).to_be_visible()

    def go(self, address):
        self.page.evaluate("address => { location.hash = address }", f"#/{address}")

    def control(self, name):
        """The first button or link of this name, or else a fold's heading."""
        named = [self.page.get_by_role(x, name=name, exact=True) for x in ("button", "link")]
        return (
            named[0]
            .or_(named[1])
            .or_(self.page.locator("summary").get_by_text(name, exact=True))
            .first
        )

    def click(self, *names):
        for name in names:
            self.control(name).click()

    def double_click(self, name):
        """With a pause in which the first click's work can end, as a person makes."""
        (control := self.control(name)).hover()
        control.click()
        self.page.wait_for_timeout(150)
        self.page.mouse.down(click_count=2)
        self.page.mouse.up(click_count=2)
        # A further click at once would count as a part of it.
        self.page.wait_for_timeout(500)

    def confirm(self, verb):
        self.page.get_by_role("dialog").get_by_role("button", name=verb, exact=True).click()

    def field(self, label):
        return self.page.get_by_label(label, exact=True).and_(self.page.locator("input, select"))

    def fill(self, values):
        """A text is typed, or chosen by its beginning. True and False tick a box."""
        for label, value in values.items():
            field = self.field(label)
            if isinstance(value, bool):
                field.set_checked(value)
            elif field.evaluate("x => x.tagName") == "SELECT":
                option = field.locator("option", has_text=re.compile(f"^{re.escape(value)}")).first
                field.select_option(index=option.evaluate("x => x.index"))
            else:
                field.fill(value)

    def file(self, name, content):
        (path := self._folder / name).write_bytes(
            to_csv(content) if isinstance(content, list) else content
        )
        return path

    def choose_file(self, name, content, label="Drop a file here"):
        field = self.page.locator(".file", has_text=label).first.locator("input")
        field.set_input_files(self.file(name, content))

    def upload(self, name, content):
        self.choose_file(name, content)
        self.click("Upload")
        self.sees("Train a model")

    def download(self, name):
        """Firefox tells its driver of no download, so the browser's folder is watched."""
        before = set(self._downloads.iterdir())
        self.click(name)

        def whole():
            self.page.wait_for_timeout(50)
            new = set(self._downloads.iterdir()) - before
            return not any(x.suffix in (".part", ".crdownload") for x in new) and new

        return eventually(whole).pop()

    def sees(self, *texts):
        for text in texts:
            expect(self.page.get_by_text(text).filter(visible=True).first).to_be_visible()

    def sees_no(self, text):
        expect(self.page.get_by_text(text).filter(visible=True)).to_have_count(0)

    def card(self, title):
        return self.page.locator(".card", has=self.page.get_by_role("heading", name=title))

    def audit(self):
        """Nothing lies beside the screen, and an accessibility checker finds nothing serious."""
        expect(self.page.locator(".loading")).to_have_count(0)
        assert self.page.evaluate(_OFF_SCREEN) == [], self.page.url
        if not AXE.exists():
            pytest.skip("needs the console's tools: run `make lint` with Node.js 26")
        if not self.page.evaluate("() => 'axe' in window"):
            self.page.evaluate(AXE.read_text())
        assert self.page.evaluate(_VIOLATIONS) == [], self.page.url
