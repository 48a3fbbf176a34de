"""Installs the programs that the demo, the tests or the benchmarks need, and says what it installs.

    python tools/install_programs.py demo|test|bench

Debian's packages come from apt. Those that Debian lacks come from conda-forge, into .tools.
"""

import asyncio
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
PACKAGES = {
    "demo": ["libmagic1", "ffmpeg"],
    "test": (ROOT / "tools" / "system-packages.txt").read_text().split(),
    "bench": ["redis-server"],
}
CONDA_PACKAGES = ["actionlint", "groovy 5.*", "kubernetes-helm", "seaweedfs"]


def is_installed(package: str) -> bool:
    query = ["dpkg-query", "--show", "--showformat=${Provides} ${Package} ${db:Status-Status}\n"]
    listed = subprocess.run(query, capture_output=True, text=True, check=True).stdout
    # A later release may carry the package under another name, as libmagic1t64 does.
    return any(
        package in line.replace(",", " ").split()
        for line in listed.splitlines()
        if line.endswith(" installed")
    )


def from_apt(packages: list[str]) -> None:
    missing = [package for package in packages if not is_installed(package)]
    if missing:
        print("Installing with apt:", *missing, flush=True)
        apt = ["sudo"] * (os.geteuid() != 0) + ["env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]
        subprocess.run([*apt, "update"], check=False)  # One unreachable source must not stop the rest.
        options = ["-y", "--no-install-recommends", "-o", "DPkg::Lock::Timeout=300"]
        subprocess.run([*apt, "install", *options, *missing], check=True, stdout=subprocess.DEVNULL)


async def from_conda_forge(prefix: Path) -> None:
    import rattler

    record = prefix / "packages.txt"
    if not record.exists() or record.read_text().splitlines() != CONDA_PACKAGES:
        print(f"Installing from conda-forge into {prefix.name}:", ", ".join(CONDA_PACKAGES), flush=True)
        solved = await rattler.solve(
            ["conda-forge"], CONDA_PACKAGES, virtual_packages=rattler.VirtualPackage.detect()
        )
        await rattler.install(solved, prefix, show_progress=False)
        record.write_text("\n".join(CONDA_PACKAGES))


def main(purpose: str) -> None:
    if shutil.which("apt-get"):
        from_apt(PACKAGES[purpose])
    elif purpose == "demo" and shutil.which("brew"):
        print("Installing with Homebrew: libmagic ffmpeg", flush=True)
        subprocess.run(["brew", "install", "--quiet", "libmagic", "ffmpeg"], check=True)
    else:
        packages = " ".join(PACKAGES[purpose])
        print(f"There is no apt here. Install your system's equivalents of: {packages}", flush=True)
    if purpose == "test":
        asyncio.run(from_conda_forge(ROOT / ".tools"))


if __name__ == "__main__":
    main(sys.argv[1])
