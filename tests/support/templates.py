"""Renders templates with template_probe.c, and with Jinja2 as Transformers sets it up."""

import functools
import json
import subprocess
from datetime import datetime

import jinja2
from jinja2.ext import Extension
from jinja2.sandbox import ImmutableSandboxedEnvironment

from support.places import built_program

NOW = 1_800_000_000
SPECIAL_TOKENS = {"bos_token": "<s>", "eos_token": "</s>"}


class RaisedError(Exception):
    """From a template's raise_exception."""


class Generation(Extension):
    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser):
        next(parser.stream)
        body = parser.parse_statements(["name:endgeneration"], drop_needle=True)
        return jinja2.nodes.CallBlock(self.call_method("_pass"), [], [], body)

    def _pass(self, caller):
        return caller()


def _raise(message):
    raise RaisedError(message)


def _dumps(value, ensure_ascii=False, indent=None, separators=None, sort_keys=False):
    return json.dumps(
        value, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys
    )


ENVIRONMENT = ImmutableSandboxedEnvironment(
    trim_blocks=True, lstrip_blocks=True, extensions=[Generation, "jinja2.ext.loopcontrols"]
)
ENVIRONMENT.filters["tojson"] = _dumps
ENVIRONMENT.globals["raise_exception"] = _raise
ENVIRONMENT.globals["strftime_now"] = datetime.fromtimestamp(NOW).strftime
_compile = functools.lru_cache(ENVIRONMENT.from_string)


def by_jinja(template: str, variables: dict) -> dict:
    """`text`, or `error` and `raised`, like the probe."""
    try:
        return {"text": _compile(template).render(**SPECIAL_TOKENS, **variables)}
    except Exception as error:
        return {"error": str(error), "raised": isinstance(error, RaisedError)}


def by_us(jobs: list[tuple[str, dict]]) -> list[dict]:
    """The probe's answer to each template and its plain variables."""
    probe = built_program("release").parent / "tests" / "unit" / "template_probe"
    lines = (
        json.dumps({"template": template, "markup": SPECIAL_TOKENS, "plain": plain, "now": NOW})
        for template, plain in jobs
    )
    output = subprocess.check_output([probe], input="\n".join(lines).encode())
    return [json.loads(line) for line in output.splitlines()]
