"""The `tfga` command and the pages that it writes."""
