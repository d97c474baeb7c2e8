"""The models folder, `import`, `rm`, and what `models` says of the catalog."""

import json
import os
import resource

import pytest

from support import small_models
from support.library import contents, drop, model_bytes, report
from support.program import assert_fails
from support.scripted import scripted


@pytest.fixture(scope="module")
def reciters(tmp_path_factory):
    """Models that follow "~" with "a", "b" and "c"."""
    folder = tmp_path_factory.mktemp("reciters")
    return {
        letter: small_models.reciter(folder / letter, f"~{letter}".encode()).read_bytes()
        for letter in "abc"
    }


def says(palmtune, name, **options):
    arguments = ["-m", name, "-p", "~", "--raw", "--temp", 0, "-n", 1]
    return palmtune("run", *arguments, check=True, **options).stdout.strip()[-1]


def default(palmtune):
    return [model["name"] for model in report(palmtune)["library"] if model["default"]]


def test_dropped_files_are_found_by_name(palmtune, reciters, tmp_path):
    drop(palmtune, "My Model.Q8_0.GGUF", reciters["a"])
    drop(palmtune, "My Model-Q4_K_M.gguf", reciters["b"])
    drop(palmtune, "My Model-Q4_0.gguf", reciters["c"][:-50])
    assert says(palmtune, "my model.q8_0") == says(palmtune, "MY MODEL:q8_0") == "a"
    assert says(palmtune, "My Model-Q4_K_M.gguf") == "b"
    palmtune("models", "--set-default", "my model:Q4_K_M", check=True)
    assert says(palmtune, "my model") == "b"
    (tmp_path / "my model").write_bytes(reciters["c"])
    assert says(palmtune, "my model", cwd=tmp_path) == "c"
    assert_fails(palmtune("fit", "my model:Q4_0"), "truncated")
    assert_fails(palmtune("fit", "my"), '"my"', "My Model-Q4_K_M, My Model.Q8_0")


def test_other_files_do_no_harm(palmtune, reciters, tmp_path):
    folder = drop(palmtune, "a half.gguf", reciters["a"][:5000]).parent
    drop(palmtune, "a projector.gguf", model_bytes(tmp_path, 0, "clip"))
    drop(palmtune, "an adapter.gguf", model_bytes(tmp_path, 0, type="adapter"))
    for name in ["._whole.gguf", "next.gguf.crdownload", "notes.txt"]:
        drop(palmtune, name, reciters["a"])
    (folder / "a folder.gguf").mkdir()
    (folder / "a link.gguf").symlink_to("nothing")
    os.mkfifo(folder / "a pipe.gguf")
    drop(palmtune, "whole\x1b[2J.gguf", reciters["a"])
    state = report(palmtune)
    assert [model["name"] for model in state["library"]] == default(palmtune) == ["whole\x1b[2J"]
    unusable = ["a half", "a link", "a pipe", "a projector", "an adapter"]
    assert [file["name"] for file in state["unusable"]] == unusable
    assert "whole?[2J" in palmtune("models", check=True).stdout
    for name in unusable:
        palmtune("rm", name, check=True)
    assert report(palmtune)["unusable"] == []


def test_the_default_stays_until_it_is_changed_or_removed(palmtune, reciters, tmp_path):
    (tmp_path / "m.gguf").write_bytes(reciters["a"])
    palmtune("import", tmp_path / "m.gguf", check=True)
    os.utime(drop(palmtune, "ancient.gguf", reciters["b"]), (0, 0))
    palmtune("import", tmp_path / "m.gguf", "--name", "later", check=True)
    assert default(palmtune) == ["m"]
    assert "the default" in palmtune("models", "--set-default", "LATER", check=True).stdout
    assert_fails(palmtune("models", "--set-default", "none"), "ancient, later, m")
    assert default(palmtune) == ["later"]
    palmtune("rm", "later", check=True)
    assert default(palmtune) == ["ancient"]


def test_import_copies_and_never_replaces(palmtune, reciters, tmp_path):
    original = tmp_path / "Two Words.GGUF"
    original.write_bytes(reciters["a"])
    assert palmtune("import", original, check=True).stdout == "Two Words\n"
    assert "already" in palmtune("import", original, check=True).stderr
    assert original.read_bytes() == reciters["a"]
    for other in [reciters["b"], reciters["a"] + b"\0"]:
        original.write_bytes(other)
        assert_fails(palmtune("import", original, "--name", "two words"), "another file", "--name")
    assert contents(palmtune) == {"Two Words.gguf": reciters["a"]}


def test_a_failed_import_leaves_nothing(palmtune, reciters, tmp_path):
    path = tmp_path / "m.gguf"
    assert_fails(palmtune("import", path), "No such file")
    assert_fails(palmtune("import", tmp_path), "a folder")
    path.write_bytes(reciters["a"][:-50])
    assert_fails(palmtune("import", path), "truncated")
    path.write_bytes(reciters["a"])
    for name in ["", ".hidden", "a/b", "a\nb", "x" * 201, b"\xff"]:
        assert_fails(palmtune("import", path, "--name", name, errors="replace"), "cannot be called")

    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))

    assert_fails(palmtune("import", path, preexec_fn=limit_files), "File too large")
    assert contents(palmtune) == {}


