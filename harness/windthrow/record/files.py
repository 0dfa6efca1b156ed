"""The record's copy of the job's files, so that a kit contains what ran, regardless of later edits."""

from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath

from pydantic import BaseModel, ValidationError

from windthrow.common.errors import InputError
from windthrow.common.redaction.file_kinds import is_credentials_file
from windthrow.common.redaction.scrubber import MIN_SUBSTRING_LENGTH, redact_file
from windthrow.job.assembly import Job
from windthrow.node import layout
from windthrow.node.secrecy import KnownSecrets
from windthrow.record.writer import Writer

DIRECTORY, INDEX_FILE = "files", "files.json"
_MAX_FILE_BYTES, _MAX_TOTAL_BYTES, _MAX_FILE_COUNT = 2_000_000, 10_000_000, 2000


class FileIndex(BaseModel):
    folder: str = "."
    """The job's working directory, among the files."""
    paths: dict[str, str] = {}
    """Each path that the workload names, relative to that directory."""
    left_out: dict[str, str] = {}
    """The reason for each file that was not copied."""


def copy_job_files(job: Job, writer: Writer, other_secrets: Iterable[str]) -> None:
    """Copy the files of `job` into the record, with `other_secrets` replaced."""
    index = FileIndex(folder=str(PurePosixPath(job.working_directory).relative_to(layout.WORK)), paths=dict(job.paths))
    secrets = KnownSecrets(job.secrets.values())
    redacted_values = KnownSecrets(other_secrets, MIN_SUBSTRING_LENGTH)
    remaining_bytes, file_count = _MAX_TOTAL_BYTES, 0
    # Smallest first, because code matters more than data.
    paths = {**job.object_files, **job.files}
    for size, name, path in sorted((path.stat().st_size, name, path) for name, path in paths.items()):
        if is_credentials_file(name):
            index.left_out[name] = "its name says that it holds credentials"
        elif size > min(_MAX_FILE_BYTES, remaining_bytes) or file_count >= _MAX_FILE_COUNT:
            index.left_out[name] = "it is past the limit on a record's files"
        elif any(secrets.find_spans((data := path.read_bytes()).decode("utf-8", "surrogateescape"))):
            index.left_out[name] = "it holds a value from `env_from_host`"
        elif (redacted_data := redact_file(name, data, redacted_values)) is None:
            index.left_out[name] = "it holds a secret"
        else:
            writer.write_file(f"{DIRECTORY}/{name}", redacted_data, mode=path.stat().st_mode & 0o755 | 0o600)
            remaining_bytes, file_count = remaining_bytes - size, file_count + 1
    writer.write_file(INDEX_FILE, index.model_dump_json(indent=2).encode())


def read_index(root: Path) -> FileIndex | None:
    try:
        return FileIndex.model_validate_json((root / INDEX_FILE).read_bytes()) if (root / INDEX_FILE).exists() else None
    except ValidationError as error:
        raise InputError(f"cannot parse {root / INDEX_FILE}: {error.errors()[0]['msg']}") from error


def list_copies(root: Path) -> Iterator[tuple[str, Path]]:
    files_root = root / DIRECTORY
    return ((path.relative_to(files_root).as_posix(), path) for path in sorted(files_root.rglob("*")) if path.is_file())
