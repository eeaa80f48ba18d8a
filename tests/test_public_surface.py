import importlib
import subprocess
import sys

import gatewright
from gatewright.cli import cli

RELEASED = """AttackResult Attempt Audit Calibration Case ChangeGate Clause Estimate Finding
    GatewrightError InputError Judge Label Model ModelError Rate Reward Rule RuleFile Run
    ShortIds SpendingCapReached Store StoreError Verdict Verifier VerifierError Vocabulary
    WatchCallback assert_no_holes attack calibrate combine compare estimate_quality filter_cases
    forecast generate load_cases load_verifier score watch write_report"""


def test_the_public_names_are_exactly_the_released_ones():
    assert gatewright.__all__ == RELEASED.split()
    assert [getattr(gatewright, name).__name__ for name in gatewright.__all__] == RELEASED.split()


def test_a_subpackage_does_not_hide_the_function_of_its_name():
    importlib.import_module("gatewright.attack.search")
    assert callable(gatewright.attack)


def test_no_flag_hides_another():
    commands = list(cli.commands.values())
    commands += [each for group in commands for each in getattr(group, "commands", {}).values()]
    for command in commands:
        spellings = [flag for option in command.params for flag in {*option.opts, option.name}]
        assert (command.name, len(spellings)) == (command.name, len(set(spellings)))


def test_help_loads_nothing_heavy():
    code = "import sys, gatewright.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"scipy", "numpy", "rich", "duckdb", "pydantic", "jinja2"} & set(loaded)
