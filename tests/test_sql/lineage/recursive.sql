WITH RECURSIVE up AS (SELECT id, boss FROM hr.staff UNION ALL SELECT up.id, s.boss FROM up JOIN hr.staff AS s ON s.id = up.boss)
SELECT * FROM up
-- reads hr.staff
-- gives id = staff.id
-- gives boss = staff.boss
