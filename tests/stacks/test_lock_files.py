"""A lock file's versions are the ones tested, and its private packages are never looked up on the default index."""

import json

import pytest

from tests.stacks.index import build_wheel
from windthrow import stacks
from windthrow.common.errors import InputError
from windthrow.common.programs import uv

PYPI_FILES = "https://files.pythonhosted.org/packages"
CONDA_FORGE = "https://conda.anaconda.org/conda-forge/linux-64"
PROJECT = '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.11"\n'
POETRY_LOCK = """
[[package]]
name = "xgboost"
version = "1"
[[package]]
name = "inhouse"
version = "1"
dependencies = {core = "*"}
source = {type = "legacy", url = "<url>", reference = "corp"}
[[package]]
name = "core"
version = "1"
source = {type = "legacy", url = "<url>", reference = "corp"}
[[package]]
name = "linter"
version = "1"
[metadata]
python-versions = "^3.11"
"""
POETRY_TOOL = """
[build-system]
requires = ["poetry-core"]
build-backend = "poetry.core.masonry.api"
[tool.poetry]
package-mode = false
group.dev.dependencies.linter = "*"
"""
POETRY_1 = """
[tool.poetry.dependencies]
python = "^3.11"
xgboost = {version = "*", optional = true}
inhouse = {version = "*", source = "corp"}
"""
PDM_LOCK = """package = [
    {name = "xgboost", version = "1", groups = ["train"]},
    {name = "inhouse", version = "1", groups = ["default"]},
    {name = "core", version = "1", groups = ["default"]},
    {name = "linter", version = "1", groups = ["dev"]},
]
"""
PYLOCK = f"""
lock-version = "1.0"
created-by = "test"
extras = ["train"]
dependency-groups = ["dev"]
[[packages]]
name = "xgboost"
version = "1"
marker = "'train' in extras"
wheels = [{{url = "{PYPI_FILES}/xgboost-1-py3-none-any.whl", hashes = {{sha256 = "0"}}}}]
[[packages]]
name = "linter"
version = "1"
marker = "'dev' in dependency_groups"
wheels = [{{url = "{PYPI_FILES}/linter-1-py3-none-any.whl", hashes = {{sha256 = "0"}}}}]
[[packages]]
name = "inhouse"
version = "1"
index = "<url>"
wheels = [{{url = "<files>/inhouse-1-py3-none-any.whl", hashes = {{sha256 = "0"}}}}]
[[packages]]
name = "core"
version = "1"
wheels = [{{url = "<files>/core-1-py3-none-any.whl", hashes = {{sha256 = "0"}}}}]
"""
PIPFILE_LOCK = {
    "_meta": {"sources": [{"name": "pypi", "url": "https://pypi.org/simple"}, {"name": "corp", "url": "<url>"}]},
    "default": {
        "xgboost": {"version": "==1", "index": "pypi"},
        "inhouse": {"version": "==1", "index": "corp"},
        "core": {"version": "==1"},
        "pywin32": {"version": "==1", "markers": "sys_platform == 'win32'"},
    },
    "develop": {"linter": {"version": "==1"}},
}
PIXI_LOCK = f"""
version: 6
environments:
  default:
    packages:
      linux-64:
      - conda: {CONDA_FORGE}/python-3.11.9-h0_0.conda
      - conda: {CONDA_FORGE}/libgcc-14.1.0-h0_0.conda
      - conda: {CONDA_FORGE}/py-xgboost-1-cpu_0.conda
      - pypi: <files>/inhouse-1-py3-none-any.whl
      - pypi: <files>/core-1-py3-none-any.whl
packages:
- {{pypi: "<files>/inhouse-1-py3-none-any.whl", name: inhouse, version: "1"}}
- {{pypi: "<files>/core-1-py3-none-any.whl", name: core, version: "1"}}
"""
ENVIRONMENT = """
dependencies:
  - python=3.11
  - libgcc=14.1.0=h0_0
  - conda-forge::py-xgboost=1=cpu_0
  - pip: [--extra-index-url <url>, inhouse==1]
"""
FORMATS = {
    "poetry-1": {"poetry.lock": POETRY_LOCK, "pyproject.toml": POETRY_TOOL + POETRY_1},
    "poetry-2": {
        "poetry.lock": POETRY_LOCK,
        "pyproject.toml": PROJECT + 'dependencies = ["inhouse", "xgboost (>=1)"]' + POETRY_TOOL,
    },
    "pdm": {
        "pdm.lock": PDM_LOCK,
        "pyproject.toml": PROJECT
        + 'dependencies = ["inhouse"]\noptional-dependencies.train = ["xgboost"]\n'
        + '[[tool.pdm.source]]\nname = "corp"\nurl = "<url>"',
    },
    "pylock": {"pylock.toml": PYLOCK, "pyproject.toml": PROJECT + 'dependencies = ["inhouse"]'},
    "pipenv": {"Pipfile.lock": json.dumps(PIPFILE_LOCK, indent=1)},
    "pixi": {"pixi.lock": PIXI_LOCK},
    "conda": {"environment.yml": ENVIRONMENT},
}


