"""The static leaderboard."""

from proofrun_dashboard.site import build_site

__all__ = ["build_site"]
