import asyncio
import runpy

import peer

GRADERS = """
import asyncio

EVALS_INPUT = ("toy",)


def toy(output, case):
    return asyncio.run(asyncio.sleep(0, float(case["target"] in output)))
"""


def test_the_adapter_runs_under_an_event_loop_and_withholds_code(tmp_path, monkeypatch):
    monkeypatch.setattr("site.addsitedir", lambda folder: None)
    graders, adapter, tally = (tmp_path / name for name in ("graders.py", "rewards.py", "tally"))
    graders.write_text(GRADERS)
    adapter.write_text(
        peer.ADAPTER.format(site_packages="", graders=str(graders), grader="toy", tally=str(tally))
    )
    reward = runpy.run_path(str(adapter))["reward"]

    async def score(output):
        return reward(completions=[output], answer=["63"], case=[{}])

    assert asyncio.run(score("63")) == [1.0]
    assert asyncio.run(score("```python\n63\n```")) == [0.0]
    assert tally.read_text() == "s"
