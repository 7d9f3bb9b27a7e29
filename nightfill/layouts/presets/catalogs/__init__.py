"""The product exports of platforms. Each is known by the columns in its `recognised_by`."""
