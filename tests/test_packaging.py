import tomllib

from helpers import ROOT


def test_every_source_package_is_distributed():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
    source_directory = ROOT / "src"
    expected = {
        ".".join(file.parent.relative_to(source_directory).parts)
        for file in source_directory.rglob("__init__.py")
    }
    assert "kernstop.study" in expected
    assert expected <= set(project["tool"]["setuptools"]["packages"])
