"""Lets the pages stay plain Markdown, which also reads well in a checkout."""

import re

TITLED = re.compile(r'^```(\w+) title="(.+)"$', re.MULTILINE)


def caption_files(app, page, source):
    source[0] = TITLED.sub(r"```{code-block} \1\n:caption: \2\n", source[0])


def setup(app):
    app.connect("source-read", caption_files)
    return {"parallel_read_safe": True}
