"""Validates and normalizes a scenario's globs of stored files."""

import re
from collections.abc import Sequence
from typing import Annotated

from pydantic import AfterValidator

from windthrow.common.values import FieldError, NonEmptyText
from windthrow.engines.services import S3
from windthrow.engines.services.s3 import BUCKET_ADDRESS, is_bucket_name
from windthrow.node import layout

S3_SCHEME = "s3://"
_BUCKET_PATTERN = r"^(\$WINDTHROW_BUCKET|\$\{WINDTHROW_BUCKET\})(?=/|$)"
_SHARED_PATTERN = rf"^(\$WINDTHROW_SHARED|\$\{{WINDTHROW_SHARED\}}|{layout.SHARED})(/+|$)"


def _normalize_shared_glob(text: str) -> str:
    glob = re.sub(_SHARED_PATTERN, "", text)
    parts = [part for part in glob.split("/") if part not in ("", ".")]
    if glob.startswith(("/", "~", "$")) or ".." in parts:
        raise ValueError(f"{text!r} is not inside the shared directory; use a relative path, as in 'models/*.json'")
    if not parts or glob.endswith("/"):
        raise ValueError(f"{text!r} names a directory; name files, as in {text.rstrip('/') + '/*'!r}")
    return "/".join(parts)


def _normalize_glob(text: str) -> str:
    url = re.sub(_BUCKET_PATTERN, BUCKET_ADDRESS, text)
    if not url.startswith(S3_SCHEME):
        return _normalize_shared_glob(text)
    bucket, _, glob = url.removeprefix(S3_SCHEME).partition("/")
    if not is_bucket_name(bucket):
        raise ValueError(f"{bucket[:80]!r} is not a bucket's name; write as in '$WINDTHROW_BUCKET/checkpoints/*.json'")
    if not glob or glob.endswith("/"):
        raise ValueError(f"{url!r} names a directory; name objects, as in {url.rstrip('/') + '/*'!r}")
    return url


def check_store(glob: str, services: Sequence[str], *path: str) -> None:
    if glob.startswith(S3_SCHEME) and S3 not in services:
        raise FieldError("a path in a bucket needs `services: [s3]`", *path)


StoredGlob = Annotated[NonEmptyText, AfterValidator(_normalize_glob)]
