-- What a write needs to know of the table $1.
WITH RECURSIVE reached(oid, is_deleted) AS (
  SELECT $1::regclass::oid, true
  UNION
  SELECT conrelid, confdeltype = 'c' FROM reached JOIN pg_constraint ON confrelid = reached.oid
   WHERE is_deleted AND contype = 'f' AND confdeltype IN ('c', 'n', 'd')
), shown AS (
  SELECT * FROM pg_attribute
   WHERE attrelid = $1::regclass AND attnum > 0 AND NOT attisdropped
     AND has_column_privilege(attrelid, attnum, 'SELECT')
)
SELECT json_build_object(
  'name', (SELECT CASE WHEN pg_table_is_visible(c.oid) THEN relname::text ELSE nspname || '.' || relname END
             FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
            WHERE c.oid = coalesce(pg_partition_root($1::regclass), $1::regclass)),
  'is_table', (SELECT relkind IN ('r', 'p') FROM pg_class WHERE oid = $1::regclass),
  'columns', ARRAY(SELECT attname FROM shown ORDER BY attnum),
  'key', ARRAY(SELECT attname FROM pg_constraint JOIN shown ON attnum = ANY (conkey)
                WHERE conrelid = $1::regclass AND contype = 'p' AND conkey <@ ARRAY(SELECT attnum FROM shown)),
  'has_coarse_clock', EXISTS (SELECT FROM shown WHERE format_type(atttypid, atttypmod) ~ '^time.*\([012]\)'),
  'has_triggers', EXISTS (SELECT FROM pg_trigger WHERE tgrelid = $1::regclass AND NOT tgisinternal),
  'counts_rows', current_setting('track_counts')::boolean,
  'deletes_reach', ARRAY(
    SELECT DISTINCT CASE WHEN pg_table_is_visible(c.oid) THEN relname::text ELSE nspname || '.' || relname END
      FROM reached JOIN pg_class c ON c.oid = coalesce(pg_partition_root(reached.oid), reached.oid)
      JOIN pg_namespace n ON n.oid = relnamespace))
