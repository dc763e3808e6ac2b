"""Makes tests/data/song: tiny ACE-Step music models, and the songs that they give in f32.

diffusers' pipeline gives the songs that it can. It lacks the wavelet correction, the maker's two
strengths of a cover and the blending of a repainting, so those come from the maker's sampler, run
over diffusers' networks. The argument is a checkout of github.com/ace-step/ACE-Step-1.5 from v0.1.7
on, which needs pytorch_wavelets. tests/acestep/song_files.h describes the models.
"""

import functools
import importlib
import sys
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import diffusers
import torch
from acestep_tiny import LATENT_WIDTH, MAKER_NAMES, maker_tensors
from diffusers.models.autoencoders.autoencoder_oobleck import OobleckDiagonalGaussianDistribution
from fixtures import Array, Generator, column, write_stages
from neox_tiny import tokenizer_text
from snake_weights import drawn, redraw, save, thinned
from tokenizers import Regex, Tokenizer, decoders, models, normalizers, processors, trainers
from tokenizers import pre_tokenizers as splitters
from transformers import PreTrainedTokenizerFast, Qwen3Config, Qwen3Model

DATA = Path(__file__).resolve().parent.parent / "data" / "song"
RATE, HOP, FEWEST_FRAMES = 8000, 320, 128
WEIGHT_SEED, AUDIO_SEED, LATENT_SEED, SILENCE_SEED, NOISE_SEED, REFERENCE_SEED = (
    1,
    21,
    22,
    23,
    24,
    25,
)
END = "<|endoftext|>"
QWEN2_PATTERN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)

CAPTION = "A slow waltz, with a cafe\u0301 piano"
LYRICS = "[Verse]\nWE'LL wait 120 days,\n\nby the quay"
SONG = {"lyrics": LYRICS, "vocal_language": "en", "bpm": 96, "keyscale": "F# minor"}
SONG |= {"timesignature": "3"}
PLAIN = {"lyrics": "[Instrumental]", "vocal_language": "unknown"}

ENCODER = {"hidden_size": 32, "intermediate_size": 64, "head_dim": 16}
ENCODER |= {"num_attention_heads": 4, "num_key_value_heads": 2}
DITS: dict[str, dict[str, Any]] = {
    "turbo": {"is_turbo": True, "sliding_window": 6, "num_hidden_layers": 3},
    "xl-base": {"sliding_window": 128, "num_hidden_layers": 2, "hidden_size": 48},
}

# ---- The models ----------------------------------------------------------------------------------


def make_tokenizer() -> Any:
    """Qwen2's kind. Its merges are learnt across words, so that a wrong split shows."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.normalizer = normalizers.NFC()
    to_bytes = splitters.ByteLevel(add_prefix_space=False, use_regex=False)
    tokenizer.pre_tokenizer = to_bytes
    alphabet = splitters.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=380, initial_alphabet=alphabet, show_progress=False)
    words = "Instruction Caption audio semantic based the given conditions duration seconds"
    pairs = [LYRICS[i : i + 2] for i in range(len(LYRICS))]
    tokenizer.train_from_iterator([f" {word}" for word in words.split()] + pairs * 2, trainer)
    tokenizer.add_special_tokens([END])
    split = splitters.Split(Regex(QWEN2_PATTERN), "isolated")
    tokenizer.pre_tokenizer = splitters.Sequence([split, to_bytes])
    end = [(END, tokenizer.token_to_id(END))]
    tokenizer.post_processor = processors.TemplateProcessing(f"$A {END}", special_tokens=end)
    tokenizer.decoder = decoders.ByteLevel()
    (DATA / "tokenizer.json").write_text(tokenizer_text(tokenizer), "utf-8")
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, pad_token=END)


def make_shared() -> dict[str, Any]:
    tokenizer = make_tokenizer()
    config = Qwen3Config(
        **ENCODER | {"hidden_size": 24, "num_hidden_layers": 2, "vocab_size": len(tokenizer)},
        rope_parameters={"rope_theta": 1e6},
    )
    text_encoder = Qwen3Model(config).eval()
    save(DATA / "text", redraw(text_encoder.state_dict(), WEIGHT_SEED), {"model_type": "qwen3"})
    vae = diffusers.AutoencoderOobleck(
        encoder_hidden_size=2 * LATENT_WIDTH,
        decoder_input_channels=LATENT_WIDTH,
        downsampling_ratios=[10, 8, 4],
        channel_multiples=[1, 1, 1],
        decoder_channels=8,
        sampling_rate=RATE,
    ).eval()
    save(DATA / "vae", redraw(vae.state_dict(), WEIGHT_SEED), {"sampling_rate": RATE})
    return {"tokenizer": tokenizer, "text_encoder": text_encoder, "vae": vae}


def file_tensors(pipeline: Any) -> dict[str, Any]:
    """Under the names of the maker's file."""
    tensors = maker_tensors(pipeline.audio_tokenizer, pipeline.audio_token_detokenizer)
    renames = MAKER_NAMES | {"in_conv": "in.1", "out_conv": "out.1", "encoder.null": "null"}
    for root, model in (("encoder", pipeline.condition_encoder), ("decoder", pipeline.transformer)):
        for name, tensor in model.state_dict().items():
            name = f"{root}.{name}"
            for theirs, makers in renames.items():
                name = name.replace(theirs, makers)
            tensors[name] = tensor
    del tensors["encoder.silence_latent"]
    return tensors


