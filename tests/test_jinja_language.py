"""Our own small templates against Jinja2."""

import math
import random
import struct
import unicodedata

import pytest

from support.random_templates import VARIABLES, random_expression, random_statements, random_tags
from support.templates import by_jinja, by_us

# One template a line. Jinja2 renders each.
SAME = r"""
{{ 1 + 2 * 3 ** 2 }} {{ 2 ** 3 ** 2 }} {{ -2 ** 2 }} {{ 7 // -2 }} {{ -7 % 3 }} {{ 7 / 2 }}
{{ 1 < 2 < 3 }} {{ 3 > 2 > 2 }} {{ not 1 == 2 and 3 or 4 }} {{ 1 ~ 2 * 2 ~ none }} {{ -n|abs }}
{{ 0x1f }} {{ 0b11 }} {{ 0o17 }} {{ 1_000 }} {{ 1.5e3 }} {{ 1e-7 }} {{ 1e16 }} {{ 1e999 }}
{{ 'a' "b" '\x41\u00e9\U0001f642\101\q\\\'\n\0' }} {{ '}}' }} {{ {'a': {'b': 1}} }}
{{ (1,) }} {{ () }} {{ 1, 2 }} {{ [1, 2,] }} {{ {1: 2, 1.0: 3, true: 4,} }} {{ [[1, 2]].0.1 }}
{{ 'a' if false }}|{{ 'a' if false else 'b' if true else 'c' }}|{{ ('a' if false) is defined }}
{{ [s, d, none, missing, "it's", 'a"b\'', '\x7f\xa0\u200b\U000e0001'] }}
{{ missing }}|{{ missing|length }}|{{ d.nothing }}|{{ 1 in missing }}|{{ none.x }}|{{ l[9] }}
{{ d.items() }} {{ d.keys() }} {{ d.values() }} {{ {'items': 1}['items'] }} {{ {'pop': 1}.pop }}
{{ s|length }} {{ s[1:4] }} {{ s[::-1] }} {{ s[-2] }} {{ s|list }} {{ l[::2] }} {{ range(9)[2::3] }}
{{ d|tojson }} {{ d|tojson(indent=2, sort_keys=true) }} {{ [s, '\x01\x7f']|tojson(true) }}
{{ d|tojson(separators=(',', ':')) }} {{ [[], {}, {1: 2, none: 1.0}]|tojson(indent='--') }}
{{ '<' + '"'|safe + '&' }} {{ '<' ~ '>'|safe }} {{ ['<'|safe] }} {{ '<'|e|e }}
{{ '%s and %r, %03d, %.2f%%'|format('a', 'b', 7, 2.675) }} {{ '%s' % l }}
{{ '{} {} {{}} {a}'.format(1, s, a=none) }} {{ '{1}{0}'.format('a', 'b') }}
{{ 'straße ΟΔΟΣ İ'|upper }} {{ 'straße ΟΔΟΣ İ Σ'|lower }} {{ "it's a-b"|title }}
{{ 'a\n\nb\r\nc\n'|indent(2, true) }} {{ 'one two three four'|truncate(9, leeway=0) }}
{{ ' 1_0 '|int }} {{ '2.9'|int }} {{ 'x'|int(7) }} {{ '0x10'|float }} {{ 2.5|round }}
{{ 2.675|round(2) }} {{ 2.11|round(1, 'ceil') }} {{ 3|round }} {{ s|wordcount }}
{{ rows|map(attribute='a')|list }} {{ rows|map(attribute='c.0', default='-')|join(',') }}
{{ rows|selectattr('a', 'equalto', 1)|list }} {{ rows|rejectattr('c')|list }} {{ l|select|list }}
{{ rows|sort(attribute='b,a') }} {{ rows|sum('a') }} {{ rows|max(attribute='b') }} {{ d|dictsort }}
{% set g = l|select('odd') %}{{ g|first }} {{ g|list }} {{ g|list }} {{ g and 'true' }}
{{ strftime_now('%d %b %Y, %-d %B, %A %H:%M:%S %%') }} {{ strftime_now is defined }}
{% for x in l %}{{ loop.index }}{{ loop.revindex0 }}{{ loop.first }}{{ loop.last }}{% endfor %}
{% for x in l %}{{ loop.previtem }}{{ loop.nextitem }}{{ loop.cycle(7, 8) }}{% endfor %}
{% for x in [1, 1, 2] %}{{ loop.changed(x) }}{{ loop.depth }}{{ loop|length }}{% endfor %}
{% for x in l if x is odd %}{{ x }}/{{ loop.length }} {% else %}none{% endfor %}
{% for x in l %}{% if x == 1 %}{% continue %}{% elif x == 2 %}{% break %}{% endif %}{{x}}{%endfor%}
{% for k, (a, b) in [(1, 'xy')] %}{{ k }}{{ a }}{{ b }}{% endfor %}{% set a, b = 1, 2 %}{{ b }}
{% set o = namespace(f=0) %}{% for x in l if not o.f %}{{ x }}{% set o.f = 1 %}{% endfor %}{{ o }}
{% set x = 1 %}{% for i in l %}{{ x }}{% set x = x + 1 %}{{ x }}{% endfor %}{{ x }}
{% for i in l %}[{{ n }}]{% endfor %}{% set n = 1 %}{% with n = n + 1, m = n %}{{n}}{{m}}{%endwith%}
{% macro m(a, b=a ~ '!') %}{{ a }}{{ b }}{{ z }}{% endmacro %}{% set z = 3 %}{{ m(1) ~ m(b=2) }}
{% macro m(a) %}{{ a }}{{ varargs }}{{ kwargs }}{% endmacro %}{{ m(1, 2, c=3) }}{{ m(*l, **d) }}
{% macro f(n) %}{{ n }}{{ f(n - 1) if n }}{% endmacro %}{{ f(30) }}
{% macro m() %}<{{ caller(1) }}>{% endmacro %}{% call(x) m() %}{{ x }}{{ n }}{% endcall %}
{% set x | upper | trim %} a{{ n }} {% endset %}{{ x }}{% filter replace('a', 1) %}a{% endfilter %}
{% generation %}{% set n = 0 %}{{ n }}{% endgeneration %}{{ n }}
{% raw %}{{ x }} {% if %}{% endraw %}{# {{ #}{% if false %}{{ x|unheard_of }}{% endif %}
{{ dict(d, z=1) }} {{ dict([(1, 2)]) }} {{ namespace({'a': 1}).a }} {{ bos_token }}
""".strip().splitlines()

