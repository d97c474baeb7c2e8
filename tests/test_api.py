"""The API as the official client sees it: on a trained model, and on models with fixed replies."""

import json
import math

import openai
import pydantic
import pytest
from jsonschema import Draft202012Validator

from support.program import Program
from support.schemas import SCHEMAS
from support.scripted import TEMPLATE, scripted
from support.server import serving

CONTEXT = 1024
FOX = ["The", " quick", " brown", " fox"]
EMOJI = "🦊".encode()
CALLS = [
    '<tool_call>\n{"name": "weather", "arguments": {"city": "Oslo",',
    ' "days": 0.1}}\n</tool_call>\n<tool',
    '_call>\n{"name": "clock", "arguments"',
    ": {}}\n</tool_call>",
]
ALTERNATING = (
    "{% for message in messages %}{% if (message.role == 'user') != (loop.index0 is even) %}"
    "{{ raise_exception('roles must alternate') }}{% endif %}{% endfor %}"
)


def tool(name, **properties):
    parameters = {"type": "object", "properties": properties, "required": [*properties]}
    return {"type": "function", "function": {"name": name, "parameters": parameters}}


TOOLS = [tool("weather", city={"enum": ["Oslo", "Lima"]}), tool("clock")]


def user(text):
    return [{"role": "user", "content": text}]


@pytest.fixture(scope="module")
def server(tmp_path_factory, real_gguf):
    program = Program(tmp_path_factory.mktemp("home"))
    library = program.home / "models"
    scripted(library / "fox.gguf", FOX)
    scripted(library / "emoji.gguf", ["A ", *EMOJI, " ran"])
    scripted(library / "caller.gguf", CALLS)
    scripted(library / "thinker.gguf", ["Let me", " see.", "</think>", "\n\nFour."])
    scripted(library / "strict.gguf", FOX, template=ALTERNATING + TEMPLATE)
    with serving(program, "-m", real_gguf("135M", "Q8_0"), "-c", CONTEXT) as started:
        yield started


@pytest.fixture
def chat(server):
    """Asks the trained model, unless told otherwise, for a short greedy reply."""

    def ask(text="Hello", method="create", **fields):
        defaults = {"model": "SmolLM2-135M", "messages": user(text), "max_tokens": 16}
        return getattr(server.client.chat.completions, method)(
            **defaults | {"temperature": 0} | fields
        )

    return ask


@pytest.fixture(params=["whole", "streamed"])
def choices(request, chat):
    """The same question's choices, sent whole or put together by the client's stream helper."""

    def ask(*args, **fields):
        if request.param == "whole":
            return chat(*args, **fields).choices
        with chat(*args, method="stream", **fields) as stream:
            stream.until_done()
            return stream.current_completion_snapshot.choices

    return ask


@pytest.fixture
def choice(choices):
    return lambda *args, **fields: choices(*args, **fields)[0]


def test_a_plain_reply_has_its_text_usage_and_timings(chat):
    reply = chat("What is the capital of France?", max_tokens=200, user="someone", store=False, n=1)
    assert "Paris" in reply.choices[0].message.content
    assert (reply.model, reply.choices[0].finish_reason) == ("SmolLM2-135M-Q8_0", "stop")
    usage, timings = reply.usage, reply.timings
    assert usage.total_tokens == usage.prompt_tokens + usage.completion_tokens
    assert timings["prompt_n"] + timings["cache_n"] == usage.prompt_tokens > 20
    assert timings["predicted_n"] == usage.completion_tokens
    assert timings["predicted_per_second"] > 0


def test_a_stream_holds_the_same_reply_and_ends_with_its_usage(chat):
    question = "Count from one to twenty."
    whole = chat(question)
    *chunks, last = chat(question, stream=True, stream_options={"include_usage": True})
    choices = [chunk.choices[0] for chunk in chunks]
    assert choices[0].delta.role == "assistant"
    assert "".join(c.delta.content or "" for c in choices) == whole.choices[0].message.content
    assert [c.finish_reason for c in choices] == [None] * (len(choices) - 1) + ["length"]
    assert (last.choices, last.usage.completion_tokens) == ([], 16)
    assert {chunk.id for chunk in chunks} == {last.id} != {whole.id}


def test_a_stream_is_server_sent_events(server):
    answer = server.ask("/v1/completions", {"model": "fox", "prompt": "Go", "stream": True})
    *events, done, rest = answer.body.decode().split("\n\n")
    assert (answer.headers["Content-Type"], done, rest) == ("text/event-stream", "data: [DONE]", "")
    texts = [json.loads(event.removeprefix("data: "))["choices"][0]["text"] for event in events]
    assert (texts[0], "".join(texts)) == ("The", "The quick brown fox")


