"""Teaching the nodule finder from outlines, or from boxes alone."""
