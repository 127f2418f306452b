"""The static leaderboard, and the report on one bundle."""

from proofrun_dashboard.report import render_report
from proofrun_dashboard.site import build_site

__all__ = ["build_site", "render_report"]
