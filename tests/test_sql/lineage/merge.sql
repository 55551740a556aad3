MERGE shop.totals AS t USING (SELECT id, SUM(amount) AS amount, MAX(day) AS day FROM shop.orders GROUP BY id) AS s
ON t.id = s.id
WHEN MATCHED THEN UPDATE SET total = t.total + s.amount, t.seen = s.day
WHEN NOT MATCHED THEN INSERT (id, total) VALUES (id, amount)
WHEN NOT MATCHED BY SOURCE THEN DELETE
-- reads shop.orders, shop.totals
-- gives total < orders.amount, totals.total
-- gives seen < orders.day
-- gives id = orders.id
-- gives ...
