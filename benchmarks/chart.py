"""Draws docs/benchmarks.svg from the first table of docs/benchmarks.md, which alone holds the figures."""

import re

import matplotlib.pyplot as plt

from benchmarks.contest import ROOT

PAGE = ROOT / "docs" / "benchmarks.md"
_ROW = re.compile(r"^\| (.+?) \| (.+?) \| ([\d.]+) \| ([\d.]*) ?\|$", re.MULTILINE)


def main() -> None:
    rows = _ROW.findall(PAGE.read_text().partition("\n## ")[0])[::-1]
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "enrichd", "font.size": 9})
    figure, axes = plt.subplots(figsize=(8, 0.42 * len(rows) + 0.8), layout="constrained")
    labels = [f"{work}\nagainst {rival}".replace("`", "") for work, rival, _, _ in rows]
    ratios = [float(ratio) for _, _, ratio, _ in rows]
    colours = ["#2b7a78" if ratio >= 1 else "#b5651d" for ratio in ratios]
    bars = axes.barh(labels, [ratio - 1 for ratio in ratios], left=1, color=colours)
    axes.bar_label(bars, [f"{ratio:g}" for ratio in ratios], padding=3)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xscale("log")
    axes.set_xlim(min(ratios) / 1.5, max(ratios) * 1.5)
    axes.set_xticks(ticks := [0.5, 1, 2, 5, 10, 20], map(str, ticks))
    axes.set_xlabel("Times as fast (log scale)")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(PAGE.with_suffix(".svg"), metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
