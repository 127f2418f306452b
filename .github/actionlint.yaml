paths:
  .github/workflows/*.yml:
    ignore:
      # GitHub added this key in September 2026, after actionlint's last release.
      - 'unexpected key "cache-mode"'
