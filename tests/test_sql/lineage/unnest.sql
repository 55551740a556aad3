-- given shop.orders: id, items, items.sku, items.qty, tags
SELECT id, item.sku, qty, position, (SELECT SUM(i.qty) FROM UNNEST(o.items) AS i) AS units, tag
FROM shop.orders AS o, UNNEST(items) AS item WITH OFFSET AS position, o.tags AS tag
-- reads shop.orders
-- gives id = orders.id
-- gives sku = orders.items.sku
-- gives qty = orders.items.qty
-- gives position <
-- gives units < orders.items.qty
-- gives tag < orders.tags
