"""LFM3's reference is a newer llama.cpp than Debian's, which takes minutes to build.

So tests/data keeps what it gave. After changing the model, run `python -m support.lfm3_reference`
in tests/, which builds it from PyPI's source package and saves its results again.
"""

import json
import subprocess
import tarfile
import tempfile
from pathlib import Path

import numpy as np

from support import family_models, vocabularies
from support.places import CHECKOUT, cached_file, digest
from support.reference import Reference
from support.small_models import VOCABULARY

LOGITS = CHECKOUT / "tests" / "data" / "lfm3.logits"
OWN_KLD = LOGITS.with_suffix(".json")
CONTEXT = 160


def _model() -> Path:
    model = family_models.LFM3
    name = f"small-models/{digest(Path(family_models.__file__))}/{model}.gguf"
    return cached_file(name, lambda path: model.write(path, model.tensors()))


class _Saved(Reference):
    exact_logits = LOGITS

    def llama_kld(self, cache_type: str) -> float:
        return json.loads(OWN_KLD.read_text())[cache_type]


def saved() -> Reference:
    return _Saved(_model(), CONTEXT, chunks=1)


def _build(program: Path) -> None:
    """Only the library, since llama-perplexity would double the time."""
    with tempfile.TemporaryDirectory() as folder:
        with tarfile.open(vocabularies.download(vocabularies.LLAMA_CPP_SOURCE, folder)) as package:
            package.extractall(folder)
        [source] = Path(folder).glob("*/vendor/llama.cpp")
        build = Path(folder) / "build"
        off = ["BUILD_SHARED_LIBS", "GGML_NATIVE", "GGML_OPENMP", "LLAMA_BUILD_COMMON"]
        options = ["-DCMAKE_BUILD_TYPE=None", *(f"-D{name}=OFF" for name in off)]
        subprocess.run(["cmake", "-S", source, "-B", build, "-G", "Ninja", *options], check=True)
        subprocess.run(["ninja", "-C", build, "llama"], check=True)
        link(source, build, program)


def link(source: Path, build: Path, program: Path) -> None:
    headers = ["-I", source / "include", "-I", source / "ggml/include"]
    libraries = [next(build.rglob(f"lib{x}.a")) for x in ["llama", "ggml", "ggml-cpu", "ggml-base"]]
    driver = Path(__file__).with_name("llama_logits.cpp")
    subprocess.run(["clang++-19", *headers, driver, *libraries, "-o", program], check=True)


def save(program: Path) -> None:
    tokens = np.random.default_rng(0).integers(3, len(VOCABULARY["tokens"]), CONTEXT, np.int32)
    tokens[0] = VOCABULARY["tokens"].index("<s>")

    def log_probabilities(cache_type: str) -> np.ndarray:
        output = subprocess.check_output([program, _model(), cache_type], input=tokens.tobytes())
        scored = np.frombuffer(output, np.float32).reshape(CONTEXT, -1)[CONTEXT // 2 : -1]
        return scored - np.logaddexp.reduce(scored.astype(float), axis=1, keepdims=True)

    # As llama-perplexity writes them: a scale and a floor, then 16 bits each, in whole words.
    exact = log_probabilities("f32")
    size = exact.shape[1]
    data = b"_logits_" + np.int32([CONTEXT, size, 1]).tobytes() + tokens.tobytes()
    for row in exact:
        floor = max(row.min(), row.max() - 16)
        scale = (row.max() - floor) / 65535
        codes = np.rint(np.maximum(row - floor, 0) / scale).astype(np.uint16)
        data += np.float32([scale, floor]).tobytes() + np.pad(codes, (0, size % 2)).tobytes()
    LOGITS.write_bytes(data)
    own = {
        cache_type: (np.exp(exact) * (exact - log_probabilities(cache_type))).sum(axis=1).mean()
        for cache_type in ["f16", "q8_0"]
    }
    OWN_KLD.write_text(json.dumps(own) + "\n")


if __name__ == "__main__":
    save(cached_file(f"{vocabularies.LLAMA_CPP_SOURCE}/llama_logits", _build))
