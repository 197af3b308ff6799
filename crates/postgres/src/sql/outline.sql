-- A value that changes when a table, a view, a column or a key comes, goes or is renamed.
SELECT concat_ws(' ',
  (SELECT sum(hashtextextended(concat_ws(' ', oid, relnamespace, relname, relnatts, relrowsecurity), 0))
     FROM pg_class WHERE oid >= 16384 AND relkind IN ('r', 'p', 'v', 'm', 'f') AND relpersistence <> 't'),
  (SELECT sum(hashtextextended(concat_ws(' ', attrelid, attnum, attname), 0))
     FROM pg_attribute WHERE attrelid >= 16384 AND attnum > 0
      AND attrelid NOT IN (SELECT oid FROM pg_class WHERE relpersistence = 't')),
  (SELECT sum(oid::int8) FROM pg_constraint WHERE oid >= 16384 AND contype = 'f'),
  (SELECT sum(xmin::text::int8) FROM pg_rewrite WHERE oid >= 16384),
  (SELECT sum(inhrelid::int8 + inhparent::int8) FROM pg_inherits))
