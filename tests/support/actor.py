"""A model that says its lines, for the replies that no small trained model gives on demand."""

import itertools
from pathlib import Path

import gguf
import numpy as np

from support import vocabularies

WIDTH = 64
FOREVER = object()  # After a line's pieces: say them again and again.

# A prompt ends in a cue: the last message's last character, which is ">" after a tool's result.
CHATML = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
CUE = (
    "{% if add_generation_prompt %}{% set last = messages[-1] %}"
    "{{ '>' if last.role == 'tool' else last.content[-1] }}"
    "{% endif %}"
)


def actor(
    path: Path,
    lines: dict[str, list[object]],
    template: str = CHATML,
    family: str = "llama",
    context: int = 4096,
) -> Path:
    """It answers each cue, an ASCII character, with those pieces of text, which all differ."""
    pieces = [piece for line in lines.values() for piece in line if isinstance(piece, str)]
    vocabulary = vocabularies.sentencepiece([piece.replace(" ", "▁") for piece in pieces] + ["▁"])
    tokens = vocabulary["tokens"]
    embedding, output = np.zeros((2, len(tokens), WIDTH))
    channels = itertools.count()
    for cue, line in lines.items():
        chain = [f"<0x{ord(cue):02X}>", *(p.replace(" ", "▁") for p in line if isinstance(p, str))]
        chain.append(chain[1] if FOREVER in line else "</s>")
        for (token, successor), channel in zip(itertools.pairwise(chain), channels, strict=False):
            embedding[tokens.index(token), channel] = 1
            output[tokens.index(successor), channel] = 4

    writer = gguf.GGUFWriter(path, family)
    shape = {
        "block_count": 1,
        "context_length": context,
        "embedding_length": WIDTH,
        "feed_forward_length": WIDTH,
        "attention.head_count": 1,
        "attention.layer_norm_rms_epsilon": 1e-5,
    }
    vocabularies.add_keys(writer, family, shape)
    vocabularies.add_keys(writer, "tokenizer.ggml", vocabulary)
    writer.add_chat_template(template + CUE)
    matrices = ["attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"]
    tensors = {"token_embd": embedding, "output": output}
    tensors |= {f"blk.0.{name}": np.zeros((WIDTH, WIDTH)) for name in matrices}
    tensors |= dict.fromkeys(["output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"], np.ones(WIDTH))
    for name, values in tensors.items():
        writer.add_tensor(f"{name}.weight", values.astype(np.float32))
    vocabularies.finish(writer)
    return path
