"""A quick sample of each family that is more than a plain transformer, made without torch.

Where a family's files vary, these take the way that converted_models.py does not.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from support.small_models import VOCABULARY, SmallModel, random_matrix, random_norm

WINDOW = {"attention.sliding_window": 23, "rope.freq_base_swa": 300.0}


@dataclass(frozen=True)
class FamilyModel(SmallModel):
    # A letter a layer: Attention, Window, Convolution, Delta rule. In lower case it has no KV.
    layers: str = ""

    def tensors(self) -> dict[str, np.ndarray]:
        rng = np.random.default_rng(list(str(self).encode()))
        matrix, norm = partial(random_matrix, rng), partial(random_norm, rng)
        size, width = len(VOCABULARY["tokens"]), self.width
        # With no signs, a tied output would only ever repeat its input.
        last_norm = norm(width) * rng.choice([-1, 1], width)
        tensors = {
            "token_embd": matrix(size, width, 3),
            "token_embd_norm" if self.family == "lfm2" else "output_norm": last_norm,
        }
        if not self.tied:
            tensors["output"] = matrix(size, width, 3)
        if self.family == "phi3":
            tensors["rope_factors_short"] = np.linspace(1, 2, self.head_size // 2)
            tensors["rope_factors_long"] = np.geomspace(1, 32, self.head_size // 2)
        if self.family in {"gemma4", "lfm3"}:
            tensors["rope_freqs"] = np.where(np.arange(self.head_size // 2) < 16, 1, 1e30)
        if self.family == "gemma4":
            each = self.keys["embedding_length_per_layer_input"]
            tensors |= {
                "per_layer_token_embd": matrix(size, each * len(self.layers), 2),
                "per_layer_model_proj": matrix(each * len(self.layers), width),
                "per_layer_proj_norm": norm(each),
            }
        for index, kind in enumerate(self.layers):
            mixer = {"C": self._convolution, "D": self._delta_rule}.get(kind, self._attention)
            layer = mixer(rng, kind) | self._rest_of_layer(rng)
            tensors |= {f"blk.{index}.{name}": values for name, values in layer.items()}
        bare = ("ssm_a", ".bias")
        return {n if n.endswith(bare) else f"{n}.weight": x for n, x in tensors.items()}

    def _attention(self, rng: np.random.Generator, kind: str) -> dict[str, np.ndarray]:
        size = self.head_size
        if kind in "Ww":
            size = self.keys.get("attention.key_length_swa", size)
        queries, keys = self.heads * size, self.kv_heads * size
        rows = {"attn_q": queries, "attn_k": keys, "attn_v": keys}
        if self.family == "qwen35":
            rows["attn_q"] *= 2
        if self.family == "lfm3":
            rows["attn_gate"] = self.heads
        if self.family == "phi3":
            rows = {"attn_qkv": sum(rows.values())}
        tensors = {name: random_matrix(rng, count, self.width) for name, count in rows.items()}
        if self.family not in {"phi3", "smollm3", "mistral3"}:
            mean = -1 if self.family == "gemma4" else 0  # It leaves the scores' scale to these.
            tensors |= {f"attn_{x}_norm": rng.lognormal(mean, 0.4, size) for x in "qk"}
        return tensors | {"attn_output": random_matrix(rng, self.width, queries, 2)}

    def _convolution(self, rng: np.random.Generator, _: str) -> dict[str, np.ndarray]:
        return {
            "shortconv.in_proj": random_matrix(rng, 3 * self.width, self.width),
            "shortconv.conv": rng.normal(0, 0.6, (self.width, self.keys["shortconv.l_cache"])),
            "shortconv.out_proj": random_matrix(rng, self.width, self.width),
        }

    def _delta_rule(self, rng: np.random.Generator, _: str) -> dict[str, np.ndarray]:
        inner, heads = self.keys["ssm.inner_size"], self.keys["ssm.time_step_rank"]
        rows = {"attn_qkv": 3 * inner, "attn_gate": inner, "ssm_alpha": heads, "ssm_beta": heads}
        return {name: random_matrix(rng, count, self.width) for name, count in rows.items()} | {
            "ssm_conv1d": rng.normal(0, 0.6, (3 * inner, self.keys["ssm.conv_kernel"])),
            "ssm_a": -np.geomspace(0.02, 1, heads),
            "ssm_dt.bias": rng.normal(-1, 1, heads),
            "ssm_norm": random_norm(rng, inner // heads),
            "ssm_out": random_matrix(rng, self.width, inner),
        }

    def _rest_of_layer(self, rng: np.random.Generator) -> dict[str, np.ndarray]:
        matrix, norm = partial(random_matrix, rng), partial(random_norm, rng, self.width)
        tensors = {
            "attn_norm": norm(),
            "post_attention_norm" if self.family == "qwen35" else "ffn_norm": norm(),
            "ffn_gate": matrix(self.feed_forward, self.width),
            "ffn_up": matrix(self.feed_forward, self.width),
            "ffn_down": matrix(self.width, self.feed_forward),
        }
        if self.family == "phi3":
            tensors["ffn_up"] = np.vstack([tensors.pop("ffn_gate"), tensors["ffn_up"]])
        if self.family in {"gemma3", "gemma4", "lfm3"}:
            tensors |= {"post_attention_norm": norm(0.6), "post_ffw_norm": norm(0.6)}
        if self.family == "gemma4":
            each = self.keys["embedding_length_per_layer_input"]
            tensors |= {
                "inp_gate": matrix(each, self.width),
                "proj": matrix(self.width, each),
                "post_norm": norm(0.6),
                "layer_output_scale": rng.uniform(0.7, 1.1, 1),
            }
        return tensors


def _model(family: str, layers: str, *sizes: int, tied: bool, keys: dict) -> FamilyModel:
    keys = {"block_count": len(layers)} | keys
    return FamilyModel(family, "F16", *sizes, tied=tied, keys=keys, layers=layers)


_QWEN35 = {
    "rope.dimension_count": 32,
    "rope.dimension_sections": [6, 5, 5, 0],
    "full_attention_interval": 2,
    "ssm.conv_kernel": 4,
    "ssm.state_size": 64,
    "ssm.group_count": 3,
    "ssm.time_step_rank": 3,
    "ssm.inner_size": 192,
}
_LFM2 = {"attention.head_count_kv": [0, 1, 0], "shortconv.l_cache": 3}
_LFM3 = WINDOW | {
    "attention.head_count_kv": [0, 1, 1, 0],
    "attention.sliding_window_pattern": [False, False, True, False],
    "shortconv.l_cache": 7,
}
_PHI3 = {
    "rope.scaling.original_context_length": 128,
    "rope.scaling.attn_factor": 1.2,
    "attention.sliding_window": 0,
}
_MISTRAL3 = {
    "rope.scaling.type": "yarn",
    "rope.scaling.factor": 32.0,
    "rope.scaling.original_context_length": 32,
    "rope.scaling.yarn_log_multiplier": 1.0,
    "attention.temperature_scale": 0.3,
}
_GEMMA4 = WINDOW | {
    "attention.sliding_window_pattern": [True, False, True, False],
    "attention.shared_kv_layers": 2,
    "attention.key_length_swa": 64,
    "attention.value_length_swa": 64,
    "rope.dimension_count_swa": 64,
    "embedding_length_per_layer_input": 32,
    "final_logit_softcapping": 10.0,
}
MODELS = {
    model.family: model
    for model in [
        # Width, heads, KV heads, head size, feed-forward.
        _model("gemma3", "WWWWWA", 96, 2, 1, 64, 96, tied=True, keys=WINDOW),
        _model("qwen35", "DAD", 128, 2, 1, 128, 160, tied=False, keys=_QWEN35),
        _model("lfm2", "CAC", 128, 2, 1, 64, 160, tied=True, keys=_LFM2),
        _model("phi3", "AA", 192, 2, 2, 96, 160, tied=False, keys=_PHI3),
        _model("smollm3", "AAAA", 128, 2, 1, 64, 96, tied=True, keys={}),
        _model("mistral3", "AA", 96, 2, 1, 64, 160, tied=True, keys=_MISTRAL3),
        _model("gemma4", "WAwa", 96, 2, 1, 128, 160, tied=True, keys=_GEMMA4),
    ]
}

# Debian's llama.cpp lacks this family: see lfm3_reference.py.
LFM3 = replace(_model("lfm3", "CAWC", 128, 3, 1, 64, 160, tied=True, keys=_LFM3), quant="F32")
