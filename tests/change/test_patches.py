"""What reaches the cheap checks, with no command run."""

import re
from pathlib import Path

import pytest
from projects import PYTHON, Project, examine, names

from gatewright import ChangeGate
from gatewright.change.patches import read_patch


def gate_on(folder):
    return ChangeGate(folder, typecheck="none", test="none")


FORMS = {
    "saved on Windows": lambda patch: patch.replace("\n", "\r\n"),
    "no last newline": lambda patch: patch.rstrip("\n"),
    "in a fence": lambda patch: f"Here it is:\n```diff\n{patch}```\nDone.",
    "no prefixes": lambda patch: re.sub(r"(?m)^(diff|index).*\n|(?<= )[ab]/", "", patch),
    "hunk too long": lambda patch: re.sub(r",\d+ ", ",40 ", patch),
    "hunk too short": lambda patch: re.sub(r",\d+ ", ",3 ", patch),
    "no context": lambda patch: re.sub(r"(?m)^ .*\n", "", patch).replace("-3,7 +3,7", "-6 +6"),
    "blank lines trimmed": lambda patch: patch.replace("\n \n", "\n\n").replace("\n \n", "\n\n"),
}


def test_a_patch_is_the_same_however_it_was_saved(shop, fix):
    gate = gate_on(shop.folder)
    for name, form in FORMS.items():
        assert form(fix) != fix
        assert examine(gate, form(fix)).diff == fix, name
    for encoding in ("utf-16", "utf-8-sig"):
        Path("fix.patch").write_text(fix, encoding)
        assert read_patch(Path("fix.patch")) == fix


def test_a_file_keeps_its_own_encoding_and_line_endings():
    project = Project("old", {"shop/cart.py": b"# caf\xe9\r\nsize: int = '1'\r\n"})
    patch = project.patch("shop/cart.py", "'1'", "1")
    Path("fix.patch").write_bytes(patch.replace("\r", "").encode(errors="surrogateescape"))
    outcome = examine(gate_on("old"), read_patch(Path("fix.patch")))
    assert (outcome.status, outcome.diff) == ("accept", patch)


@pytest.mark.parametrize(
    "path", ["../outside.py", "shop/../../outside.py", ".git/hooks/pre-commit", "/tmp/x"]
)
def test_a_path_outside_is_refused(shop, path):
    outcome = examine(gate_on(shop.folder), f"--- /dev/null\n+++ b/{path}\n@@ -0,0 +1 @@\n+a = 1\n")
    assert names(outcome) == ["outside-repository"]
    assert not Path("outside.py").exists()


def test_a_link_to_the_outside_is_refused(shop):
    (shop.folder / "shop/link").symlink_to("../..")
    shop.git("add", "--all")
    assert names(examine(gate_on(shop.folder), shop.git("diff", "--cached"))) == [
        "outside-repository"
    ]
    shop.commit()
    through = "--- /dev/null\n+++ b/shop/link/a.py\n@@ -0,0 +1 @@\n+a = 1\n"
    assert names(examine(gate_on(shop.folder), through)) == ["outside-repository"]


def test_what_does_not_apply_is_placed(shop, fix):
    gate = gate_on(shop.folder)
    [reason] = examine(gate, fix.replace("-    return len", "-    return size")).reasons
    assert reason[:3] == ("does-not-apply", "shop/cart.py", 3)
    assert "no unified diff" in examine(gate, "I fixed it.").reasons[0].why
    assert names(examine(gate, "x" * 1_000_001)) == ["too-large"]
    assert names(examine(gate, " \n")) == ["no-change"]


def test_files_are_named_in_any_usual_way(shop, fix):
    gate = gate_on(shop.folder)
    typed = "./shop/cart.py", "shop\\cart.py", "shop/", "**/*.py", "shop-repo/shop/cart.py"
    for each in (*typed, str(shop.folder / "shop/cart.py")):
        assert examine(gate, fix, files=(each,)).status == "accept", each
    assert examine(gate, fix, files=("shop/car",)).reasons[0][:3] == (
        "unlisted-file",
        "shop/cart.py",
        6,
    )


def test_a_project_below_the_root_takes_paths_from_either(fix):
    whole = Project("mono", {f"apps/one/{name}": text for name, text in PYTHON.items()})
    gate = gate_on("mono/apps/one")
    from_root = whole.patch("apps/one/shop/cart.py", "len(prices)", "str(len(prices))")
    assert [examine(gate, each).diff for each in (fix, from_root)] == [fix, fix]


def test_a_folder_needs_no_git(fix):
    project = Project("plain", PYTHON, git=False)
    before = project.state()
    assert examine(gate_on("plain"), fix).diff == fix
    assert project.state() == before


def test_another_files_name_for_any_is_known(shop):
    shop.commit({"shop/kinds.py": "import typing as t\n\nJson = t.Any\n"})
    patch = shop.patch(
        "shop/cart.py",
        "def total",
        "from shop.kinds import Json\n\n\ndef total",
        "]) -> str",
        "]) -> Json",
    )
    assert names(examine(gate_on(shop.folder), patch)) == ["widens-type"]


def test_deleting_or_disguising_the_file_is_refused(shop):
    gate = gate_on(shop.folder)
    shop.git("mv", "shop/cart.py", "shop/cart.txt")
    assert names(examine(gate, shop.git("diff", "--cached"), files=("shop",))) == [
        "suppresses-checker"
    ]
    shop.git("rm", "--force", "shop/cart.txt")
    assert set(names(examine(gate, shop.git("diff", "--cached")))) == {"deletes-code"}
