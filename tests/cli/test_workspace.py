"""The command line finds a project as Dagster's own does, with no flags."""

import pytest

from tests.support.cli import sentinel

DAGSTER = '[tool.dagster]\nmodule_name = "shop.definitions"\n'
DG = '[tool.dg]\ndirectory_type = "project"\n[tool.dg.project]\nroot_module = "shop"\n'


def code(below, monitored=True):
    """Definitions in which `below` depends on "a"."""
    plain = f"dg.Definitions(assets=[dg.AssetSpec('a'), dg.AssetSpec({below}, deps=['a'])])"
    wrapped = f"sentinel.monitor({plain})" if monitored else plain
    return f"import dagster as dg\nimport sentinel_dagster as sentinel\ndefs = {wrapped}\n"


@pytest.fixture
def impact(tmp_path):
    def impact(files, *arguments, cwd="."):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        return sentinel("impact", "a", *arguments, cwd=tmp_path / cwd, env={"WHICH": "shop.definitions"})

    return impact


@pytest.mark.parametrize(
    "files",
    [
        {"workspace.yaml": "load_from:\n  - grpc_server: {port: 4266}\n  - python_file: shop/definitions.py"},
        {"workspace.yml": "load_from:\n  - python_module: {module_name: {env: WHICH}}"},
        {"workspace.yaml": "load_from:\n  - python_package: {package_name: definitions, working_directory: shop}"},
        {"pyproject.toml": '[tool.dagster]\nmodules = [{type = "module", name = "shop.definitions"}]'},
        {"pyproject.toml": DG.replace('"shop"', '"other"') + DAGSTER},
        {"pyproject.toml": DG, "workspace.yaml": "load_from:\n  - python_file: definitions.py"},
    ],
    ids=["file", "module from the environment", "package", "modules", "dagster before dg", "dg before workspace"],
)
def test_each_form_is_found_in_dagsters_order(impact, files):
    found = impact({"shop/definitions.py": code("'right'"), "definitions.py": code("'wrong'"), **files})
    assert "── right" in found.stdout, found.stderr


def test_a_workspace_above_names_the_attribute_to_load(impact):
    files = {
        "workspace.yaml": "load_from:\n  - python_file: {relative_path: code/two.py, attribute: first}",
        "code/two.py": code("'right'") + "first = defs\n" + code("'wrong'"),
    }
    assert "── right" in impact(files, cwd="code").stdout


def test_of_a_workspaces_projects_the_monitored_one_is_taken_though_their_modules_share_names(impact):
    files = {"dg.toml": "".join(f'[[workspace.projects]]\npath = "{name}"\n' for name in ("old", "new", "broken"))}
    for name in ("old", "new", "broken"):
        files[f"{name}/pyproject.toml"] = DG + f'code_location_name = "{name}"'
        files[f"{name}/src/shop/names.py"] = "import not_installed" if name == "broken" else f"NAME = {name!r}"
        files[f"{name}/src/shop/definitions.py"] = "from shop.names import NAME\n" + code("NAME", name == "new")
    found = impact(files)
    assert "── new" in found.stdout
    assert "Skipped the code location 'broken'" in found.stderr


def test_of_two_monitored_locations_one_must_be_chosen(impact):
    files = {
        "x.py": code("'x'"),
        "y.py": code("'y'"),
        "workspace.yaml": "load_from: [python_file: x.py, python_file: y.py]",
    }
    assert "Choose with --location: x.py and y.py" in impact(files).stderr
    assert "── y" in impact(files, "--location", "y.py").stdout


@pytest.mark.parametrize(
    ("text", "message"),
    [("load_from: [", "is not valid YAML"), ("load_from: [python_file: {path: x.py}]", "relative_path")],
)
def test_a_broken_workspace_file_is_named(impact, text, message):
    refused = impact({"workspace.yaml": text})
    assert refused.status == 1
    assert message in refused.stderr
