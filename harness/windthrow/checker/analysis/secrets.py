"""Collects a run's secrets from its record, so that they are redacted even where nothing marks them as secret."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from windthrow.checker.analysis.causes import normalize_error
from windthrow.common.redaction import formats, values
from windthrow.common.redaction.detection import is_word_like, select_distinctive
from windthrow.common.redaction.scrubber import Scrubber
from windthrow.common.redaction.settings_files import find_in_file
from windthrow.job.spec import Workload
from windthrow.record import files
from windthrow.record.reader import TWIN
from windthrow.scenario.spec import Spec

_LOG_TAIL_BYTES = 4000


def create_record_scrubber(records: Iterable[Path]) -> Scrubber:
    """Return a scrubber for the secrets of `records` and their twins."""
    directories = [path for record in records for path in (record, *record.glob(f"{TWIN}*")) if path.is_dir()]
    return _create_cached_scrubber(frozenset(secret for path in directories for secret in _find_record_secrets(path)))


@lru_cache(maxsize=64)
def _create_cached_scrubber(secrets: frozenset[str]) -> Scrubber:
    # Numbers and paths are stripped from a cause, so also redact each secret in that stripped form.
    normalized_secrets = [text for text in map(normalize_error, secrets) if not is_word_like(text)]
    return Scrubber([*secrets, *normalized_secrets])


def _find_record_secrets(directory: Path) -> Iterator[str]:
    """Yield the secrets in `directory`. Skip corrupt files: the code that displays them reports the error."""
    with suppress(OSError, ValueError, YAMLError):
        yield from find_workload_secrets(_parse_workload((directory / "scenario.yaml").read_bytes()))
    for name, path in files.list_copies(directory):
        with suppress(OSError):
            yield from find_in_file(name, path.read_bytes())
    # A verdict quotes these files, and may cut a token too short to be recognised by its format.
    for path in (*directory.glob("logs/*/job.log"), *directory.glob("stacks/*.txt")):
        with suppress(OSError):
            data = path.read_bytes()
            data = data[-_LOG_TAIL_BYTES:] if path.suffix == ".log" else data.partition(b"\n")[0]
            text = data.decode(errors="ignore")
            yield from select_distinctive(text, [*formats.find_tokens(text), *formats.find_credentials(text)])


@lru_cache(maxsize=256)
def _parse_workload(scenario: bytes) -> Workload:
    return Spec.model_validate(YAML(typ="safe").load(scenario)).workload


def find_workload_secrets(workload: Workload) -> Iterator[str]:
    """Yield the values in `workload` that are secret by their name, their format or their source."""
    yield from (os.environ.get(name, "") for name in workload.env_from_host)
    for name, value in values.list_settings(workload.model_dump(mode="json")):
        yield from values.find_in_setting(name, value)
