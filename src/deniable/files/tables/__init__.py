"""Users' tables: the reader, their cells and headers, survey tools' layouts, and dates."""
