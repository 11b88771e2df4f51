"""The operators' web pages and the JSON API, in a process of their own."""