@pytest.fixture(autouse=True)
def packages(public_index, private_index):
    for name in ("xgboost", "inhouse", "core", "linter"):
        public_index.add_release(name, "1")
    private_index.add_release("inhouse", "1", dependencies=["core"])
    private_index.add_release("core", "1")


@pytest.fixture
def write_files(tmp_path, private_index):
    """Return a function that writes files with a BOM and CRLF, and returns their stack."""

    def write_stack(files):
        for name, text in files.items():
            text = text.replace("<url>", private_index.url).replace(
                "<files>", private_index.url.replace("/simple", "/files")
            )
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text, "utf-8-sig", newline="\r\n")
        return {"project": "."} if "pyproject.toml" in files else {"requirements": next(iter(files))}

    return write_stack


def read_origin(lock):
    return (stacks.export_packages(lock, print) / "inhouse.py").read_text().split("'")[1]


@pytest.mark.parametrize("name", FORMATS)
def test_each_format_resolves_its_versions_from_its_sources(resolve, write_files, public_index, name):
    public_index.add_release("xgboost", "2")
    stack = write_files(FORMATS[name])
    lock = resolve(stack)
    assert lock.versions == {"xgboost": "1", "inhouse": "1", "core": "1"}
    assert read_origin(lock) == "private"
    assert resolve(stack, "xgboost==2").versions == lock.versions | {"xgboost": "2"}
    assert not {"inhouse", "core", "libgcc"} & set(public_index.requested_names)


def test_poetry_credentials_are_used_and_missing_package_is_rejected(
    resolve, write_files, public_index, private_index, monkeypatch
):
    monkeypatch.setenv("POETRY_HTTP_BASIC_CORP_USERNAME", "me")
    monkeypatch.setenv("POETRY_HTTP_BASIC_CORP_PASSWORD", "hunter2")
    private_index.url = private_index.url.replace("me:hunter2@", "")
    stack = write_files(FORMATS["poetry-1"])
    assert read_origin(resolve(stack)) == "private"
    del private_index.files["core-1-py3-none-any.whl"]
    with pytest.raises(stacks.ResolutionError, match="core"):
        resolve(stack, refresh=True)
    assert "core" not in public_index.requested_names


@pytest.mark.parametrize(
    "declaration", ['optional-dependencies.train = ["xgboost"]', '[dependency-groups]\ntrain = ["xgboost"]']
)
def test_uv_lock_pins_a_package_in_an_extra_or_group(resolve, write_application, public_index, tmp_path, declaration):
    stack = write_application(extra_toml=f'requires-python = ">=3.11"\n{declaration}')
    uv.run_uv("lock", cwd=tmp_path)
    public_index.add_release("xgboost", "2")
    assert resolve(stack).versions == {"xgboost": "1"}


@pytest.mark.parametrize("project", [".", "member"])
def test_uv_lock_pins_a_package_in_a_workspace_member(resolve, write_files, public_index, tmp_path, project):
    member = PROJECT.replace("app", "member") + 'dependencies = ["xgboost"]'
    write_files(
        {"pyproject.toml": PROJECT + '[tool.uv.workspace]\nmembers = ["member"]', "member/pyproject.toml": member}
    )
    uv.run_uv("lock", cwd=tmp_path)
    public_index.add_release("xgboost", "2")
    assert resolve({"project": project}).versions == {"xgboost": "1"}


