"""JSON Schema as a grammar: all that it admits is valid, and it admits what models write."""

import datetime
import enum
import ipaddress
import itertools
import json
import math
import re
import uuid
from random import Random
from typing import Annotated, Literal

import jsonschema
import pydantic
import pytest

from support import random_schemas
from support.grammar_probe import Probe, write_vocabulary
from support.reference import run_llama
from support.schemas import (
    BOOLEAN,
    NULL,
    SCHEMAS,
    array,
    between,
    formatted,
    matching,
    record,
    text,
)
from support.small_models import TINY, VOCABULARY


@pytest.fixture(scope="module")
def probe(tmp_path_factory):
    with Probe(write_vocabulary(tmp_path_factory.mktemp("schema") / "tokens.gguf")) as running:
        yield running


def validator(schema):
    draft = jsonschema.Draft202012Validator
    return draft(schema, format_checker=draft.FORMAT_CHECKER)


def check_walks(probe, schema, count):
    texts = probe.walks(count, schema=schema)
    for written in texts:
        value = json.loads(written)
        assert validator(schema).is_valid(value), (schema, written)
        assert b"\\u0000" not in json.dumps(value, ensure_ascii=False, allow_nan=False).encode()
    return texts


def check_exact(probe, schema, values):
    texts = [json.dumps(value, ensure_ascii=False) for value in values]
    valid = [t for t in texts if validator(schema).is_valid(json.loads(t))]
    assert probe.admitted(texts, schema=schema) == valid, schema


@pytest.mark.parametrize("schema", [*SCHEMAS, {"type": "object"}, True])
def test_walks_are_valid_and_admitted_in_each_layout(probe, schema):
    texts = check_walks(probe, schema, 30)
    assert len(texts) >= 20
    values = [json.loads(written) for written in texts[:5] if not re.search(r"\d[.eE]", written)]
    layouts = [{}, {"separators": (",", ":")}, {"indent": 4}, {"indent": "\t"}]
    again = [json.dumps(v, ensure_ascii=False, **layout) for v in values for layout in layouts]
    assert probe.admitted(again, schema=schema) == again


@pytest.mark.parametrize(
    "seeds", [range(400), pytest.param(range(400, 3000), marks=pytest.mark.full)]
)
def test_random_schemas_are_enforced_or_refused(probe, seeds):
    enforced = 0
    for seed in seeds:
        schema = random_schemas.schema(Random(seed))
        reply = probe.ask(schema=schema)
        if "error" in reply:
            assert reply["error"].startswith("the schema"), (schema, reply)
        else:
            enforced += bool(check_walks(probe, schema, 5))
    assert enforced > len(seeds) / 2


class Colour(enum.Enum):
    RED = "red"
    BLUE = "blue"


class Cat(pydantic.BaseModel):
    kind: Literal["cat"] = "cat"
    colour: Colour = Colour.RED


class Dog(pydantic.BaseModel):
    kind: Literal["dog"] = "dog"
    weight: Annotated[float, pydantic.Field(gt=0, le=90.5)] | None = None


class Owner(pydantic.BaseModel):
    """A description."""

    id: pydantic.UUID4
    name: Annotated[str, pydantic.Field(pattern=r"^[A-Z]\w+( \w+)*$", max_length=20)]
    pet: Annotated[Cat | Dog, pydantic.Field(discriminator="kind")]
    born: datetime.datetime
    waited: datetime.timedelta
    place: tuple[int, float]
    scores: dict[str, pydantic.PositiveInt]
    paint: dict[Colour, bool]
    friend: "Owner | None" = None


def test_pydantic_parses_what_its_schema_admits(probe):
    texts = check_walks(probe, Owner.model_json_schema(), 60)
    assert {type(Owner.model_validate_json(written).pet) for written in texts} == {Cat, Dog}


@pytest.mark.parametrize(
    ("name", "pattern"),
    [
        ("uuid", r"^[0-9a-f]{8}(-[0-9a-f]{4}){3}-0{12}$"),
        ("starts_with", "^a.*"),
        (
            "email",
            r"^(?!\.)(?!.*\.\.)([A-Za-z0-9_'+\-\.]*)[A-Za-z0-9_+-]@"
            r"([A-Za-z0-9][A-Za-z0-9\-]*\.)+[A-Za-z]{2,}$",
        ),
        (
            "duration",
            r"^P(?:(\d+W)|(?!.*W)(?=\d|T\d)(\d+Y)?(\d+M)?(\d+D)?"
            r"(T(?=\d)(\d+H)?(\d+M)?(\d+([.,]\d+)?S)?)?)$",
        ),
    ],
)
def test_a_format_with_a_pattern_as_zod_writes_it(probe, name, pattern):
    assert len(check_walks(probe, formatted(name, pattern=pattern), 50)) >= 40


