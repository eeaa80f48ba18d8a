import random
import re

import pytest
from scripted import scripted_server
from support import exact, sums

import gatewright
from gatewright import Judge, Model, SpendingCapReached


def script(prompt):
    if "Write the response again" in prompt:
        return "The answer is 0."
    output = re.search(r"(?s)<output-\w+>\n(.*)\n</output-", prompt)[1]
    return "Yes" if exact(output.replace("-", ""), prompt.split()[0]) else "No"


def calibrate(server, **options):
    model = Model("scripted", url=server.url, input_price=0, output_price=1e6, max_tokens=5)
    judge = Judge(model, "{target} {output}", answers={"pass": "Yes", "fail": "No"})
    design = gatewright.combine(vote=[judge] * 3)
    options |= {"repeats": 2, "designs": [design], "defect_writer": model}
    return gatewright.calibrate(judge, sums(4), **options).run.result


def test_a_calibration_stopped_again_and_again_pays_and_finds_what_a_whole_one_does():
    with scripted_server(script) as server:
        whole = calibrate(server)
        asked, cost = len(server.requests), whole["spending"]["cost"]
        for cap in range(50, int(cost), 200):
            with pytest.raises(SpendingCapReached):
                calibrate(server, max_cost=cap)
        resumed = calibrate(server, max_cost=cost)
    assert len(server.requests) == 2 * asked
    assert resumed["resumed"] > 0
    assert {**resumed, "resumed": 0} == whole


def test_a_random_mutator_is_not_judged_twice():
    def noise(output):
        return f"The answer is -{random.SystemRandom().randrange(10**9)}."

    def stop_at_the_end(done, planned):
        if done > 150:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        gatewright.calibrate(exact, sums(8), mutators=[noise], progress=stop_at_the_end)
    run = gatewright.calibrate(exact, sums(8), mutators=[noise]).run
    with gatewright.Store() as store:
        assert sum(1 for _ in store.verdicts(run)) == run.result["calls"]
    assert run.result["resumed"] > 150
