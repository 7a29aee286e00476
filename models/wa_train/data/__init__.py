"""Training pictures with known warps, made on the fly."""
