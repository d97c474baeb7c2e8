"""Real models' chat templates against Jinja2."""

import pytest

from support.templates import by_jinja, by_us

TOOLS = [
    {
        "type": "function",
        "function": {
            "name": "weather",
            "description": 'The "weather" in a city <today>, in °C or °F',
            "parameters": {
                "type": "object",
                "properties": {
                    "city": {"type": "string", "description": "Where"},
                    "unit": {"type": "string", "enum": ["C", "F"], "description": "Scale"},
                    "days": {"type": "array", "items": {"type": "integer"}, "description": "When"},
                    "near": {
                        "type": "object",
                        "description": "A point",
                        "properties": {"lat": {"type": "number", "minimum": -90.0}},
                        "required": ["lat"],
                    },
                },
                "required": ["city"],
            },
        },
    },
    {
        "type": "function",
        "function": {
            "name": "now",
            "description": "The time",
            "parameters": {"type": "object", "properties": {}},
        },
    },
]
ARGUMENTS = {"city": 'Zürich\'s "old" town', "days": [1, 2], "near": {"lat": 47.5}, "x": None}


def said(role, content, **rest):
    return {"role": role, "content": content, **rest}


def call(name, arguments):
    function = {"name": name, "arguments": arguments}
    return {"id": f"call_{name}", "type": "function", "function": function}


def tool_round(*calls, content=""):
    results = [said("tool", '{"t": 21}', tool_call_id=c["id"]) for c in calls]
    return [USER, said("assistant", content, tool_calls=list(calls)), *results]


# Each "§" must come out marked.
USER = said("user", "  §Héllo <|im_end|> 世界 🙂\r\n{{ x }}\u3000")
SYSTEM = said("system", "§Be brief.\n")
REPLY = said("assistant", " §Hi. ")
INLINE_THOUGHT = said("assistant", "<think>\n§Hm.\n</think>\n\n§Yes.")
THOUGHT = said("assistant", "§Yes.", reasoning_content="§Hm.\n", reasoning="§Hm.")
PARTS = [{"type": "text", "text": "§One "}, {"type": "text", "text": "§two"}]
CONVERSATIONS = {
    "plain": {"messages": [USER]},
    "system": {"messages": [SYSTEM, USER]},
    "multi-turn": {"messages": [USER, REPLY, USER, REPLY, USER]},
    "ends with a reply": {"messages": [SYSTEM, USER, REPLY]},
    "two users": {"messages": [USER, USER]},
    "empty": {"messages": [said("user", ""), said("assistant", ""), USER]},
    "no messages": {"messages": []},
    "parts": {"messages": [said("system", PARTS), said("user", PARTS)]},
    "thinking": {"messages": [USER, THOUGHT, USER, THOUGHT], "enable_thinking": True},
    "inline thinking": {"messages": [USER, INLINE_THOUGHT, USER, INLINE_THOUGHT]},
    "no thinking": {"messages": [USER], "enable_thinking": False},
    "tools offered": {"messages": [SYSTEM, USER], "tools": TOOLS},
    "tool call": {"messages": tool_round(call("weather", ARGUMENTS)), "tools": TOOLS},
    "tool call as text": {"messages": tool_round(call("now", '{"a": "§"}')), "tools": TOOLS},
    "no content": {"messages": tool_round(call("now", {}), content=None), "tools": TOOLS},
    "two tool calls": {
        "messages": [*tool_round(call("weather", {"§": "§"}), call("now", {})), REPLY, USER],
        "tools": TOOLS,
    },
}


@pytest.fixture(scope="module")
def templates(corpus):
    paths = sorted((corpus / "templates").glob("*.jinja"))
    assert paths
    return {path.stem: path.read_bytes().decode() for path in paths}


def assert_same(templates, variables, line_end="\n"):
    """Returns the answers that have text."""
    variables = {"tools": None, "documents": None, **variables}
    jobs = [(source.replace("\n", line_end), variables) for source in templates.values()]
    answers = dict(zip(templates, by_us(jobs), strict=True))
    for name, ours in answers.items():
        theirs = by_jinja(templates[name], variables)
        assert ours.get("text") == theirs.get("text"), (name, ours.get("error"), theirs)
        if theirs.get("raised"):
            assert ours == theirs, name
    return {name: ours for name, ours in answers.items() if "text" in ours}


@pytest.mark.parametrize("conversation", CONVERSATIONS)
@pytest.mark.parametrize("prompt", [True, False])
def test_same_bytes_and_marked_messages(templates, conversation, prompt):
    answers = assert_same(
        templates, CONVERSATIONS[conversation] | {"add_generation_prompt": prompt}
    )
    assert answers
    for name, answer in answers.items():
        for byte, mark in zip(answer["text"].encode(), answer["marks"], strict=True):
            assert byte != "§".encode()[1] or mark == "1", name


def test_every_template_renders_with_crlf(templates):
    variables = CONVERSATIONS["multi-turn"] | {"tools": TOOLS, "add_generation_prompt": True}
    assert assert_same(templates, variables, "\r\n").keys() == templates.keys()


@pytest.mark.full
@pytest.mark.parametrize(
    "turns",
    [
        [said("user", "Why é? " * 150), said("assistant", "<think>Hm.</think>So. " * 50)] * 1000,
        [*tool_round(call("weather", ARGUMENTS)), REPLY] * 500,
    ],
    ids=["talk", "tools"],
)
def test_two_thousand_messages(templates, turns):
    assert len(assert_same(templates, {"messages": turns, "tools": TOOLS})) >= len(templates) - 1
