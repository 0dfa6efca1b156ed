"""The report: a matrix and its history as pages, Markdown, JSON and JUnit."""
