"""Object storage. Nothing here is imported while a home and its inbox are on a disk."""
