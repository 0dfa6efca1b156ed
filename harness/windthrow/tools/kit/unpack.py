"""Unpacks an untrusted zip. It must contain only regular files, stay inside one directory, and meet the size limits."""

import json
import stat
import zipfile
import zlib
from pathlib import Path

from pydantic import ValidationError

from windthrow.common.errors import InputError
from windthrow.tools.kit.manifest import FORMAT, MANIFEST, MAX_BYTES, MAX_MEMBERS, KitManifest
from windthrow.tools.matrix import migration

ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, UnicodeDecodeError)
_MAX_MANIFEST_BYTES = 5_000_000


def unpack_kit(file: Path, directory: Path) -> KitManifest:
    """Extract `file` into `directory`. Nothing is written until every member has been checked."""
    try:
        if file.stat().st_size > MAX_BYTES:
            raise InputError(f"{file}: a kit may be at most {MAX_BYTES // 10**6} MB")
        with zipfile.ZipFile(file) as archive:
            check_archive(archive, str(file), MAX_BYTES, MAX_MEMBERS)
            manifest = _read_manifest(archive, file)
            for info in archive.infolist():
                path = Path(archive.extract(info, directory))
                if (mode := info.external_attr >> 16) and not info.is_dir():
                    path.chmod(mode & 0o755 | 0o600)
    except ZIP_ERRORS as error:
        raise InputError(f"{file}: this is not a valid zip: {error}") from None
    except OSError as error:
        raise InputError(f"{file}: it cannot be unpacked: {error.strerror}") from None
    return manifest


def check_archive(archive: zipfile.ZipFile, label: str, max_bytes: int, max_members: int) -> None:
    """Check the members of `archive`. zipfile reads at most a member's declared size, so that can be trusted."""
    members = archive.infolist()
    if len(members) > max_members or sum(info.file_size for info in members) > max_bytes:
        raise InputError(f"{label}: unpacked, it may hold at most {max_members:,} files and {max_bytes // 10**6} MB")
    names = set()
    for info in members:
        name = info.orig_filename.removesuffix("/")
        if {"", ".", ".."} & set(name.split("/")) or "\\" in name or name[1:2] == ":" or not name.isprintable():
            problem = "is not a plain path inside the kit"
        elif stat.S_IFMT(info.external_attr >> 16) not in (0, stat.S_IFREG, stat.S_IFDIR):
            problem = "is a link, or another special file"
        elif info.flag_bits & 1 or info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            problem = "is encrypted, or has an unsupported compression method"
        elif name in names:
            problem = "is a duplicate"
        else:
            names.add(name)
            continue
        raise InputError(f"{label}: the member {name[:200]!r} {problem}")


def _read_manifest(archive: zipfile.ZipFile, file: Path) -> KitManifest:
    if MANIFEST not in archive.namelist() or archive.getinfo(MANIFEST).file_size > _MAX_MANIFEST_BYTES:
        raise InputError(f"{file}: this is not a kit: it has no usable {MANIFEST} in its root directory")
    try:
        fields = json.loads(archive.read(MANIFEST))
        if fields["format"] > FORMAT:
            raise InputError(f"{file}: this kit has format {fields['format']}; a newer windthrow can read it")
        return KitManifest.model_validate(migration.upgrade_document(fields))
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(f"{file}: {MANIFEST}: {'.'.join(map(str, problem['loc']))!r}: {problem['msg']}") from None
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise InputError(f"{file}: {MANIFEST} is corrupt: {error!r}") from None
