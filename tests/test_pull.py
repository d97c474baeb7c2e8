"""`palmtune pull`, against a local hub."""

import contextlib
import hashlib
import json
import random
import signal
import subprocess
import threading
from dataclasses import replace

import gguf
import pytest
from safetensors.numpy import save

from support import hf_folder
from support.hub import Answer, Hub, cut_at, honest, refusal
from support.library import contents, drop, model_bytes, report
from support.program import assert_fails
from support.waiting import wait_until

REPOSITORY = "maker/Tiny-GGUF"
FILE = "Tiny-Q4_K_M.gguf"
WEB_PAGE = Answer(200, b"<!doctype html><p>Sign in", {"Content-Type": "text/html"})
SECRET = "hf_abcdefgh"


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    return [model_bytes(tmp_path_factory.mktemp("models"), seed) for seed in range(4)]


@pytest.fixture
def hub(models, monkeypatch):
    with Hub() as server:
        server.repositories[REPOSITORY] = {"README.md": b"Hello", FILE: models[0]}
        monkeypatch.setenv("HF_ENDPOINT", server.url + "/")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("HF_TOKEN", raising=False)
        yield server


@pytest.fixture
def elsewhere(hub):
    """Another server with the same files, which is no hub to palmtune."""
    with Hub() as server:
        server.repositories = hub.repositories
        yield server


def link(server):
    return f"{server.url}/{REPOSITORY}/resolve/main/{FILE}"


def starts(server):
    return [request.start for request in server.downloads]


@contextlib.contextmanager
def stuck_at_40_percent(palmtune, server, source, size, behave=cut_at):
    """A pull that has written 40% and waits for more. Leaving kills it."""
    hang = threading.Event()
    server.script = [behave(0.4, hang)]
    with palmtune.start("pull", source) as process:
        try:
            parts = palmtune.home / "models/.downloads"
            wait_until(lambda: any(p.stat().st_size == int(size * 0.4) for p in parts.glob("*/*f")))
            yield process, hang
        finally:
            process.kill()
            hang.set()