# A template that Jinja2 refuses too, or that we do not support; and what our error says.
REFUSED = {
    "a\n\n{{ x.y.z }}": "line 3: 'x' is undefined",
    "{{ 'a' +\n none }}": "line 1: cannot apply + to a string and None",
    "{% if true %}\n": "line 1: expected endif, but the template ends",
    "\r\n{% for x in l %}\r\n{% endif %}": "line 3: expected endfor, not endif",
    "{% endif %}": "not endif",
    "{{ 'a }}": "a string has no end",
    "{{ a $ b }}": "unexpected '$'",
    "{# a": "a comment has no end",
    "{% break %}": "'break' is not directly in a loop",
    "{{ l.append(1) }}": "'append' is undefined",
    "{{ l|select|length }}": "cannot take the length of an iterator",
    "{{ missing|tojson }}": "'missing' is undefined",
    "{{ l|join(glue='') }}": "join cannot take the argument 'glue'",
    "{% macro m(a) %}{% endmacro %}{{ m(1, 2) }}": "takes 1 arguments, not 2",
    "{% set a, b = l %}": "cannot unpack 4 values into 2 names",
    "{{ dict(a=1, 2) }}": "arguments are out of order",
    "{{ e.endswith(0, 1) }}": "expected a string, not an integer",
    "{% set d.a = 1 %}": "expected a namespace, not a dict",
    "{{ 1 // 0 }}": "division by zero",
    "{{ range(100001) }}": "more than 100000 items",
    "{% macro m() %}" * 17 + "{% endmacro %}" * 17: "macros are defined more than 16 deep",
    "{% include 'a' %}": "the tag 'include' is not supported",
    "{% for x in l recursive %}{% endfor %}": "recursive loops are not supported",
    "\n{{ s|urlize }}": "line 2: the filter 'urlize' is not supported",
    "{{ s.zfill is defined }}": "'zfill' of a string is not supported",
    "{{ 2 ** 64 }}": "beyond 64 bits",
    "{{ '{:>3}'.format(1) }}": "the format '{:>3}' is wrong or not supported",
    "{{ 'ﬁ'|upper }}": "the capital of U+FB01 is not supported",
}


def marked(template, **variables):
    """The text, with angle quotes around what is marked plain."""
    [answer] = by_us([(template, variables)])
    shown, last = b"", "0"
    for byte, mark in zip(answer["text"].encode() + b"$", answer["marks"] + "0", strict=True):
        shown += ("" if mark == last else "‹" if mark == "1" else "›").encode() + bytes([byte])
        last = mark
    return shown[:-1].decode()


def compare(templates, variables=VARIABLES):
    """No text of ours may differ. Counts what both render, and what only Jinja2 does."""
    both = refused = 0
    for template, ours in zip(templates, by_us([(t, variables) for t in templates]), strict=True):
        theirs = by_jinja(template, variables)
        if "text" in ours:
            assert ours["text"] == theirs.get("text"), (template, theirs)
        both += "text" in ours
        refused += "text" in theirs and "text" not in ours
    return both, refused


