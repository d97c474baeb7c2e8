"""Random Jinja, most of which is valid."""

import random
import re

VARIABLES = {
    "n": 3,
    "f": 2.5,
    "s": " Héllo, 世界 a\tB\n",
    "e": "",
    "z": None,
    "l": [3, 1, 2, 1],
    "w": ["b", "A", "", "é", "a"],
    "d": {"b": 1, "a": [1.0, None, "x'y"], "C": {"k": True}},
    "rows": [{"a": 2, "b": "x"}, {"a": 1, "b": "Y", "c": ["z"]}, {"a": 1, "b": "x"}],
}

# A capital after $ stands for a string, a number, an index, a list, a dict, or any of them.
LEAVES = {
    "S": ["s", "e", "'a'", "' '", "'l'", "'a,b,,c'", "'<é>'", "'12'", "'-1.5'", "'a\\r\\nb\\n'"],
    "N": ["n", "f", "0", "1", "(-7)", "0.1", "(-0.0)", "1e20", "true", "100"],
    "I": ["0", "1", "2", "n", "-1", "-2", "20", "-20"],
    "L": ["l", "w", "rows", "[]", "(1, 'a')", "range(n)", "d.a"],
    "D": ["d", "d.C", "rows[1]", "{}"],
    "X": ["z", "missing", "false"],
}
FORMS = {
    "S": """$S + $S; $X ~ $X; $S * $I; $S[$I:$I]; $S[::$I]; $S[$I:$I:$I]; $S[$I]; $X|string;
        $X|trim; $S|trim($S); $X|upper; $X|lower; $X|title; $X|capitalize; $S.title(); $S.strip();
        $S.lstrip($S); $S.rstrip($S); $S.replace($S, $S); $S.replace($S, $S, $I); $S|reverse;
        $X|replace($X, $X); $X|tojson; $X|tojson(indent=$I, sort_keys=true); $X|tojson(true);
        $L|join($S); $S.join($L); $X|string|indent($I, $X, $X); $S.removeprefix($S);
        $S.removesuffix($S);
        $X|safe; $X|e; '%s %r' % ($X, $X); '{}{}'.format($X, $X); $S|truncate(5, $X, leeway=$I)""",
    "N": """$N + $N; $N - $N; $N * $N; $N / $N; $N // $N; $N % $N; ($N|abs) ** $I; -$N; $X|length;
        $X|int; $X|float; $N|round(1); $N|round(0, 'floor'); $S.find($S); $S.rfind($S, $I);
        $S.find($S, $I, $I); $S.count($S); $S.index($S); $L.count($X); $L.index($X); $L|sum;
        $X|wordcount""",
    "L": """$L + $L; $L * $I; $L[$I:]; $L[$I:$I:$I]; [$X, $X]; ($X,); $X|list; $S.split(); $L|sort;
        $S.split($S); $S.rsplit($S, $I); $S.split(none, $I); $S.rsplit(none, $I); $S.splitlines();
        $S.partition($S); $S.rpartition($S); $D.items(); $D.keys(); $D.values(); $X|items|list;
        $D|dictsort; $L|sort(true, true); $L|sort(attribute='a'); $L|unique|list; $X|reverse|list;
        $X|select|list; $L|reject('string')|list; $L|select('in', $X)|list; $L|map('upper')|list;
        $L|map(attribute='a')|list; $L|selectattr('a', '>', $N)|list; range($I, $I, $I)""",
    "D": "{$X: $X}; {$S: $X, $S: $X}; dict($D, a=$X); $D.copy()",
    "X": """$X == $X; $X != $X; $X < $X; $S <= $S; $N >= $N > $N; $L > $L; $X in $X; $S not in $X;
        not $X; $X and $X; $X or $X; $X if $X; $X if $X else $X; $X[$X]; $L[$I]; $X.a; $D.get($X);
        $D.get($S, $X); $X|default($X); $X|d($X, true); $X|first; $X|last; $L|min; $L|max;
        $X is defined; $X is none; $X is string; $X is number; $X is integer; $X is mapping;
        $X is not iterable; $X is sequence; $X is callable; $X is true; $X is lower; $X is upper;
        $N is odd; $N is divisibleby($N); $X is sameas false; $S.startswith($S); $S.isdigit();
        $S.endswith(($S, $S), $I); $S.isalpha(); $S.isspace(); $X + $X; $X * $X""",
}
STATEMENTS = """{{ $V }}; [{{ $V }}]; {% set $V = $V %}; {% set $V = $V ~ 1 %}; {% set o.a = $V %};
    {{ o.a }}; {% if $V %}$B{% endif %}; {% if $V is string %}$B{% else %}$B{% endif %};
    {% for $V in [0, 1] %}$B{{ loop.index }}{% endfor %}; {% set $V %}$B{% endset %};
    {% for $V in [0, 1, 2] if $V != o.a %}$B{{ loop.last }}{% else %}$B{% endfor %};
    {% for $V in [0, 1] %}$B{% if $V %}{% break %}{% endif %}$B{% else %}$B{% endfor %};
    {% for $V in [0, 1] %}{% if $V %}{% continue %}{% endif %}$B{% endfor %};
    {% with $V = $V %}$B{% endwith %}; {% filter upper %}$B{% endfilter %};
    {% macro m($V=$V) %}$B{% endmacro %}{{ m() }}$B{{ m(4) }};
    {% generation %}$B{% endgeneration %}"""


def _options(text: str) -> list[str]:
    return [option.strip() for option in text.split(";")]


def _expression(chance: random.Random, kind: str, depth: int) -> str:
    if chance.random() < (0.75 if kind == "X" else 0.02):
        kind = chance.choice("SNLDX")
    if kind == "I" or depth == 0 or chance.random() < 0.2:
        return chance.choice(LEAVES[kind])
    form = chance.choice(_options(FORMS[kind]))
    form = re.sub(r"\$(\w)", lambda hole: _expression(chance, hole[1], depth - 1), form)
    return f"({form})" if chance.random() < 0.9 else form


def random_expression(chance: random.Random) -> str:
    return f"{{{{ [{_expression(chance, 'X', chance.randint(1, 3))}] }}}}"


def _block(chance: random.Random, depth: int) -> str:
    def fill(hole: re.Match) -> str:
        return chance.choice("nexy") if hole[1] == "V" else _block(chance, depth - 1)

    forms = [form for form in _options(STATEMENTS) if depth or "$B" not in form]
    return re.sub(r"\$(\w)", fill, "".join(chance.choices(forms, k=chance.randint(1, 2))))


def random_statements(chance: random.Random) -> str:
    """Sets and reads a few names in nested scopes."""
    return "{% set o = namespace() %}" + _block(chance, 1) + _block(chance, 2)


def random_tags(chance: random.Random) -> str:
    """Tags with every kind of white space control, amid white space."""
    tags = ["{%? set a = 1 ?%}", "{{? 1 }}", "{{ 2 -}}", "{#? c ?#}", "{%? raw -%}_{%? endraw ?%}"]
    text = "_".join(["", *chance.choices([*tags, "{% raw %}_{% endraw %}"], k=3), ""])
    spaces = [" ", "\t", "\n", "\n", "\r\n", "\xa0", "x"]
    text = re.sub(r"\?", lambda _: chance.choice(["", "", "-", "+"]), text)
    return re.sub("_", lambda _: "".join(chance.choices(spaces, k=chance.randint(0, 3))), text)
