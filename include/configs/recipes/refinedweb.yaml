description: Falcon's RefinedWeb, with Trafilatura, Gopher's rules and strict deduplication.
extends: dolma3
stages: [filter, exact, minhash, substring, tokenize]

assets:
  gpt2: hf://openai-community/gpt2/tokenizer.json

extract: {extractor: trafilatura}

filter:
  steps: [
    url_refinedweb_domain, url_refinedweb_strict, url_refinedweb_hard, url_refinedweb_soft,
    language, not_english, gopher_repetition, gopher_quality,
    count_words, uppercase_lines, numeric_lines, counter_lines, short_lines, items_in_cart, read_more, sign_in,
    too_many_words_removed,
  ]
  pipeline:
    gopher_repetition: {name: gopher_repetition_filter}
    gopher_quality: {name: gopher_quality_filter}

minhash: {bands: 450, rows: 20, shingles: tokens, tokenizer: gpt2, folding: fineweb, verify: false}
substring: {min_length: 220, keep: none, doc_min_length: 20, proportion_removal: 0}  # About 50 tokens.
classify: {topic: null, quality: null}
tokenize: {tokenizer: gpt2, eos: <|endoftext|>, dtype: auto}
mix: {shares: null}