@pytest.mark.filterwarnings("ignore:invalid escape sequence")
@pytest.mark.parametrize("template", SAME)
def test_same_as_jinja(template):
    [ours] = by_us([(template, VARIABLES)])
    assert ours.get("text", ours) == by_jinja(template, VARIABLES)["text"]


@pytest.mark.parametrize("template", REFUSED)
def test_errors_name_the_cause(template):
    [ours] = by_us([(template, VARIABLES)])
    assert REFUSED[template] in ours["error"]
    assert ours["error"].startswith("line ")
    assert not ours["raised"]


def test_raise_exception_blames_the_request():
    assert by_us([("{{ raise_exception('Roles must alternate') }}", {})]) == [
        {"error": "Roles must alternate", "raised": True}
    ]


def test_a_byte_order_mark_and_line_ends_change_nothing():
    clean = "{% if true %}\n  a\n  {% endif %}\n{{ 'b\nc' }}\n"
    saved = ["\ufeff" + clean, clean.replace("\n", "\r\n"), clean.replace("\n", "\r")]
    assert {answer["text"] for answer in by_us([(t, {}) for t in saved])} == {"  a\nb\nc"}


@pytest.mark.filterwarnings("ignore::SyntaxWarning", "ignore::DeprecationWarning")
@pytest.mark.parametrize("make", [random_expression, random_statements, random_tags])
@pytest.mark.parametrize("count", [1000, pytest.param(6000, marks=pytest.mark.full)])
def test_random_templates(make, count):
    chance = random.Random(count)
    both, refused = compare([make(chance) for _ in range(count)])
    assert both > count / 3
    assert refused < count / 50


def test_floats_print_as_in_python():
    chance = random.Random(1)
    floats = [struct.unpack("d", chance.randbytes(8))[0] for _ in range(2000)]
    floats += [round(chance.random(), 3) * 10.0**power for power in range(-8, 20)]
    floats += [2.0**power for power in range(-1074, 1024)]
    assert compare(["{{ x }}"], {"x": list(filter(math.isfinite, floats))}) == (1, 0)


def test_characters_behave_as_in_python():
    # Only old characters, which every version of Python and of the libraries knows.
    known = [c for c in map(chr, range(0x3100)) if unicodedata.ucd_3_2_0.category(c) != "Cn"]
    template = "{% for c in x %}{{ [c|lower, c|trim, c.splitlines(), c.isalnum()] }}{% endfor %}"
    assert compare([template], {"x": known}) == (1, 0)
    letters = [f"{{{{ '{c}'|upper }}}}{{{{ '{c}'|capitalize }}}}" for c in known if c.islower()]
    both, refused = compare(letters)
    assert both > 6 * refused


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("{{ '<' + x + '>' ~ bos_token }}", "<‹a b›><s>"),
        ("{{ ('1' ~ x ~ '2').split()|reverse|join('-') }}", "‹b›2-1‹a›"),
        ("{{ x.replace(' ', '_') }} {{ 'p q'|replace(' ', x) }}", "‹a›_‹b› p‹a b›q"),
        ("{{ ('1' ~ x)[::-1] }}{{ ('1' ~ x)[:2] }}{{ x[0] * 2 }}", "‹b a›11‹aaa›"),
        ("{{ ('é' ~ x)|upper|trim }}{{ x|title|first }}", "É‹A BA›"),
        ("{{ d|tojson }}", '{"‹k›": ["‹\\"é\\n›", 1]}'),
        ("{{ d.k|tojson(ensure_ascii=true) }}", '["‹\\"\\u00e9\\n›", 1]'),
        ("{{ d }}", "{'‹k›': ['‹\"é\\n›', 1]}"),
        ("{% for k in d %}{{ k }}{% endfor %}-{{ (d|dictsort)[0][0] }}", "‹k›-‹k›"),
        ("{{ '<%s>' % x }}{{ '<{}>'.format(x) }}{{ x.format() }}", "<‹a b›><‹a b›>‹a b›"),
        ("{{ d.k[0]|e }}-{{ d.k[0]|indent(1, true) }}", '‹&#34;é\n›- ‹"é\n›'),
        (
            "{% macro m(v) %}<{{ v }}>{% endmacro %}{% set y %}{{ m(x) }}{% endset %}{{y}}",
            "<‹a b›>",
        ),
    ],
)
def test_marks_follow_the_bytes(template, expected):
    assert marked(template, x="a b", d={"k": ['"é\n', 1]}) == expected


def test_only_known_roles_count_as_markup():
    messages = [{"role": role, "content": "user"} for role in ["user", "tool", "end"]]
    template = "{% for m in messages %}{{ '<|' + m.role + '|>' + m.content }}{% endfor %}"
    assert marked(template, messages=messages) == "<|user|>‹user›<|tool|>‹user›<|‹end›|>‹user›"
