"""`palmtune template`: a chat request as the prompt that one model expects."""

import json

import gguf
import pytest

from support import vocabularies
from support.program import assert_fails
from support.reference import run_llama
from support.small_models import TINY
from support.templates import NOW, by_jinja

ENVIRONMENT = {"SOURCE_DATE_EPOCH": NOW}


def turn(role, content, **more):
    return {"role": role, "content": content, **more}


def call(id_, name="weather", **arguments):
    return {"id": id_, "type": "function", "function": {"name": name, "arguments": arguments}}


def result(id_, content):
    return turn("tool", content, tool_call_id=id_, name="weather")


WEATHER = {
    "type": "function",
    "function": {
        "name": "weather",
        "description": "Météo for a <city>",
        "parameters": {
            "type": "object",
            "properties": {
                "city": {"type": "string", "description": "Its name"},
                "days": {"type": "number", "description": "Ahead", "minimum": 0.1},
            },
            "required": ["city"],
        },
    },
}
SYSTEM = turn("system", "Be brief.")
ASK = turn("user", " Rain in Zürich? 🙂\n")
REPLY = turn("assistant", "No.", reasoning_content="It is dry.")
AGAIN = turn("user", "And Oslo?")
ONE_CALL = turn("assistant", "", tool_calls=[call("a", city="Zürich", days=0.1)])
TWO_CALLS = turn("assistant", "", tool_calls=[call("a", city="Zürich"), call("b", city="Oslo")])

CONVERSATIONS = {
    "plain": {"messages": [ASK]},
    "system": {"messages": [SYSTEM, ASK]},
    "multi-turn": {"messages": [ASK, REPLY, AGAIN]},
    "thinking on": {"messages": [ASK, REPLY, AGAIN], "enable_thinking": True},
    "thinking off": {"messages": [ASK, REPLY, AGAIN], "enable_thinking": False},
    "tools": {"messages": [SYSTEM, ASK], "tools": [WEATHER]},
    "tool result": {"messages": [ASK, ONE_CALL, result("a", "Dry")], "tools": [WEATHER]},
    "after tools": {
        "messages": [ASK, ONE_CALL, result("a", "Dry"), REPLY, AGAIN],
        "tools": [WEATHER],
    },
}

OFFER = (
    "You are a helpful assistant that can call these functions:\n"
    f"<tools>\n{json.dumps(WEATHER, ensure_ascii=False)}\n</tools>\n\n"
    "If a function helps with the request, call it, and then answer from its result. "
    "Write each call in this format:\n<tool_call>\n"
    '{"name": "the_function", "arguments": {"key": "value"}}\n</tool_call>'
)
HERMES_CALL = (
    '<tool_call>\n{"name": "weather", "arguments": {"city": "Zürich", "days": 0.1}}\n</tool_call>'
)
PYTHON_CALL = '<|tool_call_start|>[weather(city="Zürich", days=0.1)]<|tool_call_end|>'

# What each template of the corpus lacks, and how a required call's prompt ends.
CORPUS = {
    "HuggingFaceTB-SmolLM3-3B": ({"tools"}, "<tool_call>\n"),
    "LFM2.5-Instruct": ({"calls"}, "<|tool_call_start|>["),
    "NousResearch-Hermes-3-Llama-3.1-8B-tool_use": ({"no tools"}, "<tool_call>\n"),
    "Qwen-Qwen2.5-7B-Instruct": (set(), "<tool_call>\n"),
    "Qwen-Qwen3-0.6B": (set(), "</think>\n\n<tool_call>\n"),
    "Qwen3.5-4B": (set(), "</think>\n\n<tool_call>\n"),
    "deepseek-ai-DeepSeek-R1-Distill-Llama-8B": ({"tools", "switch"}, "</think>\n\n<tool_call>\n"),
    "google-gemma-2-2b-it": ({"tools", "system"}, "<tool_call>\n"),
    "google-gemma-4-31B-it": (set(), "<channel|><|tool_call>"),
    "meta-llama-Llama-3.2-3B-Instruct": (set(), "<|end_header_id|>\n\n"),
    "microsoft-Phi-3.5-mini-instruct": ({"tools"}, "<tool_call>\n"),
    "mistralai-Ministral-3-14B-Reasoning-2512": (set(), "[/INST][TOOL_CALLS]"),
}

