"""Refit a bundle on its earlier slabs and the reviewed ones. Nothing here needs torch."""
