import re

from detect_secrets.plugins.keyword import DENYLIST
from hypothesis import given, settings
from hypothesis import strategies as st

from windthrow.common.redaction import names

WORDS = [pattern.replace("?", "") for pattern in DENYLIST]
WORDS += ["token", "passphrase", "credentials", "dsn", "webhook", "sig", "cookie", "pat", "auth", "id", "max", "prod"]
NAMES = st.lists(st.sampled_from(WORDS), min_size=1, max_size=3).map("_".join)
VALUES = st.sampled_from(["hunter2", "a1B2c3D4e5F6g7H8i9J0", "true", "1.2.3", "/work"])


@settings(derandomize=True, max_examples=200, deadline=None)
@given(NAMES, VALUES)
def test_a_secret_passes_the_prefilter_and_the_wider_test(name, value):
    if names.is_secret(name, value):
        assert re.search(names.NAME_STEMS, name)
        assert names.may_be_secret(name, value)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(NAMES, VALUES, st.sampled_from(["-", ".", "__"]))
def test_case_and_separators_in_a_name_do_not_matter(name, value, separator):
    name_variant = "--" + name.upper().replace("_", separator)
    assert names.is_secret(name_variant, value) == names.is_secret(name, value)
    assert names.may_be_secret(name_variant, value) == names.may_be_secret(name, value)
