"""What a training that was stored in format version 1 did, in today's options."""

from typing import Any

# Options that came later, with the values that leave the training as it was.
ADDED_SINCE = {
    "resize": "crop",
    "white_level": 65535,
    "layout": "plain",
    "allow_overlap": True,
    "padding": "black",
    "balance": False,
}


def upgrade_training(options: dict[str, Any]) -> dict[str, Any]:
    upgraded = ADDED_SINCE | options
    if options["optimizer"] == "auto":
        upgraded["optimizer"] = "adamw" if options["pretrained"] else "sgd"
    if options["flip"] is None:
        upgraded["flip"] = options["data"] != "digits"
    return upgraded
