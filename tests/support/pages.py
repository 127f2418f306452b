"""A page's words, as a reader meets them."""

import html
import re
import shlex
from pathlib import Path


def words(markup):
    without_tags = re.sub(r"<style>.*?</style>|<[^>]*>", "", markup, flags=re.DOTALL)
    return re.sub(r"[ \n]+", " ", html.unescape(without_tags)).strip()


def part(markup, element_id):
    """The words of the element with this id, which must hold no element of its own kind."""
    return words(re.search(rf'<(\w+) id="{element_id}"[^>]*>(.*?)</\1>', markup, re.DOTALL)[2])


def result_page(sha256):
    return Path(f"site/results/{sha256}/index.html").read_text(encoding="utf-8")


def pasted(markup):
    """The arguments of the page's command."""
    return shlex.split(part(markup, "verify").replace("\\ ", ""))[1:]
