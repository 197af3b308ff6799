-- The rows that this backend has written in each table and not yet reported, by any path. A
-- partition counts for its root.
WITH counted AS MATERIALIZED (
  SELECT * FROM (SELECT oid, pg_stat_get_xact_tuples_inserted(oid) AS inserted,
                        pg_stat_get_xact_tuples_updated(oid) AS updated,
                        pg_stat_get_xact_tuples_deleted(oid) AS deleted
                   FROM pg_class WHERE relkind = 'r') every_table
   WHERE inserted + updated + deleted > 0
)
SELECT json_build_object(
  'are_counted', current_setting('track_counts')::boolean,
  -- Nothing counts the rows of a foreign table, but writing to one leaves a lock.
  'has_foreign_rows', CASE WHEN EXISTS (SELECT FROM pg_foreign_table) THEN EXISTS (
    SELECT FROM pg_locks JOIN pg_foreign_table ON ftrelid = relation
     WHERE pid = pg_backend_pid() AND mode NOT IN ('AccessShareLock', 'RowShareLock')) ELSE false END,
  'tables', ARRAY(
    SELECT json_build_array(
             json_build_array(nspname, relname, nspname = ANY (current_schemas(false))),
             json_build_object('inserted', sum(inserted), 'updated', sum(updated), 'deleted', sum(deleted)))
      FROM counted
      JOIN pg_class root ON root.oid = coalesce(pg_partition_root(counted.oid), counted.oid)
      JOIN pg_namespace n ON n.oid = relnamespace
     GROUP BY nspname, relname))
