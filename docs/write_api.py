"""Write api.md from the docstrings: python docs/write_api.py"""

import ast
import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PYTHON = {
    "taskdenoise/api.py": ["denoise_ct", "slice_thickness", "denoise_mri", "denoise_coils", "read_noise"],
    "taskdenoise/mri/supplied_noise.py": ["Noise"],
    "taskdenoise/mri/coils.py": ["sensitivity_maps"],
    "taskdenoise/evaluation/api.py": ["evaluate", "contrast_detail", "sample_lesions", "write_trials"],
    "taskdenoise/evaluation/exchange.py": ["score_trials"],
    "taskdenoise/evaluation/pooling.py": ["pool", "Pooled"],
    "taskdenoise/evaluation/lesions.py": ["Lesion"],
    "taskdenoise/evaluation/results.py": ["Evaluation"],
    "taskdenoise/evaluation/observers.py": ["detectability", "Detectability"],
    "taskdenoise/measurement/api.py": ["measure"],
    "taskdenoise/measurement/request.py": ["Insert"],
    "taskdenoise/measurement/results.py": ["Measurement", "InsertResult", "NoiseResult", "RegionError"],
    "taskdenoise/ct/simulation.py": ["simulate_low_dose", "Dose"],
    "taskdenoise/core/errors.py": ["InputError"],
}
CONSOLE = {
    "SigmaDenoiseLogic": ("SigmaDenoise/SigmaDenoise.py", "SigmaDenoiseLogic"),
    "SNACDLLogic": ("SNACDL/SNACDL.py", "SNACDLLogic"),
    "Both logics": ("taskdenoise/panels/module.py", "DenoiseLogic"),
}


def definitions(path):
    return {getattr(node, "name", ""): node for node in ast.parse((ROOT / path).read_text("utf-8")).body}


def entry(prefix, node):
    """Return one definition as Markdown. Every argument must be explained."""
    text = ast.get_docstring(node) or ""
    names, signature = [], ""
    if isinstance(node, ast.FunctionDef):
        node.args.args = [each for each in node.args.args if each.arg != "self"]
        for each in filter(None, (*node.args.args, *node.args.kwonlyargs, node.args.kwarg)):
            each.annotation = None
            names.append(each.arg)
        signature = f"```text\n{prefix}{node.name}({ast.unparse(node.args)})\n```\n\n"
    if missing := [name for name in names if not re.search(rf"^    \**{name}: ", text, re.MULTILINE)]:
        raise ValueError(f"The docstring of {node.name} does not explain {', '.join(missing)}.")
    text = re.sub(r"^(Args|Attributes):\n", "", text, flags=re.MULTILINE)
    text = re.sub(r"^Returns:\n    ", "**Returns.** ", text, flags=re.MULTILINE)
    text = re.sub(r"^    (\**\w+): ", r"- `\1`: ", text, flags=re.MULTILINE)
    text = re.sub(r"(?<=\S)\n +", "\n  ", text)
    return f"### `{prefix}{node.name}`\n\n{signature}{text}\n"


def page():
    parts = ["# API reference\n", "`python docs/write_api.py` writes this page from the docstrings.\n"]
    parts += ["## Python\n", "After `import taskdenoise as td`. [Scripting](scripting.md) has examples.\n"]
    parts += [entry("td.", definitions(path)[name]) for path, names in PYTHON.items() for name in names]
    for title, (path, name) in CONSOLE.items():
        methods = (node for node in definitions(path)[name].body if isinstance(node, ast.FunctionDef))
        parts += [
            f"## {title}\n",
            *(entry("logic.", node) for node in methods if node.name not in ("require", "_subject")),
        ]
    return "\n".join(parts)


if __name__ == "__main__":
    (ROOT / "docs" / "api.md").write_text(page(), "utf-8")
