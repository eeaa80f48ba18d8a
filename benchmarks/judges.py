"""Calibrate judges whose verdicts are recorded in nq301, llmbar and llmbar-repeats.

Exits 1 if a published row is not reproduced, or a reply is read differently for no known cause.
"""

import argparse
import html
import json
import os
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from pathlib import Path
from typing import Any

from judges_replay import UNEXPLAINED, Replayed, Row, replay

import gatewright
from gatewright import Calibration, Rate

DEFAULT_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
DATA_SETS = ("nq301", "llmbar", "llmbar-repeats")
NQ301_JUDGES = ("gpt4", "davinci003", "bem", "exact_match")
# PaLM2 is left out: its three replies are identical, and only the authors' parser changed.
REPEATED_JUDGES = ("GPT-4", "ChatGPT", "ChatGPT-0301", "LLaMA2", "Falcon")


def missing_sets(data: Path) -> list[str]:
    return [name for name in DATA_SETS if not (data / name).is_dir()]


def read_rows(path: Path) -> list[Row]:
    with path.open(encoding="utf-8") as lines:
        return list(map(json.loads, lines))


def grouped(rows: Iterable[Any], key: Callable[[Any], Hashable]) -> dict[Any, list[Any]]:
    groups = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return dict(groups)


class Recorded:
    """The three data sets under `data`. Runs are stored in `home`."""

    def __init__(self, data: Path, home: Path) -> None:
        self._data, self._home = data, home
        self._items = {each["id"]: each for each in read_rows(data / "llmbar" / "items.jsonl")}
        self._verdicts = read_rows(data / "llmbar" / "verdicts.jsonl")
        self.published = read_rows(data / "llmbar" / "published.jsonl")

    def nq301(self, column: str) -> Calibration:
        answers = self._data / "nq301" / "answers.jsonl"
        return gatewright.calibrate(f"column:{column}", answers, home=self._home)

    def unreproduced_rows(self) -> dict[str, dict[str, tuple[float, float]]]:
        """For each published row that differs, each figure as published and as measured."""
        verdicts = grouped(
            self._verdicts, lambda v: (self._items[v["item"]]["subset"], v["judge"], v["prompt"])
        )
        differences = defaultdict(dict)
        for row in self.published:
            own = verdicts[row["subset"], row["judge"], row["prompt"]]
            cases = [{**each, "human": self._items[each["item"]]["human"]} for each in own]
            calibration = gatewright.calibrate("column:ab/ba", cases, home=self._home)
            for name, measured in as_the_authors_count(calibration).items():
                # The published accuracies are rounded.
                if abs(measured - row[name]) > 0.05:
                    differences[row["id"]][name] = row[name], measured
        return dict(differences)

    def flips(self, judge: str) -> Rate:
        repeats = read_rows(self._data / "llmbar-repeats" / "repeats.jsonl")
        return gatewright.calibrate(
            "column:run_1,run_2,run_3",
            [each for each in repeats if each["judge"] == judge],
            fields={"group": "item"},
            home=self._home,
        ).flips

    def replies(self) -> list[Replayed]:
        return replay(self._items, read_rows(self._data / "llmbar-repeats" / "replies.jsonl"))

    def adjudicated(self) -> Calibration:
        """ChatGPT in both orders, and GPT-4 in the first order where they differ."""
        vanilla = {(v["item"], v["judge"]): v for v in self._verdicts if v["prompt"] == "Vanilla"}
        cases = [
            {**item, "chatgpt": vanilla[name, "ChatGPT"], "gpt4": vanilla[name, "GPT-4"]}
            for name, item in self._items.items()
        ]
        design = gatewright.combine(
            pair="column:chatgpt.ab/chatgpt.ba", adjudicator="column:gpt4.ab"
        )
        with design:
            return gatewright.calibrate(design, cases, by="subset", home=self._home)

    def reports(self, calibration: Calibration) -> dict[str, str]:
        """The text of the terminal's report and of the page, each on one line."""
        page = self._home / "report.html"
        gatewright.write_report(calibration, page, home=self._home)
        terminal = subprocess.run(
            [sys.executable, "-m", "gatewright", "report", calibration.run.name],
            env={**os.environ, "GATEWRIGHT_HOME": str(self._home)},
            stdout=subprocess.PIPE,
            encoding="utf-8",
            check=True,
        ).stdout
        visible = html.unescape(re.sub(r"<[^>]*>", " ", page.read_text(encoding="utf-8")))
        return {"terminal": " ".join(terminal.split()), "page": " ".join(visible.split())}


