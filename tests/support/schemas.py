"""Varied JSON Schemas whose random generations end soon, since all in them is bounded."""


def text(most: int = 8, **more: object) -> dict:
    return {"type": "string", "maxLength": most, **more}


def record(**properties: object) -> dict:
    """An object as OpenAI's strict mode has it."""
    return {
        "type": "object",
        "properties": properties,
        "required": [*properties],
        "additionalProperties": False,
    }


def array(items: object, most: int = 3, **more: object) -> dict:
    return {"type": "array", "items": items, "maxItems": most, **more}


def between(low: float, high: float, kind: str = "integer") -> dict:
    return {"type": kind, "minimum": low, "maximum": high}


def formatted(name: str, **more: object) -> dict:
    return {"type": "string", "format": name, **more}


def matching(pattern: str, **more: object) -> dict:
    return {"type": "string", "pattern": pattern, **more}


BOOLEAN = {"type": "boolean"}
NULL = {"type": "null"}

SCHEMAS: list[dict] = [
    record(name=text(12), age=between(0, 120)),
    record(answer={"enum": ["yes", "no", 'a "maybe"', "ça dépend", 0.1, None]}),
    record(tags=array(text(5), minItems=1), done=BOOLEAN),
    record(score=between(-1, 1, "number"), count={"type": "integer"}, any={"type": "number"}),
    record(share={"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 0.25}),
    record(year=between(1901, 2099), step={**between(-50, 500), "multipleOf": 7}),
    record(day=formatted("date"), at=formatted("time"), lasting=formatted("duration")),
    record(id=formatted("uuid"), created=formatted("date-time")),
    record(mail=formatted("email", maxLength=20), host=formatted("hostname", maxLength=16)),
    record(old=formatted("ipv4"), new=formatted("ipv6"), link=formatted("uri", maxLength=24)),
    record(code=matching(r"^[A-Z]{2}-\d{3,5}$"), path=matching(r'^(/[a-c"\\]{1,3}){1,2}$')),
    record(slug=matching("^[a-z]+(-[a-z]+)*$", minLength=4, maxLength=9)),
    record(note={**text(minLength=3), "type": ["string", "null"]}, version={"const": [1, {}]}),
    record(value={"anyOf": [text(4), between(0, 9), array(BOOLEAN, 2), NULL]}),
    record(point={"type": "array", "prefixItems": [between(0, 9), text(3)], "items": False}),
    record(grid=array(array(between(0, 1), 2, minItems=2), 2)),
    record(**{"naïve key": BOOLEAN, 'a"b\\c\n': NULL, "": text(2), "日本": between(5, 5)}),
    {"type": "object", "properties": {"a": BOOLEAN, "b": text(3), "c": NULL}, "required": ["b"]},
    {"type": "object", "properties": {"x": between(-9, 9), "y": between(-9, 9), "never": False}},
    {"allOf": [{"properties": {"n": between(0, 50)}}, record(n=between(40, 99), ok=BOOLEAN)]},
    {
        **record(
            pet={
                "oneOf": [{"$ref": "#/$defs/Cat"}, {"$ref": "#/$defs/Dog"}],
                "discriminator": {"propertyName": "kind"},
            }
        ),
        "$defs": {
            "Cat": record(kind={"const": "cat"}, lives=between(1, 9)),
            "Dog": record(kind={"const": "dog"}, name=text(6, title="Name", default="Rex")),
        },
    },
    # Recursive, but it ends at each level with odds of one in two or better.
    record(n=between(0, 9), next={"anyOf": [NULL, BOOLEAN, between(0, 9), {"$ref": "#"}]}),
]
