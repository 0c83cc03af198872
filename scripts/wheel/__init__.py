"""Becomes `custom_components/__init__.py` in the wheel, and nowhere else.

Home Assistant has its configuration folder on `sys.path` only while it imports this package.
As a namespace package it would then forget that folder, and with it every other custom integration.
"""

from pkgutil import extend_path

# The configuration folder goes first, as it would without the wheel.
__path__ = [*extend_path(__path__, __name__)[1:], *__path__]
