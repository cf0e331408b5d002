"""Plain records to text, HTML and figures."""
