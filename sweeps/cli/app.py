"""The commands and their flags. Heavy imports wait inside the commands, so that `--help` is instant."""

import io
import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

from sweeps.terminal.console import Interrupted, complain, interruptible, set_up_process
from uda_core.errors import InputError
from uda_core.lazy import quick_imports

app = typer.Typer(
    help="Hyperparameter searches and ablation tables for unsupervised domain adaptation.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
Option = typer.Option
_PUBLISH_PATIENCE_SECONDS = 90

_DATASETS = "digits-mini, digits, office31, officehome, imageclef, visda2017, or a folder of domains."
Dataset = Annotated[str | None, Option(metavar="NAME|DIR", help=_DATASETS)]
DataRoot = Annotated[
    Path | None, Option(metavar="DIR", envvar="UDA_DATA_ROOT", help="Where named datasets lie.")
]
Tasks = Annotated[
    str | None,
    Option(metavar="SRC:TGT,...", help="A+B:TGT has two sources. By default, all of the dataset's tasks."),
]
Backbone = Annotated[
    str | None,
    Option(metavar="NAME|FILE", help="A timm model, lenet, dtn, a text encoder, or your own .py file."),
]
Frozen = Annotated[bool | None, Option("--frozen/--fine-tune", help="Train only what follows the backbone.")]
Label = Annotated[str | None, Option(metavar="COLUMN", help="The column of a table that holds the classes.")]
Drop = Annotated[list[str] | None, Option(metavar="COLUMN", help="A column that is no feature; repeatable.")]
Steps = Annotated[int | None, Option(metavar="N", help="Steps a run.")]
Seeds = Annotated[int | None, Option(metavar="N", help="Seeds a task.")]
Recipe = Annotated[str | None, Option(metavar="paper|tuned", help="Where training defaults come from.")]
Assignments = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Any other setting; repeatable.")
]
Out = Annotated[Path | None, Option(metavar="DIR", help="The record. The same command resumes it.")]
Wandb = Annotated[str | None, Option(metavar="[ENTITY/]PROJECT", help="Log to Weights & Biases.")]
DryRun = Annotated[bool, Option("--dry-run", help="Print the plan and train nothing.")]
AcceptCodeChange = Annotated[
    bool, Option("--accept-code-change", help="Resume although training code has changed.")
]
Folder = Annotated[Path, typer.Argument(metavar="OUT", help="A sweep's folder.")]
SomeTasks = Annotated[str | None, Option(metavar="SRC:TGT,...", help="By default, all of them.")]
Labels = Annotated[
    Path | None, Option(metavar="FILE", help="The columns `name` and `label`, as from `label`.")
]
ModelFolder = Annotated[Path, typer.Argument(metavar="MODEL", help="A folder that `export` wrote.")]
Inputs = Annotated[
    Path, typer.Argument(metavar="INPUT", help="An image, a folder or list of them, or a table.")
]
TrustCode = Annotated[
    bool, Option("--trust-code", help="Run the user's method or backbone that the model holds.")
]


@app.command()
def run(
    context: typer.Context,
    space: Annotated[
        str, Option(metavar="NAME|FILE", help="A shipped space (see `spaces`) or your own YAML.")
    ],
    add_method: Annotated[
        list[str] | None,
        Option(metavar="NAME|FILE", help="Add an arm with this method, and compare the others with it."),
    ] = None,
    dataset: Dataset = None,
    data_root: DataRoot = None,
    tasks: Tasks = None,
    backbone: Backbone = None,
    frozen: Frozen = None,
    label: Label = None,
    drop: Drop = None,
    steps: Steps = None,
    samples: Annotated[int | None, Option(metavar="N", help="Candidates a search.")] = None,
    seeds: Seeds = None,
    recipe: Recipe = None,
    assignments: Assignments = None,
    out: Out = None,
    max_concurrent: Annotated[int | None, Option(metavar="N", min=1, help="Runs at once.")] = None,
    trials_per_gpu: Annotated[
        int | None, Option(metavar="N", min=1, max=100, help="Runs that share a GPU.")
    ] = None,
    address: Annotated[str | None, Option(metavar="ADDR", help="Join this Ray cluster.")] = None,
    wandb: Wandb = None,
    dry_run: DryRun = False,
    accept_code_change: AcceptCodeChange = False,
) -> None:
    """Run a search or a grid on Ray Tune, or resume it."""
    _sweep(context)