def make_pipeline(name: str, shared: dict[str, Any]) -> Any:
    window = {"sliding_window": DITS[name]["sliding_window"]}
    codec = ENCODER | {"audio_acoustic_hidden_dim": LATENT_WIDTH}
    codec |= {"num_attention_pooler_hidden_layers": 1}
    encoder = diffusers.AceStepConditionEncoder(
        **ENCODER | window,
        text_hidden_dim=24,
        timbre_hidden_dim=LATENT_WIDTH,
        num_lyric_encoder_hidden_layers=2,
        num_timbre_encoder_hidden_layers=2,
    ).eval()
    pipeline = diffusers.AceStepPipeline(
        **shared,
        condition_encoder=encoder,
        transformer=diffusers.AceStepTransformer1DModel(
            **ENCODER | DITS[name],
            in_channels=3 * LATENT_WIDTH,
            audio_acoustic_hidden_dim=LATENT_WIDTH,
            encoder_hidden_size=ENCODER["hidden_size"],
        ).eval(),
        scheduler=diffusers.FlowMatchEulerDiscreteScheduler(num_train_timesteps=1),
        audio_tokenizer=diffusers.AceStepAudioTokenizer(**codec, fsq_dim=32).eval(),
        audio_token_detokenizer=diffusers.AceStepAudioTokenDetokenizer(**codec).eval(),
    )
    pipeline.set_progress_bar_config(disable=True)
    config = {"model_type": "acestep", "sampling_rate": RATE} | DITS[name]
    save(DATA / name, redraw(file_tensors(pipeline), WEIGHT_SEED), config)
    encoder.silence_latent = drawn(SILENCE_SEED, 750, LATENT_WIDTH, 1).mT

    if name.startswith("xl"):  # diffusers leaves out XL's learned row.
        timbre = encoder.timbre_encoder
        timbre.embed_tokens.register_forward_hook(
            lambda _, __, rows: torch.cat([timbre.special_token, rows], 1)
        )
    return pipeline


# ---- The songs -----------------------------------------------------------------------------------


def noise(frames: int) -> Any:
    return drawn(NOISE_SEED, max(frames, FEWEST_FRAMES), LATENT_WIDTH, 1.75).mT


def sound(seed: int, frames: int) -> Any:
    return drawn(seed, frames * HOP, 2, 0.5)[0]


def by_diffusers(pipeline: Any, frames: int, **request: Any) -> Array:
    request = PLAIN | {"output_type": "latent"} | request
    song = pipeline(CAPTION, audio_duration=(frames - 0.01) / 25, latents=noise(frames), **request)
    rows: Array = song.audios[0].numpy()
    return rows


def stages_of_song(pipeline: Any) -> dict[str, Array]:
    seen: dict[str, Any] = {}

    def keep(name: str, _: Any, inputs: Any, output: Any) -> None:
        seen.setdefault(name, (inputs, output))

    parts = {"text": pipeline.text_encoder, "conditions": pipeline.transformer.condition_embedder}
    hooks = [part.register_forward_hook(functools.partial(keep, n)) for n, part in parts.items()]
    stages = {"song": by_diffusers(pipeline, 153, **SONG)}
    for hook in hooks:
        hook.remove()
    texts = pipeline._format_prompt(CAPTION, audio_duration=6, **SONG)
    audio = by_diffusers(pipeline, 153, **SONG, output_type="pt")
    return stages | {
        "prompt": column(pipeline.tokenizer(texts[0]).input_ids),
        "lyrics": column(pipeline.tokenizer(texts[1]).input_ids),
        "text": thinned(seen["text"][1].last_hidden_state[0].numpy()),
        "conditions": thinned(seen["conditions"][1][0].numpy()),
        "one_step": by_diffusers(pipeline, 153, **SONG, num_inference_steps=1),
        "audio": audio.T[::101],
    }