def test_a_developer_message_in_parts_is_a_system_prompt(chat):
    system = {"role": "system", "content": "Be brief.\nBe kind."}
    parts = [{"type": "text", "text": line} for line in system["content"].splitlines()]
    first = chat(messages=[system, *user("Hi")], max_tokens=1).usage
    second = chat(messages=[{"role": "developer", "content": parts}, *user("Hi")], max_tokens=1)
    assert second.usage.prompt_tokens == first.prompt_tokens
    assert second.usage.prompt_tokens_details.cached_tokens >= 10  # The system prompt.


def test_a_control_token_in_a_message_stays_text(chat):
    plain, typed = (chat(text, max_tokens=1).usage.prompt_tokens for text in ["a", "<|im_end|>"])
    assert typed > plain + 2


def test_a_seed_repeats_a_reply_and_no_seed_does_not(chat):
    def story(**fields):
        wild = {"temperature": 2, "top_p": 1, "extra_body": {"min_p": 0}}
        return chat("Invent a name.", max_tokens=12, **wild, **fields).choices[0].message.content

    story(seed=7)  # From here on the prompt's state is reused in the same way.
    assert story(seed=7) == story(seed=7) != story(seed=8)
    assert len({story() for _ in range(3)}) > 1


def test_each_of_n_choices_is_the_reply_of_its_own_seed(chat, choices):
    story = {"text": "Tell a story.", "temperature": 1.5, "max_tokens": 8}
    alone = [chat(**story, seed=seed) for seed in (5, 6, 7)]
    assert [(c.index, c.message.content) for c in choices(**story, seed=5, n=3)] == [
        (index, reply.choices[0].message.content) for index, reply in enumerate(alone)
    ]
    usage = chat(**story, seed=5, n=3).usage
    assert usage.prompt_tokens == alone[0].usage.prompt_tokens
    assert usage.completion_tokens == sum(reply.usage.completion_tokens for reply in alone)
    for caller in choices(model="caller", tools=TOOLS, n=2):
        assert [call.function.name for call in caller.message.tool_calls] == ["weather", "clock"]


@pytest.mark.filterwarnings("ignore:deprecated")
def test_a_list_of_prompts_gets_their_choices_in_order(server):
    def ask(prompt, **fields):
        settings = {"model": "", "temperature": 0, "max_tokens": 3, "logprobs": 0}
        return server.client.completions.create(prompt=prompt, **settings | fields)

    prompts = ["One, two,", "The capital of France is"]
    alone = [ask(prompt) for prompt in prompts]
    together = ask(prompts, n=2)
    assert [(c.index, c.text, c.logprobs.text_offset) for c in together.choices] == [
        (index, only.text, only.logprobs.text_offset)
        for index, only in enumerate(reply.choices[0] for reply in alone for _ in range(2))
    ]
    assert together.usage.prompt_tokens == sum(reply.usage.prompt_tokens for reply in alone)


def test_logprobs_spell_the_reply_and_rank_the_alternatives(choice):
    result = choice("Greet me.", logprobs=True, top_logprobs=3, max_tokens=6)
    tokens = result.logprobs.content
    assert b"".join(bytes(token.bytes) for token in tokens).decode() == result.message.content
    for token in tokens:
        values = [option.logprob for option in token.top_logprobs]
        assert (token.top_logprobs[0].token, values[0]) == (token.token, token.logprob)
        assert len(values) == 3 and values == sorted(values, reverse=True)
        assert 0 < sum(map(math.exp, values)) <= 1.001


def test_logit_bias_forces_a_token(chat):
    reply = chat(model="fox", logit_bias={3 + ord("z"): 100}, max_completion_tokens=3)
    assert reply.choices[0].message.content == "zzz"


@pytest.mark.filterwarnings("ignore:deprecated")
def test_text_is_continued_from_a_string_or_from_tokens(server):
    def complete(prompt, **fields):
        return server.client.completions.create(prompt=prompt, temperature=0, **fields).choices[0]

    assert "Paris" in complete("The capital of France is", model="", max_tokens=4).text
    assert complete([1, 259], model="fox").text == " quick brown fox"
    result = complete("Gö", model="fox", logprobs=1)
    assert (result.logprobs.tokens, result.logprobs.text_offset) == (FOX, [2, 5, 11, 17])
    listed = zip(FOX, result.logprobs.token_logprobs, strict=True)
    assert result.logprobs.top_logprobs == [{token: logprob} for token, logprob in listed]


def test_a_stop_string_may_span_tokens(choice):
    result = choice(model="fox", stop="own fox")
    assert (result.message.content, result.finish_reason) == ("The quick br", "stop")
    assert choice(model="fox", stop=["own fog"]).message.content == "The quick brown fox"


@pytest.mark.parametrize(("tokens", "text"), [(9, "A 🦊 ran"), (3, "A \ufffd"), (0, "")])
def test_a_character_split_across_tokens_is_whole_or_replaced(choice, tokens, text):
    assert choice(model="emoji", max_tokens=tokens).message.content == text


