"""Adds Magpie's dashboard, as "Add dashboard" would."""

from .client import Client

URL_PATH = "dashboard-magpie"


async def add_dashboard(api: Client) -> None:
    """Make it the first page that everyone sees, unless it has been added before."""
    existing = await api.command("lovelace/dashboards/list")
    if any(dashboard["url_path"] == URL_PATH for dashboard in existing):
        return
    await api.command(
        "lovelace/dashboards/create", url_path=URL_PATH, title="Magpie", icon="mdi:bird"
    )
    config = {"strategy": {"type": "custom:magpie"}}
    await api.command("lovelace/config/save", url_path=URL_PATH, config=config)
    await api.command("frontend/set_system_data", key="core", value={"default_panel": URL_PATH})