def kill_at_40_percent(*arguments):
    with stuck_at_40_percent(*arguments):
        pass


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("maker/Tiny-GGUF", 0),
        (" maker/Tiny-GGUF:q8_0\r\n", 1),
        ("maker/Tiny-GGUF:F16", 2),
        ("maker/Tiny-GGUF/Tiny.Q8_0.GGUF", 1),
        ("maker/Tiny-GGUF@refs/pr/7", 3),
        ("hf.co/maker/Tiny-GGUF:Q8_0", 1),
        ("hf://maker/Tiny-GGUF/Tiny.Q8_0.GGUF", 1),
        ("https://huggingface.co/maker/Tiny-GGUF/", 0),
        ("HTTPS://www.HuggingFace.co/maker/Tiny-GGUF?library=x#top", 0),
        ("https://huggingface.co/maker/Tiny-GGUF?a=b&show_file_info=Tiny.Q8_0.GGUF", 1),
        ("https://huggingface.co/maker/Tiny-GGUF/tree/main", 0),
        ("https://huggingface.co/maker/Tiny-GGUF/tree/main/full%20size", 2),
        ("https://huggingface.co/maker/Tiny-GGUF/blob/main/README.md", 0),
        ("https://huggingface.co/maker/Tiny-GGUF/blob/main/Tiny.Q8_0.GGUF", 1),
        ("https://huggingface.co/maker/Tiny-GGUF/blob/refs%2Fpr%2F7/new.gguf", 3),
        ("{hub}/maker/Tiny-GGUF/resolve/main/full%20size/Tiny%20%C3%A9-f16.gguf?download=true", 2),
    ],
)
def test_each_way_to_name_a_file(palmtune, hub, models, source, expected):
    hub.repositories[REPOSITORY] |= {
        "mmproj-Tiny-f16.gguf": b"GGUF",
        "Tiny-bf16.gguf": b"GGUF",
        "imatrix.gguf": b"GGUF",
        "parts/Tiny-Q8_0-00001-of-00002.gguf": b"GGUF",
        "Tiny.Q8_0.GGUF": models[1],
        "full size/Tiny é-f16.gguf": models[2],
    }
    hub.repositories[f"{REPOSITORY}@refs/pr/7"] = {"new.gguf": models[3]}
    name = ["Tiny-Q4_K_M", "Tiny.Q8_0", "Tiny é-f16", "new"][expected]
    assert palmtune("pull", source.format(hub=hub.url), check=True).stdout == f"{name}\n"
    assert contents(palmtune) == {f"{name}.gguf": models[expected]}


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("tiny", ['no "tiny"', "palmtune models"]),
        ("./model.gguf", ["OWNER/REPOSITORY", "import"]),
        ("maker/missing", ["maker/missing", "does not exist", "HF_TOKEN"]),
        ("maker/Tiny-GGUF@v9", ["no such branch"]),
        ("maker/Tiny-GGUF:", ["not a quantization"]),
        ("maker/Tiny-GGUF:Q6_K", ["no Q6_K file", FILE]),
        ("maker/Tiny-GGUF/other.gguf", ["no file other.gguf"]),
        ("maker/Tiny-GGUF:Q4_0", ["several", "A-Q4_0.gguf, B-Q4_0.gguf"]),
        ("maker/Tiny-GGUF:Q8_0", ["split model", "--merge"]),
        ("maker/Tiny-GGUF:Q5_0", ["cannot be called", "--name"]),
        ("maker/empty", ["no model as GGUF"]),
        ("smollm2-135m:Q4_K_M", ["convert to Q8_0, Q4_0 or F16"]),
    ],
)
def test_refusals_download_nothing(palmtune, hub, source, words):
    names = ["A-Q4_0", "B-Q4_0", "T-Q8_0-00001-of-00002", "T-Q8_0-00002-of-00002", ".T-Q5_0"]
    hub.repositories[REPOSITORY] |= {f"{name}.gguf": b"GGUF" for name in names}
    hub.repositories["maker/empty"] = {"README.md": b""}
    hub.repositories["HuggingFaceTB/SmolLM2-135M-Instruct"] = dict.fromkeys(
        ["config.json", "model.safetensors"], b""
    )
    assert_fails(palmtune("pull", source), *words)
    assert (hub.downloads, contents(palmtune)) == ([], {})


def test_a_catalog_name_is_its_name_in_the_library(palmtune, hub, models):
    hub.repositories["bartowski/Qwen_Qwen3-0.6B-GGUF"] = {
        "Qwen_Qwen3-0.6B-Q4_0.gguf": models[0],
        "Qwen_Qwen3-0.6B-draft-Q4_K_M.gguf": models[1],
        "Qwen_Qwen3-0.6B-Q4_K_M.gguf": models[2],
    }
    palmtune("pull", "Qwen3-0.6B", check=True)
    palmtune("pull", "qwen3-0.6b:q4_0", check=True)
    expected = {"qwen3-0.6b-Q4_K_M.gguf": models[2], "qwen3-0.6b-Q4_0.gguf": models[0]}
    assert contents(palmtune) == expected
    variants = [v for model in report(palmtune)["catalog"] for v in model["variants"]]
    assert [v["name"] for v in variants if v["installed"]] == [
        "qwen3-0.6b:Q4_K_M",
        "qwen3-0.6b:Q4_0",
    ]
    hub.requests.clear()
    assert "already" in palmtune("pull", "qwen3-0.6b-Q4_K_M", check=True).stderr
    assert hub.requests == []


@pytest.mark.parametrize("on_hub", [True, False])
def test_killed_at_40_percent_then_resumed(palmtune, hub, elsewhere, models, on_hub):
    server = hub if on_hub else elsewhere
    size = len(models[0])
    kill_at_40_percent(palmtune, server, link(server), size)
    state = report(palmtune)
    assert (state["library"], [part["name"] for part in state["unfinished"]]) == (
        [],
        ["tiny-q4_k_m"],
    )
    palmtune("pull", link(server), check=True)
    assert contents(palmtune) == {FILE: models[0]}
    assert starts(server) == [0, int(size * 0.4)]


