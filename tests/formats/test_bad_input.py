import gzip
import re
from pathlib import Path

import pytest

from support import needs
from support.bundles import saved
from support.commands import cli, process
from support.readers import GOLDEN, readers

READERS = readers()
AS_PEOPLE_SAVE_IT = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "powershell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "blank lines": lambda text: (text + "\n\n \n").encode(),
}
NOT_THE_FILE = {
    "a Git LFS pointer": b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n",
    "an HTML or XML page": b"\n<!DOCTYPE html>\n<html><title>Sign in</title></html>\n",
    "a gzip archive": gzip.compress(b"{}"),
    "not valid UTF-8": b"{caf\xe9}\n",
}


@pytest.fixture(params=READERS)
def reader(request):
    if request.param == "foreign report":
        needs.shared("foreign-reports")
    return READERS[request.param]


def outcome(reader, data):
    reader.arrange(data)
    return cli(*reader.command)


def refusal(result, reader):
    """The one line that names the file and the cause."""
    lines = [line for line in (result.out + result.err).splitlines() if line.startswith(("error:", "problem:"))]
    assert result.status == 2, result
    assert len(lines) == 1, result
    assert reader.name in lines[0]
    return lines[0]


def test_a_file_as_people_save_it_gives_the_clean_files_result(reader):
    text = reader.sample.read_text(encoding="utf-8")

    def report(data):
        result = outcome(reader, data)
        return result.status, re.sub(r"Digest +sha256:\w+", "", result.out)

    clean = report(text.encode())
    assert clean[0] < 2
    for name, save in AS_PEOPLE_SAVE_IT.items():
        assert report(save(text)) == clean, name


def test_what_is_not_the_file_gets_a_one_line_cause_and_is_left_as_it_was(reader):
    for cause, data in NOT_THE_FILE.items():
        assert cause in refusal(outcome(reader, data), reader)
        assert Path(reader.name).read_bytes() == data
    Path(reader.name).unlink()
    Path(reader.name).mkdir()
    assert "directory" in refusal(cli(*reader.command), reader)


def test_a_file_of_another_kind_is_named_as_such(reader):
    for other in ("trusted-root.json", "tool-policy.toml", "shard.json"):
        if reader.sample.name != other:
            data = (GOLDEN / other).read_bytes().rstrip()
            assert refusal(outcome(reader, data), reader)
            assert Path(reader.name).read_bytes() == data


def test_an_empty_or_truncated_file(reader):
    sample = reader.sample.read_bytes()
    if reader.name.endswith(".journal"):  # A kill leaves just these, and a resume does the rest.
        assert [outcome(reader, data).status for data in (b"", sample[:-9])] == [0, 0]
        return
    assert re.search("ends too early|not valid TOML", refusal(outcome(reader, sample[: sample.rindex(b'"')]), reader))
    empty = outcome(reader, b"")
    assert empty.status > 0
    assert "empty" in empty.out + empty.err


def test_a_file_past_its_limit_is_refused_unread(reader):
    reader.arrange(b"")
    with Path(reader.name).open("r+b") as file:
        file.truncate(reader.limit + 1)
    assert "larger than the limit" in refusal(cli(*reader.command), reader)


@pytest.mark.parametrize(
    "reader", ["bundle", "shard", "journal", "tool policy", "suite", "review", "entry"], indirect=True
)
def test_a_newer_format_says_to_upgrade(reader):
    newer = re.sub(rb'"(proofrun-[a-z-]+)/1"', rb'"\1/99"', reader.sample.read_bytes())
    assert "upgrade" in refusal(outcome(reader, newer), reader)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("filler", "cause"),
    [(b"{},", "JSON values"), (b'"{",', "JSON values"), (b"[", "limit"), (b'"a":1,', "JSON values")],
)
def test_a_file_just_under_the_size_limit_is_refused_within_a_gigabyte(filler, cause):
    saved(b'{"format":"proofrun-bundle/1","cases":[' + filler * ((64 << 20) // len(filler) - 50) + b"1]}")
    assert process("verify", "bundle.json", prefix=["sh", "-c", 'ulimit -v 1000000; exec "$@"', "-"]).is_refusal(cause)


@pytest.mark.parametrize(
    "text", ["a" + ".a" * 300_000 + " = 1", "a = " + "[" * 100_000, "a = " + "{a=" * 100 + "1" + "}" * 100]
)
def test_deep_toml_is_refused(text):
    assert cli("verify", GOLDEN / "signed.json", "--policy", saved(text.encode(), "p.toml")).is_refusal("nested")


@pytest.mark.parametrize("value", [b"NaN", b"1e999", b"9" * 5000, b"9007199254740993", b'"\\ud800"'])
def test_a_value_that_json_cannot_carry_exactly_fails(value):
    sample = (GOLDEN / "vulnerable.json").read_bytes()
    assert list(cli("verify", saved(sample.replace(b'"args":{}', b'"args":{"x":%s}' % value, 1)), "--json").failed) == [
        "content.format"
    ]
