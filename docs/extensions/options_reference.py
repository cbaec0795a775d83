"""The directive `options`, which lists a slot's types and their options from the registry."""

import json
import typing

from pydantic import TypeAdapter
from sphinx.util.docutils import SphinxDirective

from tmkit.core import get_registry

BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}
HUGE = 1 << 24  # such a bound is only that of an integer type
KINDS = {"array": "list", "boolean": "true or false", "null": "null"}


class Options(SphinxDirective):
    required_arguments = 1

    def run(self):
        slot, text, listed = self.arguments[0], "", {}
        for name, component in built_in(slot).items():
            text += f"({slot}-{name})=\n### `{name}`\n\n{summary(component)}\n\n"
            rows = {option: row(component.Options, option) for option in fields(component)}
            if repeated := [option for option in rows if rows[option] in listed]:
                text += (
                    f"It also takes {', '.join(f'`{each}`' for each in repeated)}, as above.\n\n"
                )
            if own := [each for each in rows.values() if each not in listed]:
                text += "| Option | Default | Takes | Meaning |\n|---|---|---|---|\n"
                text += "\n".join(own) + "\n\n"
            listed |= dict.fromkeys(own)
        return self.parse_text_to_nodes(text, allow_section_headings=True)


def built_in(slot):
    """The default type comes first, since the others refer to its options."""
    components = get_registry().components(slot)
    first = ("flat", "standard", "class_owned", "cpu")
    return dict(sorted(components.items(), key=lambda each: (each[0] not in first, each[0])))


def fields(component):
    return component.Options.model_fields


def summary(component):
    return (component.__doc__ or "").strip().split("\n\n")[0].replace("\n    ", " ")


def row(options, name):
    field = options.model_fields[name]
    default = "from the data" if name in options.inferred else f"`{json.dumps(field.default)}`"
    schema = TypeAdapter(typing.Annotated[field.annotation, field]).json_schema()
    meaning = (field.description or "") + (" *Fixed.*" if name in options.fixed else "")
    return f"| `{name}` | {default} | {takes(schema)} | {meaning} |"


def takes(schema):
    if "anyOf" in schema:
        return " or ".join(dict.fromkeys(map(takes, schema["anyOf"])))
    if choices := schema.get("enum", [schema["const"]] if "const" in schema else []):
        return ", ".join(f"`{json.dumps(choice)}`" for choice in choices)
    kind = schema.get("type", "any")
    telling = [key for key in BOUNDS if abs(schema.get(key, HUGE)) < HUGE]
    bounds = [f"{BOUNDS[key]} {schema[key]:,}" for key in telling]
    return " ".join([KINDS.get(kind, kind), ", ".join(bounds)]).strip()


def setup(app):
    app.add_directive("options", Options)
    return {"parallel_read_safe": True}
