"""fastText classifiers and tokenizers."""
