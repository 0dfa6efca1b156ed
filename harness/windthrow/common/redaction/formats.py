"""Finds secrets by their format: vendors' tokens, private keys, and credentials in URLs.

Only the patterns of detect-secrets are used. Its scanner is never called, because that sends what it finds to the
vendor to be verified.
"""

import re
from collections.abc import Iterator, Mapping

from detect_secrets.core.plugins.util import get_mapping_from_secret_type_to_class
from detect_secrets.plugins.base import BasePlugin, RegexBasedDetector
from detect_secrets.plugins.basic_auth import BasicAuthDetector
from detect_secrets.plugins.ibm_cloud_iam import IbmCloudIamDetector
from detect_secrets.plugins.ip_public import IPPublicDetector
from detect_secrets.plugins.private_key import PrivateKeyDetector

Span = tuple[int, int]

# An IP address is not a secret, nor is every `key` of 44 characters, as IBM's rule assumes. The last two match only a
# part of the secret.
_EXCLUDED_DETECTORS = (IPPublicDetector, IbmCloudIamDetector, BasicAuthDetector, PrivateKeyDetector)
_DETECTORS: Mapping[str, type[BasePlugin]] = get_mapping_from_secret_type_to_class()
_TOKENS: list[re.Pattern[str]] = [
    pattern
    for detector in _DETECTORS.values()
    if issubclass(detector, RegexBasedDetector) and detector not in _EXCLUDED_DETECTORS
    for pattern in detector().denylist
]
_TOKENS.append(re.compile(r"(?:gh[pousr]_|github_pat_|hf_|sk-|dapi|AIza)(?=[\w-]*\d)[\w-]{20,}"))
"""Vendors that detect-secrets lacks."""
_LONG_WORD = re.compile(r"(?<![\w-])(?!_Z)[\w-]{20}[^\s'\"\0]{0,2000}['\"]?", re.ASCII)
"""Every token contains a long word, so the slow patterns run only near these. `_Z` starts a C++ symbol."""
_NAME_IN_CODE = re.compile(r"[a-z]{0,15}(?:[_-]{1,2}[a-z]{1,15})+(?![\w-])(?!.*[\w-]{20})")
"""Most long words in a log are names such as `_handle_lost_connection`."""
_CONTEXT_LENGTH = 80
_WORD_TAIL = re.compile(r"[\w-]*", re.ASCII)

_PRIVATE_KEY = re.compile(
    r"BEGIN [A-Z\d ]{0,20}PRIVATE KEY[A-Z ]{0,9}-{0,5}(?=(?:\\n|\s)[^\0]{0,300}?[A-Za-z\d+/]{40}|\s[^\0]{0,300}?END )"
    r"(?s:.*?)(?:END [A-Z\d ]{0,20}PRIVATE KEY|\Z)"
)
_PUTTY_KEY = re.compile(r"Private-Lines: \d+(?s:.*?)Private-MAC: \w+")
_URL_CREDENTIALS = [
    re.compile(r"://[\w.%+-]{0,99}:(?!\d+/)([^\s'\"]{1,500})@"),
    re.compile(r"://([\w%+=-]{1,500})@(?<!git@)(?![\w.-]+(?::\d+|\.windows\.net))"),
    re.compile(r"[?&](?i:sig|key|[\w-]{0,40}(?:token|signature|credential))=([^\s&'\"]+)"),
    re.compile(r"://hooks?\.[\w.-]+/([^\s'\"<>]{8,})"),
    re.compile(r"/(?:webhook\w*|hooks?)/(?=[\w/@-]{0,200}?(?:[A-Za-z\d]{20}|[\da-f]{8}-))([^\s'\"<>]+)"),
]
_HEADER_CREDENTIAL = re.compile(
    r"(?:earer|EARER|ation['\"]?: ['\"]?[Bb]asic) (?=\S{0,200}?(?:[\d=]|[a-z][A-Z]))([\w.~+/=-]{8,})"
)


def find_tokens(text: str) -> Iterator[Span]:
    words = (word for word in _LONG_WORD.finditer(text) if not _NAME_IN_CODE.match(word[0]))
    contexts = {text[max(word.start() - _CONTEXT_LENGTH, 0) : word.end() + 1] for word in words}
    excerpt = "\n".join(contexts)
    tokens = {_extract_token(match) for pattern in _TOKENS for match in pattern.finditer(excerpt)} if excerpt else ()
    for token in filter(None, tokens):
        start = -1
        while (start := text.find(token, start + 1)) >= 0:
            yield start, start + len(token)


def _extract_token(match: re.Match[str]) -> str:
    """Return the token in `match`. Some patterns include its name or quotes, and some stop before its end."""
    group = 1 if match.re.groups and len(match[1] or "") >= 20 else 0
    token = match[group].strip(" \t\r\n=:\"'")
    start = match.string.index(token, match.start(group))
    is_mid_word = token[0].isalpha() and re.search(r"(?<!\\)[A-Za-z\d+]\Z", match.string[max(start - 2, 0) : start])
    rest = _WORD_TAIL.match(match.string, start + len(token))
    return "" if is_mid_word or len(token) < 20 or not rest else token + rest[0]


def find_private_keys(text: str) -> Iterator[Span]:
    return (match.span() for pattern in (_PRIVATE_KEY, _PUTTY_KEY) for match in pattern.finditer(text))


def find_credentials(text: str) -> Iterator[Span]:
    """Return the spans of credentials in URLs and HTTP headers. A webhook's path counts as one."""
    return (match.span(1) for pattern in (*_URL_CREDENTIALS, _HEADER_CREDENTIAL) for match in pattern.finditer(text))
