description: DCLM-baseline, with n-gram deduplication and a fastText quality gate.
extends: dolma3
stages: [filter, exact, spans, classify, tokenize]

assets:
  gpt2: hf://openai-community/gpt2/tokenizer.json

filter:
  steps: [
    url_refinedweb_domain, url_refinedweb_strict, url_refinedweb_hard, url_refinedweb_soft,
    blank_lines, language, not_english,
    word_count, word_length, symbols, bullets, ellipses, non_alphabetic_words, too_few_stop_words, repetition,
    count_words, uppercase_lines, numeric_lines, counter_lines, short_lines, items_in_cart, read_more, sign_in,
    too_many_words_removed,
  ]

spans: {method: ngrams, length: 13, line_threshold: 0.8, page_threshold: 0.8}
classify: {topic: null, quality: dclm, min_quality: 0.018112}
partition: {buckets: 1}
tokenize: {tokenizer: gpt2, eos: <|endoftext|>, dtype: auto}
mix: {shares: null}
