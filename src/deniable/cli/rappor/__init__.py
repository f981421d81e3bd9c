"""RAPPOR: strings that software reports again and again."""
