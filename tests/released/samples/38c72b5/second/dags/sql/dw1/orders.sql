SELECT 1 AS id, '' AS address, '' AS phone, 0 AS total{% if is_backfill() %}, 0 AS batch{% endif %}
