# Each dump listed here gets a DAG. Discovery adds new ones by itself.
dumps:
  - CC-MAIN-2025-47