@app.command()
def train(
    context: typer.Context,
    method: Annotated[str, Option(metavar="NAME|FILE", help="One of `methods`, or your own .py file.")],
    dataset: Dataset = None,
    data_root: DataRoot = None,
    tasks: Tasks = None,
    backbone: Backbone = None,
    frozen: Frozen = None,
    label: Label = None,
    drop: Drop = None,
    steps: Steps = None,
    seeds: Seeds = None,
    recipe: Recipe = None,
    assignments: Assignments = None,
    out: Out = None,
    wandb: Wandb = None,
    dry_run: DryRun = False,
    accept_code_change: AcceptCodeChange = False,
) -> None:
    """Train one method with one setting, without Ray."""
    _sweep(context)


def _sweep(context: typer.Context) -> None:
    from sweeps.request import Request

    flags = dict(context.params)
    flags["set"] = flags.pop("assignments")
    request = Request.from_flags(flags, shlex.join(["uda-sweep", *context.obj]))
    # Only now, so that a mistake in a space is named without the wait for PyTorch.
    with quick_imports():
        from sweeps.terminal.launch import launch

    record = launch(request)
    raise typer.Exit(1 if record and not record.succeeded else 0)


@app.command()
def spaces(name: Annotated[str | None, typer.Argument(help="Print this space's YAML.")] = None) -> None:
    """List the shipped spaces."""
    from sweeps.cli.listings import show_spaces

    show_spaces(name)


@app.command()
def methods(name: Annotated[str | None, typer.Argument(help="List this method's settings.")] = None) -> None:
    """List the methods, and what --set can change."""
    from sweeps.cli.listings import show_methods

    show_methods(name)


@app.command()
def check(
    method: Annotated[str, typer.Argument(metavar="NAME|FILE", help="Your method's .py file.")],
) -> None:
    """Test that a method does all that sweeps rely on."""
    from sweeps.cli.listings import show_contract

    raise typer.Exit(0 if show_contract(method) else 1)


@app.command()
def status(out: Folder) -> None:
    """Show how far a sweep has come, and who leads."""
    from sweeps.record.store import Record
    from sweeps.terminal.summary import show_status

    show_status(Record(out))


@app.command()
def report(
    outs: Annotated[list[Path], typer.Argument(metavar="OUT...", help="One sweep's folder, or several.")],
    to: Annotated[
        Path | None,
        Option(metavar="FILE", help="A .html, .md, .tex or .csv file. For several, comparison.html."),
    ] = None,
    columns: Annotated[
        str, Option(metavar="NAME,...", help="With --to: of ticks, tasks, avg, difference, verdict and cost.")
    ] = "",
) -> None:
    """Rebuild a sweep's report, tables and figures, or compare several sweeps."""
    from sweeps.record.store import Record
    from sweeps.reports.outputs import write_outputs, write_to
    from sweeps.spaces.schema import Shown
    from sweeps.terminal.summary import show_status

    record, *others = records = [Record(out) for out in outs]
    if to or others:
        write_to(
            to := (to or Path("comparison.html")).expanduser(),
            records,
            Shown.parse({"columns": columns}).columns,
        )
        typer.echo(f"Report: {to}")
    elif columns:
        raise InputError("--columns needs --to; for the sweep's own tables, give `columns:` in its space")
    else:
        write_outputs(record)
        show_status(record)


@app.command()
def label(
    out: Folder,
    rows: Annotated[int, Option(metavar="N", min=1, help="How many rows to list.")] = 30,
    at_random: Annotated[bool, Option("--random", help="A random sample, for `evaluate`.")] = False,
    tasks: Annotated[str | None, Option(metavar="SRC:TGT", help="If the sweep has several.")] = None,
    to: Annotated[
        Path | None, Option("--out", metavar="FILE", help="By default, OUT/to_label.csv or to_check.csv.")
    ] = None,
) -> None:
    """List the target rows whose labels would best choose among the runs."""
    from sweeps.cli.labels import list_rows
    from sweeps.record.store import Record

    list_rows(Record(out), tasks, rows, to and to.expanduser(), at_random=at_random)


@app.command()
def select(
    out: Folder,
    score: Annotated[str | None, Option(metavar="NAME", help="By default, every score is tried.")] = None,
    labels: Labels = None,
    tasks: SomeTasks = None,
) -> None:
    """Show what another score, or a few labels, would pick. Nothing is trained or changed."""
    if score and labels:
        raise InputError("give --score or --labels, not both")
    from sweeps.cli.labels import show_labelled_choice
    from sweeps.cli.select import show_selection
    from sweeps.record.store import Record

    if labels:
        show_labelled_choice(Record(out), tasks, labels.expanduser())
    else:
        show_selection(Record(out), tasks, score)


