"""`python -m motes.jobscripts FOLDER` writes each site's script, for those who would rather edit one."""

import sys
from pathlib import Path

from motes.jobscripts.script import JobRequest, batch_script
from motes.jobscripts.site import load_site, shipped_sites


def sample_script(name: str) -> str:
    site = load_site(name)
    account = "PROJECT" if site.needs_account else None
    return batch_script(site, JobRequest(Path("deck.yaml"), Path("run"), 2, 3600, account))


if __name__ == "__main__":
    for name in shipped_sites():
        Path(sys.argv[1], f"{name}.sh").write_text(sample_script(name), encoding="utf-8")
