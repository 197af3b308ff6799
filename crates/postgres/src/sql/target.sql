-- What a write needs to know of the table $1.
WITH RECURSIVE reached(oid, is_deleted) AS (
  SELECT $1::regclass::oid, true
  UNION
  SELECT conrelid, confdeltype = 'c' FROM reached JOIN pg_constraint ON confrelid = reached.oid
   WHERE is_deleted AND contype = 'f' AND confdeltype IN ('c', 'n', 'd')
), family(oid) AS (
  SELECT $1::regclass::oid
  UNION
  SELECT inhrelid FROM family JOIN pg_inherits ON inhparent = family.oid
), own AS (
  SELECT * FROM pg_attribute WHERE attrelid = $1::regclass AND attnum > 0 AND NOT attisdropped
), names AS (
  SELECT DISTINCT c.oid = coalesce(pg_partition_root($1::regclass), $1::regclass) AS is_target,
         jsonb_build_array(nspname, relname, nspname = ANY (current_schemas(false))) AS name
    FROM reached JOIN pg_class c ON c.oid = coalesce(pg_partition_root(reached.oid), reached.oid)
    JOIN pg_namespace n ON n.oid = relnamespace
)
SELECT json_build_object(
  'name', (SELECT name FROM names WHERE is_target),
  'deletes_reach', ARRAY(SELECT name FROM names),
  'is_table', (SELECT relkind IN ('r', 'p') FROM pg_class WHERE oid = $1::regclass),
  'has_children', (SELECT count(*) > 1 FROM family),
  'has_foreign_rows', EXISTS (SELECT FROM pg_foreign_table WHERE ftrelid IN (SELECT oid FROM family)),
  'columns', ARRAY(SELECT attname FROM own WHERE has_column_privilege(attrelid, attnum, 'SELECT') ORDER BY attnum),
  'generated', ARRAY(SELECT attname FROM own WHERE attgenerated <> ''),
  'key', ARRAY(SELECT attname FROM pg_constraint JOIN own ON attnum = ANY (conkey)
                WHERE conrelid = $1::regclass AND contype = 'p'),
  'has_coarse_clock', EXISTS (SELECT FROM own WHERE format_type(atttypid, atttypmod) ~ '^time.*\([012]\)'),
  'has_triggers', EXISTS (SELECT FROM pg_trigger WHERE tgrelid IN (SELECT oid FROM family) AND NOT tgisinternal))
