"""What the platforms behind DataHub's SQLAlchemy sources share."""
