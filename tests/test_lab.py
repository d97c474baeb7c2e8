"""`lab`: importing, listing, showing, comparing and exporting results."""

import json

import pytest

from support.program import assert_fails


def arm(name, *samples, test="pp512", unit="tokens/s", **members):
    tests = [{"name": test, "unit": unit, "samples": list(samples)}]
    base = {"name": name, "engine": "native", "offload": "none", "settings": {}, "tests": tests}
    return base | members


def ours(*arms, quantization="Q4_0", **members):
    return {
        "schema": "palmtune.result.v1",
        "kind": "bench",
        "program": "palmtune 0.1.0",
        "time": "2026-07-12T11:55:43Z",
        "device": {"name": "Phone"},
        "model": {"file": "model.gguf", "quantization": quantization},
        "foreground": True,
        "arms": list(arms or [arm("a", 10.0, 11.5)]),
    } | members


def pockettune(**fields):
    row = {"backends": "CPU", "n_threads": 2, "n_prompt": 128, "n_gen": 0, "samples_ts": [5, 6]}
    row |= {"model_type": "llama 1B Q4_0", "model_filename": "/home/ann/model.gguf"} | fields
    return {
        "schema": "pockettune.bench.v1",
        "timestamp_utc": "20260712T115543Z",
        "device": {"manufacturer": "Acme", "model": "One", "serial": "SERIAL123"},
        "model": {"file": "model.gguf"},
        "runs": {"generic": {"rows": [row]}, "arch": {"rows": [row | {"samples_ts": [9]}]}},
    }


@pytest.fixture
def add(palmtune, tmp_path):
    def import_file(content):
        path = tmp_path / "my result.json"
        path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        return palmtune("lab", "import", path)

    return import_file


@pytest.fixture
def lab(palmtune):
    return lambda *args: json.loads(palmtune("lab", *args, "--json", check=True).stdout)


def test_the_published_phone_results_give_the_published_gains(palmtune, lab, corpus):
    files = sorted((corpus / "phone-results").glob("*.json"))
    assert len(files) == 8
    palmtune("lab", "import", *files, check=True)
    assert palmtune("lab", "import", *files, check=True).stdout.count("already") == 8
    assert len(lab()) == 8

    for number, path in enumerate(files, 1):
        best = {}
        for build, run in json.loads(path.read_text())["runs"].items():
            for row in run["rows"]:
                key = f"{number}:{build}", "pp128" if row["n_prompt"] else "tg64"
                best[key] = max(best.get(key, 0), row["avg_ts"])
        means = {(r["contender"], r["test"]): r["mean"] for r in lab("compare", number)["rows"]}
        assert means == pytest.approx(best, rel=1e-5)

    for name, build, gain in [
        ("a142-20260712T112232Z", "arch", "4.94x"),
        ("sm-a346e-20260713T172211Z", "dp-arch", "3.88x"),
    ]:
        number = 1 + [path.stem for path in files].index(name)
        text = palmtune("lab", "compare", f"{number}:generic", f"{number}:{build}").stdout
        prefill = next(line for line in text.splitlines() if line.startswith(f"  {number}:{build}"))
        assert prefill.split()[2] == gain


def test_an_export_imports_as_the_same_results(palmtune, add, lab, tmp_path):
    add(ours(device={"name": "../My Phone"}, verdict={"kept": [1]}))
    add(ours(arm("b", 1 / 3), device={"name": "../My Phone"}))
    add(pockettune())
    folder = tmp_path / "new folder/site"
    palmtune("lab", "export", folder, check=True)
    files = sorted(folder.glob("*.json"), key=lambda path: path.stem[-1])
    assert [path.name for path in files] == [
        "My-Phone-20260712T115543Z-1.json",
        "My-Phone-20260712T115543Z-2.json",
        "Acme-One-20260712T115543Z-3.json",
    ]
    assert [json.loads(path.read_text()) for path in files] == [lab("show", n) for n in (1, 2, 3)]
    assert lab("show", 1)["verdict"] == {"kept": [1]}
    assert palmtune("lab", "import", *files, check=True).stdout.count("already") == 3


