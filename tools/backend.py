"""scikit-build-core's backend, with a tag that names this machine's C library.

Under its own, `linux_x86_64`, pip installs the wheel beside an older glibc too, where it then does not load.
"""

from packaging import tags
from scikit_build_core import build
from scikit_build_core.build import *  # noqa: F403

Settings = dict[str, list[str] | str]


def build_wheel(  # type: ignore[no-redef]
    wheel_directory: str, config_settings: Settings | None = None, metadata_directory: str | None = None
) -> str:
    newest = next(tag for tag in tags.sys_tags() if not tag.platform.startswith("linux_"))
    own: Settings = {} if newest.platform == "any" else {"wheel.tags": str(newest)}
    return build.build_wheel(wheel_directory, own | (config_settings or {}), metadata_directory)