def test_uv_lock_with_library_only_in_conflicting_extras_is_rejected(resolve, write_application, tmp_path):
    extras = 'optional-dependencies = {a = ["xgboost"], b = ["linter"]}\n'
    stack = write_application(extra_toml=extras + '[tool.uv]\nconflicts = [[{extra = "a"}, {extra = "b"}]]')
    uv.run_uv("lock", cwd=tmp_path)
    with pytest.raises(InputError, match=r"uv\.lock:\d+: .*xgboost.*conflict"):
        resolve(stack)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"pixi.toml": "[dependencies]\nxgboost = '1'"}, r"pixi\.toml:1: .*`pixi lock`"),
        ({"Pipfile": "[packages]\ninhouse = '*'"}, r"Pipfile:1: .*`pipenv lock`"),
        ({"Pipfile.lock": '{\n"default": }'}, r"Pipfile\.lock: .*line 2"),
        ({"environment.yml": "dependencies:\n- xgboost 1|2"}, r"environment\.yml:2: .*1\|2"),
        ({"pyproject.toml": POETRY_TOOL + POETRY_1}, r"pyproject\.toml:\d+: .*`poetry lock`"),
        ({"pyproject.toml": PROJECT, "pdm.lock": "[[package]]\nname='a'\nversion='1'"}, r"pdm\.lock:2: .*groups"),
        (
            {"pyproject.toml": PROJECT + 'dependencies = ["secret"]', "poetry.lock": POETRY_LOCK},
            r"pyproject\.toml:5: secret is not in poetry\.lock",
        ),
    ],
)
def test_unusable_lock_file_is_rejected_before_any_lookup(resolve, write_files, public_index, files, message):
    with pytest.raises(InputError, match=message):
        resolve(write_files(files))
    assert public_index.requested_names == []


@pytest.mark.parametrize("option", ["--index-url <url>", "-f wheels"])
@pytest.mark.parametrize("key", ["requirements", "options"])
def test_explicit_source_takes_precedence_over_default_index(
    resolve, write_files, public_index, private_index, tmp_path, option, key
):
    public_index.add_release("inhouse", "2")
    (tmp_path / "wheels").mkdir()
    name, data = build_wheel("inhouse", "1", origin="private")
    (tmp_path / "wheels" / name).write_bytes(data)
    stack = write_files({"requirements.txt": f"{option}\ninhouse"})
    if key == "options":
        stack = {"packages": ["inhouse"], "options": [option.replace("<url>", private_index.url)]}
    assert (read_origin(resolve(stack)), public_index.requested_names) == ("private", [])


def test_installed_package_is_repacked_from_its_files(resolve, public_index, tmp_path):
    metadata = tmp_path / "site-packages/inhouse-1.dist-info"
    metadata.mkdir(parents=True)
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: inhouse\nVersion: 1\nRequires-Dist: core\n")
    (metadata / "WHEEL").write_text("Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
    (metadata / "RECORD").write_text("inhouse.py,,\n../../bin/tool,,\n")
    stack = {"packages": [f"inhouse @ {metadata.as_uri()}"]}
    for origin in ("installed", "edited"):
        (metadata.parent / "inhouse.py").write_text(f"ORIGIN = {origin!r}")
        lock = resolve(stack)
        assert (lock.text, read_origin(lock), public_index.requested_names) == ("inhouse==1  # private\n", origin, [])
    (metadata / "RECORD").unlink()
    with pytest.raises(InputError, match=r"inhouse-1\.dist-info: .*RECORD"):
        resolve(stack)


@pytest.mark.parametrize("setting", ["variable", "file"])
def test_an_index_in_pips_configuration_is_searched_first(
    resolve, public_index, private_index, tmp_path, monkeypatch, setting
):
    if setting == "variable":
        monkeypatch.setenv("PIP_EXTRA_INDEX_URL", private_index.url)
    else:
        (tmp_path / "pip.conf").write_text(f"[global]\nextra-index-url =\n  {private_index.url}\n")
        monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
    assert (read_origin(resolve({"packages": ["inhouse"]})), public_index.requested_names) == ("private", [])


def test_a_new_dependency_of_a_private_package_comes_from_its_source(resolve, write_files, public_index, private_index):
    private_index.add_release("inhouse", "2", dependencies=["helper"])
    private_index.add_release("helper", "1")
    lock = resolve(write_files(FORMATS["poetry-1"]), "inhouse==2")
    assert (read_origin(lock), lock.versions["helper"], "helper" in public_index.requested_names) == (
        "private",
        "1",
        False,
    )


def test_the_dependencies_of_a_checkout_come_from_its_sources(
    resolve, write_files, public_index, private_index, tmp_path
):
    name, data = build_wheel("tool", "1", dependencies=["inhouse"])
    backend = f"def build_wheel(directory, *args):\n    open(directory + '/{name}', 'wb').write({data!r})\n"
    build_system = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
    pyproject = build_system + '[[tool.poetry.source]]\nname = "corp"\nurl = "<url>"'
    write_files({"tool/backend.py": backend + f"    return {name!r}", "tool/pyproject.toml": pyproject})
    lock = resolve({"packages": ["xgboost"]}, tmp_path / "tool")
    assert (read_origin(lock), "inhouse" in public_index.requested_names) == ("private", False)
