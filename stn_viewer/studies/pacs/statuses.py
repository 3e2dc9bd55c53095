"""DICOM's status codes, in words."""

DUPLICATE = 0x0111
NOT_AUTHORISED = 0x0124
OUT_OF_RESOURCES = 0xA700
NOT_UNDERSTOOD = 0xC000

_EXACT = {
    0x0110: "it failed while processing it",
    0x0122: "it does not support that kind of object",
    NOT_AUTHORISED: "this app is not authorised to do that",
    0x0210: "it took the request for a duplicate",
    0x0211: "it does not know that operation",
    0x0212: "it did not accept the request's arguments",
    0x0213: "it is out of resources",
    0xA701: "it is out of resources, and could not count the matches",
    0xA702: "it could not send the files; for C-MOVE, check that it knows this app's AE title, address and port",
    0xA801: "it does not know where this app is; have its AE title, address and port entered in the PACS",
    0xFE00: "it cancelled the request",
}
_BY_FIRST_BYTE = {0xA7: "it is out of resources, such as disk space", 0xA9: "what was sent does not match its kind"}


def in_words(code: int) -> str:
    other = "it could not process or understand it" if code >> 12 == 0xC else "it gave no known reason"
    return f"{_EXACT.get(code) or _BY_FIRST_BYTE.get(code >> 8, other)} (status {code:#06x})"
