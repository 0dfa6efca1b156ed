"""The command line. The commands' modules use lazy imports, so that each command loads only what it needs."""

import signal
from typing import Annotated

import typer

import windthrow
from windthrow.cli import audit, bisect, hunt, kits, machine, matrix, run, scenarios
from windthrow.cli.process import handle_errors, ignore_broken_pipes

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
app.command("audit")(handle_errors(audit.audit_job))
app.command("run")(handle_errors(run.run_scenario))
app.command("check")(handle_errors(scenarios.check_scenarios))
app.command("list")(handle_errors(scenarios.list_scenarios))
app.command("new")(handle_errors(scenarios.create_scenario))
app.command("schema")(handle_errors(scenarios.print_schema))
app.command("show")(handle_errors(run.show_run))
app.command("matrix")(handle_errors(matrix.run_matrix))
app.command("accept")(handle_errors(matrix.accept_results))
app.command("report")(handle_errors(matrix.generate_report))
app.command("kit")(handle_errors(kits.create_kit))
app.command("replay")(handle_errors(kits.replay_kit))
app.command("hunt")(handle_errors(hunt.hunt_failures))
app.command("bisect")(handle_errors(bisect.bisect_releases))
app.command("doctor")(handle_errors(machine.diagnose_host))
app.command("clean")(handle_errors(machine.clean_host))
app.command("kind-up")(handle_errors(machine.start_kind))
app.command("kind-down")(handle_errors(machine.delete_kind))


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(f"windthrow {windthrow.__version__}")
        raise typer.Exit


@app.callback()
def _parse_global_options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Inject faults into distributed XGBoost and LightGBM training, and report what happened."""


def main() -> None:
    # CI systems cancel a job with SIGTERM, so it triggers the same cleanup as Ctrl-C.
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, signal.default_int_handler)
    ignore_broken_pipes()
    handle_errors(lambda: app(prog_name="windthrow"))()
