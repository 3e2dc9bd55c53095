"""Image files to pixels and millimetres, and the one crop that training and inference share. No torch."""
