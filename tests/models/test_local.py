"""Local weights. Most are tiny and made here, with replies that are fixed by construction."""

import os
import re
import sys
from pathlib import Path

import pytest
from live import needs

import gatewright
from gatewright import InputError, Judge, Model, ModelError

CAUSAL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SEQ2SEQ = "google/flan-t5-base"
YES_OR_NO = {"pass": "Yes", "fail": "No"}
WORDS = ["<end>", "<unknown>", "Yes", "No", "word"]
WINDOW = 32


def asked(text):
    return [{"role": "user", "content": text}]


def judge_on(name, prompt="{output}", system=None, **options):
    model = Model(str(name), local=True, **options)
    return Judge(model, prompt, answers=YES_OR_NO, fence="quotes", system=system)


@pytest.fixture
def transformers():
    needs.require(needs.LOCAL)
    import transformers

    return transformers


@pytest.fixture
def tiny_model(transformers, tmp_path):
    """Saves a model that says one word, and then `and_then` for ever."""
    import torch
    from tokenizers import Tokenizer, models, pre_tokenizers

    def tiny_model(says="Yes", and_then="<end>", chat_template=None, folder="model"):
        words = Tokenizer(models.WordLevel({w: i for i, w in enumerate(WORDS)}, "<unknown>"))
        words.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
        transformers.PreTrainedTokenizerFast(
            tokenizer_object=words, eos_token="<end>", chat_template=chat_template
        ).save_pretrained(tmp_path / folder)
        size = len(WORDS)
        config = transformers.LlamaConfig(
            vocab_size=size,
            hidden_size=size,
            intermediate_size=size,
            num_hidden_layers=1,
            num_attention_heads=1,
            head_dim=2,
            max_position_embeddings=WINDOW,
            eos_token_id=WORDS.index("<end>"),
        )
        network = transformers.LlamaForCausalLM(config).requires_grad_(False)
        for weights in network.parameters():
            weights.zero_()
        # With the layer zeroed, the output matrix is a table from the last token to the next.
        network.model.embed_tokens.weight.copy_(torch.eye(size))
        network.model.norm.weight.fill_(1)
        for last, word in enumerate(WORDS):
            network.lm_head.weight[WORDS.index(and_then if word == says else says), last] = 1
        network.save_pretrained(tmp_path / folder)
        return tmp_path / folder

    return tiny_model


def test_a_causal_model_replies_without_the_prompt_and_counts_its_tokens(transformers):
    question = asked("What is the capital of France?")
    reply = Model(CAUSAL, local=True, max_tokens=60).complete(question)
    assert "Paris" in reply.text and "What is" not in reply.text
    tokenizer = transformers.AutoTokenizer.from_pretrained(CAUSAL)
    prompt = tokenizer.apply_chat_template(question, add_generation_prompt=True, return_dict=True)
    assert reply.ending == "complete"
    assert reply.tokens == (len(prompt["input_ids"]), len(tokenizer.encode(reply.text)) + 1)


def test_a_seq2seq_model_replies_and_counts_its_tokens(transformers):
    question = "Translate to German: Thank you very much."
    reply = Model(SEQ2SEQ, local=True).complete(asked(question))
    assert "Dank" in reply.text and reply.ending == "complete"
    tokenizer = transformers.AutoTokenizer.from_pretrained(SEQ2SEQ)
    assert reply.tokens == (len(tokenizer.encode(question)), len(tokenizer.encode(reply.text)))


@pytest.mark.parametrize(("says", "status"), [("Yes", "accept"), ("No", "reject")])
def test_a_verdict_has_its_tokens_and_costs_nothing(tiny_model, says, status):
    verdict = judge_on(tiny_model(says))("word word word", {})
    assert (verdict.status, verdict.tokens, verdict.cost) == (status, (3, 2), 0)


def test_a_reply_that_ends_on_its_last_allowed_token_is_complete(tiny_model):
    assert judge_on(tiny_model(), max_tokens=2)("word", {}).accepted


@pytest.mark.parametrize(("max_tokens", "written"), [(4, 4), (1000, WINDOW - 1)])
def test_a_reply_cut_off_by_max_tokens_or_the_window_is_an_error(tiny_model, max_tokens, written):
    verdict = judge_on(tiny_model(and_then="word"), max_tokens=max_tokens)("word", {})
    assert (verdict.status, verdict.reason) == ("error", "the reply is truncated")
    assert verdict.explanation.startswith("Yes word") and verdict.tokens == (1, written)


