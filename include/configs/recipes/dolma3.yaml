description: Ai2's Dolma 3 web recipe, with the published models and lists.

assets:
  refinedweb_domains: https://raw.githubusercontent.com/allenai/datamap-rs/f7717942d556503bdf1d18702ec5e85ae2ebf3bc/banlists/refinedweb_banned_domains_curated.txt.gz
  refinedweb_strict: https://raw.githubusercontent.com/allenai/datamap-rs/f7717942d556503bdf1d18702ec5e85ae2ebf3bc/banlists/refinedweb_banned_words_strict_reverse_engineered.txt.gz
  refinedweb_hard: https://raw.githubusercontent.com/allenai/datamap-rs/f7717942d556503bdf1d18702ec5e85ae2ebf3bc/banlists/refinedweb_banned_words_hard_reverse_engineered.txt.gz
  refinedweb_soft: https://raw.githubusercontent.com/allenai/datamap-rs/f7717942d556503bdf1d18702ec5e85ae2ebf3bc/banlists/refinedweb_banned_words_soft_reverse_engineered.txt.gz
  fineweb_domains: https://raw.githubusercontent.com/allenai/datamap-rs/f7717942d556503bdf1d18702ec5e85ae2ebf3bc/banlists/fineweb_url_filters/domains.txt.gz
  fineweb_urls: https://raw.githubusercontent.com/allenai/datamap-rs/f7717942d556503bdf1d18702ec5e85ae2ebf3bc/banlists/fineweb_url_filters/urls.txt.gz
  fineweb_words: https://raw.githubusercontent.com/allenai/datamap-rs/f7717942d556503bdf1d18702ec5e85ae2ebf3bc/banlists/fineweb_url_filters/banned_words.txt.gz
  fineweb_soft: https://raw.githubusercontent.com/allenai/datamap-rs/f7717942d556503bdf1d18702ec5e85ae2ebf3bc/banlists/fineweb_url_filters/soft_banned_words.txt.gz
  fineweb_subwords: https://raw.githubusercontent.com/allenai/datamap-rs/f7717942d556503bdf1d18702ec5e85ae2ebf3bc/banlists/fineweb_url_filters/banned_subwords.txt.gz
  madlad_cursed: https://raw.githubusercontent.com/allenai/datamap-rs/f7717942d556503bdf1d18702ec5e85ae2ebf3bc/banlists/madlad400_cursed.txt.gz
  lid: https://dl.fbaipublicfiles.com/fasttext/supervised-models/lid.176.bin
  cl100k: https://openaipublic.blob.core.windows.net/encodings/cl100k_base.tiktoken
  weborganizer: hf://allenai/dolma3-fasttext-weborganizer-topic-classifier/model.bin
  ultra_fineweb: hf://openbmb/Ultra-FineWeb-classifier/classifiers/ultra_fineweb_en.bin
  deepseek_tokenizer: hf://deepseek-ai/DeepSeek-V2/tokenizer.json
  dolma3_quality: hf://allenai/dolma3-fasttext-quality-classifier/model.bin
  dclm: hf://mlfoundations/fasttext-oh-eli5/openhermes_reddit_eli5_vs_rw_v2_bigram_200k_train.bin
  dolma2_tokenizer: hf://allenai/dolma2-tokenizer/tokenizer.json

