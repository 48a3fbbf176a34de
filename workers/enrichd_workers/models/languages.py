"""Languages as people write them, such as `es`, `es-MX` and `Spanish`, and as ISO 639-1 codes."""

_TABLE = """
af afrikaans am amharic ar arabic as assamese az azerbaijani ba bashkir be belarusian bg bulgarian bn bengali
bo tibetan br breton bs bosnian ca catalan cs czech cy welsh da danish de german el greek en english
eo esperanto es spanish et estonian eu basque fa persian fi finnish fo faroese fr french ga irish gl galician
gu gujarati ha hausa he hebrew hi hindi hr croatian ht haitian hu hungarian hy armenian id indonesian
is icelandic it italian ja japanese jv javanese ka georgian kk kazakh km khmer kn kannada ko korean ku kurdish
ky kyrgyz la latin lb luxembourgish ln lingala lo lao lt lithuanian lv latvian mg malagasy mi maori
mk macedonian ml malayalam mn mongolian mr marathi ms malay mt maltese my burmese ne nepali nl dutch nn nynorsk
no norwegian oc occitan pa punjabi pl polish ps pashto pt portuguese ro romanian ru russian sa sanskrit
sd sindhi si sinhala sk slovak sl slovenian sn shona so somali sq albanian sr serbian su sundanese sv swedish
sw swahili ta tamil te telugu tg tajik th thai tk turkmen tl tagalog tr turkish tt tatar uk ukrainian ur urdu
uz uzbek vi vietnamese xh xhosa yi yiddish yo yoruba zh chinese zu zulu
"""
_NAMES = dict(zip(_TABLE.split()[::2], _TABLE.split()[1::2], strict=True))
_CODES = {name: code for code, name in _NAMES.items()} | {code: code for code in _NAMES} | {"nb": "no"}


def code_of(written: object) -> str | None:
    """None for anything that is not a known language."""
    return _CODES.get(str(written).strip().lower().replace("_", "-").partition("-")[0])


def name_of(code: str) -> str:
    return _NAMES[code].title()