def test_a_dash_next_to_a_class_is_itself(probe):
    texts = [f'"{character}"' for character in "5-azb."]
    assert probe.admitted(texts, schema=matching(r"^[\d-a-z]$")) == texts[:4]


def test_a_tuple_as_draft_7_writes_it(probe):
    texts = ["[true]", "[true,null]", "[null]", "[true,true]"]
    schema = {"type": "array", "items": [BOOLEAN], "additionalItems": NULL}
    assert probe.admitted(texts, schema=schema) == texts[:2]


@pytest.mark.parametrize("more", [{}, {"required": ["b"]}, {"properties": {"b": NULL, "c": NULL}}])
def test_listed_property_names_are_exact(probe, more):
    schema = {"propertyNames": {"enum": ["b", "a", 1]}, "additionalProperties": NULL, **more}
    check_exact(probe, schema, [*map(dict.fromkeys, ["", "a", "b", "ba", "bc", "1"]), {"b": 1}])


def test_integer_bounds_are_exact(probe):
    random = Random(1)
    for _ in range(80):
        reach = min(10 ** random.randint(1, 19), 2**63 - 30)
        low, high = sorted(random.randint(-reach, reach) for _ in range(2))
        step = random.choice([1, 1, 2, 7, 10, 25, 300])
        schema = {
            "type": "integer",
            random.choice(["minimum", "exclusiveMinimum"]): low - 1,
            random.choice(["maximum", "exclusiveMaximum"]): high + 1,
            "multipleOf": step,
        }
        if high - low >= step:
            near = [edge + offset for edge in (low, 0, high) for offset in range(-3, 4)]
            inside = [random.randint(low, high) // step * step for _ in range(8)]
            check_exact(probe, schema, near + inside)


def test_numbers_fit_their_parsers(probe):
    good = [str(2**63 - 1), str(-(2**63)), "0"]
    bad = [str(2**63), str(-(2**63) - 1), "01", "1.0", "-", "1e2"]
    assert probe.admitted(good + bad, schema={"type": "integer"}) == good
    good = ["-0.5", "1e-07", "6.02E+23", "0.30000000000000004", "7"]
    bad = ["1e999", str(2**63), "1.", ".5", "0." + "3" * 21, "NaN"]
    assert probe.admitted(good + bad, schema={"type": "number"}) == good


@pytest.mark.parametrize("bound", [0, 0.1, -0.3, 1, 2.5, -99.99, 1 / 3, 1234.5678])
@pytest.mark.parametrize("keyword", ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"])
def test_number_bounds(probe, keyword, bound):
    near = [math.nextafter(bound, way) for way in (-math.inf, math.inf) if bound]
    values = [bound, float(bound), bound - 0.01, bound + 0.01, bound + 100, -5000, 5000, *near]
    check_exact(probe, {"type": "number", keyword: bound}, values)


def test_a_bound_finer_than_the_digits(probe):
    texts = ["0.0", "0.000000000000000001", "0.000000000000000002", "0.000000000000000003"]
    assert probe.admitted(texts, schema=between(1.4e-18, 2.6e-18, "number")) == [texts[2]]


def test_patterns_with_lengths_are_exact(probe):
    values = ["".join(t) for n in range(6) for t in itertools.product('a"', repeat=n)]
    for seed in range(80):
        random = Random(seed)
        body = random_schemas.pattern(random, ["a", '"', "."])
        pattern = random.choice(["^", ""]) + body + random.choice(["$", ""])
        schema = matching(pattern, minLength=random.randrange(4), maxLength=random.randint(3, 5))
        if "no value" in probe.ask(schema=schema).get("error", ""):
            assert not any(map(validator(schema).is_valid, values))
        else:
            check_exact(probe, schema, values)


@pytest.mark.parametrize(("low", "high"), [(0, 2000), (1999, 2001), (1200, 4321), (3000, None)])
def test_long_counts_are_exact(probe, low, high):
    schema = {"type": "string", "minLength": low} | ({"maxLength": high} if high else {})
    sizes = {edge + step for edge in (low, low + 1000, high or 9000) for step in (-1, 0, 1)}
    check_exact(probe, schema, ["x" * size for size in sizes])
    counts = re.findall(r"[{,](\d+)", probe(schema=schema)["grammar"])
    assert max(map(int, counts)) < 2000  # Past that, llama.cpp refuses a count or ignores it.


def test_strings(probe):
    good = ['"é"', r'"\u00E9"', r'"\ud83d\ude00"', r'"\/"', r'"\n"', r'"\u001f"', '""']
    bad = [r'"\ud83d"', r'"\ude00"', r'"\u0000"', '"\n"', r'"\x"', '"ab"', '"""', ' ""', '"" ']
    assert probe.admitted(good + bad, schema=text(1)) == good
    check_exact(probe, {"enum": ["😀", "\x01", "ab"], "maxLength": 1}, ["😀", "\x01", "ab", ""])


def test_white_space_is_bounded(probe):
    good = ["[]", "[ ]", "[\n]", "[\n" + " " * 64 + "null\n]"]
    bad = ["[  ]", "[\n\n]", "[\n" + " " * 65 + "null]", "[null ,null]", "[null,]"]
    assert probe.admitted(good + bad, schema=array(NULL)) == good


def test_optional_and_additional_properties(probe):
    schema = {"properties": {"a": NULL, "ab": NULL, "c": NULL}, "required": ["ab"]}
    subsets = [keys for n in range(4) for keys in itertools.combinations(["a", "ab", "c"], n)]
    check_exact(probe, schema, map(dict.fromkeys, subsets))
    good = [f'{{"ab":null,"{key}":true}}' for key in ("", "abc", "b", "aa")]
    bad = [f'{{"ab":null,"{key}":true}}' for key in ("a", "ab", r"\u0061", r"a\u0062")]
    assert probe.admitted(good + bad, schema=schema) == []
    assert probe.admitted(good + bad, schema=schema | {"additionalProperties": BOOLEAN}) == good


@pytest.mark.parametrize(("low", "high"), [(0, 0), (0, 1), (1, 2), (2, 2), (0, 4), (3, 4)])
def test_item_counts_are_exact(probe, low, high):
    schema = array(NULL, high, minItems=low, prefixItems=[BOOLEAN, BOOLEAN])
    check_exact(
        probe, schema, [v for n in range(6) for v in itertools.product([True, None], repeat=n)]
    )


def test_references(probe):
    schema = {
        "$defs": {"a/b~c d": {"anyOf": [NULL, between(1, 5)]}},
        "prefixItems": [{"$ref": "#/$defs/a~1b~0c%20d/anyOf/1", "minimum": 4}],
        "items": {"$ref": "#"},
    }
    check_exact(probe, schema, [[3], [4], [6], [5, [4, []]], [5, [None]]])


@pytest.mark.parametrize(
    "branches",
    [
        [text(), between(0, 5), NULL],
        [between(0, 5), between(6, 9, "number")],
        [{"const": "a", "title": "A"}, {"enum": ["b", 1]}, BOOLEAN],
        [record(a=NULL), record(b=NULL)],
        [record(x=record(kind={"const": kind})) for kind in "ab"],
    ],
)
def test_one_of_takes_branches_that_are_apart(probe, branches):
    values = [json.loads(written) for written in check_walks(probe, {"oneOf": branches}, 60)]
    assert all(any(map(validator(branch).is_valid, values)) for branch in branches)


def label_check(name):
    labels = name.split(".")
    assert len(name) <= 253
    assert all(re.fullmatch(r"(?!-)[a-zA-Z0-9-]{1,63}(?<!-)", label) for label in labels)


@pytest.mark.parametrize(
    ("name", "parse", "good", "bad"),
    [
        ("date", datetime.date.fromisoformat, ["2000-02-29", "2024-02-29"], ["1900-02-29"]),
        ("time", datetime.time.fromisoformat, ["23:59:59.5+01:00"], ["24:00:00Z", "10:00:00"]),
        ("date-time", datetime.datetime.fromisoformat, ["2025-12-31T08:00:00Z"], ["2025-12-31"]),
        ("duration", pydantic.TypeAdapter(datetime.timedelta).validate_python, ["P1DT2H"], ["PT"]),
        ("uuid", uuid.UUID, [str(uuid.NAMESPACE_URL)], [uuid.NAMESPACE_URL.hex]),
        (
            "email",
            lambda a: label_check(a.split("@")[1]),
            ["a.b+c@mail.example.org"],
            ["a..b@c.de"],
        ),
        ("hostname", label_check, ["localhost", "a-b.example"], ["-a", "a..b"]),
        ("ipv4", ipaddress.IPv4Address, ["192.0.2.255"], ["1.2.3.256", "01.2.3.4"]),
        ("ipv6", ipaddress.IPv6Address, ["::", "::1", "2001:db8::8:1"], ["1::2::3", "1:2"]),
        ("uri", pydantic.AnyUrl, ["https://a.example:8080/b%20c?d=e#f"], ["a b", "http://a.bc/%"]),
    ],
)
def test_formats(probe, name, parse, good, bad):
    texts = probe.walks(100, schema=formatted(name))
    assert len(texts) == 100
    for written in texts:
        parse(json.loads(written))
    quoted = [json.dumps(value) for value in good + bad]
    assert probe.admitted(quoted, schema=formatted(name)) == quoted[: len(good)]


@pytest.mark.parametrize(
    "schema",
    [
        {"prefixItems": SCHEMAS[:-2], "minItems": len(SCHEMAS) - 2, "items": False},
        *SCHEMAS[-2:],  # These refer to their own root.
        record(long=matching("^[a-c]{2001,2003}$"), spare=text(4500), any={"maxProperties": 0}),
    ],
)
def test_llama_cpp_follows_the_grammar(probe, tmp_path, schema):
    grammar = tmp_path / "schema.gbnf"
    grammar.write_text(probe(schema=schema)["grammar"])
    settings = ["-p", "a", "-no-cnv", "--no-display-prompt", "-t", 1, "-c", 8192]
    settings += ["--temp", 9, "--top-k", 0, "--seed", 1]
    # llama.cpp takes an overlong sequence of byte tokens for a character, whatever the grammar.
    leads = [VOCABULARY["tokens"].index(lead) for lead in ("<0xE0>", "<0xF0>")]
    settings += [word for lead in leads for word in ("--logit-bias", f"{lead}-inf")]
    output = run_llama("llama-completion", "-m", TINY.path, "--grammar-file", grammar, *settings)
    assert "[end of text]" in output
    validator(schema).validate(json.JSONDecoder().raw_decode(output)[0])


@pytest.mark.parametrize("limit", [30, 255, 1024, 1025, 2047, 2048])
@pytest.mark.parametrize(
    ("name", "good"), [("uri", "http://a.example/b"), ("email", "a@b.example")]
)
def test_formats_take_any_length_limit(probe, name, good, limit):
    texts = [json.dumps(good), json.dumps(good + "c" * limit)]
    assert probe.admitted(texts, schema=formatted(name, maxLength=limit)) == texts[:1]


def test_a_schema_as_large_as_openai_takes(probe):
    choices = {"enum": [f"choice number {i}" for i in range(1000)]}
    schema = record(**{f"property {i}": text(i % 50) for i in range(4999)}, last=choices)
    value = dict.fromkeys(schema["properties"], "") | {"last": "choice number 999"}
    assert probe.admitted([json.dumps(value)], schema=schema)


@pytest.mark.parametrize(
    ("schema", "words"),
    [
        (record(tags=array(NULL, uniqueItems=True)), 'at #/properties/tags: "uniqueItems" cannot'),
        *(({key: {}}, f'"{key}" cannot') for key in ("not", "if", "contains", "patternProperties")),
        ({"type": "text"}, '"type" must be'),
        ({"items": 3}, '"items" must be a schema'),
        ({"propertyNames": {"maxLength": 1}}, '"propertyNames"'),
        ({"propertyNames": {"enum": ["a"]}, "required": ["b"]}, '"propertyNames"'),
        ({"maxLength": -1}, '"maxLength" must be'),
        ({"anyOf": [3]}, "at #/anyOf/0: a schema must be"),
        ({"multipleOf": 0.01}, '"multipleOf"'),
        ({"multipleOf": 131}, '"multipleOf"'),
        ({"minProperties": 2}, '"minProperties"'),
        (formatted("iri"), '"format" "iri"'),
        (formatted("date", pattern="^2"), "only from ^ to $"),
        ({"allOf": [formatted("date"), matching("^2")]}, "only one"),
        ({"enum": ["a"], "pattern": "b"}, '"pattern" cannot be enforced beside'),
        (matching("(?=a)"), "lookaround"),
        (matching(r"(a)\1"), r"escape \1"),
        (matching("a^b"), "anchor"),
        (matching("a{,2}"), "repetition"),
        (matching("(a*)*"), "may be empty"),
        (matching("[a"), "no end"),
        (matching("(" * 40), "32 nested"),
        ({"oneOf": [{"type": "integer"}, {"type": "number"}]}, '"oneOf"'),
        ({"oneOf": [{"const": 1}, {"const": 1.0}]}, '"oneOf"'),
        ({"oneOf": [{"properties": {"k": {"const": k}}} for k in "ab"]}, '"oneOf"'),
        ({"$ref": "other.json"}, '"$ref" is "other.json"'),
        ({"$ref": "#/$defs/missing"}, "no place"),
        ({"items": {"$id": "inner", "items": {"$ref": "#"}}}, '"$id"'),
        ({"$ref": "#"}, "cycle"),
        ({"anyOf": [NULL, {"$ref": "#"}]}, "cycle"),
        *((s, "no value") for s in (False, {"enum": []}, between(0.2, 0.8), text(1, minLength=2))),
        (record(self={"$ref": "#"}), "no value"),
        ({"allOf": [NULL, BOOLEAN]}, "no value"),
        ({"allOf": [{"anyOf": [{"minimum": i}, {"maximum": i}]} for i in range(30)]}, "too"),
        ({"enum": [*range(10001)]}, "more than 10000 values"),
        (matching("^(a+b+c+)+$", maxLength=900000), "too large"),
    ],
)
def test_refusals_name_the_cause(probe, schema, words):
    assert words in probe.refusal(schema=schema)