def maker_model(pipeline: Any, frames: int) -> Any:
    module = importlib.import_module("acestep.models.xl_turbo.modeling_acestep_v15_xl_turbo")
    known = ("hidden_states", "timestep", "timestep_r", "encoder_hidden_states", "context_latents")
    model = SimpleNamespace(
        encoder=pipeline.condition_encoder,
        decoder=lambda **given: (pipeline.transformer(*map(given.get, known)).sample, None),
        tokenize=lambda x, silence, _: (*pipeline.audio_tokenizer.tokenize(x, silence), None),
        detokenize=pipeline.audio_token_detokenizer,
        prepare_noise=lambda *_: noise(frames),
    )
    for method in ("generate_audio", "prepare_condition", "renoise", "get_x0_from_noise"):
        function = getattr(module.AceStepConditionGenerationModel, method)
        setattr(model, method, functools.partial(function, model))
    return model


def by_maker(pipeline: Any, task: str, frames: int, region: Any = None, **request: Any) -> Array:
    """Prepares the inputs as the maker's handler does. A source is the seed's latents."""
    silence = pipeline.condition_encoder.silence_latent
    given = silence if task == "text2music" else drawn(LATENT_SEED, frames, LATENT_WIDTH, 2).mT
    if frames >= FEWEST_FRAMES or task != "text2music":
        given = torch.cat([given[:, :frames], silence[:, : max(0, FEWEST_FRAMES - frames)]], 1)
    source = given[:, : max(frames, FEWEST_FRAMES)]
    mask = torch.full(source.shape[:2], region is None)
    if region:
        mask[:, region[0] : region[1]] = True
        request |= {"repaint_mask": mask, "clean_src_latents": source}
        request["repaint_crossfade_frames"] = 12  # from the handler's default mode, "balanced"
        source = torch.where(mask[..., None], silence[:, : source.shape[1]], source)

    def prompt(of_task: str) -> Any:
        instruction = pipeline._get_task_instruction(of_task.removesuffix("-nofsq"))
        return pipeline.encode_prompt(
            CAPTION, device="cpu", audio_duration=frames / 25, instruction=instruction, **PLAIN
        )

    song = maker_model(pipeline, frames).generate_audio(
        *prompt(task),
        silence,
        torch.tensor([0]),
        source,
        mask[..., None].expand_as(source),
        torch.tensor([task == "cover"]),
        silence_latent=silence,
        non_cover_text_hidden_states=prompt("text2music")[0],
        non_cover_text_attention_mask=prompt("text2music")[1],
        **request,
    )
    rows: Array = song["target_latents"][0, :frames].numpy()
    return rows


def turbo_songs(pipeline: Any) -> dict[str, Array]:
    draw = Generator(LATENT_SEED)
    codes = "".join(f"<|audio_code_{draw.between(0, 63999)}|>" for _ in range(27))
    cover = {"src_audio": sound(AUDIO_SEED, 131), "reference_audio": sound(REFERENCE_SEED, 250)}
    strengths = {"audio_cover_strength": 0.6, "cover_noise_strength": 0.15}
    return stages_of_song(pipeline) | {
        "cover": by_diffusers(pipeline, 131, task_type="cover", **cover),
        "codes": by_diffusers(pipeline, 135, audio_codes=codes),
        "corrected": by_maker(pipeline, "text2music", 129),
        "shortest": by_maker(pipeline, "text2music", 1),
        "strengths": by_maker(pipeline, "cover", 131, **strengths),
        "short_cover": by_maker(pipeline, "cover", 13),
        "from_latents": by_maker(pipeline, "cover-nofsq", 40, infer_steps=3, shift=2.0),
        "repainted": by_maker(pipeline, "repaint", 131, (29, 75)),
        "near_ends": by_maker(pipeline, "repaint", 131, (3, 125), infer_steps=5),
        "to_the_end": by_maker(pipeline, "repaint", 60, (25, 60)),
    }


def main() -> None:
    sys.path.append(sys.argv[1])
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    OobleckDiagonalGaussianDistribution.sample = OobleckDiagonalGaussianDistribution.mode
    DATA.mkdir(exist_ok=True)
    shared = make_shared()
    write_stages(DATA / "turbo.stages", turbo_songs(make_pipeline("turbo", shared)))
    base = make_pipeline("xl-base", shared)
    guided = by_diffusers(base, 281, num_inference_steps=50, shift=1.0)
    write_stages(DATA / "xl-base.stages", {"guided": guided})


if __name__ == "__main__":
    main()
