"""Adds the npm packages, the installer and the checksums to a folder of tarballs.

Usage: finish_release.py FOLDER VERSION REPOSITORY, where the last is OWNER/NAME or empty.
"""

import hashlib
import io
import json
import re
import sys
import tarfile
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
NODE_NAMES = {"linux": "linux", "macos": "darwin", "x86_64": "x64"}
NODE_NAMES |= {"aarch64": "arm64", "arm64": "arm64"}


@dataclass
class Release:
    folder: Path
    version: str
    repository: str

    @property
    def npm_name(self) -> str:
        return f"@{self.repository.split('/')[0].lower() or 'corral-unpublished'}/corral"

    def tarballs(self) -> list[Path]:
        return sorted(self.folder.glob(f"corral-{self.version}-*.tar.gz"))


def filled(template: str, **values: str) -> str:
    return re.sub(r"@([A-Z]+)@", lambda name: values[name[1]], (HERE / template).read_text())


def checksums(files: list[Path]) -> str:
    return "".join(
        f"{hashlib.sha256(file.read_bytes()).hexdigest()}  {file.name}\n" for file in files
    )


def add_text(archive: tarfile.TarFile, name: str, text: str, mode: int = 0o644) -> None:
    entry = tarfile.TarInfo(f"package/{name}")
    entry.size, entry.mode = len(text.encode()), mode
    archive.addfile(entry, io.BytesIO(text.encode()))


def start_npm_package(release: Release, suffix: str, fields: dict[str, object]) -> tarfile.TarFile:
    manifest: dict[str, object] = {
        "name": release.npm_name + suffix,
        "version": release.version,
        "description": "A sandbox for AI coding agents",
        "license": "MIT",
    }
    if release.repository:
        manifest["repository"] = f"github:{release.repository}"
    archive = tarfile.open(release.folder / f"npm-corral{suffix}.tgz", "w:gz", compresslevel=6)
    add_text(archive, "package.json", json.dumps(manifest | fields, indent=2) + "\n")
    return archive


def repack_for_npm(release: Release, tarball: Path) -> str:
    """Returns npm's name for the platform."""
    system, cpu = (NODE_NAMES[word] for word in tarball.name.split(".tar")[0].split("-")[2:])
    fields: dict[str, object] = {"os": [system], "cpu": [cpu], "preferUnplugged": True}
    if system == "linux":
        fields["libc"] = ["glibc"]
    with start_npm_package(release, f"-{system}-{cpu}", fields) as to, tarfile.open(tarball) as of:
        for entry in of:
            if entry.isfile():
                content = of.extractfile(entry)
                entry.name = f"package/{entry.name.partition('/')[2]}"
                entry.pax_headers = {}
                to.addfile(entry, content)
            elif not entry.isdir():
                sys.exit(f"{tarball}: npm would leave out {entry.name}, which is not a plain file")
    return f"{system}-{cpu}"


def write_npm_packages(release: Release) -> None:
    platforms = [repack_for_npm(release, tarball) for tarball in release.tarballs()]
    packages = {f"{release.npm_name}-{platform}": release.version for platform in platforms}
    fields: dict[str, object] = {"bin": {"corral": "corral"}, "optionalDependencies": packages}
    with start_npm_package(release, "", fields) as archive:
        launcher = filled("npm/corral", NAME=release.npm_name, PLATFORMS=", ".join(platforms))
        add_text(archive, "corral", launcher, 0o755)
        for name in ("README.md", "LICENSE"):
            add_text(archive, name, (HERE.parent / name).read_text())


def write_installer(release: Release) -> None:
    downloads = f"https://github.com/{release.repository}/releases/download/v{release.version}"
    text = filled(
        "install.sh",
        VERSION=release.version,
        DOWNLOADS=downloads if release.repository else "",
        CHECKSUMS=checksums(release.tarballs()).strip(),
    )
    (release.folder / "install.sh").write_text(text)


def main() -> None:
    release = Release(Path(sys.argv[1]), *sys.argv[2:4])
    if not re.fullmatch(r"([A-Za-z0-9-]+/[\w.-]+)?", release.repository):
        sys.exit(f"CORRAL_REPOSITORY is {release.repository!r}, and must be OWNER/NAME")
    write_npm_packages(release)
    write_installer(release)
    listing = release.folder / "SHA256SUMS"
    listing.write_text(checksums(sorted(set(release.folder.iterdir()) - {listing})))


if __name__ == "__main__":
    main()
