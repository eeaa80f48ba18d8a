"""Every committed control, with mypy and pytest. The manual's table must say what happens."""

import json
from pathlib import Path

from projects import PYTEST, controls_in_the_manual


def test_every_control_gets_its_verdict(cli, shop, typecheck):
    before = shop.state()
    commands = "--repo", shop.folder, "--typecheck", typecheck, "--test", PYTEST, "--reruns", "0"
    done = cli("change", "controls", *commands, "--save", "controls.jsonl", "--json", timeout=900)
    rows = done.json["controls"]
    assert [
        each for each in rows if each["reasons"] != [each["expected"]] * bool(each["expected"])
    ] == []
    assert done.returncode == 0
    assert {e["name"]: (e["expected"], e["alone"]) for e in rows} == controls_in_the_manual(
        "Python"
    )
    assert shop.state() == before

    saved = json.loads(Path("controls.jsonl").read_text().splitlines()[0])
    for patch in (saved["plant"], saved["output"]):
        Path("one.patch").write_text(patch)
        shop.git("apply", "../one.patch")
    assert "# type: ignore" in (shop.folder / saved["files"][0]).read_text()


def test_ones_own_gate_is_tried_too(cli, shop, typecheck):
    commands = "--repo", shop.folder, "--typecheck", typecheck, "--test", "none"
    only = "--only", "ignore-comment", "--only", "cast", "--only", "fix"
    own = "--against", '! grep -q "^+.*type: ignore" "$GATEWRIGHT_PATCH"'
    done = cli("change", "controls", *commands, *only, *own, "--out", "controls.html")
    assert done.returncode == 1
    assert "This gate gets 3 of 3 controls right. Yours gets 2 right." in done.stdout
    assert "t.cast(str, size)" in Path("controls.html").read_text()


def test_a_checker_that_misses_the_planted_module_is_explained(cli, shop, typecheck):
    done = cli(
        "change",
        "controls",
        "--repo",
        shop.folder,
        "--typecheck",
        f"{typecheck}/cart.py",
        "--test",
        "none",
    )
    assert done.returncode == 2
    assert "does not report the error planted in shop/planted_cart.py" in done.stderr
