"""Letter case and white space as Unicode 14 has them, whichever Python runs.

Each Python brings newer tables. Unicode never changes a pair of cases, but it does add pairs, even for old letters.
"""
# Frozen: stored digests or verdicts depend on this file. docs/architecture.md says how to add a version.

import re

SPACES = (
    "\t\n\v\f\r\x1c\x1d\x1e\x1f \x85\xa0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a"
    "\u2028\u2029\u202f\u205f\u3000"
)

# What Python 3.10 (Unicode 13) maps, with ASCII and the marks that decide whether a Greek sigma ends its word.
_MAPPED_BY_EVERY_PYTHON = (
    "\u0000-\u007f\u00b5\u00b7\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u0137\u0139-\u018c\u018e-\u019a\u019c-\u01a9"
    "\u01ac-\u01b9\u01bc\u01bd\u01bf\u01c4-\u0220\u0222-\u0233\u023a-\u0254\u0256\u0257\u0259\u025b\u025c\u0260\u0261"
    "\u0263\u0265\u0266\u0268-\u026c\u026f\u0271\u0272\u0275\u027d\u0280\u0282\u0283\u0287-\u028c\u0292\u029d\u029e"
    "\u0300-\u0373\u0376\u0377\u037b-\u037d\u037f\u0386\u0388-\u038a\u038c\u038e-\u03a1\u03a3-\u03d1\u03d5-\u03f5"
    "\u03f7-\u03fb\u03fd-\u0481\u048a-\u052f\u0531-\u0556\u0561-\u0587\u10a0-\u10c5\u10c7\u10cd\u10d0-\u10fa"
    "\u10fd-\u10ff\u13a0-\u13f5\u13f8-\u13fd\u1c80-\u1c88\u1c90-\u1cba\u1cbd-\u1cbf\u1d79\u1d7d\u1d8e\u1e00-\u1e9b"
    "\u1e9e\u1ea0-\u1f15\u1f18-\u1f1d\u1f20-\u1f45\u1f48-\u1f4d\u1f50-\u1f57\u1f59\u1f5b\u1f5d\u1f5f-\u1f7d"
    "\u1f80-\u1fb4\u1fb6-\u1fbc\u1fbe\u1fc2-\u1fc4\u1fc6-\u1fcc\u1fd0-\u1fd3\u1fd6-\u1fdb\u1fe0-\u1fec\u1ff2-\u1ff4"
    "\u1ff6-\u1ffc\u2019\u2126\u212a\u212b\u2132\u214e\u2160-\u217f\u2183\u2184\u24b6-\u24e9\u2c00-\u2c2e"
    "\u2c30-\u2c5e\u2c60-\u2c70\u2c72\u2c73\u2c75\u2c76\u2c7e-\u2ce3\u2ceb-\u2cee\u2cf2\u2cf3\u2d00-\u2d25\u2d27"
    "\u2d2d\ua640-\ua66d\ua680-\ua69b\ua722-\ua72f\ua732-\ua76f\ua779-\ua787\ua78b-\ua78d\ua790-\ua794\ua796-\ua7ae"
    "\ua7b0-\ua7bf\ua7c2-\ua7ca\ua7f5\ua7f6\uab53\uab70-\uabbf\ufb00-\ufb06\ufb13-\ufb17\uff21-\uff3a\uff41-\uff5a"
    "\U00010400-\U0001044f\U000104b0-\U000104d3\U000104d8-\U000104fb\U00010c80-\U00010cb2\U00010cc0-\U00010cf2"
    "\U000118a0-\U000118df\U00016e40-\U00016e7f\U0001e900-\U0001e943"
)
_RUN = f"[{_MAPPED_BY_EVERY_PYTHON}]+"
# The pairs that Unicode 14 added, from capital to small.
_LOWER = {0x2C2F: 0x2C5F, 0xA7C0: 0xA7C1, 0xA7D0: 0xA7D1, 0xA7D6: 0xA7D7, 0xA7D8: 0xA7D9} | {
    vithkuqi: vithkuqi + 39 for vithkuqi in range(0x10570, 0x10596) if vithkuqi not in (0x1057B, 0x1058B, 0x10593)
}
_UPPER = {small: capital for capital, small in _LOWER.items()}


def upper(text: str) -> str:
    return text.upper() if text.isascii() else re.sub(_RUN, lambda run: run[0].upper(), text).translate(_UPPER)


def lower(text: str) -> str:
    return text.lower() if text.isascii() else re.sub(_RUN, lambda run: run[0].lower(), text).translate(_LOWER)
