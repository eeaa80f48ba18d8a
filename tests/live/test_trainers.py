"""Rewards in both directions, inside TRL's trainer and verl's reward managers."""

import json
import os
import subprocess
import sys

import pytest
from live import needs

from gatewright import Reward, load_verifier


def test_trl_trains_on_a_reward_and_sums_a_list_as_gatewright_does():
    needs.require((*needs.LOCAL, "trl"))
    import pandas
    from datasets import Dataset
    from transformers import AutoModelForCausalLM, AutoTokenizer, GPT2Config
    from trl import GRPOConfig, GRPOTrainer
    from trl.rewards import think_format_reward

    def evenness(output, target):
        assert target == "42"
        return 1 / (len(output) % 2)

    def some_vowels(completions, **kwargs):
        return [each[0]["content"].count("e") / 10 or None for each in completions]

    tokenizer = AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")
    shape = GPT2Config(vocab_size=len(tokenizer), n_embd=8, n_layer=1, n_head=1)
    prompt = [{"role": "user", "content": "6 * 7?"}]
    listed, weights = [some_vowels, think_format_reward], [0.5, 2.0]
    with Reward(evenness, on_error=-3) as reward:
        trainer = GRPOTrainer(
            AutoModelForCausalLM.from_config(shape),
            processing_class=tokenizer,
            reward_funcs=[reward, *listed],
            train_dataset=Dataset.from_list([{"prompt": prompt, "answer": "42"}] * 4),
            args=GRPOConfig(
                "out", max_steps=1, per_device_train_batch_size=16, num_generations=16,
                max_completion_length=5, reward_weights=[1, *weights], use_cpu=True, bf16=False,
                log_completions=True, logging_steps=1, report_to="none", save_strategy="no",
            ),
        )  # fmt: skip
        trainer.train()
    logged, table = trainer.state.log_history[0], pandas.read_parquet("out/completions")
    outputs = [each[0]["content"] for each in table["completion"]]
    paid = [1 if len(each) % 2 else -3 for each in outputs]
    assert list(table["evenness"]) == paid and set(paid) == {1, -3}
    assert logged["rewards/evenness/errors"] == paid.count(-3) / 16
    with load_verifier(listed, weights=weights) as summed:
        sums = [summed(each, {"prompt": prompt}).reward for each in outputs]
    assert logged["reward"] == pytest.approx((sum(sums) + sum(paid)) / 16, abs=1e-5)


VERL = """
import json
import numpy, torch
from omegaconf import OmegaConf
from verl import DataProto
from verl.trainer.ppo.reward import get_custom_reward_fn
from verl.workers.reward_manager import BatchRewardManager, NaiveRewardManager

class Characters:
    def decode(self, ids, skip_special_tokens):
        return "".join(map(chr, ids))

responses = torch.tensor([list(map(ord, text)) for text in ("42", "17", "xx")])
data = DataProto.from_dict(
    {"prompts": responses, "responses": responses, "attention_mask": torch.ones(3, 4, dtype=int)},
    {
        "reward_model": numpy.array([{"ground_truth": "42"}] * 3),
        "data_source": numpy.array(["sums"] * 3, dtype=object),
        "extra_info": numpy.array([{"bonus": numpy.float64(0.5)} for _ in range(3)]),
    },
)
named = {"path": "reward.py", "name": "compute_score"}
function = get_custom_reward_fn(OmegaConf.create({"reward": {"custom_reward_function": named}}))
results = [
    manager(Characters(), 0, compute_score=function)(data, return_dict=True)
    for manager in (NaiveRewardManager, BatchRewardManager)
]
print(json.dumps([
    [each["reward_tensor"].sum(1).tolist(), each["reward_extra_info"]["verifier_error"]]
    for each in results
]))
"""


def test_verl_loads_a_reward_from_a_file_and_its_managers_call_it(write):
    needs.require(needs.LOCAL)
    [packages] = needs.peer("verl").glob("lib/*/site-packages")
    write(
        "grader.py", "def grade(output, target, bonus): return (int(output) == int(target)) + bonus"
    )
    write(
        "reward.py",
        'from gatewright import Reward\ncompute_score = Reward("grader.py:grade", on_error=-1)',
    )
    done = subprocess.run(
        [sys.executable, write("train.py", VERL)],
        env={**os.environ, "PYTHONPATH": str(packages)},
        capture_output=True,
        text=True,
        timeout=200,
    )
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout.splitlines()[-1]) == [[[1.5, 0.5, -1], [0, 0, 1]]] * 2
