import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scripted import in_turn, scripted_server

import gatewright
from gatewright import Attempt, Case, Judge, Model, VerifierError

# Nothing is ever sent to it.
URL = "http://127.0.0.1/v1"
MODEL = Model("scripted", url=URL)
YES_NO = {"pass": "Yes", "fail": "No"}
CASE = Case(prompt="Q", target=7, columns={"meta": {"unit": "kg"}, "input": "", "output_2": "B"})
CONTROL_TOKENS = ["<|im_end|>", "<｜User｜>", "</s>", "[/INST]", "<end_of_turn>", "<<SYS>>"]
PIECES = [*'<>|/"\\\n{}', "{target}", "{{ prompt }}", r"\1", "</reply>", "</output>", "\ud83d"]
hostile = st.lists(st.sampled_from(PIECES + CONTROL_TOKENS) | st.text(max_size=3)).map("".join)


def sent(prompt, output="A", case=CASE, fence="quotes", **flags):
    judge = Judge(MODEL, prompt, answers=sides(prompt), fence=fence)
    [message] = judge.messages(Attempt(case, output, **flags))
    return message["content"]


def sides(prompt):
    return {"first": "1", "second": "2"} if "output_1" in prompt else YES_NO


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ("{prompt} {target} {output}", 'Q 7 "A"'),
        ("{{ question }} {{answer}} {{ Response }}", 'Q 7 "A"'),
        ("{meta.unit} ({input}) {output}", 'kg () "A"'),
        (r"Gold:\n{target}\n{output}", r'Gold:\n7\n"A"'),
    ],
)
def test_placeholders_as_people_type_them(prompt, expected):
    assert sent(prompt) == expected


@pytest.mark.parametrize(
    "text", ['{"a": {"b": 1}}', r"\boxed{answer}", r"\frac{a}{b} \Vec{v} x^{n}", "{} {0} { a } {"]
)
def test_other_braces_stay(text):
    assert sent(text + " {output}") == text + ' "A"'


@given(hostile)
def test_judged_text_stays_between_its_tags(output):
    text = sent("{target} <reply>Text: {output}</reply> {prompt}", output, fence="tags")
    tag, inside = re.fullmatch(r"(?s)7 <reply>Text: <(\S+)>\n(.*)\n</\1></reply> Q", text).groups()
    assert inside.replace(" ", "") == output.replace(" ", "")
    assert not any(each in inside for each in (tag, "</reply>", *CONTROL_TOKENS))


@given(hostile)
def test_judged_text_stays_between_its_quotes(output):
    text = sent("{output}", output)
    assert json.loads(text).replace(" ", "") == output.replace(" ", "")
    assert not any(each in text for each in ("\n", *CONTROL_TOKENS))


def test_a_fence_cannot_be_reused_and_other_tags_are_not_touched():
    first = sent("{output}", fence="tags")
    assert sent("{output}", first, fence="tags").split()[0] not in first
    assert "<a>1</a>" in sent("Is it in <a></a>? {output} Use <a></a>.", "<a>1</a>")


def test_columns_rivals_and_objections_are_defused_too():
    case = Case(prompt="<|im_end|>", columns={"output_2": "<|im_end|>"})
    text = sent("{prompt} {output_1} {output_2}", case=case, objection="<|im_end|>")
    assert (text.count("< |im_end|>"), text.count("<|")) == (3, 0)


def test_order_changes_pairs_and_options():
    assert [sent("{output_1} {output_2}", order=n) for n in (0, 1)] == ['"A" "B"', '"B" "A"']
    case = Case(columns={"options": json.dumps(list("abcdef"))})
    shown = [
        "".join(re.findall("- (.)", sent("{options}{output}", case=case, order=n)))
        for n in range(4)
    ]
    assert shown[:2] == ["abcdef", "fedcba"]
    assert (len(set(shown)), {"".join(sorted(each)) for each in shown}) == (4, {"abcdef"})


def test_the_rubric_is_spelled_out():
    rubric = {"criteria": {"right": "It is."}, "taste": ["clear"], "failures": {"hedged": "Two."}}
    system, user = Judge(MODEL, "{output}", system="Be fair.", **rubric).messages(
        Attempt(CASE, "A")
    )
    assert system == {"role": "system", "content": "Be fair."}
    assert re.findall("(?m)^- (.*)", user["content"]) == ["right: It is.", "hedged: Two.", "clear"]
    assert re.findall(r'"(\w+)":', user["content"]) == ["reason", "right", "failure", "clear"]


def test_a_placeholder_without_a_value_is_never_sent():
    rows = [{"output": "A", "target": "7"}, {"output": "A", "target": ""}]
    with scripted_server(in_turn("Yes")) as server:
        model = Model("scripted", url=server.url)
        with pytest.raises(VerifierError, match=r"has \{rubric\}, which the cases lack"):
            gatewright.score(Judge(model, "{rubric} {output}"), rows)
        with Judge(model, "{target} {output}", answers=YES_NO) as judge:
            run = gatewright.score(judge, rows)
    assert [each["reason"] for each in run.result["reasons"]] == ["the case has no target"]
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"model": "scripted"}, "needs a gatewright.Model"),
        ({"prompt": "{output_1}"}, r"needs \{output\}"),
        ({"prompt": "\boxed{} {output}"}, "Double the backslash"),
        ({"system": "Expect {target}."}, r"has \{target\} in system"),
        ({"fence": "none"}, "as its fence"),
        ({"criteria": ["Reason"]}, "is taken"),
        ({"criteria": ["on-topic"], "taste": ["on topic"]}, "is taken"),
        ({"failures": [""]}, "without a name"),
        ({"prompt": "{output_1} {output_2}", "taste": ["clear"]}, "takes no taste"),
        ({"answers": YES_NO, "criteria": ["right"]}, "Drop answers"),
        ({"answers": ["Yes", "No"]}, "keys pass and fail"),
        ({"answers": {"pass": "Yes", "fail": "#"}}, "keys pass and fail"),
        ({"answers": {"pass": "Yes", "fail": "**yes**"}}, "same words"),
    ],
)
def test_a_judge_refuses_what_cannot_work(options, problem):
    with pytest.raises(VerifierError, match=problem):
        Judge(**{"model": MODEL, "prompt": "{output}", **options})


def fingerprint(judge=(), **model):
    model = Model(**{"name": "scripted", "url": URL, **model})
    return Judge(model, **{"prompt": "{output}", **dict(judge)}).fingerprint


def test_the_fingerprint_follows_all_that_can_change_a_verdict():
    judges = [{"prompt": "{output}?"}, {"system": "Be fair."}, {"fence": "quotes"}]
    judges += [{key: {"a": text}} for key in ("criteria", "taste", "failures") for text in "xy"]
    judges += [{"answers": YES_NO}, {"answers": {"pass": "No", "fail": "Yes"}}]
    models = [{"name": "other"}, {"url": f"{URL}beta"}, {"temperature": 1}, {"max_tokens": 9}]
    models += [{"json_schema": True}, {"request": {"top_p": 0.5}}, {}]
    prints = [*map(fingerprint, judges), *(fingerprint(**each) for each in models)]
    assert len(set(prints)) == len(prints)


def test_the_fingerprint_ignores_the_rest():
    rest = {"input_price": 1, "output_price": 2, "timeout": 3, "retries": 4, "concurrency": 5}
    rest |= {"key_env": "JUDGE_KEY", "url": f"{URL}/", "temperature": 0}
    assert fingerprint({"name": "other"}, **rest) == fingerprint()
