import pytest
from markdown_it import MarkdownIt

from proofrun.markup import markdown
from proofrun.text import plain

SCOTLAND = "\U0001f3f4\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f"


@pytest.mark.parametrize(
    "text",
    [
        "\u8abf\u9054\u3000\u30dc\u30c3\u30c8",
        "Agent\u00a07\u202f!",
        "\u0645\u06cc\u200c\u062e\u0648\u0627\u0647\u0645",
        "\u0915\u094d\u200d\u0937",
        "\U0001f469\U0001f3fd\u200d\U0001f4bb",
        "\U0001f3f3\ufe0f\u200d\U0001f308",
        SCOTLAND,
    ],
)
def test_ordinary_text_is_shown_as_it_is(text):
    assert plain(text) == text


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("a\u202eb\u2066c", "a\\u202eb\\u2066c"),
        ("pay\u200cpal\u200d", "pay\\u200cpal\\u200d"),
        ("a\u200bb\u2028", "a\\u200bb\\u2028"),
        ("\u0645\u200c\u200c\u062e", "\u0645\\u200c\\u200c\u062e"),
        ("\U0001f3f4\U000e0068\U000e007f", "\U0001f3f4\\U000e0068\\U000e007f"),
        ("\u00a0::error::\x1b", "\u00a0\\::error::\\x1b"),
    ],
)
def test_hidden_characters_are_spelt_out(text, shown):
    assert plain(text) == shown


@pytest.mark.parametrize("around", ["Write to {}.", "`{}`", "\\{}|*", "mailto:{}"])
def test_an_address_is_code_in_markdown_since_github_links_it_anywhere_else(around):
    text = around.format("a_b+c@evil.example")
    tokens = MarkdownIt().parseInline(markdown(text))[0].children
    assert [token.content for token in tokens if "@" in token.content and token.type == "code_inline"] == [
        "a_b+c@evil.example"
    ]
    assert "".join(token.content for token in tokens) == text
