INSERT INTO shop.totals (id, total) SELECT order_id, SUM(amount) FROM shop.orders WHERE day = @day GROUP BY 1
-- reads shop.orders
-- gives id = orders.order_id
-- gives total < orders.amount
-- gives ...
