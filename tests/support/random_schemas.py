"""Seeded schemas and patterns that mix keywords freely. Some cannot be satisfied or enforced."""

from random import Random

KEYS = ["a", "ab", "b", "é", ""]
CONSTANTS = [None, True, 0, 1, 1.0, -2.5, 7, "", "a", "ab", "é\n", [], [1], {"a": 1}]
BOUNDS = [0, 1, -1, 7, 10, 99, -100, 1234, 0.1, -0.3, 2.5, 1e-7, 1 / 3, 1e15, 2**53 + 1, -(2**63)]
TYPES = ["null", "boolean", "integer", "number", "string", "array", "object"]


def pattern(random: Random, atoms: list[str], depth: int = 2) -> str:
    """With no anchors. It never matches the empty text, so it may be repeated."""

    def atom() -> str:
        if depth and random.random() < 0.3:
            return f"({'|'.join(pattern(random, atoms, depth - 1) for _ in range(2))})"
        return random.choice(atoms)

    repeats = ["", "", "+", "{2}", "{1,3}", "{2,}", "?", "*", "{0,2}"]
    items = [atom() + random.choice(repeats) for _ in range(random.randrange(3))]
    items.insert(random.randint(0, len(items)), atom() + random.choice(repeats[:6]))
    return "".join(items)


def schema(random: Random, depth: int = 3) -> dict | bool:
    def inner() -> dict | bool:
        return schema(random, depth - 1) if depth else random.random() < 0.9

    def several(make, most: int = 3) -> list:
        return [make() for _ in range(random.randint(1, most))]

    def count() -> int:
        return random.randrange(5)

    def bound() -> float:
        return random.choice(BOUNDS)

    def expression() -> str:
        atoms = ["a", "é", r"\d", r"\W", r"\S", ".", r"[^\sa]", r'["\\\n]', r"[\x01-\x20]"]
        return random.choice(["^", ""]) + pattern(random, atoms, 1) + random.choice(["$", ""])

    bounds = dict.fromkeys(["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"], bound)
    by_type = {
        "integer": bounds | {"multipleOf": lambda: random.choice([1, 2, 3, 10, 60])},
        "number": bounds,
        "string": {"minLength": count, "maxLength": lambda: 2 * count(), "pattern": expression},
        "array": {
            "items": inner,
            "prefixItems": lambda: several(inner),
            "minItems": lambda: count() // 2,
            "maxItems": count,
        },
        "object": {
            "properties": lambda: {key: inner() for key in random.sample(KEYS, count())},
            "required": lambda: random.sample(KEYS, count() // 2),
            "additionalProperties": inner,
            "maxProperties": lambda: 2 + count(),
        },
    }
    anywhere = {
        "enum": lambda: random.sample(CONSTANTS, 5),
        "const": lambda: random.choice(CONSTANTS),
        "$ref": lambda: "#",
    } | dict.fromkeys(["anyOf", "oneOf", "allOf"], lambda: several(inner, 2))

    types = random.sample([*TYPES, "object", "array"], random.choice([1, 1, 2]))
    made = {"type": sorted(set(types))} if random.random() < 0.8 else {}
    for kind in types:
        made |= {
            key: make() for key, make in by_type.get(kind, {}).items() if random.random() < 0.5
        }
    return made | {key: make() for key, make in anywhere.items() if random.random() < 0.08}
