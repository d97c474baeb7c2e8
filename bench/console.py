"""Times the console's page in Chromium: what it takes from decode, and opening a long chat.

Run it with the tests' Python, after building:  PYTHONPATH=tests python -m bench.console MODEL.gguf
"""

import argparse
import contextlib
import math
import sqlite3
import tempfile
from pathlib import Path
from typing import Any

from playwright.sync_api import Page

from bench import report
from bench.rows import SETTLING_PAIRS, Effort, Row, Target, alternate
from support.browser import SCREENS, chromium
from support.console import Console, console_of
from support.program import Program

EFFORT = Effort(SETTLING_PAIRS, row_seconds=math.inf, pair_seconds=0)
MESSAGES = 500
QUESTION = "Write a long, detailed guide to baking bread, with headings, lists and ten steps."

# From the tap to the end of the frame that shows the chat's last message.
TIME_OPENING = """([chat, words]) => new Promise((resolve) => {
    const start = performance.now();
    location.hash = `chat/${chat}`;
    const look = () => requestAnimationFrame(() =>
        document.querySelector('article:last-of-type')?.textContent.includes(words)
            ? setTimeout(() => resolve(performance.now() - start))
            : look());
    look();
})"""


def show(page: Page, console: Console, chat: int) -> None:
    page.goto(console.server.link)
    page.evaluate(f"location.hash = 'chat/{chat}'")
    page.get_by_role("button", name="Regenerate").wait_for()
    page.get_by_role("button", name="% full").wait_for()


def time_decode(page: Page, console: Console, model: str, chat: int) -> Row:
    def last_turn() -> Any:
        return console(f"GET /api/chats/{chat}")["messages"][-2:]

    def regenerate() -> list[float]:
        page.wait_for_timeout(1000)  # The browser is still busy with the page that it opened.
        console("POST /api/replies", {"chat": chat, "replaces": last_turn()[0]["id"]})
        # This takes its turn after the reply, so nothing polls or streams meanwhile.
        console("POST /v1/completions", {"model": model, "prompt": "A", "max_tokens": 1})
        return [last_turn()[1]["reply"]["tokens_per_second"]]

    def with_page() -> list[float]:
        show(page, console, chat)
        with page.expect_request(f"**/api/chats/{chat}"):  # It followed the reply to its end.
            return regenerate()

    def without_page() -> list[float]:
        page.goto("about:blank")
        return regenerate()

    measure = f"decode {last_turn()[1]['reply']['tokens']}"
    row = Row(measure, model, "tokens/s", [Target("page", "no page", 0.95)])
    return alternate(row, {"page": with_page, "no page": without_page}, EFFORT)


def lengthen(database: Path, chat: int, last_words: str) -> None:
    """Repeats the chat's one turn."""
    repeat = """INSERT INTO messages (conversation, time, role, content, reply)
        SELECT conversation, time, role, content || ?, reply FROM messages
        WHERE conversation = ? ORDER BY id LIMIT 2"""
    endings = [""] * (MESSAGES // 2 - 2) + [f"\n\n{last_words}"]
    with contextlib.closing(sqlite3.connect(database)) as connection, connection:
        connection.executemany(repeat, [(ending, chat) for ending in endings])


def time_opening(page: Page, console: Console, model: str, chat: int, last_words: str) -> Row:
    short = console.say("Hello.", settings={"max_tokens": 1})["chat"]

    def open_chat() -> list[float]:
        show(page, console, short)
        return [page.evaluate(TIME_OPENING, [chat, last_words])]

    row = Row(f"open {MESSAGES} messages", model, "ms", [Target("page", None, 300, at_most=True)])
    return alternate(row, {"page": open_chat}, EFFORT)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="a trained chat model")
    parser.add_argument("--tokens", type=int, default=512, help="the most in the reply")
    parser.add_argument("--rows", nargs="+", choices=["decode", "open"], default=["decode", "open"])
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as home, chromium() as browser:
        program = Program(Path(home))
        program("import", options.model, check=True)
        with console_of(program) as console:
            model = console("GET /api/chats/new")["model"]
            settings = {"seed": 1, "max_tokens": options.tokens}
            chat = console.say(QUESTION, settings=settings)["chat"]
            page = browser.new_page(**SCREENS["phone"])
            rows = []
            if "decode" in options.rows:
                console.events.close()
                rows.append(time_decode(page, console, model, chat))
                console.reload()
            if "open" in options.rows:
                lengthen(program.home / "palmtune.db", chat, last_words := "That is all.")
                rows.append(time_opening(page, console, model, chat, last_words))
    print(report.table(rows))


if __name__ == "__main__":
    main()
