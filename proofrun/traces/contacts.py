"""Finds email addresses and phone numbers, and gives each a stand-in that reaches nobody."""

import re
from collections.abc import Iterator

Edit = tuple[int, int, str]

_DOMAIN = re.compile(r"@((?:[^\W_][\w-]{0,62}\.){1,8}[^\W\d_]{2,24})(?![^\W_])")
_MAILBOX = re.compile(r"[^\W_](?:[\w.%+-]|(?<=\w)'(?=\w))*\Z")
_FILE_ENDINGS = (".png", ".jpg", ".jpeg", ".gif", ".svg", ".webp", ".js", ".css", ".json", ".service")
_PHONE = re.compile(
    r"(?=[+(\d])(?<![\w+$€£#])(?<!\w[./-])(?:"
    r"(?<!\d )(?:1[ .-])?[2-9]\d\d \d{3} \d{4}(?! \d)"
    r"|(?:\+?1[ .-]?)?(?:\([2-9]\d\d\)[ .-]?\d{3}[ .-]?|[2-9]\d\d[ -]\d{3}-|[2-9]\d\d\.\d{3}\.)\d{4}"
    r"|\+1[ .-]?\d{3}[ .-]?\d{3}[ .-]?\d{4}"
    r"|\+(?!\d{4}-\d\d-\d\d)[2-9]\d{0,2}(?:[ -]?\(\d{1,4}\))?(?:[ -]?\d){7,12}"
    r")(?!\w|[.,:-]\d)"
)
_LABELLED_PHONE = re.compile(
    r"(?:phone|mobile|fax|\btel|\bcell)(?:[ _-]?(?:number|no))?(?: is |[\"'*]{0,2}\s?[:=]\*{0,2}\s?[\"']?)"
    r"(?!\d{4}-\d\d-\d\d)(\(?\d(?:[ ()-]{0,2}\d){6,14})(?!\w|[.,:-]\d)",
    re.IGNORECASE,
)
_DIGITS = re.compile(r"(?=[(\d])(?<![\w+$€£#])(?<!\w[./-])\(?\d(?:[ ()-]{0,2}\d){6,14}(?!\w|[.,:-]\d)")


class Contacts:
    def __init__(self) -> None:
        self.addresses: dict[str, str] = {}
        self.numbers: dict[str, str] = {}
        self._domains: dict[str, str] = {}

    def edits(self, text: str) -> Iterator[Edit]:
        """A bare `@domain` or string of digits counts once it has been seen in an address or as a number."""
        yield from self._addresses(text)
        for match in _PHONE.finditer(text):
            yield *match.span(), self._number(match[0])
        if any(map(text.lower().__contains__, ("phone", "mobile", "fax", "tel", "cell"))):
            for match in _LABELLED_PHONE.finditer(text):
                yield *match.span(1), self._number(match[1])
        for match in _DIGITS.finditer(text) if self.numbers else ():
            if _dialled(match[0]) in self.numbers:
                yield *match.span(), self._number(match[0])

    def _addresses(self, text: str) -> Iterator[Edit]:
        for match in _DOMAIN.finditer(text):
            domain = match[1].lower()
            mailbox = _MAILBOX.search(text, max(match.start() - 64, 0), match.start())
            if mailbox and mailbox[0] != "git" and not domain.endswith(_FILE_ENDINGS):
                host = self._domains.setdefault(domain, f"org{len(self._domains) + 1}.example.com")
                stand_in = f"person{len(self.addresses) + 1}@{host}"
                yield (
                    mailbox.start(),
                    match.end(),
                    self.addresses.setdefault(f"{mailbox[0].lower()}@{domain}", stand_in),
                )
            elif not mailbox and domain in self._domains:
                yield *match.span(1), self._domains[domain]

    def _number(self, written: str) -> str:
        """555-0100 to 555-0199 are set aside for fiction in every area code."""
        area, line = divmod(len(self.numbers), 100)
        digits = self.numbers.setdefault(_dialled(written), f"{201 + area}55501{line:02}")
        length = sum(map(str.isdecimal, written))
        if length == len(digits) or (length == len(digits) + 1 and written.lstrip("+").startswith("1")):
            in_turn = iter(("1" + digits)[-length:])
            if length > len(digits) or not written.startswith("+"):
                return re.sub(r"\d", lambda _: next(in_turn), written)
        return "+1" + digits if written.startswith("+") else digits


def _dialled(written: str) -> str:
    digits = re.sub(r"\D", "", written.replace("(0)", ""))
    return digits[1:] if len(digits) == 11 and digits.startswith("1") else digits
