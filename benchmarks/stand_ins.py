"""Settings that run the published recipes on what can be had without their publishers' hosts."""

from pathlib import Path

import crawlmill
from benchmarks.datamap import LISTS

ENCODER = "hf://cross-encoder/ms-marco-MiniLM-L6-v2"  # A small BERT with one output, as the educational scorers are.
FASTTEXT = "{model: 'bundled://models/starter-quality.ftz', label: good, preprocess: keywords, max_text_length: 10000}"
SMALL_BERT = f"{{kind: encoder, model: '{ENCODER}/model.safetensors', config: '{ENCODER}/config.json', "
SMALL_BERT += f"tokenizer: '{ENCODER}/tokenizer.json'}}"


def stand_ins(name, shared: Path, encoder=False):
    """The two large domain lists are left out, and RefinedWeb's hard word list stands in for C4's."""
    recipe, lists = crawlmill.load_recipe(name), shared / "reference/banlists"
    files = {asset: lists / file for asset, file in LISTS.items()} | {"lid": shared / "models/lid.176.ftz"}
    files |= {"bad_words": files["refinedweb_hard"], "cl100k": shared / "models/cl100k_base.tiktoken.gz"}
    settings = [f"assets.{asset}={file}" for asset, file in files.items() if asset in recipe.assets]
    settings += [f"filter.pipeline.{key}=null" for key in recipe.filter.pipeline if key.endswith("_domain")]
    topics = FASTTEXT.replace("quality", "topic").replace(" label: good,", "")
    return settings + {
        "dclm": [
            f"classifiers.dclm={FASTTEXT}",
            "stages=filter,exact,spans,classify,partition,tokenize",
            "classify.min_quality=null",
            "partition.keep_share=0.1",
        ],
        "nemotron-cc": [
            f"classifiers.dclm={FASTTEXT}",
            f"classifiers.bert={SMALL_BERT}",
            f"classify.quality=[dclm, length{', bert' * encoder}]",
        ],
        "dolma3": [
            f"classifiers.weborganizer={topics}",
            f"classifiers.ultra_fineweb={FASTTEXT}",
            "tokenize={tokenizer: 'hf://openai-community/gpt2/tokenizer.json'}",
        ],
    }.get(name, [])
