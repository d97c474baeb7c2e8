"""`palmtune serve` as a process: its guards, its limits, its queue, and starting and stopping."""

import contextlib
import json
import select
import signal
import socket
import stat
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import openai
import pytest

from support.program import Program, assert_fails
from support.scripted import scripted
from support.server import PATIENCE_SECONDS, Answer, serving
from support.waiting import wait_until

TEXT = "/v1/completions"
SHORT = {"prompt": "Go", "max_tokens": 2}
MAX_BODY = 4 << 20
# Filling this context takes far longer than any test waits, so work that goes on fails its test.
CONTEXT = 1 << 19
ENDLESS = {"prompt": "Go", "max_tokens": -1}
ENDLESS_PREFILL = {"prompt": [70] * (CONTEXT - 10)}


@pytest.fixture(scope="module")
def looper(tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "looper.gguf"
    return scripted(path, ["tick", " tock"], then_end=False, context=CONTEXT)


@pytest.fixture(scope="module")
def server(tmp_path_factory, looper):
    flags = ["-m", looper, "-c", CONTEXT, "-t", 1, "--queue", 1, "--no-saved-state"]
    allowed = ["--allow-host", "phone.test", "--allow-origin", "https://app.test/"]
    with serving(Program(tmp_path_factory.mktemp("home")), *flags, *allowed) as started:
        yield started


def chat(client, text="Go", model="", **fields):
    messages = [{"role": "user", "content": text}]
    return client.chat.completions.create(model=model, messages=messages, **fields)


def text_of(answer):
    assert answer.status == 200, answer.body
    return answer.json["choices"][0]["text"]


def when_there_is_room(server):
    """The text of a short request. The server needs a moment to notice who has left."""
    answers = []
    wait_until(lambda: answers.append(server.ask(TEXT, SHORT)) or answers[-1].status != 429)
    return text_of(answers[-1])


def fill_queue(server, body, room):
    """Sends one more than there is room for, and gives those that the server holds."""
    sent = [server.send(TEXT, body) for _ in range(room + 1)]
    ready = select.select([each.sock for each in sent], [], [], PATIENCE_SECONDS)[0]
    refused = next(each for each in sent if each.sock in ready)
    sent.remove(refused)
    answer = Answer.read(refused)
    assert (answer.status, answer.headers["Retry-After"]) == (429, "1")
    return sent


@contextlib.contextmanager
def endless_stream(server):
    """A reply that has started, and that nobody reads. Its client leaves at the end."""
    assert when_there_is_room(server)
    connection = server.send(TEXT, ENDLESS | {"stream": True})
    with contextlib.closing(connection), connection.getresponse() as response:
        assert b"tick" in response.readline()
        yield response


@pytest.mark.parametrize("header", [None, "Bearer", "Bearer wrong", "Basic {key}", "Bearer {key}x"])
@pytest.mark.parametrize("path", ["/v1/models", "/nowhere"])
def test_every_path_but_health_needs_the_key(server, header, path):
    given = header and header.format(key=server.key)
    assert server.ask(path, Authorization=given).status == 401
    assert server.ask("/health", Authorization=given).json == {"status": "ok"}


def test_the_client_raises_its_own_class_for_each_guard(server):
    near_miss = server.key[:-1] + "g"
    with pytest.raises(openai.AuthenticationError) as refusal:
        chat(server.client.with_options(api_key=near_miss))
    assert refusal.value.code == "invalid_api_key"
    with pytest.raises(openai.PermissionDeniedError):
        server.client.models.list(extra_headers={"Origin": "https://other.test"})
    with pytest.raises(openai.APIStatusError) as refusal:
        chat(server.client, "a" * MAX_BODY)
    assert (refusal.value.status_code, refusal.value.code) == (413, "body_too_large")


def test_a_refusal_does_not_wait_for_the_body(server):
    promise = {"method": "POST", "Content_Length": str(MAX_BODY)}
    assert server.ask(TEXT, **promise, Authorization=None).status == 401
    assert server.ask(TEXT, **promise | {"Content_Length": str(MAX_BODY + 1)}).status == 413


def test_a_body_in_chunks_has_the_same_limit(server):
    body = json.dumps(SHORT).encode().ljust(MAX_BODY)
    assert text_of(server.ask(TEXT, iter([body[:9], body[9:]]))) == "tick tock"
    assert server.ask(TEXT, iter([body, b" "])).status == 413


@pytest.mark.parametrize(
    ("host", "status"),
    [
        *((host, 200) for host in ["LocalHost:1", "127.0.0.1", "[::1]:80", "Phone.test:7256"]),
        *((host, 403) for host in ["", "other.test", "localhost.test", "127.0.0.1.test", "[x]"]),
    ],
)
def test_the_host_header_must_name_this_device(server, host, status):
    assert [server.ask(path, Host=host).status for path in ("/health", "/v1/models")] == [
        status
    ] * 2


def test_only_its_own_pages_and_allowed_sites_may_call_it(server):
    preflight = {"method": "OPTIONS", "Access_Control_Request_Headers": "authorization"}
    for origin in ["null", "https://other.test", "http://127.0.0.1:1", "https://app.test.test"]:
        for answer in (
            server.ask(TEXT, SHORT, Origin=origin),
            server.ask(TEXT, Origin=origin, **preflight),
        ):
            assert (answer.status, answer.headers["Access-Control-Allow-Origin"]) == (403, None)
    assert server.ask("/v1/models", Origin=server.url.removesuffix("/v1")).status == 200
    allowed = server.ask(TEXT, Origin="https://app.test", Authorization=None, **preflight)
    assert (allowed.status, allowed.headers["Access-Control-Allow-Headers"]) == (
        204,
        "authorization",
    )
    keyless = server.ask(TEXT, SHORT, Origin="https://app.test", Authorization=None)
    assert (keyless.status, keyless.headers["Access-Control-Allow-Origin"]) == (
        401,
        "https://app.test",
    )


def test_wrong_paths_methods_and_headers(server):
    assert server.ask("/v1/embeddings", {}).json["error"]["code"] == "unknown_url"
    wrong = server.ask(TEXT)
    assert (wrong.status, wrong.headers["Allow"]) == (405, "POST")
    assert server.ask("/health", method="HEAD").status == 200
    assert server.ask("/health", Cookie="a" * 20_000).status == 200
    assert server.ask("/health", Cookie="a" * 70_000).status == 431


def test_connections_past_the_limit_are_closed(palmtune):
    with serving(palmtune) as server, contextlib.ExitStack() as stack:
        for _ in range(128):
            held = stack.enter_context(contextlib.closing(server.send("/health")))
            assert held.getresponse().read()
        with pytest.raises(ConnectionError):
            server.ask("/health")


@pytest.mark.parametrize("body", [ENDLESS, ENDLESS_PREFILL, ENDLESS_PREFILL | {"stream": True}])
def test_clients_that_leave_before_their_first_byte_cancel_their_work(server, body):
    assert when_there_is_room(server)
    held = fill_queue(server, body, room=2)
    time.sleep(0.2)  # So that the running one is under way.
    for connection in held:
        connection.close()
    assert when_there_is_room(server) == "tick tock"


def test_a_queued_client_that_leaves_cancels_only_its_own_work(server):
    with endless_stream(server) as running:
        [queued] = fill_queue(server, ENDLESS, room=1)
        with pytest.raises(openai.RateLimitError):
            chat(server.client, stream=True)
        assert server.ask("/health").status == 200
        queued.close()

        def takes_its_place():
            waiting.append(server.send(TEXT, SHORT))
            return not select.select([waiting[-1].sock], [], [], 0.3)[0]

        waiting = []
        wait_until(takes_its_place)
        assert all(b"error" not in running.readline() for _ in range(40))
    assert text_of(Answer.read(waiting[-1])) == "tick tock"


def test_a_client_that_does_not_read_holds_up_nobody(server):
    # Its reply is larger than the system's buffers for a socket.
    large = {"max_tokens": 6000, "stream": True, "logprobs": True, "top_logprobs": 20}
    messages = [{"role": "user", "content": "Go"}]
    assert when_there_is_room(server)
    connection = server.send("/v1/chat/completions", large | {"messages": messages})
    with contextlib.closing(connection), connection.getresponse() as response:
        assert text_of(server.ask(TEXT, SHORT)) == "tick tock"
        body = response.read()
    assert body.endswith(b"data: [DONE]\n\n") and len(body) > 6_000_000


def test_many_clients_each_get_their_own_reply(palmtune, looper):
    def ask(length):
        if length % 2:
            return chat(client, max_tokens=2 * length).choices[0].message.content
        chunks = chat(client, max_tokens=2 * length, stream=True)
        return "".join(chunk.choices[0].delta.content or "" for chunk in chunks)

    with serving(palmtune, "-m", looper, "-c", 512) as server, ThreadPoolExecutor(32) as pool:
        client = server.client
        assert list(pool.map(ask, range(96))) == ["tick tock" * length for length in range(96)]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_stopping_tells_the_clients_that_wait(palmtune, looper, number):
    with serving(palmtune, "-m", looper, "-c", CONTEXT, "-t", 1, "--queue", 1) as server:
        stream = chat(server.client, stream=True)
        [queued] = fill_queue(server, ENDLESS, room=1)
        server.process.send_signal(number)
        with pytest.raises(openai.APIError, match="the server is stopping"):
            list(stream)
        assert Answer.read(queued).status == 503
        assert server.process.wait(PATIENCE_SECONDS) == 128 + number


def test_a_reply_ends_at_a_full_context(palmtune, looper):
    with serving(palmtune, "-m", looper, "-c", 256) as server:
        reply = server.ask(TEXT, ENDLESS).json
    assert reply["choices"][0]["finish_reason"] == "length"
    assert reply["usage"]["total_tokens"] in (256, 257)


def test_a_model_loads_on_first_use_and_unloads_when_idle(palmtune):
    def is_loaded():
        return str(palmtune.home) in Path(f"/proc/{server.process.pid}/maps").read_text()

    scripted(palmtune.home / "models" / "only.gguf", ["Yes"])
    with serving(palmtune) as server:
        assert server.client.models.list().data[0].id == "only"
        assert not is_loaded()
        assert text_of(server.ask(TEXT, SHORT)) == "Yes"
        assert is_loaded()
    with serving(palmtune, "--idle", 0.05) as server:
        for _ in range(2):
            assert text_of(server.ask(TEXT, SHORT)) == "Yes"
            wait_until(lambda: not is_loaded())


def test_a_model_that_cannot_load_gets_500_and_the_server_goes_on(palmtune, looper):
    broken = scripted(palmtune.home / "models" / "broken.gguf", ["No"])
    broken.write_bytes(broken.read_bytes().replace(b"blk.1.ffn_up", b"blk.1.ffn_no"))
    with serving(palmtune, "-m", looper, "-c", 256) as server:
        with pytest.raises(openai.InternalServerError) as failure:
            chat(server.client, model="broken", stream=True)
        assert failure.value.type == "server_error"
        assert "broken" in failure.value.message and str(broken) not in failure.value.message
        assert text_of(server.ask(TEXT, SHORT)) == "tick tock"


def test_an_empty_library_says_how_to_get_a_model(palmtune):
    with serving(palmtune) as server:
        assert server.client.models.list().data == []
        answer = server.ask(TEXT, SHORT)
    assert answer.status == 404 and "palmtune pull" in answer.json["error"]["message"]


def test_the_port_and_key_survive_a_restart(palmtune, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with serving(palmtune, port=port) as first:
        assert first.url == f"http://127.0.0.1:{port}/v1" and len(first.key) > 32
        assert first.client.models.list().data == []
        assert_fails(palmtune("serve"), f"port {port}", "in use")
    with serving(palmtune, "--api-key", "once") as passing:
        assert passing.ask("/v1/models", Authorization="bearer once").status == 200
        assert passing.ask("/v1/models", Authorization=f"Bearer {first.key}").status == 401
    with serving(palmtune, port=None) as second:
        assert (second.url, second.key) == (first.url, first.key)
    with serving(palmtune, "--new-key") as renewed, serving(Program(tmp_path / "other")) as other:
        assert len({first.key, renewed.key, other.key}) == 3


def test_serving_the_network_comes_with_a_warning_and_is_not_remembered(palmtune):
    with serving(palmtune, "--host", "0.0.0.0") as server:
        assert server.url.startswith("http://0.0.0.0:") and "unencrypted" in server.log
    with serving(palmtune) as server:
        assert server.url.startswith("http://127.0.0.1:") and not server.log


def test_other_users_cannot_read_the_key(palmtune):
    palmtune.home.mkdir(0o755)
    (palmtune.home / "palmtune.db").touch(0o644)
    with serving(palmtune) as server:
        files = [path for path in palmtune.home.rglob("*") if path.is_file()]
        holders = [path for path in files if server.key.encode() in path.read_bytes()]
    assert {stat.S_IMODE(path.stat().st_mode) for path in holders} == {0o600}


@pytest.mark.parametrize("saved", [True, False])
def test_a_prompt_is_cached_after_a_restart_if_state_is_saved_and_is_never_logged(
    palmtune, looper, saved
):
    def cached(server, question):
        messages = [
            {"role": "system", "content": "secret " * 100},
            {"role": "user", "content": question},
        ]
        reply = server.client.chat.completions.create(model="", messages=messages, max_tokens=1)
        return reply.usage.prompt_tokens_details.cached_tokens

    flags = ["-m", looper, "-c", 2048, *([] if saved else ["--no-saved-state"])]
    with serving(palmtune, *flags) as server:
        assert cached(server, "One") == 0
        assert cached(server, "Two") > 700
        assert server.ask(TEXT, {"prompt": "secret", "stop": [["secret"]]}).status == 400
        server.process.terminate()
        assert "secret" not in server.process.communicate()[0] + server.log
    with serving(palmtune, *flags) as server:
        assert (cached(server, "Three") > 700) == saved


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--host", "phone.test"], "is not an address"),
        (["--allow-host", "phone.test:7256"], "no port"),
        (["--allow-origin", "*"], "one site"),
        (["--allow-origin", "app.test"], "one site"),
        (["--allow-origin", "https://app.test/chat"], "no path"),
        (["--api-key", ""], "a key must have"),
        (["-m", "absent.gguf"], "absent.gguf"),
    ],
)
def test_a_start_that_fails_says_why_in_one_line(palmtune, flags, words):
    assert_fails(palmtune("serve", "--port", 0, *flags), words)
