"""From a scenario file to a validated `Scenario`.

1. `yaml_tree` parses the file into a tree whose values remember their lines.
2. `source` splits off the variants, and `merging` applies one of them, imported files and `--set` to the tree.
3. `validation` turns the merged tree into the classes of `schema` and `patterns`.
"""
