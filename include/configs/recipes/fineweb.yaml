description: Hugging Face's FineWeb, with Gopher's, C4's and its own rules, and MinHash within a dump.
extends: dolma3
stages: [filter, exact, minhash, tokenize]

assets:
  gpt2: hf://openai-community/gpt2/tokenizer.json

extract: {extractor: trafilatura}

filter:
  steps: [
    url_fineweb_domain, url_fineweb_url, url_fineweb_word, url_fineweb_soft, url_fineweb_subword,
    language, not_english, gopher_repetition, gopher_quality, c4, fineweb, pii,
  ]
  pipeline:
    gopher_repetition: {name: gopher_repetition_filter}
    gopher_quality: {name: gopher_quality_filter}
    c4:
      name: c4_quality_filter
      kwargs: {terminal_punctuation: false}
    fineweb: {name: fineweb_quality_filter}
    pii: {name: pii_modifier}

minhash: {bands: 14, rows: 8, shingles: words, folding: fineweb, verify: false}
classify: {topic: null, quality: null}
tokenize: {tokenizer: gpt2, eos: <|endoftext|>, dtype: auto}
mix: {shares: null}
