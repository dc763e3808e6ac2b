"""Stores transformers' output for the published VALL-E, on a machine that can download it."""

from fixtures import write_stages
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from valle_tiny import DATA, llama_stages


def main() -> None:
    path = hf_hub_download("ecker/vall-e", "models/ckpt/ar+nar-len-llama-8/ckpt/fp32.sft")
    config = {"size": {"dim": 1024, "heads": 16, "layers": 12}}
    write_stages(DATA / "real.stages", llama_stages(config, load_file(path)))


if __name__ == "__main__":
    main()
