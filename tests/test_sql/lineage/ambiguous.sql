SELECT amount, o.id FROM shop.orders AS o JOIN shop.refunds AS r USING (id)
-- reads shop.orders, shop.refunds
-- gives amount <
-- gives id = orders.id