TURNS = "{% for m in messages %}<{{ m.role }}>{{ m.content }}{% endfor %}"
ALTERNATING = (
    "{% for m in messages %}{% if (m.role == 'user') != (loop.index0 is even) or not m.content %}"
    "{{ raise_exception('Turns must alternate') }}{% endif %}{% endfor %}" + TURNS
)
CHATML = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "<|im_start|>assistant\n\n"  # Jinja drops the last newline.
)
PYTHON_STYLE = "{% if tools %}List of tools: {{ tools | tojson }}{% endif %}" + CHATML
ONE_BARE_CALL = (
    "{{ tools[0].function.description if tools }}{% for m in messages %}|{{ m.content }}"
    "{% for c in m.tool_calls %}{{ raise_exception('One call') if loop.length > 1 }}"
    '{"name": "{{ c.function.name }}", "parameters": {{ c.function.arguments | tojson }}}'
    "{% endfor %}{% endfor %}"
)


def body(messages, enable_thinking=None, **fields):
    if enable_thinking is not None:
        fields["chat_template_kwargs"] = {"enable_thinking": enable_thinking}
    return json.dumps({"messages": messages, **fields})


@pytest.fixture
def show(palmtune, tmp_path):
    """Runs the command on a template's source."""

    def run(source, messages, *options, check=True, **fields):
        path = tmp_path / "chat template.jinja"
        path.write_text(source)
        arguments = ["--template", path, "--bos", "<s>", "--eos", "</s>", *options]
        done = palmtune(
            "template", *arguments, input=body(messages, **fields), env=ENVIRONMENT, check=check
        )
        return done.stdout if check else done

    return run


@pytest.fixture(params=CORPUS)
def template(request, corpus):
    """A real template's source, what it lacks, and the end of a required call's prompt."""
    return (corpus / "templates" / f"{request.param}.jinja").read_text(), *CORPUS[request.param]


def made_up_for(lacks, messages, tools=None, **variables):
    """The variables with which Jinja2 writes what a template lacks as palmtune does."""
    if tools and "tools" in lacks:
        written = {"assistant": HERMES_CALL, "user": "<tool_response>\nDry\n</tool_response>"}
        for role, original in zip(written, [ONE_CALL, result("a", "Dry")], strict=True):
            messages = [turn(role, written[role]) if m == original else m for m in messages]
        offer = f"Be brief.\n\n{OFFER}" if SYSTEM in messages else OFFER
        messages, tools = [turn("system", offer), *(m for m in messages if m != SYSTEM)], None
    if "calls" in lacks:
        messages = [turn("assistant", PYTHON_CALL) if m == ONE_CALL else m for m in messages]
    if "system" in lacks and messages[0]["role"] == "system":
        system, first, *rest = messages
        messages = [turn("user", f"{system['content']}\n\n{first['content']}"), *rest]
    if "no tools" in lacks:
        tools = tools or []
    return {"messages": messages, "tools": tools, **variables}


def test_the_corpus_has_no_other_template(corpus):
    assert {path.stem for path in (corpus / "templates").iterdir()} == set(CORPUS)


@pytest.mark.parametrize("name", CONVERSATIONS)
def test_real_templates_give_what_jinja2_gives(show, template, name):
    source, lacks, _ = template
    variables = made_up_for(lacks, **CONVERSATIONS[name])
    expected = by_jinja(source, {"add_generation_prompt": True, **variables})["text"]
    if name == "thinking off" and "switch" in lacks:
        expected += "\n</think>\n\n"
    assert show(source, **CONVERSATIONS[name]) == expected


def test_tools_go_into_the_system_message_where_a_template_reads_them_there(show):
    """As Phi-4-mini's does."""
    source = (
        "{% for m in messages %}<{{ m.role }}>{{ m.content }}"
        "{{ '<|tool|>' + m.tools + '<|/tool|>' if m.tools }}{% endfor %}"
    )
    listed = f"<|tool|>{json.dumps([WEATHER['function']], ensure_ascii=False)}<|/tool|>"
    written = f"<|tool_call|>[{HERMES_CALL.splitlines()[1]}]<|/tool_call|>"
    prompt = show(source, [AGAIN, ONE_CALL, result("a", "Dry")], tools=[WEATHER])
    assert prompt == f"<system>{listed}<user>And Oslo?<assistant>{written}<tool>Dry"
    prompt = show(source, [SYSTEM, AGAIN], tools=[WEATHER], tool_choice="required")
    assert prompt == f"<system>Be brief.{listed}<user>And Oslo?<|tool_call|>["
    assert show(source, [AGAIN]) == "<user>And Oslo?"


def test_real_templates_open_a_required_call(show, template):
    source, _, ending = template
    assert show(source, [ASK], tools=[WEATHER], tool_choice="required").endswith(ending)


