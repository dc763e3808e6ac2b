"""Makes the tiny Dias of tests/data/dia with the makers' own code.

June's release runs in transformers. April's needs a checkout of github.com/nari-labs/dia at commit
2811af1, whose path is the argument. tests/dia/tiny_dia.h describes the models and their stages.
"""

import copy
import importlib
import math
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import torch
from checkpoints import Line, saved_config, tensors_of
from dac_tiny import CONFIGS as DAC_CONFIGS
from dac_tiny import WEIGHT_SEED as DAC_SEED
from dac_tiny import margins_of
from fixtures import Array, Generator, column, write_stages
from snake_weights import drawn, redraw, save
from transformers import (
    DacModel,
    DiaConfig,
    DiaFeatureExtractor,
    DiaForConditionalGeneration,
    DiaProcessor,
    DiaTokenizer,
    TopKLogitsWarper,
    TopPLogitsWarper,
)

DATA = Path(__file__).resolve().parent.parent / "data" / "dia"
SCRIPT, TRANSCRIPT = "[S1] Café? [S2] Take {}.", "[S1] Hello there. "
FED_ROWS, KEPT_ROWS, KEPT_COLUMNS = 80, [0, 1, 17, 79], slice(None, None, 7)
CLIP_FRAMES = [0, 12, 204]
NEW_ROWS = 120  # the most in a greedy run
LOGIT_TIE, CODE_TIE = 2e-4, 1e-5  # Rounding could decide a closer choice.
FILTER = {"temperature": 1.3, "top_p": 0.9, "top_k": 45}

Speak = Callable[[str, int, int], Array]  # text, frames of prompt and max_tokens, to codes

ENCODER = {"num_hidden_layers": 2, "hidden_size": 32, "intermediate_size": 64, "head_dim": 16}
DECODER = {"num_hidden_layers": 2, "hidden_size": 64, "intermediate_size": 128, "head_dim": 16}
DECODER |= {"num_attention_heads": 4, "num_key_value_heads": 2, "cross_hidden_size": 32}
DECODER |= {"cross_num_attention_heads": 3, "cross_num_key_value_heads": 3, "cross_head_dim": 16}
UNUSUAL = {"norm_eps": 0.01, "rope_parameters": {"rope_type": "default", "rope_theta": 500.0}}
SMALL_IDS = {"eos_token_id": 32, "pad_token_id": 35, "bos_token_id": 33}

JUNE = {
    "tiny": DiaConfig(
        encoder_config=ENCODER | {"num_attention_heads": 4, "num_key_value_heads": 4},
        decoder_config=DECODER,
    ),
    "small": DiaConfig(
        encoder_config=ENCODER
        | {"num_hidden_layers": 1, "num_attention_heads": 2, "num_key_value_heads": 1}
        | {"head_dim": 8, "max_position_embeddings": 128},
        decoder_config=DECODER
        | {"num_hidden_layers": 1, "hidden_size": 32, "intermediate_size": 32}
        | {"num_channels": 2, "vocab_size": 48, "max_position_embeddings": 384}
        | UNUSUAL
        | SMALL_IDS,
        delay_pattern=[0, 3],
    ),
}

APRIL = {
    "model": {
        "encoder": {"n_layer": 2, "n_embd": 32, "n_hidden": 64, "n_head": 3, "head_dim": 16},
        "decoder": {"n_layer": 2, "n_embd": 64, "n_hidden": 96, "gqa_query_heads": 4}
        | {"kv_heads": 2, "gqa_head_dim": 16, "cross_query_heads": 4, "cross_head_dim": 16},
        "src_vocab_size": 256,
    },
    "data": {"text_length": 128, "audio_length": 384},
}


def redraw_dia(model: Any, inputs_first: bool) -> list[Line]:
    """Scores are not scaled, so queries are made small. Logits spread over a few nats."""
    lines: list[Line] = [["seed", 1]]
    for name, values in sorted(model.state_dict().items()):
        inputs = values.shape[-1]
        if inputs_first:
            inputs = math.prod(values.shape[:-1]) if "o_proj" in name else values.shape[0]
        gain = 0.5 if "q_proj" in name else 2 if "logits" in name else 1
        scale = 0.5 if "embed" in name else float(f"{gain * math.sqrt(3 / inputs):.2g}")
        spread = (1.0, 0.5) if values.dim() == 1 else (0.0, scale)
        lines.append(["tensor", name, *spread, *values.shape])
    model.load_state_dict({k: torch.from_numpy(v) for k, v in tensors_of(lines).items()})
    return lines


def tiny_dac(name: str) -> Any:
    dac = DacModel(DAC_CONFIGS[name]).eval()
    redraw(dac.state_dict(), DAC_SEED)
    return dac


