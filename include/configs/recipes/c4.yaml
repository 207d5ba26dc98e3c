description: Google's C4, with its line rules, bad words and three-sentence deduplication.
extends: dolma3
stages: [filter, exact, spans, tokenize]

assets:
  bad_words: https://raw.githubusercontent.com/LDNOOBW/List-of-Dirty-Naughty-Obscene-and-Otherwise-Bad-Words/master/en
  gpt2: hf://openai-community/gpt2/tokenizer.json

extract:
  resiliparse: {main_content: false, list_bullets: false}  # All of a page's text, as a WET file has it.

filter:
  steps: [too_long, c4, language, not_english, bad_words]
  pipeline:
    too_long:
      name: page_len_filter
      kwargs: {length_type: char, upper_bound: 190000, ignore_punctuation: false}
    c4:
      name: c4_quality_filter
      kwargs: {min_line_words: 5, min_sentences: 3}
    language:
      name: cld2_annotator
    not_english:
      kwargs: {lower_bound: 0.99}
    bad_words:
      name: bad_words_filter
      kwargs: {banlist_file: bad_words}

spans: {method: sentences, length: 3, cut: true}
classify: {topic: null, quality: null}
tokenize: {tokenizer: gpt2, eos: <|endoftext|>, dtype: auto}
mix: {shares: null}
