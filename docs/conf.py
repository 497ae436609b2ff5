"""The Sphinx configuration of the documentation site.

Build it from the repository's root with `sphinx-build -EWq -d build/doctrees docs site/docs`.
"""

import sys
from pathlib import Path

import compbench

sys.path.append(str(Path(__file__).parent / "_sphinx"))

project = "compbench"
release = compbench.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "docstring_style", "generated_sections"]

source_suffix = {".md": "markdown"}
myst_enable_extensions = ["deflist"]
myst_heading_anchors = 3
smartquotes_action = "D"  # Only dashes: quoted values have to stay valid Python.

default_role = "code"  # Docstrings mark code with single backticks, as Markdown does.
autodoc_default_options = {"members": True, "inherited-members": True, "member-order": "bysource"}
autodoc_preserve_defaults = True
autodoc_typehints = "description"
autodoc_typehints_description_target = "documented_params"
napoleon_numpy_docstring = False
napoleon_use_ivar = True
python_use_unqualified_type_names = True
toc_object_entries_show_parents = "hide"

templates_path = ["_sphinx/templates"]
html_theme = "furo"
html_title = f"compbench {release}"
html_static_path = ["_sphinx/static"]
html_css_files = ["compbench.css"]
html_copy_source = False
html_show_copyright = False
