version: 1
table:
  name: sales_by_day
  description: Revenue by day, under the column names that older dashboards expect.
  deprecated: {note: Use daily_revenue., replacement: reporting.daily_revenue}
