SELECT _TABLE_SUFFIX AS day, name FROM `logs.events_*` WHERE _TABLE_SUFFIX > '2024'
-- reads logs.events_*
-- gives day <
-- gives name = events_*.name
