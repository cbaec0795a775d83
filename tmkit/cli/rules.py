"""`tmkit rules`."""

import argparse

from tmkit.cli import flags, models
from tmkit.cli.models import Model
from tmkit.cli.new_data import read_new_data
from tmkit.cli.streams import note, print_json

SUMMARY = "List a model's rules, or print it as a table of points to add up."

_EPILOG = (
    "The best rules come first. Support is the share of rows on which a rule holds. The one key of "
    "--json is rules: each has its text, conditions, votes for each label, and support."
)
_TOP_RULES = 50


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _EPILOG
    models.add_arguments(parser, needs_data=False)
    add = parser.add_argument
    add("--scorecard", action="store_true", help="print points that add up to the prediction")
    add(
        "--top",
        type=flags.at_least(0),
        metavar="N",
        help=f"rules to list (default: {_TOP_RULES}, or all with --scorecard or --json)",
    )


def run(arguments: argparse.Namespace) -> None:
    from tmkit.interpret import rules, scorecard

    if arguments.json:
        flags.refuse_unused(arguments, ["scorecard"], "--json gives each rule's points as votes")
    if arguments.data is None:
        flags.refuse_unused(arguments, [*flags.LAYOUT, *flags.SPELLING], "no data is given")
        subject, x = models.require_single(models.open_saved(arguments)), None
    else:
        model = Model.load(arguments)
        subject, x = models.require_single(model.predictor), read_new_data(model, arguments).x
    if arguments.scorecard:
        print(scorecard(subject, x).text(arguments.top))
        return
    found = rules(subject, x)
    if arguments.json:
        print_json({"rules": found[: arguments.top].to_dicts()})
        return
    shown = found[: _TOP_RULES if arguments.top is None else arguments.top]
    if shown or not found:
        print(shown)
    if len(shown) < len(found):
        note(f"The list goes on. For all of it, give --top {len(found)}.")