def test_rm_frees_the_model_and_its_packed_weights(palmtune, reciters, tmp_path):
    drop(palmtune, "m-Q4_0.gguf", reciters["a"])
    original = tmp_path / "original.gguf"
    original.write_bytes(reciters["b"])
    (palmtune.home / "models/m-Q8_0.gguf").symlink_to(original)
    assert (says(palmtune, "m:Q4_0"), says(palmtune, "m:Q8_0")) == ("a", "b")
    before = report(palmtune)["storage"]
    packed = [path.stat().st_size for path in (palmtune.home / "cache/packed").iterdir()]
    assert (len(packed), before["packed"]) == (2, sum(packed))
    assert_fails(palmtune("rm", "m"), "m-Q4_0 or m-Q8_0")
    assert_fails(palmtune("rm", original), "no model named")
    palmtune("rm", "m:q4_0", check=True)
    after = report(palmtune)["storage"]
    assert before["models"] - after["models"] == len(reciters["a"])
    assert after["packed"] == packed[0]
    palmtune("rm", "m", check=True)
    assert (report(palmtune)["storage"]["total"], original.exists()) == (0, True)


def test_rm_takes_the_saved_state_of_that_model_alone(palmtune):
    left = [set()]
    for name in ["kept", "gone"]:
        scripted(palmtune.home / f"models/{name}.gguf", [name])
        palmtune("chat", name, input="A secret. " * 50, check=True)
        left.append(set((palmtune.home / "cache/states").glob("*.state")))
    assert left[0] < left[1] < left[2]
    palmtune("rm", "gone", check=True)
    assert set((palmtune.home / "cache/states").glob("*.state")) == left[1]


def test_rm_does_not_guess_between_a_model_and_a_download(palmtune, reciters):
    drop(palmtune, "m-Q8_0.gguf", reciters["a"])
    drop(palmtune, ".downloads/m-q4_0/model.gguf", b"GGUF")
    assert_fails(palmtune("rm", "m"), "unfinished m-q4_0")
    palmtune("rm", "m:Q4_0", check=True)
    assert list(contents(palmtune)) == ["m-Q8_0.gguf"]


def variants(state):
    return {v["name"]: v for model in state["catalog"] for v in model["variants"]}


def test_the_catalog(palmtune):
    state = report(palmtune)
    for model in state["catalog"]:
        # More than half of Gemma 4's file is embeddings that stay on disk.
        resident = 0.3 if model["architecture"] == "gemma4" else 0.8
        assert model["licence"]
        offered = [variant["quantization"] for variant in model["variants"]]
        assert "Q4_K_M" not in offered[1:]
        for variant in model["variants"]:
            assert variant["predicted_tokens_per_second"] > 0
            assert variant["fit"]["total_bytes"] > resident * variant["size"] > 0
    assert state["predicted_from"] == "bandwidth"
    speeds = {name: v["predicted_tokens_per_second"] for name, v in variants(state).items()}
    assert speeds["llama-3.2-1b:Q4_0"] > speeds["llama-3.2-1b:Q8_0"] > speeds["llama-3.2-3b:Q8_0"]
    again = variants(report(palmtune))
    assert speeds == {name: v["predicted_tokens_per_second"] for name, v in again.items()}
    text = palmtune("models", check=True).stdout
    assert "808 MB" in text
    assert "~808 MB" not in text
    assert all(words in text for words in ["~1313 MB", "predicted", "a GPU"])


@pytest.mark.parametrize(
    "name", ["smollm2-135m:Q4_0", pytest.param("qwen3-0.6b:Q4_K_M", marks=pytest.mark.full)]
)
def test_the_catalog_agrees_with_fit_and_bench(palmtune, name):
    shape = f"shape:{name}"
    listed = variants(report(palmtune))[name]
    fit = json.loads(palmtune("fit", shape, "-c", listed["fit"]["context"], "--json").stdout)
    assert listed["fit"]["total_bytes"] == pytest.approx(fit["total_bytes"], abs=2e6)
    [stand_in] = (palmtune.home / "cache/stand-ins").iterdir()

    bench = ["bench", "-m", shape, "-p", 0, "-n", 2, "-r", 1, "-o", "json"]
    palmtune(*bench, "--kernels", "portable", check=True)
    assert report(palmtune)["predicted_from"] == "bandwidth"
    [row] = json.loads(palmtune(*bench, check=True).stdout)
    stand_in.rename(drop(palmtune, stand_in.name, b""))
    state = report(palmtune)
    listed = variants(state)[name]
    # A published file also has a header, with its vocabulary.
    header = listed["size"] - row["model_size"]
    assert header == 0 if listed["size_is_approximate"] else 0 < header < 10e6
    assert state["predicted_from"] == "results"
    assert listed["predicted_tokens_per_second"] == pytest.approx(row["avg_ts"], abs=0.06)

    assert [(m["stand_in"], m["default"]) for m in state["library"]] == [(True, False)]
    assert not listed["installed"]
    assert "stand-in" in palmtune("fit", name, check=True).stderr
    assert_fails(palmtune("models", "--set-default", name), "stand-in")
