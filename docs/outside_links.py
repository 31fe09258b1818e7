"""A hook of MkDocs. It adds the files outside docs/ that pages link to, such as the examples."""

import re
from pathlib import Path

from mkdocs.structure.files import File, InclusionLevel

ROOT = Path(__file__).resolve().parents[1]


def on_files(files, config):
    pages = "".join(page.content_string for page in files.documentation_pages())
    for name in sorted(set(re.findall(r"\]\(\.\./([^)#]+)", pages))):
        if (ROOT / name).is_file():
            source, level = str(ROOT / name), InclusionLevel.NOT_IN_NAV
            files.append(File.generated(config, name, abs_src_path=source, inclusion=level))
    return files


def on_page_markdown(markdown, page, config, files):
    """On the site, those files lie beside the pages."""
    return re.sub(r"\]\((\.\./|docs/)", "](", markdown)
