SELECT id, phone, note FROM shop.orders
