#!/usr/bin/env python3
"""Writes the Python module's types for the JSON, from the schema that the command prints.

cubinspect schema | tools/python_records.py > crates/python/python/cubinspect/records.py
"""

import json
import keyword
import sys
from typing import Any

Schema = dict[str, Any]

HEAD = '''"""The objects of the JSON, for type checkers. `tools/python_records.py` writes them."""

from __future__ import annotations
'''
SCALARS = {"integer": "int", "number": "float", "string": "str", "boolean": "bool", "null": "None"}


def annotation(schema: Schema, definitions: Schema) -> str:
    if "$ref" in schema:
        name: str = schema["$ref"].rpartition("/")[2]
        is_class = "properties" in definitions[name]
        return name if is_class else annotation(definitions[name], definitions)
    choices = schema.get("anyOf") or schema.get("oneOf")
    if isinstance(schema.get("type"), list):
        choices = [{**schema, "type": kind} for kind in schema["type"]]
    if choices:
        return " | ".join(dict.fromkeys(annotation(choice, definitions) for choice in choices))
    if schema["type"] == "array":
        (items,) = {annotation(item, definitions) for item in schema.get("prefixItems", [])} or {
            annotation(schema["items"], definitions)
        }
        return f"list[{items}]"
    if "properties" in schema:  # It has no name to give a class.
        return "dict[str, object]"
    if schema["type"] == "object":
        (values,) = schema.get("patternProperties", {}).values() or [schema["additionalProperties"]]
        return f"dict[str, {annotation(values, definitions)}]"
    return SCALARS[schema["type"]]


def main() -> None:
    report = json.load(sys.stdin)
    definitions = report["$defs"]
    print(HEAD, end="")
    for name, schema in sorted({**definitions, "Report": report}.items()):
        if "properties" in schema:
            print(f"\n\nclass {name}:")
            for key, value in schema["properties"].items():
                suffix = "_" if keyword.iskeyword(key) or hasattr(dict, key) else ""
                print(f"    {key}{suffix}: {annotation(value, definitions)}")


if __name__ == "__main__":
    main()
