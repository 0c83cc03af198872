"""Addresses of outside services, which the environment can point at stand-ins."""

import os

from yarl import URL


def endpoint(service: str, address: str) -> str:
    """Return a built-in address, moved to the origin in MAGPIE_URL_<SERVICE> or MAGPIE_URL."""
    origin = os.environ.get(f"MAGPIE_URL_{service.upper()}") or os.environ.get("MAGPIE_URL")
    return origin.rstrip("/") + URL(address).raw_path_qs.rstrip("/") if origin else address
