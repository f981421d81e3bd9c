"""The result that every analysis returns, and its terminal, chart and HTML forms."""
