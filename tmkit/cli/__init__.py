"""The `tmkit` command: picks a subcommand, and turns failures into a message and a status."""

import argparse
import functools
import signal
import sys
import warnings
from collections.abc import Sequence

import tmkit
from tmkit.cli import explain, export, info, predict, rules, starting, train
from tmkit.cli.advice import worded
from tmkit.cli.signals import Stopped, stopping_like_ctrl_c
from tmkit.cli.streams import drop_unwritable_output, note

__all__ = ["main"]

_SIGNALLED = 128  # plus the signal, as a shell reports a process that one ended
_STATUSES = (
    "The exit status is 0 when done; 1 for bad data, a bad config, model or output, or a backend "
    "that cannot run; 2 for a bad command line; 130, 143 or 129 after Ctrl-C, SIGTERM or SIGHUP; "
    "and 141 if the reader of standard output has gone."
)


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit status."""
    arguments = argparse.Namespace()
    try:
        arguments = _parser().parse_args(argv)
        if sys.stdout is None:
            raise tmkit.TmkitError("Standard output is closed, so results have nowhere to go.")
        if argv is None:  # the process is the command's own
            starting.spare_needless_work()
            if arguments.run is predict.run and predict.reads_and_writes_text(arguments):
                starting.load_pandas_without_arrow()
        with stopping_like_ctrl_c(), warnings.catch_warnings():
            show_once = functools.cache(note)
            warnings.showwarning = lambda text, *_, **__: show_once(
                f"tmkit: warning: {worded(text, arguments)}"
            )
            arguments.run(arguments)
        sys.stdout.flush()
    except Stopped as stopped:
        note(f"tmkit: stopped by {stopped.signal.name}")
        return _SIGNALLED + stopped.signal
    except KeyboardInterrupt:
        note("tmkit: interrupted")
        return _SIGNALLED + signal.SIGINT
    except BrokenPipeError:
        return _SIGNALLED + signal.SIGPIPE
    except (tmkit.TmkitError, OSError, MemoryError, UnicodeError) as error:
        note(f"tmkit: error: {_explain(error, arguments)}")
        return 1
    finally:
        drop_unwritable_output()
    return 0


def _parser() -> argparse.ArgumentParser:
    # No abbreviations: a script that used one would break when a similar flag arrives.
    parser = argparse.ArgumentParser(
        prog="tmkit",
        description="Train and use Tsetlin machines. Results go to standard output, and progress, "
        "warnings and errors to standard error.",
        epilog=_STATUSES,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"tmkit {tmkit.__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    modules = {
        "train": train,
        "predict": predict,
        "explain": explain,
        "rules": rules,
        "export": export,
        "info": info,
    }
    for name, module in modules.items():
        command = commands.add_parser(
            name, help=module.SUMMARY, description=module.SUMMARY, allow_abbrev=False
        )
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    return parser


def _explain(error: Exception, arguments: argparse.Namespace) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return " ".join(
        [worded(error, arguments) or "Out of memory.", *getattr(error, "__notes__", ())]
    )
