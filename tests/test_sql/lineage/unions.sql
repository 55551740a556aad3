SELECT id, amount FROM shop.orders
UNION ALL (SELECT order_id, -refund FROM shop.refunds)
UNION ALL SELECT * FROM (SELECT 0, 0 AS b EXCEPT DISTINCT SELECT a, b FROM shop.blocked)
-- reads shop.orders, shop.refunds, shop.blocked
-- gives id < orders.id, refunds.order_id
-- gives amount < orders.amount, refunds.refund
