WITH paid AS (SELECT id, amount * 2 AS doubled, customer FROM shop.orders WHERE status = 'paid'),
     unused_name AS (SELECT * FROM paid)
SELECT p.id, doubled + c.credit AS total, c.name, COUNT(*) AS n
FROM unused_name AS p JOIN `other-project.crm.customers` AS c ON c.id = p.customer
GROUP BY 1, 2, 3
-- reads shop.orders, other-project.crm.customers
-- gives id = orders.id
-- gives total < customers.credit, orders.amount
-- gives name = customers.name
-- gives n <
