-- The rows that this backend has written in each table and not yet reported, by any path. Each row
-- is [table, rows, is there row security on it]. A partition counts for its root.
WITH counted AS MATERIALIZED (
  SELECT * FROM (SELECT oid, pg_stat_get_xact_tuples_inserted(oid) + pg_stat_get_xact_tuples_updated(oid)
                             + pg_stat_get_xact_tuples_deleted(oid) AS written
                   FROM pg_class WHERE relkind = 'r') every_table
   WHERE written > 0
)
SELECT json_build_array(
         CASE WHEN nspname <> 'pg_catalog' AND pg_table_is_visible(root.oid) THEN relname::text
              ELSE nspname || '.' || relname END,
         sum(written), row_security_active(root.oid))
  FROM counted
  JOIN pg_class root ON root.oid = coalesce(pg_partition_root(counted.oid), counted.oid)
  JOIN pg_namespace n ON n.oid = relnamespace
 GROUP BY root.oid, nspname, relname
