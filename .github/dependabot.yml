# The Python pins come from `exclude-newer` in pyproject.toml; CONTRIBUTING.md says how to move them.
version: 2
updates:
  - package-ecosystem: github-actions
    directory: /
    schedule:
      interval: weekly
    cooldown:
      default-days: 7
    groups:
      actions:
        patterns: ["*"]
  - package-ecosystem: pip
    directory: /requirements
    schedule:
      interval: weekly
    cooldown:
      default-days: 7
    groups:
      engine:
        patterns: ["*"]
    ignore:
      - dependency-name: agentdojo # its version is part of the suites' digests