def clip(dac: Any, frames: int) -> Any:
    audio = drawn(9 + frames, frames * dac.config.hop_length - 7, 1, 1)
    assert margins_of(dac, dac.encoder(torch.nn.functional.pad(audio, (0, 7)))).min() > CODE_TIE
    return audio


def fed_ids(channels: int, vocabulary: int) -> Any:
    generator = Generator(41)
    ids = [generator.between(0, vocabulary - 1) for _ in range(FED_ROWS * channels)]
    return torch.tensor(ids).view(1, FED_ROWS, channels)


def kept(logits: Any) -> Array:
    """From [rows][channels][vocabulary]."""
    rows: Array = logits.flatten(1)[KEPT_ROWS, KEPT_COLUMNS].numpy()
    return rows


def drawn_logits(case: int) -> Any:
    """[with the text, without][9][1028]. EOS wins in case 1, comes close in 2, and in 3 wins by
    less than April's release takes from it. In case 4 banned ids lead."""
    logits = torch.from_numpy(Generator(50 + case).draw((2, 9, 1028), 0, 4))
    logits[1] = logits[0] + logits[1] / 16
    if case in (1, 2, 3):
        logits[:, :, 1024] = [6, 3.9, 5][case - 1]
        logits[1, :, 1024] -= 0.1
    if case == 4:
        logits[:, :, 1025:] = 9
    return logits


def sparse(probabilities: Any) -> Array:
    """Rows of channel, id and probability."""
    at = probabilities.nonzero()
    rows: Array = torch.cat([at.float(), probabilities[*at.T][:, None]], 1).numpy()
    return rows


def runs_ending_by_eos(speak: Speak, delay: int) -> dict[str, Array]:
    """For each prompt, one that ends by itself, and the same cut a frame short by max_tokens."""
    stages = {}
    for index, prompt in enumerate(CLIP_FRAMES):
        for number in range(20):
            with mock.patch("torch.argmax", wraps=torch.argmax) as choose:
                frames = len(speak(SCRIPT.format(number), prompt, prompt + NEW_ROWS))
            pairs = [call.args[0].topk(2).values for call in choose.call_args_list]
            margin = min(-pair.diff().max() for pair in pairs)
            if 20 <= frames < NEW_ROWS - delay - 1 and margin > LOGIT_TIE:
                break
        else:
            return {}
        for case, rows in enumerate([NEW_ROWS, frames + delay], 2 * index):
            stages[f"run{case}"] = column([number, prompt, prompt + rows])
            stages[f"codes{case}"] = speak(SCRIPT.format(number), prompt, prompt + rows)
    return stages


def greedy_stages(speak: Speak, delay: int, eos_weights: Any) -> dict[str, Array]:
    """Random weights may never choose EOS, or always. So its own get the first gain that serves."""
    plain = eos_weights.clone()
    for gain in (1, -1, 1.25, -1.25, 1.5, -1.5, 2, -2, 0.5, -0.5):
        eos_weights.copy_(gain * plain)
        if stages := runs_ending_by_eos(speak, delay):
            return stages | {"eos_gain": column([gain])}
    raise RuntimeError("no run ends by EOS; draw other weights")


# ---- June ----------------------------------------------------------------------------------------


def june_logits(model: Any) -> dict[str, Array]:
    c = model.config.decoder_config
    text = DiaTokenizer()(SCRIPT.format(0), return_tensors="pt").input_ids
    rows = fed_ids(c.num_channels, c.vocab_size)
    return {
        stage: kept(model(input_ids=ids, decoder_input_ids=rows).logits.transpose(0, 1))
        for stage, ids in (("with", text), ("without", torch.zeros_like(text)))
    }


class June:
    def __init__(self, model: Any, dac: Any) -> None:
        c = model.config.decoder_config
        self.model, self.dac = model, dac
        self.ids = {key: getattr(c, key) for key in SMALL_IDS}
        self.pattern = {"delay_pattern": model.config.delay_pattern, **self.ids}
        self.rate = dac.config.sampling_rate
        extractor = DiaFeatureExtractor(sampling_rate=self.rate, hop_length=dac.config.hop_length)
        self.processor = DiaProcessor(extractor, DiaTokenizer(), dac)
        self.audio: Any = None

    def speak(self, text: str, prompt: int, max_tokens: int) -> Array:
        audio = clip(self.dac, prompt)[0, 0].numpy() if prompt else None
        text = TRANSCRIPT + text if prompt else text
        inputs = self.processor(text=[text], audio=audio, sampling_rate=self.rate, **self.pattern)
        rows = self.model.generate(
            **inputs,
            **self.ids,
            do_sample=False,
            guidance_scale=3.0,
            top_k=45,
            max_new_tokens=max_tokens - prompt,
        )
        skipped = self.processor.get_audio_prompt_len(inputs.decoder_attention_mask, **self.pattern)
        if rows.shape[1] < skipped + max(self.model.config.delay_pattern) + 2:
            return column([])
        with mock.patch.object(self.dac, "decode", wraps=self.dac.decode) as decode:
            self.audio = self.processor.batch_decode(rows, skipped, **self.pattern)[0]
        codes: Array = decode.call_args.kwargs["audio_codes"][0].T.float().numpy()
        return codes

    def filtered(self, case: int) -> Array:
        settings = copy.deepcopy(self.model.generation_config)
        settings.update(do_sample=True, guidance_scale=3.0, max_length=3072, **FILTER)
        self.model._prepare_special_tokens(settings, device="cpu")
        steps = self.model._get_logits_processor(settings, 1, device="cpu")
        assert {TopKLogitsWarper, TopPLogitsWarper} <= set(map(type, steps))
        scores = steps(torch.zeros(9, 1, dtype=torch.long), drawn_logits(case).flatten(0, 1))
        return sparse(scores.softmax(-1))


