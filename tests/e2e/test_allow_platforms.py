"""Where a live run cannot gain a path or a port, `corral allow` says why and what to do."""

from support.records import LiveRun
from support.tools import require
from test_allow_paths import allow, refusal, works
from test_mac_launcher import mac  # noqa: F401


def test_under_gvisor_a_path_is_refused(user):
    require("runsc")
    data = user.write(user.home / "data/file").parent
    run = LiveRun(user, "--runtime", "gvisor")
    said = refusal(user, run, "--ro", data)
    assert "gVisor's mounts are fixed" in said and f"corral --ro {data}" in said
    assert not works(run, f"cat {data}/file")


def test_under_seatbelt_both_are_refused_and_so_is_a_mapped_port(mac):  # noqa: F811
    run = LiveRun(mac)
    for words in (["--ro", mac.mkdir(mac.home / "data")], ["--publish", "8000"]):
        said = refusal(mac, run, *words)
        assert "Seatbelt's profile cannot change" in said and "for the next run" in said
    mapped = mac.confined("true", flags=["--publish", "8001:8000"])
    assert mapped.returncode == 125 and "no port can be mapped" in mapped.stderr


def test_under_nested_only_a_folder_with_nothing_to_cover_is_gained(user):
    plain = user.write(user.home / "plain/file").parent
    guarded = user.write(user.home / "guarded/.envrc").parent
    run = LiveRun(user, "--nested")
    allow(user, run, "--rw", plain)
    assert works(run, f"echo x >{plain}/file")
    assert "--nested" in refusal(user, run, "--rw", guarded)
    assert not works(run, f"cat {guarded}/.envrc")
