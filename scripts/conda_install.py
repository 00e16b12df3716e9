"""Install conda-forge packages into a folder, with no conda: conda_install.py FOLDER SPEC..."""

import asyncio
import os
import sys

from rattler import VirtualPackage, install, solve


async def install_into(folder: str, specs: list[str]) -> None:
    records = await solve(["conda-forge"], specs, virtual_packages=VirtualPackage.detect())
    await install(records, target_prefix=folder, show_progress=sys.stderr.isatty())


if __name__ == "__main__":
    asyncio.run(install_into(sys.argv[1], sys.argv[2:]))
    # py-rattler's threads now and then crash an interpreter that shuts down in the usual way.
    os._exit(0)