def make_june(name: str) -> None:
    model = DiaForConditionalGeneration(JUNE[name]).eval()
    save(DATA / name, redraw_dia(model, False), saved_config(JUNE[name]))
    june = June(model, tiny_dac(name))
    eos_weights = model.logits_dense.weight[june.ids["eos_token_id"]]
    stages = greedy_stages(june.speak, max(JUNE[name].delay_pattern), eos_weights) | june_logits(
        model
    )
    stages["audio5"] = column(june.audio[::31])
    if name == "tiny":
        stages |= {f"filtered{case}": june.filtered(case) for case in range(5)}
    write_stages(DATA / f"{name}.stages", stages)


# ---- April ---------------------------------------------------------------------------------------


class April:
    def __init__(self, nari: Any) -> None:
        config = nari.DiaConfig.model_validate(APRIL)
        self.dia = nari.Dia(config, device=torch.device("cpu"), load_dac=False)
        self.lines = redraw_dia(self.dia.model.eval(), True)
        self.dac = tiny_dac("tiny")

        # Its buffer is a row too short, so it draws one id that the prompt fixes. transformers and
        # utter do not. A longer prompt in the same call gives it that row.
        prepare = self.dia._prepare_audio_prompt

        def with_room(prompts: list[Any]) -> tuple[Any, list[int]]:
            frames = 0 if prompts[0] is None else len(prompts[0])
            rows, steps = prepare([prompts[0], torch.zeros(frames + 1, 9)])
            return rows[:1], steps[:1]

        self.dia._prepare_audio_prompt = with_room

    def speak(self, text: str, prompt: int, max_tokens: int) -> Array:
        frames = None
        if prompt:
            audio = torch.nn.functional.pad(clip(self.dac, prompt), (0, 7))
            frames, text = self.dac.encode(audio).audio_codes[0].T, TRANSCRIPT + text
        codes: Array = self.dia.generate(text, max_tokens, temperature=0, audio_prompt=frames)
        return codes.astype(np.float32)

    def logits(self) -> dict[str, Array]:
        text = self.dia._pad_text_input([self.dia._encode_text(SCRIPT.format(0))])
        state, _ = self.dia._prepare_generation(text, [None])
        steps = []
        for row, ids in enumerate(fed_ids(9, 1028).expand(2, -1, -1).split(1, 1)):
            state.prepare_step(row)
            steps.append(self.dia.model.decoder.decode_step(ids, state, torch.tensor([row])))
        without, guided = torch.cat(steps, 1)
        return {"with": kept(guided), "without": kept(without)}

    def filtered(self, case: int) -> Array:
        logits = drawn_logits(case).flip(0)[:, None]
        with (
            mock.patch.object(self.dia.model.decoder, "decode_step", return_value=logits),
            mock.patch("torch.multinomial", wraps=torch.multinomial) as draw,
        ):
            self.dia._decoder_step(torch.zeros(2, 1, 9), None, 3.0, **FILTER, current_idx=0)
        return sparse(draw.call_args.args[0])


def make_april(checkout: str) -> None:
    sys.path.insert(0, checkout)
    april = April(importlib.import_module("dia.model"))
    save(DATA / "april", april.lines, april.dia.config.model_dump())
    eos_weights = april.dia.model.decoder.logits_dense.weight[:, 0, 1024]
    stages = greedy_stages(april.speak, 15, eos_weights) | april.logits()
    stages |= {f"filtered{case}": april.filtered(case) for case in range(5)}
    write_stages(DATA / "april.stages", stages)


def main() -> None:
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    make_april(sys.argv[1])
    for name in JUNE:
        make_june(name)


if __name__ == "__main__":
    main()
