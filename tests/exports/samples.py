"""Made-up exports, in the shapes that Telegram Desktop writes."""

import json

CHAT = -1000987654321
DATE = 1_700_000_000


def entry(id, text="hello", **fields):
    usual = {"type": "message", "date_unixtime": str(DATE + id), "from": "Ana", "from_id": "user1"}
    return {"id": id, **usual, "text": text, **fields}


def chat(*entries, type="private_supergroup", id=987654321, name="Club"):
    return {"name": name, "type": type, "id": id, "messages": list(entries)}


def account(*chats, left=()):
    return {
        "personal_information": {"user_id": 1, "phone_number": "+1 555 0100"},
        "contacts": {"list": [{"first_name": "Dentist"}]},
        "sessions": {"list": [{"last_ip": "192.0.2.1"}]},
        "chats": {"about": "…", "list": list(chats)},
        "left_chats": {"list": list(left)},
    }


def write(folder, export, encoding="utf-8"):
    path = folder / "result.json"
    path.write_text(json.dumps(export, ensure_ascii=False, indent=1), encoding)
    return path