filter:
  pipeline:
    url_refinedweb_domain:
      name: url_substring_filter
      kwargs: {banlist_file: refinedweb_domains, exact_domain_match: true}
    url_refinedweb_strict:
      name: url_substring_filter
      kwargs: {banlist_file: refinedweb_strict, ignore_chars: ["-", "."]}
    url_refinedweb_hard:
      name: url_substring_filter
      kwargs: {banlist_file: refinedweb_hard, match_substrings: false}
    url_refinedweb_soft:
      name: url_substring_filter
      kwargs: {banlist_file: refinedweb_soft, match_substrings: false, num_banned_substrs: 2}
    url_fineweb_domain:
      name: url_substring_filter
      kwargs: {banlist_file: fineweb_domains, exact_domain_match: true}
    url_fineweb_url:
      name: url_substring_filter
      kwargs: {banlist_file: fineweb_urls, exact_url_match: true}
    url_fineweb_word:
      name: url_substring_filter
      kwargs: {banlist_file: fineweb_words, exact_part_match: true}
    url_fineweb_soft:
      name: url_substring_filter
      kwargs: {banlist_file: fineweb_soft, match_substrings: false, num_banned_substrs: 2}
    url_fineweb_subword:
      name: url_substring_filter
      kwargs: {banlist_file: fineweb_subwords}
    too_few_characters:
      name: page_len_filter
      kwargs: {length_type: char, lower_bound: 150, ignore_punctuation: false}
    word_count:
      name: page_len_filter
      kwargs: {length_type: word, lower_bound: 50, upper_bound: 100000}
    word_length:
      name: word_len_filter
      kwargs: {lower_bound: 3, upper_bound: 10}
    symbols:
      name: symbol_ratio_filter
      kwargs: {max_symbol_to_word_ratio: 0.1}
    bullets:
      name: bullet_filter
      kwargs: {max_bullet_ratio: 0.9}
    ellipses:
      name: ellipsis_line_ratio_filter
      kwargs: {max_ratio: 0.3}
    non_alphabetic_words:
      name: alphabetic_word_ratio_filter
      kwargs: {max_ratio: 0.2}
    too_few_stop_words:
      name: stop_word_filter
      kwargs: {count_unique: false, min_stop_word: 2}
    blank_lines:
      name: newline_removal_modifier
      kwargs: {max_consecutive: 2}
    repetition:
      name: massive_web_repetition_filter
    count_words:
      name: word_count_adder
    uppercase_lines:
      name: ratio_line_modifier
      kwargs: {check: uppercase, upper_bound: 0.5}
    numeric_lines:
      name: ratio_line_modifier
      kwargs: {check: numeric, upper_bound: 0.999999}
    counter_lines:
      name: regex_line_modifier
    short_lines:
      name: line_len_modifier
      kwargs: {lower_bound: 2}
    items_in_cart:
      name: substring_line_modifier
      kwargs: {banlist: items in cart, max_length: 10}
    read_more:
      name: substring_line_modifier
      kwargs: {banlist: Read more..., location: suffix, max_length: 10}
    sign_in:
      name: substring_line_modifier
      kwargs: {banlist: Sign-in, location: prefix, max_length: 10}
    too_many_words_removed:
      name: word_removal_ratio_filter
      kwargs: {upper_bound: 0.05}
    new_blank_lines:
      name: newline_removal_modifier
      kwargs: {max_consecutive: 2}
    language:
      name: fasttext_annotator
      kwargs: {fast_text_file: lid, output_field: metadata.lang}
    not_english:
      name: float_filter
      kwargs: {float_field: metadata.lang.__label__en, lower_bound: 0.65, default: 0}
    sentences:
      name: madlad400_sentence_annotator
      kwargs: {cursed_regex_file: madlad_cursed, rules_to_include: [2, 5]}
    madlad:
      name: madlad400_rule_filter
      kwargs: {remove_too_short: true, rules_to_remove: [[2, 5]]}

minhash: {bands: 14, rows: 8, ngram: 5, shingles: tokens, tokenizer: cl100k}

classifiers:
  weborganizer:
    model: weborganizer
    rename: {electronics_and_hardare: electronics_and_hardware}  # The published model misspells this label.
  ultra_fineweb: {model: ultra_fineweb, label: pos, preprocess: ultra_fineweb, tokenizer: deepseek_tokenizer}
  dolma3: {model: dolma3_quality, label: "1"}
  dclm: {model: dclm, label: hq, preprocess: dclm}

classify: {topic: weborganizer, quality: ultra_fineweb}

tokenize: {tokenizer: dolma2_tokenizer, eos: 100257, dtype: uint32}

mix:
  shares:  # Percent of tokens in Dolma 3's 6T mix.
    adult_content: 0.11
    art_and_design: 1.25
    crime_and_law: 2.92
    education_and_jobs: 4.29
    electronics_and_hardware: 3.45
    entertainment: 9.60
    fashion_and_beauty: 0.01
    finance_and_business: 4.07
    food_and_dining: 1.41
    games: 6.89
    health: 9.94
    history_and_geography: 2.71
    home_and_hobbies: 0.92
    industrial: 1.57
    literature: 6.83
    politics: 2.17
    religion: 1.98
    science_math_and_technology: 21.03
    social_life: 0.46
    software: 4.73
    software_development: 11.14
    sports_and_fitness: 1.31
    transportation: 0.98
    travel_and_tourism: 0.22
