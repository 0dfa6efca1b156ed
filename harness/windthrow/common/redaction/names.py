"""Decides from a value and its name, such as `db_password`, whether the value is a secret.

Every pattern for a secret's name is here. Most are matched against the name in snake case.
"""

import re

from detect_secrets.filters.heuristic import is_potential_uuid
from detect_secrets.plugins.high_entropy_strings import Base64HighEntropyString
from detect_secrets.plugins.keyword import DENYLIST

NAME_STEMS = "key|token|secret|pass|pwd|credential|auth|sig|cookie|dsn|webhook|pat|contrase"
"""Each name that `is_secret` accepts contains one of these, so a text can be searched for them first."""
_STRONG_WORDS = "secret|passw(or)?d|passphrase|credential|(api|access|private|account).?key"
_WEAK_WORDS = "auth|pat|cookie|signature"
_OTHER_WORDS = "|".join((*DENYLIST, "(secret|license|signing|encryption|wandb|kaggle)_?key", "webhook(_?url)?"))
_SUFFIX = r"s?(_?\d+|_(prod|dev|test|staging|value|base|b64))?$"
_PASSWORD = re.compile(rf"({_STRONG_WORDS}|{_OTHER_WORDS}|(^|_)(pass|dsn)){_SUFFIX}")
_TOKEN = re.compile(rf"token{_SUFFIX}")
_AMBIGUOUS = re.compile(rf"(key|(^|_)({_WEAK_WORDS}|sig)){_SUFFIX}")
_STRONG_WORD_ANYWHERE = re.compile(rf"(token|({_STRONG_WORDS})s?)(?![a-z])")
_WEAK_WORD_LAST = re.compile(rf"(^|_)({_WEAK_WORDS}|key|tokens)$")

_TOKENIZER_TOKEN = re.compile(r"^tokens?$|(^|_)(pad|eos|bos|unk|sep|cls|mask|special|next|last|start|end|stop)_")
_DIGEST_NAME = re.compile(
    r"(cache|hash|sort|group|partition|primary|public|object|task|row|stack|twin)_?key"
    r"|(^|_)(sha\d*|md5|digest|checksum|hash|commit|revision|rev)$"
)
_RESOURCE_NAME = re.compile(r"(?i)(^|[\W_])(id|uuid|name|run|tag|version|dir|path|file|column|scope|type)$")

_PLAIN_VALUE = re.compile(
    r"(?i)true|false|none|null|nil|yes|no|on|off|str|required|optional|missing|invalid|expired|[\W_]*"
    r"|\d{1,3}|[\^~<>=v]*\d+(\.[\d*]+)+\w*"
)
_WORDS_OR_NUMBER = re.compile(r"[A-Za-z_ .-]{0,24}\d{0,4}|[\d.]+")
_RANDOM = re.compile(r"[\w+=-]*?(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z0-9]{20}[\w+=-]*|[\da-f]{8}(-[\da-f]{4,12}){4}")
_ENTROPY = Base64HighEntropyString()


def is_secret(name: str, value: str) -> bool:
    """Classify an assignment in arbitrary text, where a false positive would damage code or a log."""
    name = _to_snake_case(name)
    is_working_directory = name.endswith("pwd") and value.startswith(("/", "~"))
    if _PLAIN_VALUE.fullmatch(value) or _DIGEST_NAME.search(name) or is_working_directory:
        return False
    if _PASSWORD.search(name):
        return True
    if _TOKEN.search(name):
        return _is_random(value) if _TOKENIZER_TOKEN.search(name) else len(value) >= 8
    # Dask calls a task's name its key, which consists of a word, a dash and a digest.
    return bool(_AMBIGUOUS.search(name)) and _is_random(value) and not (name in ("key", "keys") and "-" in value)


def may_be_secret(name: str, value: str) -> bool:
    """Apply a broader test than `is_secret`, for a variable, argument or parameter of the job."""
    name = _to_snake_case(name)
    return bool(
        is_secret(name, value)
        or (_STRONG_WORD_ANYWHERE.search(name) and value.lower() not in ("true", "false", "none"))
        or (_WEAK_WORD_LAST.search(name) and not _WORDS_OR_NUMBER.fullmatch(value))
        or (_RANDOM.fullmatch(value) and not _DIGEST_NAME.search(name))
    )


def is_resource_name(name: str) -> bool:
    """Return True if `name`, such as `run_id` or `token_file`, identifies a resource."""
    return bool(_RESOURCE_NAME.search(name))


def is_secret_variable(text: str) -> bool:
    """Return True if `text` is the name of a variable that holds a secret, such as `HF_TOKEN` or `args.password`."""
    is_variable = re.fullmatch(r"[A-Z_\d]+|[a-z_.]+", text) and re.search(r"[_.]", text)
    return bool(is_variable and any(regex.search(_to_snake_case(text)) for regex in (_PASSWORD, _TOKEN, _AMBIGUOUS)))


def _is_random(value: str) -> bool:
    if not re.fullmatch(r"[\w+/=%-]{16,}", value):
        return False
    is_mixed = any(not (run.isalpha() or run.isdigit()) for run in re.findall(r"[A-Za-z\d]{16,}", value))
    return is_mixed or is_potential_uuid(value) or _ENTROPY.calculate_shannon_entropy(value) > _ENTROPY.entropy_limit


def _to_snake_case(name: str) -> str:
    return re.sub(r"[\W_]+", "_", name).strip("_").lower()