def test_ctrl_c_pauses_and_rm_discards(palmtune, hub, models):
    with stuck_at_40_percent(palmtune, hub, REPOSITORY, len(models[0])) as (process, _):
        assert_fails(palmtune("rm", "tiny"), "being downloaded")
        process.send_signal(signal.SIGINT)
        assert process.wait() == 130
    assert models[0][: int(len(models[0]) * 0.4)] in contents(palmtune).values()
    palmtune("rm", "Tiny", check=True)
    assert contents(palmtune) == {}


@pytest.mark.parametrize("on_hub", [True, False])
def test_parts_of_two_files_are_never_joined(palmtune, hub, elsewhere, models, on_hub):
    server = hub if on_hub else elsewhere
    kill_at_40_percent(palmtune, server, link(server), len(models[0]))
    hub.repositories[REPOSITORY][FILE] = models[1]
    palmtune("pull", link(server), check=True)
    assert contents(palmtune) == {FILE: models[1]}


def test_a_link_without_a_version_starts_again(palmtune, hub, elsewhere, models):
    def unversioned(behave):
        def strip(content, start):
            answer = behave(content, start)
            return replace(answer, headers=answer.headers | {"ETag": 'W/"weak"'})

        return strip

    elsewhere.script = [unversioned(cut_at(0.4)), unversioned(lambda _, s: honest(models[1], s))]
    hub.repositories[REPOSITORY][FILE] = models[2]
    palmtune("pull", link(elsewhere), check=True)
    assert contents(palmtune) == {FILE: models[2]}


def flipped(content):
    return content[:-9] + bytes([content[-9] ^ 1]) + content[-8:]


def mislabelled_range(content, start):
    return replace(honest(content, start), body=content[start - 1 : -1])


MISHAPS = {
    "200 for a range": lambda content, _: honest(content, 0),
    "an earlier range": lambda content, start: honest(content, max(start - 100, 0)),
    "a later range": lambda content, start: honest(content, start + 100),
    "416": lambda *_: Answer(416),
    "503": lambda *_: Answer(503, b"Later"),
    "429": lambda *_: Answer(429),
    "a short body": cut_at(0.7),
    "a short body of no stated length": lambda content, start: replace(
        answer := cut_at(0.7)(content, start), headers=answer.headers | {"Content-Length": ""}
    ),
    "a long body": lambda content, start: replace(
        answer := honest(content, start), body=answer.body + b"more"
    ),
}


@pytest.mark.parametrize("on_hub", [True, False])
@pytest.mark.parametrize("mishap", MISHAPS)
def test_a_bad_answer_to_a_resume_is_overcome(palmtune, hub, elsewhere, models, mishap, on_hub):
    server = hub if on_hub else elsewhere
    server.script = [cut_at(0.4), MISHAPS[mishap]]
    palmtune("pull", link(server), check=True)
    assert server.script == []
    assert contents(palmtune) == {FILE: models[0]}


def test_the_checksum_catches_a_range_with_the_wrong_bytes(palmtune, hub, models):
    hub.script = [cut_at(0.4), mislabelled_range]
    palmtune("pull", REPOSITORY, check=True)
    assert contents(palmtune) == {FILE: models[0]}
    assert starts(hub)[2:] == [0]


@pytest.mark.full
@pytest.mark.parametrize("seed", range(4))
def test_any_run_of_mishaps_ends_in_the_right_file(palmtune, hub, models, seed):
    choose = random.Random(seed)
    kinds = [MISHAPS[name] for name in ["200 for a range", "a later range", "503", "429"]]
    hub.script = [cut_at(choose.uniform(0.01, 0.6)), *choose.choices(kinds, k=3)]
    palmtune("pull", REPOSITORY, check=True)
    assert contents(palmtune) == {FILE: models[0]}


