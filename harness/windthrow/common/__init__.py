"""Code that is not specific to clusters or training: errors, values, files, the cache and redaction."""
