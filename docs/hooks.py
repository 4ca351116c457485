"""MkDocs hooks that make a site of pages written for a repository host.

The README is the home page. A page's folder decides its section of the navigation, and its heading
is its title there. Each file or folder outside docs/ that a page links to gets a page of its own.
Each public module gets a reference.
"""

import ast
import json
import os
import re
from pathlib import Path
from typing import Any

import griffe
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

DOCS = Path(__file__).resolve().parent
ROOT = DOCS.parent
README = ROOT / "README.md"

SECTIONS = {
    "Start here": ["docs/getting-started.md", "docs/environments.md", "docs/ideas.md"],
    "Tutorials": ["docs/tutorials/*.md"],
    "How to": ["docs/how-to/*.md"],
    "Guides": ["docs/*.md"],
    "Reference": ["docs/glossary.md", "docs/reference/*.md"],
    "API": [],
    "Contributing": ["CONTRIBUTING.md", "docs/architecture.md"],
}
"""The navigation. A page that a section names in full is left out of the others' patterns."""

PUBLIC = {
    "gofish_env": (),
    "gofish_env.openspiel": (),
    "gofish_agents": (
        "scoring.ScoringAgent",
        "envs.GoFishGymEnv",
        "envs.GoFishVectorEnv",
        "beliefs.sample_games",
        "beliefs.hold_probabilities",
        "search.search_v2",
        "cfr.solve",
        "bots.Bot",
        "foreign.openspiel.as_openspiel_agent",
    ),
    "gofish_train": (
        "sb3.vec_env.GoFishVecEnv",
        "networks.BuiltInNetwork",
        "networks.SharedNetwork",
        "networks.RecurrentNetwork",
        "masked.MaskedDQN",
        "exploiter.lower_bound",
        "exploiter.LowerBound",
    ),
    "gofish_train.bench": ("baselines.train_ppo",),
}
"""The modules whose `__all__` is for users, and what else the manual shows below each."""

EXPORTS = re.compile(r"(?ms)^__all__\b.*?= ([\[(].*?[\])])")
CODE_OR_LINK = re.compile(r"(?ms)^```.*?^```|`[^`\n]*`|\]\((?!\w+:)([^)#]+)")


def address(path: Path) -> str:
    """Say where in the site a file or folder of the repository is."""
    if path == README:
        return "index.md"
    if path.is_relative_to(DOCS) and path.suffix != ".py":
        return path.relative_to(DOCS).as_posix()
    # MkDocs leaves out any name that starts with a dot.
    return f"source/{path.relative_to(ROOT).as_posix()}.md".replace("/.", "/_")


def markdown(path: Path) -> str:
    """Give a page as it stands, a folder as a list of links, and any other file as code."""
    if path.suffix == ".md":
        return path.read_text(encoding="utf-8")
    head = f"---\nsearch: {{exclude: true}}\n---\n# `{path.relative_to(ROOT).as_posix()}`\n\n"
    if path.is_dir():
        names = sorted(child.name for child in path.glob("[!._]*"))
        return head + "".join(f"- [`{name}`]({path.name}/{name})\n" for name in names)
    if b"\0" in (contents := path.read_bytes()):
        return f"{head}A binary file of {len(contents):,} bytes.\n"
    return f"{head}````{path.suffix[1:]}\n{contents.decode()}````\n"


def relinked(path: Path, linked: list[Path]) -> str:
    """Give the Markdown of `path` with links for the site, and add their targets to `linked`."""

    def relink(match: re.Match[str]) -> str:
        if match[1] is None or not (target := (path.parent / match[1]).resolve()).exists():
            return match[0]  # code, or a broken link for MkDocs to report
        if address(target).startswith("source/") and target not in linked:
            linked.append(target)
        return f"]({Path(os.path.relpath(address(target), Path(address(path)).parent)).as_posix()}"

    return CODE_OR_LINK.sub(relink, markdown(path))


class EnvSignature(griffe.Extension):
    """`gofish_env.env` is another name for a class. This shows it with that class's arguments."""

    def on_package(self, *, pkg: griffe.Module, **_: Any) -> None:
        if pkg.name == "gofish_env":
            _, *parameters = pkg["aec.GoFishEnv.__init__"].parameters
            function = griffe.Function("env", parameters=griffe.Parameters(*parameters))
            function.docstring = pkg["env"].docstring
            function.returns = griffe.ExprName("GoFishEnv", pkg)
            pkg.set_member("env", function)


def reference() -> dict[str, str]:
    """Write the Markdown of each module's reference page."""
    pages = {}
    for module, others in PUBLIC.items():
        path = f"{module.replace('.', '/')}/__init__.py"
        (file,) = [*ROOT.glob(path), *ROOT.glob(f"*/{path}")]
        names = list(ast.literal_eval(EXPORTS.findall(file.read_text(encoding="utf-8"))[0]))
        pages[module] = f"::: {module}\n    options: {{heading_level: 1, members: {names}}}\n"
        pages[module] += "".join(f"\n::: {module}.{name}\n" for name in others)
    return pages


def navigation() -> dict[str, list[Path]]:
    """List each section's pages. A pattern's come in the README's order, and then by name."""
    named = {ROOT / pattern for patterns in SECTIONS.values() for pattern in patterns}
    listed = [ROOT / link for link in re.findall(r"\]\((docs/[^)#]+)\)", markdown(README))]
    order = {page: number for number, page in enumerate(listed)}  # a page's last link counts
    sections: dict[str, list[Path]] = {title: [] for title in SECTIONS}
    for title, patterns in SECTIONS.items():
        for pattern in patterns:
            found = [page for page in ROOT.glob(pattern) if "*" not in pattern or page not in named]
            sections[title] += sorted(found, key=lambda page: (order.get(page, len(listed)), page))
    return sections


def on_files(files: Files, config: MkDocsConfig) -> Files:
    """Add the generated pages to those that MkDocs found, and set the navigation."""
    pages = [README, ROOT / "CONTRIBUTING.md", *sorted(DOCS.rglob("*.md"))]
    for page in pages:  # the list grows as links are found
        text = relinked(page, pages)
        if existing := files.get_file_from_path(address(page)):
            existing.content_string = text
        else:
            files.append(File.generated(config, address(page), content=text))
    sections: dict[str, list[object]] = {
        title: [*map(address, listed)] for title, listed in navigation().items()
    }
    for module, text in reference().items():
        files.append(File.generated(config, f"api/{module}.md", content=text))
        sections["API"].append({module: f"api/{module}.md"})
    config.nav = ["index.md", *({title: listed} for title, listed in sections.items() if listed)]
    return files


def on_post_build(config: MkDocsConfig) -> None:
    """Make the search work when the site is opened from disk.

    There a browser starts no worker from a file, but it does start one from text that the page
    holds. The `offline` plugin's own answer to this is a script that it fetches from the internet.
    """
    site = Path(config.site_dir)
    (worker,) = site.glob("assets/javascripts/workers/search.*.min.js")
    (site / config.extra["polyfills"][0]).write_text(
        f"""if (location.protocol === "file:") {{
  const source = new Blob([{json.dumps(worker.read_text(encoding="utf-8"))}]);
  window.Worker = class extends Worker {{
    constructor() {{ super(URL.createObjectURL(source)); }}
  }};
}}
""",
        encoding="utf-8",
    )