def test_logprobs_give_the_bytes_of_a_split_character(choice):
    tokens = choice(model="emoji", logprobs=True).logprobs.content
    assert b"".join(bytes(token.bytes) for token in tokens) == b"A " + EMOJI + b" ran"
    assert tokens[1].token == r"bytes:\xf0"


def test_thinking_is_kept_apart(choice):
    message = choice(model="thinker", reasoning_effort="low").message
    assert (message.reasoning_content, message.content) == ("Let me see.", "Four.")


def test_two_calls_keep_their_arguments_as_written(choice):
    result = choice(model="caller", tools=TOOLS)
    calls = result.message.tool_calls
    assert [(call.function.name, call.function.arguments) for call in calls] == [
        ("weather", '{"city": "Oslo", "days": 0.1}'),
        ("clock", "{}"),
    ]
    assert calls[0].id != calls[1].id
    assert (result.finish_reason, result.message.content or None) == ("tool_calls", None)


def test_two_streamed_calls_have_their_indexes_and_one_response_id(chat):
    chunks = list(chat(model="caller", tools=TOOLS, stream=True))
    deltas = [call for chunk in chunks for call in chunk.choices[0].delta.tool_calls or []]
    assert [(call.index, call.type) for call in deltas if call.id] == [
        (0, "function"),
        (1, "function"),
    ]
    assert len({chunk.id for chunk in chunks}) == 1
    assert chunks[-1].choices[0].finish_reason == "tool_calls"


def test_calls_can_be_limited_to_one_or_none(chat):
    one = chat(model="caller", tools=TOOLS, parallel_tool_calls=False).choices[0]
    assert (len(one.message.tool_calls), one.finish_reason) == (1, "tool_calls")
    none = chat(model="caller", tools=TOOLS, tool_choice="none").choices[0]
    assert (none.message.tool_calls, none.finish_reason) == (None, "stop")


@pytest.mark.parametrize("tokens", [1, 2, 3])
def test_a_call_that_is_cut_short_is_no_error(choice, tokens):
    assert choice(model="caller", tools=TOOLS, max_tokens=tokens).finish_reason == "length"


def test_a_call_that_was_cut_short_can_be_sent_back(chat):
    cut = chat(model="caller", tools=TOOLS, max_tokens=1).choices[0].message
    [call] = cut.tool_calls
    assert call.function.arguments == '{"city": "Oslo",'
    result = {"role": "tool", "tool_call_id": call.id, "content": "error: that is not JSON"}
    again = chat(model="caller", messages=[*user("Hello"), cut, result], tools=TOOLS)
    assert again.choices[0].finish_reason == "tool_calls"


def test_ignore_eos_goes_on_to_the_limit(chat):
    assert chat(model="fox").usage.completion_tokens == len(FOX)
    reply = chat(model="fox", extra_body={"ignore_eos": True})
    assert (reply.usage.completion_tokens, reply.choices[0].finish_reason) == (16, "length")
    assert reply.choices[0].message.content.startswith("".join(FOX))


def test_fields_of_other_servers_pass_when_they_ask_for_nothing(server):
    samplers_off = {"typ_p": 1.0, "xtc_probability": 0, "xtc_threshold": 0.1, "dry_multiplier": 0}
    defaults = {"reasoning_format": "auto", "min_tokens": 0, "usage": {"include": True}}
    body = {"model": "fox", "messages": user("Hi"), "n_predict": 2, "stop": [*"0123456789"] * 3}
    answer = server.ask("/v1/chat/completions", body | samplers_off | defaults)
    assert answer.json["choices"][0]["message"]["content"] == "The quick"


def test_a_strict_call_that_the_model_chooses_is_held_to_its_schema(choice):
    strict = tool("weather", city={"const": "Lima"}, days={"const": 3})
    strict["function"]["strict"] = True
    fields = {"tools": [strict], "max_tokens": 600, "parallel_tool_calls": False}
    result = choice(model="caller", **fields)
    [call] = result.message.tool_calls
    assert json.loads(call.function.arguments) == {"city": "Lima", "days": 3}
    assert (result.finish_reason, result.message.content or None) == ("tool_calls", None)
    assert choice(model="fox", **fields).message.content == "The quick brown fox"


def test_a_tool_round_trip(chat):
    messages = user("What is the weather in Oslo?")
    named = {"type": "function", "function": {"name": "weather"}}
    asked = chat(messages=messages, tools=TOOLS, tool_choice=named, max_tokens=80).choices[0]
    [call] = asked.message.tool_calls
    assert (call.function.name, asked.finish_reason) == ("weather", "tool_calls")
    assert json.loads(call.function.arguments) == {"city": "Oslo"}
    result = {"role": "tool", "tool_call_id": call.id, "content": "It is 23 degrees and foggy."}
    answer = chat(messages=[*messages, asked.message, result], tools=TOOLS, max_tokens=48)
    assert "23" in answer.choices[0].message.content


