-- given shop.orders: id, amount, secret
SELECT * EXCEPT (secret) REPLACE (amount / 100 AS amount), CURRENT_DATE() AS day FROM shop.orders
-- reads shop.orders
-- gives id = orders.id
-- gives amount < orders.amount
-- gives day <
