def shrink_blocks(monkeypatch, size):
    """Have a small file read as a large one is, in many blocks."""
    for name in ("_BLOCK_BYTES", "_CHUNK_BYTES"):
        monkeypatch.setattr(f"deniable.files.rappor.blocks.{name}", size)
