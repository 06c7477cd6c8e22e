import dataclasses
import re
import shutil

import pytest
from helpers import ROOT, run_doc_page

import kernstop

REFERENCE = (ROOT / "docs" / "reference.md").read_text("utf-8")


def find_code_names(text):
    return set(re.findall(r"`(\w+)[`(]", text))


def read_prose(page):
    return re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.S)


def list_anchors(page):
    headings = re.findall(r"^#+ (.*)", read_prose(page), re.M)
    return {re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings}


def test_the_reference_has_every_public_name():
    public = {*kernstop.__all__, *(kind.name for kind in kernstop.NoteKind)}
    assert public - find_code_names(REFERENCE) == set()


@pytest.mark.parametrize(
    "name", ["KernelTestResult", "KernelTestResults", "ModelCheck", "StudyResults"]
)
def test_the_reference_has_every_member_of_a_result(name):
    result = getattr(kernstop, name)
    members = {*vars(result), *(field.name for field in dataclasses.fields(result))}
    section = REFERENCE.split(f"## `{name}`\n")[1].split("\n## ")[0]
    assert {member for member in members if member[0] != "_"} - find_code_names(section) == set()


def test_every_link_leads_to_a_file_and_a_heading():
    broken = []
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for link in re.findall(r"\]\((?!https?:)(.*?)\)", read_prose(page)):
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in list_anchors(target)):
                broken.append(f"{page.name}: {link}")
    assert broken == []


@pytest.mark.slow
def test_extending_runs_as_printed_from_a_statistic_to_a_compiled_table(tmp_path):
    has_latex = shutil.which("pdflatex") is not None
    _, printed = run_doc_page("extending.md", tmp_path, () if has_latex else ["pdflatex"])
    assert "pvalue=0.001" in printed[0]
    summary = kernstop.load(tmp_path / "simulation").summary
    assert set(summary["method"]) == {"scan", "f_test", "stute", "envelope"}
    assert summary["failures"].sum() == 0
    assert "$T_n$" in (tmp_path / "adjusted.tex").read_text("utf-8")
    assert (tmp_path / "figure-1.pdf").exists()
    if has_latex:
        assert (tmp_path / "paper.pdf").exists()
        assert not re.search("Overfull|undefined", (tmp_path / "paper.log").read_text("latin-1"))


@pytest.mark.slow
def test_the_gallery_runs_as_printed_and_draws_every_figure_that_it_shows(tmp_path):
    shutil.copytree(ROOT / "docs" / "examples", tmp_path / "docs" / "examples")
    (tmp_path / "docs" / "figures").mkdir()
    page, (air, pima, risks, chicks, quakes) = run_doc_page("gallery.md", tmp_path)
    drawn = {file.name for file in (tmp_path / "docs" / "figures").iterdir()}
    assert drawn == set(re.findall(r"\]\(figures/(.*?)\)", page))
    pvalues = {name: float(p) for name, p in re.findall(r"^(\S+) +(0\.\d+) ", air, re.M)}
    assert len(pvalues) == 4
    assert pvalues["Temp"] == min(pvalues.values()) < 0.05
    assert "age: the fit is below the null" in pima
    assert "where:" not in risks
    assert "the difference 3 - 1 is" in chicks
    assert "below the null from 5." in quakes
