"""The site's settings. `make docs` builds it."""

import sys
from pathlib import Path

import tmkit

DOCS = Path(__file__).parent
sys.path[:0] = str(DOCS / "extensions"), str(DOCS.parent)

from tests.support.api_snapshot import MADE_BY_TMKIT  # noqa: E402

project, release = "tmkit", tmkit.__version__
extensions = [
    "myst_parser",
    "sphinx.ext.autodoc",
    "sphinx.ext.napoleon",
    "sphinx_argparse_cli",
    "options_reference",
    "portable_markdown",
]
exclude_patterns = ["examples"]

myst_heading_anchors = 4
smartquotes = False  # so that a value can be copied
default_role = "py:obj"  # `Machine` in a docstring links to it
add_module_names = False
toc_object_entries_show_parents = "hide"
autodoc_default_options = {"members": True, "member-order": "bysource"}
autodoc_typehints = "none"
napoleon_google_docstring = napoleon_attr_annotations = False
napoleon_use_param = napoleon_use_keyword = napoleon_use_rtype = False
napoleon_custom_sections = [("Attributes", "params_style")]

html_theme, html_title = "furo", "tmkit"
html_show_copyright = html_copy_source = False


def skip_foreign_members(app, what, name, member, skip, options):
    """What a class inherits from scikit-learn, PyTorch or Python is in their own manuals."""
    if str(member.__doc__).startswith("Alias for field"):  # of a named tuple
        return True
    function = getattr(member, "fget", member)
    if what != "module" and (callable(function) or function is not member):
        return skip or not (getattr(function, "__module__", None) or "").startswith("tmkit")
    return None


def hide_private_constructor(app, what, name, member, options, signature, returned):
    return ("", returned) if what == "class" and member.__name__ in MADE_BY_TMKIT else None


def setup(app):
    app.connect("autodoc-process-signature", hide_private_constructor)
    app.connect("autodoc-skip-member", skip_foreign_members)