@pytest.mark.parametrize("result", [ours(), pockettune()])
def test_a_file_saved_another_way_is_the_same_result(add, result):
    assert add(result).stdout.endswith(" is result 1\n")
    text = json.dumps(result, indent=2, sort_keys=True).replace("10.0", "10").replace("\n", "\r\n")
    assert add(text.encode("utf-8-sig")).stdout.endswith(" is already result 1\n")


def test_no_serial_number_or_folder_is_kept(add, lab):
    add(pockettune())
    add(ours(arm("/home/ann lee/bin/llama-bench", 1, rejection="cannot run /home/ann/x: no")))
    assert "SERIAL" not in str(lab("show", 1))
    assert "/home" not in str(lab("show", 1))
    [kept] = lab("show", 2)["arms"]
    assert (kept["name"], kept["rejection"]) == ("llama-bench", "cannot run x: no")


@pytest.mark.parametrize(
    ("fields", "quantization", "offload"),
    [
        ({"model_type": "qwen2 1.5B Q4_K - Medium", "n_gpu_layers": 99}, "Q4_K_M", "none"),
        ({"model_type": "llama 1B IQ4_NL - 4.5 bpw", "backends": None}, "IQ4_NL", None),
        ({"model_type": "x", "backends": "Vulkan", "n_gpu_layers": 9}, None, "9 layers on Vulkan"),
        ({"backends": "OpenCL", "n_gpu_layers": -1}, "Q4_0", "all layers on OpenCL"),
        ({"backends": "OpenCL", "n_gpu_layers": 0}, "Q4_0", "none"),
    ],
)
def test_llama_bench_rows_give_quantization_and_offload(add, lab, fields, quantization, offload):
    add(pockettune(**fields))
    result = lab("show", 1)
    assert result["model"]["quantization"] == quantization
    assert result["arms"][0]["offload"] == offload


def test_a_contender_counts_with_its_best_arm_that_was_not_rejected(add, lab):
    waits = {"test": "first token", "unit": "ms"}
    speeds = [arm("a", 10), arm("b", 15), arm("b", 10, 20, 60), arm("b", 99, rejection="wrong")]
    times = [arm("a", 400, **waits), arm("b", 100, **waits), arm("b", 200, **waits)]
    add(ours(*speeds, *times, arm("b", 0, test="tg8")))
    comparison = lab("compare", 1)
    assert (comparison["baseline"], comparison["flags"]) == ("1:a", [])
    rows = [row for row in comparison["rows"] if row["contender"] == "1:b"]
    figures = [(row["mean_ratio"], row["median_ratio"], row["unsafe"]) for row in rows]
    assert figures == [(3, 2, True), (4, 4, False), (None, None, False)]


@pytest.mark.parametrize(
    ("other", "aspect", "state"),
    [
        (ours(quantization="Q8_0"), "quantization", "differs"),
        (ours(quantization=None), "quantization", "unknown"),
        (ours(arm("a", 5, offload="all layers on Vulkan")), "offload", "differs"),
        (ours(arm("a", 5, offload=None)), "offload", "unknown"),
        (ours(foreground=False), "foreground", "differs"),
        (ours(foreground=None), "foreground", "unknown"),
        (ours(model={"file": "other.gguf", "quantization": "Q4_0"}), "model", "differs"),
    ],
)
def test_a_comparison_that_is_not_like_for_like_is_flagged(
    palmtune, add, lab, other, aspect, state
):
    add(ours())
    add(other)
    [flag] = lab("compare", 1, 2)["flags"]
    assert (flag["aspect"], flag["state"], flag["contenders"]) == (aspect, state, ["2:a"])
    last = palmtune("lab", "compare", 1, 2).stdout.splitlines()[-1]
    assert f"like for like: {aspect}" in last
    assert ("unknown" in last) == (state == "unknown")


