"""GBNF grammars, and the masks that keep a reply within one."""

import itertools
import re
from random import Random

import pytest

from support import random_schemas, schemas, vocabularies
from support.grammar_probe import Probe, write_vocabulary


@pytest.fixture(scope="module")
def probe(tmp_path_factory):
    with Probe(write_vocabulary(tmp_path_factory.mktemp("grammar") / "tokens.gguf")) as running:
        yield running


@pytest.mark.parametrize(
    ("grammar", "good", "bad"),
    [
        ('root ::= "ab" | "c" |', ["ab", "c", ""], ["a", "abc"]),
        (r'root ::= "\x41\u00e9\U0001F600\t\r\n\\\"\[\]\-"', ['Aé😀\t\r\n\\"[]-'], ["A"]),
        ("root ::= [a-c_é-] [^a-z日]", ["-A", "é本", "_😀"], ["dA", "aa", "a日", "a"]),
        ("root ::= . .", ["\n😀", "é\x00"], ["é", "abc"]),
        ('root ::= "ab"{2} "c"{ 1, } "d"{0,2}', ["ababc", "ababccdd"], ["abbc", "ababcddd"]),
        ('root ::= ("a"? "b"?){2,3}', ["", "aaa", "babab"], ["aaaa", "bbbb"]),
        ('root ::= "(" root* ")"', ["()", "(()(()))"], ["(()", "()()"]),
        ('# one\nroot ::=\n  a-1 # two\n\na-1 ::= ( # "\n "#"\n | "b"\n) |\n "c"', [*"#bc"], [""]),
        ('\ufeffroot ::= a\r\na ::= "a"\r\n', ["a"], [""]),
    ],
)
def test_notation(probe, grammar, good, bad):
    assert probe.admitted(good + bad, grammar=grammar) == good


def test_random_grammars_match_as_regular_expressions_do(probe):
    texts = ["".join(t) for n in range(6) for t in itertools.product("aé", repeat=n)]
    for seed in range(60):
        pattern = random_schemas.pattern(Random(seed), ["[a]", "[é]", "[^a]", "."])
        expected = [text for text in texts if re.fullmatch(pattern, text)]
        assert probe.admitted(texts, grammar=f"root ::= {pattern}") == expected, pattern


def test_classes_hold_exactly_their_characters(probe):
    edges = [0x7F, 0xBF, 0x7FF, 0xFFF, 0x103F, 0xD7FE, 0xE001, 0xFFFF, 0x3FFFF, 0x10FFFE]
    texts = [chr(edge + step) for edge in edges for step in (-1, 0, 1)]
    for low, high in Random(0).sample([*itertools.combinations(texts, 2)], 60):
        expected = [text for text in texts if low <= text <= high]
        assert probe.admitted(texts, grammar=f"root ::= [{low}-{high}]") == expected


def test_only_utf8_is_produced(probe):
    assert {len(text) for text in probe.walks(300, grammar="root ::= [^\\x00-\\x7f]{3}")} == {3}


MASKED = [
    *({"grammar": f"root ::= {body}"} for body in (".*", "[a-z]{2,33} [0-9]", '[^"]{0,3} "\\""')),
    {"grammar": 'root ::= [a-z ]{32} | [a-zA-Z]{1,3} "é"+ | "a" [^\\u2028]{2}'},
    {"schema": {"type": "object"}},
    {"schema": schemas.text(40, minLength=2)},
    {"schema": schemas.SCHEMAS[2]},
]


@pytest.mark.parametrize("source", MASKED)
def test_masks_equal_trying_each_token(probe, source):
    assert probe(walks=2, tokens=12, compare=True, **source)["masks"] > 2


@pytest.mark.full
def test_masks_on_a_published_vocabulary():
    with Probe(vocabularies.published("qwen2")) as real:
        grammar = 'root ::= [a-z]{1,2} " " [日本é]{2,5} ("\\"" | [0-9]+ "},")'
        assert real(grammar=grammar, walks=2, tokens=10, compare=True)["masks"] > 6


def test_a_long_text_outlasts_the_states_that_are_kept(probe):
    grammar = 'root ::= "(" root ")" | [a-z]{30000}'
    texts = ["(" * 9000 + "b" * count + ")" * 9000 for count in (29999, 30000, 30001)]
    assert probe.admitted(texts, grammar=grammar) == [texts[1]]
    assert [len(text) for text in probe.walks(1, 9000, grammar="root ::= .{9000}")] == [9000]


@pytest.mark.parametrize(
    ("grammar", "words"),
    [
        ("", '"root" is not defined'),
        ("root ::= other", '"other" is not defined'),
        ('root ::= "a"\nroot ::= "b"', '"root" is defined twice'),
        ('root ::= root "a" | "b"', "left recursion"),
        ('root ::= a "x" | "y"\na ::= "z"? root', "left recursion"),
        ('root ::= "a" ("b"?)*', "may be empty"),
        ('root ::= "a" root', '"root" matches no text'),
        ("root ::= [^\\x00-\\U0010FFFF]", "matches no text"),
        ('\n\nroot ::= "a', "line 3 of the grammar: expected the end of a literal"),
        ('root ::= "\\q"', "a known escape"),
        ('root ::= "\\U00110000"', "a known escape"),
        ('root ::= ("a"', '")"'),
        ("root ::= <think>", "a literal, class, name or group"),
        ('root = "a"', '"::="'),
        ('root ::= "a"{3,2}', "m <= n"),
        ('root ::= "a"{99999999999}', "n <= 1000000"),
        pytest.param("root ::= " + "(" * 65, "at most 64", id="deep"),
        pytest.param("#" * (4 << 20) + "\n", "the limit is 4194304", id="long"),
        pytest.param(
            "root ::= " + " ".join(f"r{i}" for i in range(200000)), "too large", id="many rules"
        ),
    ],
)
def test_bad_grammars_are_refused(probe, grammar, words):
    assert words in probe.refusal(grammar=grammar)


def test_a_long_chain_of_rules_needs_no_deep_stack(probe):
    grammar = "root ::= r0\n" + "".join(f"r{i} ::= r{i + 1}\n" for i in range(100000))
    assert probe.admitted(["a", "b"], grammar=grammar + 'r100000 ::= "a"') == ["a"]


@pytest.mark.parametrize(
    "grammar", ['root ::= "a" root "b" | "a" root "c" | "d"', 'root ::= ("a"?){1000000}']
)
def test_ambiguity_is_bounded(probe, grammar):
    assert "too ambiguous" in probe.refusal(grammar=grammar, texts=["a" * 40])