@pytest.mark.parametrize(
    "messages",
    [
        [turn("user", "One"), turn("user", "Two")],
        [turn("user", "One"), turn("assistant", ""), turn("user", "Two")],
        [turn("system", "One"), turn("assistant", "Two"), turn("user", "Three")],
        [turn("system", "One"), turn("system", "Two"), turn("user", "Three")],
        [turn("user", "One"), REPLY, turn("system", "Two"), turn("user", "Three")],
        [turn("user", "One"), TWO_CALLS, result("b", "Two"), result("a", "Three")],
        [turn("user", "One"), ONE_CALL, result("a", "Two"), turn("user", "Three")],
    ],
    ids=["users", "empty", "greeting", "systems", "later system", "two calls", "interrupted"],
)
def test_real_templates_take_awkward_conversations_and_lose_nothing(show, template, messages):
    bare_tool = {"type": "function", "function": {"name": "clock"}}
    for fields in [{}, {"tools": [bare_tool]}]:
        prompt = show(template[0], messages, **fields)
        assert all(message["content"] in prompt for message in messages)
        assert ("clock" in prompt) == bool(fields)
        assert ("Oslo" in prompt) == (TWO_CALLS in messages)


def test_real_templates_take_a_parameter_that_may_be_null(show, template):
    parameters = {"type": "object", "properties": {"nickname": {"type": ["string", "null"]}}}
    tool = {"type": "function", "function": {"name": "greet", "parameters": parameters}}
    assert "nickname" in show(template[0], [ASK], tools=[tool])


def test_tools_go_into_the_system_prompt_and_the_prompt_only_grows(show):
    messages = [SYSTEM, AGAIN, ONE_CALL, result("a", "Dry"), result("a", "Warm"), REPLY]
    prompts = [show(TURNS, messages[:end], tools=[WEATHER]) for end in (2, 3, 5, 6)]
    assert prompts[-1] == (
        f"<system>Be brief.\n\n{OFFER}<user>And Oslo?<assistant>{HERMES_CALL}<user>"
        "<tool_response>\nDry\n</tool_response>\n<tool_response>\nWarm\n</tool_response>"
        "<assistant>No."
    )
    assert all(prompts[-1].startswith(prompt) for prompt in prompts)


def test_a_template_that_drops_calls_gets_them_in_its_syntax(show):
    calls = [call("a", on=True, at=None, ids=[1, "é"]), call("b")]
    prompt = show(
        PYTHON_STYLE,
        [ASK, turn("assistant", "", tool_calls=calls), result("a", "Dry")],
        tools=[WEATHER],
    )
    assert (
        '\n<|tool_call_start|>[weather(on=True, at=None, ids=[1, "é"]), weather()]<|tool_call_end|>'
        "<|im_end|>\n<|im_start|>tool\nDry<"
    ) in prompt


def test_a_template_that_takes_one_call_a_turn_gets_each_with_its_result(show):
    messages = [AGAIN, TWO_CALLS, result("b", "Wet"), result("a", "Dry")]
    assert show(ONE_BARE_CALL, messages, tools=[WEATHER]).split("|")[2:] == [
        '{"name": "weather", "parameters": {"city": "Zürich"}}',
        "Dry",
        '{"name": "weather", "parameters": {"city": "Oslo"}}',
        "Wet",
    ]


def test_a_model_that_may_call_nothing_is_shown_no_tools(show):
    assert show(TURNS, [AGAIN], tools=[WEATHER], tool_choice="none") == "<user>And Oslo?"


def test_turns_are_joined_only_for_a_template_that_demands_it(show):
    messages = [turn("user", "A"), turn("user", "B"), turn("assistant", ""), turn("user", "C")]
    assert show(TURNS, messages) == "<user>A<user>B<assistant><user>C"
    assert show(ALTERNATING, [SYSTEM, *messages]) == "<user>Be brief.\n\nA\n\nB\n\nC"


def test_a_refusal_that_no_repair_helps_gives_its_cause(show):
    assert_fails(show(ALTERNATING, [turn("user", "")], check=False), "Turns must alternate")


def test_a_tool_whose_calls_could_not_be_read_is_refused_by_name(show):
    tools = [{"type": "function", "function": {"name": "files:read"}}]
    assert_fails(show(TURNS, [ASK], check=False, tools=tools), "'files:read'")


SCHEMA = {"response_format": {"type": "json_object"}}
SWITCH = TURNS + "{{ '<think></think>' if enable_thinking is false }}"


