"""What the guest needs to run the container tests: crun, AppArmor, a root and corral's .deb."""

from pathlib import Path

from disk import Tree, output

# A runtime's default profile differs from ours in that it forbids mounting and changing the root.
SET_UP = """\
export XDG_CACHE_HOME=/corral/cache CORRAL_PACKAGES=/corral/packages
mount -t securityfs securityfs /sys/kernel/security
profile=/corral/packaging/container/apparmor
apparmor_parser -K $profile || exit
sed 's/corral-container/runtime-default/; s/^  mount,/  deny mount,/; /pivot_root,/d' $profile |
  apparmor_parser -K
"""
TESTS = ["-m", "crun", *(f"e2e/test_{n}.py" for n in ("containers", "distribution", "kubernetes"))]


def add_containers(tree: Tree, source: Path, build: Path, root: Path) -> None:
    tree.copy_packages(["apparmor", "crun", "golang-github-containers-common"])
    tree.copy_folder(source / "packaging", "/corral/packaging")
    output("cp", "--archive", root, tree.inside("/corral/cache/corral-tests/container-root"))
    settings = build.resolve() / "CPackConfig.cmake"
    output("cpack", "--config", settings, "-G", "DEB", "-B", tree.root.parent / "packages")
    for package in (tree.root.parent / "packages").glob("*.deb"):
        package.rename(tree.inside(f"/corral/packages/{package.name}"))
