"""Drawing a picture from raw frames through a table, for rectifying and stitching alike."""
