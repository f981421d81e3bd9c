"""The one list of words that mean yes or no, in a file, a condition or a client's answer."""

YES_NO_WORDS = {
    **dict.fromkeys(("yes", "y", "true", "t", "1", "1.0"), True),
    **dict.fromkeys(("no", "n", "false", "f", "0", "0.0"), False),
}


def read_yes_no(value: object) -> bool | None:
    """One of the words in any case, a bool, or 1 or 0 as any library's number. None for anything else."""
    try:
        return YES_NO_WORDS.get(str(value).strip().lower())
    except Exception:  # whatever the value's own code raises may quote it
        return None
