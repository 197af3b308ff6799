-- The tables and views that the role can read, in whole or in part, or else just those in $3.
-- $1 adds their columns, and $2 adds those that are built in.
SELECT json_build_object(
  'oid', c.oid::int8,
  'namespace', nspname,
  'bare_name', relname,
  'name', CASE WHEN pg_table_is_visible(c.oid) THEN relname::text ELSE nspname || '.' || relname END,
  'sql_name', c.oid::regclass::text,
  'kind', CASE relkind WHEN 'v' THEN 'view' WHEN 'm' THEN 'materialized view'
                       WHEN 'f' THEN 'foreign table' ELSE 'table' END,
  'is_listed', NOT relispartition AND nspname !~ '^pg_' AND nspname <> 'information_schema',
  'source', c.oid::regclass::text,
  'runs_code', relkind = 'v' OR relrowsecurity,
  'has_row_security', relrowsecurity AND row_security_active(c.oid),
  -- The estimate would count the rows that a policy hides.
  'estimate', CASE WHEN reltuples > 0 AND NOT relrowsecurity THEN reltuples::int8 END,
  'comment', left(description, 1000),
  'columns', CASE WHEN $1::boolean THEN ARRAY(
    SELECT json_build_object(
             'name', attname,
             'sql_name', quote_ident(attname),
             'declared_type', format_type(atttypid, atttypmod),
             'comment', (SELECT left(description, 1000) FROM pg_description
                          WHERE objoid = c.oid AND classoid = 'pg_class'::regclass AND objsubid = attnum))
      FROM pg_attribute
     WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped
       AND ($3::oid[] <> '{}' OR has_column_privilege(c.oid, attnum, 'SELECT')) ORDER BY attnum) ELSE '{}' END)
  FROM pg_class c
  JOIN pg_namespace n ON n.oid = relnamespace
  LEFT JOIN pg_description ON objoid = c.oid AND classoid = 'pg_class'::regclass AND objsubid = 0
 WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND relpersistence <> 't'
   AND (c.oid >= 16384 OR $2::boolean)
   AND CASE WHEN $3 <> '{}' THEN c.oid IN (SELECT unnest($3))
            ELSE has_schema_privilege(n.oid, 'USAGE') AND has_any_column_privilege(c.oid, 'SELECT') END
 ORDER BY NOT pg_table_is_visible(c.oid), nspname, relname
