description: NVIDIA's Nemotron-CC, with jusText, an ensemble of scorers and five tiers.
extends: dolma3
stages: [filter, exact, minhash, substring, classify, partition, tokenize, mix]

assets:
  gpt2: hf://openai-community/gpt2/tokenizer.json
  edu_mixtral: hf://nvidia/nemocurator-fineweb-mixtral-edu-classifier/model.safetensors
  edu_mixtral_config: hf://nvidia/nemocurator-fineweb-mixtral-edu-classifier/config.json
  edu_nemotron: hf://nvidia/nemocurator-fineweb-nemotron-4-edu-classifier/model.safetensors
  edu_nemotron_config: hf://nvidia/nemocurator-fineweb-nemotron-4-edu-classifier/config.json
  fineweb_edu: hf://HuggingFaceFW/fineweb-edu-classifier/model.safetensors
  fineweb_edu_config: hf://HuggingFaceFW/fineweb-edu-classifier/config.json
  edu_tokenizer: hf://HuggingFaceFW/fineweb-edu-classifier/tokenizer.json

extract: {extractor: justext}

filter:
  steps: [cld2, not_english_by_cld2, language, not_english]
  pipeline:
    cld2:
      name: cld2_annotator
      kwargs: {output_field: metadata.cld2}
    not_english_by_cld2:
      name: float_filter
      kwargs: {float_field: metadata.cld2.__label__en, lower_bound: 0.3}
    not_english:
      kwargs: {lower_bound: 0.3}

minhash: {shingles: words}

classifiers:
  edu_mixtral: {kind: encoder, model: edu_mixtral, config: edu_mixtral_config, tokenizer: edu_tokenizer}
  edu_nemotron: {kind: encoder, model: edu_nemotron, config: edu_nemotron_config, tokenizer: edu_tokenizer}
  fineweb_edu: {kind: encoder, model: fineweb_edu, config: fineweb_edu_config, tokenizer: edu_tokenizer}
  length: {kind: length}

classify: {topic: null, quality: [dclm, edu_mixtral, edu_nemotron]}

partition:
  tiers: {high: 19, medium_high: 18, medium: 12, medium_low: 7, low: 0}

rephrase:  # To use it, add the stage and set rephrase.server.
  served_model: mistralai/Mistral-Nemo-Instruct-2407
  styles:
    low: [paraphrase]
    high: [paraphrase, questions, summary, textbook, facts]

tokenize: {tokenizer: gpt2, eos: <|endoftext|>, dtype: auto}
mix: {shares: null, curve: flat, max_repeats: 1, throwaway: 0}
