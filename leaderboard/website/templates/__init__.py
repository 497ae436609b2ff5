"""The site's Jinja templates, style sheet, script and glossary."""
