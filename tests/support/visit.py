"""A user at the console's page, and what must hold wherever they are."""

from pathlib import Path
from urllib.parse import urlsplit

from playwright.sync_api import Locator, Page, expect

from support.places import CHECKOUT
from support.server import PATIENCE_SECONDS

AXE = CHECKOUT / "web" / "node_modules" / "axe-core" / "axe.min.js"

VIOLATIONS = """async (options) =>
    (await axe.run({ ...options, resultTypes: ['violations'], preload: false })).violations
        .filter(({ impact }) => impact === 'serious' || impact === 'critical')
        .flatMap(({ id, nodes }) => nodes.map(({ html }) => `${id}: ${html}`))"""

# A label's whole area works its control. A link in a sentence is as tall as its line.
SMALL_TARGETS = """() =>
    [...document.querySelectorAll('a, button, input, textarea, summary')]
        .filter((control) => control.checkVisibility() && !control.matches('.markdown a'))
        .filter((control) => {
            const { width, height } = (control.closest('label') ?? control).getBoundingClientRect();
            return Math.min(width, height) < 43.99;
        })
        .map((control) => control.outerHTML)"""

TOO_WIDE = """() =>
    [...document.querySelectorAll('html, .page, .thread, .sheet-body')]
        .filter((part) => part.scrollWidth > part.clientWidth)
        .map((part) => part.className)"""

expect.set_options(timeout=PATIENCE_SECONDS * 1000)


class Visit:
    """Collects every error in the browser's console, and every request to another origin."""

    def __init__(self, page: Page, address: str) -> None:
        self.page = page
        self.origin = urlsplit(address)[:2]
        self.errors: list[str] = []
        self.strays: list[str] = []
        page.set_default_timeout(PATIENCE_SECONDS * 1000)
        page.on("console", lambda line: line.type == "error" and self.errors.append(line.text))
        page.on("pageerror", lambda error: self.errors.append(error.stack or error.message))
        page.on("dialog", lambda dialog: self.errors.append(f"a script ran: {dialog.message}"))
        page.on("request", lambda request: self._note(request.url))
        page.goto(address)

    def _note(self, url: str) -> None:
        if urlsplit(url.removeprefix("blob:"))[:2] != self.origin:
            self.strays.append(url)

    def allow_errors(self, *words: str) -> None:
        """Chromium reports each request that fails, also those that a test makes fail."""
        self.errors[:] = [error for error in self.errors if not any(w in error for w in words)]

    def button(self, name: str) -> Locator:
        return self.page.get_by_role("button", name=name, exact=True)

    def tap(self, *names: str) -> None:
        for name in names:
            self.button(name).click()

    def row(self, words: str) -> Locator:
        return self.page.locator("dialog .row, main:not(:has(dialog)) .row", has_text=words).first

    def go(self, tab: str) -> None:
        self.page.get_by_role("link", name=tab).click()

    def sees(self, text: str) -> None:
        expect(self.page.get_by_text(text).filter(visible=True).first).to_be_visible()

    def is_told(self, *texts: str) -> None:
        for text in texts:
            expect(self.page.get_by_role("alert")).to_contain_text(text)
        expect(self.page.get_by_role("alert")).to_be_in_viewport(ratio=0.99)

    def choose_files(self, button: str, *paths: Path) -> None:
        with self.page.expect_file_chooser() as chooser:
            self.tap(button)
        chooser.value.set_files(paths)

    def saved_by(self, button: str) -> Path:
        with self.page.expect_download() as download:
            self.button(button).first.click()
        return download.value.path()

    @property
    def box(self) -> Locator:
        return self.page.get_by_role("textbox", name="Message")

    @property
    def replies(self) -> Locator:
        return self.page.get_by_role("article", name="Reply")

    def send(self, text: str) -> None:
        self.box.fill(text)
        self.tap("Send")

    def say(self, text: str) -> Locator:
        """The last reply, once the turn is over."""
        self.send(text)
        expect(self.button("Regenerate")).to_be_enabled()
        return self.replies.last

    def audit(self) -> None:
        """Checks what is on the screen for accessibility, in both themes."""
        page = self.page
        if not page.evaluate("'axe' in window"):
            page.evaluate(AXE.read_text())
        page.emulate_media(color_scheme="dark")
        assert page.evaluate(VIOLATIONS, {"runOnly": ["color-contrast"]}) == []
        page.emulate_media(color_scheme="light")
        assert page.evaluate(VIOLATIONS, {}) == []
        assert page.evaluate(SMALL_TARGETS) == []
        assert page.evaluate(TOO_WIDE) == []
