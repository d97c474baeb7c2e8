"""A browser at the console's page, against the real server."""

from collections.abc import Callable, Iterator
from pathlib import Path

import pytest
from playwright.sync_api import Browser

from support.browser import SCREENS, chromium
from support.chatting import troupe
from support.console import Console, console_of
from support.hub import Hub
from support.library import drop
from support.program import Program
from support.visit import Visit


# Playwright's event loop runs for as long as this does, and must not reach other suites.
@pytest.fixture(scope="module")
def browser() -> Iterator[Browser]:
    with chromium() as browser:
        yield browser


@pytest.fixture
def console(palmtune: Program, hub: Hub) -> Iterator[Console]:
    with console_of(palmtune) as console:
        yield console


@pytest.fixture
def actor(palmtune: Program, tmp_path: Path) -> Path:
    """The library's one model, which says the lines of support/chatting.py."""
    return drop(palmtune, "actor.gguf", troupe(tmp_path / "actor.gguf").read_bytes())


@pytest.fixture
def visit(browser: Browser, console: Console) -> Iterator[Callable[..., Visit]]:
    """Opens the link that `serve` prints. The test fails on any error or stray request."""
    visits: list[Visit] = []

    def open_page(screen: str = "phone", address: str = console.server.link) -> Visit:
        context = browser.new_context(**SCREENS[screen], reduced_motion="reduce")
        context.grant_permissions(["clipboard-read", "clipboard-write"])
        visits.append(Visit(context.new_page(), address))
        return visits[-1]

    yield open_page
    for user in visits:
        user.page.context.close()
    assert [(user.errors, user.strays) for user in visits] == [([], [])] * len(visits)
