"""`l2s predict` and `l2s eval`."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

import l2s
from l2s.cli import flags
from l2s.cli.output import score_table, write
from l2s.errors import UserError
from l2s.text import printable, trace_lines

File = Annotated[Path, typer.Argument(help="The input; - is standard input.", metavar="FILE")]


def predict(
    run: flags.RunPath,
    file: File,
    out: flags.OutFile = None,
    trace: Annotated[
        bool, typer.Option("--trace", help="Show each step with its confidence instead.")
    ] = False,
    task: flags.Task = None,
    settings: flags.Settings = None,
    device: flags.Device = None,
) -> None:
    """Predict with a trained run, in the input's own format."""
    if out and out.exists() and file.exists() and out.samefile(file):
        raise UserError(f"--out {out} would overwrite the input.")
    loaded = l2s.load(run, task=task, settings=flags.parse_settings(settings), device=device or "cpu")
    if trace:
        write((trace_lines(steps) + "\n" for steps in loaded._trace_file(file)), out)
    else:
        write(loaded._predict_file(file), out)


def evaluate(
    run: flags.RunPath,
    file: File,
    skip_bad: flags.SkipBad = False,
    task: flags.Task = None,
    settings: flags.Settings = None,
    device: flags.Device = None,
    as_json: flags.Json = False,
) -> None:
    """Score a trained run on a labelled file."""
    loaded = l2s.load(run, task=task, settings=flags.parse_settings(settings), device=device or "cpu")
    reading = loaded._reading(labelled=True, skip_bad=skip_bad)
    scores = loaded._evaluate(file, reading)
    if reading.skipped:
        from l2s.files.text import left_out

        print(printable(left_out(reading.skipped)), file=sys.stderr)
    write([json.dumps(scores) + "\n" if as_json else score_table({file.name: scores})], None)
