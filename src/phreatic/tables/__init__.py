"""Files in, checked tables out; tables out to files."""
