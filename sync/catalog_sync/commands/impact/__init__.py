from catalog_sync.commands.impact.command import add_impact, impact

__all__ = ["add_impact", "impact"]