@pytest.mark.full
def test_it_gives_up_on_a_server_that_keeps_failing(palmtune, hub, models):
    hub.script = [cut_at(0.4), *[MISHAPS["503"]] * 50]
    result = palmtune("pull", REPOSITORY)
    assert (result.returncode, len(hub.downloads)) == (1, 7)
    assert "status 503" in result.stderr
    assert models[0][: int(len(models[0]) * 0.4)] in contents(palmtune).values()


def test_a_web_page_costs_nothing_that_was_fetched(palmtune, hub, models):
    hub.script = [cut_at(0.4), lambda *_: WEB_PAGE]
    assert_fails(palmtune("pull", REPOSITORY), FILE, "a web page")
    palmtune("pull", REPOSITORY, check=True)
    assert contents(palmtune) == {FILE: models[0]}
    assert starts(hub)[2] == int(len(models[0]) * 0.4)


def test_wrong_files_are_not_installed(palmtune, hub, elsewhere, models):
    hub.script = [lambda content, start: honest(flipped(content), start)]
    assert_fails(palmtune("pull", REPOSITORY), "checksum", hashlib.sha256(models[0]).hexdigest())
    hub.script = [lambda content, start: honest(content[:-1], start)]
    assert_fails(palmtune("pull", REPOSITORY), "offers", "but lists")
    elsewhere.script = [lambda *_: WEB_PAGE]
    assert_fails(palmtune("pull", link(elsewhere)), "a web page")
    elsewhere.script = [lambda *_: Answer(200)]
    assert_fails(palmtune("pull", link(elsewhere)), "empty")
    assert_fails(palmtune("pull", link(elsewhere), "--sha256", "0" * 64), "checksum")
    hub.repositories[REPOSITORY][FILE] = models[0][:-100]
    assert_fails(palmtune("pull", REPOSITORY), "truncated")
    assert contents(palmtune) == {}
    assert report(palmtune)["unfinished"] == []


def test_a_link_takes_a_checksum(palmtune, elsewhere, models):
    checksum = hashlib.sha256(models[0]).hexdigest().upper()
    assert_fails(palmtune("pull", link(elsewhere), "--sha256", checksum[1:]), "64")
    palmtune("pull", link(elsewhere), "--sha256", checksum, check=True)
    assert contents(palmtune) == {FILE: models[0]}


def test_the_listing_is_asked_for_again_and_must_be_one(palmtune, hub):
    hub.listing_script = [Answer(502), WEB_PAGE]
    assert_fails(palmtune("pull", REPOSITORY), "not a list of files")


def test_too_little_room_is_told_before_any_byte_is_kept(palmtune, hub):
    size = 10**15
    hub.listed_as[FILE] = {"size": size}
    hub.script = [lambda content, _: Answer(200, content, {"Content-Length": str(size)})]
    assert_fails(palmtune("pull", REPOSITORY), "not enough storage", "1000000000 MB")
    assert contents(palmtune) == {}


def test_the_token_goes_only_to_the_hub(palmtune, hub, elsewhere, models):
    hub.gated[REPOSITORY] = SECRET
    hub.storage = elsewhere
    hub.repositories[REPOSITORY] |= {f"{i}.md": b"" for i in range(5)}
    assert_fails(palmtune("pull", REPOSITORY), "gated", "HF_TOKEN")
    hub.requests.clear()
    token = {"HF_TOKEN": f"{SECRET}\r\n"}
    results = [
        palmtune("pull", REPOSITORY, env=token, check=True),
        palmtune("pull", f"{link(elsewhere)}?key={SECRET}", "--name", "b", env=token, check=True),
        palmtune("pull", f"{link(elsewhere)}x?key={SECRET}", env=token),
        palmtune("pull", REPOSITORY, env={"HF_TOKEN": f"{SECRET}\nsecond line"}),
    ]
    assert contents(palmtune) == {FILE: models[0], "b.gguf": models[0]}
    assert {request.authorization for request in hub.requests} == {f"Bearer {SECRET}"}
    assert [request.authorization for request in elsewhere.requests] == [None] * 3
    assert_fails(results[2], "404")
    assert_fails(results[3], "one word")
    assert not any(SECRET in result.stdout + result.stderr for result in results)
    stored = [path.read_bytes() for path in palmtune.home.rglob("*") if path.is_file()]
    assert not any(SECRET.encode() in content for content in stored)