@app.command()
def publish(
    out: Folder,
    wandb: Annotated[str, Option(metavar="[ENTITY/]PROJECT", help="The project to bring up to date.")],
) -> None:
    """Send Weights & Biases whatever it lacks of a sweep."""
    from sweeps.record.store import Record
    from sweeps.reports.tracking.project import Project
    from sweeps.reports.tracking.publisher import publishing

    project, record = Project.parse(wandb), Record(out)
    with publishing(project) as publisher, publisher.following(record):
        complete = publisher.finish(record, patience=_PUBLISH_PATIENCE_SECONDS)
    raise typer.Exit(0 if complete else 1)


@app.command()
def data(
    context: typer.Context,
    dataset: Dataset = None,
    data_root: DataRoot = None,
    tasks: Tasks = None,
    backbone: Backbone = None,
    frozen: Frozen = None,
    label: Label = None,
    drop: Drop = None,
    assignments: Assignments = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Show what was found and prepare nothing.")] = False,
    clear: Annotated[bool, Option("--clear", help="Empty the cache.")] = False,
) -> None:
    """Show a dataset and prepare its cache; without --dataset, list the cache."""
    if dataset is None and (tasks or backbone or frozen or label or drop or assignments or dry_run):
        raise InputError("those flags need --dataset")
    if dataset is not None and clear:
        raise InputError("--clear empties the whole cache, so it takes no --dataset")
    from sweeps.cli.data import empty_cache, show_cache, show_dataset
    from sweeps.request import SPACE_FLAGS

    if dataset is None:
        empty_cache() if clear else show_cache()
    else:
        flags = {name: value for name, value in context.params.items() if name in SPACE_FLAGS and value != ()}
        show_dataset(flags, assignments or (), data_root, fill_cache=not dry_run)


@app.command()
def export(
    out: Folder,
    tasks: SomeTasks = None,
    run: Annotated[str | None, Option(metavar="RUN_ID", help="This run instead of the best.")] = None,
    top: Annotated[int, Option(metavar="K", min=1, help="An ensemble of the best K runs.")] = 1,
    to: Annotated[
        Path | None, Option("--out", metavar="DIR", help="By default, OUT/models/SOURCE-TARGET.")
    ] = None,
    labels: Labels = None,
    onnx: Annotated[bool, Option("--onnx", help="Write model.onnx too.")] = False,
) -> None:
    """Write each task's answer as a model."""
    from sweeps.cli.export import choose_models, export_models
    from sweeps.record.store import Record

    record = Record(out)
    choices = choose_models(record, tasks, run, top, labels and labels.expanduser())
    export_models(record, choices, to and to.expanduser(), onnx=onnx)


@app.command()
def predict(
    model: ModelFolder,
    inputs: Inputs,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="A .csv or .parquet file; by default, CSV is printed.")
    ] = None,
    probabilities: Annotated[bool, Option("--probabilities", help="Add a column for each class.")] = False,
    trust_code: TrustCode = False,
) -> None:
    """Give a label and a confidence for each image or row."""
    from sweeps.cli.predict import write_predictions

    write_predictions(
        model, inputs, out and out.expanduser(), probabilities=probabilities, trust_code=trust_code
    )


@app.command()
def evaluate(
    model: ModelFolder,
    inputs: Inputs,
    labels: Labels = None,
    out: Annotated[Path | None, Option(metavar="FILE", help="A .csv file for the confusion matrix.")] = None,
    trust_code: TrustCode = False,
) -> None:
    """Measure a model's accuracy, on whichever rows have labels."""
    from sweeps.cli.evaluate import show_accuracy

    show_accuracy(model, inputs, labels, out and out.expanduser(), trust_code=trust_code)


def main(arguments: list[str] | None = None) -> None:
    """Exits with 0 when done, 1 if runs failed or went unpublished, 2 on an error, or 128 + a signal."""
    arguments = sys.argv[1:] if arguments is None else arguments
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    set_up_process()
    try:
        with interruptible():
            sys.exit(app(arguments, prog_name="uda-sweep", obj=arguments, standalone_mode=False))
    except typer.TyperException as error:
        message = error.format_message()
        complain(message) if arguments else typer.echo(message)
        sys.exit(2)
    except InputError as error:
        complain(str(error))
        sys.exit(2)
    except OSError as error:
        complain(f"{error.strerror}: {error.filename}" if error.filename else error.strerror or str(error))
        sys.exit(2)
    except Interrupted as interruption:
        sys.exit(128 + interruption.signal)
