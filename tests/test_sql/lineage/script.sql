DECLARE rate FLOAT64 DEFAULT 1.2;
CREATE TEMP FUNCTION gross(net FLOAT64) AS (net * 1.19);
BEGIN
  CREATE TEMP TABLE staged AS SELECT id, gross(amount) * rate AS amount FROM shop.orders;
  IF (SELECT CASE WHEN COUNT(*) > 0 THEN TRUE END FROM staged) THEN
    CREATE OR REPLACE TABLE shop.totals PARTITION BY day AS SELECT * FROM staged;
  END IF;
EXCEPTION WHEN ERROR THEN
  RAISE USING MESSAGE = 'failed; sorry';
END;
-- reads shop.orders
-- gives id = orders.id
-- gives amount < orders.amount