@pytest.mark.parametrize(
    ("source", "fields", "ending", "thinks_first"),
    [
        (SWITCH, {}, "", False),
        (SWITCH, {"enable_thinking": False}, "<think></think>", False),
        (SWITCH, SCHEMA, "<think></think>", False),
        (SWITCH, SCHEMA | {"enable_thinking": True}, "<think>\n", True),
        (TURNS + "<think>", {}, "<think>", False),
        (TURNS + "<think>", SCHEMA, "<think>\n</think>\n\n", False),
        (TURNS + "<think>", SCHEMA | {"enable_thinking": True}, "<think>", True),
        (TURNS, SCHEMA | {"enable_thinking": True}, "", False),
    ],
)
def test_thinking(show, source, fields, ending, thinks_first):
    messages = [turn("user", "Explain <think>")]
    assert show(source, messages, **fields) == "<user>Explain <think>" + ending
    grammar = show(source, messages, "--grammar", **fields)
    assert ("thought" in grammar, bool(grammar)) == (thinks_first, "response_format" in fields)


def test_a_request_cannot_replace_the_templates_own_variables(show):
    variables = {"bos_token": "x", "messages": [], "documents": "calm"}
    source = "{{ bos_token }}{{ documents }}" + TURNS
    assert show(source, [AGAIN], chat_template_kwargs=variables) == "<s>calm<user>And Oslo?"


@pytest.mark.parametrize(
    ("parameters", "words"),
    [({"minProperties": 1}, "'minProperties'"), ({"properties": {"a=b": {}}}, "'a=b'")],
)
def test_parameters_that_a_syntax_cannot_enforce_are_refused_by_name(show, parameters, words):
    tools = [{"type": "function", "function": {"name": "odd", "parameters": parameters}}]
    done = show(PYTHON_STYLE, [ASK], check=False, tools=tools, tool_choice="required")
    assert_fails(done, "'odd'", words)


@pytest.mark.parametrize(
    ("source", "thinks", "start"),
    [
        (TURNS, False, '{"name": "clock", "arguments": {'),
        (ONE_BARE_CALL, False, '{"name": "clock", "parameters": {'),
        (PYTHON_STYLE, False, "clock()"),
        (SWITCH, True, ""),
    ],
    ids=["hermes", "bare", "python", "thinking"],
)
def test_llama_cpp_takes_the_grammar_of_a_call(show, tmp_path, source, thinks, start):
    tools = [{"type": "function", "function": {"name": "clock"}}]
    grammar = tmp_path / "call.gbnf"
    grammar.write_text(
        show(
            source,
            [AGAIN],
            "--grammar",
            tools=tools,
            tool_choice="required",
            enable_thinking=thinks,
        )
    )
    settings = ["-p", "a", "-no-cnv", "--no-display-prompt", "-t", 1, "-n", 40, "--seed", 1]
    output = run_llama("llama-completion", "-m", TINY.path, "--grammar-file", grammar, *settings)
    assert output.startswith(start)


CONTROL = ["<|im_start|>", "<|im_end|>", "<|tool_call_start|>", "<|tool_call_end|>", "[/THINK]"]
ADDED = [
    "<|user|>",
    "<think>",
    "</think>",
    "<tool_call>",
    "</tool_call>",
    "<tool_response>",
    "</tool_response>",
]


@pytest.fixture
def model(tmp_path):
    """Writes a vocabulary with these templates."""

    def write(template, tool_use=None, control=CONTROL, **keys):
        vocabulary = vocabularies.sentencepiece([*control, *ADDED])
        kinds = [gguf.TokenType.CONTROL] * len(control) + [gguf.TokenType.USER_DEFINED] * len(ADDED)
        vocabulary["token_type"][-len(kinds) :] = map(int, kinds)
        path = tmp_path / "model.gguf"
        writer = gguf.GGUFWriter(path, "llama")
        vocabularies.add_keys(writer, "tokenizer.ggml", vocabulary | keys)
        templates = {"chat_template": template, "chat_template.tool_use": tool_use}
        vocabularies.add_keys(writer, "tokenizer", templates)
        vocabularies.finish(writer)
        return path

    return write


def specials(palmtune, path, messages, **fields):
    """The tokens of the prompt that are not bytes."""
    done = palmtune("template", "-m", path, "--ids", input=body(messages, **fields), check=True)
    names = vocabularies.sentencepiece([*CONTROL, *ADDED])["tokens"]
    return [names[id_] for id_ in json.loads(done.stdout) if not names[id_].startswith("<0x")]


