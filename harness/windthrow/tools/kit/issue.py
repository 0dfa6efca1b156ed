"""Renders a kit's bug report."""

import shlex
from collections.abc import Callable

from windthrow.checker import Judgement
from windthrow.common.redaction.scrubber import Scrubber
from windthrow.record.reader import Record
from windthrow.tools.kit.manifest import PAGE, WORK, KitManifest
from windthrow.tools.report.grid import format_versions
from windthrow.tools.report.text import format_code, format_text, format_url


def list_replay_notes(manifest: KitManifest, quote: Callable[[str], str]) -> list[str]:
    """Return what a recipient needs for a replay. `quote` escapes the names of the missing inputs and packages."""
    inputs, packages = (", ".join(map(quote, names)) for names in (manifest.lacks, manifest.packages))
    notes = [
        inputs
        and f"The kit lacks {inputs}, so a replay may end differently. Its author can add files with `--include`.",
        packages and f"The kit lacks the package {packages}: pass a wheel or a checkout with `--with`.",
        f"It needs windthrow {manifest.windthrow} or later, and Linux or Docker. Get a checkout, a wheel or a git URL "
        "from the kit's author, and run `uv tool install --python 3.15 PATH_OR_URL`.",
        "It shows what it will run, and asks first. To try a fix, add `--with` a version, a wheel or a checkout.",
    ]
    return [note for note in notes if note]


def render_issue(record: Record, judgement: Judgement, manifest: KitManifest, kit_name: str, scrubber: Scrubber) -> str:
    spec, metadata, judgement = scrubber.scrub_value((record.spec, record.metadata, judgement))
    state = manifest.state
    cluster = f"{spec.cluster.engine.title()}, with a head and {spec.cluster.workers} worker(s) on separate hosts"
    faults = [] if state.without_faults else judgement.faults
    expected = "The job succeeds, with all its rounds and a valid model."
    if faults:
        expected = "The job recovers, and ends with all its rounds and a model as good as it gets without the faults."
    versions = format_versions({"python": metadata["python"], **metadata["packages"]})
    cause = state.describe_cause(str(judgement.root_finding.actual)) or "; ".join(judgement.unmet)
    sections = {
        "What was run": [
            f"{format_code(spec.workload.name)} on {cluster}, "
            + ("with these faults:" if faults else "with no fault injected."),
            "\n".join(f"- {format_code(fault.description)}: {format_code(fault.evidence)}" for fault in faults),
            f"The job's code is under `{WORK}/`, and the whole scenario is {format_code(manifest.scenario)}.",
            f"See also <{format_url(spec.source)}>." if format_url(spec.source) else "",
        ],
        "Expected": [expected, "It also meets the scenario's `expect`." if state.unmet else ""],
        "Seen": [
            f"**{state.label}**: {format_code(manifest.reason)}",
            "\n".join(f"- {format_code(line)}" for line in judgement.evidence[:10] if not state.without_faults),
        ],
        "First cause": ["None: the run succeeded." if state.is_healthy else format_code(cause)],
        "How often": [f"{manifest.seen} of {manifest.runs} run(s), on windthrow's `{manifest.backend}` backend."],
        "Versions": [", ".join(map(format_code, versions)) + ". Every pin is in `stack.lock`."],
        "How to run it": [
            f"```sh\nwindthrow replay {shlex.quote(kit_name)}\n```",
            *list_replay_notes(manifest, format_text),
            f"Without windthrow, unzip the kit and open `{PAGE}`.",
        ],
        "Left out of the kit": ["\n".join(f"- {format_text(line)}" for line in manifest.left_out)],
    }
    parts = [f"# {format_text(spec.title or metadata['cell'])}"]
    for heading, paragraphs in sections.items():
        parts += [f"## {heading}", *filter(None, paragraphs)]
    return "\n\n".join(parts) + "\n"