def test_a_wrong_token_is_named(palmtune, hub):
    hub.listing_script = [refusal(401, message="Invalid credentials in Authorization header")]
    assert_fails(palmtune("pull", REPOSITORY, env={"HF_TOKEN": SECRET}), "wrong or has expired")


def test_names_stay_inside_the_folder(palmtune, hub, elsewhere, models):
    assert_fails(palmtune("pull", REPOSITORY, "--name", "../out"), "cannot be called")
    hub.repositories[REPOSITORY]["../../out.gguf"] = models[1]
    palmtune("pull", f"{elsewhere.url}/{REPOSITORY}/resolve/main/..%2F..%2Fout.gguf", check=True)
    assert list(palmtune.home.parent.rglob("out*")) == [palmtune.home / "models/out.gguf"]


def test_what_is_there_is_kept(palmtune, hub, elsewhere, models):
    path = drop(palmtune, FILE.lower(), models[0])
    assert "already" in palmtune("pull", REPOSITORY, check=True).stderr
    hub.repositories["other/Tiny-GGUF"] = {FILE: models[1]}
    assert_fails(palmtune("pull", "other/Tiny-GGUF"), "another file", "--name")
    assert_fails(palmtune("pull", link(elsewhere)), "another file")
    assert (hub.downloads, elsewhere.downloads) == ([], [])
    palmtune("pull", "other/Tiny-GGUF", "--name", "other", check=True)
    for _ in range(2):
        palmtune("pull", link(elsewhere), "--name", "third", check=True)
    assert len(elsewhere.downloads) == 1
    expected = {path.name: models[0], "other.gguf": models[1], "third.gguf": models[0]}
    assert contents(palmtune) == expected


def test_a_file_dropped_in_meanwhile_is_kept(palmtune, hub, models):
    with stuck_at_40_percent(palmtune, hub, REPOSITORY, len(models[0])) as (process, hang):
        path = drop(palmtune, FILE, models[1])
        hang.set()
        assert process.wait() == 1
    assert path.read_bytes() == models[1]


def test_pulls_at_once_download_once(palmtune, hub, models):
    with stuck_at_40_percent(palmtune, hub, REPOSITORY, len(models[0])) as (first, hang):
        others = [palmtune.start("pull", REPOSITORY) for _ in range(3)]
        wait_until(lambda: len(hub.requests) == 5)
        hang.set()
        assert first.wait() == 0
    assert all("already" in other.communicate()[1] for other in others)
    assert starts(hub) == [0, int(len(models[0]) * 0.4)]
    assert contents(palmtune) == {FILE: models[0]}


@pytest.fixture
def checkpoint(hub, tmp_path):
    """The files of maker/Tuned, which has only safetensors."""
    folder = hf_folder.make_folder(tmp_path / "tuned-q8_0")
    files = hub.repositories["maker/Tuned"] = {p.name: p.read_bytes() for p in folder.iterdir()}
    files["pytorch_model.bin"] = b"unused"
    return files


def shard(files, names):
    weights = list(hf_folder.make_weights("llama").items())
    parts = {name: dict(weights[i :: len(names)]) for i, name in enumerate(names)}
    places = {tensor: name for name, part in parts.items() for tensor in part}
    del files["model.safetensors"]
    files["model.safetensors.index.json"] = json.dumps({"weight_map": places}).encode()
    files |= {name: save(part) for name, part in parts.items()}