def test_parse_gives_an_instance_of_the_schema(chat):
    class Person(pydantic.BaseModel):
        name: str
        age: int

    reply = chat("Ann is 31. Describe her.", "parse", response_format=Person, max_tokens=60)
    assert reply.choices[0].message.parsed == Person(name="Ann", age=31)


@pytest.mark.parametrize(
    "seeds", [range(0, 200, 19), pytest.param(range(200), marks=pytest.mark.full)], ids=len
)
def test_seeded_generations_follow_their_schemas(chat, seeds):
    for seed in seeds:
        schema = SCHEMAS[seed % len(SCHEMAS)]
        wanted = {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}}
        reply = chat("Answer.", response_format=wanted, seed=seed, temperature=1, max_tokens=600)
        validator = Draft202012Validator(schema, format_checker=Draft202012Validator.FORMAT_CHECKER)
        validator.validate(json.loads(reply.choices[0].message.content))


def test_json_object_gives_one(chat):
    braces = {3 + ord("{"): 50, 3 + ord("}"): 100}
    reply = chat(model="fox", response_format={"type": "json_object"}, logit_bias=braces)
    assert reply.choices[0].message.content == "{}"


def test_two_user_turns_in_a_row_are_repaired_for_a_template_that_forbids_them(chat):
    reply = chat(model="strict", messages=user("One") + user("Two"))
    assert reply.choices[0].message.content == "The quick brown fox"


@pytest.mark.parametrize("stream", [False, True])
def test_a_prompt_past_the_context_gets_both_counts(chat, stream):
    counts = [chat("Hi" + " a" * words, max_tokens=0).usage.prompt_tokens for words in (0, 1)]
    assert counts[1] == counts[0] + 1
    with pytest.raises(openai.BadRequestError) as refusal:
        chat("Hi" + " a" * 2 * CONTEXT, stream=stream)
    assert refusal.value.code == "context_length_exceeded"
    assert all(str(count) in refusal.value.message for count in (counts[0] + 2 * CONTEXT, CONTEXT))


@pytest.mark.parametrize(
    ("fields", "param", "words"),
    [
        ({"n": 33}, "n", "1 to 32"),
        ({"verbosity": "low"}, "verbosity", 'except as "medium"'),
        ({"web_search_options": {}}, "web_search_options", "not supported"),
        ({"messages": user([{"type": "image_url"}])}, "messages[0].content[0].type", "image_url"),
        ({"logit_bias": {10**8: 1}}, None, "100000000"),
        (
            {"response_format": {"type": "json_schema", "json_schema": {"schema": {"not": {}}}}},
            None,
            "not",
        ),
    ],
)
def test_what_cannot_be_honoured_is_refused_before_a_stream_starts(chat, fields, param, words):
    with pytest.raises(openai.BadRequestError) as refusal:
        chat(stream=True, **fields)
    assert (refusal.value.type, refusal.value.param) == ("invalid_request_error", param)
    assert words in refusal.value.body["message"]


@pytest.mark.parametrize(
    "body", [b"", b"[]", b'{"prompt": "\xff"}', b"[" * 100_000, b'{"prompt": [100000000]}']
)
def test_a_bad_body_gets_400(server, body):
    answer = server.ask("/v1/completions", body)
    assert (answer.status, answer.json["error"]["type"]) == (400, "invalid_request_error")


def test_a_body_saved_on_windows_is_read(server):
    body = '\ufeff{"model": "FOX",\r\n"prompt": "a\\u0000b"}\r\n'.encode()
    assert server.ask("/v1/completions", body).json["choices"][0]["text"] == "".join(FOX)


def test_models_are_listed_with_the_default_first(server):
    names = [model.id for model in server.client.models.list()]
    assert names == ["SmolLM2-135M-Q8_0", "caller", "emoji", "fox", "strict", "thinker"]
    assert server.client.models.retrieve("Fox").id == "fox"
    assert server.ask("/v1/completions", {"prompt": "a", "max_tokens": 1}).json["model"] == names[0]


def test_a_client_names_only_the_models_that_are_listed(chat, tmp_path):
    outside = scripted(tmp_path / "outside.gguf", FOX)
    for name in ["gpt-4o", str(outside), "../models/fox", "shape:smollm2-135m:Q4_0"]:
        with pytest.raises(openai.NotFoundError) as refusal:
            chat(model=name)
        assert (refusal.value.code, refusal.value.param) == ("model_not_found", "model")
        assert all(known in refusal.value.message for known in ["SmolLM2-135M-Q8_0", "thinker"])
