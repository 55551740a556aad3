SELECT order_date AS day, revenue AS sales
FROM reporting.daily_revenue
