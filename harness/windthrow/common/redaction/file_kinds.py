"""Classifies files by name: credentials, settings and data."""

import re
from pathlib import PurePath

_CREDENTIALS = re.compile(
    r"(?i)(^|/)(\.env[^/]*|[^/]*\.(env|pem|key|ppk|p12|pfx|jks|keytab|kdbx|tfstate)|id_(rsa|dsa|ecdsa|ed25519)"
    r"|kubeconfig|kaggle\.json|rclone\.conf|[^/]*access.?keys\.csv|[^/]*credentials\.csv|\.git/config"
    r"|\.(boto|s3cfg|databrickscfg|htpasswd|my\.cnf|pg_service\.conf|netrc|pypirc|npmrc|pgpass|git-credentials)"
    r"|\.(ssh|aws|azure|kube|docker|gnupg|config/(gcloud|gh))/.*|\.?(secrets?|credentials)/(?!.*\.py$).*"
    r"|[^/]*(credentials?|secrets?|token|service.?account)(\.(json|ya?ml|toml|ini|cfg|txt|pickle))?)$"
)
SETTINGS_SUFFIXES = (".yaml", ".yml", ".json", ".toml", ".ini", ".cfg", ".conf", ".cnf", ".properties", ".xml")
_SETTINGS_NAME = re.compile(r"(?i)(^|[\W_])(conf|cfg|config(uration)?|setting|(hyper)?param(eter)?|option)s?([\W_]|$)")
_DATA = re.compile(
    r"(?i)\.(csv|tsv|parquet|parq|pq|orc|avro|arrow|feather|jsonl|ndjson|np[yz]|h5|hdf5|nc|xlsx?|libsvm|svm|tfrecords?"
    r"|ubj)(\.(gz|bz2|xz|zst|lz4|snappy))?$"
)


def is_credentials_file(name: str) -> bool:
    """Return True if the path `name` is where credentials are conventionally stored."""
    return bool(_CREDENTIALS.search(name))


def is_data_file(name: str) -> bool:
    """Return True if `name` has the suffix of a table, array or model format. JSON and text are ambiguous."""
    return bool(_DATA.search(name))


def has_settings_suffix(name: str) -> bool:
    return name.lower().endswith(SETTINGS_SUFFIXES)


def has_settings_name(name: str) -> bool:
    """Return True for a relative path such as `config.json` or `conf/model/small.yaml`."""
    return has_settings_suffix(name) and bool(_SETTINGS_NAME.search(str(PurePath(name).with_suffix(""))))
