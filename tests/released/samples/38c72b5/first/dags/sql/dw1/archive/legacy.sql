SELECT id AS number FROM shop.orders
