"""Looking at images, without Qt: paging, decoded frames, a prior beside them, and what is drawn over them."""
