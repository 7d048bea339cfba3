"""scikit-build-core's backend, with a tag that names this machine's C library.

Under its own, `linux_x86_64`, pip installs the wheel beside an older glibc too, where it then does not load.
"""

from packaging import tags
from scikit_build_core import build
from scikit_build_core.build import *  # noqa: F403

_Settings = dict[str, list[str] | str]


def _tagged(settings: _Settings | None) -> _Settings:
    newest = next(tag for tag in tags.sys_tags() if not tag.platform.startswith("linux_"))
    own: _Settings = {} if newest.platform == "any" else {"wheel.tags": str(newest)}
    return own | (settings or {})


def prepare_metadata_for_build_wheel(  # type: ignore[no-redef]
    metadata_directory: str, config_settings: _Settings | None = None
) -> str:
    return build.prepare_metadata_for_build_wheel(metadata_directory, _tagged(config_settings))


def build_wheel(  # type: ignore[no-redef]
    wheel_directory: str, config_settings: _Settings | None = None, metadata_directory: str | None = None
) -> str:
    return build.build_wheel(wheel_directory, _tagged(config_settings), metadata_directory)
