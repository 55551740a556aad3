SELECT 1 AS id, '' AS email, '' AS phone, '' AS note{% if is_backfill() %}, 0 AS batch{% endif %}
