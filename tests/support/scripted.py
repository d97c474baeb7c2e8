"""Chat models whose reply is fixed token by token, whatever they are asked."""

import dataclasses
import itertools
from pathlib import Path

import numpy as np

from support import vocabularies
from support.small_models import TINY, VOCABULARY

TEMPLATE = (
    "{% for message in messages %}[{{ message.role }}]{{ message.content }}\n{% endfor %}"
    "[assistant]{% if enable_thinking %}<think>{% endif %}{# </think> #}"
)


def scripted(
    path: Path,
    pieces: list[str | int],
    *,
    then_end: bool = True,
    context: int = 1024,
    template: str = TEMPLATE,
) -> Path:
    """A piece is a token's text, or a byte. All differ, and none may end a prompt.

    After the last one the model ends its reply, or else starts again.
    """
    names = [p.replace(" ", "▁") if isinstance(p, str) else f"<0x{p:02X}>" for p in pieces]
    texts = [name for name, piece in zip(names, pieces, strict=True) if isinstance(piece, str)]
    spare = len(VOCABULARY["tokens"]) - len(vocabularies.sentencepiece(texts)["tokens"])
    vocabulary = vocabularies.sentencepiece([*texts, *(f"(unused{i})" for i in range(spare))])
    chain = [*map(vocabulary["tokens"].index, [*names, "</s>" if then_end else names[0]])]

    model = dataclasses.replace(TINY, keys={"context_length": context})
    tensors = {name: np.zeros_like(values) for name, values in model.tensors().items()}
    tensors["output_norm.weight"][:] = 1
    # Every token outside the chain leads to its start.
    tensors["token_embd.weight"][:, -1] = 1
    tensors["output.weight"][chain[0], -1] = 4
    for channel, (token, successor) in enumerate(itertools.pairwise(chain)):
        tensors["token_embd.weight"][token] = np.eye(model.width)[channel]
        tensors["output.weight"][successor, channel] = 4
    path.parent.mkdir(parents=True, exist_ok=True)
    return model.write(path, tensors, chat_template=template, **vocabulary)
