"""Finds the promised names that the built site's reference lacks."""

import html
import re

from tests.support import abi_snapshot, api_snapshot

# Only what is set as a name counts, since prose has words such as `top` by chance.
NAMES = re.compile(r"<(code|pre|strong|dt)\b.*?</\1>", re.DOTALL)


def names_on(*pages):
    marked = (found[0] for page in pages for found in NAMES.finditer(page.read_text("utf-8")))
    text = html.unescape(re.sub("<[^>]+>", "", " ".join(marked)))
    return {*re.findall(r"\w+", text), *re.findall(r"(?<!\w)--?[\w-]+", text)}


def page_of(key):
    kind, _, rest = key.partition(" ")
    if rest:
        return {"config": "options", "command": "commands"}.get(kind, "configuration")
    module = max((m for m in api_snapshot.MODULES if key.startswith(f"{m}.")), key=len)
    return "python/" + re.split("[._]", module)[-1]


def missing(site):
    reference = site / "reference"
    users = abi_snapshot.parse(api_snapshot.SNAPSHOT.read_text())
    wanted = {}
    for key in users | api_snapshot.by_parameter(users):
        if " " not in (name := re.sub("^(config|command|variable|extra) ", "", key)):
            wanted.setdefault((page_of(key),), []).append(name)
    plugins = abi_snapshot.parse(abi_snapshot.SNAPSHOT.read_text())
    pages = "python/plugin", "python/testing", "python/tmkit", "abi"
    wanted[pages] = [key for key in plugins if " " not in key]

    lacking = []
    for pages, keys in wanted.items():
        found = names_on(*(reference / f"{page}.html" for page in pages))
        last_names = {key: key.rpartition(".")[2] for key in keys}
        lacking += [
            f"{pages[0]}: {key}"
            for key, name in last_names.items()
            if name[0] != "_" and name not in found
        ]
    return lacking
