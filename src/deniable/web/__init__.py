"""The web application: the API of the collector, and its pages."""