def as_the_authors_count(calibration: Calibration) -> dict[str, float]:
    """They count an unparsed reply as wrong and two as agreeing. gatewright counts errors."""
    rates = {name: Rate(**rate) for name, rate in calibration.run.result["position"].items()}
    given, reverse, changed = rates["right_as_given"], rates["right_reversed"], rates["changed"]
    pairs = given.total + given.errors
    unparsed_in_both = given.errors + reverse.errors - changed.errors
    return {
        "n": pairs,
        "correct_ab": given.count,
        "correct_ba": reverse.count,
        "correct_both": rates["right_in_both"].count,
        "same_both_orders": changed.total - changed.count + unparsed_in_both,
        "accuracy_pct": 100 * (given.count + reverse.count) / (2 * pairs),
    }


def by_subset(calibration: Calibration) -> dict[str, Mapping[str, Rate]]:
    return {
        each["group"]: {
            name: Rate(**each[name]) for name in ("escalated", "accuracy", "agreed_wrong")
        }
        for each in calibration.run.result["groups"]
    }


def warning_about_agreement(report: str) -> str | None:
    found = re.search(r"The pair agrees and is wrong.*?\. (?=[A-Z])", report)
    return found and found[0].strip()


def show_nq301(recorded: Recorded) -> None:
    print("nq301, against the human labels")
    for column in NQ301_JUDGES:
        calibration = recorded.nq301(column)
        print(f"  {column:12} false alarms  {calibration.false_alarms}")
        print(f"  {'':12} misses        {calibration.misses}")


def show_published(recorded: Recorded) -> bool:
    differences, total = recorded.unreproduced_rows(), len(recorded.published)
    print(f"\nllmbar: {total - len(differences)} of {total} published rows reproduced")
    for name, figures in differences.items():
        print(f"  {name}, as published and as measured: {figures}")
    return not differences


def show_flips(recorded: Recorded) -> None:
    print("\nllmbar-repeats: flips over three recordings")
    for judge in REPEATED_JUDGES:
        print(f"  {judge:12} {recorded.flips(judge)}")


def show_replies(recorded: Recorded) -> bool:
    replies = recorded.replies()
    alike = [each for each in replies if each.agrees]
    print(f"\nllmbar-repeats: {len(alike)} of {len(replies)} raw replies read as by the authors")
    for reason, same in grouped(alike, lambda each: each.verdict.reason).items():
        print(f"  {len(same):3}  {f'unparsed by both: {reason}' if reason else 'the same winner'}")
    causes = grouped((each for each in replies if not each.agrees), lambda each: each.cause)
    print("and the rest differently")
    for cause, same in causes.items():
        print(f"  {len(same):3}  {cause}")
        for each in same:
            print(f"       {each.recorded['id']:22} {each.recorded['reply'][:64]!r}")
    return UNEXPLAINED not in causes


def show_adjudicated(recorded: Recorded) -> None:
    calibration = recorded.adjudicated()
    print("\nllmbar, prompt Vanilla: ChatGPT in both orders, with GPT-4 adjudicating")
    for subset, rates in by_subset(calibration).items():
        print(f"  {subset:9}", *(f"{name} {rate.brief():17}" for name, rate in rates.items()))
    for view, text in recorded.reports(calibration).items():
        print(f"  The {view} says: {warning_about_agreement(text)}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DEFAULT_DATA, metavar="DIR")
    data = parser.parse_args().data
    if missing := missing_sets(data):
        parser.error(f"{data} lacks {', '.join(missing)}")
    with tempfile.TemporaryDirectory() as home:
        recorded = Recorded(data, Path(home))
        show_nq301(recorded)
        reproduced = show_published(recorded)
        show_flips(recorded)
        explained = show_replies(recorded)
        show_adjudicated(recorded)
    return 0 if reproduced and explained else 1


if __name__ == "__main__":
    sys.exit(main())
