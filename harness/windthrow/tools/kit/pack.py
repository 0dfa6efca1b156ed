"""Creates a kit from a record."""

import functools
import operator
import shlex
import stat
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

import windthrow
from windthrow.checker import judge_record
from windthrow.checker.analysis.secrets import create_record_scrubber
from windthrow.common.atomic import replace_file
from windthrow.common.errors import InputError
from windthrow.common.redaction.scrubber import Scrubber
from windthrow.record.reader import TWIN, Log, Record
from windthrow.scenario.cells import Overrides
from windthrow.tools.kit import issue, run_lookup, safety
from windthrow.tools.kit.manifest import FORMAT, ISSUE, MANIFEST, PAGE, KitManifest
from windthrow.tools.kit.recipe import Recipe
from windthrow.tools.matrix.state import State, get_symptom
from windthrow.tools.report import pages, run_page

_ALWAYS_OMITTED = ["the trained models", "the middle of each long log", "the names of home directories"]


def pack_kit(record: Record, file: Path, includes: Sequence[str] = ()) -> KitManifest:
    """Write a kit of `record` to `file`, which must be absent or an earlier kit."""
    if file.exists() and not (zipfile.is_zipfile(file) and zipfile.Path(file, MANIFEST).exists()):
        raise InputError(f"{file}: this is not an earlier kit; name another file with -o")
    if not file.parent.is_dir():
        raise InputError(f"{file.parent}: there is no such directory")
    directory, judgement = record.directory, judge_record(record)
    state = State.from_judgement(judgement, record.spec.expect)
    if not state.verdict.is_conclusive:
        raise InputError(f"{directory}: this run is {state.verdict}, so it has no result: {judgement.reason}")
    scrubber = create_record_scrubber([directory])
    for pattern in (pattern for pattern in includes if not PurePosixPath(pattern).parts):
        raise InputError(f"--include {pattern!r}: give a file, a directory or a glob; '*' matches every file")
    recipe = Recipe(record, scrubber, includes)
    for pattern in (pattern for pattern in includes if pattern not in recipe.matched_includes):
        raise InputError(f"--include {pattern}: it matches none of the files in {directory} or in its local wheels")
    match_count, run_count = run_lookup.count_occurrences(record, state)
    fields = {
        "format": FORMAT,
        "windthrow": windthrow.__version__,
        "scenario": recipe.scenario,
        "case": record.metadata["case"],
        "state": state,
        "reason": (judgement.without_faults or judgement).reason,
        "symptom": get_symptom(judgement.root_finding),
        "seen": match_count,
        "runs": run_count,
        "backend": record.metadata["backend"],
        "contents": list(dict.fromkeys(recipe.contents)),
        "left_out": [*dict.fromkeys(recipe.notes), *_ALWAYS_OMITTED],
        "lacks": list(dict.fromkeys(recipe.missing_inputs)),
        "packages": list(dict.fromkeys(recipe.missing_packages)),
    }
    manifest = KitManifest.model_validate(scrubber.scrub_value(fields))
    members = {
        ISSUE: issue.render_issue(record, judgement, manifest, file.name, scrubber).encode(),
        MANIFEST: manifest.model_dump_json(indent=2).encode(),
        **recipe.members,
        **{name: text.encode() for name, text in _iter_evidence(record, scrubber, manifest, file.name)},
    }
    _write_zip(file, members, recipe.modes)
    return manifest


def _write_zip(file: Path, members: dict[str, bytes], modes: dict[str, int]) -> None:
    with replace_file(file) as temp_path:
        # The kit gets the strictest permissions of any file in it.
        temp_path.touch()
        temp_path.chmod(functools.reduce(operator.and_, modes.values(), temp_path.stat().st_mode & 0o666))
        with zipfile.ZipFile(temp_path, "w") as archive:
            for name, data in members.items():
                info = zipfile.ZipInfo(name)
                mode = modes.get(name, 0o755 if info.is_dir() else 0o644)
                info.external_attr = ((stat.S_IFDIR if info.is_dir() else stat.S_IFREG) | mode) << 16
                archive.writestr(info, data, zipfile.ZIP_DEFLATED)
        # Run `replay`'s checks now, while the kit's author can still fix a problem.
        with safety.open_kit(temp_path, Overrides()):
            pass


def _iter_evidence(
    record: Record, scrubber: Scrubber, manifest: KitManifest, kit_name: str
) -> Iterator[tuple[str, str]]:
    """Yield the member name and text of the run's page, and of each trimmed log and stack dump."""
    command = f"windthrow replay {shlex.quote(kit_name)}"
    yield (
        PAGE,
        pages.render_standalone_page(record.directory, scrubber, command, issue.list_replay_notes(manifest, str)),
    )
    for prefix, source in (("", record), (f"{TWIN}/", record.twin)):
        if not source:
            continue
        for log in source.list_logs():
            if source is record or log.source == "job":
                yield f"{prefix}logs/{log.node}/{log.source}.log", _format_log(source, log, scrubber)
        for path in sorted(source.directory.glob("stacks/*.txt")):
            yield f"{prefix}stacks/{path.name}", run_page.read_stacks(path, scrubber)


def _format_log(record: Record, log: Log, scrubber: Scrubber) -> str:
    excerpt = run_page.build_excerpt(record, log, scrubber)
    note = f"[{excerpt.omitted_count:,} lines are left out]"
    gap = [(excerpt.tail[0].timestamp, note)] if excerpt.omitted_count else []
    return "".join(f"{seconds:8.3f} {text}\n" for seconds, text in (*excerpt.head, *gap, *excerpt.tail))
