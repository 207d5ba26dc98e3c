description: The dolma3 stages with small bundled models and no ban lists. Downloads only GPT-2's tokenizer.
extends: dolma3

assets:
  starter_topic: bundled://models/starter-topic.ftz
  starter_quality: bundled://models/starter-quality.ftz
  gpt2: hf://openai-community/gpt2/tokenizer.json

filter:
  pipeline:
    url_refinedweb_domain: null
    url_refinedweb_strict: null
    url_refinedweb_hard: null
    url_refinedweb_soft: null
    url_fineweb_domain: null
    url_fineweb_url: null
    url_fineweb_word: null
    url_fineweb_soft: null
    url_fineweb_subword: null
    language:
      name: cld2_annotator
      kwargs: {output_field: metadata.lang, max_text_length: 2000}
    sentences:
      kwargs: {cursed_regex_file: null}

minhash: {shingles: words}

classifiers:
  starter_topic: {model: starter_topic, preprocess: keywords, max_text_length: 10000}
  starter_quality: {model: starter_quality, label: good, preprocess: keywords, max_text_length: 10000}

classify: {topic: starter_topic, quality: starter_quality}

tokenize: {tokenizer: gpt2, eos: <|endoftext|>, dtype: auto}
