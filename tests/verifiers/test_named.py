from pathlib import Path

import pytest
from scripted import Scripted, in_turn, scripted_server

import gatewright
from gatewright import InputError, Judge, Model, load_verifier

# Nothing is ever sent to it.
URL = "http://127.0.0.1/v1"
MODEL = f"""# [verifiers.j] has a model, a prompt, a timeout and criteria.
[models.m]
model = "scripted"
url = "{URL}"
"""
JUDGE = MODEL + '[verifiers.j]\nmodel = "m"\n'
PROMPTED = JUDGE + 'prompt = """\nmodel = criteria, timeout\n{output}"""\n'


def test_the_file_and_python_make_the_same_judge(write):
    settings = PROMPTED.replace("[verifiers.j]\n", "temperature = 1\n[verifiers.j]\n")
    write("gatewright.toml", settings + 'criteria = ["right"]\ntaste.clear = "It is."')
    model, prompt = Model("scripted", url=URL, temperature=1), "model = criteria, timeout\n{output}"
    judge = Judge(model, prompt, criteria=["right"], taste={"clear": "It is."})
    assert load_verifier("j").fingerprint == judge.fingerprint


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_files_as_editors_save_them(encoding, newline):
    prompt = "Évalue \\boxed{x}, 对吗？\n{output}\n"
    Path("prompt.txt").write_text(prompt, encoding, newline=newline)
    settings = JUDGE + 'prompt_file = "prompt.txt"'
    Path("gatewright.toml").write_text(settings, "utf-8-sig", newline=newline)
    assert load_verifier("j").fingerprint == Judge(Model("scripted", url=URL), prompt).fingerprint


def test_named_judges_share_their_model_and_flags_win(write):
    more = """
        [verifiers.k]
        model = "m"
        prompt = "Again: {output}"
        [verifiers.both]
        all_of = ["j", "k"]
    """
    with scripted_server(in_turn(Scripted('{"pass": true}', stall=0.05))) as server:
        write("gatewright.toml", PROMPTED.replace(URL, server.url) + more)
        run = gatewright.score("both", [{"output": "42"}] * 8, workers=2)
    assert (run.pass_rate.count, len(server.requests)) == (8, 16)
    assert server.peak <= 2


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("settings", "line", "remedy"),
    [
        (PROMPTED + "timeout = 3", 10, "verifiers.j.timeout is not a setting. The keys here are"),
        (PROMPTED + 'criteria = "Is it right?"', 10, "must be a list of names, or a table"),
        (PROMPTED + 'fence = "xml"', 10, "'tags' or 'quotes'"),
        (PROMPTED + 'answers = { yes = "Y", no = "N" }', 5, "keys pass and fail"),
        (PROMPTED.replace('model = "m"', "model = 3"), 6, "should be a valid string"),
        (PROMPTED.replace('model = "m"', 'model = "n"'), 5, "has m. Add [models.n]"),
        (PROMPTED.replace('model = "scripted"', ""), 2, 'Add model = "..."'),
        (PROMPTED.replace("http://", ""), 2, "url must look like"),
        (MODEL + "timeout = inf", 5, "finite number"),
        (MODEL + 'api_key = "sk-made-up"', 5, "key_env"),
        (JUDGE, 5, "either a prompt or a prompt_file"),
        (JUDGE + 'prompt_file = "gone.txt"', 5, "gone.txt, the prompt of j: No such file"),
        (JUDGE + 'prompt = "Grade it."', 5, "needs {output}"),
        (JUDGE + r'prompt = "Is {output} in \boxed{}?"', 5, "Double the backslash"),
        (JUDGE + r'prompt = "Is {output} \sqrt{2}?"', 7, "between '''"),
        ('[verifiers]\nj.vote = ["k"]\nk.rebut = "j"', 3, "j is a part of itself: j > k > j"),
        ('[verifiers]\nj.vote = ["k"]\nk.pair = "a:b"', 3, "with an adjudicator"),
        ('\n[verifiers.j]\nvote = ["gone"]', 2, "No verifier is called 'gone'"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_a_mistake_has_its_file_line_and_remedy(settings, line, remedy, newline):
    Path("gatewright.toml").write_text(settings, newline=newline)
    with pytest.raises(InputError, match=rf"gatewright\.toml.*line {line}\b") as caught:
        load_verifier("j")
    assert remedy in str(caught.value)
    assert str(caught.value).count("line ") == 1
    assert "sk-made-up" not in str(caught.value)


def test_the_command_line_gives_one_line_for_a_mistake(write, cli):
    write("gatewright.toml", PROMPTED)
    done = cli("score", "j", write("rows.jsonl", [{"output": "42"}]), "--pass-at", "0.5")
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "gatewright.toml, line 5: The judge j passes or fails" in done.stderr
