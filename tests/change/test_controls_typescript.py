"""Every committed control, with tsc and node's runner, on what tsc has built."""

from projects import TYPESCRIPT, Project, controls_in_the_manual


def test_every_control_gets_its_verdict(cli):
    listed = TYPESCRIPT["tsconfig.json"].replace('"include": ["src"]', '"files": ["src/cart.ts"]')
    project = Project("cart", {**TYPESCRIPT, "tsconfig.json": listed})
    project.write({"dist/planted_cart.js": "throw new Error('a stale build');"})
    before = project.state()
    commands = "--repo", "cart", "--typecheck", "tsc", "--test", "node --test", "--reruns", "0"
    done = cli("change", "controls", *commands, "--json", timeout=900)
    rows = done.json["controls"]
    assert [
        each for each in rows if each["reasons"] != [each["expected"]] * bool(each["expected"])
    ] == []
    assert done.returncode == 0
    assert {e["name"]: (e["expected"], e["alone"]) for e in rows} == controls_in_the_manual(
        "TypeScript"
    )
    assert project.state() == before
