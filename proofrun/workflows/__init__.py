"""The logic of the GitHub workflows, kept here so that it is tested and their YAML stays thin."""
