"""python -m trialscope"""

import argparse
import sys
import warnings
from pathlib import Path
from typing import NoReturn

import trialscope
from trialscope._command import main
from trialscope._messages import tell
from trialscope.exceptions import SMDebugError, TrialscopeWarning


def _fail(message: str) -> NoReturn:
    tell(message)
    sys.exit(2)


def _check(options: argparse.Namespace) -> NoReturn:
    try:
        with warnings.catch_warnings(action="ignore", category=TrialscopeWarning):  # the report has them
            trial = trialscope.create_trial(
                options.path, attempt=options.attempt, timeout=options.wait if options.follow else 0
            )
            report = trial.check(
                options.rule,
                baseline=options.baseline,
                strict=options.strict,
                config=options.config,
                follow=options.follow,
            )
        formatted = trial.format_report(report, "json" if options.json else options.format)
        sys.stdout.buffer.write((trial.format_report(report) if options.output else formatted).encode())
        if options.output:
            output = Path(options.output)
            output.parent.mkdir(parents=True, exist_ok=True)
            output.write_text(formatted, encoding="utf-8")  # in place, as it may be a link or a device
    except (SMDebugError, OSError) as error:
        _fail(str(error))
    sys.exit(report["status"])


def _add_check_options(check: argparse.ArgumentParser) -> None:
    check.add_argument("path", help="the trial: a folder, an archive or an s3:// address")
    check.add_argument(
        "--rule",
        action="append",
        metavar="NAME[:KEY=VALUE,...]",
        help='only this rule; repeat for more, or "defaults"',
    )
    check.add_argument("--config", metavar="FILE", help="a JSON file of rules and their parameters")
    check.add_argument("--baseline", metavar="TRIAL", help="also fail where the run parts from this one")
    check.add_argument("--strict", action="store_true", help="fail on warnings too")
    check.add_argument(
        "--follow", action="store_true", help="check a running job until a rule fails or it ends"
    )
    check.add_argument(
        "--wait", type=int, default=300, metavar="SECONDS", help="with --follow, for the trial to appear"
    )
    check.add_argument("--attempt", type=int, metavar="N", help="check an earlier attempt of a resumed run")
    check.add_argument("--format", choices=["text", "json", "junit", "markdown"], default="text")
    check.add_argument("--json", action="store_true", help="the same as --format json")
    check.add_argument("-o", "--output", metavar="FILE", help="write the report there, and print it as text")


if __name__ == "__main__":
    if sys.argv[1:2] == ["check"]:  # until it is in the core
        _add_check_options(parser := argparse.ArgumentParser(prog="trialscope check"))
        _check(parser.parse_args(sys.argv[2:]))
    main()
