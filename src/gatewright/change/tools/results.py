"""One result for each test, from JUnit XML or from the JSON of jest and vitest."""

import json
import re
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple
from xml.etree import ElementTree

Outcome = Literal["passed", "failed", "skipped"]

_JUNIT = re.compile(r"(?s)<testsuites?[\s>].*</testsuites?>|<testsuites?\b[^>]*/>")
# Runners copy a test's output into the XML, with characters that XML cannot hold.
_ILLEGAL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]|&#x?0*(?:27|1[bB]|0);")


class Result(NamedTuple):
    """`file` and `line` are empty and 0 where the runner does not give them."""

    file: str
    name: str
    outcome: Outcome
    line: int = 0
    message: str = ""

    @property
    def test(self) -> tuple[str, str]:
        return self.file, self.name

    @property
    def title(self) -> str:
        """Its own name, without its groups or its parameters."""
        return self.name.rpartition(" > ")[2].partition("[")[0]


def read_report(text: str) -> list[Result] | None:
    """None where it is no report."""
    try:
        if text.lstrip().startswith("{"):
            return [each for file in json.loads(text)["testResults"] for each in _of_jest(file)]
        if found := _JUNIT.search(text):
            xml = f"<all>{re.sub(r'<[?]xml.*?>', '', _ILLEGAL.sub('', found[0]))}</all>"
            return list(_of_junit(ElementTree.fromstring(xml), ()))
    except (ValueError, LookupError, TypeError, RecursionError, ElementTree.ParseError):
        pass
    return None


def _of_jest(file: dict[str, Any]) -> Iterator[Result]:
    outcomes: dict[str, Outcome] = {"passed": "passed", "failed": "failed"}
    for each in file["assertionResults"]:
        name = " > ".join(filter(None, [*each["ancestorTitles"], each["title"]]))
        line = (each.get("location") or {}).get("line") or 0
        message = _first_line("".join(each.get("failureMessages") or ()))
        yield Result(file["name"], name, outcomes.get(each["status"], "skipped"), line, message)
    if not file["assertionResults"] and file.get("status") == "failed":
        said = (file.get("message") or "").replace("● Test suite failed to run", "")
        yield Result(file["name"], file["name"], "failed", 1, _first_line(said))


def _of_junit(parent: ElementTree.Element, suites: tuple[str, ...]) -> Iterator[Result]:
    for element in parent:
        if element.tag in ("testsuites", "testsuite"):
            name = element.get("name", "") if element.tag == "testsuite" else ""
            yield from _of_junit(element, (*suites, name))
        elif element.tag == "testcase":
            yield _of_testcase(element, suites)


def _of_testcase(case: ElementTree.Element, suites: tuple[str, ...]) -> Result:
    file, group = case.get("file", ""), case.get("classname", "")
    # Some runners put the time in a suite's name, so a class is the better name for it.
    groups = suites if group in ("", "test") else (group,)
    is_pytest = "pytest" in suites
    if is_pytest and file:
        groups = (group.removeprefix(file.removesuffix(".py").replace("/", ".")).lstrip("."),)
    name = " > ".join(filter(None, (*groups, case.get("name", ""))))
    line = int(given) + is_pytest if (given := case.get("line", "")).isdecimal() else 0
    if (
        fault := next((each for each in case if each.tag in ("failure", "error")), None)
    ) is not None:
        raised = (
            re.findall(r"(?m)^E +(\w+Error.*)", fault.text or "") if fault.tag == "error" else []
        )
        return Result(
            file,
            name,
            "failed",
            line,
            _first_line((raised or [fault.get("message") or fault.text or ""])[-1]),
        )
    is_skipped = case.find("skipped") is not None or case.get("status") in (
        "skipped",
        "notrun",
        "disabled",
    )
    return Result(file, name, "skipped" if is_skipped else "passed", line)


def _first_line(text: str) -> str:
    return re.sub(r"\x1b\[[\d;]*m", "", text).strip().partition("\n")[0][:200]