@pytest.mark.parametrize("sharded", [False, True])
def test_safetensors_are_converted(palmtune, hub, checkpoint, tmp_path, sharded):
    if sharded:
        shard(checkpoint, ["a.safetensors", "b.safetensors"])
    palmtune("convert", tmp_path / "tuned-q8_0", tmp_path / "o", "--outtype", "q8_0", check=True)
    palmtune("pull", "maker/Tuned", check=True)
    assert contents(palmtune) == {"Tuned-Q8_0.gguf": (tmp_path / "o").read_bytes()}
    count = len(hub.downloads)
    assert "already" in palmtune("pull", "maker/Tuned:Q8_0", check=True).stderr
    hub.repositories["other/Tuned"] = checkpoint
    assert_fails(palmtune("pull", "other/Tuned"), "another file")
    assert len(hub.downloads) == count


def test_a_conversion_keeps_the_template_for_tools(palmtune, checkpoint):
    checkpoint["additional_chat_templates/tool_use.jinja"] = b"for tools"
    palmtune("pull", "maker/Tuned", check=True)
    fields = gguf.GGUFReader(palmtune.home / "models/Tuned-Q8_0.gguf").fields
    assert fields["tokenizer.chat_template.tool_use"].contents() == "for tools"


def test_a_conversion_resumes_and_takes_a_type(palmtune, hub, checkpoint):
    hub.script = [honest] * 3 + [cut_at(0.4), lambda *_: refusal(403)]
    assert_fails(palmtune("pull", "maker/Tuned:q4_0"), "model.safetensors", "403")
    hub.requests.clear()
    palmtune("pull", "maker/Tuned:q4_0", check=True)
    assert starts(hub) == [int(len(checkpoint["model.safetensors"]) * 0.4)]
    tensors = gguf.GGUFReader(palmtune.home / "models/Tuned-Q4_0.gguf").tensors
    assert gguf.GGMLQuantizationType.Q4_0 in {tensor.tensor_type for tensor in tensors}


@pytest.mark.parametrize(
    ("spoil", "word"),
    [
        (lambda files: files.update({"config.json": b'{"model_type": "mamba"}'}), "mamba"),
        (lambda files: files.pop("tokenizer.json"), "no tokenizer.json"),
        (lambda files: files.update({"tokenizer.json": b"[]"}), "tokenizer.json"),
        (lambda files: shard(files, ["../out.safetensors"]), "../out.safetensors"),
    ],
)
def test_no_weights_are_fetched_for_what_cannot_be_converted(
    palmtune, hub, checkpoint, spoil, word
):
    spoil(checkpoint)
    assert_fails(palmtune("pull", "maker/Tuned"), word)
    assert not any(request.path.endswith(".safetensors") for request in hub.downloads)
    assert contents(palmtune) == {}


@pytest.mark.usefixtures("checkpoint")
def test_small_files_are_checked_too(palmtune, hub):
    hub.script = [lambda content, start: honest(content.replace(b"512", b"513"), start)]
    assert_fails(palmtune("pull", "maker/Tuned"), "config.json", "checksum")


@pytest.mark.full
def test_from_an_empty_home_to_an_answer_with_no_network(palmtune):
    palmtune("pull", "smollm2-135m", check=True)
    assert list(contents(palmtune)) == ["smollm2-135m-Q8_0.gguf"]
    isolate = ["unshare", "--map-root-user", "--net"]
    if subprocess.run([*isolate, "true"], check=False).returncode:
        pytest.skip("this system gives no network namespace")

    def offline(*arguments, text=""):
        command = [*isolate, "env", f"PALMTUNE_HOME={palmtune.home}", *palmtune.command, *arguments]
        return subprocess.run(command, input=text, capture_output=True, text=True, check=False)

    assert offline("pull", "smollm2-135m").returncode == 0
    assert_fails(offline("pull", "smollm2-360m"), "SmolLM2-360M")
    assert "Paris" in offline("chat", "--temp", "0", text="What is the capital of France?\n").stdout
