-- given shop.orders: id, billing, billing.city, billing.zip, items, items.sku
SELECT billing.city, billing AS address, STRUCT(id, UPPER(billing.zip) AS zip) AS place,
  ARRAY(SELECT AS STRUCT sku FROM UNNEST(items)) AS lines, items[OFFSET(0)].sku AS first
FROM shop.orders
-- reads shop.orders
-- gives city = orders.billing.city
-- gives address = orders.billing
-- gives address.city = orders.billing.city
-- gives address.zip = orders.billing.zip
-- gives place < orders.billing.zip, orders.id
-- gives place.id = orders.id
-- gives place.zip < orders.billing.zip
-- gives lines < orders.items.sku
-- gives lines.sku < orders.items.sku
-- gives first < orders.items.sku