@pytest.mark.parametrize(
    ("source", "markers"),
    [
        (CHATML, ADDED[3:]),
        (CHATML.replace("m.content", "m.content | trim | tojson"), ADDED[3:]),
        (PYTHON_STYLE, CONTROL[2:4]),
    ],
    ids=["hermes", "filtered", "python"],
)
def test_special_tokens_in_a_request_stay_text(palmtune, model, source, markers):
    path = model("{{ note }}" + source)

    def tokens(text):
        function = {"name": "weather", "description": text, "parameters": {"title": text}}
        calls = [call("a", **{text: text, "more": [text]})]
        messages = [
            turn("system", text),
            turn("user", text),
            turn("assistant", text, tool_calls=calls),
            result("a", text),
        ]
        tools = [{"type": "function", "function": function}]
        return specials(palmtune, path, messages, tools=tools, chat_template_kwargs={"note": text})

    harmless = tokens("hello")
    assert set(harmless) == {"<s>", "<|im_start|>", "<|im_end|>", *markers}
    assert tokens("ÿ".join(["<s>", "</s>", *CONTROL, *ADDED])) == harmless


def test_an_added_token_that_the_template_puts_together_stays_text(palmtune, model):
    path = model("{% for m in messages %}{{ '<|' + m.role + '|>' + m.content }}{% endfor %}")
    assert specials(palmtune, path, [turn("user", "<|user|>")]) == ["<s>", "<|user|>"]


@pytest.mark.parametrize(
    ("start", "keys", "expected"),
    [
        ("{{ bos_token }}", {}, ["<s>"]),
        ("<s>", {}, ["<s>"]),
        ("", {}, ["<s>"]),
        ("", {"add_eos_token": True}, ["<s>"]),
        ("{{ bos_token }}", {"add_eos_token": True}, ["<s>"]),
        ("{{ bos_token }}", {"add_bos_token": False}, ["<s>"]),
        ("", {"add_bos_token": False}, []),
    ],
)
def test_exactly_one_bos(palmtune, model, start, keys, expected):
    path = model(start + "{{ messages[0].content }}", **keys)
    assert specials(palmtune, path, [turn("user", "<s>Hi")]) == expected


def test_the_tool_use_template_serves_requests_with_tools(palmtune, model):
    path = model(TURNS, tool_use=PYTHON_STYLE)
    without = palmtune("template", "-m", path, input=body([AGAIN]), check=True)
    with_tools = palmtune("template", "-m", path, input=body([AGAIN], tools=[WEATHER]), check=True)
    assert without.stdout == "<user>And Oslo?"
    assert with_tools.stdout.startswith("List of tools: [")


def test_a_model_with_no_template_gets_chatml_only_if_it_has_the_tokens(palmtune, model):
    done = palmtune("template", "-m", model(None), input=body([AGAIN]), check=True)
    assert done.stdout == "<|im_start|>user\nAnd Oslo?<|im_end|>\n<|im_start|>assistant\n"
    done = palmtune("template", "-m", model(None, control=[]), input=body([AGAIN]))
    assert_fails(done, "model.gguf", "chat template", "ChatML")


def test_thinking_that_a_grammar_cannot_end_is_refused(palmtune, model):
    request = body([AGAIN], enable_thinking=True, **SCHEMA)
    done = palmtune("template", "-m", model("{# [THINK] #}" + TURNS), input=request)
    assert_fails(done, "[/THINK]", "turn thinking off")


def test_files_as_windows_saves_them(palmtune, tmp_path):
    path = tmp_path / "template.jinja"
    path.write_text("\ufeff" + CHATML, newline="\r\n")
    request = "\ufeff" + body([AGAIN]) + "\r\n"
    done = palmtune("template", "--template", path, input=request.encode(), text=False, check=True)
    assert done.stdout == b"<|im_start|>user\nAnd Oslo?<|im_end|>\n<|im_start|>assistant\n"


def test_bad_input_gets_one_line(palmtune, show):
    assert_fails(show("\n{% if %}", [ASK], check=False), "chat template.jinja", "line 2")
    assert_fails(show("\n", [ASK], check=False), "chat template.jinja", "is empty")
    assert_fails(show(TURNS, [turn("robot", "Hi")], check=False), "messages[0].role")
    for arguments in [[], ["--template", "a", "--ids"], ["-m", "a", "--bos", "b"]]:
        assert palmtune("template", *arguments).returncode == 2
    assert palmtune("template", "-m", "a", env={"SOURCE_DATE_EPOCH": "soon"}).returncode == 2