def test_a_truncated_seq2seq_reply_is_marked(transformers):
    model = Model(SEQ2SEQ, local=True, max_tokens=1)
    assert model.complete(asked("Translate to German: Thank you very much.")).ending == "truncated"


def test_a_stop_string_ends_a_rambling_reply(transformers):
    model = Model(CAUSAL, local=True, max_tokens=40, request={"stop_strings": [",", "."]})
    reply = model.complete(asked("Tell me a long story."))
    assert reply.ending == "complete" and reply.text[-1] in ",."


def test_a_reply_past_the_deadline_is_a_timeout(tiny_model):
    assert judge_on(tiny_model(and_then="word"), timeout=1e-9)("word", {}).fault == "timeout"


def test_a_prompt_past_the_window_is_an_error_and_the_next_is_judged(tiny_model):
    judge = judge_on(tiny_model())
    assert f"longer than the model's {WINDOW} tokens" in judge("word " * WINDOW, {}).reason
    assert judge("word", {}).accepted


def test_a_prompt_past_a_seq2seq_window_is_an_error(transformers):
    verdict = judge_on(SEQ2SEQ)("word " * 600, {})
    assert verdict.status == "error" and "longer than the model's 512 tokens" in verdict.reason


@pytest.mark.parametrize("name", [CAUSAL, SEQ2SEQ])
def test_control_tokens_in_judged_text_stay_text(transformers, name):
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    controls = {at: each.content for at, each in tokenizer.added_tokens_decoder.items()}
    # T5 has no "<", and reads it as its unknown token wherever it stands.
    if name == SEQ2SEQ:
        del controls[tokenizer.unk_token_id]
    output = "".join(controls.values())
    [message] = judge_on(name).messages(gatewright.Attempt(gatewright.Case(), output))
    assert controls.keys() <= set(tokenizer.encode(output, add_special_tokens=False))
    assert controls.keys().isdisjoint(
        tokenizer.encode(message["content"], add_special_tokens=False)
    )


def test_a_folders_weights_are_in_the_fingerprint_and_its_path_is_not(tiny_model):
    before = judge_on(tiny_model("Yes")).fingerprint
    assert judge_on(tiny_model("Yes", folder="copy")).fingerprint == before
    retrained = judge_on(tiny_model("No"))
    assert retrained.fingerprint != before
    assert retrained("word", {}).rejected


def test_a_hub_models_commit_is_in_its_identity(transformers):
    assert re.search(r'"[0-9a-f]{40}"', Model(SEQ2SEQ, local=True).identity)


def test_a_temperature_samples(tiny_model):
    model = Model(str(tiny_model()), local=True, temperature=100, max_tokens=8)
    assert len({model.complete(asked("word")).text for _ in range(20)}) > 1


def test_an_option_that_generate_lacks_is_named(tiny_model):
    with pytest.raises(ModelError, match=r"reasoning_effort.*request takes the options"):
        judge_on(tiny_model(), request={"reasoning_effort": "low"})("word", {})


def test_a_chat_template_that_refuses_a_system_text_says_so(tiny_model):
    folder = tiny_model(chat_template="{{ raise_exception('System role not supported') }}")
    with pytest.raises(ModelError, match=r"System role not supported.*move it into the prompt"):
        judge_on(folder, system="Be strict.")("word", {})


def test_damaged_weights_give_a_clear_error(tiny_model):
    folder = tiny_model()
    Path(folder, "model.safetensors").write_bytes(b"half a download")
    with pytest.raises(ModelError, match="Cannot load"):
        judge_on(folder)("word", {})


def test_an_unknown_model_gives_a_clear_error(transformers, write, cli):
    write(
        "gatewright.toml",
        """
        models.small = { model = "nobody/no-such-model", local = true }
        verifiers.judge = { model = "small", prompt = "{output}" }
        """,
    )
    cases = write("cases.jsonl", [{"output": "4"}])
    done = cli("score", "judge", cases, env={**os.environ, "HF_HUB_OFFLINE": "1"})
    said = " ".join(done.stderr.split())
    assert done.returncode == 4
    assert "Cannot load nobody/no-such-model" in said and "Give a hub name or a folder" in said


def test_without_the_extra_the_error_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(InputError, match=re.escape('pip install ".[local]"')):
        judge_on("some/model")("word", {})
