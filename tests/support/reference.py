"""The quality bound: how far a model's predictions are from exact arithmetic on its weights.

llama.cpp turns the file back into F32 and saves its logits for a text. palmtune's mean KL
divergence from those may be at most twice that of llama.cpp on the original file.
"""

import json
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from support.places import CHECKOUT, cached_file, digest, unpacked_by
from support.program import Target

ENGLISH = CHECKOUT / "tests" / "data" / "english.txt"

# The batch size and the cache type. Batches of 70 end inside a tile, and the last is shorter.
SETTINGS = [(70, "f16"), (1, "q8_0"), (70, "q8_0"), (1, "f16")]

# The saved logits have 16 bits, which blurs a mean KL by up to about this much. It matters only
# for the float types, on which llama.cpp is closer than that to exact.
RESOLUTION = 2e-5


def run_llama(program: str, *args: object, until: str = "") -> str:
    """Both outputs of a run that matched `until`: it can exit before logging its last lines."""
    command = [unpacked_by("llama-cpp") / program, *map(str, args)]
    for _ in range(20):
        result = subprocess.run(command, capture_output=True, errors="replace", check=False)
        assert result.returncode == 0, result.stderr
        if re.search(until, output := result.stdout + result.stderr):
            return output
    raise AssertionError(f"{program} never printed {until!r}:\n{output}")


def figure(output: str, label: str) -> float:
    """The number after a pattern in llama-perplexity's output."""
    match = re.search(rf"{label}\s*(-?[\d.]+)", output)
    assert match, output
    return float(match[1])


@dataclass(frozen=True)
class Reference:
    """For the first `chunks` times `context` tokens of the English text. Its files are cached."""

    model: Path
    context: int
    chunks: int

    @property
    def _name(self) -> str:
        llama_cpp = (unpacked_by("llama-cpp") / "llama-perplexity").stat().st_mtime_ns
        inputs = f"{digest(self.model)}-{digest(ENGLISH)}-{self.context}x{self.chunks}"
        return f"references/{llama_cpp}/{inputs}"

    @property
    def _sizes(self) -> list[object]:
        return ["-c", self.context, "-b", self.context, "--chunks", self.chunks]

    @property
    def exact_logits(self) -> Path:
        def make(path: Path) -> None:
            model = path.with_suffix(".gguf")
            run_llama("llama-quantize", "--allow-requantize", self.model, model, "F32")
            exact = ["-fa", "off", "-ctk", "f32", "-ctv", "f32", "--kl-divergence-base", path]
            run_llama("llama-perplexity", "-m", model, "-f", ENGLISH, *self._sizes, *exact)

        return cached_file(f"{self._name}.logits", make)

    @property
    def flags(self) -> list[object]:
        """The same for llama-perplexity and for palmtune."""
        return ["--kl-divergence", "--kl-divergence-base", self.exact_logits, *self._sizes]

    def llama_kld(self, cache_type: str, model: Path | None = None) -> float:
        # The last chunk's row has the mean so far. A short text gets no summary after it.
        before_kld = rf"\n +{self.chunks}(?: +\S+ ± +\S+){{2}}"

        def make(path: Path) -> None:
            flags = [*self.flags, "-ctk", cache_type, "-ctv", cache_type]
            until = f"{before_kld}.*%"
            path.write_text(
                run_llama("llama-perplexity", "-m", model or self.model, *flags, until=until)
            )

        name = f"{self._name}-{digest(model) if model else ''}{cache_type}.txt"
        return figure(cached_file(name, make).read_text(), before_kld)

    def bound(self, cache_type: str) -> float:
        return 2 * self.llama_kld(cache_type) + RESOLUTION

    def our_kld(self, target: Target, *flags: object, model: Path | None = None) -> float:
        """`model` replaces the one that the reference was made from."""
        command = ["perplexity", "-m", model or self.model, "--kernels", target.tier, "--json"]
        result = target.run(*command, *self.flags, *flags, check=True)
        return float(json.loads(result.stdout)["mean_kld"])
