"""What follows the scene while the panorama is drawn: brightness, colour, and the seams."""