def test_imported_text_stays_text(palmtune, add):
    text = "x\x1b[2J\x9b1m\x7f\r\nforged %s%n"
    named = arm(text, 1, test=text, unit=text, engine=text, offload=text, settings={text: text})
    members = dict.fromkeys(["kind", "program"], text) | {"device": {"name": text, "chip": text}}
    add(ours(named, arm("b", 2, test=text, unit=text), quantization=text, **members))
    outputs = [palmtune("lab", *args).stdout for args in ([], ["show", 1], ["compare", 1])]
    for output in [*outputs, add(ours(schema=text)).stderr]:
        assert "forged %s%n" in output
        assert "\nforged" not in output
        assert output.replace("\n", "").isprintable()
    assert "\x9b" not in palmtune("lab", "show", 1, "--json").stdout


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "line 1 is not JSON"),
        (json.dumps(ours()).encode()[:-9], "not JSON"),
        (b"[" * 100_000, "not JSON"),
        (b'{"a": "' + b"x" * (9 << 20) + b'"}', "the limit is"),
        (b"\xff\xfe{\0", "not UTF-8"),
        ([], '"schema" is missing'),
        (ours(schema="palmtune.result.v2"), "palmtune.result.v2"),
        (ours(time="yesterday"), "yesterday"),
        (ours(device=None), 'device: "name" must be a text'),
        (ours(arms=[]), '"arms" must be a list'),
        (ours(arm("a", 1), arm("b", 1, -1)), "arms[1]: tests[0]: samples[1]"),
        (ours(arm("a", *[1] * 201)), "1 to 200 items"),
        (pockettune(samples_ts=[]), "the run 'generic'"),
        (pockettune(n_prompt=-1), '"n_prompt" is -1'),
        (pockettune() | {"runs": []}, '"runs" must be'),
        (pockettune() | {"timestamp_utc": 5}, "timestamp_utc"),
        (pockettune() | {"model": None}, 'model: "file" must be a text'),
    ],
    ids=lambda value: value if isinstance(value, str) else "file",
)
def test_a_bad_file_gets_one_line_and_changes_nothing(add, lab, content, cause):
    add(ours())
    before = lab()
    assert_fails(add(content), "my result.json", cause)
    assert lab() == before


def test_a_bad_file_does_not_keep_the_others_out(palmtune, lab, tmp_path):
    files = [tmp_path / f"{number}.json" for number in range(20)]
    for number, path in enumerate(files[1:]):
        path.write_text(json.dumps(ours(arm("a", number))))
    result = palmtune("lab", "import", *files)
    assert result.returncode == 1
    assert "0.json" in result.stderr
    assert "1 of the 20 files" in result.stderr
    assert len(lab()) == 19


def test_one_sample_has_no_spread(palmtune, add, lab):
    add(ours(arm("once", 10), arm("twice", 10, 10)))
    assert [row["spread"] for row in lab("compare", 1)["rows"]] == [None, 0]
    shown = palmtune("lab", "show", 1, check=True).stdout
    assert "spread -, of [10]" in shown
    assert "spread 0%, of [10, 10]" in shown


def test_wrong_names_and_usage_are_explained(palmtune, add):
    assert "no results yet" in palmtune("lab", check=True).stderr
    add(ours())
    assert_fails(palmtune("lab", "show", 7), "no result 7")
    assert_fails(palmtune("lab", "show", "1:b"), "not the arm '1:b'")
    assert_fails(palmtune("lab", "compare", 1, "first"), "'first'")
    assert_fails(palmtune("lab", "compare", "1:b"), "no measured arm called b")
    assert_fails(palmtune("lab", "export", palmtune.home / "palmtune.db"), "cannot create")
    for args in (["import"], ["show", 1, 2], ["export", "x", "--json"], ["remove"]):
        assert palmtune("lab", *args).returncode == 2
