"""Finds secrets in text, settings files and scenarios. It does not depend on records, so runs can use it too."""
