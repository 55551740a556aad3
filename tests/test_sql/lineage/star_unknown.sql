SELECT o.* EXCEPT (secret), 1 AS one FROM shop.orders AS o
-- reads shop.orders
-- gives one <
-- gives ...
