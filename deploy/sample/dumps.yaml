dumps:
  - CC-MAIN-2000-01
